//! Ascending integers behind a table of equal buckets, which leaves a search only a few to compare.

use std::ops::Range;

use crate::bytes::{Decoder, put_varint};
use crate::{Packed, Result};

const VALUES_A_BUCKET: u64 = 2;

pub struct Sorted {
    values: Packed,
    /// A value's bucket is its distance from the least, shifted right by this.
    shift: u32,
    /// Where each bucket starts, then an empty one for whatever is greater, then the end.
    buckets: Packed,
}

impl Sorted {
    pub fn write(out: &mut Vec<u8>, values: &[u64]) {
        let spread = values[values.len() - 1] - values[0];
        let width = spread / (values.len() as u64).div_ceil(VALUES_A_BUCKET);
        let shift = width.checked_ilog2().map_or(0, |log| log + 1).min(63);
        let mut buckets = vec![0; (spread >> shift) as usize + 3];
        values.iter().for_each(|value| buckets[((value - values[0]) >> shift) as usize + 1] += 1);
        (1..buckets.len()).for_each(|bucket| buckets[bucket] += buckets[bucket - 1]);
        Packed::write(out, values.iter().copied());
        put_varint(out, shift.into());
        Packed::write(out, buckets.into_iter());
    }

    pub fn read(from: &mut Decoder) -> Result<Self> {
        let (values, shift) = (Packed::read(from)?, from.count()? % u64::BITS);
        Ok(Self { values, shift, buckets: Packed::read(from)? })
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        self.values.get(index)
    }

    #[inline(always)]
    fn bucket_of(&self, value: u64) -> usize {
        let bucket = value.saturating_sub(self.values.bounds().0) >> self.shift;
        (bucket as usize).min(self.buckets.len().saturating_sub(2))
    }

    #[inline(always)]
    pub fn prefetch_bucket(&self, value: u64) {
        self.buckets.prefetch(self.bucket_of(value));
    }

    /// The places among which `value` would be, which start on their way into the cache.
    #[inline(always)]
    pub fn bucket(&self, value: u64) -> Range<usize> {
        let bucket = self.bucket_of(value);
        let places = self.buckets.get(bucket) as usize..self.buckets.get(bucket + 1) as usize;
        self.values.prefetch(places.start);
        places
    }

    /// Whether `value` is in its bucket and, if so, where.
    #[inline(always)]
    pub fn find_in(&self, bucket: Range<usize>, value: u64) -> (bool, usize) {
        let index = self.values.lower_bound(bucket.clone(), value);
        ((index < bucket.end) & (self.get(index) == value), index)
    }

    #[inline(always)]
    pub fn count_below(&self, value: u64) -> usize {
        self.values.lower_bound(self.bucket(value), value)
    }
}
