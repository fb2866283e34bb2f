//! Opens a file's footer, and through it the groups.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rayon::prelude::*;

use crate::bytes::word_at;
use crate::column::Codebook;
use crate::guide::Guide;
use crate::index::Index;
use crate::packed::partition_point;
use crate::section::{Lazy, Section, Unread};
use crate::{Cursor, Error, Group, Key, Match, Result, Texts};

pub const MAGIC: &[u8; 8] = b"NUMDIPTB";
pub const FORMAT: u64 = 1;
/// In the footer, a group is the place of its first key and then its head.
const GROUP_BYTES: usize = 8 + Section::BYTES;

/// A table file, open for reading. Opening it reads only the footer.
pub struct File {
    shared: Arc<Shared>,
    keys: u64,
    checksum: u64,
    /// The last key of each group.
    fence_heads: Bytes,
    fence_tails: Texts,
    directory: Bytes,
    groups: Box<[Lazy<Group>]>,
    guide: OnceLock<Guide>,
    widest: Lazy<u64>,
}

/// What groups need from their file.
pub struct Shared {
    pub bytes: Bytes,
    pub matching: Match,
    codebooks: Box<[Unread<Arc<Codebook>>]>,
}

impl Shared {
    pub fn codebook_count(&self) -> usize {
        self.codebooks.len()
    }

    pub fn codebook(&self, index: usize) -> Result<Arc<Codebook>> {
        let (section, codebook) = self.codebooks.get(index).ok_or(Error::Damaged)?;
        codebook.get(|| Codebook::read(&mut section.open(&self.bytes)?).map(Arc::new)).cloned()
    }
}

impl File {
    /// Opens the file that `bytes` hold, which are usually a mapping.
    pub fn open(bytes: Bytes) -> Result<Self> {
        let trailer = bytes.strip_prefix(MAGIC).and_then(<[u8]>::last_chunk::<{ Section::BYTES }>);
        let footer = Section::described_by(trailer.ok_or(Error::Damaged)?);
        let from = &mut footer.open(&bytes)?;
        if from.varint()? != FORMAT {
            return Err(Error::NewerFormat);
        }
        let matching = *Match::ALL.get(from.count()? as usize).ok_or(Error::Damaged)?;
        let (keys, fence_heads, fence_tails) = (from.varint()?, from.bytes()?, Texts::read(from)?);
        let (directory, codebooks) = (from.bytes()?, from.bytes()?);
        if fence_heads.len() / 8 * GROUP_BYTES != directory.len() {
            return Err(Error::Damaged);
        }
        let codebooks = codebooks.chunks(Section::BYTES).map(Section::described_by);
        let codebooks = codebooks.map(|section| (section, Lazy::default())).collect();
        Ok(Self {
            shared: Arc::new(Shared { bytes, matching, codebooks }),
            keys,
            checksum: footer.checksum,
            groups: directory.chunks(GROUP_BYTES).map(|_| Lazy::default()).collect(),
            guide: OnceLock::new(),
            widest: Lazy::default(),
            fence_heads,
            fence_tails,
            directory,
        })
    }

    /// All of the file's bytes.
    pub fn bytes(&self) -> &Bytes {
        &self.shared.bytes
    }

    /// The kind of the file's keys.
    pub fn matching(&self) -> Match {
        self.shared.matching
    }

    /// How many keys there are, deleted ones included.
    pub fn key_count(&self) -> u64 {
        self.keys
    }

    /// The checksum that [`Builder::finish`](crate::Builder::finish) reported.
    pub fn checksum(&self) -> u64 {
        self.checksum
    }

    /// How many groups there are.
    #[inline(always)]
    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// The group at `index`, which must be below [`group_count`](Self::group_count).
    #[inline(always)]
    pub fn group(&self, index: usize) -> Result<&Group> {
        self.groups[index].get(|| {
            let head = Section::described_by(&self.directory[index * GROUP_BYTES + 8..]);
            Group::read(head, &self.shared)
        })
    }

    /// The last key of a group, which is known without touching the group.
    #[inline(always)]
    pub fn last_key(&self, group: usize) -> Key<'_> {
        let tail = if self.fence_tails.is_empty() { &[] } else { self.fence_tails.get(group) };
        Key { head: word_at(&self.fence_heads, group * 8), tail }
    }

    /// The only group that can hold `key`; past the last key, the count of groups.
    pub fn group_for(&self, key: Key<'_>) -> usize {
        partition_point(0..self.group_count(), |group| self.last_key(group) < key)
    }

    /// The first group whose last key's head is `head` or more.
    #[inline(always)]
    pub(crate) fn group_for_head(&self, guide: Option<&Guide>, head: u64) -> usize {
        let lasts = self.fence_heads.as_chunks().0;
        let among = guide.map_or(0..lasts.len(), |guide| guide.groups_for(head));
        partition_point(among, |group| u64::from_le_bytes(lasts[group]) < head)
    }

    /// The guide to the groups, unless so few `queries` would not repay making it.
    #[inline]
    pub(crate) fn guide(&self, queries: usize) -> Option<&Guide> {
        let lasts =
            || Vec::from_iter((0..self.group_count()).map(|group| self.last_key(group).head));
        if queries > 16 {
            Some(self.guide.get_or_init(|| Guide::new(&lasts())))
        } else {
            self.guide.get()
        }
    }

    /// The greatest width of any interval.
    pub(crate) fn widest(&self) -> Result<u64> {
        let widen = |widest: u64, group| match &self.group(group)?.index {
            Index::Intervals(intervals) => Ok(widest.max(intervals.widths.bounds().1)),
            _ => Err(Error::Damaged),
        };
        self.widest.get(|| (0..self.group_count()).try_fold(0, widen)).copied()
    }

    /// How many keys come before a group.
    #[inline]
    pub(crate) fn keys_before(&self, group: usize) -> u64 {
        word_at(&self.directory, group * GROUP_BYTES)
    }

    /// Walks the keys in order, from `first` on. It may stop anywhere from `end` on.
    pub fn cursor(&self, first: Key<'_>, end: Option<Key<'_>>) -> Result<Cursor<'_>> {
        Cursor::new(self, first, end)
    }

    /// Verifies every byte, on all threads.
    pub fn verify(&self) -> Result<()> {
        (0..self.shared.codebook_count()).try_for_each(|at| self.shared.codebook(at).map(drop))?;
        (0..self.group_count()).into_par_iter().try_for_each(|index| {
            let group = self.group(index)?;
            group.fingerprints()?;
            group.columns().try_for_each(|column| column.map(drop))
        })
    }
}
