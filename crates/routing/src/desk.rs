//! Where requests and events meet the journal. Each is one turn at it, so checking and reserving are one step.

mod deciding;
mod relayed;

use std::cmp::Reverse;
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, PoisonError};

use numdip_durable::Disk;
use numdip_events::{Call, Change, Event, Found, Journal, Kind, Ledger, Location, Party};
use numdip_rating::Money;

use crate::counters::Note;
use crate::decide::Trace;
use crate::facts::Facts;
use crate::offer::fault;
use crate::sharing::News;
use crate::{Alert, Block, Counters, Error, Plan, Result, check};

pub(crate) use self::deciding::{Judged, Proposal, image_of};

/// For how long a request that is sent again gets the same answer, though its call is over. It is
/// how long SIP goes on retransmitting.
const REPEAT_MS: i64 = 32_000;
/// The most calls of one account that are found by one id.
const MAX_REUSES: usize = 16;
/// The most alerts that wait to be posted.
const MAX_UNSENT: usize = 1000;

/// Each save makes a segment, so a list that keeps changing must not cause many.
const SAVES_APART_MS: i64 = 600_000;

/// What one thread reuses while a plan lasts.
#[derive(Default)]
pub struct Scratch<'p> {
    rating: numdip_rating::Scratch<'p>,
    facts: Facts,
    copies: Vec<u8>,
    pub(crate) trace: Trace,
    /// The record of the call, if it is being replayed. Only rules refuse such a call.
    pub(crate) recorded: Option<Call<'p>>,
}

/// An account's money.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Balance {
    /// Top-ups, less the prices of finished calls.
    pub balance: Money,
    /// What calls in progress may still cost.
    pub reserved: Money,
}

/// A store's calls and counters.
pub struct Desk {
    journal: Journal<Counters>,
    /// By a hash of the destination, the calls whose order of routes was changed.
    reordered: [AtomicU32; 256],
    unsent: Mutex<Vec<Alert>>,
    /// How the calls in the log were counted, and when the counters may next be saved if that changes.
    counting: Mutex<(u64, i64)>,
}

fn replay(plan: &Plan) -> impl FnMut(&mut Counters, i64, Change<Note>) {
    let mut facts = Facts::default();
    move |counters, time, change| match change {
        Change::Call(before, after) => apply(counters, plan, time, before, after, &mut facts),
        Change::Note(note) => counters.note(plan, time, note),
    }
}

#[inline]
fn apply(
    counters: &mut Counters,
    plan: &Plan,
    now: i64,
    before: Option<&Call>,
    after: &Call,
    facts: &mut Facts,
) {
    if !plan.groups.is_empty() {
        facts.describe(plan, counters.seed, after);
        counters.prefetch(plan, facts);
    }
    counters.apply(plan, now, before, after, facts);
}

impl Desk {
    /// Opens a store's calls to add to them. Only one process can.
    pub fn open(store: &Path, disk: Arc<dyn Disk>, plan: &Plan, now: i64) -> Result<Self> {
        Journal::open(store, disk, plan.horizon(now), &mut replay(plan))
            .map(|it| Self::of(it, plan))
    }

    /// Opens them as they stand. Nothing that is done is kept.
    pub fn read(store: &Path, plan: &Plan) -> Result<Self> {
        Journal::read(store, &mut replay(plan)).map(|it| Self::of(it, plan))
    }

    fn of(journal: Journal<Counters>, plan: &Plan) -> Self {
        let counting = Mutex::new((plan.counting, i64::MIN));
        Self {
            journal,
            reordered: [const { AtomicU32::new(0) }; 256],
            unsent: Mutex::default(),
            counting,
        }
    }

    /// The journal. Flush it before sending a decision, and sync it before acknowledging anything else.
    pub fn journal(&self) -> &Journal<Counters> {
        &self.journal
    }

    /// Records an event, and says whether it told us anything new.
    pub fn event<'p>(
        &self,
        plan: &'p Plan,
        now: i64,
        event: &Event,
        scratch: &mut Scratch<'p>,
    ) -> Result<bool> {
        let Scratch { rating, facts, copies, .. } = scratch;
        self.journal.with(now, |ledger, counters| {
            let found = ledger.find(event.account, event.id, plan.horizon(now), copies)?;
            let before = choose(&found, event)?;
            let fresh =
                || Call { heard_at: now, max_seconds: plan.max_seconds(), ..Call::default() };
            let (before, mut call) = match before.map(|(_, call)| (call, call.refusal())) {
                Some((call, None)) if !is_of_a_later_call(event, call) => (before, call.clone()),
                // We had no route, and the switch found one of its own.
                Some((call, Some(refusal)))
                    if refusal.rule == check::NO_ROUTE && event.shows_talk() =>
                {
                    let Call { account, caller, called, start, .. } = call.clone();
                    (None, Call { account, caller, called, start, ..fresh() })
                }
                // We have refused it, whatever the switch then did.
                Some((_, Some(_))) => return Ok(false),
                _ => (None, fresh()),
            };
            event.merge_into(&mut call, now)?;
            let (old, before) = (before.map(|it| it.0), before.map(|it| &it.1));
            if before == Some(&call) {
                return Ok(false);
            }
            ledger.admit(&event.extras)?;
            call.is_relayed = false;
            rate(plan, before, &mut call, rating)?;
            if before.is_none() {
                enrol(ledger, &found, &mut call);
            }
            ledger.put(now, old, &call);
            apply(counters, plan, now, before, &call, facts);
            Ok(true)
        })
    }

    fn note(
        &self,
        ledger: &mut Ledger,
        counters: &mut Counters,
        plan: &Plan,
        now: i64,
        note: Note,
    ) {
        if let (Note::Alert(_, _, alert), Some(_)) = (&note, plan.settings.webhook()) {
            let mut unsent = self.unsent.lock().unwrap_or_else(PoisonError::into_inner);
            let has_room = unsent.len() < MAX_UNSENT;
            unsent.extend(has_room.then(|| alert.clone()));
        }
        counters.own().into_iter().for_each(|mut own| own.tell(News::of(&note, counters, now)));
        record_note(ledger, counters, plan, now, note);
    }

    /// The alerts that have not been given out before, if there is a webhook.
    pub fn take_unsent(&self) -> Vec<Alert> {
        std::mem::take(&mut self.unsent.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Tops an account up, unless that has been done under the same id. Says which.
    pub fn credit(
        &self,
        plan: &Plan,
        now: i64,
        account: &str,
        id: &str,
        amount: Money,
    ) -> Result<bool> {
        self.journal.with(now, |ledger, counters| {
            match counters.purse(account).and_then(|purse| purse.credits.get(id)) {
                Some(&known) if known == amount => Ok(false),
                Some(known) => {
                    Err(Error::Refused(format!("that id was used for a top-up of {known}")))
                }
                None => {
                    self.note(
                        ledger,
                        counters,
                        plan,
                        now,
                        Note::Credit(account.into(), id.into(), amount),
                    );
                    Ok(true)
                }
            }
        })
    }

    /// An account's money.
    pub fn balance(&self, now: i64, account: &str) -> Balance {
        let of = |purse: &crate::counters::Purse| Balance {
            balance: Money(purse.balance),
            reserved: Money(purse.reserved),
        };
        self.journal.with(now, |_, counters| counters.purse(account).map(of).unwrap_or_default())
    }

    /// The counters as they stand, to be read at leisure.
    pub fn counters(&self, now: i64) -> Counters {
        self.journal.with(now, |_, counters| counters.clone())
    }

    /// How many counters there are. Unlike [`counters`](Self::counters), it shares no shard that a
    /// decision would then have to copy.
    pub fn count_of_tallies(&self, now: i64) -> usize {
        self.journal.with(now, |_, counters| counters.count_of_tallies())
    }

    /// The block that has an id, which is lifted if `lifts`.
    pub fn block(&self, plan: &Plan, now: i64, id: &str, lifts: bool) -> Option<Block> {
        self.journal.with(now, |ledger, counters| {
            let (key, alert) = counters.block(id, now).map(|(key, alert)| (key, alert.clone()))?;
            if lifts {
                self.note(ledger, counters, plan, now, Note::Lift(key, alert.rule.clone()));
            }
            Some(Block { id: id.into(), alert })
        })
    }

    /// The log is replayed under the plan of the day, so what another plan counted must be saved.
    fn save_if_counting_changed(&self, plan: &Plan, now: i64) {
        let mut last = self.counting.lock().unwrap_or_else(PoisonError::into_inner);
        if last.0 != plan.counting && now >= last.1 {
            *last = (plan.counting, now + SAVES_APART_MS);
            self.journal.checkpoint();
        }
    }

    /// Ends the leases that have run out.
    pub fn expire(&self, plan: &Plan, now: i64) -> Result<()> {
        let mut facts = Facts::default();
        self.journal.with(now, |_, counters| counters.follow(plan, now));
        self.save_if_counting_changed(plan, now);
        while self.journal.with(now, |ledger, counters| {
            ledger.expire(now, |before, after| {
                apply(counters, plan, now, Some(before), after, &mut facts)
            })
        })? {}
        Ok(())
    }
}

fn record_note(ledger: &mut Ledger, counters: &mut Counters, plan: &Plan, now: i64, note: Note) {
    ledger.note(now, &note);
    counters.note(plan, now, note);
}

/// Works out again what follows from a call's numbers and legs, if they have changed.
#[inline]
fn rate<'p>(
    plan: &'p Plan,
    before: Option<&Call>,
    call: &mut Call,
    scratch: &mut numdip_rating::Scratch<'p>,
) -> Result<()> {
    let is_new = before.is_none_or(|before| !before.is_alike(call));
    // A deck that was missing may be back.
    let lacks_price = call.needs_price && call.selling.is_none();
    if call.decision.is_none() && (is_new || lacks_price) {
        plan.describe(call, scratch).map_err(fault)?;
    }
    if is_new || call.buying.is_none() || before.is_none_or(|before| before.legs != call.legs) {
        plan.buy(call, scratch).map_err(fault)?;
    }
    Ok(())
}

/// The call that an event is about, if it is known.
#[inline]
fn choose<'f, 'a>(found: &'f Found<'a>, event: &Event) -> Result<Option<&'f (Location, Call<'a>)>> {
    let named = || found.iter().map(|(_, call)| call.account).filter(|account| !account.is_empty());
    if event.account.is_empty() && named().min() != named().max() {
        return Err(Error::Refused(
            "several accounts have a call with that id, so the event needs its account".into(),
        ));
    }
    let fits = found.iter().filter(|(_, call)| {
        event.account.is_empty() || call.account.is_empty() || call.account == event.account
    });
    let is_its = |call: &Call| {
        (
            call.account == event.account,
            event.called != Party::Unknown && call.called == event.called,
            call.refusal().is_none(),
            // An event from before a call's end is of that call, and not of a later one.
            call.end.filter(|&end| event.time.is_some_and(|time| time <= end)).map(Reverse),
        )
    };
    Ok(fits.max_by_key(|(_, call)| is_its(call)))
}

/// Whether an event starts another call, under the id of one that is over.
#[inline]
fn is_of_a_later_call(event: &Event, known: &Call) -> bool {
    let is_of_a_leg = !event.leg.is_empty() || !event.carrier.is_empty();
    event.kind == Some(Kind::Start) && !is_of_a_leg && known.is_over_before(event.time)
}

/// Gives a new call its place among those that were `found` by its id.
#[inline]
fn enrol(ledger: &mut Ledger, found: &Found, call: &mut Call) {
    call.serial = ledger.next_serial();
    call.is_scoped =
        found.iter().filter(|(_, known)| !known.is_scoped && known.account != call.account).count()
            >= 2;
    let mut own = found.iter().filter(|(_, known)| known.account == call.account);
    if let Some((location, oldest)) = own.next().filter(|_| own.count() >= MAX_REUSES - 1) {
        ledger.forget(*location, oldest);
    }
}
