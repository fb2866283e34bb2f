//! Sorted runs on disk, in a private file that has no name.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use numdip_store::Span;
use numdip_table::{Key, KeyList, Match};

use crate::row;
use crate::sort::{AHEAD, Item};

/// A span reads whole pages, so there are many. Their keys take a thousandth of a run's memory.
const PAGES_A_RUN: usize = 32_768;
const SMALLEST_PAGE_BYTES: usize = 1024;
const WRITE_BYTES: usize = 512 << 10;

/// One thread's runs, end to end. Each row is its key's head, then its bytes.
pub(crate) struct Spill {
    file: Arc<File>,
    len: u64,
}

pub(crate) struct SpilledRun {
    file: Arc<File>,
    /// Each page's first key.
    firsts: KeyList,
    /// Where each page starts, and then where the last ends.
    offsets: Vec<u64>,
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl Spill {
    pub(crate) fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: Arc::new(tempfile::tempfile_in(folder)?), len: 0 })
    }

    /// Writes sorted rows that hold about so many `bytes`.
    pub(crate) fn write<'a>(
        &mut self,
        matching: Match,
        items: impl ExactSizeIterator<Item = Item<'a>> + Clone,
        bytes: usize,
    ) -> io::Result<SpilledRun> {
        let page_bytes = (bytes / PAGES_A_RUN).max(SMALLEST_PAGE_BYTES) as u64;
        let (mut firsts, mut offsets, rows) = (KeyList::default(), Vec::new(), items.len());
        let (mut buffer, mut later) = (Vec::new(), items.clone().skip(2 * AHEAD));
        for item in items {
            later.next().inspect(|later| numdip_table::prefetch(later.bytes, 0));
            let (key, offset) = (item.key(matching), self.len + buffer.len() as u64);
            if offsets.last().is_none_or(|start| offset - start >= page_bytes) {
                firsts.push(key);
                offsets.push(offset);
            }
            buffer.extend(key.head.to_le_bytes());
            buffer.extend_from_slice(row::first(item.bytes));
            if buffer.len() >= WRITE_BYTES {
                self.append(&mut buffer)?;
            }
        }
        self.append(&mut buffer)?;
        offsets.push(self.len);
        Ok(SpilledRun { file: self.file.clone(), firsts, offsets, rows, bytes })
    }

    fn append(&mut self, buffer: &mut Vec<u8>) -> io::Result<()> {
        (&*self.file).write_all(buffer)?;
        self.len += buffer.len() as u64;
        buffer.clear();
        Ok(())
    }
}

impl SpilledRun {
    /// Keys that are about `step` rows apart, each with the count of rows that it stands for.
    pub(crate) fn samples(&self, step: usize) -> impl Iterator<Item = (Key<'_>, usize)> {
        let pages = self.firsts.len().max(1);
        let stride = (step * pages).div_ceil(self.rows.max(1));
        self.firsts
            .iter()
            .step_by(stride)
            .map(move |key| (key, (self.rows * stride).div_ceil(pages)))
    }

    /// Appends the pages that may hold rows of a span.
    pub(crate) fn read(&self, span: &Span, buffer: &mut Vec<u8>) -> io::Result<()> {
        let start = self.firsts.partition_point(|key| key < span.first.key()).saturating_sub(1);
        let end = self.firsts.partition_point(|key| span.reaches(key));
        let (had, from) = (buffer.len(), self.offsets[start]);
        buffer.resize(had + (self.offsets[end.max(start)] - from) as usize, 0);
        self.file.read_exact_at(&mut buffer[had..], from)
    }
}

/// The rows in some pages.
pub(crate) fn items(mut pages: &[u8]) -> impl Iterator<Item = Item<'_>> {
    std::iter::from_fn(move || {
        let (head, rest) = pages.split_first_chunk()?;
        pages = &rest[row::first(rest).len()..];
        Some(Item::new(u64::from_le_bytes(*head), rest))
    })
}
