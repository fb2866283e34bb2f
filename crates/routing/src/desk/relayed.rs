//! Takes in what other sites have recorded.
//!
//! Sites exchange whole images of calls, and merge them so that neither a repeat nor their order
//! makes any difference. So whatever is in doubt can simply be sent again.

use std::cmp::Reverse;

use numdip_events::{Call, Party};
use numdip_rating::Money;

use super::deciding::image_of;
use super::{Desk, REPEAT_MS, Scratch, apply, enrol, rate, record_note};
use crate::counters::{Note, owed};
use crate::offer::refusal;
use crate::sharing::News;
use crate::{Counters, Plan, Result, check};

/// The reason of a call that was allowed, and then refused before anyone was told.
const WITHDRAWN: &str = "this site's share of the balance does not cover the call";

/// Whether two sites' images, of one id, are of one call.
fn is_same(ours: &Call, theirs: &Call) -> bool {
    let fits = |a: &Party, b: &Party| a == b || *a == Party::Unknown || *b == Party::Unknown;
    let (first, second) =
        if ours.heard_at <= theirs.heard_at { (ours, theirs) } else { (theirs, ours) };
    // A request under the id of a call that is long over is a new call.
    let is_reused = second.decision.is_some()
        && !first.is_live()
        && second.heard_at - first.heard_at >= REPEAT_MS;
    let is_another = |one: &Call, other: &Call| {
        let went_ahead = one.refusal().is_some() && other.answered_at().is_some();
        other.decision.is_none() && (went_ahead || one.is_over_before(other.start))
    };
    let is_asked_twice = ours.decision.is_some() && theirs.decision.is_some();
    (ours.account == theirs.account || ours.account.is_empty() || theirs.account.is_empty())
        && (!is_asked_twice
            || fits(&ours.caller, &theirs.caller) && fits(&ours.called, &theirs.called))
        && !is_reused
        && !is_another(ours, theirs)
        && !is_another(theirs, ours)
}

/// Of two images, the one that ranks higher gives the call its decision and its price.
fn rank(call: &Call) -> impl Ord {
    let refusal = call.refusal().map(|refusal| refusal.reason == WITHDRAWN);
    let was_allowed = call.decision.is_some() && refusal != Some(false);
    let is_described = !call.account.is_empty() && call.called != Party::Unknown;
    (
        was_allowed,
        call.decision.is_some(),
        is_described,
        Reverse(call.heard_at),
        refusal,
        Reverse(call.max_seconds),
    )
}

/// `call`, with what is local to this site as it is in `ours`.
fn in_place_of<'a>(ours: &Call, call: Call<'a>, now: i64) -> Call<'a> {
    let has_expired = ours.has_expired && call.end.is_none() && call.lease_ends() <= now;
    Call {
        serial: ours.serial,
        is_scoped: ours.is_scoped,
        is_relayed: ours.is_relayed,
        has_expired,
        ..call
    }
}

impl Desk {
    /// Merges another site's image of a call. If the call is not known here, and began no later than
    /// `known_until`, it is one that is too old to be found again.
    pub(crate) fn absorb<'p>(
        &self,
        plan: &'p Plan,
        now: i64,
        theirs: &Call,
        known_until: i64,
        scratch: &mut Scratch<'p>,
    ) -> Result<()> {
        let Scratch { rating, facts, copies, .. } = scratch;
        self.journal.with(now, |ledger, counters| {
            let found = ledger.find(theirs.account, theirs.id, i64::MIN, copies)?;
            let same = found.iter().filter(|(_, ours)| is_same(ours, theirs));
            let same = same.min_by_key(|(_, ours)| {
                (ours.account != theirs.account, ours.heard_at.abs_diff(theirs.heard_at))
            });
            let mut call = Call { is_relayed: true, ..theirs.clone() };
            match same {
                None if theirs.heard_at <= known_until.min(plan.horizon(now)) => {
                    return Ok(());
                }
                None => enrol(ledger, &found, &mut call),
                Some((_, ours)) => {
                    let (first, second) =
                        if rank(theirs) >= rank(ours) { (theirs, ours) } else { (ours, theirs) };
                    let mut merged = first.clone();
                    if merged.refusal().is_none() {
                        merged.absorb(second);
                    }
                    if merged != *first {
                        rate(plan, Some(first), &mut merged, rating)?;
                    }
                    call = in_place_of(ours, merged, now);
                    if call == *ours {
                        return Ok(());
                    }
                    call.is_relayed = call == in_place_of(ours, theirs.clone(), now);
                }
            }
            // An event that has too many fields of its own for this site is still a call.
            if ledger.admit(&call.extras).is_err() {
                call.extras.clear();
            }
            ledger.put(now, same.map(|it| it.0), &call);
            apply(counters, plan, now, same.map(|it| &it.1), &call, facts);
            Ok(())
        })
    }

    /// Takes in an alert, a lifted hold or a top-up, unless it is known. Says whether it was news.
    pub(crate) fn hear(&self, plan: &Plan, now: i64, news: News) -> bool {
        self.journal.with(now, |ledger, counters| {
            news.into_note(plan, counters, now)
                .map(|note| record_note(ledger, counters, plan, now, note))
                .is_some()
        })
    }

    /// Lowers a balance to `most`, to allow for charges that are older than any call that was sent.
    pub(crate) fn cap_balance(&self, plan: &Plan, now: i64, account: &str, most: i64) {
        self.journal.with(now, |ledger, counters| {
            let excess = counters.purse(account).map_or(0, |purse| purse.balance) - most;
            if excess > 0 {
                record_note(
                    ledger,
                    counters,
                    plan,
                    now,
                    Note::Credit(account.into(), String::new(), Money(-excess)),
                );
            }
        });
    }

    /// Shortens or withdraws a call that nobody has been told of, by the money that `lacking` says is
    /// not there. Gives its image as it then is.
    pub(crate) fn cut(
        &self,
        plan: &Plan,
        now: i64,
        image: &[u8],
        lacking: impl Fn(&Counters, &str) -> i64,
        scratch: &mut Scratch,
    ) -> Result<Vec<u8>> {
        let (asked, Scratch { facts, copies, .. }) =
            (Call::read(image).expect("we wrote the image"), scratch);
        self.journal.with(now, |ledger, counters| {
            let found = ledger.find(asked.account, asked.id, i64::MIN, copies)?;
            let Some((old, before)) = found.iter().find(|(_, call)| call.serial == asked.serial)
            else {
                return Ok(image.into());
            };
            let lacking = lacking(counters, before.account);
            let Some(selling) = before.selling.filter(|_| lacking > 0 && before.is_live()) else {
                return Ok(image_of(before));
            };
            let max_seconds =
                selling.seconds_for(Money(owed(before).1 - lacking), before.max_seconds);
            let decision = if max_seconds == 0 {
                refusal(check::BALANCE, WITHDRAWN)
            } else {
                before.decision.clone()
            };
            let call = Call { max_seconds, decision, is_relayed: false, ..before.clone() };
            ledger.put(now, Some(*old), &call);
            apply(counters, plan, now, Some(before), &call, facts);
            Ok(image_of(&call))
        })
    }
}
