//! Rows on their way into a file: sorted, cut into groups, and not yet encoded.

use crate::column::ColumnDraft;
use crate::{Cell, Entry, Key, KeyList, Result, Row};

/// A key's place within its group fits 16 bits, with one value to spare.
const GROUP_KEYS: usize = u16::MAX as usize;
/// One look-up verifies a whole group, so wide rows make short groups.
const GROUP_BYTES: usize = 2 << 20;

/// What a row holds beside its cells. Times are milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// When the row last changed.
    pub changed_at: i64,
    /// When the row comes into force; zero in a table without such dates. A run ascends by it.
    pub effective: i64,
    /// A digest that spares comparing the row's cells, or zero.
    pub fingerprint: u64,
}

/// One group, in columns.
#[derive(Default)]
pub struct Draft {
    pub keys: KeyList,
    /// Each key's first row.
    pub starts: Vec<u32>,
    /// How many keys back each key's enclosing interval is, or zero. The builder fills it.
    pub parents: Vec<u64>,
    pub marks: Vec<Marks>,
    pub columns: Vec<ColumnDraft>,
    bytes: usize,
}

impl Draft {
    fn is_full(&self) -> bool {
        self.keys.len() >= GROUP_KEYS || self.bytes >= GROUP_BYTES
    }

    pub fn has_room_for(&self, other: &Self) -> bool {
        self.keys.len() + other.keys.len() <= GROUP_KEYS && self.bytes + other.bytes <= GROUP_BYTES
    }

    pub fn extend(&mut self, other: &Self) {
        let rows = self.marks.len() as u32;
        self.keys.heads.extend(&other.keys.heads);
        self.keys.tails.extend(&other.keys.tails);
        self.starts.extend(other.starts.iter().map(|start| start + rows));
        self.parents.extend(&other.parents);
        self.marks.extend(&other.marks);
        for (id, column) in other.columns.iter().enumerate() {
            self.column(id).extend(column, rows);
        }
        self.bytes += other.bytes;
    }

    #[inline]
    fn column(&mut self, id: usize) -> &mut ColumnDraft {
        if id >= self.columns.len() {
            self.columns.resize_with(id + 1, ColumnDraft::default);
        }
        &mut self.columns[id]
    }
}

/// A stretch of a table, for a [`Builder`](crate::Builder). Threads each fill their own.
///
/// Add a key, then each of its rows, and after each row its cells. Keys must ascend, and one
/// key's rows must hold less than 2 GiB.
#[derive(Default)]
pub struct Rows {
    full: Vec<Draft>,
    open: Draft,
}

impl Rows {
    /// Starts the next key. A key that gets no row is recorded as deleted.
    #[inline]
    pub fn key(&mut self, key: Key<'_>) {
        if self.open.is_full() {
            self.full.push(std::mem::take(&mut self.open));
        }
        self.open.keys.push(key);
        self.open.starts.push(self.open.marks.len() as u32);
        self.open.bytes += key.tail.len();
    }

    /// Starts a row of the last key.
    #[inline]
    pub fn row(&mut self, marks: Marks) {
        self.open.marks.push(marks);
    }

    /// Gives the last row a cell, in a column in which it has none yet.
    #[inline(always)]
    pub fn cell(&mut self, column: usize, cell: Cell<'_>) {
        let row = self.open.marks.len() as u32 - 1;
        self.open.column(column).push(row, cell);
        self.open.bytes += cell.text.len() + 1;
    }

    /// Adds a stored row's cells to the last key, under `marks`.
    pub fn copy_row(&mut self, row: Row<'_>, marks: Marks) -> Result<()> {
        let index = self.open.marks.len() as u32;
        self.row(marks);
        for column in row.group.columns() {
            let (id, column) = column?;
            self.open.bytes += self.open.column(id).copy(index, column, row.index);
        }
        Ok(())
    }

    /// Adds `key` with the rows of a stored entry as they are, or as deleted if there is none.
    pub fn copy(&mut self, key: Key<'_>, entry: Option<Entry<'_>>) -> Result<()> {
        self.key(key);
        entry.into_iter().flat_map(Entry::rows).try_for_each(|row| self.copy_row(row, row.marks()?))
    }

    /// Whether no key has been added.
    pub fn is_empty(&self) -> bool {
        self.open.keys.is_empty()
    }

    /// Whether a whole group is waiting, so that it is time to hand these rows on.
    pub fn is_full(&self) -> bool {
        !self.full.is_empty() || self.open.is_full()
    }

    pub(crate) fn into_drafts(self) -> impl Iterator<Item = Draft> {
        self.full.into_iter().chain([self.open]).filter(|draft| !draft.keys.is_empty())
    }
}
