//! Tries rules on past calls, in a store of its own, with each call's own times as the clock.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use numdip_events::{Call, Event, Kind};

use crate::decide::Trace;
use crate::{Desk, Plan, Records, Request, Result, Scratch, Step};

const HOUR_MS: i64 = 3_600_000;
/// Each hour that waits to be sealed holds a copy of the counters.
const MAX_UNSEALED_HOURS: usize = 64;

/// What rules would have done.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Replayed {
    /// The calls.
    pub calls: u64,
    /// Those that would have gone ahead.
    pub allowed: u64,
    /// Those that would not.
    pub blocked: u64,
    /// Rows that are no calls.
    pub rejected: u64,
    /// On how many calls each rule acted.
    pub rules: BTreeMap<String, u64>,
    /// Why each file that could not be read to its end was not.
    pub failures: Vec<String>,
}

/// Replays calls in the order of their starts, and shows `visit` each thing that a rule did to one.
/// Only rules refuse a call here: accounts, balances and routes are taken to be in order.
pub fn replay(
    plan: &Plan,
    records: &Records,
    mut visit: impl FnMut(&Call, &Step) -> std::io::Result<()>,
) -> Result<Replayed> {
    let (mut summary, mut images, mut order) = (Replayed::default(), Vec::new(), Vec::new());
    summary.failures = records.read(plan, &mut |calls| {
        for (image, _) in calls.iter() {
            order.push((Call::read(image).map_or(0, |call| call.began()), images.len()));
            images.extend_from_slice(image);
        }
        summary.rejected += calls.rejects.len() as u64;
        Ok(())
    })?;
    order.sort();
    let (folder, call_at) = (tempfile::tempdir()?, |at: usize| {
        Call::read(&images[at..]).expect("the image is one that a call wrote")
    });
    let desk = Desk::open(folder.path(), numdip_durable::real(), plan, 0)?;
    let (mut scratch, mut due, mut tended) =
        (Scratch::default(), BinaryHeap::<Reverse<(i64, usize, usize)>>::new(), None);
    let mut unsealed_hours = 0;
    for &(now, at) in &order {
        while let Some(Reverse((time, at, kind))) =
            due.peek().copied().filter(|Reverse((time, ..))| *time <= now)
        {
            let (call, id) = (call_at(at), at.to_string());
            let kind = Some([Kind::Ringing, Kind::Answer, Kind::End][kind]);
            let event = Event {
                id: &id,
                kind,
                time: Some(time),
                carrier: call.legs[0].carrier,
                cause: call.cause,
                duration_ms: call.duration_ms,
                ..Event::default()
            };
            desk.event(plan, time, &event, &mut scratch)?;
            due.pop();
        }
        let before = tended.replace(now).unwrap_or(now - HOUR_MS);
        if before / 1000 != now / 1000 {
            desk.expire(plan, now)?;
        }
        unsealed_hours += usize::from(before / HOUR_MS != now / HOUR_MS);
        if summary.calls % 4096 == 4095 || unsealed_hours == MAX_UNSEALED_HOURS {
            unsealed_hours = 0;
            desk.journal().maintain(now, plan.retention())?;
        }
        let (call, id) = (call_at(at), at.to_string());
        let [caller, called] = [&call.caller, &call.called].map(|party| format!("{party:.64}"));
        let request = Request {
            id: &id,
            account: call.account,
            caller: &caller,
            called: &called,
            dry_run: false,
        };
        (scratch.trace, scratch.recorded) = (Trace::Actions(Vec::new()), Some(call.clone()));
        let is_allowed =
            desk.route(plan, now, &request, &mut scratch, |call| call.refusal().is_none())?;
        summary.calls += 1;
        *(if is_allowed { &mut summary.allowed } else { &mut summary.blocked }) += 1;
        let steps = std::mem::take(&mut scratch.trace).into_steps();
        steps.iter().try_for_each(|step| visit(&call, step))?;
        std::collections::BTreeSet::from_iter(steps.into_iter().map(|step| step.rule))
            .into_iter()
            .for_each(|rule| *summary.rules.entry(rule).or_default() += 1);
        let times = [call.rang_at(), call.answered_at(), call.end].into_iter().enumerate();
        due.extend(
            times
                .filter(|_| is_allowed)
                .filter_map(|(kind, time)| Some(Reverse((time?, at, kind)))),
        );
    }
    Ok(summary)
}
