//! Lists of byte strings, held end to end.

use bytes::Bytes;

use crate::bytes::{Decoder, put_bytes};
use crate::{Packed, Result};

/// A growing list of byte strings.
#[derive(Clone)]
pub struct TextsBuf {
    bytes: Vec<u8>,
    /// Where each string starts, and then where the last one ends.
    offsets: Vec<u32>,
}

impl Default for TextsBuf {
    fn default() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0] }
    }
}

impl TextsBuf {
    /// Makes room for so many more short strings.
    #[inline]
    pub fn reserve(&mut self, strings: usize) {
        self.offsets.reserve(strings);
        self.bytes.reserve(16 * (strings + 2));
    }

    /// Adds a string.
    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(text));
    }

    /// Adds the string that `write` appends.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let result = write(&mut self.bytes);
        self.offsets.push(self.bytes.len() as u32);
        result
    }

    /// The string at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// How many strings there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every string, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.offsets.windows(2).map(|ends| &self.bytes[ends[0] as usize..ends[1] as usize])
    }

    /// Empties the list and keeps its memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.offsets.truncate(1);
    }

    /// All the strings, end to end.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        let shift = self.bytes.len() as u32;
        self.bytes.extend_from_slice(&other.bytes);
        self.offsets.extend(other.offsets[1..].iter().map(|offset| offset + shift));
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        Packed::write(out, self.offsets.iter().map(|&offset| offset.into()));
        put_bytes(out, &self.bytes);
    }
}

/// Appends the first `len` of `bytes`. A short text is copied with some of what follows it, which
/// is then dropped, because a copy of a fixed size needs no call and no branch on the length.
#[inline(always)]
pub fn append_short(out: &mut Vec<u8>, bytes: &[u8], len: usize) {
    match bytes.first_chunk::<32>() {
        Some(wide) if len <= wide.len() => {
            out.extend_from_slice(wide);
            out.truncate(out.len() - wide.len() + len);
        }
        _ => out.extend_from_slice(bytes.get(..len).unwrap_or_default()),
    }
}

/// A stored list of byte strings.
pub struct Texts {
    offsets: Packed,
    bytes: Bytes,
}

impl Texts {
    pub(crate) fn read(from: &mut Decoder) -> Result<Self> {
        Ok(Self { offsets: Packed::read(from)?, bytes: from.bytes()? })
    }

    /// How many strings there are.
    pub fn len(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The string at `index`, which must be below [`len`](Self::len).
    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        let range = self.offsets.get(index) as usize..self.offsets.get(index + 1) as usize;
        self.bytes.get(range).unwrap_or_default()
    }

    /// Appends the string at `index`.
    #[inline(always)]
    pub(crate) fn append(&self, index: usize, out: &mut Vec<u8>) {
        let (start, end) = (self.offsets.get(index) as usize, self.offsets.get(index + 1) as usize);
        append_short(out, self.bytes.get(start..).unwrap_or_default(), end.wrapping_sub(start));
    }

    /// Starts fetching where the string at `index` is.
    #[inline(always)]
    pub(crate) fn prefetch(&self, index: usize) {
        self.offsets.prefetch(index);
    }

    /// Starts fetching the string itself.
    #[inline(always)]
    pub(crate) fn prefetch_text(&self, index: usize) {
        crate::prefetch(&self.bytes, self.offsets.get(index) as usize);
    }
}
