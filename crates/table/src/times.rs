//! A time for each row. Few are distinct, so rows hold codes, which take no room if all agree.

use crate::bytes::Decoder;
use crate::{Packed, Result};

/// Maps signed to unsigned integers in the same order, and back.
const SIGN: u64 = 1 << 63;

pub struct Times {
    distinct: Packed,
    codes: Packed,
}

impl Times {
    pub fn write(out: &mut Vec<u8>, times: impl ExactSizeIterator<Item = i64> + Clone) {
        let mut distinct = Vec::new();
        for time in times.clone() {
            if distinct.last() != Some(&time) {
                distinct.push(time);
            }
        }
        distinct.sort_unstable();
        distinct.dedup();
        Packed::write(out, distinct.iter().map(|&time| time as u64 ^ SIGN));
        if distinct.len() == 1 {
            Packed::write(out, std::iter::repeat_n(0, times.len()));
        } else {
            let code = |time| distinct.partition_point(|&other| other < time) as u64;
            Packed::write(out, times.map(code).collect::<Vec<_>>().into_iter());
        }
    }

    pub fn read(from: &mut Decoder) -> Result<Self> {
        Ok(Self { distinct: Packed::read(from)?, codes: Packed::read(from)? })
    }

    /// The latest that is not after `time`.
    pub fn latest_by(&self, time: i64) -> Option<i64> {
        let count = self.distinct.lower_bound(0..self.distinct.len(), (time + 1) as u64 ^ SIGN);
        count.checked_sub(1).map(|last| (self.distinct.get(last) ^ SIGN) as i64)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> i64 {
        (self.distinct.get(self.codes.get(row) as usize) ^ SIGN) as i64
    }
}
