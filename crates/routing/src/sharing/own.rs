//! What this site has admitted that others may not know of, by which it keeps to its share.
//!
//! If each of n sites adds, unknown to the others, no more than one nth of the room that all of them
//! knew to be left, then together they stay within the limit. Counters keep to that while the site is
//! not joined. Money keeps to it always, since a site cannot know when it is about to be cut off.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use numdip_events::{Call, Location};

use super::News;
use crate::counters::{Purse, owed};
use crate::decide::Elsewhere;
use crate::facts::Facts;
use crate::{Counters, Plan};

/// Past this much that waits to be sent, the others are sent everything instead.
const MAX_NEWS: usize = 10_000;

/// How one decision is to treat the other sites.
#[derive(Clone, Copy)]
pub(crate) struct Stance<'s> {
    pub(super) sites: i64,
    /// What others were found to have reserved unseen, by counter.
    pub(super) unseen: &'s [(u64, i64)],
    pub(super) spending: Spending,
}

/// How much of a balance a call may be given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spending {
    /// All of it. Before it is told of more than the site's share, the others must have heard of it.
    All,
    Share,
    /// The site has been cut off for so long that the others may have taken its share.
    Nothing,
}

#[derive(Default)]
pub(crate) struct Own {
    /// The prepaid calls that some site has not acknowledged, in order: where each was logged, and its serial.
    order: VecDeque<(Location, u64)>,
    /// What each of those has taken from its account, and their sum for each account.
    taken: HashMap<u64, (String, i64)>,
    sums: HashMap<String, i64>,
    apart: Option<Apart>,
    pub(super) news: Vec<News>,
    pub(super) has_lost_news: bool,
}

/// The calls that were admitted since the site was last joined.
struct Apart {
    counters: Counters,
    /// The serials of those that are live.
    live: HashSet<u64>,
    facts: Facts,
}

impl Apart {
    fn apply(&mut self, plan: &Plan, now: i64, before: Option<&Call>, after: &Call) {
        self.facts.describe(plan, self.counters.seed, after);
        self.counters.apply(plan, now, before, after, &mut self.facts);
        if after.is_live() {
            self.live.insert(after.serial)
        } else {
            self.live.remove(&after.serial)
        };
    }
}

fn taken_by(call: &Call) -> i64 {
    let (charged, reserved) = owed(call);
    charged + reserved
}

impl Own {
    /// Follows a change to any call.
    pub(crate) fn follow(&mut self, plan: &Plan, now: i64, before: Option<&Call>, after: &Call) {
        if let Some((account, taken)) = self.taken.get_mut(&after.serial) {
            *self.sums.entry(account.clone()).or_default() +=
                taken_by(after) - std::mem::replace(taken, taken_by(after));
        }
        if let Some(apart) = self.apart.as_mut().filter(|apart| apart.live.contains(&after.serial))
        {
            apart.apply(plan, now, before, after);
        }
    }

    /// Notes a call that this site has just decided on, and logged `at` some place.
    pub(crate) fn admit(&mut self, plan: &Plan, at: Location, call: &Call) {
        self.add(plan, Some(at), call);
    }

    /// Notes a call from the log, which may have been decided on here. Its money counts only if it says where it is.
    pub(super) fn recall(&mut self, plan: &Plan, at: Option<Location>, image: &[u8]) {
        Call::read(image)
            .filter(|call| !call.is_relayed && call.decision.is_some())
            .inspect(|call| self.add(plan, at, call));
    }

    fn add(&mut self, plan: &Plan, at: Option<Location>, call: &Call) {
        if call.refusal().is_some() {
            return;
        } else if let Some(at) =
            at.filter(|_| call.is_prepaid && !self.taken.contains_key(&call.serial))
        {
            self.order.push_back((at, call.serial));
            self.taken.insert(call.serial, (call.account.into(), taken_by(call)));
            *self.sums.entry(call.account.into()).or_default() += taken_by(call);
        }
        if let Some(apart) = self.apart.as_mut().filter(|apart| !apart.live.contains(&call.serial))
        {
            apart.apply(plan, call.heard_at, None, call);
        }
    }

    /// Forgets the calls before `confirmed`, which every site knows of.
    pub(super) fn confirm(&mut self, confirmed: Location, is_joined: bool) {
        while let Some((_, serial)) = self.order.pop_front_if(|(at, _)| *at < confirmed) {
            self.taken
                .remove(&serial)
                .into_iter()
                .for_each(|(account, taken)| *self.sums.entry(account).or_default() -= taken);
        }
        self.apart.take_if(|_| is_joined);
    }

    pub(super) fn start_apart(&mut self, all: &Counters) {
        self.apart = Some(Apart {
            counters: all.emptied(),
            live: HashSet::default(),
            facts: Facts::default(),
        });
    }

    /// Whether some site has yet to acknowledge a prepaid call.
    pub(super) fn is_unconfirmed(&self, serial: u64) -> bool {
        self.taken.contains_key(&serial)
    }

    /// What is left of this site's share of an account's money. It is negative once that is overdrawn.
    pub(super) fn share_left(&self, all: &Counters, account: &str, sites: i64) -> i64 {
        let own = self.sums.get(account).copied().unwrap_or(0);
        (all.purse(account).map_or(0, Purse::available) + own).div_euclid(sites) - own
    }

    pub(crate) fn elsewhere<'s>(
        &'s self,
        stance: Stance<'s>,
        all: &Counters,
        account: &str,
    ) -> Elsewhere<'s> {
        Elsewhere {
            own: self.apart.as_ref().map(|apart| &apart.counters),
            other_sites: stance.sites - 1,
            unseen: stance.unseen,
            most_money: match stance.spending {
                Spending::All => None,
                Spending::Share => Some(self.share_left(all, account, stance.sites).max(0)),
                Spending::Nothing => Some(0),
            },
            claims: Vec::new(),
        }
    }

    /// Keeps some news for the next entry.
    pub(crate) fn tell(&mut self, news: Option<News>) {
        self.has_lost_news |= self.news.len() == MAX_NEWS;
        self.news.extend(news.filter(|_| !self.has_lost_news));
    }
}
