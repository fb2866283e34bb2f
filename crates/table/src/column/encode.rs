//! Chooses a column's encoding for one group, and writes it.

use super::{ABSENT, CODED, COMPRESSED, DIGITS, JSON, PLAIN, TEXT};
use super::{Cell, CodebookDraft, Column, Digits};
use crate::{Packed, TextsBuf};

/// A column that fewer than one row in this many has lists its rows, and gives no slot to the rest.
const RARE: usize = 8;

/// The cells that one group's rows have in one column.
#[derive(Default)]
pub struct ColumnDraft {
    texts: TextsBuf,
    /// Each cell's row, and whether it is JSON. While cell `n` is in row `n` and is of the kind of
    /// the first, as in most columns, that is all that is kept.
    places: Vec<(u32, bool)>,
    first_is_json: bool,
}

impl ColumnDraft {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, row: u32, cell: Cell<'_>) {
        self.place(row, cell.json);
        self.texts.push(cell.text);
    }

    /// Notes the place of the cell whose text comes next.
    #[inline(always)]
    fn place(&mut self, row: u32, json: bool) {
        if row as usize != self.texts.len() || json != self.first_is_json || !self.places.is_empty()
        {
            self.place_unusual(row, json);
        }
    }

    fn place_unusual(&mut self, row: u32, json: bool) {
        if row == 0 {
            self.first_is_json = json;
            return;
        } else if self.places.is_empty() {
            self.places = self.places().collect();
        }
        self.places.push((row, json));
    }

    fn places(&self) -> impl ExactSizeIterator<Item = (u32, bool)> + Clone {
        (0..self.texts.len())
            .map(|cell| self.places.get(cell).copied().unwrap_or((cell as u32, self.first_is_json)))
    }

    /// Gives `row` the cell that `from_row` has in a stored column, and returns the room it takes.
    #[inline]
    pub fn copy(&mut self, row: u32, from: &Column, from_row: u32) -> usize {
        let Some((_, json)) = from.slot(from_row) else { return 0 };
        let before = self.texts.bytes().len();
        self.place(row, json);
        self.texts.push_with(|out| from.append(from_row, out));
        self.texts.bytes().len() - before + 1
    }

    pub fn extend(&mut self, other: &Self, first_row: u32) {
        for ((row, json), text) in other.places().zip(other.texts.iter()) {
            self.push(first_row + row, Cell { text, json });
        }
    }

    /// Writes the column of a group that has `rows` rows.
    pub fn write(&self, out: &mut Vec<u8>, rows: usize, codebook: &CodebookDraft) {
        let kind = |json: bool| if json { JSON } else { TEXT };
        let (cells, kinds) = (self.texts.len(), self.places().map(|(_, json)| kind(json)));
        let rare = cells * RARE < rows;
        Packed::write(
            out,
            self.places().take(if rare { cells } else { 0 }).map(|(row, _)| row.into()),
        );
        if rare || cells == rows {
            match self.places[..] {
                [] => Packed::write(out, std::iter::repeat_n(kind(self.first_is_json), cells)),
                _ => Packed::write(out, kinds),
            }
            return write_values(out, &self.texts, codebook);
        }
        let (mut all_kinds, mut all_texts) = (vec![ABSENT; rows], TextsBuf::default());
        let mut cells = self.places().zip(self.texts.iter()).peekable();
        for (row, all_kind) in (0..).zip(&mut all_kinds) {
            let cell = cells.next_if(|((next, _), _)| *next == row);
            *all_kind = cell.map_or(ABSENT, |((_, json), _)| kind(json));
            all_texts.push(cell.map_or(&[], |(_, text)| text));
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
