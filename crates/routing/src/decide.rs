//! The part of a decision that reads the counters: rules, full carriers, the order of routes, and the balance.

mod elsewhere;
mod measure;
mod order;
mod trace;

use numdip_events::{Call, Decision};
use numdip_rating::{Money, Tariff};

pub use self::elsewhere::Claim;
pub(crate) use self::elsewhere::Elsewhere;
use self::elsewhere::counter_of;
use self::measure::{Reading, quality};
pub use self::trace::Step;
pub(crate) use self::trace::Trace;
use crate::counters::{Note, Purse};
use crate::facts::Facts;
use crate::offer::{Candidate, refusal};
use crate::plan::Placed;
use crate::rules::{Action, Rule};
use crate::tally::Tally;
use crate::{Alert, Counters, Plan, check};

/// The name of the carrier that is being judged, and what it would charge.
type Quote<'a> = (&'a str, Option<Tariff>);

fn step(rule: &Rule, carrier: Option<Quote>, result: &'static str, why: String) -> Step {
    Step { rule: rule.name.clone(), carrier: carrier.map_or("", |it| it.0).into(), result, why }
}

/// What the counters have of a call already, since the switch told us of it before it asked.
#[derive(Clone, Copy)]
pub(crate) struct Told {
    pub(crate) began: i64,
    pub(crate) reserved: i64,
}

/// One decision in the making.
pub(crate) struct Judging<'a, 's> {
    pub(crate) plan: &'a Plan,
    pub(crate) counters: &'s Counters,
    pub(crate) now: i64,
    pub(crate) facts: &'s mut Facts,
    pub(crate) trace: &'s mut Trace,
    /// The alerts to raise, if the decision is for real.
    pub(crate) notes: Vec<Note>,
    /// Counts the calls to this destination whose order was changed, if the decision is for real.
    pub(crate) reordered: Option<u32>,
    pub(crate) is_lenient: bool,
    pub(crate) told: Option<Told>,
    pub(crate) elsewhere: Option<Elsewhere<'s>>,
}

/// The key of a group's counter for a call, and the counter if it has counted any.
type Counter<'s> = Option<(u64, Option<&'s Tally>)>;

impl<'a, 's> Judging<'a, 's> {
    /// The judging of a call by this site alone.
    #[inline]
    pub(crate) fn new(
        plan: &'a Plan,
        counters: &'s Counters,
        now: i64,
        facts: &'s mut Facts,
        trace: &'s mut Trace,
    ) -> Self {
        Self {
            plan,
            counters,
            now,
            facts,
            trace,
            notes: Vec::new(),
            reordered: None,
            is_lenient: false,
            told: None,
            elsewhere: None,
        }
    }

    /// Gives the call its decision.
    pub(crate) fn decide(&mut self, call: &mut Call<'a>, mut candidates: Vec<Candidate<'a>>) {
        let (plan, mut refused, mut only) = (self.plan, None, None);
        let mut counters =
            Vec::from_iter((0..plan.groups.len()).map(|group| self.counter(group, false)));
        for placed in &plan.rules[0] {
            let Some((rule, reason)) = self.judge(placed, counters[placed.group], call, None)
            else {
                continue;
            };
            match rule.action {
                Action::Block => refused = refused.or(refusal(&rule.name, reason)),
                Action::Demote => candidates.iter_mut().for_each(|it| {
                    it.is_demoted |= rule.carriers.iter().any(|name| name == it.name)
                }),
                Action::Route => only = only.or(Some(rule)),
                Action::Report => {}
            }
        }
        if refused.is_some() && !matches!(self.trace, Trace::All(_)) {
            call.decision = refused;
            return;
        }

        let (mut blocked, mut scores) = (None, Vec::new());
        let reads_counters =
            !plan.rules[1].is_empty() || plan.channels.is_some() || !plan.quality.is_empty();
        candidates.retain_mut(|candidate| {
            let mut why = match only {
                Some(rule) if !rule.carriers.iter().any(|name| name == candidate.name) => {
                    Some("a rule routes the call elsewhere")
                }
                None if !candidate.is_allowed => Some("the account may not use it"),
                _ => None,
            };
            if why.is_none() && reads_counters {
                why = self.judge_carrier(candidate, call, &mut counters, &mut blocked, &mut scores);
            }
            why.inspect(|why| self.trace.all(|| Step::carrier(candidate.name, "dropped", why)))
                .is_none()
        });
        let routes = self.order(&candidates, &scores);

        if let Some(selling) = call.selling.filter(|_| call.is_prepaid && !self.is_lenient) {
            let known = self.counters.purse(call.account).map_or(0, Purse::available)
                + self.told.map_or(0, |told| told.reserved);
            let available = self.elsewhere.as_ref().map_or(known, |it| it.money(known));
            call.max_seconds = selling.seconds_for(Money(available), call.max_seconds);
            self.elsewhere
                .iter_mut()
                .for_each(|it| it.claim_money(known, selling.charge(call.allowed_ms()).0));
            if call.max_seconds == 0 {
                refused = refused.or(refusal(
                    check::BALANCE,
                    format!(
                        "the available balance of {} does not cover the call",
                        Money(available)
                    ),
                ));
            }
        }
        if routes.is_empty() {
            refused =
                refused.or(blocked).or(refusal(check::NO_ROUTE, "no carrier can take the call")
                    .filter(|_| !self.is_lenient));
        }
        call.decision = refused.or(Some(Decision { refusal: None, routes }));
    }

    #[inline]
    fn counter(&mut self, group: usize, of_legs: bool) -> Counter<'s> {
        let key = (self.plan.groups[group].is_of_legs == of_legs)
            .then(|| self.facts.key(self.plan, group))??;
        Some((key, self.counters.tally(key)))
    }

    /// Says why a carrier cannot take the call, if it cannot. Otherwise its score is added to `scores`.
    fn judge_carrier(
        &mut self,
        candidate: &mut Candidate,
        call: &Call,
        counters: &mut [Counter<'s>],
        blocked: &mut Option<Decision<'a>>,
        scores: &mut Vec<(f64, bool)>,
    ) -> Option<&'static str> {
        let (plan, mut why) = (self.plan, None);
        self.facts.set_carrier(plan, candidate.name);
        for group in (0..plan.groups.len()).filter(|&group| plan.groups[group].is_of_legs) {
            counters[group] = self.counter(group, true);
        }
        for placed in &plan.rules[1] {
            let Some((rule, reason)) = self.judge(
                placed,
                counters[placed.group],
                call,
                Some((candidate.name, candidate.tariff)),
            ) else {
                continue;
            };
            candidate.is_demoted |= rule.action == Action::Demote;
            if rule.action == Action::Block {
                (why, *blocked) =
                    (Some("a rule blocks it"), blocked.take().or(refusal(&rule.name, reason)));
            }
        }
        let tally = |group: usize| counters[group].as_ref().and_then(|counter| counter.1);
        if let Some((group, most)) = plan.channels.zip(candidate.carrier.channels) {
            let key = counters[group].as_ref().map_or(0, |counter| counter.0);
            why = why.or(self.is_full(group, key, tally(group), most).then_some("it is full"));
        }
        if why.is_none() && !plan.quality.is_empty() {
            scores.push(quality(
                plan.quality.iter().map(|&group| tally(group)),
                &plan.settings.routing,
                self.now,
            ));
        }
        why
    }

    /// Whether one more call would take a carrier past its `most` channels.
    #[inline]
    fn is_full(&mut self, group: usize, key: u64, tally: Option<&Tally>, most: i64) -> bool {
        let with_this = |tally: Option<&Tally>| tally.map_or(0, |tally| tally.gauge.channels) + 1;
        let Some(elsewhere) = &mut self.elsewhere else { return with_this(tally) > most };
        let group = &self.plan.groups[group];
        let busy = with_this(tally) + elsewhere.unseen_on(counter_of(group, self.facts));
        elsewhere.claim(group, self.facts, most - busy);
        let shared = |own: &Counters| {
            elsewhere.with_shares(busy as f64, with_this(own.tally(key)) as f64) as i64
        };
        elsewhere.own.map_or(busy, shared) > most
    }

    /// Gives a rule and why it acts, if it does.
    #[inline(always)]
    fn judge(
        &mut self,
        placed: &Placed,
        counter: Counter<'s>,
        call: &Call,
        carrier: Option<Quote>,
    ) -> Option<(&'a Rule, String)> {
        let is_plain = !matches!(self.trace, Trace::All(_)) && self.elsewhere.is_none();
        let passes = match (counter, &placed.first_test) {
            _ if !is_plain => false,
            (None, _) => true,
            (Some((_, tally)), Some(test)) if tally.is_none_or(|it| it.marks().is_empty()) => {
                !self.reading(placed, tally, call, carrier).holds(test)
            }
            _ => false,
        };
        if passes {
            return None;
        }
        let rule = &self.plan.settings.rules[placed.rule];
        self.judge_fully(rule, placed, counter, call, carrier).map(|reason| (rule, reason))
    }

    #[inline(always)]
    fn reading<'r>(
        &self,
        placed: &'r Placed,
        tally: Option<&'r Tally>,
        call: &'r Call,
        carrier: Option<Quote>,
    ) -> Reading<'r>
    where
        'a: 'r,
        's: 'r,
    {
        let (&Self { plan, counters, now, .. }, buying) = (self, carrier.and_then(|it| it.1));
        let told = self.told.filter(|_| carrier.is_none() && tally.is_some());
        Reading { plan, counters, placed, tally, call, buying, now, told, unseen: 0 }
    }

    #[inline(never)]
    fn judge_fully(
        &mut self,
        rule: &Rule,
        placed: &Placed,
        counter: Counter<'s>,
        call: &Call,
        carrier: Option<Quote>,
    ) -> Option<String> {
        let step = |result, why| step(rule, carrier, result, why);
        let Some((key, tally)) = counter else {
            self.trace.all(|| step("skipped", "it does not apply to the call".into()));
            return None;
        };
        let (mut reading, marks) =
            (self.reading(placed, tally, call, carrier), tally.map_or(&[][..], Tally::marks));
        if let Some(elsewhere) = self.elsewhere.as_ref().filter(|it| !it.unseen.is_empty()) {
            reading.unseen = elsewhere
                .unseen_on(counter_of(&self.plan.groups[reading.placed.group], self.facts));
        }
        let mark =
            marks.iter().find(|mark| mark.quiet_until > self.now && rule.raised(&mark.alert));
        let reason = match mark.and_then(|mark| Some((mark.alert.until?, &mark.alert.reason))) {
            Some((until, reason)) => {
                format!("held until {}: {reason}", numdip_records::time::rfc3339(until))
            }
            None if rule.tests.iter().all(|test| reading.holds(test)) => reading.describe(),
            None => {
                self.trace.all(|| step("passed", reading.describe()));
                // The limit itself has not been passed, so this raises no alert and holds nothing.
                let elsewhere = self.elsewhere.as_mut().filter(|_| rule.action == Action::Block)?;
                return elsewhere.weigh(rule, key, &reading, self.facts);
            }
        };
        if mark.is_none() {
            self.raise(rule, reading.placed.group, key, reading.call, &reason);
        }
        if let Trace::Actions(steps) | Trace::All(steps) = self.trace {
            steps.push(step(
                ["blocked", "reported", "demoted", "routed"][rule.action as usize],
                reason.clone(),
            ));
        }
        Some(reason)
    }

    #[cold]
    fn raise(&mut self, rule: &Rule, group: usize, key: u64, call: &Call, reason: &str) {
        if self.notes.iter().any(|note| matches!(note, Note::Alert(known, _, alert) if *known == key && alert.rule == rule.name)) {
            return;
        }
        let per = rule
            .per
            .iter()
            .map(|&it| (it.name().into(), String::from_utf8_lossy(self.facts.text(it)).into()))
            .collect();
        let (time, until) = (self.now, rule.hold_ms.map(|hold_ms| self.now + hold_ms));
        let alert = Alert {
            time,
            rule: rule.name.clone(),
            action: rule.action,
            account: call.account.into(),
            per,
            reason: reason.into(),
            until,
        };
        self.notes.push(Note::Alert(key, self.facts.owner(self.plan, group), alert));
    }
}
