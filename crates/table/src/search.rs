//! Finds keys in one file: one key, a batch of numbers, or the intervals around a number.

use crate::guide::Guide;
use crate::index::{Block, Index};
use crate::packed::partition_point;
use crate::vector::at_full_width;
use crate::{Entry, Error, File, Group, Key, Result};

/// Numbers in flight at once: enough to hide the memory's latency, few enough to stay in cache.
const BATCH: usize = 64;

/// No prefix has more parents than this.
const LONG_CHAIN: usize = 16;

/// A short list that takes or drops an item without a branch, which would often be mispredicted.
struct Kept<T> {
    items: [T; BATCH],
    len: usize,
}

impl<T: Copy> Kept<T> {
    #[inline(always)]
    fn new(filler: T) -> Self {
        Self { items: [filler; BATCH], len: 0 }
    }

    #[inline(always)]
    fn keep_if(&mut self, keep: bool, item: T) {
        self.items[self.len % BATCH] = item;
        self.len += usize::from(keep);
    }

    #[inline(always)]
    fn drain(&mut self) -> &[T] {
        &self.items[..std::mem::take(&mut self.len)]
    }
}

impl File {
    /// The entry of exactly this key.
    pub fn find(&self, key: Key<'_>) -> Result<Option<Entry<'_>>> {
        let group = self.group_for(key);
        if group == self.group_count() {
            return Ok(None);
        }
        let group = self.group(group)?;
        Ok(group.index.find(key, self.matching()).map(|index| group.entry(index)))
    }

    /// Finds many numbers in a file of exact keys. Each comes with a tag of the caller's, which
    /// `found` gets back with the entry.
    ///
    /// A batch goes through in passes. Each pass asks for the memory that the next will read, so
    /// the waits overlap.
    #[inline]
    pub fn find_numbers<'a>(
        &'a self,
        numbers: &[(u32, u64)],
        mut found: impl FnMut(u32, Entry<'a>),
    ) -> Result<()> {
        let Some(&(_, first)) = numbers.first() else { return Ok(()) };
        if self.group_count() == 0 {
            return Ok(());
        }
        at_full_width(
            #[inline(always)]
            || {
                let guide = self.guide(numbers.len());

                let filler: &Group = self.group_of(guide, first)?;
                let mut ranked = Kept::new((0, filler, None, 0, 0));
                let mut blocks = [(0, filler, Block::default()); BATCH];
                let mut entries = Kept::new((0, filler.entry(0)));
                let mut thin = Vec::new();
                for batch in numbers.chunks(BATCH) {
                    for &(tag, number) in batch {
                        let group = self.group_of(guide, number)?;
                        match &group.index {
                            Index::Blocks(index) => {
                                let (exists, rank) = index.rank(number);
                                ranked.keep_if(
                                    exists,
                                    (tag, group, Some(index), number, rank as u32),
                                );
                            }
                            Index::Sorted(sorted) => {
                                sorted.prefetch_bucket(number);
                                thin.push((tag, group, sorted, number, 0..0));
                            }
                            _ => return Err(Error::Damaged),
                        }
                    }
                    let ranked = ranked.drain();
                    for (block, &(tag, group, index, number, rank)) in blocks.iter_mut().zip(ranked)
                    {
                        if let Some(index) = index {
                            *block = (tag, group, index.block(rank as usize, number));
                        }
                    }
                    for (_, _, sorted, number, bucket) in &mut thin {
                        *bucket = sorted.bucket(*number);
                    }
                    for (tag, group, block) in &blocks[..ranked.len()] {
                        let (exists, index) = block.find();
                        entries.keep_if(exists, (*tag, group.entry(index)));
                    }
                    for (tag, group, sorted, number, bucket) in thin.drain(..) {
                        let (exists, index) = sorted.find_in(bucket, number);
                        entries.keep_if(exists, (tag, group.entry(index)));
                    }
                    for &(tag, entry) in entries.drain() {
                        found(tag, entry);
                    }
                }
                Ok(())
            },
        )
    }

    /// The only group that could hold a number.
    #[inline(always)]
    fn group_of(&self, guide: Option<&Guide>, number: u64) -> Result<&Group> {
        self.group(self.group_for_head(guide, number).min(self.group_count() - 1))
    }

    /// Asks for the memory that [`find_around`](Self::find_around) will read for some points, in two
    /// passes, so that the waits overlap.
    #[inline]
    pub fn prefetch_around(&self, points: &[u64]) {
        let Some(last_group) = self.group_count().checked_sub(1) else { return };
        let intervals = |point: u64| match &self
            .group(self.group_for_head(None, point + 1).min(last_group))
            .ok()?
            .index
        {
            Index::Intervals(intervals) => Some((intervals, point + 1)),
            _ => None,
        };
        let places = Vec::from_iter(points.iter().copied().filter_map(intervals));
        places.iter().for_each(|(intervals, after)| intervals.firsts.prefetch_bucket(*after));
        for (intervals, after) in places {
            let near = intervals.firsts.bucket(after).start;
            intervals.widths.prefetch(near);
            intervals.parents.prefetch(near);
        }
    }

    /// Offers `visit` each prefix or range that holds a [point](crate::Match::point), with its
    /// width and first point, from the last to start to the first, until it returns false.
    #[inline]
    pub fn find_around<'a>(
        &'a self,
        point: u64,
        mut visit: impl FnMut((u64, u64), Entry<'a>) -> bool,
    ) -> Result<()> {
        let Some(last_group) = self.group_count().checked_sub(1) else { return Ok(()) };
        let enter = |index| {
            let group = self.group(index)?;
            let Index::Intervals(intervals) = &group.index else { return Err(Error::Damaged) };
            Ok((group, intervals, self.keys_before(index)))
        };
        let (mut group, mut intervals, mut before) =
            enter(self.group_for_head(None, point + 1).min(last_group))?;
        let mut next = (before + intervals.firsts.count_below(point + 1) as u64).checked_sub(1);
        for step in 0.. {
            let Some(place) = next else { break };
            if place < before {
                let after = partition_point(1..last_group + 1, |at| self.keys_before(at) <= place);
                (group, intervals, before) = enter(after - 1)?;
            }
            let index = place.wrapping_sub(before) as usize;
            let (first, width) = (intervals.firsts.get(index), intervals.widths.get(index));
            if point.wrapping_sub(first) <= width && !visit((width, first), group.entry(index)) {
                break;
            }
            // Ranges that each overlap the next, as those that moved do, make one long chain.
            if step >= LONG_CHAIN && point.wrapping_sub(first) > self.widest()? {
                break;
            }
            next = place.checked_sub(intervals.parents.get(index)).filter(|&it| it != place);
        }
        Ok(())
    }
}
