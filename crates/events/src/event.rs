//! What a switch, or another site, says of a call, and how that is merged with what is known.
//!
//! Merging only fills gaps and takes the earlier of two times. So a repeat makes no difference, and
//! nor does the order of events that do not contradict each other.

use numdip_number::Reader;
use numdip_records::time::TimeReader;

use crate::legs::{earlier, fill};
use crate::{Call, Error, Leg, Party, Result, query};

/// The longest value of any field.
pub const MAX_TEXT_BYTES: usize = 256;
const MAX_LEGS: usize = 32;
const MAX_EXTRAS: usize = 32;

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A call, or one of its legs, began.
    Start,
    /// A leg got a 180 or a 183.
    Ringing,
    /// A leg was answered.
    Answer,
    /// A leg failed. The call may go on to another.
    Fail,
    /// The call is over.
    End,
}

/// One event. Text that was not given is empty.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "each is the field of that name")]
pub struct Event<'a> {
    pub id: &'a str,
    pub kind: Option<Kind>,
    pub time: Option<i64>,
    pub account: &'a str,
    pub caller: Party<'a>,
    pub called: Party<'a>,
    pub lrn: Party<'a>,
    pub leg: &'a str,
    pub carrier: &'a str,
    pub cause: &'a str,
    pub duration_ms: Option<i64>,
    pub extras: Vec<(&'a str, &'a str)>,
}

impl<'a> Event<'a> {
    /// Takes one field. Any that is not ours becomes a dimension.
    #[inline]
    pub fn set(
        &mut self,
        name: &'a str,
        value: &'a str,
        numbers: &Reader,
        times: &TimeReader,
    ) -> Result<()> {
        let refuse =
            |why: &dyn std::fmt::Display| Error::Refused(format!("{name:.40} {value:.40?} {why}"));
        match name {
            _ if name.len().max(value.len()) > MAX_TEXT_BYTES => {
                return Err(refuse(&format_args!(
                    "is longer than the limit of {MAX_TEXT_BYTES} bytes"
                )));
            }
            _ if value.is_empty() => {}
            "id" => self.id = value,
            "event" => {
                self.kind = Some(match value {
                    "start" => Kind::Start,
                    "ringing" => Kind::Ringing,
                    "answer" => Kind::Answer,
                    "fail" => Kind::Fail,
                    "end" => Kind::End,
                    _ if value.bytes().any(|byte| byte.is_ascii_uppercase()) => {
                        let (lower, mut other) = (value.to_ascii_lowercase(), Event::default());
                        return other
                            .set(name, &lower, numbers, times)
                            .map(|()| self.kind = other.kind);
                    }
                    _ => return Err(refuse(&"is not start, ringing, answer, fail or end")),
                })
            }
            "time" => {
                self.time = Some(times.read_alone(value.as_bytes()).map_err(|why| refuse(&why))?)
            }
            "account" => self.account = value,
            "caller" => self.caller = Party::read(value, numbers),
            "called" => self.called = Party::read(value, numbers),
            "lrn" => self.lrn = Party::read(value, numbers),
            "leg" => self.leg = value,
            "carrier" => self.carrier = value,
            "cause" => self.cause = value,
            "duration" => {
                let talk_ms = numdip_rating::talk_ms(value.as_bytes());
                self.duration_ms =
                    Some(talk_ms.ok_or_else(|| refuse(&"is not a number of seconds"))?);
            }
            _ if query::is_built_in(name) => {
                return Err(refuse(
                    &"has a name of ours; those that may be given are in lower case",
                ));
            }
            _ => self.extras.push((name, value)),
        }
        Ok(())
    }

    /// Whether it says that its call was answered.
    pub fn shows_talk(&self) -> bool {
        self.kind == Some(Kind::Answer)
            || self.kind == Some(Kind::End) && self.duration_ms > Some(0)
    }

    /// Merges the event, which arrived at `now`, into its call.
    pub fn merge_into(&self, call: &mut Call<'a>, now: i64) -> Result<()> {
        let (Some(kind), false) = (self.kind, self.id.is_empty()) else {
            return Err(Error::Refused("an event needs the fields id and event".into()));
        };
        fill(&mut call.id, self.id);
        fill(&mut call.account, self.account);
        call.fill_in([&self.caller, &self.called, &self.lrn], &self.extras);

        let (time, mut leg) = (
            Some(self.time.unwrap_or(now)),
            Leg { label: self.leg, carrier: self.carrier, ..Leg::default() },
        );

        match kind {
            Kind::Start => {
                (call.start, leg.start) =
                    (earlier(call.start, time), time.filter(|_| leg.is_named()))
            }
            Kind::Ringing => leg.ringing = time,
            Kind::Answer => {
                (leg.answer, call.heard_answer_at) = (time, call.heard_answer_at.or(Some(now)))
            }
            Kind::Fail => (leg.failed, leg.cause) = (time, self.cause),
            Kind::End => {
                (call.end, call.duration_ms) =
                    (earlier(call.end, time), call.duration_ms.or(self.duration_ms));
                fill(&mut call.cause, self.cause);
            }
        }
        call.has_expired &= call.end.is_none() && call.lease_ends() <= now;
        call.add_leg(leg);
        if call.legs.len() > MAX_LEGS || call.extras.len() > MAX_EXTRAS {
            return Err(Error::Refused(format!(
                "a call may have {MAX_LEGS} legs and {MAX_EXTRAS} fields of its own"
            )));
        }
        Ok(())
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    fn fill_in(&mut self, parties: [&Party<'a>; 3], extras: &[(&'a str, &'a str)]) {
        for (known, given) in
            [&mut self.caller, &mut self.called, &mut self.lrn].into_iter().zip(parties)
        {
            if *known == Party::Unknown {
                known.clone_from(given);
            }
        }
        for &(name, value) in extras {
            if let Err(place) = self.extras.binary_search_by_key(&name, |extra| extra.0) {
                self.extras.insert(place, (name, value));
            }
        }
    }

    #[inline(always)]
    fn add_leg(&mut self, leg: Leg<'a>) {
        match self.legs.iter_mut().find(|known| known.is_same_as(&leg)) {
            Some(known) => known.merge(&leg),
            None => self.legs.extend((leg.is_named() || leg.first_time().is_some()).then_some(leg)),
        }
    }

    /// Merges in all that events have said of another image of the call.
    pub fn absorb(&mut self, other: &Self) {
        fill(&mut self.account, other.account);
        fill(&mut self.cause, other.cause);
        self.fill_in([&other.caller, &other.called, &other.lrn], &other.extras);
        other.legs.iter().for_each(|&leg| self.add_leg(leg));
        self.start = earlier(self.start, other.start);
        self.end = earlier(self.end, other.end);
        self.duration_ms = earlier(self.duration_ms, other.duration_ms);
        self.heard_answer_at = earlier(self.heard_answer_at, other.heard_answer_at);
    }
}
