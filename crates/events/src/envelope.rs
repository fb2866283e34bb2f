//! The end of a segment, and of the saved state: a value with its length, checksum and format.

use std::path::Path;

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

const MAGIC: &[u8; 7] = b"numdipc";
const FORMAT: u8 = 1;
const TRAILER_BYTES: usize = 20;

/// Appends to `bytes`, which are a footer or a whole small file, what [`unsealed`] checks.
pub(crate) fn seal(bytes: &mut Vec<u8>) {
    let (length, checksum) = (bytes.len() as u32, xxh3_64(bytes));
    bytes.extend([&length.to_le_bytes()[..], &checksum.to_le_bytes(), MAGIC, &[FORMAT]].concat());
}

/// Reads the value at the end of a file.
pub(crate) fn unsealed<'a, T: Deserialize<'a>>(bytes: &'a [u8], path: &Path) -> Result<T> {
    let checked = || {
        let (rest, trailer) = bytes.split_last_chunk::<TRAILER_BYTES>()?;
        let length = u32::from_le_bytes(*trailer.first_chunk()?) as usize;
        let value = &rest[rest.len().checked_sub(length)?..];
        (trailer[4..12] == xxh3_64(value).to_le_bytes() && trailer[12..19] == *MAGIC)
            .then_some((value, trailer[19]))
    };
    match checked() {
        Some((value, FORMAT)) if let Ok(value) = postcard::from_bytes(value) => Ok(value),
        Some((_, format)) if format > FORMAT => Err(Error::NewerFormat(path.into())),
        _ => Err(Error::Damaged(path.into())),
    }
}
