//! Little-endian integers and varints, in and out of byte strings.

use bytes::Bytes;

use crate::{Error, Result};

/// Zero bytes that end every section, so that a whole word can be loaded from any of its bytes.
pub const PADDING: usize = 8;

/// Appends `value`, seven bits to a byte, low bits first.
#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Takes what [`put_varint`] wrote from the front of `bytes`.
#[inline(always)]
pub fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    if let &[byte @ 0..0x80, ref rest @ ..] = *bytes {
        *bytes = rest;
        return Some(byte.into());
    }
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Appends `bytes` behind their length.
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// The word that starts at byte `at`, or zero past the end.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    let word = bytes.get(at..).and_then(<[u8]>::first_chunk);
    word.map_or(0, |word| u64::from_le_bytes(*word))
}

/// Reads a verified section from front to back, without copying.
pub struct Decoder {
    bytes: Bytes,
    at: usize,
}

impl Decoder {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, at: 0 }
    }

    pub fn varint(&mut self) -> Result<u64> {
        let mut rest = &self.bytes[self.at..];
        let value = take_varint(&mut rest).ok_or(Error::Damaged)?;
        self.at = self.bytes.len() - rest.len();
        Ok(value)
    }

    /// A varint that counts something within one section.
    pub fn count(&mut self) -> Result<u32> {
        self.varint()?.try_into().map_err(|_| Error::Damaged)
    }

    /// The next `len` bytes, and `extra` more that are not consumed.
    pub fn take(&mut self, len: usize, extra: usize) -> Result<Bytes> {
        if len.saturating_add(extra) > self.bytes.len() - self.at {
            return Err(Error::Damaged);
        }
        self.at += len;
        Ok(self.bytes.slice(self.at - len..self.at + extra))
    }

    /// What [`put_bytes`] wrote.
    pub fn bytes(&mut self) -> Result<Bytes> {
        let len = self.count()?;
        self.take(len as usize, 0)
    }
}
