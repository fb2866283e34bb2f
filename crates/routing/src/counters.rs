//! The live state: counters, leases, balances and alerts, and how a change to a call moves them.
//!
//! A call contributes some sums and some calls in progress. A change adds the difference between
//! its contributions after and before, so a repeat adds nothing, and no count can go negative.

mod contribution;
mod eviction;
mod holds;
mod shards;

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use numdip_events::{Call, Saved};
use numdip_rating::Money;
use numdip_store::prefetch_value;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::contribution::{Share, gauge_of, shares};
pub(crate) use self::contribution::{called_key, owed};
use self::eviction::make_room;
use self::shards::Shards;
use crate::facts::{Facts, mix};
use crate::sharing::Own;
use crate::tally::{Gauge, Mark, Sum, Tally, minus};
use crate::{Alert, Plan};

const MAX_ALERTS: usize = 1000;
/// How long a rule that goes on acting on one counter waits between alerts.
const QUIET_MS: i64 = 60_000;

/// A change that is not to a call.
#[derive(Serialize, Deserialize)]
pub enum Note {
    /// A rule acted on the counter with a key and an owner.
    Alert(u64, u32, Alert),
    /// An operator lifted a rule's hold on a counter.
    Lift(u64, String),
    /// An account was topped up, under an id.
    Credit(String, String, Money),
}

/// What a live call holds. It is remembered, since the rules may change before it is given back.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Lease {
    gauge: Gauge,
    keys: Vec<u64>,
}

/// One account's money.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Purse {
    /// Top-ups, less the prices of finished calls.
    pub(crate) balance: i64,
    /// What calls in progress may still cost.
    pub(crate) reserved: i64,
    pub(crate) credits: Arc<BTreeMap<String, Money>>,
}

impl Purse {
    pub(crate) fn available(&self) -> i64 {
        self.balance - self.reserved
    }
}

/// All that rules count. A clone copies a pointer for each shard, and shares what does not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Counters {
    /// Outsiders choose callers and numbers, so they must not know their hashes.
    pub(crate) seed: u64,
    /// When each group began to count.
    since: Arc<BTreeMap<u64, i64>>,
    tallies: Shards<Tally>,
    leases: Shards<Lease>,
    /// There has been one, so they are worth looking in.
    has_leases: bool,
    purses: Shards<Purse>,
    alerts: Arc<VecDeque<Alert>>,
    /// What other sites may not know of yet, if there are any.
    #[serde(skip)]
    pub(crate) own: Option<Arc<Mutex<Own>>>,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            seed: RandomState::new().hash_one(()),
            since: Arc::default(),
            tallies: Shards::new(4096),
            // After a save, a decision waits for its shard to be copied, so each must be small.
            leases: Shards::new(8192),
            has_leases: false,
            purses: Shards::new(64),
            alerts: Arc::default(),
            own: None,
        }
    }
}

impl Saved for Counters {
    type Note = Note;
}

impl Counters {
    /// Counters that have counted nothing, under the same keys as these.
    pub(crate) fn emptied(&self) -> Self {
        Self { seed: self.seed, ..Self::default() }
    }

    pub(crate) fn own(&self) -> Option<MutexGuard<'_, Own>> {
        self.own.as_ref().map(|own| own.lock().unwrap_or_else(PoisonError::into_inner))
    }

    #[inline]
    pub(crate) fn tally(&self, key: u64) -> Option<&Tally> {
        self.tallies.get(key)
    }

    /// Asks for the memory of the counters that a call belongs to, a step of each at a time, so that
    /// the waits overlap.
    #[inline]
    pub(crate) fn prefetch(&self, plan: &Plan, facts: &mut Facts) {
        let groups = (0..plan.groups.len()).filter(|&group| !plan.groups[group].is_of_legs);
        let keys =
            SmallVec::<[u64; 32]>::from_iter(groups.filter_map(|group| facts.key(plan, group)));
        keys.iter().for_each(|&key| self.tallies.prefetch(key));
        let tallies =
            SmallVec::<[&Tally; 32]>::from_iter(keys.iter().filter_map(|&key| self.tally(key)));
        tallies.iter().for_each(|tally| prefetch_value(*tally));
        [true, false].into_iter().for_each(|is_first_time| {
            tallies.iter().for_each(|tally| tally.prefetch(is_first_time))
        });
    }

    #[inline]
    fn tally_mut(
        &mut self,
        plan: &Plan,
        now: i64,
        key: u64,
        owner: impl FnOnce() -> u32,
    ) -> &mut Tally {
        let (count, shard) = (self.tallies.count(), self.tallies.shard_mut(key));
        if shard.len() == shard.capacity() && !shard.contains_key(&key) {
            make_room(shard, (plan.settings.routing.max_counters / count).max(16), now);
        }
        shard.entry(key).or_insert_with(|| Box::new(Tally::of(owner())))
    }

    pub(crate) fn purse(&self, account: &str) -> Option<&Purse> {
        self.purses.get(xxh3_64_with_seed(account.as_bytes(), self.seed))
    }

    fn purse_mut(&mut self, account: &str) -> &mut Purse {
        let key = xxh3_64_with_seed(account.as_bytes(), self.seed);
        self.purses.shard_mut(key).entry(key).or_default()
    }

    /// Whether a group was counting at some time.
    pub(crate) fn was_counting(&self, group: u64, time: i64) -> bool {
        self.since.get(&group).is_some_and(|&since| since <= time)
    }

    /// Notes which groups are counting now.
    pub(crate) fn follow(&mut self, plan: &Plan, now: i64) {
        let weekly =
            plan.groups.iter().filter(|group| group.shape.reach_ms > crate::tally::WEEK_MS);
        if plan.halted.is_none() {
            self.since = Arc::new(
                weekly
                    .map(|group| (group.id, self.since.get(&group.id).copied().unwrap_or(now)))
                    .collect(),
            );
        }
    }

    /// Applies a change to a call, which `facts` describe as it now is.
    pub(crate) fn apply(
        &mut self,
        plan: &Plan,
        now: i64,
        before: Option<&Call>,
        after: &Call,
        facts: &mut Facts,
    ) {
        let now = if after.is_relayed { after.changed_at(now) } else { now };
        self.own().into_iter().for_each(|mut own| own.follow(plan, now, before, after));
        for (call, sign) in before
            .map(|before| (before, -1))
            .into_iter()
            .chain([(after, 1)])
            .filter(|(call, _)| call.is_prepaid)
        {
            let ((charged, reserved), purse) = (owed(call), self.purse_mut(call.account));
            purse.balance = purse.balance.saturating_sub(sign * charged);
            purse.reserved = purse.reserved.saturating_add(sign * reserved);
        }
        let lease_key = mix(after.serial, self.seed);
        let held = (self.has_leases && before.is_some() && self.leases.get(lease_key).is_some())
            .then(|| self.leases.shard_mut(lease_key).remove(&lease_key))
            .flatten();
        let mut lease = Lease { gauge: gauge_of(after), keys: Vec::new() };
        if !plan.groups.is_empty() && after.refusal().is_none() {
            self.count(plan, now, before, after, facts, &mut lease);
        }
        // The old lease goes last, so that none of its counters is ever taken to be idle.
        if let Some(held) = held {
            for &key in &held.keys {
                self.tallies
                    .shard_mut(key)
                    .get_mut(&key)
                    .into_iter()
                    .for_each(|tally| tally.gauge.add(&held.gauge, -1));
            }
        }
        if !lease.keys.is_empty() {
            self.has_leases = true;
            self.leases.shard_mut(lease_key).insert(lease_key, Box::new(lease));
        }
    }

    fn count(
        &mut self,
        plan: &Plan,
        now: i64,
        before: Option<&Call>,
        after: &Call,
        facts: &mut Facts,
        lease: &mut Lease,
    ) {
        let has_legs = plan.groups.iter().any(|group| group.is_of_legs);
        let earlier = before.map(|before| shares(before, has_legs)).unwrap_or_default();
        // An event that comes late can say who the call was from, and so move it to other counters.
        let mut moved = before.filter(|before| !before.is_alike(after)).map(|before| {
            let mut facts = Facts::default();
            facts.describe(plan, self.seed, before);
            facts
        });
        for Share { carrier, sums, holds_channel } in shares(after, has_legs) {
            let counted = earlier
                .iter()
                .find(|share| share.carrier == carrier)
                .map(|share| share.sums)
                .unwrap_or_default();
            let mut more = minus(&sums, &counted);
            // A late end may show that less was spent than was presumed when the lease ran out.
            let refund = before.filter(|it| it.has_expired && more[Sum::Spend as usize] < 0);
            let refund = refund.map(|it| (it.lease_ends().min(now), -more[Sum::Spend as usize]));
            more[..Sum::Margin as usize].iter_mut().for_each(|sum| *sum = (*sum).max(0));
            if let Some(carrier) = carrier {
                [&mut *facts]
                    .into_iter()
                    .chain(&mut moved)
                    .for_each(|facts| facts.set_carrier(plan, carrier));
            }
            for (place, group) in plan
                .groups
                .iter()
                .enumerate()
                .filter(|(_, group)| group.is_of_legs == carrier.is_some())
            {
                let Some(key) = facts.key(plan, place) else { continue };
                let has_moved =
                    moved.as_mut().is_some_and(|moved| moved.key(plan, place) != Some(key));
                let (more, refund) = if has_moved { (&sums, None) } else { (&more, refund) };
                let (adds, holds) = (
                    group.shape.reach_ms > 0 && more.iter().fold(0, |any, sum| any | sum) != 0,
                    holds_channel && group.shape.has_leases,
                );
                if !adds && !holds && refund.is_none() {
                    continue;
                }
                let tally = self.tally_mut(plan, now, key, || facts.owner(plan, place));
                if adds {
                    tally.add(&group.shape, now, more);
                }
                if let Some((then, amount)) = refund {
                    tally.refund(&group.shape, then, amount);
                }
                if more[Sum::Attempts as usize] > 0 {
                    tally.note_called(&group.shape, now, called_key(after));
                }
                if holds {
                    tally.gauge.add(&lease.gauge, 1);
                    lease.keys.reserve(plan.groups.len() - place);
                    lease.keys.push(key);
                }
            }
        }
    }

    pub(crate) fn note(&mut self, plan: &Plan, now: i64, note: Note) {
        match note {
            Note::Alert(key, owner, alert) => {
                let alerts = Arc::make_mut(&mut self.alerts);
                alerts.truncate(MAX_ALERTS - 1);
                alerts.push_front(alert.clone());
                let (quiet_until, tally) = (
                    alert.until.unwrap_or(now + QUIET_MS),
                    self.tally_mut(plan, now, key, || owner),
                );
                tally.lapses_at = tally.lapses_at.max(quiet_until);
                tally
                    .marks_mut()
                    .retain(|mark| mark.quiet_until > now && mark.alert.rule != alert.rule);
                tally.marks_mut().push(Mark { alert, quiet_until });
            }
            // The mark stays, so that a site that has yet to hear of this cannot bring the hold back.
            Note::Lift(key, rule) => {
                let marks = self
                    .tallies
                    .shard_mut(key)
                    .get_mut(&key)
                    .into_iter()
                    .flat_map(|it| it.marks_mut());
                for mark in marks.filter(|mark| mark.alert.rule == rule) {
                    (mark.alert.until, mark.quiet_until) = (Some(now), now);
                }
            }
            Note::Credit(account, id, amount) => {
                let purse = self.purse_mut(&account);
                // Under an id, it takes the place of another amount that two sites were given at once.
                let has_id = !id.is_empty();
                let replaced =
                    Arc::make_mut(&mut purse.credits).insert(id, amount).filter(|_| has_id);
                purse.balance =
                    purse.balance.saturating_add(amount.0 - replaced.map_or(0, |it| it.0));
            }
        }
    }

    /// How many counters there are.
    pub fn count_of_tallies(&self) -> usize {
        self.tallies.len()
    }
}
