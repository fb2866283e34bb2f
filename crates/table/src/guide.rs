//! Finds a number's group in one step, where a binary search would take many.
//!
//! Numbers are cut into buckets by their highest bits, as a float would round them, so that short
//! numbers and long ones are both cut finely. Most buckets lie within one group.

use std::ops::Range;

const BUCKETS_A_GROUP: u64 = 64;
const MAX_BUCKETS: u64 = 1 << 17;

pub struct Guide {
    shift: u32,
    first: u64,
    /// For each bucket, and then for the end, how many groups end in earlier buckets.
    before: Vec<u32>,
}

/// Rises with `number`, and is as fine for a small one as for a large one.
#[inline(always)]
fn magnitude(number: u64) -> u64 {
    (number.min(i64::MAX as u64) as i64 as f64).to_bits()
}

impl Guide {
    /// A guide to groups that end with these numbers, of which there is at least one.
    pub fn new(lasts: &[u64]) -> Self {
        let [first, last] = [lasts[0], lasts[lasts.len() - 1]].map(magnitude);
        let buckets = (lasts.len() as u64 * BUCKETS_A_GROUP).min(MAX_BUCKETS);
        let shift = (last.saturating_sub(first) / buckets).checked_ilog2().map_or(0, |log| log + 1);
        let mut guide = Self {
            shift,
            first,
            before: vec![0; (last.saturating_sub(first) >> shift) as usize + 2],
        };
        for &last in lasts {
            let bucket = guide.bucket(last);
            guide.before[bucket + 1] += 1;
        }
        (1..guide.before.len()).for_each(|bucket| guide.before[bucket] += guide.before[bucket - 1]);
        guide
    }

    #[inline(always)]
    fn bucket(&self, number: u64) -> usize {
        ((magnitude(number).saturating_sub(self.first) >> self.shift) as usize)
            .min(self.before.len() - 2)
    }

    /// The groups that end in the bucket of `number`. Earlier ones end before it, and later ones after.
    #[inline(always)]
    pub fn groups_for(&self, number: u64) -> Range<usize> {
        let bucket = self.bucket(number);
        self.before[bucket] as usize..self.before[bucket + 1] as usize
    }
}
