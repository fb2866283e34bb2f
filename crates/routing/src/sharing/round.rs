//! Decides on a batch of requests, with one trip to the reserver for them all.
//!
//! ```text
//! judge ─► reserve ─► granted: record ─► within the site's share of the money? ─► answer
//!   ▲         │                                   └─ no: once the others have heard, or cut short
//!   └─ denied: again, knowing what was unseen
//! ```

use std::collections::BTreeMap;

use numdip_events::Call;

use super::own::{Spending, Stance};
use super::{CLAIMS_KEPT_MS, Claim, Site, Standing};
use crate::counters::Purse;
use crate::desk::{Judged, Proposal, image_of};
use crate::offer::refusal;
use crate::{Counters, Plan, Request, Result, Scratch, check};

/// A request that is waiting for its decision. `reply` is the caller's own.
pub struct Asked<R> {
    words: [String; 4],
    /// When it must have been answered.
    pub deadline: i64,
    unseen: Vec<(u64, i64)>,
    reply: R,
}

impl<R> Asked<R> {
    /// A request that is no dry run, and is not to an emergency number.
    pub fn new(request: &Request, deadline: i64, reply: R) -> Self {
        let words =
            [request.id, request.account, request.caller, request.called].map(str::to_owned);
        Self { words, deadline, unseen: Vec::new(), reply }
    }

    fn request(&self) -> Request<'_> {
        let [id, account, caller, called] = &self.words;
        Request { id, account, caller, called, dry_run: false }
    }
}

/// A call that has its decision.
pub struct Decided {
    image: Vec<u8>,
    /// It was not held to the limits of all sites together.
    pub is_degraded: bool,
}

impl Decided {
    /// The call.
    pub fn call(&self) -> Call<'_> {
        Call::read(&self.image).expect("we wrote the image")
    }
}

/// The requests that have not been answered.
pub struct Pending<R> {
    /// Those that wait for the next round.
    pub asked: Vec<Asked<R>>,
    /// Prepaid calls that wait for the other sites to hear of them.
    unheard: Vec<(Asked<R>, Decided)>,
    /// Those that have their answers, which may be given once the journal has been flushed.
    pub answers: Vec<(R, Result<Decided>)>,
}

impl<R> Default for Pending<R> {
    fn default() -> Self {
        Self { asked: Vec::new(), unheard: Vec::new(), answers: Vec::new() }
    }
}

impl<R> Pending<R> {
    /// When the first of the calls that wait to be heard of must be answered.
    pub fn deadline(&self) -> Option<i64> {
        self.unheard.iter().map(|(asked, _)| asked.deadline).min()
    }
}

/// Some calls' claims on one account's counters, or on those that span accounts. Each call's are
/// granted all together or not at all, in order.
pub struct Reservation {
    /// The account, unless they span accounts.
    pub account: Option<String>,
    /// Each call's claims.
    pub calls: Vec<Vec<Claim>>,
    /// The place of each call in its round.
    places: Vec<usize>,
}

/// Why one call of a [`Reservation`] was not granted.
#[derive(Clone, Copy, Debug)]
pub struct Denial {
    /// The place of the call, and that of the claim that had no room.
    pub place: [usize; 2],
    /// What other sites have reserved on that counter, unseen.
    pub unseen: i64,
}

/// Requests that have been judged, and what must be reserved for them.
pub struct Round<R> {
    proposed: Vec<(Asked<R>, Proposal)>,
    /// The ticket that its claims go under.
    pub ticket: u64,
    /// This site's claims under earlier tickets than this need not be kept.
    pub oldest_ticket: u64,
    /// For each other site, in order, the last ticket whose claims we have seen.
    pub seen: Vec<(u64, u64)>,
    /// What to reserve. They are independent of each other.
    pub reservations: Vec<Reservation>,
}

impl<R> Round<R> {
    /// When the first of its requests must have been answered.
    pub fn deadline(&self) -> i64 {
        self.proposed.iter().map(|(asked, _)| asked.deadline).min().unwrap_or(0)
    }
}

impl Site<'_> {
    fn spending(&self, now: i64) -> Spending {
        match self.standing {
            _ if self.shared.refuses() => Spending::All,
            _ if now - self.reached_at > self.shared.forget_after_ms() => Spending::Nothing,
            Standing::Joined if self.silent(now) == 0 => Spending::All,
            _ => Spending::Share,
        }
    }

    /// Judges the requests that wait. Those that need nothing reserved are decided at once. Only one
    /// round may be out at a time.
    pub fn begin<R>(
        &mut self,
        plan: &Plan,
        now: i64,
        pending: &mut Pending<R>,
    ) -> Option<Round<R>> {
        let (sites, spending, mut scratch) =
            (self.count() as i64, self.spending(now), Scratch::default());
        let (mut proposed, mut reservations) = (Vec::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
        for asked in std::mem::take(&mut pending.asked) {
            let is_alone = self.standing == Standing::CutOff || now >= asked.deadline;
            let stance = Stance { sites, unseen: &asked.unseen, spending };
            let image = match self.desk.propose(plan, now, &asked.request(), stance, &mut scratch) {
                Ok(Judged::New(proposal)) if is_alone && self.shared.refuses() => {
                    Ok(refused(&proposal.image))
                }
                Ok(Judged::New(proposal)) if is_alone || proposal.claims.is_empty() => {
                    self.desk.commit(plan, now, proposal, &mut scratch)
                }
                Ok(Judged::New(proposal)) => {
                    for account in [Some(&asked.words[1]), None] {
                        let claims = Vec::from_iter(
                            proposal
                                .claims
                                .iter()
                                .copied()
                                .filter(|it| it.spans == account.is_none()),
                        );
                        if !claims.is_empty() {
                            let (calls, places) = reservations.entry(account.cloned()).or_default();
                            calls.push(claims);
                            places.push(proposed.len());
                        }
                    }
                    proposed.push((asked, proposal));
                    continue;
                }
                Ok(Judged::Repeat(image)) => Ok(image),
                Err(error) => Err(error),
            };
            self.conclude(now, asked, image, is_alone, pending);
        }
        (!proposed.is_empty()).then(|| {
            self.ticket = (self.ticket + 1).max(now as u64 * 1000);
            let reservations = reservations
                .into_iter()
                .map(|(account, (calls, places))| Reservation { account, calls, places });
            Round {
                proposed,
                ticket: self.ticket,
                oldest_ticket: self.ticket - CLAIMS_KEPT_MS as u64 * 1000,
                seen: self.peers.iter().map(|(&id, peer)| (id, peer.seen)).collect(),
                reservations: reservations.collect(),
            }
        })
    }

    /// Ends a round, with what was denied of each reservation, or with nothing if the reserver did not say.
    pub fn finish<R>(
        &mut self,
        plan: &Plan,
        now: i64,
        round: Round<R>,
        denials: Option<Vec<Vec<Denial>>>,
        pending: &mut Pending<R>,
    ) {
        let Round { mut proposed, reservations, ticket, .. } = round;
        let (mut is_granted, mut scratch) =
            (vec![denials.is_some(); proposed.len()], Scratch::default());
        for (reservation, denials) in reservations.iter().zip(denials.iter().flatten()) {
            for &Denial { place: [call, claim], unseen } in denials {
                let (place, counter) =
                    (reservation.places[call], reservation.calls[call][claim].counter);
                is_granted[place] = false;
                proposed[place].0.unseen.insert(0, (counter, unseen));
            }
        }
        let mut again = Vec::new();
        for ((asked, proposal), is_granted) in proposed.into_iter().zip(is_granted) {
            match is_granted {
                true => self.conclude(
                    now,
                    asked,
                    self.desk.commit(plan, now, proposal, &mut scratch),
                    false,
                    pending,
                ),
                false => again.push(asked),
            }
        }
        pending.asked.splice(..0, again);
        self.settled = ticket;
        denials.is_none().then(|| self.lost());
    }

    fn conclude<R>(
        &mut self,
        now: i64,
        asked: Asked<R>,
        image: Result<Vec<u8>>,
        is_alone: bool,
        pending: &mut Pending<R>,
    ) {
        let decided = image.map(|image| Decided {
            image,
            is_degraded: is_alone || self.standing != Standing::Joined,
        });
        let is_beyond_share = |call: &Call| {
            self.desk.journal().with(now, |_, counters| {
                let is_short = |own: &super::Own| {
                    own.share_left(counters, call.account, self.count() as i64) < 0
                };
                counters.own().is_some_and(|own| own.is_unconfirmed(call.serial) && is_short(&own))
            })
        };
        let must_wait = |call: Call| {
            call.is_prepaid && call.is_live() && !self.shared.refuses() && is_beyond_share(&call)
        };
        match decided {
            Ok(decided) if must_wait(decided.call()) => {
                self.writer.wants_reply = true;
                pending.unheard.push((asked, decided));
            }
            decided => pending.answers.push((asked.reply, decided)),
        }
    }

    /// Answers the prepaid calls that the others have now heard of, or that can wait no longer.
    pub fn settle<R>(&self, plan: &Plan, now: i64, pending: &mut Pending<R>) {
        let (sites, mut scratch, can_wait) =
            (self.count() as i64, Scratch::default(), self.spending(now) == Spending::All);
        // The latest are cut first, so that the earliest keep what they were given.
        for (asked, decided) in std::mem::take(&mut pending.unheard).into_iter().rev() {
            let serial = decided.call().serial;
            let is_heard = !self.with_own(now, |own| own.is_unconfirmed(serial));
            if !is_heard && can_wait && now < asked.deadline {
                pending.unheard.insert(0, (asked, decided));
                continue;
            }
            let lacking =
                |counters: &Counters, account: &str| match counters.own().filter(|_| !is_heard) {
                    Some(own) => -own.share_left(counters, account, sites),
                    None => -counters.purse(account).map_or(0, Purse::available),
                };
            let image = self.desk.cut(plan, now, &decided.image, lacking, &mut scratch);
            pending.answers.push((
                asked.reply,
                image.map(|image| Decided { image, is_degraded: decided.is_degraded || !is_heard }),
            ));
        }
    }
}

/// It is not recorded, so that the switch can try another site with the same id.
fn refused(image: &[u8]) -> Vec<u8> {
    let decision = refusal(check::CUT_OFF, "this site cannot reach the others");
    image_of(&Call { decision, ..Call::read(image).unwrap_or_default() })
}
