//! A stretch of a file's keys, with their rows: how it is written, and how it is read.

mod entry;

use std::sync::Arc;

pub use self::entry::{Entry, Row};
use crate::bytes::{Decoder, put_varint};
use crate::column::CodebookDraft;
use crate::draft::Draft;
use crate::file::Shared;
use crate::index::Index;
use crate::section::{Lazy, Section, Unread};
use crate::times::Times;
use crate::{Column, Error, KeyList, Match, Packed, Result};

/// Up to 65,535 consecutive keys of a file, and their rows.
pub struct Group {
    pub(crate) index: Index,
    keys: u32,
    rows: u32,
    /// Each key's first row, and then the end; empty if every key has one row.
    starts: Packed,
    changed_at: Times,
    effective: Times,
    fingerprints: Unread<Packed>,
    /// By column number. Most rows of a ragged table lack most columns.
    columns: Box<[Option<Unread<Column>>]>,
    present: Box<[u32]>,
    shared: Arc<Shared>,
}

/// The codebook of text ids comes before those of the columns.
const KEY_CODEBOOK: usize = 0;

impl Group {
    /// Encodes a group, and tells where in the bytes its head is.
    pub(crate) fn encode(
        draft: &Draft,
        matching: Match,
        codebooks: &[CodebookDraft],
    ) -> (Vec<u8>, Section) {
        let (mut bytes, marks) = (Vec::new(), draft.marks.iter());
        let columns = draft.columns.iter().enumerate().filter(|(_, column)| !column.is_empty());
        let columns = Vec::from_iter(columns.map(|(id, column)| {
            let write = |out: &mut _| column.write(out, marks.len(), &codebooks[id + 1]);
            (id, Section::write(&mut bytes, write))
        }));
        let fingerprints = marks.clone().map(|marks| marks.fingerprint);
        let fingerprints = Section::write(&mut bytes, |out| Packed::write(out, fingerprints));
        let head = Section::write(&mut bytes, |out| {
            // Sections are placed from the group's start, which is this far before its head.
            for field in [out.len(), draft.keys.len(), marks.len()] {
                put_varint(out, field as u64);
            }
            Index::write(out, draft, matching, &codebooks[KEY_CODEBOOK]);
            let starts = draft.starts.iter().map(|&start| start.into()).chain([marks.len() as u64]);
            let one_each = starts.clone().eq(0..=draft.keys.len() as u64);
            Packed::write(out, Vec::from_iter(starts.take_while(|_| !one_each)).into_iter());
            Times::write(out, marks.clone().map(|marks| marks.changed_at));
            Times::write(out, marks.clone().map(|marks| marks.effective));
            fingerprints.describe(out);
            put_varint(out, columns.len() as u64);
            for (id, section) in columns {
                put_varint(out, id as u64);
                section.describe(out);
            }
        });
        (bytes, head)
    }

    pub(crate) fn read(head: Section, shared: &Arc<Shared>) -> Result<Self> {
        let from = &mut head.open(&shared.bytes)?;
        let start = head.offset.checked_sub(from.varint()?).ok_or(Error::Damaged)?;
        let section = |from: &mut Decoder| Ok(Section::read(from)?.moved(start));
        let (keys, rows) = (from.count()?, from.count()?);
        let index = Index::read(from, || shared.codebook(KEY_CODEBOOK))?;
        let starts = Packed::read(from)?;
        let (changed_at, effective) = (Times::read(from)?, Times::read(from)?);
        let fingerprints = (section(from)?, Lazy::default());
        let mut columns: Box<[_]> = (1..shared.codebook_count()).map(|_| None).collect();
        let present = (0..from.count()?).map(|_| {
            let id = from.count()?;
            let column = columns.get_mut(id as usize).ok_or(Error::Damaged)?;
            *column = Some((section(from)?, Lazy::default()));
            Ok(id)
        });
        let (present, shared) = (present.collect::<Result<_>>()?, Arc::clone(shared));
        Ok(Self {
            index,
            keys,
            rows,
            starts,
            changed_at,
            effective,
            fingerprints,
            columns,
            present,
            shared,
        })
    }

    /// How many keys the group has, deleted ones included.
    pub fn key_count(&self) -> usize {
        self.keys as usize
    }

    /// How many rows the group has.
    pub fn row_count(&self) -> usize {
        self.rows as usize
    }

    /// The latest date on which any row has come into force, by `time`.
    pub fn latest_date(&self, time: i64) -> Option<i64> {
        self.effective.latest_by(time)
    }

    /// Replaces `keys` with the group's keys.
    pub fn list_keys(&self, keys: &mut KeyList) {
        keys.clear();
        self.index.list(self.key_count(), self.shared.matching, keys);
    }

    /// The entry of the group's `index`th key.
    #[inline(always)]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        Entry { group: self, index: index as u32 }
    }

    /// The place of the key that owns a row.
    #[inline(always)]
    pub fn key_of_row(&self, row: u32) -> usize {
        if self.starts.is_empty() {
            return row as usize;
        }
        self.starts.lower_bound(1..self.starts.len(), u64::from(row) + 1) - 1
    }

    /// The column with this number, if any row of the group has it.
    #[inline(always)]
    pub fn column(&self, id: usize) -> Result<Option<&Column>> {
        let Some(Some((section, column))) = self.columns.get(id) else { return Ok(None) };
        let shared = &self.shared;
        let read = || Column::read(&mut section.open(&shared.bytes)?, shared.codebook(id + 1)?);
        column.get(read).map(Some)
    }

    /// The columns that any row of the group has, with their numbers.
    #[inline]
    pub fn columns(&self) -> impl Iterator<Item = Result<(usize, &Column)>> {
        let numbered = |id: usize| Ok((id, self.column(id)?.ok_or(Error::Damaged)?));
        self.present.iter().map(move |&id| numbered(id as usize))
    }

    #[inline]
    pub(crate) fn fingerprints(&self) -> Result<&Packed> {
        let (section, packed) = &self.fingerprints;
        packed.get(|| Packed::read(&mut section.open(&self.shared.bytes)?))
    }
}
