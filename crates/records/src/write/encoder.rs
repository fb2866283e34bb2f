//! A row's cells to bytes, on any thread.

use std::io;
use std::sync::Arc;

use super::json::{push_json_cell, push_json_string};
use super::{Format, utf8};
use crate::Cell;

/// The length that stands for an absent cell.
const ABSENT: u32 = u32::MAX;

const NEEDS_QUOTES: [bool; 256] = {
    let mut table = [false; 256];
    table[b',' as usize] = true;
    table[b'"' as usize] = true;
    table[b'\n' as usize] = true;
    table[b'\r' as usize] = true;
    table
};

/// Encodes rows for [`RowWriter::write_encoded`](super::RowWriter::write_encoded). Cheap to clone.
#[derive(Clone, Debug)]
pub struct Encoder {
    format: Format,
    columns: Arc<[String]>,
    /// `"name":` for each column.
    keys: Arc<[Vec<u8>]>,
}

impl Encoder {
    /// An encoder of rows with these columns.
    pub fn new(format: Format, columns: &[impl AsRef<str>]) -> Self {
        let columns: Arc<[String]> = columns.iter().map(|name| name.as_ref().to_owned()).collect();
        let keys = columns.iter().map(|name| {
            let mut key = Vec::new();
            push_json_string(&mut key, name);
            key.push(b':');
            key
        });
        Self { format, keys: keys.collect(), columns }
    }

    /// The format of the output.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The columns' names.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Appends a row to `out`, or nothing on an error. One cell is taken for each column, and
    /// those that `cells` lacks are absent. JSON's `null` is absent too, except in JSON Lines.
    #[inline]
    pub fn row<'a>(
        &self,
        out: &mut Vec<u8>,
        cells: impl IntoIterator<Item = Option<Cell<'a>>>,
    ) -> io::Result<()> {
        let start = out.len();
        let mut cells = cells.into_iter().fuse();
        let cells = self.columns.iter().map(|_| cells.next().flatten());
        let result = match self.format {
            Format::Jsonl => self.json_row(out, cells),
            Format::Csv => {
                csv_row(out, cells.map(plain_text));
                Ok(())
            }
            Format::Table | Format::Parquet | Format::Xlsx => {
                self.staged_row(out, cells.map(plain_text))
            }
        };
        result.inspect_err(|_| out.truncate(start))
    }

    /// Appends a row that has more cells than there are columns. CSV just goes on; in a table,
    /// the last column shows them all.
    pub fn long_row(&self, out: &mut Vec<u8>, mut cells: Vec<Option<Cell<'_>>>) -> io::Result<()> {
        if self.format == Format::Csv {
            csv_row(out, cells.into_iter().map(plain_text));
            return Ok(());
        }
        let rest = cells.split_off(self.columns.len().saturating_sub(1));
        let rest =
            Vec::from_iter(rest.into_iter().map(|cell| plain_text(cell).unwrap_or_default()))
                .join(&b',');
        self.row(out, cells.into_iter().chain([Some(Cell::plain(&rest))]))
    }

    /// Appends a row of plain text.
    pub fn text_row(&self, out: &mut Vec<u8>, values: &[impl AsRef<[u8]>]) -> io::Result<()> {
        self.row(out, values.iter().map(|text| Some(Cell::plain(text.as_ref()))))
    }

    #[inline]
    fn json_row<'a>(
        &self,
        out: &mut Vec<u8>,
        cells: impl Iterator<Item = Option<Cell<'a>>>,
    ) -> io::Result<()> {
        out.push(b'{');
        let start = out.len();
        for (key, cell) in self.keys.iter().zip(cells) {
            let Some(cell) = cell else { continue };
            if out.len() > start {
                out.push(b',');
            }
            out.extend_from_slice(key);
            push_json_cell(out, cell)?;
        }
        out.extend_from_slice(b"}\n");
        Ok(())
    }

    fn staged_row<'a>(
        &self,
        out: &mut Vec<u8>,
        cells: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> io::Result<()> {
        for cell in cells {
            out.extend_from_slice(&cell.map_or(ABSENT, |text| text.len() as u32).to_le_bytes());
            let text = cell.unwrap_or_default();
            if self.format.is_binary() && !text.is_ascii() {
                utf8(text)?;
            }
            out.extend_from_slice(text);
        }
        Ok(())
    }
}

/// The cells of rows that were encoded for a table, Parquet or xlsx, row after row.
pub(super) fn staged_cells(mut rows: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || {
        let (length, rest) = rows.split_first_chunk()?;
        let length = u32::from_le_bytes(*length);
        rows = rest;
        Some(if length == ABSENT { None } else { rows.split_off(..length as usize) })
    })
}

#[inline]
fn plain_text(cell: Option<Cell<'_>>) -> Option<&[u8]> {
    cell.filter(|cell| !(cell.json && cell.text == b"null")).map(|cell| cell.text)
}

#[inline]
fn csv_row<'a>(out: &mut Vec<u8>, cells: impl Iterator<Item = Option<&'a [u8]>>) {
    let start = out.len();
    for cell in cells {
        let text = cell.unwrap_or_default();
        // Bare, it could make the row a comment.
        if out.len() == start && text.trim_ascii_start().starts_with(b"#") {
            push_quoted(out, text);
        } else {
            push_csv_field(out, text);
        }
        out.push(b',');
    }
    if out.len() <= start + 1 {
        // Readers skip a blank line, so a row of one empty value is spelt out.
        out.truncate(start);
        out.extend_from_slice(b"\"\"");
    } else {
        out.pop();
    }
    out.push(b'\n');
}

#[inline]
pub(crate) fn needs_quotes(text: &[u8]) -> bool {
    text.iter().fold(false, |found, &byte| found | NEEDS_QUOTES[usize::from(byte)])
}

#[inline]
pub(crate) fn push_csv_field(out: &mut Vec<u8>, text: &[u8]) {
    if needs_quotes(text) { push_quoted(out, text) } else { out.extend_from_slice(text) }
}

pub(crate) fn push_quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(piece);
        if piece.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.push(b'"');
}
