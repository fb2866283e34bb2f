//! Formats that are read from their end. Each becomes a stream of CSV with a line for each row, and
//! so gives just what the same table would as text.

mod parquet;
mod parquet_value;
mod xlsx;

use std::fs::File;

use crate::input::Stream;
use crate::{InputFormat, Problem, Reader};

pub(crate) fn open(reader: &Reader, format: InputFormat, file: File) -> Result<Stream, Problem> {
    match format {
        InputFormat::Xlsx => xlsx::open(reader, file),
        _ => parquet::open(file),
    }
}

fn damaged(format: &'static str, cause: impl ToString) -> Problem {
    Problem::Damaged { format, cause: std::io::Error::other(cause.to_string()) }
}
