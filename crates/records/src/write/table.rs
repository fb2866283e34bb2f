//! Aligned columns for a terminal.
//!
//! The first rows are held back to size the columns, and the rest stream. A later value that is
//! wider widens its column from there on; nothing is cut.

use std::fmt::Write as _;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::encoder::staged_cells;

/// One long value must not push every other row's columns off the screen.
const MAX_PADDED_WIDTH: usize = 60;
const GAP: usize = 2;

pub(super) struct Table<W> {
    out: W,
    widths: Vec<usize>,
    held: Vec<u8>,
}

impl<W: Write> Table<W> {
    pub fn new(columns: usize, out: W) -> Self {
        Self { out, widths: vec![0; columns], held: Vec::new() }
    }

    pub fn take(&mut self, rows: &[u8]) -> io::Result<()> {
        self.held.extend_from_slice(rows);
        if self.held.len() < super::BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let shown = staged_cells(&self.held).map(|cell| harmless(cell.unwrap_or_default()));
        let cells: Vec<String> = shown.collect();
        let rows = cells.chunks(self.widths.len().max(1));
        for row in rows.clone() {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.width().min(MAX_PADDED_WIDTH).max(*width);
            }
        }
        let mut text = String::new();
        for row in rows {
            let mut padding = 0;
            for (width, cell) in self.widths.iter().zip(row) {
                if !cell.is_empty() {
                    text.extend(std::iter::repeat_n(' ', std::mem::take(&mut padding)));
                    text.push_str(cell);
                }
                padding += width.saturating_sub(cell.width()) + GAP;
            }
            text.push('\n');
        }
        self.held.clear();
        self.out.write_all(text.as_bytes())?;
        self.out.flush()
    }

    pub fn into_inner(self) -> W {
        self.out
    }
}

/// Spells out whatever could drive a terminal or reorder a line, and bytes that are not UTF-8.
fn harmless(text: &[u8]) -> String {
    let mut shown = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                shown.extend(c.escape_default());
            } else {
                shown.push(c);
            }
        }
        for byte in chunk.invalid() {
            write!(shown, "\\x{byte:02x}").expect("a string takes every write");
        }
    }
    shown
}
