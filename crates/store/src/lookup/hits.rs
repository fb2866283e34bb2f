//! The answers to a batch of queries, and their cells.

use numdip_table::{Cell, Entry, KeyBuf, Row, TextsBuf};

use super::{Column, Place};
use crate::Result;

/// No source has answered the query yet.
const OPEN: u32 = u32::MAX;
/// The source being searched has settled that it has no answer.
const CLOSED: u32 = u32::MAX - 1;

/// The rows that answer one query.
#[derive(Clone, Copy)]
pub struct Hit<'a> {
    entry: Entry<'a>,
    start: u32,
    end: u32,
    pub(super) table: u16,
    pub(super) source: u16,
    query: u32,
}

impl<'a> Hit<'a> {
    /// The hit that an entry gives, if it has a row in force.
    #[inline(always)]
    pub(super) fn new(query: u32, entry: Entry<'a>, place: Place<'_>) -> Option<Self> {
        let rows = match place.at {
            Some(at) => entry.run_at(at.of(query)),
            None => entry.run(),
        };
        let (start, end, Place { table, source, .. }) = (rows.start, rows.end, place);
        (start < end).then_some(Self { entry, start, end, table, source, query })
    }

    /// The place of the query in its batch.
    #[inline(always)]
    pub fn query(self) -> usize {
        self.query as usize
    }

    /// The place of its table among the look-up's.
    #[inline(always)]
    pub fn table(self) -> usize {
        self.table.into()
    }

    /// The rows, of which there is at least one.
    #[inline]
    pub fn rows(self) -> impl ExactSizeIterator<Item = Row<'a>> {
        (self.start..self.end).map(move |index| Row { group: self.entry.group, index })
    }

    /// The first of the rows.
    #[inline(always)]
    pub fn first_row(self) -> Row<'a> {
        Row { group: self.entry.group, index: self.start }
    }

    /// The prefix or range that matched, in a table of those.
    pub fn matched(self) -> Option<KeyBuf> {
        self.entry.interval_key()
    }
}

/// The answers to a batch. Reuse it, and its memory is reused.
#[derive(Default)]
pub struct Hits<'a> {
    found: Vec<Hit<'a>>,
    /// For each query, its place in `found`, or `OPEN` or `CLOSED`.
    places: Vec<u32>,
    closed: Vec<u32>,
    /// Room for the searches' lists of queries.
    pub(super) queries: [Vec<(u32, u64)>; 2],
}

impl<'a> Hits<'a> {
    /// The answer to the query at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Hit<'a>> {
        self.found.get(self.places[index] as usize).copied()
    }

    /// Whether the query at `index` has an answer.
    #[inline(always)]
    pub fn has(&self, index: usize) -> bool {
        self.places[index] != OPEN
    }

    /// The hits, in no particular order.
    #[inline]
    pub fn found(&self) -> &[Hit<'a>] {
        &self.found
    }

    /// Asks for the memory of one column of every hit's first row.
    pub fn prefetch(&self, column: &Column) {
        for hit in &self.found {
            let stored = column.id_in(*hit).and_then(|id| hit.entry.group.column(id).ok()?);
            stored.inspect(|stored| stored.prefetch(hit.start));
        }
    }

    /// Reads one column of every hit's first row, faster than one by one.
    pub fn read(&self, column: &Column, cells: &mut Cells) -> Result<()> {
        let stored = |hit: &Hit<'a>| match column.id_in(*hit) {
            Some(id) => hit.entry.group.column(id),
            None => Ok(None),
        };
        let mut rows = Vec::with_capacity(self.found.len());
        for hit in &self.found {
            rows.push((stored(hit)?.inspect(|stored| stored.prefetch(hit.start)), hit.start));
        }
        for &(stored, row) in &rows {
            stored.inspect(|stored| stored.prefetch_text(row));
        }
        cells.places.clone_from(&self.places);
        cells.texts.clear();
        cells.json.clear();
        cells.json.reserve(rows.len());
        cells.texts.reserve(rows.len());
        for (stored, row) in rows {
            cells.json.push(cells.texts.push_with(|out| stored?.append(row, out)));
        }
        Ok(())
    }

    pub(super) fn reset(&mut self, queries: usize) {
        self.found.clear();
        self.closed.clear();
        self.found.reserve(queries);
        self.places.clear();
        self.places.resize(queries, OPEN);
    }

    #[inline(always)]
    pub(super) fn is_open(&self, query: u32) -> bool {
        self.places[query as usize] == OPEN
    }

    /// Answers an open query with `entry`, if that has a row in force, and tells whether it did.
    #[inline(always)]
    pub(super) fn offer(&mut self, query: u32, entry: Entry<'a>, place: Place<'_>) -> bool {
        let Some(hit) = Hit::new(query, entry, place) else { return false };
        self.places[query as usize] = self.found.len() as u32;
        self.found.push(hit);
        true
    }

    /// Keeps a source's older files from answering a query, until [`reopen`](Self::reopen).
    pub(super) fn close(&mut self, query: u32) {
        self.places[query as usize] = CLOSED;
        self.closed.push(query);
    }

    pub(super) fn reopen(&mut self) {
        self.closed.drain(..).for_each(|query| self.places[query as usize] = OPEN);
    }
}

/// One column's cells for a batch. Reuse it, and its memory is reused.
#[derive(Default)]
pub struct Cells {
    places: Vec<u32>,
    texts: TextsBuf,
    /// Absent where the row has no cell.
    json: Vec<Option<bool>>,
}

impl Cells {
    /// Replaces the cells with some that the caller works out. `write` appends the text for a
    /// query, and says whether it has any.
    #[inline(always)]
    pub fn fill(&mut self, queries: usize, mut write: impl FnMut(usize, &mut Vec<u8>) -> bool) {
        self.texts.clear();
        self.json.clear();
        self.json.extend(
            (0..queries)
                .map(|query| self.texts.push_with(|out| write(query, out)).then_some(false)),
        );
        self.places.clear();
        self.places.extend(0..queries as u32);
    }

    /// The text of all the cells, end to end.
    pub fn all_text(&self) -> &[u8] {
        self.texts.bytes()
    }

    /// The cell for the query at `index`, unless that missed or its row has none.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Cell<'_>> {
        let place = self.places[index] as usize;
        let json = (*self.json.get(place)?)?;
        Some(Cell { text: self.texts.get(place), json })
    }
}
