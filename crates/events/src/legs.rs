//! A call's tries at its carriers.
//!
//! Events may name a leg by its label, by its carrier, or not at all, and may come in any order. So
//! each is kept under the name that it gave, and the legs are put together only when they are read.

use smallvec::SmallVec;

use crate::Call;

/// One try at one carrier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the event's field, or the time of the event, of that name")]
pub struct Leg<'a> {
    pub label: &'a str,
    pub carrier: &'a str,
    pub cause: &'a str,
    pub start: Option<i64>,
    pub ringing: Option<i64>,
    pub answer: Option<i64>,
    pub failed: Option<i64>,
}

/// The earlier of two times, or the only one.
#[inline]
pub(crate) fn earlier(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a.into_iter().chain(b).min()
}

/// Gives text a value, unless it has one.
#[inline]
pub(crate) fn fill<'a>(text: &mut &'a str, value: &'a str) {
    *text = if text.is_empty() { value } else { text };
}

impl<'a> Leg<'a> {
    pub(crate) fn first_time(&self) -> Option<i64> {
        [self.start, self.ringing, self.answer, self.failed].into_iter().flatten().min()
    }

    pub(crate) fn is_named(&self) -> bool {
        !self.label.is_empty() || !self.carrier.is_empty()
    }

    /// Whether it failed without being answered.
    pub fn has_failed(&self) -> bool {
        self.failed.is_some() && self.answer.is_none()
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        if !self.is_named() || !other.is_named() {
            self.is_named() == other.is_named()
        } else if self.label.is_empty() || other.label.is_empty() {
            self.carrier == other.carrier
        } else {
            self.label == other.label
        }
    }

    /// A failure and then an answer are two tries. Gives the first, and leaves the second.
    #[inline]
    fn take_failure(&mut self) -> Option<Self> {
        let failed = self.failed.filter(|&failed| Some(failed) <= self.answer)?;
        let ringing = self.ringing.take_if(|ringing| *ringing <= failed);
        let failure = Self { answer: None, ringing, ..*self };
        *self = Self { answer: self.answer, ringing: self.ringing, ..Self::default() };
        Some(failure)
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        fill(&mut self.label, other.label);
        fill(&mut self.carrier, other.carrier);
        fill(&mut self.cause, other.cause);
        self.start = earlier(self.start, other.start);
        self.ringing = earlier(self.ringing, other.ringing);
        self.answer = earlier(self.answer, other.answer);
        self.failed = earlier(self.failed, other.failed);
    }
}

impl<'a> Call<'a> {
    /// The legs in the order in which they were tried, each with its start and, if we routed the
    /// call, its carrier. There is at least one, and the last has the call's own outcome.
    pub fn tried(&self) -> SmallVec<[Leg<'a>; 2]> {
        let mut legs = SmallVec::<[Leg; 2]>::new();
        self.legs.iter().filter(|leg| leg.is_named()).for_each(|leg| legs.push(*leg));
        let order = |leg: &Leg<'a>| {
            (
                leg.answer.is_some(),
                leg.failed.unwrap_or(i64::MAX),
                leg.first_time(),
                leg.carrier,
                leg.label,
            )
        };
        legs.sort_by_key(order);
        let mut unnamed = self.legs.iter().copied().find(|leg| !leg.is_named()).unwrap_or_default();
        if legs.last().is_none_or(|last| last.answer.is_none()) {
            unnamed.answer = self.answered_at();
        }
        let is_apart = |last: &Leg, unnamed: &Leg| {
            last.has_failed() && unnamed.answer.is_some()
                || last.answer.is_some() && unnamed.has_failed()
        };
        if let Some(failure) = unnamed.take_failure() {
            // It is the last leg's, unless that began only afterwards.
            let began =
                |last: &Leg| last.first_time().is_some_and(|time| Some(time) < failure.failed);
            match legs.last_mut() {
                Some(last) if last.has_failed() || began(last) && last.answer.is_none() => {
                    last.merge(&failure)
                }
                _ => legs.insert(legs.len().saturating_sub(1), failure),
            }
        }
        match legs.last_mut() {
            Some(last) if !is_apart(last, &unnamed) => last.merge(&unnamed),
            _ => legs.push(unnamed),
        }
        legs.sort_by_key(order);

        let mut start = self.began();
        for place in 0..legs.len() {
            let carrier = if legs[place].carrier.is_empty() {
                self.next_route(&legs)
            } else {
                legs[place].carrier
            };
            let leg = &mut legs[place];
            (leg.carrier, leg.start) =
                (carrier, leg.start.or(earlier(Some(start), leg.first_time())));
            start = leg.failed.unwrap_or(start);
        }
        if let Some(last) = legs.last_mut().filter(|last| {
            !self.cause.is_empty() && (last.cause.is_empty() || last.answer.is_some())
        }) {
            last.cause = self.cause;
        }
        legs
    }

    /// The whole call as one try, given the `last` that it [`tried`](Self::tried). A call may go on
    /// after a leg has failed, so only its end settles it.
    #[inline]
    pub fn whole(&self, last: &Leg<'a>) -> Leg<'a> {
        let cause = if self.cause.is_empty() { last.cause } else { self.cause };
        Leg { start: Some(self.began()), ringing: self.rang_at(), failed: None, cause, ..*last }
    }

    /// The first of the call's routes that none of `legs` has tried.
    pub fn next_route(&self, legs: &[Leg]) -> &'a str {
        let mut carriers = self.routes().iter().map(|route| route.carrier);
        carriers.find(|&carrier| legs.iter().all(|leg| leg.carrier != carrier)).unwrap_or_default()
    }
}
