//! What a decision makes of other sites: the room that it must reserve with them, and the share that
//! it keeps to while it cannot.

use numdip_events::Route;
use xxhash_rust::xxh3::xxh3_64;

use super::measure::Reading;
use crate::Counters;
use crate::facts::{Dimension, Facts, key_of};
use crate::plan::Group;
use crate::rules::{Measure, Rule};

/// Stands for an account's money among its counters.
const PURSE: u64 = 0;

/// An amount to reserve on a counter, if what others have reserved there unseen leaves room for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The counter, as every site knows it.
    pub counter: u64,
    /// It counts more than one account's calls.
    pub spans: bool,
    /// One call, or some money in millionths.
    pub amount: i64,
    /// The most that may have been reserved unseen.
    pub room: i64,
}

/// Other sites, as one decision sees them.
#[derive(Default)]
pub(crate) struct Elsewhere<'s> {
    /// While this site keeps to its share, the counters of the calls that it has admitted meanwhile.
    pub(crate) own: Option<&'s Counters>,
    pub(crate) other_sites: i64,
    /// What others were found to have reserved unseen, by counter.
    pub(crate) unseen: &'s [(u64, i64)],
    /// The most money that the call may take, whatever is available.
    pub(crate) most_money: Option<i64>,
    /// Each claim, with a hash of the carrier that it is for, if it is for one.
    pub(crate) claims: Vec<(Option<u64>, Claim)>,
}

/// A group's counter for a call, under a key that needs no site's seed.
pub(super) fn counter_of(group: &Group, facts: &Facts) -> u64 {
    key_of(group, 0, |dimension| xxh3_64(facts.text(dimension)))
}

impl Elsewhere<'_> {
    pub(super) fn unseen_on(&self, counter: u64) -> i64 {
        self.unseen.iter().find(|(known, _)| *known == counter).map_or(0, |&(_, amount)| amount)
    }

    /// Claims one call on a counter. `room` is what is left after the call and all that is known to be unseen.
    pub(super) fn claim(&mut self, group: &Group, facts: &Facts, room: i64) {
        let (counter, spans) = (counter_of(group, facts), !group.per.contains(&Dimension::Account));
        let carrier = group.is_of_legs.then(|| xxh3_64(facts.text(Dimension::Carrier)));
        let room = room.max(0).saturating_add(self.unseen_on(counter));
        match self.claims.iter_mut().find(|(of, known)| (*of, known.counter) == (carrier, counter))
        {
            Some((_, known)) => known.room = known.room.min(room),
            None => self.claims.push((carrier, Claim { counter, spans, amount: 1, room })),
        }
    }

    /// What a counter's `value` comes to if each other site has added as much as this one, which is
    /// `own`. A limit below the number of sites still lets each have one.
    pub(super) fn with_shares(&self, value: f64, own: f64) -> f64 {
        if value == 1.0 { value } else { value + self.other_sites as f64 * own }
    }

    /// For a rule that blocks and has not acted: says why it must, or else claims what it counts.
    pub(super) fn weigh(
        &mut self,
        rule: &Rule,
        key: u64,
        reading: &Reading,
        facts: &Facts,
    ) -> Option<String> {
        let mut open = Vec::from_iter(rule.tests.iter().filter(|test| !reading.holds(test)));
        let limits = rule.tests.iter().filter(|test| test.holds[2] && test.measure.counts_calls());
        let (last, mut room) = (open.pop().filter(|it| open.is_empty() && it.holds[2]), i64::MAX);
        if let Some(test) =
            last.filter(|test| test.measure.counts_calls() || test.measure.is_of_talk())
        {
            let (value, samples) = reading.value(test.measure);
            if let Some(own) = self.own {
                let ours = Reading { tally: own.tally(key), unseen: 0, ..*reading };
                if reading
                    .holds_at(test, (self.with_shares(value, ours.value(test.measure).0), samples))
                {
                    return Some(format!("this site has used its share: {}", reading.describe()));
                }
            }
            let spare = reading.limit(test) - value;
            if test.measure.counts_calls() && !spare.is_nan() {
                let spare = if test.holds[1] { spare.ceil() - 1.0 } else { spare.floor() };
                room = (spare as i64)
                    .max(test.least_samples.saturating_sub(samples).saturating_sub(1));
            }
        }
        if limits.count() > 0 {
            self.claim(&reading.plan.groups[reading.placed.group], facts, room);
        }
        None
    }

    /// What a call may take of the money that is `available`.
    pub(super) fn money(&self, available: i64) -> i64 {
        (available - self.unseen_on(PURSE)).min(self.most_money.unwrap_or(i64::MAX))
    }

    pub(super) fn claim_money(&mut self, available: i64, amount: i64) {
        let room = (available - amount).max(self.unseen_on(PURSE));
        self.claims.extend(
            (amount > 0).then_some((None, Claim { counter: PURSE, spans: false, amount, room })),
        );
    }

    /// The claims of a call that has these routes. It holds a channel of only the first.
    pub(crate) fn into_claims(self, routes: &[Route]) -> Vec<Claim> {
        let first = routes.first().map(|route| xxh3_64(route.carrier.as_bytes()));
        self.claims
            .into_iter()
            .filter(|(of, _)| of.is_none() || *of == first)
            .map(|(_, claim)| claim)
            .collect()
    }
}

impl Measure {
    /// Whether admitting a call can add one to it.
    fn counts_calls(self) -> bool {
        matches!(self, Self::Attempts | Self::Channels | Self::DistinctCalled | Self::Sequential)
    }

    fn is_of_talk(self) -> bool {
        matches!(self, Self::Spend | Self::Minutes)
    }
}
