//! One counter: running totals, and enough of their history to give any of its rules' windows.
//!
//! ```text
//! slices   │      │      │  │  │ │ │││││    each has the totals as they stood before it
//!          └─ 12 h window ────────────────┤ now
//!                           └─ 5 m ───────┤
//! ```
//!
//! A window's start is rounded down to its grain, a power of two of milliseconds that is at most a
//! sixteenth of it. So it never counts less than its length, and old slices can be merged to the
//! grain of the windows that still reach them without changing any answer.

use numdip_store::prefetch_value;
use serde::{Deserialize, Serialize};

pub(crate) const WEEK_MS: i64 = 7 * 24 * 3600 * 1000;

/// What is added up.
#[derive(Clone, Copy)]
pub(crate) enum Sum {
    Attempts,
    /// Answered or failed, and so no longer ringing.
    Settled,
    Answered,
    Effective,
    /// Answered and ended.
    Timed,
    Short,
    TalkMs,
    Spend,
    Rang,
    PddMs,
    /// It alone may be negative.
    Margin,
}

pub(crate) const SUMS: usize = Sum::Margin as usize + 1;
pub(crate) type Sums = [i64; SUMS];

#[inline(always)]
pub(crate) fn minus(a: &Sums, b: &Sums) -> Sums {
    std::array::from_fn(|place| a[place].wrapping_sub(b[place]))
}

#[inline(always)]
pub(crate) fn add_to(sums: &mut Sums, more: &Sums) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
}

#[inline(always)]
fn grain_bits(window_ms: i64) -> u32 {
    (window_ms / 16).max(1).ilog2()
}

/// When a window that ends at `end` starts.
#[inline(always)]
fn start_of(window_ms: i64, end: i64) -> i64 {
    (end - window_ms) >> grain_bits(window_ms) << grain_bits(window_ms)
}

/// What was added between two times. A rule needs one sum or two, so each is worked out when asked for.
#[derive(Clone, Copy)]
pub(crate) struct Between<'a> {
    before: &'a Sums,
    after: &'a Sums,
}

impl Default for Between<'_> {
    fn default() -> Self {
        Self { before: &[0; SUMS], after: &[0; SUMS] }
    }
}

impl Between<'_> {
    #[inline(always)]
    pub(crate) fn sum(self, sum: Sum) -> i64 {
        self.after[sum as usize].wrapping_sub(self.before[sum as usize])
    }
}

/// What a group's counters must keep.
#[derive(Default)]
pub(crate) struct Shape {
    /// For each window, the greatest age that it reaches, and its grain. The finest is first.
    reaches: Vec<(i64, u32)>,
    pub(crate) reach_ms: i64,
    pub(crate) has_leases: bool,
    pub(crate) has_runs: bool,
    /// How many distinct numbers to remember.
    pub(crate) most_called: usize,
}

impl Shape {
    pub(crate) fn add_window(&mut self, window_ms: i64, is_weekly: bool) {
        let reach_ms =
            window_ms + (1 << grain_bits(window_ms)) + if is_weekly { WEEK_MS } else { 0 };
        self.reach_ms = self.reach_ms.max(reach_ms);
        self.reaches.push((reach_ms, grain_bits(window_ms)));
        self.reaches.sort_by_key(|&(reach_ms, bits)| (bits, reach_ms));
        self.reaches.dedup();
    }

    fn coarsest_bits(&self) -> u32 {
        self.reaches.last().map_or(0, |&(_, bits)| bits)
    }

    /// The grain that a slice of some age needs, if any window reaches it.
    #[inline]
    fn grain_at(&self, age_ms: i64) -> Option<u32> {
        self.reaches.iter().find(|&&(reach_ms, _)| age_ms <= reach_ms).map(|&(_, bits)| bits)
    }
}

/// Calls in progress. What those that are talking have run up so far is linear in the time.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gauge {
    pub(crate) channels: i64,
    pub(crate) talking: i64,
    /// The sum of the times at which they were answered.
    pub(crate) answers: i64,
    /// The sum of their rates, in millionths, and of each rate times its time of answer. That may
    /// wrap, since only its difference from the first times the present matters.
    pub(crate) rates: i64,
    pub(crate) rated_answers: i64,
}

impl Gauge {
    #[inline]
    pub(crate) fn add(&mut self, other: &Self, sign: i64) {
        self.channels += other.channels * sign;
        self.talking += other.talking * sign;
        self.answers += other.answers * sign;
        self.rates += other.rates * sign;
        self.rated_answers =
            self.rated_answers.wrapping_add(other.rated_answers.wrapping_mul(sign));
    }

    pub(crate) fn talk_ms(&self, now: i64) -> i64 {
        (self.talking * now - self.answers).max(0)
    }

    /// In millionths, as money is.
    pub(crate) fn spend(&self, now: i64) -> i64 {
        self.rates.wrapping_mul(now).wrapping_sub(self.rated_answers).max(0) / 60_000
    }
}

/// A rule that has acted on a counter's calls.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) alert: crate::Alert,
    /// It raises no other alert before this.
    pub(crate) quiet_until: i64,
}

/// What most counters, which see one call, never need.
#[derive(Clone, Default, Serialize, Deserialize)]
struct More {
    /// When each slice after the first began, in order, and the totals before it.
    times: Vec<i64>,
    befores: Vec<Sums>,
    /// The latest distinct numbers called, the oldest first, each with when it last was.
    called: Vec<(u64, i64)>,
    marks: Vec<Mark>,
}

/// What a sweep reads comes first, in one cache line.
#[derive(Clone, Default, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Tally {
    /// The group and the account that made it.
    pub(crate) owner: u32,
    /// After this it has nothing to say, unless it has calls in progress.
    pub(crate) lapses_at: i64,
    pub(crate) gauge: Gauge,
    /// When the first slice began, before which the totals were nothing, and when the last did.
    began: Option<(i64, i64)>,
    totals: Sums,
    /// The last number called, and how many consecutive ones that made.
    run: (u64, i64),
    more: Option<Box<More>>,
}

impl Tally {
    pub(crate) fn of(owner: u32) -> Self {
        Self { owner, ..Self::default() }
    }

    #[inline]
    pub(crate) fn marks(&self) -> &[Mark] {
        self.more.as_ref().map_or(&[], |more| &more.marks)
    }

    pub(crate) fn marks_mut(&mut self) -> &mut Vec<Mark> {
        &mut self.more.get_or_insert_default().marks
    }

    /// Asks for the memory that reading and adding will need: the first time for what says where the rest is.
    #[inline]
    pub(crate) fn prefetch(&self, is_first_time: bool) {
        match self.more.as_deref() {
            Some(more) if is_first_time => prefetch_value(more),
            Some(More { times, befores, .. }) => {
                times.iter().rev().step_by(8).take(8).for_each(prefetch_value);
                befores.last().inspect(|last| prefetch_value(*last));
            }
            None => {}
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, shape: &Shape, now: i64, sums: &Sums) {
        let Some(&(_, bits)) = shape.reaches.first() else { return };
        match self.began {
            None => self.began = Some((now, now)),
            Some((first, last)) if last >> bits < now >> bits => {
                self.begin_slice(shape, first, now)
            }
            Some((first, last)) if now >> bits < last >> bits => {
                self.add_earlier(first, now, bits, sums)
            }
            _ => {}
        }
        add_to(&mut self.totals, sums);
        self.lapses_at = self.lapses_at.max(now + shape.reach_ms);
    }

    /// Takes back spend that was added at some time or just after, if it is still counted.
    #[cold]
    pub(crate) fn refund(&mut self, shape: &Shape, then: i64, amount: i64) {
        let Some((first, _)) = self.began else { return };
        let before = self.before(then >> shape.coarsest_bits() << shape.coarsest_bits());
        let (since, mut sums) = (Between { before, after: &self.totals }, Sums::default());
        sums[Sum::Spend as usize] = -amount.min(since.sum(Sum::Spend).max(0));
        self.add(shape, then.max(first), &sums);
    }

    /// Has sums count as of a time before the last slice, as those of a site that was cut off must.
    #[cold]
    fn add_earlier(&mut self, first: i64, time: i64, bits: u32, sums: &Sums) {
        let More { times, befores, .. } = &mut **self.more.get_or_insert_default();
        let mut later = times.partition_point(|&began| began <= time);
        if time < first {
            times.insert(0, first);
            befores.insert(0, Sums::default());
            self.began = self.began.map(|(_, last)| (time, last));
        } else if later.checked_sub(1).map_or(first, |own| times[own]) >> bits != time >> bits {
            times.insert(later, time);
            befores.insert(later, befores.get(later).copied().unwrap_or(self.totals));
            later += 1;
        }
        befores[later..].iter_mut().for_each(|before| add_to(before, sums));
    }

    /// When there is no room, it first drops the slices that no window tells from the one before.
    fn begin_slice(&mut self, shape: &Shape, first: i64, now: i64) {
        let More { times, befores, .. } = &mut **self.more.get_or_insert_default();
        if times.len() == times.capacity() {
            let (mut kept, mut previous) = (0, first);
            for place in 0..times.len() {
                let time = times[place];
                if shape.grain_at(now - time).is_some_and(|bits| previous >> bits != time >> bits) {
                    (times[kept], befores[kept], previous) = (time, befores[place], time);
                    kept += 1;
                }
            }
            times.truncate(kept);
            befores.truncate(kept);
            times.reserve_exact(kept.max(1));
            befores.reserve_exact(kept.max(1));
        }
        times.push(now);
        befores.push(self.totals);
        self.began = Some((first, now));
    }

    #[inline(always)]
    fn before(&self, time: i64) -> &Sums {
        match (self.began, &self.more) {
            (Some((first, _)), _) if time <= first => &[0; SUMS],
            (Some((_, last)), Some(more)) if time <= last => {
                &more.befores[more.times.partition_point(|&began| began < time)]
            }
            _ => &self.totals,
        }
    }

    /// What was added in the window that ends now.
    #[inline(always)]
    pub(crate) fn window(&self, window_ms: i64, now: i64) -> Between<'_> {
        Between { before: self.before(start_of(window_ms, now)), after: &self.totals }
    }

    /// What was added in the same window a week before.
    pub(crate) fn week_before(&self, window_ms: i64, now: i64) -> Between<'_> {
        let (then, bits) = (now - WEEK_MS, grain_bits(window_ms));
        Between {
            before: self.before(start_of(window_ms, then)),
            after: self.before(((then >> bits) + 1) << bits),
        }
    }

    #[inline]
    pub(crate) fn note_called(&mut self, shape: &Shape, now: i64, number: u64) {
        if shape.has_runs {
            self.run = (number, self.run_with(number));
        }
        if shape.most_called > 0 {
            let called = &mut self.more.get_or_insert_default().called;
            let known = called.iter().rposition(|&(known, _)| known == number);
            let time = known.map_or(now, |place| called[place].1.max(now));
            known.map(|place| called.remove(place));
            called.insert(
                called.iter().rposition(|it| it.1 <= time).map_or(0, |it| it + 1),
                (number, time),
            );
            called.drain(..called.len().saturating_sub(shape.most_called));
        }
    }

    /// How many consecutive numbers have been called, if this one is next.
    pub(crate) fn run_with(&self, number: u64) -> i64 {
        match self.run.0.abs_diff(number) {
            0 => self.run.1,
            1 => self.run.1 + 1,
            _ => 1,
        }
    }

    /// How many distinct numbers a window has, with this one.
    #[inline]
    pub(crate) fn distinct_with(&self, number: u64, window_ms: i64, now: i64) -> i64 {
        let start = start_of(window_ms, now);
        let called = self.more.as_ref().map_or(&[][..], |more| &more.called);
        let recent = &called[called.partition_point(|&(_, time)| time < start)..];
        1 + recent.iter().filter(|&&(known, _)| known != number).count() as i64
    }
}
