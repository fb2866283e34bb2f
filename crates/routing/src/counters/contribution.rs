//! What one call, as it stands, adds to counters and takes from a balance.

use numdip_events::{Call, Leg, Party, is_effective};
use smallvec::SmallVec;

use crate::tally::{Gauge, Sum, Sums, add_to};

/// An answered call that lasts no longer than this is short.
const SHORT_MS: i64 = 6000;

/// What a call adds to the counters of calls or, with a `carrier`, to those of that carrier's legs.
pub(super) struct Share<'a> {
    pub(super) carrier: Option<&'a str>,
    pub(super) sums: Sums,
    pub(super) holds_channel: bool,
}

pub(super) fn shares<'a>(call: &Call<'a>, with_legs: bool) -> SmallVec<[Share<'a>; 2]> {
    let (legs, mut shares) = (call.tried(), SmallVec::<[Share; 2]>::new());
    let last = &legs[legs.len() - 1];

    shares.push(Share {
        carrier: None,
        sums: sums(call, &call.whole(last), true),
        holds_channel: call.is_live(),
    });
    let mut add = |carrier: &'a str, sums: Sums, holds_channel: bool| match shares
        .iter_mut()
        .find(|it| it.carrier == Some(carrier))
    {
        _ if carrier.is_empty() || !with_legs => {}
        Some(share) => {
            add_to(&mut share.sums, &sums);
            share.holds_channel |= holds_channel;
        }
        None => shares.push(Share { carrier: Some(carrier), sums, holds_channel }),
    };
    for (place, leg) in legs.iter().enumerate() {
        add(
            leg.carrier,
            sums(call, leg, place + 1 == legs.len()),
            call.is_live() && place + 1 == legs.len() && !leg.has_failed(),
        );
    }
    if call.is_live() && last.has_failed() {
        add(call.next_route(&legs), Sums::default(), true);
    }
    shares
}

fn sums(call: &Call, leg: &Leg, is_last: bool) -> Sums {
    let mut sums = Sums::default();
    let mut set = |sum: Sum, value: i64| sums[sum as usize] = value;
    let is_answered = leg.answer.is_some();
    // A lost hang-up says nothing of a carrier, unless a leg is known to have failed.
    let is_over = call.end.is_some() || call.has_expired && call.legs.iter().any(Leg::has_failed);
    let is_settled = is_answered || leg.failed.is_some() || is_over;
    set(Sum::Attempts, 1);
    set(Sum::Settled, is_settled.into());
    set(Sum::Answered, is_answered.into());
    set(Sum::Effective, (is_answered || is_settled && is_effective(leg.cause)).into());
    if let Some((start, ringing)) = leg.start.zip(leg.ringing) {
        set(Sum::Rang, 1);
        set(Sum::PddMs, (ringing - start).max(0));
    }
    if let Some(talk_ms) = call.talk_ms().filter(|_| is_last) {
        set(Sum::Timed, 1);
        set(Sum::Short, (talk_ms <= SHORT_MS).into());
        set(Sum::TalkMs, talk_ms);
        set(Sum::Margin, call.margin().map_or(0, |it| it.0));
    }
    if is_last {
        set(
            Sum::Spend,
            call.price()
                .or(call.cost())
                .map(|it| it.0)
                .unwrap_or_else(|| presumed(call, call.selling.or(call.buying))),
        );
    }
    sums
}

/// An answered call whose hang-up was lost is taken to have lasted as long as it was allowed to.
fn presumed(call: &Call, tariff: Option<numdip_rating::Tariff>) -> i64 {
    tariff
        .filter(|_| call.has_expired && call.answered_at().is_some())
        .map_or(0, |tariff| tariff.charge(call.allowed_ms()).0)
}

/// What a call has been charged, and what is set aside for it.
pub(crate) fn owed(call: &Call) -> (i64, i64) {
    match call.selling {
        Some(tariff) if call.is_live() => (0, tariff.charge(call.allowed_ms()).0.max(0)),
        _ => (call.price().map_or_else(|| presumed(call, call.selling), |price| price.0), 0),
    }
}

/// What a live call holds.
pub(super) fn gauge_of(call: &Call) -> Gauge {
    let Some(answer) = call.heard_answer_at else {
        return Gauge { channels: 1, ..Gauge::default() };
    };
    let rate = call.selling.or(call.buying).map_or(0, |tariff| tariff.rate.0 / 1_000_000);
    Gauge {
        channels: 1,
        talking: 1,
        answers: answer,
        rates: rate,
        rated_answers: rate.wrapping_mul(answer),
    }
}

/// The number called, or something that stands for it.
pub(crate) fn called_key(call: &Call) -> u64 {
    match &call.called {
        Party::Number(digits) => *digits,
        Party::Text(text) => {
            text.parse().unwrap_or_else(|_| xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
        }
        Party::Unknown => 0,
    }
}
