//! Chooses a column's encoding for one group, and writes it.

use super::{ABSENT, CODED, COMPRESSED, DIGITS, JSON, PLAIN, TEXT};
use super::{Cell, CodebookDraft, Column, Digits};
use crate::{Packed, TextsBuf};

/// A column that fewer than one row in this many has lists its rows, and gives no slot to the rest.
const RARE: usize = 8;

/// The cells that one group's rows have in one column.
#[derive(Default)]
pub struct ColumnDraft {
    rows: Vec<u32>,
    json: Vec<bool>,
    texts: TextsBuf,
}

impl ColumnDraft {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    #[inline]
    pub fn push(&mut self, row: u32, cell: Cell<'_>) {
        self.rows.push(row);
        self.json.push(cell.json);
        self.texts.push(cell.text);
    }

    /// Gives `row` the cell that `from_row` has in a stored column, and returns the room it takes.
    #[inline]
    pub fn copy(&mut self, row: u32, from: &Column, from_row: u32) -> usize {
        let Some((_, json)) = from.slot(from_row) else { return 0 };
        let before = self.texts.byte_len();
        self.rows.push(row);
        self.json.push(json);
        self.texts.push_with(|out| from.append(from_row, out));
        self.texts.byte_len() - before + 1
    }

    pub fn extend(&mut self, other: &Self, first_row: u32) {
        self.rows.extend(other.rows.iter().map(|row| row + first_row));
        self.json.extend(&other.json);
        self.texts.extend(&other.texts);
    }

    /// Writes the column of a group that has `rows` rows.
    pub fn write(&self, out: &mut Vec<u8>, rows: usize, codebook: &CodebookDraft) {
        let kinds = self.json.iter().map(|&json| if json { JSON } else { TEXT });
        let rare = self.rows.len() * RARE < rows;
        let listed = if rare { &self.rows[..] } else { &[] };
        Packed::write(out, listed.iter().map(|&row| row.into()));
        if rare || self.rows.len() == rows {
            Packed::write(out, kinds);
            return write_values(out, &self.texts, codebook);
        }
        let (mut all_kinds, mut all_texts) = (vec![ABSENT; rows], TextsBuf::default());
        let mut cells = self.rows.iter().zip(kinds.zip(self.texts.iter())).peekable();
        for (row, all_kind) in (0..).zip(&mut all_kinds) {
            let cell = cells.next_if(|(next, _)| **next == row);
            let (kind, text) = cell.map_or((ABSENT, &[][..]), |(_, cell)| cell);
            *all_kind = kind;
            all_texts.push(text);
        }
        Packed::write(out, all_kinds.into_iter());
        write_values(out, &all_texts, codebook);
    }

    /// Writes a column in which every row is text.
    pub fn write_texts(out: &mut Vec<u8>, texts: &TextsBuf, codebook: &CodebookDraft) {
        Packed::write(out, std::iter::empty());
        Packed::write(out, std::iter::repeat_n(TEXT, texts.len()));
        write_values(out, texts, codebook);
    }
}

fn write_values(out: &mut Vec<u8>, texts: &TextsBuf, codebook: &CodebookDraft) {
    if let Some(codes) = codebook.dictionary.encode(texts) {
        out.push(CODED);
        Packed::write(out, codes.iter().map(|&code| code.into()));
    } else if let Some(digits) = Digits::split(texts) {
        out.push(DIGITS);
        digits.write(out);
    } else if let Some(compressed) = codebook.symbols.compress(texts) {
        out.push(COMPRESSED);
        compressed.write(out);
    } else {
        out.push(PLAIN);
        texts.write(out);
    }
}
