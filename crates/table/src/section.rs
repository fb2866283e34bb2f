//! Checksummed stretches of a file, which are verified once, on first touch.

use std::sync::OnceLock;

use bytes::Bytes;
use twox_hash::XxHash3_64;

use crate::bytes::{Decoder, PADDING, word_at};
use crate::{Error, Result};

/// Where a section is, and what it must hash to.
#[derive(Clone, Copy)]
pub struct Section {
    pub offset: u64,
    pub len: u64,
    pub checksum: u64,
}

impl Section {
    /// The size of a section's description.
    pub const BYTES: usize = 24;

    /// Appends to `out` the section that `write` fills. Its offset counts from the start of `out`.
    pub fn write(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        let start = out.len();
        write(out);
        out.extend_from_slice(&[0; PADDING]);
        let bytes = &out[start..];
        Self { offset: start as u64, len: bytes.len() as u64, checksum: XxHash3_64::oneshot(bytes) }
    }

    /// The same section, in a buffer that has `bytes` more in front.
    pub fn moved(self, bytes: u64) -> Self {
        Self { offset: self.offset.saturating_add(bytes), ..self }
    }

    pub fn describe(self, out: &mut Vec<u8>) {
        for word in [self.offset, self.len, self.checksum] {
            out.extend_from_slice(&word.to_le_bytes());
        }
    }

    pub fn described_by(bytes: &[u8]) -> Self {
        Self { offset: word_at(bytes, 0), len: word_at(bytes, 8), checksum: word_at(bytes, 16) }
    }

    pub fn read(from: &mut Decoder) -> Result<Self> {
        Ok(Self::described_by(&from.take(Self::BYTES, 0)?))
    }

    /// Verifies the section's bytes in `file`.
    pub fn open(self, file: &Bytes) -> Result<Decoder> {
        let range = self.offset as usize..self.offset.saturating_add(self.len) as usize;
        match file.get(range.clone()) {
            Some(bytes) if XxHash3_64::oneshot(bytes) == self.checksum => {
                Ok(Decoder::new(file.slice(range)))
            }
            _ => Err(Error::Damaged),
        }
    }
}

/// A section, and the place for what it decodes to.
pub type Unread<T> = (Section, Lazy<T>);

/// What a section decodes to, once something has asked for it.
pub struct Lazy<T>(OnceLock<Box<T>>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Lazy<T> {
    #[inline(always)]
    pub fn get(&self, decode: impl FnOnce() -> Result<T>) -> Result<&T> {
        match self.0.get() {
            Some(value) => Ok(value),
            None => self.fill(decode),
        }
    }

    #[cold]
    #[inline(never)]
    fn fill(&self, decode: impl FnOnce() -> Result<T>) -> Result<&T> {
        let value = Box::new(decode()?);
        Ok(self.0.get_or_init(|| value))
    }
}
