//! The buffers that a parser fills and a [`Batch`](crate::Batch) shows.
//!
//! A row is a run of slots in the order of their columns; an absent cell has no slot. A slot points
//! into the chunk where the text stands there as it is, and into `copies` where it had to be
//! unescaped. The buffers are reused from chunk to chunk.

use std::ops::Range;

use crate::columns::Columns;
use crate::{Fault, Passed};

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) column: u16,
    pub(crate) flags: u16,
}

impl Slot {
    /// The text is in `copies`.
    pub(crate) const COPIED: u16 = 1;
    /// The text is a JSON value other than a string.
    pub(crate) const JSON: u16 = 2;
    /// The field is in quotes, which are just outside the text unless it is `SPANNED`.
    pub(crate) const QUOTED: u16 = 4;
    /// The eight bytes before the copied text hold the field's start and end in the chunk.
    pub(crate) const SPANNED: u16 = 8;

    #[inline(always)]
    pub(crate) fn text<'a>(&self, chunk: &'a [u8], copies: &'a [u8]) -> &'a [u8] {
        let home = if self.flags & Self::COPIED == 0 { chunk } else { copies };
        &home[self.start as usize..self.end as usize]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) line: u64,
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) first_slot: u32,
    pub(crate) end_slot: u32,
    pub(crate) fields: u32,
    pub(crate) fault: Option<Fault>,
}

/// The rows of one chunk. A parser adds a row's cells, then ends the row.
#[derive(Default)]
pub(crate) struct Rows {
    /// The file's columns, and those that this chunk has added.
    pub(crate) columns: Columns,
    /// The records that are not rows.
    pub(crate) passed: Passed,
    /// Only the requested columns are needed. A parser may deliver the others all the same.
    pub(crate) narrow: bool,
    pub(crate) entries: Vec<Entry>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) copies: Vec<u8>,
    /// Scratch space for the delimited parser.
    pub(crate) index: crate::delimited::Index,
    first_slot: u32,
}

impl Rows {
    pub(crate) fn reset(&mut self, columns: &Columns) {
        self.columns.clone_from(columns);
        self.passed = Passed::default();
        self.entries.clear();
        self.slots.clear();
        self.copies.clear();
        self.first_slot = 0;
    }

    /// Adds a cell whose text is the chunk's bytes in `text`.
    #[inline]
    pub(crate) fn point(&mut self, column: usize, text: Range<usize>, flags: u16) {
        let (start, end) = (text.start as u32, text.end as u32);
        self.slots.push(Slot { start, end, column: column as u16, flags });
    }

    /// Adds a cell whose text `write` appends. `field` is its place in the chunk, if it has one.
    #[inline]
    pub(crate) fn copy<T>(
        &mut self,
        column: usize,
        field: Option<Range<usize>>,
        mut flags: u16,
        write: impl FnOnce(&mut Vec<u8>) -> T,
    ) -> T {
        if let Some(field) = field {
            self.copies.extend((field.start as u32).to_le_bytes());
            self.copies.extend((field.end as u32).to_le_bytes());
            flags |= Slot::SPANNED;
        }
        let start = self.copies.len();
        let result = write(&mut self.copies);
        self.point(column, start..self.copies.len(), flags | Slot::COPIED);
        result
    }

    /// The cells of the row so far. They must be in the order of their columns, one for each,
    /// by the time that the row ends.
    pub(crate) fn open_slots(&mut self) -> &mut [Slot] {
        &mut self.slots[self.first_slot as usize..]
    }

    /// Puts the open row's cells in order. `merge` makes one of several in the same column.
    #[inline]
    pub(crate) fn order_cells(&mut self, mut merge: impl FnMut(&[Slot], &mut Vec<u8>) -> Slot) {
        let is_in_order = |slots: &[Slot]| slots.is_sorted_by(|a, b| a.column < b.column);
        if is_in_order(self.open_slots()) {
            return;
        }
        self.open_slots().sort_by_key(|slot| slot.column);
        if !is_in_order(self.open_slots()) {
            for cells in
                self.slots.split_off(self.first_slot as usize).chunk_by(|a, b| a.column == b.column)
            {
                self.slots.push(if let [one] = cells {
                    *one
                } else {
                    merge(cells, &mut self.copies)
                });
            }
        }
    }

    /// Drops all but the first `count` rows, and the cells of the open one.
    pub(crate) fn keep_first(&mut self, count: usize) {
        self.entries.truncate(count);
        self.first_slot = self.entries.last().map_or(0, |entry| entry.end_slot);
        self.slots.truncate(self.first_slot as usize);
    }

    /// Ends a row that has `fields` fields and lies in `raw`, without its line ending.
    #[inline]
    pub(crate) fn end_row(
        &mut self,
        raw: Range<usize>,
        line: u64,
        fields: usize,
        fault: Option<Fault>,
    ) {
        debug_assert!(self.open_slots().is_sorted_by(|a, b| a.column < b.column));
        let end_slot = self.slots.len() as u32;
        self.entries.push(Entry {
            line,
            start: raw.start as u32,
            end: raw.end as u32,
            first_slot: std::mem::replace(&mut self.first_slot, end_slot),
            end_slot,
            fields: fields as u32,
            fault,
        });
    }
}
