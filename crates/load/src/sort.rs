//! Puts rows in key order, in bounded memory.
//!
//! Each thread sorts the rows that it read into a run, which goes to disk if it outgrows the
//! thread's share of memory. Samples of the runs then cut the keys into spans, and each span's rows
//! are gathered from every run by whichever thread works on it.

use std::io;
use std::path::Path;

use numdip_store::Span;
use numdip_table::{Key, KeyBuf, Match};

use crate::row;
use crate::spill::{Spill, SpilledRun};

/// A span is a little less than one group of a table file.
const SPAN_ROWS: usize = 60_000;
const SPAN_BYTES: usize = 2 << 20;
/// How many samples each span's size is judged from.
const SAMPLES_A_SPAN: usize = 64;

/// A row in memory.
#[derive(Clone, Copy)]
struct Entry {
    /// The key's head or, while text is sorted, the next eight bytes that can differ.
    word: u64,
    block: u32,
    offset: u32,
}

/// A row of a span.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    word: u64,
    /// The row, and whatever follows it.
    pub(crate) bytes: &'a [u8],
}

/// The rows that one thread holds.
#[derive(Default)]
pub(crate) struct Run {
    blocks: Vec<Box<[u8]>>,
    entries: Vec<Entry>,
    /// The next block.
    open: Vec<u8>,
    bytes: usize,
}

#[inline(always)]
fn key_of(matching: Match, word: u64, bytes: &[u8]) -> Key<'_> {
    match matching {
        Match::Exact | Match::Prefix => Key::number(word),
        Match::Range => Key { head: word, tail: row::tail(bytes) },
        Match::Text => Key::text(row::tail(bytes)),
    }
}

impl<'a> Item<'a> {
    pub(crate) fn new(head: u64, bytes: &'a [u8]) -> Self {
        Self { word: head, bytes }
    }

    #[inline(always)]
    pub(crate) fn key(self, matching: Match) -> Key<'a> {
        key_of(matching, self.word, self.bytes)
    }
}

impl Run {
    /// Adds a row, which is held once its block is [ended](Self::end_block).
    #[inline(always)]
    pub(crate) fn push(&mut self, key: Key<'_>, row: &row::Row) {
        self.entries.push(Entry {
            word: key.head,
            block: self.blocks.len() as u32,
            offset: self.open.len() as u32,
        });
        row.put(key.tail, &mut self.open);
    }

    pub(crate) fn end_block(&mut self) {
        self.bytes += self.open.len();
        self.blocks.push(self.open.as_slice().into());
        self.open.clear();
    }

    pub(crate) fn memory(&self) -> usize {
        self.bytes + self.open.len() + self.entries.len() * size_of::<Entry>()
    }

    pub(crate) fn open_bytes(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn sort(&mut self, matching: Match) {
        let Self { blocks, entries, .. } = self;
        let bytes = |entry: &Entry| &blocks[entry.block as usize][entry.offset as usize..];
        sort(
            matching,
            entries,
            |entry| &mut entry.word,
            bytes,
            |all| all.sort_unstable_by_key(|it| it.word),
        );
    }

    /// Moves the rows to disk.
    pub(crate) fn spill(
        &mut self,
        matching: Match,
        spill: &mut Option<Spill>,
        folder: &Path,
    ) -> io::Result<SpilledRun> {
        self.sort(matching);
        let spill = match spill {
            Some(spill) => spill,
            None => spill.insert(Spill::new(folder)?),
        };
        let items = self.entries.iter().map(|&entry| self.item(entry));
        let spilled = spill.write(matching, items, self.bytes)?;
        self.blocks.clear();
        self.entries.clear();
        self.bytes = 0;
        Ok(spilled)
    }

    #[inline(always)]
    fn item(&self, entry: Entry) -> Item<'_> {
        Item {
            word: entry.word,
            bytes: &self.blocks[entry.block as usize][entry.offset as usize..],
        }
    }
}

/// Sorts rows by key. `by_word` sorts them by their words alone.
fn sort<'a, T: Copy>(
    matching: Match,
    rows: &mut [T],
    word: impl Fn(&mut T) -> &mut u64,
    bytes: impl Fn(&T) -> &'a [u8],
    by_word: impl Fn(&mut [T]),
) {
    let tail = |row: &T| row::tail(bytes(row));
    if let (Match::Text, Some(first)) = (matching, rows.first().map(tail)) {
        // Ids often begin alike, so the word is what comes after all that they share.
        let mut shared = first;
        for_each_fetched(rows, &bytes, |row| {
            if !tail(row).starts_with(shared) {
                shared =
                    &shared[..shared.iter().zip(tail(row)).take_while(|(a, b)| a == b).count()];
            }
        });
        for_each_fetched(rows, &bytes, |row| {
            *word(row) = Key::text(&tail(row)[shared.len()..]).head
        });
    }
    by_word(rows);
    if matches!(matching, Match::Text | Match::Range) {
        for tied in rows
            .chunk_by_mut(|a, b| *word(&mut { *a }) == *word(&mut { *b }))
            .filter(|tied| tied.len() > 1)
        {
            tied.sort_unstable_by_key(tail);
        }
    }
}

/// How many rows ahead memory is asked for.
pub(crate) const AHEAD: usize = 12;

#[inline(always)]
fn for_each_fetched<'a, T>(
    rows: &mut [T],
    bytes: impl Fn(&T) -> &'a [u8],
    mut visit: impl FnMut(&mut T),
) {
    for place in 0..rows.len() {
        rows.get(place + AHEAD).inspect(|later| numdip_table::prefetch(bytes(later), 0));
        visit(&mut rows[place]);
    }
}

/// All of a delivery's rows, in sorted runs.
pub(crate) struct Sorted {
    pub(crate) matching: Match,
    pub(crate) held: Vec<Run>,
    pub(crate) spilled: Vec<SpilledRun>,
}

impl Sorted {
    pub(crate) fn rows(&self) -> usize {
        let held = self.held.iter().map(|run| run.entries.len());
        held.chain(self.spilled.iter().map(|run| run.rows)).sum()
    }

    /// Keys that cut the rows into spans of a size for one thread.
    pub(crate) fn cuts(&self) -> Vec<KeyBuf> {
        let bytes: usize = self
            .held
            .iter()
            .map(|run| run.bytes)
            .chain(self.spilled.iter().map(|run| run.bytes))
            .sum();
        let span_rows = SPAN_ROWS.min(SPAN_BYTES / (bytes / self.rows().max(1) + 1)).max(1);
        let step = span_rows.div_ceil(SAMPLES_A_SPAN);
        let held = self.held.iter().flat_map(|run| {
            run.entries
                .iter()
                .step_by(step)
                .map(move |&entry| (run.item(entry).key(self.matching), step))
        });
        let mut samples =
            Vec::from_iter(held.chain(self.spilled.iter().flat_map(|run| run.samples(step))));
        samples.sort_unstable();
        let mut rows = 0;
        let cuts = samples.into_iter().filter(|&(_, more)| {
            let is_full = rows >= span_rows;
            rows = if is_full { more } else { rows + more };
            is_full
        });
        cuts.map(|(key, _)| key.into()).collect()
    }

    /// The rows of a span, in key order. Those from disk are read into `buffer`.
    pub(crate) fn gather<'a>(
        &'a self,
        span: &Span,
        buffer: &'a mut Vec<u8>,
    ) -> io::Result<Vec<Item<'a>>> {
        let (matching, mut items) = (self.matching, Vec::new());
        for run in &self.held {
            let key = |&entry: &Entry| run.item(entry).key(matching);
            let start = run.entries.partition_point(|entry| key(entry) < span.first.key());
            let end = run.entries.partition_point(|entry| span.reaches(key(entry)));
            items.extend(run.entries[start..end].iter().map(|&entry| run.item(entry)));
        }
        self.spilled.iter().try_for_each(|run| run.read(span, buffer))?;
        let is_within = |item: &Item| {
            item.key(matching) >= span.first.key() && span.reaches(item.key(matching))
        };
        items.extend(crate::spill::items(buffer).filter(is_within));
        // A stable sort finds the runs, and only merges them.
        sort(
            matching,
            &mut items,
            |item| &mut item.word,
            |item| item.bytes,
            |all| all.sort_by_key(|it| it.word),
        );
        Ok(items)
    }
}
