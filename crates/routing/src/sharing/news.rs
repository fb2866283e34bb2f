//! Alerts, lifted holds and top-ups, as sites tell each other of them. Each site has its own keys
//! for its counters, so news names a counter by its rule and its values.

use numdip_rating::Money;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::counters::Note;
use crate::facts::{key_of, owner_of};
use crate::tally::Mark;
use crate::{Alert, Counters, Plan};

#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    Alert(Alert),
    /// The holds that began no later than some time are over.
    Lift(Alert, i64),
    Credit(String, String, Money),
}

fn mark_of<'c>(counters: &'c Counters, key: u64, rule: &str) -> Option<&'c Mark> {
    counters.tally(key)?.marks().iter().find(|mark| mark.alert.rule == rule)
}

impl News {
    /// What others should hear of a note that is about to be made.
    pub(crate) fn of(note: &Note, counters: &Counters, now: i64) -> Option<Self> {
        Some(match note {
            Note::Alert(_, _, alert) => Self::Alert(alert.clone()),
            Note::Lift(key, rule) => Self::Lift(mark_of(counters, *key, rule)?.alert.clone(), now),
            Note::Credit(account, id, amount) => Self::Credit(account.clone(), id.clone(), *amount),
        })
    }

    /// Every hold and every top-up, for a site that may have missed some.
    pub(super) fn all(plan: &Plan, counters: &Counters, now: i64) -> Vec<Self> {
        let holds =
            counters.holds().map(|(_, alert)| match alert.until.filter(|&until| until <= now) {
                Some(until) => Self::Lift(alert.clone(), until),
                None => Self::Alert(alert.clone()),
            });
        let credits = plan.settings.accounts.keys().flat_map(|account| {
            // One with no id is this site's own allowance for old charges.
            let credits = counters
                .purse(account)
                .into_iter()
                .flat_map(|it| it.credits.iter())
                .filter(|(id, _)| !id.is_empty());
            credits.map(|(id, &amount)| Self::Credit(account.clone(), id.clone(), amount))
        });
        holds.chain(credits).collect()
    }

    /// The note to make of it here, unless it is known or overtaken, or its rule is not in our settings.
    pub(crate) fn into_note(self, plan: &Plan, counters: &Counters, now: i64) -> Option<Note> {
        let hash = |text: &str| xxh3_64_with_seed(text.as_bytes(), counters.seed);
        let find = |alert: &Alert| {
            let placed = plan
                .rules
                .iter()
                .flatten()
                .find(|it| plan.settings.rules[it.rule].name == alert.rule)?;
            let group = &plan.groups[placed.group];
            let key = key_of(group, counters.seed, |it| {
                hash(alert.per.get(it.name()).map_or("", String::as_str))
            });
            let mark =
                mark_of(counters, key, &alert.rule).filter(|it| it.alert.action == alert.action);
            Some((key, owner_of(group, hash(&alert.account)), mark))
        };
        match self {
            Self::Alert(alert) => {
                let (key, owner, mark) = find(&alert)?;
                mark.is_none_or(|mark| mark.quiet_until <= now.min(alert.time))
                    .then_some(Note::Alert(key, owner, alert))
            }
            Self::Lift(alert, at) => {
                let (key, _, mark) = find(&alert)?;
                let is_held = |mark: &&Mark| {
                    mark.alert.time <= at.max(alert.time) && mark.alert.until > Some(now)
                };
                mark.filter(is_held).map(|_| Note::Lift(key, alert.rule))
            }
            Self::Credit(account, id, amount) => {
                let known = counters.purse(&account).and_then(|purse| purse.credits.get(&id));
                known
                    .is_none_or(|&known| amount < known)
                    .then_some(Note::Credit(account, id, amount))
            }
        }
    }
}
