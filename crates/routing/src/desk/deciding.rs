//! A request's turn at the journal. With other sites it takes two: one to judge, and one to record
//! the decision once its claims have been reserved.

use std::sync::atomic::Ordering;

use numdip_events::{Call, Found, Ledger, Location};
use xxhash_rust::xxh3::xxh3_64;

use super::{Desk, REPEAT_MS, Scratch, enrol};
use crate::counters::{Note, owed};
use crate::decide::{Claim, Elsewhere, Judging, Told, Trace};
use crate::facts::Facts;
use crate::offer::Offer;
use crate::sharing::Stance;
use crate::{Counters, Plan, Request, Result};

/// A decision that is not yet recorded.
pub(crate) struct Proposal {
    pub(crate) image: Vec<u8>,
    notes: Vec<Note>,
    /// What must be reserved first.
    pub(crate) claims: Vec<Claim>,
}

/// What came of judging a request.
pub(crate) enum Judged {
    /// The image of the call, which had its decision already.
    Repeat(Vec<u8>),
    New(Proposal),
}

type Known<'f, 'a> = &'f (Location, Call<'a>);

/// A turn at the journal.
struct Turn<'t> {
    ledger: &'t mut Ledger,
    counters: &'t mut Counters,
    plan: &'t Plan,
    now: i64,
}

/// The recent calls that have the id of `call`.
#[inline]
fn namesakes<'a>(
    ledger: &Ledger,
    plan: &Plan,
    now: i64,
    call: &Call,
    copies: &'a mut Vec<u8>,
) -> Result<Found<'a>> {
    ledger.find(call.account, call.id, plan.horizon(now), copies)
}

/// The call that a request repeats, as an error; or else one that the switch told us of before asking.
#[inline]
fn earlier<'f, 'a>(
    found: &'f Found<'a>,
    call: &Call,
    now: i64,
) -> std::result::Result<Option<Known<'f, 'a>>, &'f Call<'a>> {
    let is_it = |known: &Call| {
        (known.account, &known.caller, &known.called) == (call.account, &call.caller, &call.called)
    };
    match found.iter().rfind(|(_, known)| is_it(known)) {
        Some((_, known))
            if known.decision.is_some()
                && (known.is_live() || now - known.heard_at < REPEAT_MS) =>
        {
            Err(known)
        }
        same => Ok(same.filter(|(_, known)| known.decision.is_none() && known.is_live())),
    }
}

/// Adds what the switch told us of a call before it asked. Its LRN stays the one that it is rated by.
fn take_in<'a>(call: &mut Call<'a>, told: &Call<'a>) {
    let lrn = std::mem::take(&mut call.lrn);
    call.absorb(told);
    call.lrn = lrn;
}

pub(crate) fn image_of(call: &Call) -> Vec<u8> {
    let mut image = Vec::with_capacity(256);
    call.write_to(&mut image);
    image
}

impl Desk {
    /// Decides on a call and, unless that is a dry run, reserves what it needs. `answer` is given the
    /// call with its decision.
    pub fn route<'p, T>(
        &self,
        plan: &'p Plan,
        now: i64,
        request: &Request,
        scratch: &mut Scratch<'p>,
        answer: impl FnOnce(&Call) -> T,
    ) -> Result<T> {
        let Scratch { rating, facts, copies, trace, recorded } = scratch;
        let mut offer = plan.offer(request, now, recorded.as_ref(), rating, trace)?;
        let repeated = self.journal.with(now, |ledger, counters| {
            let found = namesakes(ledger, plan, now, &offer.call, copies)?;
            let told = match earlier(&found, &offer.call, now) {
                Err(known) if !request.dry_run => return Ok(Some(known.clone())),
                told => told.unwrap_or_default(),
            };
            let judging = Judging {
                is_lenient: recorded.is_some(),
                ..Judging::new(plan, counters, now, facts, trace)
            };
            let (notes, _) = self.judge(judging, &mut offer, told, !request.dry_run);
            if !request.dry_run {
                self.record(
                    Turn { ledger, counters, plan, now },
                    (&found, told),
                    &mut offer.call,
                    notes,
                    facts,
                );
            }
            Result::Ok(None)
        })?;
        Ok(answer(repeated.as_ref().unwrap_or(&offer.call)))
    }

    /// The decision on a dry run as JSON, with its `steps`: each rule, each carrier, and why.
    pub fn explain(&self, plan: &Plan, now: i64, request: &Request) -> Result<serde_json::Value> {
        let (mut json, mut scratch) =
            (Vec::new(), Scratch { trace: Trace::All(Vec::new()), ..Scratch::default() });
        let request = Request { dry_run: true, ..*request };
        self.route(plan, now, &request, &mut scratch, |call| plan.write_json(call, &mut json))?;
        let mut decision: serde_json::Value =
            serde_json::from_slice(&json).expect("we wrote the JSON");
        decision["steps"] = serde_json::json!(scratch.trace.into_steps());
        Ok(decision)
    }

    #[inline]
    fn judge<'a, 's>(
        &self,
        mut judging: Judging<'a, 's>,
        offer: &mut Offer<'a>,
        told: Option<Known<'_, 'a>>,
        is_real: bool,
    ) -> (Vec<Note>, Option<Elsewhere<'s>>) {
        let (plan, counters, call) = (judging.plan, judging.counters, &mut offer.call);
        if let Some((_, told)) = told {
            take_in(call, told);
            judging.told = Some(Told { began: told.began(), reserved: owed(told).1 });
        }
        judging.facts.describe(plan, counters.seed, call);
        counters.prefetch(plan, judging.facts);
        if call.decision.is_none() {
            let place = &self.reordered[xxh3_64(call.destination.as_bytes()) as u8 as usize];
            judging.reordered = is_real.then(|| place.load(Ordering::Relaxed));
            judging.decide(call, std::mem::take(&mut offer.candidates));
            judging.reordered.inspect(|&count| place.store(count, Ordering::Relaxed));
        }
        (judging.notes, judging.elsewhere)
    }

    /// The call must have taken in what we were `told` of it, and `facts` must describe it.
    #[inline]
    fn record<'a>(
        &self,
        Turn { ledger, counters, plan, now }: Turn,
        (found, told): (&Found, Option<Known<'_, 'a>>),
        call: &mut Call<'a>,
        notes: Vec<Note>,
        facts: &mut Facts,
    ) {
        notes.into_iter().for_each(|note| self.note(ledger, counters, plan, now, note));
        match told {
            // A call that is up stays on the books, whatever we now say of it.
            Some((_, known)) if call.refusal().is_some() && known.answered_at().is_some() => return,
            Some((_, known)) => (call.serial, call.is_scoped) = (known.serial, known.is_scoped),
            None => enrol(ledger, found, call),
        }
        ledger.put(now, told.map(|it| it.0), call);
        counters.apply(plan, now, told.map(|it| &it.1), call, facts);
    }

    /// Judges a request beside other sites, and records nothing.
    pub(crate) fn propose<'p>(
        &self,
        plan: &'p Plan,
        now: i64,
        request: &Request,
        stance: Stance,
        scratch: &mut Scratch<'p>,
    ) -> Result<Judged> {
        let Scratch { rating, facts, copies, trace, .. } = scratch;
        let mut offer = plan.offer(request, now, None, rating, trace)?;
        self.journal.with(now, |ledger, counters| {
            let found = namesakes(ledger, plan, now, &offer.call, copies)?;
            let told = match earlier(&found, &offer.call, now) {
                Ok(told) => told,
                Err(known) => return Ok(Judged::Repeat(image_of(known))),
            };
            let own = counters.own();
            let elsewhere =
                own.as_ref().map(|own| own.elsewhere(stance, counters, offer.call.account));
            let judging = Judging { elsewhere, ..Judging::new(plan, counters, now, facts, trace) };
            let (notes, elsewhere) = self.judge(judging, &mut offer, told, true);
            let claims = elsewhere
                .filter(|_| offer.call.is_live())
                .map(|it| it.into_claims(offer.call.routes()));
            Ok(Judged::New(Proposal {
                image: image_of(&offer.call),
                notes,
                claims: claims.unwrap_or_default(),
            }))
        })
    }

    /// Records a proposal, unless its request has been decided meanwhile. Gives the call's image.
    pub(crate) fn commit(
        &self,
        plan: &Plan,
        now: i64,
        Proposal { image, notes, .. }: Proposal,
        scratch: &mut Scratch,
    ) -> Result<Vec<u8>> {
        let (mut call, Scratch { facts, copies, .. }) =
            (Call::read(&image).expect("we wrote the image"), scratch);
        self.journal.with(now, |ledger, counters| {
            let found = namesakes(ledger, plan, now, &call, copies)?;
            let told = match earlier(&found, &call, now) {
                Ok(told) => told,
                Err(known) => return Ok(image_of(known)),
            };
            told.inspect(|(_, told)| take_in(&mut call, told));
            facts.describe(plan, counters.seed, &call);
            let at = ledger.end();
            self.record(
                Turn { ledger, counters, plan, now },
                (&found, told),
                &mut call,
                notes,
                facts,
            );
            counters.own().into_iter().for_each(|mut own| own.admit(plan, at, &call));
            Ok(image_of(&call))
        })
    }
}
