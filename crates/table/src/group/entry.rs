//! One key of a group, and its rows.

use std::ops::Range;

use super::Group;
use crate::index::Index;
use crate::packed::partition_point;
use crate::{Cell, Column, KeyBuf, Marks, Result};

/// A key in a file, and through it the key's run of rows.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// The group that holds the key.
    pub group: &'a Group,
    /// The key's place in the group.
    pub index: u32,
}

impl<'a> Entry<'a> {
    /// The group's rows that belong to this key.
    #[inline(always)]
    pub fn run(self) -> Range<u32> {
        let (starts, index) = (&self.group.starts, self.index as usize);
        if starts.is_empty() {
            return self.index..self.index + 1;
        }
        starts.get(index) as u32..starts.get(index + 1) as u32
    }

    /// The key's rows.
    #[inline]
    pub fn rows(self) -> impl ExactSizeIterator<Item = Row<'a>> + Clone {
        self.run().map(move |index| Row { group: self.group, index })
    }

    /// Whether the entry records that the key was deleted.
    #[inline(always)]
    pub fn is_deleted(self) -> bool {
        self.run().is_empty()
    }

    /// The rows of the run that are in force at `time`: those with the latest date up to it.
    #[inline(always)]
    pub fn run_at(self, time: i64) -> Range<u32> {
        let (run, dates) = (self.run(), &self.group.effective);
        let start = run.start as usize;
        let end = partition_point(start..run.end as usize, |row| dates.get(row) <= time);
        let mut first = end.saturating_sub(1).max(start);
        while first > start && dates.get(first - 1) == dates.get(first) {
            first -= 1;
        }
        first as u32..end as u32
    }

    /// Whether both entries have the same rows, byte for byte.
    pub fn is_same_as(self, other: Entry<'_>) -> Result<bool> {
        let (ours, theirs) = (self.rows(), other.rows());
        if ours.len() != theirs.len() {
            return Ok(false);
        } else if std::ptr::eq(self.group, other.group) && self.index == other.index {
            return Ok(true);
        }
        ours.zip(theirs).try_fold(true, |same, (a, b)| Ok(same && a.is_same_as(b)?))
    }

    /// The key, if it is a prefix or a range.
    pub fn interval_key(self) -> Option<KeyBuf> {
        let Index::Intervals(intervals) = &self.group.index else { return None };
        Some(intervals.key(self.index as usize, self.group.shared.matching))
    }
}

/// A row in a file.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The group that holds the row.
    pub group: &'a Group,
    /// The row's place in the group.
    pub index: u32,
}

impl<'a> Row<'a> {
    /// When the row last changed.
    #[inline]
    pub fn changed_at(self) -> i64 {
        self.group.changed_at.get(self.index as usize)
    }

    /// When the row comes into force.
    #[inline]
    pub fn effective(self) -> i64 {
        self.group.effective.get(self.index as usize)
    }

    /// The row's fingerprint, or zero.
    #[inline]
    pub fn fingerprint(self) -> Result<u64> {
        Ok(self.group.fingerprints()?.get(self.index as usize))
    }

    /// All that the row holds beside its cells.
    #[inline]
    pub fn marks(self) -> Result<Marks> {
        let (changed_at, effective) = (self.changed_at(), self.effective());
        Ok(Marks { changed_at, effective, fingerprint: self.fingerprint()? })
    }

    /// The row's cell in a column. Text that must be decoded is put in `scratch`.
    #[inline(always)]
    pub fn cell<'b>(self, column: usize, scratch: &'b mut Vec<u8>) -> Result<Option<Cell<'b>>>
    where
        'a: 'b,
    {
        Ok(self.group.column(column)?.and_then(|column| column.cell(self.index, scratch)))
    }

    /// Whether the row has no more than this many cells.
    #[inline]
    pub fn has_at_most(self, cells: usize) -> Result<bool> {
        let mut columns = self.group.columns();
        let count = |count, column: Result<(_, &Column)>| {
            Ok(count + usize::from(column?.1.slot(self.index).is_some()))
        };
        Ok(self.group.present.len() <= cells || columns.try_fold(0, count)? <= cells)
    }

    /// Whether both rows have the same cells, byte for byte, and the same effective date.
    fn is_same_as(self, other: Row<'_>) -> Result<bool> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for &id in self.group.present.iter().chain(&other.group.present) {
            if self.cell(id as usize, &mut ours)? != other.cell(id as usize, &mut theirs)? {
                return Ok(false);
            }
        }
        Ok(self.effective() == other.effective())
    }
}
