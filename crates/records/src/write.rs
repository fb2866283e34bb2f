//! Rows out, as a table, CSV, JSON Lines, Parquet or xlsx.
//!
//! ```text
//! cells ── Encoder, on any thread ──► bytes ── RowWriter, in order ──► output
//! ```
//!
//! For CSV and JSON Lines the encoded bytes are the output. For the other formats they are cells
//! with their lengths, which the writer takes apart again. So a caller with many workers has one
//! path for all five formats.
//!
//! A value that a format cannot hold is an error of kind [`io::ErrorKind::InvalidData`].

mod encoder;
mod json;
mod parquet;
mod table;
mod xlsx;

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

pub use encoder::Encoder;
pub(crate) use encoder::{needs_quotes, push_csv_field, push_quoted};
pub use json::{push_json_cell, push_json_string};

use crate::{Cell, Compression};

/// Rows gather until they make a write worth its system call.
const BUFFER_BYTES: usize = 128 << 10;

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Format {
    /// Aligned columns, for a terminal.
    Table,
    /// RFC 4180 with a header and LF line ends. Values are exact.
    Csv,
    /// An object a line. Absent cells are left out.
    Jsonl,
    /// An optional string column for each of ours.
    Parquet,
    /// A workbook in which every value is a text cell.
    Xlsx,
}

impl Format {
    /// The format that a file's extension asks for, before any `.gz` or the like.
    pub fn of_path(path: &Path) -> Option<Self> {
        let path =
            if Compression::of_path(path).is_some() { Path::new(path.file_stem()?) } else { path };
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" | "ndjson" => Some(Self::Jsonl),
            extension => extension.parse().ok(),
        }
    }

    /// Whether the output is unfit for a terminal.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Parquet | Self::Xlsx)
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "table" => Ok(Self::Table),
            "csv" => Ok(Self::Csv),
            "jsonl" => Ok(Self::Jsonl),
            "parquet" => Ok(Self::Parquet),
            "xlsx" => Ok(Self::Xlsx),
            _ => Err("expected table, csv, jsonl, parquet or xlsx"),
        }
    }
}

/// Writes rows in bounded memory. The output is whole only after [`finish`](Self::finish).
pub struct RowWriter<W: Write + Send> {
    encoder: Encoder,
    pending: Vec<u8>,
    sink: Sink<W>,
}

enum Sink<W: Write + Send> {
    Bytes(W),
    Table(table::Table<W>),
    Parquet(Box<parquet::Parquet<W>>),
    Xlsx(Box<xlsx::Xlsx<W>>),
}

impl<W: Write + Send> RowWriter<W> {
    /// A writer of rows with these columns. `out` needs no buffer.
    pub fn new(format: Format, columns: &[impl AsRef<str>], out: W) -> io::Result<Self> {
        let encoder = Encoder::new(format, columns);
        let names = encoder.columns();
        let mut pending = Vec::new();
        if matches!(format, Format::Csv | Format::Table) && !names.is_empty() {
            encoder.text_row(&mut pending, names)?;
        }
        let sink = match format {
            Format::Csv | Format::Jsonl => Sink::Bytes(out),
            Format::Table => Sink::Table(table::Table::new(names.len(), out)),
            Format::Parquet => Sink::Parquet(Box::new(parquet::Parquet::new(names, out)?)),
            Format::Xlsx => Sink::Xlsx(Box::new(xlsx::Xlsx::new(names, out)?)),
        };
        Ok(Self { encoder, pending, sink })
    }

    /// The encoder for [`write_encoded`](Self::write_encoded), to clone for workers.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// Writes one row, as [`Encoder::row`] takes it.
    #[inline]
    pub fn row<'a>(&mut self, cells: impl IntoIterator<Item = Option<Cell<'a>>>) -> io::Result<()> {
        self.encoder.row(&mut self.pending, cells)?;
        self.drain_when_full()
    }

    /// Writes one row of plain text.
    pub fn text_row(&mut self, values: &[impl AsRef<[u8]>]) -> io::Result<()> {
        self.encoder.text_row(&mut self.pending, values)?;
        self.drain_when_full()
    }

    /// Writes whole rows that were encoded for this format. In JSON Lines, the encoder's columns
    /// may differ from the writer's, and the caller may also build the lines itself.
    pub fn write_encoded(&mut self, rows: &[u8]) -> io::Result<()> {
        if rows.len() < BUFFER_BYTES / 4 {
            self.pending.extend_from_slice(rows);
            return self.drain_when_full();
        }
        self.drain()?;
        self.sink.take(rows)
    }

    /// Shows the rows so far to a reader who is waiting. Parquet and xlsx can only be read whole.
    pub fn flush(&mut self) -> io::Result<()> {
        self.drain()?;
        match &mut self.sink {
            Sink::Bytes(out) => out.flush(),
            Sink::Table(table) => table.flush(),
            Sink::Parquet(_) | Sink::Xlsx(_) => Ok(()),
        }
    }

    /// Ends the output and gives it back, flushed.
    pub fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        let mut out = match self.sink {
            Sink::Bytes(out) => out,
            Sink::Table(table) => table.into_inner(),
            Sink::Parquet(parquet) => parquet.finish()?,
            Sink::Xlsx(xlsx) => xlsx.finish()?,
        };
        out.flush()?;
        Ok(out)
    }

    #[inline]
    fn drain_when_full(&mut self) -> io::Result<()> {
        if self.pending.len() < BUFFER_BYTES { Ok(()) } else { self.drain() }
    }

    fn drain(&mut self) -> io::Result<()> {
        self.sink.take(&self.pending)?;
        self.pending.clear();
        Ok(())
    }
}

impl<W: Write + Send> Sink<W> {
    fn take(&mut self, rows: &[u8]) -> io::Result<()> {
        match self {
            Self::Bytes(out) => out.write_all(rows),
            Self::Table(table) => table.take(rows),
            Self::Parquet(parquet) => parquet.take(rows),
            Self::Xlsx(xlsx) => xlsx.take(rows),
        }
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

fn utf8(text: &[u8]) -> io::Result<&str> {
    str::from_utf8(text).map_err(|_| {
        let start = String::from_utf8_lossy(&text[..text.len().min(60)]);
        invalid(format!(
            "{start:?} is not UTF-8, which this output format needs; \
             say how the input is encoded with --encoding, such as windows-1252"
        ))
    })
}

#[cfg(test)]
mod tests;
