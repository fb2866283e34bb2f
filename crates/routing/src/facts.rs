//! A call's value in each dimension, and so the counters that it belongs to.

use numdip_events::{Call, Party, hour_of, weekday_of};
use numdip_number::NoNumber;
use numdip_rating::push_decimal;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Plan;
use crate::plan::Group;

/// What a rule can count by, or ask about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dimension {
    Account,
    Caller,
    Called,
    Lrn,
    Destination,
    Jurisdiction,
    Hour,
    Weekday,
    /// It is last, so that it can be replaced.
    Carrier,
}

const COUNT: usize = Dimension::Carrier as usize + 1;

impl Dimension {
    pub(crate) fn name(self) -> &'static str {
        [
            "account",
            "caller",
            "called",
            "lrn",
            "destination",
            "jurisdiction",
            "hour",
            "weekday",
            "carrier",
        ][self as usize]
    }
}

/// Joins two hashes.
#[inline(always)]
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b | 1);
    (product >> 64) as u64 ^ product as u64
}

/// The key of a group's counter for some values, given their hashes under `seed`.
#[inline(always)]
pub(crate) fn key_of(group: &Group, seed: u64, hash: impl Fn(Dimension) -> u64) -> u64 {
    group.per.iter().fold(group.id ^ seed, |key, &dimension| mix(key, hash(dimension)))
}

/// Whose share of memory a group's counter comes from, given the hash of the account that made it.
pub(crate) fn owner_of(group: &Group, account: u64) -> u32 {
    mix(group.id, account) as u32
}

/// One call's values, with one carrier's name. It is reused from call to call.
#[derive(Default)]
pub(crate) struct Facts {
    text: Vec<u8>,
    ends: [usize; COUNT],
    hashes: [u64; COUNT],
    seed: u64,
    /// The caller could be anyone.
    is_withheld: bool,
    /// Whether the call passes each of the plan's filters, once that is known.
    verdicts: Vec<Option<bool>>,
    /// The key in each group of calls, once that is known.
    keys: Vec<Option<Option<u64>>>,
}

impl Facts {
    pub(crate) fn describe(&mut self, plan: &Plan, seed: u64, call: &Call) {
        let (zone, began, out) = (plan.settings.zone(), call.began(), &mut self.text);
        out.clear();
        for place in 0..Dimension::Carrier as usize {
            let start = out.len();
            match place {
                0 => out.extend_from_slice(call.account.as_bytes()),
                1..4 => [&call.caller, &call.called, &call.lrn][place - 1].write_to(out),
                4 => out.extend_from_slice(call.destination.as_bytes()),
                5 => out.extend_from_slice(call.jurisdiction.map_or("", |it| it.name()).as_bytes()),
                6 => push_decimal(out, hour_of(zone, began), 0),
                _ => out.extend_from_slice(weekday_of(zone, began).as_bytes()),
            }
            (self.ends[place], self.hashes[place]) =
                (out.len(), xxh3_64_with_seed(&out[start..], seed));
        }
        self.seed = seed;
        self.is_withheld = match &call.caller {
            Party::Text(text) => matches!(
                plan.reader.read(text.as_bytes()),
                Err(NoNumber::Withheld | NoNumber::Empty)
            ),
            other => *other == Party::Unknown,
        };
        self.keys.clear();
        self.keys.resize(plan.groups.len(), None);
        self.verdicts.clear();
        self.verdicts.resize(plan.filters.len(), None);
        self.set_carrier(plan, "");
    }

    pub(crate) fn set_carrier(&mut self, plan: &Plan, carrier: &str) {
        self.text.truncate(self.ends[COUNT - 2]);
        self.text.extend_from_slice(carrier.as_bytes());
        (self.ends[COUNT - 1], self.hashes[COUNT - 1]) =
            (self.text.len(), xxh3_64_with_seed(carrier.as_bytes(), self.seed));
        plan.filters_on_carriers.iter().for_each(|&filter| self.verdicts[filter] = None);
    }

    pub(crate) fn text(&self, dimension: Dimension) -> &[u8] {
        let place = dimension as usize;
        &self.text[place.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[place]]
    }

    /// Whose share of memory a group's counter for this call comes from.
    pub(crate) fn owner(&self, plan: &Plan, group: usize) -> u32 {
        owner_of(&plan.groups[group], self.hashes[Dimension::Account as usize])
    }

    /// The key of a group's counter for this call, if the group counts it.
    #[inline]
    pub(crate) fn key(&mut self, plan: &Plan, group: usize) -> Option<u64> {
        self.keys[group].unwrap_or_else(|| {
            let key = self.work_out_key(plan, group);
            self.keys[group] = (!plan.groups[group].is_of_legs).then_some(key);
            key
        })
    }

    fn work_out_key(&mut self, plan: &Plan, group: usize) -> Option<u64> {
        let group = &plan.groups[group];
        if self.is_withheld && group.per.contains(&Dimension::Caller)
            || self.text(Dimension::Lrn).is_empty() && group.per.contains(&Dimension::Lrn)
            || !group.filter.is_none_or(|filter| self.passes(plan, filter))
        {
            return None;
        }
        Some(key_of(group, self.seed, |dimension| self.hashes[dimension as usize]))
    }

    #[inline]
    fn passes(&mut self, plan: &Plan, place: usize) -> bool {
        if let Some(verdict) = self.verdicts[place] {
            return verdict;
        }
        let (filter, dimensions) = &plan.filters[place];
        // The tables were verified whole, so looking in them cannot fail.
        let holds = |term: &numdip_filter::Term| {
            term.passes(self.text(dimensions[term.column().unwrap_or(0)])).unwrap_or(false)
        };
        let verdict = filter.examples().any(|mut example| example.all(holds));
        *self.verdicts[place].insert(verdict)
    }
}
