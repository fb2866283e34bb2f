//! The parsed view of a chunk: rows and cells that point into its bytes.

use std::ops::{AddAssign, Range};

use crate::rows::{Entry, Rows, Slot};
use crate::{Cell, Error, Shape};

/// The data rows of one chunk. Blank rows, comments, banners and records of other types are
/// counted in [`passed`](Self::passed), and are otherwise just bytes between rows.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) rows: &'a Rows,
    pub(crate) shape: &'a Shape,
    pub(crate) file: &'a str,
    pub(crate) input: usize,
    pub(crate) sequence: u64,
    pub(crate) progress: u64,
}

/// One record.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    bytes: &'a [u8],
    copies: &'a [u8],
    slots: &'a [Slot],
    entry: &'a Entry,
}

/// One column of a [`Batch`].
#[derive(Clone, Copy)]
pub struct Column<'a> {
    batch: Batch<'a>,
    entries: &'a [Entry],
    slots: &'a [Slot],
    column: u16,
    /// Where its cell is among the first row's, and so probably among every row's.
    place: u32,
}

/// Where a field is in its chunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The field's bytes: with its quotes, or in fixed width with its padding.
    pub range: Range<usize>,
    /// The field is in quotes.
    pub quoted: bool,
}

/// Why a row's cells cannot be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// A quote opens a field and nothing closes it. The row ends with its line.
    #[error("a quote opens a field and is never closed; close it or remove it")]
    UnclosedQuote,
    /// A quoted field runs over lines that each look like a whole row.
    #[error(
        "an unclosed quote takes in the rows after it, up to a later quote; close it or remove it"
    )]
    SwallowedRows,
    /// A line of JSON Lines is not one JSON value.
    #[error("the line is not valid JSON")]
    BrokenJson,
}

/// Counts of the records that are not data rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Passed {
    /// Empty lines, and rows with nothing in any field.
    pub blank: u64,
    /// Lines that begin with `#`, and are no rows.
    pub comments: u64,
    /// Repeated headers, banners, trailers and records of a type that the layout does not name.
    pub other: u64,
}

impl AddAssign for Passed {
    fn add_assign(&mut self, more: Self) {
        self.blank += more.blank;
        self.comments += more.comments;
        self.other += more.other;
    }
}

impl<'a> Batch<'a> {
    /// The column names. A batch may add some to its file's: new members in JSON and XML, and the
    /// positions of fields beyond a header.
    pub fn columns(&self) -> &'a [String] {
        self.rows.columns.names()
    }

    /// Whether a column is only a requested path into another, such as `a.b` in JSON.
    pub fn is_nested(&self, column: usize) -> bool {
        self.rows.columns.is_nested(column)
    }

    /// Equal for batches of one reader that have the same `columns` and `requested`, in any file.
    pub fn columns_id(&self) -> u64 {
        self.rows.columns.id()
    }

    /// Where each of [`Request::columns`](crate::Request::columns) is.
    pub fn requested(&self) -> &'a [Option<usize>] {
        self.rows.columns.requested()
    }

    /// Where one requested column is, or an error that lists the columns and suggests the nearest.
    pub fn require(&self, request: usize) -> Result<usize, Error> {
        self.rows.columns.require(request).map_err(|problem| problem.at(self.file, None))
    }

    /// Which of the inputs this is from.
    pub fn input(&self) -> usize {
        self.input
    }

    /// The batch's place among those of its input, from 0. Unlike lines, it runs on through an
    /// archive's members.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// The file's name for messages: the input's, and the member's if it is an archive.
    pub fn file(&self) -> &'a str {
        self.file
    }

    /// How the file is written.
    pub fn shape(&self) -> &'a Shape {
        self.shape
    }

    /// The whole chunk, which [`Span`]s and [`Row::range`] index.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// How many bytes of the input, as stored, this batch accounts for.
    pub fn progress(&self) -> u64 {
        self.progress
    }

    /// The records that are not among the rows.
    pub fn passed(&self) -> Passed {
        self.rows.passed
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.entries.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.entries.is_empty()
    }

    /// One row. Panics if `index` is not below [`len`](Self::len).
    #[inline]
    pub fn row(&self, index: usize) -> Row<'a> {
        self.view(&self.rows.entries[index])
    }

    /// The rows, in input order.
    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'a>> + Clone + use<'a> {
        let batch = *self;
        self.rows.entries.iter().map(move |entry| batch.view(entry))
    }

    /// One column, for reading it in many rows. `None` gives one that no row has.
    #[inline]
    pub fn column(&self, column: Option<usize>) -> Column<'a> {
        let (first, column) = (self.rows().next(), column.map_or(u16::MAX, |column| column as u16));
        let place = first.and_then(|row| row.slots.iter().position(|slot| slot.column == column));
        let Rows { entries, slots, .. } = self.rows;
        Column { batch: *self, entries, slots, column, place: place.unwrap_or(0) as u32 }
    }

    #[inline]
    fn view(&self, entry: &'a Entry) -> Row<'a> {
        let slots = &self.rows.slots[entry.first_slot as usize..entry.end_slot as usize];
        Row { bytes: self.bytes, copies: &self.rows.copies, slots, entry }
    }
}

impl<'a> Column<'a> {
    /// Where the text of a row's cell is in the chunk, if it stands there as it is, as plain text,
    /// and in its usual place among the row's cells.
    #[inline(always)]
    pub fn usual_range(&self, row: usize) -> Option<Range<usize>> {
        let entry = &self.entries[row];
        let slot = self
            .slots
            .get(..entry.end_slot as usize)?
            .get((entry.first_slot + self.place) as usize)?;
        (slot.column == self.column && slot.flags & !Slot::QUOTED == 0)
            .then_some(slot.start as usize..slot.end as usize)
    }

    /// The length of a row's text, and the 16 bytes of the chunk that begin with it.
    #[inline(always)]
    pub fn window(&self, row: usize) -> Option<(u128, usize)> {
        let range = self.usual_range(row)?;
        Some((
            u128::from_le_bytes(*self.batch.bytes.get(range.start..)?.first_chunk()?),
            range.len(),
        ))
    }

    /// A row's cell, if it has one.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Option<Cell<'a>> {
        match self.usual_range(row) {
            Some(range) => Some(Cell::plain(&self.batch.bytes[range])),
            None => self.unusual_cell(row),
        }
    }

    #[inline(never)]
    fn unusual_cell(&self, row: usize) -> Option<Cell<'a>> {
        self.batch.row(row).cell(self.column.into())
    }
}

impl<'a> Row<'a> {
    /// The value in a column; `None` if the row has no such field.
    #[inline]
    pub fn cell(&self, column: usize) -> Option<Cell<'a>> {
        self.slot(column).map(|slot| self.read(slot))
    }

    /// The text in a column; empty if the row has no such field.
    #[inline]
    pub fn text(&self, column: usize) -> &'a [u8] {
        self.cell(column).map_or(&[], |cell| cell.text)
    }

    /// The cells that are present, with their columns, in the order of columns.
    #[inline]
    pub fn cells(&self) -> impl ExactSizeIterator<Item = (usize, Cell<'a>)> + use<'a> {
        let row = *self;
        self.slots.iter().map(move |slot| (usize::from(slot.column), row.read(slot)))
    }

    /// Where a column's field is in the chunk; `None` if it is absent, or has no one place.
    #[inline]
    pub fn span(&self, column: usize) -> Option<Span> {
        let slot = self.slot(column)?;
        let quoted = slot.flags & Slot::QUOTED != 0;
        let (start, end) = (slot.start as usize, slot.end as usize);
        if slot.flags & Slot::COPIED == 0 {
            return Some(Span {
                range: start - usize::from(quoted)..end + usize::from(quoted),
                quoted,
            });
        }
        let place =
            self.copies[..start].last_chunk().filter(|_| slot.flags & Slot::SPANNED != 0)?;
        let place = u64::from_le_bytes(*place);
        Some(Span { range: place as u32 as usize..(place >> 32) as usize, quoted })
    }

    /// The line on which the row begins, counted from 1.
    #[inline]
    pub fn line(&self) -> u64 {
        self.entry.line
    }

    /// Where the row is in the chunk, without its line ending.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.entry.start as usize..self.entry.end as usize
    }

    /// The row as it is written, without its line ending.
    #[inline]
    pub fn raw(&self) -> &'a [u8] {
        &self.bytes[self.range()]
    }

    /// How many fields the row has, whether or not they were asked for.
    #[inline]
    pub fn fields(&self) -> usize {
        self.entry.fields as usize
    }

    /// Why the row is malformed, if it is. A malformed row has no cells.
    #[inline]
    pub fn fault(&self) -> Option<Fault> {
        self.entry.fault
    }

    #[inline]
    fn slot(&self, column: usize) -> Option<&'a Slot> {
        let is_it = |slot: &&Slot| usize::from(slot.column) == column;
        if let Some(slot) = self.slots.get(column).filter(is_it) {
            return Some(slot);
        }
        if self.slots.len() <= 8 {
            return self.slots.iter().find(is_it);
        }
        let found = self.slots.binary_search_by_key(&column, |slot| usize::from(slot.column));
        found.ok().map(|index| &self.slots[index])
    }

    #[inline]
    fn read(&self, slot: &Slot) -> Cell<'a> {
        Cell { text: slot.text(self.bytes, self.copies), json: slot.flags & Slot::JSON != 0 }
    }
}
