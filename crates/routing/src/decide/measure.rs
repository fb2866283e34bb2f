//! The value of each measure that a rule can test, and a carrier's score for quality.

use numdip_events::Call;
use numdip_rating::{Money, Rate, Tariff};

use super::Told;
use crate::counters::called_key;
use crate::plan::Placed;
use crate::rules::{Measure, Test};
use crate::settings::Routing;
use crate::tally::{Between, Sum, Tally, WEEK_MS};
use crate::{Counters, Plan};

/// One rule, and the counter that it reads for one call.
pub(super) struct Reading<'a> {
    pub(super) plan: &'a Plan,
    pub(super) counters: &'a Counters,
    pub(super) placed: &'a Placed,
    pub(super) tally: Option<&'a Tally>,

    pub(super) call: &'a Call<'a>,
    pub(super) buying: Option<Tariff>,
    pub(super) now: i64,
    pub(super) told: Option<Told>,
    /// Calls that other sites have admitted on this counter, and that we have yet to hear of.
    pub(super) unseen: i64,
}

/// A measure that follows from sums alone, and how many calls it is of. It is NaN with none.
#[inline(always)]
fn of_sums(measure: Measure, sums: Between) -> (f64, i64) {
    let sum = |sum: Sum| sums.sum(sum);
    let mean = |total: Sum, count: Sum, unit: f64| {
        (sum(total) as f64 / (sum(count) as f64 * unit), sum(count))
    };
    match measure {
        Measure::Asr => mean(Sum::Answered, Sum::Settled, 1.0),
        Measure::Ner => mean(Sum::Effective, Sum::Settled, 1.0),
        Measure::Acd => mean(Sum::TalkMs, Sum::Timed, 1000.0),
        Measure::Pdd => mean(Sum::PddMs, Sum::Rang, 1000.0),
        Measure::ShortCalls => mean(Sum::Short, Sum::Timed, 1.0),
        Measure::Spend => (Money(sum(Sum::Spend)).to_f64(), sum(Sum::Attempts)),
        Measure::Minutes => (sum(Sum::TalkMs) as f64 / 60_000.0, sum(Sum::Attempts)),
        Measure::Margin => (Money(sum(Sum::Margin)).to_f64(), sum(Sum::Timed)),
        _ => (sum(Sum::Attempts) as f64, sum(Sum::Attempts)),
    }
}

impl Reading<'_> {
    /// A measure's value if this call goes ahead, and how many calls it is of. It is NaN if there is none.
    #[inline(always)]
    pub(super) fn value(&self, measure: Measure) -> (f64, i64) {
        let (window_ms, now, tally) = (self.placed.window_ms, self.now, self.tally);
        let (mut sums, selling) = (Between::default(), self.call.selling);
        if let Some(tally) = tally.filter(|_| window_ms > 0) {
            sums = tally.window(window_ms, now);
        }
        let is_new = self.told.is_none_or(|told| now - told.began > window_ms);
        let more = self.unseen;
        let attempts = sums.sum(Sum::Attempts) + i64::from(is_new) + more;
        let rate = |rate: Option<Rate>| (rate.map_or(f64::NAN, Rate::to_f64), i64::MAX);
        let count = |count: i64| (count as f64, attempts);
        match measure {
            Measure::Attempts => count(attempts),
            Measure::Channels => {
                let held = tally.map_or(0, |tally| tally.gauge.channels);
                ((held + i64::from(self.told.is_none()) + more) as f64, i64::MAX)
            }
            Measure::DistinctCalled => count(
                more + tally
                    .map_or(1, |tally| tally.distinct_with(called_key(self.call), window_ms, now)),
            ),
            Measure::Sequential => count(
                (more + tally.map_or(1, |tally| tally.run_with(called_key(self.call))))
                    .min(attempts),
            ),
            Measure::Spend => (
                Money(sums.sum(Sum::Spend) + tally.map_or(0, |it| it.gauge.spend(now))).to_f64(),
                attempts,
            ),
            Measure::Minutes => (
                (sums.sum(Sum::TalkMs) + tally.map_or(0, |it| it.gauge.talk_ms(now))) as f64
                    / 60_000.0,
                attempts,
            ),
            Measure::Rate => rate(self.buying.map(|it| it.rate)),
            Measure::Price => rate(selling.map(|it| it.rate)),
            Measure::Margin if window_ms == 0 => rate(
                selling
                    .zip(self.buying)
                    .map(|(selling, buying)| Rate(selling.rate.0.saturating_sub(buying.rate.0))),
            ),
            Measure::Balance if self.call.is_prepaid => (
                Money(self.counters.purse(self.call.account).map_or(0, |purse| purse.balance))
                    .to_f64(),
                i64::MAX,
            ),
            Measure::Balance => (f64::NAN, i64::MAX),
            _ => of_sums(measure, sums),
        }
    }

    /// It is NaN until the week before has been counted.
    #[inline(always)]
    pub(super) fn limit(&self, test: &Test) -> f64 {
        let window_ms = self.placed.window_ms;
        if !test.is_weekly {
            test.limit
        } else if self
            .counters
            .was_counting(self.plan.groups[self.placed.group].id, self.now - WEEK_MS - window_ms)
        {
            test.limit
                * of_sums(
                    test.measure,
                    self.tally
                        .map(|tally| tally.week_before(window_ms, self.now))
                        .unwrap_or_default(),
                )
                .0
        } else {
            f64::NAN
        }
    }

    #[inline(always)]
    pub(super) fn holds(&self, test: &Test) -> bool {
        let value = self.value(test.measure);
        self.holds_at(test, value)
    }

    #[inline(always)]
    pub(super) fn holds_at(&self, test: &Test, (value, samples): (f64, i64)) -> bool {
        samples >= test.least_samples
            && value
                .partial_cmp(&self.limit(test))
                .is_some_and(|order| test.holds[(order as i8 + 1) as usize])
    }

    /// Each measure's value beside its limit.
    #[cold]
    pub(super) fn describe(&self) -> String {
        let shown = |value: f64| {
            if value.is_nan() {
                "not known".into()
            } else {
                ((value * 1e6).round() / 1e6).to_string()
            }
        };
        let described =
            Vec::from_iter(self.plan.settings.rules[self.placed.rule].tests.iter().map(|test| {
                let ((value, samples), bound) =
                    (self.value(test.measure), if test.holds[2] { "most" } else { "least" });
                let few = (samples < test.least_samples).then(|| {
                    format!(", on {samples} of the {} samples needed", test.least_samples)
                });
                format!(
                    "{} is {}, and the {bound} is {}{}",
                    test.measure.name(),
                    shown(value),
                    shown(self.limit(test)),
                    few.unwrap_or_default()
                )
            }));
        if described.is_empty() { "the call matches".into() } else { described.join("; ") }
    }
}

/// A score from 0 to 1, from the first of some counters that has enough samples, and whether any has.
///
/// A carrier that has too few is taken to be middling, so that it gets calls once the others do
/// badly. Its few calls can raise that score but not lower it, so a trickle is enough to recover.
pub(super) fn quality<'a>(
    tallies: impl Iterator<Item = Option<&'a Tally>>,
    routing: &Routing,
    now: i64,
) -> (f64, bool) {
    const MIDDLING: [(Measure, f64); 3] =
        [(Measure::Asr, 0.5), (Measure::Acd, 60.0), (Measure::Pdd, 3.0)];
    let score = |sums: Between| {
        let [asr, acd, pdd] = MIDDLING.map(|(measure, usual)| {
            Some(of_sums(measure, sums).0).filter(|it| it.is_finite()).unwrap_or(usual)
        });
        (asr.min(1.0) * (0.5 + acd.min(120.0) / 240.0) / (1.0 + pdd / 10.0)).max(1e-6)
    };
    let (middling, mut sums) = (score(Between::default()), Between::default());
    for tally in tallies.flatten() {
        sums = tally.window(routing.quality_window.0, now);
        if sums.sum(Sum::Settled) >= routing.quality_samples {
            return (score(sums), true);
        }
    }
    let known = sums.sum(Sum::Settled) as f64 / routing.quality_samples.max(1) as f64;
    (middling + (score(sums) - middling).max(0.0) * known, false)
}
