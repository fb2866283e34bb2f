//! Writes rows in order, while all cores make them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use crate::text::Text;

const ROWS_IN_A_CHUNK: u64 = 16_384;
const CHUNKS_AT_ONCE: u64 = 16;

/// Creates a file and its folders, or else opens standard output.
pub fn open(path: Option<&Path>) -> io::Result<Box<dyn Write>> {
    let Some(path) = path else { return Ok(Box::new(io::stdout())) };
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(Box::new(File::create(path)?))
}

/// Writes `header`, then what `row` makes of each index.
pub fn rows(
    out: &mut impl Write,
    header: &str,
    indices: Range<u64>,
    row: impl Fn(u64, &mut Text) + Sync,
) -> io::Result<()> {
    out.write_all(header.as_bytes())?;
    for start in indices.clone().step_by((ROWS_IN_A_CHUNK * CHUNKS_AT_ONCE) as usize) {
        let count = (indices.end - start).div_ceil(ROWS_IN_A_CHUNK).min(CHUNKS_AT_ONCE);
        let chunk = |chunk| {
            let first = start + chunk * ROWS_IN_A_CHUNK;
            let mut text = Text::default();
            (first..indices.end.min(first + ROWS_IN_A_CHUNK))
                .for_each(|index| row(index, &mut text));
            text
        };
        let chunks: Vec<_> = (0..count).into_par_iter().map(chunk).collect();
        chunks.iter().try_for_each(|text| out.write_all(text.bytes()))?;
    }
    out.flush()
}

/// Shares `rows` evenly among `files`, and has `write` make each file from its number and its rows.
pub fn files(
    files: u64,
    rows: u64,
    write: impl Fn(u64, Range<u64>) -> io::Result<()> + Sync,
) -> io::Result<()> {
    (0..files)
        .into_par_iter()
        .try_for_each(|file| write(file, rows * file / files..rows * (file + 1) / files))
}
