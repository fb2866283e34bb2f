//! The intervals of a time series. They count from a Monday's midnight, so that weeks begin on one.

use std::ops::Range;

use numdip_records::time::Zone;

use crate::{DAY_MS, HOUR_MS};

/// The first Monday of 1970.
const MONDAY: i64 = 4 * DAY_MS;

#[derive(Clone, Copy)]
pub(super) struct Intervals<'a> {
    length: i64,
    clock: Clock<'a>,
}

#[derive(Clone, Copy)]
enum Clock<'a> {
    /// Ahead of UTC by so many milliseconds.
    Steady(i64),
    /// A day begins at midnight all year, and so may have 23 hours or 25.
    Local(&'a Zone),
}

impl<'a> Intervals<'a> {
    /// Intervals of several whole hours follow the zone's clocks. Others keep its offset at `time`.
    pub(super) fn new(length: i64, zone: &'a Zone, time: i64) -> Self {
        let is_local = length > HOUR_MS && length % HOUR_MS == 0;
        let steady = || Clock::Steady(zone.local_ms(time) - time);
        Self { length, clock: if is_local { Clock::Local(zone) } else { steady() } }
    }

    pub(super) fn in_utc(length: i64) -> Self {
        Self { length, clock: Clock::Steady(0) }
    }

    pub(super) fn start_of(self, number: i64) -> i64 {
        let local = number.saturating_mul(self.length).saturating_add(MONDAY);
        match self.clock {
            Clock::Steady(ahead) => local.saturating_sub(ahead),
            Clock::Local(zone) => zone.time_ms(local),
        }
    }

    /// The number of the interval that holds a time, and its times.
    pub(super) fn around(self, time: i64) -> (i64, Range<i64>) {
        let local = match self.clock {
            Clock::Steady(ahead) => time + ahead,
            Clock::Local(zone) => zone.local_ms(time),
        };
        let number = (local - MONDAY).div_euclid(self.length);
        match self.start_of(number + 1) {
            // The clocks have been put back across its end.
            end if end <= time => (number + 1, end..self.start_of(number + 2)),
            end => (number, self.start_of(number)..end),
        }
    }

    /// Replaces each time with a value `of` its interval's number. Neighbours mostly share one.
    #[inline]
    pub(super) fn replace(self, times: &mut [i64], of: impl Fn(i64) -> i64) {
        let (mut interval, mut value) = (0..0, 0);
        for time in times {
            if !interval.contains(time) {
                let (number, times) = self.around(*time);
                (interval, value) = (times, of(number));
            }
            *time = value;
        }
    }
}
