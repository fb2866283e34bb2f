//! All that is known of one call, and what follows from that.

use std::borrow::Cow;

use numdip_number::{Number, Reader};
use numdip_rating::{Jurisdiction, Money, Tariff};

use crate::Leg;

/// How long a call that has not been answered holds its channel.
pub const SETUP_MS: i64 = 120_000;

/// A caller, a number called, or a routing number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Party<'a> {
    /// None was given.
    #[default]
    Unknown,
    /// The digits of a phone number.
    Number(u64),
    /// Anything else, such as `anonymous` or `911`.
    Text(Cow<'a, str>),
}

impl<'a> Party<'a> {
    /// Reads any spelling.
    #[inline]
    pub fn read(text: &'a str, reader: &Reader) -> Self {
        if text.is_empty() {
            return Self::Unknown;
        }
        let as_dialled =
            |_| Self::Text(String::from_utf8_lossy(numdip_number::dialled(text.as_bytes())));
        reader.read(text.as_bytes()).map_or_else(as_dialled, |number| Self::Number(number.digits()))
    }

    /// The phone number, if it is one.
    #[inline]
    pub fn number(&self) -> Option<Number> {
        if let Self::Number(digits) = *self { Number::from_digits(digits) } else { None }
    }

    /// Appends a number with its `+`, and anything else as it is.
    pub fn write_to(&self, out: &mut Vec<u8>) {
        match self {
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            _ => self.number().into_iter().for_each(|number| number.write_to(out)),
        }
    }
}

impl std::fmt::Display for Party<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = Vec::new();
        self.write_to(&mut text);
        out.pad(&String::from_utf8_lossy(&text))
    }
}

/// A carrier that a call may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route<'a> {
    /// Its name.
    pub carrier: &'a str,
    /// What it charges. An emergency call needs none.
    pub tariff: Option<Tariff>,
}

/// Why a call may not go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal<'a> {
    /// The rule, or the built-in check.
    pub rule: &'a str,
    /// What it found.
    pub reason: Cow<'a, str>,
}

/// The answer to a request for routes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision<'a> {
    /// Why not, if the call is refused.
    pub refusal: Option<Refusal<'a>>,
    /// The carriers to try, in order.
    pub routes: Vec<Route<'a>>,
}

/// One call. Times are milliseconds since 1970. Text that is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the plain fields are the dimensions of the same names")]
pub struct Call<'a> {
    pub id: &'a str,
    pub account: &'a str,
    pub caller: Party<'a>,
    pub called: Party<'a>,
    pub lrn: Party<'a>,
    pub destination: Cow<'a, str>,
    pub jurisdiction: Option<Jurisdiction>,
    /// The cause that came with the call's end.
    pub cause: &'a str,
    /// Further dimensions, by name.
    pub extras: Vec<(&'a str, &'a str)>,

    /// The times that events gave. [`began`](Self::began) and its like make up for missing ones.
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub duration_ms: Option<i64>,
    /// The legs as events named them. [`tried`](Self::tried) puts them in order.
    pub legs: Vec<Leg<'a>>,

    /// It tells the call from all others in the log.
    pub serial: u64,
    /// Other accounts' calls had its id first, so it is indexed under its account too.
    pub is_scoped: bool,
    /// When we first heard of it, by our own clock, and of its answer.
    pub heard_at: i64,
    pub heard_answer_at: Option<i64>,
    /// How long it may last once it is answered.
    pub max_seconds: u32,
    /// Its lease ran out with no end.
    pub has_expired: bool,
    /// This image came from another site, and says nothing that theirs did not.
    pub is_relayed: bool,
    pub decision: Option<Decision<'a>>,

    /// What the carrier that answered charges us, and what we charge the account.
    pub buying: Option<Tariff>,
    pub selling: Option<Tariff>,
    /// The account has a deck, so the call should have a price.
    pub needs_price: bool,
    pub is_prepaid: bool,
    /// The amounts that an imported record came with.
    pub given_cost: Option<Money>,
    pub given_price: Option<Money>,
}

impl<'a> Call<'a> {
    /// Why we refused it, if we did.
    pub fn refusal(&self) -> Option<&Refusal<'a>> {
        self.decision.as_ref()?.refusal.as_ref()
    }

    /// The routes that we gave it.
    pub fn routes(&self) -> &[Route<'a>] {
        self.decision.as_ref().map_or(&[], |decision| &decision.routes)
    }

    /// Whether it holds a channel.
    pub fn is_live(&self) -> bool {
        self.end.is_none() && !self.has_expired && self.refusal().is_none()
    }

    /// When a live call's lease runs out, by our own clock.
    pub fn lease_ends(&self) -> i64 {
        self.heard_answer_at.map_or(self.heard_at + SETUP_MS, |heard| heard + self.allowed_ms())
    }

    /// When it last changed, as well as can be told at `now`.
    pub fn changed_at(&self, now: i64) -> i64 {
        let expired = self.has_expired.then(|| self.lease_ends());
        [self.heard_answer_at, self.end, expired]
            .into_iter()
            .flatten()
            .fold(self.heard_at, i64::max)
            .min(now)
    }

    /// How long it may last once it is answered.
    pub fn allowed_ms(&self) -> i64 {
        i64::from(self.max_seconds) * 1000
    }

    /// When it started, or else the earliest that is known of it.
    pub fn began(&self) -> i64 {
        let earliest = || {
            self.legs
                .iter()
                .filter_map(Leg::first_time)
                .chain(self.answered_at())
                .chain(self.end)
                .min()
        };
        self.start.or_else(earliest).unwrap_or(self.heard_at)
    }

    /// When it first rang.
    pub fn rang_at(&self) -> Option<i64> {
        self.legs.iter().filter_map(|leg| leg.ringing).min()
    }

    /// When it was answered. Talk implies an answer.
    pub fn answered_at(&self) -> Option<i64> {
        let implied = || Some(self.end? - self.duration_ms.filter(|&talk| talk > 0)?);
        self.legs.iter().filter_map(|leg| leg.answer).min().or_else(implied)
    }

    /// How long an answered call lasted, once it has ended.
    pub fn talk_ms(&self) -> Option<i64> {
        let (answer, end) = (self.answered_at()?, self.end?);
        Some(self.duration_ms.unwrap_or(end - answer).max(0))
    }

    /// When it gave up its channel, or at the latest will.
    pub fn released_at(&self) -> i64 {
        let failed =
            || self.legs.iter().map(|leg| leg.failed).reduce(|a, b| a.and(b).and(a.max(b)))?;
        let released = match (self.end, self.answered_at()) {
            _ if self.refusal().is_some() => self.began(),
            (Some(end), Some(answer)) => end.min(answer + self.talk_ms().unwrap_or(0)),
            (Some(end), None) => end,
            (None, Some(answer)) => answer + self.allowed_ms(),
            (None, None) => {
                failed().filter(|_| self.has_expired).unwrap_or(self.began() + SETUP_MS)
            }
        };
        released.max(self.began())
    }

    /// What it cost us, once it has ended, if it was answered and has a rate.
    pub fn cost(&self) -> Option<Money> {
        let talk_ms = self.talk_ms()?;
        self.buying.map(|tariff| tariff.charge(talk_ms)).or(self.given_cost)
    }

    /// Likewise, what the account owes for it.
    pub fn price(&self) -> Option<Money> {
        let talk_ms = self.talk_ms()?;
        self.selling.map(|tariff| tariff.charge(talk_ms)).or(self.given_price)
    }

    /// Its price less its cost, if it has both.
    pub fn margin(&self) -> Option<Money> {
        Some(Money(self.price()?.0.saturating_sub(self.cost()?.0)))
    }

    /// Whether a start at this time, under its id, is that of a later call. The switch asks about
    /// such a call anew, if it asked about this one.
    pub fn is_over_before(&self, start: Option<i64>) -> bool {
        let last = self.start.zip(self.end).map(|(start, end)| start.max(end));
        self.decision.is_none() && last.is_some() && last < start
    }

    /// Whether another image of it has the same account, numbers and start, from which its rates
    /// and its counters follow.
    pub fn is_alike(&self, other: &Call) -> bool {
        (self.account, &self.caller, &self.called, &self.lrn, self.began())
            == (other.account, &other.caller, &other.called, &other.lrn, other.began())
    }
}

/// Whether a cause shows that the call reached the person called, who was busy, did not answer or
/// declined. It may be from Q.850, from SIP, or a switch's word.
pub fn is_effective(cause: &str) -> bool {
    const WORDS: [&str; 10] = [
        "BUSY",
        "USER_BUSY",
        "NO ANSWER",
        "NOANSWER",
        "NO_ANSWER",
        "NO_USER_RESPONSE",
        "CALL_REJECTED",
        "CANCEL",
        "ORIGINATOR_CANCEL",
        "NORMAL_CLEARING",
    ];
    match cause.split(' ').next().unwrap_or_default().parse::<u16>() {
        Ok(code) => matches!(code, 16..=19 | 21 | 480 | 486 | 487 | 600 | 603),
        Err(_) => WORDS.iter().any(|word| word.eq_ignore_ascii_case(cause)),
    }
}
