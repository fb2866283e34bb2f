//! Sorts records by their keys' bytes, in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::ControlFlow;

use numdip_records::Cell;

/// How many runs are on disk before they are merged into one.
const MAX_RUNS: usize = 64;
const BUFFER_BYTES: usize = 64 << 10;
const LENGTHS_BYTES: usize = 2 * size_of::<u32>();

/// Records, each a key and a value. Past its memory they go to private files that have no name.
pub struct Sorter {
    memory: usize,
    /// No more than this many of the first records are wanted.
    limit: usize,
    /// Each record is the lengths of its key and value, then both.
    bytes: Vec<u8>,
    /// The first bytes of each key, and where its record is.
    records: Vec<(u128, usize)>,
    /// A key that is known to come after all that are wanted.
    bar: Option<Vec<u8>>,
    /// Each with how many times its records have been merged, the most first.
    runs: Vec<(u8, File)>,
}

fn split(record: &[u8]) -> (&[u8], &[u8]) {
    let (lengths, rest) = record.split_at(LENGTHS_BYTES);
    let [key, value] = [0, 1].map(|part| u32::from_le_bytes(lengths.as_chunks().0[part]) as usize);
    rest[..key + value].split_at(key)
}

fn write(out: &mut impl Write, key: &[u8], value: &[u8]) -> io::Result<()> {
    let lengths = [key, value].map(|part| (part.len() as u32).to_le_bytes());
    [lengths.as_flattened(), key, value].iter().try_for_each(|part| out.write_all(part))
}

impl Sorter {
    /// A sorter that holds about `memory` bytes, and gives only the first `limit` records.
    pub fn new(memory: usize, limit: Option<usize>) -> Self {
        let limit = limit.unwrap_or(usize::MAX);
        Self {
            memory: memory.max(BUFFER_BYTES),
            limit,
            bytes: Vec::new(),
            records: Vec::new(),
            bar: None,
            runs: Vec::new(),
        }
    }

    /// Whether a record with this key could still be among those that are wanted.
    #[inline]
    pub fn wants(&self, key: &[u8]) -> bool {
        self.bar.as_ref().is_none_or(|bar| key < &bar[..])
    }

    /// Adds a record.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let mut start = [0; size_of::<u128>()];
        start.iter_mut().zip(key).for_each(|(into, byte)| *into = *byte);
        self.records.push((u128::from_be_bytes(start), self.bytes.len()));
        write(&mut self.bytes, key, value)?;
        if self.bytes.len() + size_of_val(&self.records[..]) > self.memory / 2 {
            self.spill()
        } else if self.records.len() / 2 > self.limit.max(1024) {
            self.prune()
        } else {
            Ok(())
        }
    }

    /// Takes over another's records.
    pub fn merge(&mut self, mut other: Self) -> io::Result<()> {
        self.memory += other.memory;
        self.runs.append(&mut other.runs);
        self.runs.sort_by_key(|&(merges, _)| Reverse(merges));
        let mut records = other.records.iter().map(|&(_, at)| split(&other.bytes[at..]));
        records.try_for_each(|(key, value)| self.push(key, value))
    }

    fn sort(&mut self) {
        let key = |at: usize| split(&self.bytes[at..]).0;
        self.records.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1))));
        if let Some(&(_, at)) = self.records.get(self.limit) {
            self.bar = Some(key(at).into());
            self.records.truncate(self.limit);
        }
    }

    fn prune(&mut self) -> io::Result<()> {
        self.sort();
        let old = std::mem::take(&mut self.bytes);
        self.records.iter_mut().try_for_each(|(_, at)| {
            let (key, value) = split(&old[std::mem::replace(at, self.bytes.len())..]);
            write(&mut self.bytes, key, value)
        })
    }

    fn spill(&mut self) -> io::Result<()> {
        // Only runs of a size are merged, so a record is written once more for each 64-fold growth.
        let crowded = self.runs.chunk_by(|a, b| a.0 == b.0).rfind(|like| like.len() >= MAX_RUNS);
        let merges = crowded.map_or(0, |like| like[0].0 + 1);
        let runs = self.runs.split_off(self.runs.partition_point(|run| run.0 >= merges));
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?);
        self.drain(runs, |key, value| write(&mut out, key, value).map(ControlFlow::Continue))?;
        self.runs.push((merges, out.into_inner()?));
        Ok(())
    }

    /// Offers `visit` the records in order, until it breaks.
    pub fn finish<E: From<io::Error>>(
        mut self,
        visit: impl FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let runs = std::mem::take(&mut self.runs);
        self.drain(runs, visit)
    }

    /// Merges the records in memory with `runs`.
    fn drain<E: From<io::Error>>(
        &mut self,
        runs: Vec<(u8, File)>,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        self.sort();
        let (mut readers, mut heads) = (Vec::new(), BinaryHeap::new());
        for (_, mut run) in runs {
            run.rewind()?;
            let (mut reader, mut head) = (
                BufReader::with_capacity(BUFFER_BYTES, run),
                (Vec::new(), Vec::new(), readers.len()),
            );
            heads.extend(read(&mut reader, &mut head)?.then_some(Reverse(head)));
            readers.push(reader);
        }
        let mut held = self.records.iter().map(|&(_, at)| split(&self.bytes[at..])).peekable();
        for _ in 0..self.limit {
            let flow = match (heads.peek_mut(), held.peek()) {
                (Some(mut head), next) if next.is_none_or(|(key, _)| head.0.0[..] < **key) => {
                    let flow = visit(&head.0.0, &head.0.1)?;
                    if !read(&mut readers[head.0.2], &mut head.0)? {
                        PeekMut::pop(head);
                    }
                    flow
                }
                _ => held
                    .next()
                    .map_or(Ok(ControlFlow::Break(())), |(key, value)| visit(key, value))?,
            };
            if flow.is_break() {
                break;
            }
        }
        self.records.clear();
        self.bytes.clear();
        Ok(())
    }
}

/// Reads a run's next record, and says whether there was one.
fn read(
    run: &mut BufReader<File>,
    (key, value, _): &mut (Vec<u8>, Vec<u8>, usize),
) -> io::Result<bool> {
    if run.fill_buf()?.is_empty() {
        return Ok(false);
    }
    let mut lengths = [[0; size_of::<u32>()]; 2];
    run.read_exact(lengths.as_flattened_mut())?;
    for (part, length) in [key, value].into_iter().zip(lengths) {
        part.resize(u32::from_le_bytes(length) as usize, 0);
        run.read_exact(part)?;
    }
    Ok(true)
}

/// Appends a cell, or its absence, to a record's value.
#[inline(always)]
pub fn put_cell(out: &mut Vec<u8>, cell: Option<Cell<'_>>) {
    out.extend(
        cell.map_or(0, |cell| (cell.text.len() as u32 + 1) * 2 + u32::from(cell.json))
            .to_le_bytes(),
    );
    out.extend_from_slice(cell.map_or(&[], |cell| cell.text));
}

/// Takes what [`put_cell`] wrote from the front of `bytes`.
#[inline(always)]
pub fn take_cell<'a>(bytes: &mut &'a [u8]) -> Option<Cell<'a>> {
    let (tag, rest) = bytes.split_first_chunk()?;
    let tag = u32::from_le_bytes(*tag) as usize;
    *bytes = rest;
    Some(Cell { text: bytes.split_off(..(tag / 2).checked_sub(1)?)?, json: tag % 2 == 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_runs_are_merged_only_with_those_of_their_size() {
        let (mut sorter, count) = (Sorter::new(0, None), 2 * (MAX_RUNS + 1) + 3);
        for key in (0..count as u8).rev() {
            sorter.push(&[key], &[]).and_then(|()| sorter.spill()).unwrap();
        }
        assert_eq!(Vec::from_iter(sorter.runs.iter().map(|run| run.0)), [1, 1, 0, 0, 0]);
        let mut keys = Vec::new();
        sorter.finish(|key, _| keys.write_all(key).map(ControlFlow::Continue)).unwrap();
        assert!(keys.into_iter().eq(0..count as u8));
    }

    #[test]
    fn any_memory_and_limit_give_the_first_records_in_order() {
        let mut random = fastrand::Rng::with_seed(3);
        for (memory, limit) in [(0, None), (0, Some(700)), (1 << 30, Some(10)), (1 << 30, None)] {
            let mut keys = Vec::from_iter(
                (0..60_000).map(|_| format!("the same long start {}", random.u32(..)).into_bytes()),
            );
            let mut sorters = [Sorter::new(memory, limit), Sorter::new(memory, limit)];
            for key in &keys {
                let sorter = &mut sorters[usize::from(random.u8(..10) == 0)];
                if sorter.wants(key) {
                    sorter.push(key, &key[20..]).unwrap();
                }
            }
            let ([mut all, other], mut sorted) = (sorters, Vec::new());
            all.merge(other).unwrap();
            all.finish(|key, value| {
                assert_eq!(value, &key[20..]);
                sorted.push(key.to_vec());
                io::Result::Ok(ControlFlow::Continue(()))
            })
            .unwrap();
            keys.sort();
            keys.truncate(limit.unwrap_or(usize::MAX));
            assert!(sorted == keys);
        }
    }
}
