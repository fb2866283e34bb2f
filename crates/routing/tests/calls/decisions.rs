//! Decisions, held to a naive model.

use std::collections::BTreeSet;

use numdip_rating::Money;

use crate::{Answer, HOUR, Site, plan};

const RULES: &str = "rules = [
    { name = 'burst', per = ['account'], measure = 'attempts', window = '10s', max = 3 },
    { name = 'hourly', per = ['account'], measure = 'attempts', window = '1h', max = 150 },
    { name = 'channels', per = ['account', 'destination'], measure = 'channels', max = 3 },
    { name = 'spend', when = ['account=a'], measure = 'spend', window = '5m', max = 7 },
    { name = 'spread', per = ['caller'], measure = 'distinct_called', window = '30s', max = 3 },
    { name = 'asr', per = ['called'], measure = 'asr', window = '5m', min = '30%', min_samples = 4 },
]";

#[derive(Debug)]
struct Call {
    account: &'static str,
    caller: &'static str,
    called: &'static str,
    start: i64,
    max_seconds: i64,
    answer: Option<i64>,
    end: Option<i64>,
}

impl Call {
    fn lease_ends(&self) -> i64 {
        self.answer.map_or(self.start + 120_000, |answer| answer + self.max_seconds * 1000)
    }

    fn is_live(&self, now: i64) -> bool {
        self.end.is_none() && now < self.lease_ends()
    }

    /// When it was charged for, and how many millionths.
    fn charge(&self, now: i64) -> Option<(i64, i64)> {
        let end = self.end.or(Some(self.lease_ends()).filter(|&end| end <= now))?;
        Some((end, (end - self.answer?) / 1000 * 30_000))
    }
}

fn decide(calls: &[Call], now: i64, credit: i64, [account, caller, called]: [&str; 3]) -> Answer {
    let within = |window: i64, time: i64| {
        let grain = 1 << (window / 16).ilog2();
        time >= (now - window) / grain * grain
    };
    let own = || calls.iter().filter(|call| call.account == account);
    let spent: i64 = own()
        .filter_map(|call| call.charge(now))
        .filter(|&(time, _)| within(300_000, time))
        .map(|it| it.1)
        .sum();
    let running: i64 = own()
        .filter(|call| call.is_live(now))
        .filter_map(|call| Some((now - call.answer?) * 30))
        .sum();
    let numbers = BTreeSet::from_iter(
        calls
            .iter()
            .filter(|call| call.caller == caller && within(30_000, call.start))
            .map(|call| call.called)
            .chain([called]),
    );
    let settled = Vec::from_iter(calls.iter().filter(|call| {
        call.called == called && call.answer.or(call.end).is_some_and(|time| within(300_000, time))
    }));
    let available = credit
        - own()
            .map(|call| {
                call.charge(now)
                    .map_or(i64::from(call.is_live(now)) * call.max_seconds * 30_000, |it| it.1)
            })
            .sum::<i64>();
    let max_seconds = if account == "paid" { (available / 30_000).clamp(0, 90) } else { 90 };
    let checks = [
        ("burst", own().filter(|call| within(10_000, call.start)).count() >= 3),
        ("hourly", own().filter(|call| within(HOUR, call.start)).count() >= 150),
        (
            "channels",
            own().filter(|call| call.is_live(now) && call.called[..2] == called[..2]).count() >= 3,
        ),
        ("spend", account == "a" && spent + running > 7_000_000),
        ("spread", caller != "anonymous" && numbers.len() > 3),
        (
            "asr",
            settled.len() >= 4
                && settled.iter().filter(|call| call.answer.is_some()).count() * 10
                    < settled.len() * 3,
        ),
        ("balance", max_seconds == 0),
    ];
    let routes = if called.starts_with("+1") { "alpha,beta" } else { "alpha" };
    checks
        .into_iter()
        .find(|check| check.1)
        .map_or(Ok((routes.into(), max_seconds as u32)), |check| Err(check.0.into()))
}

#[test]
fn decisions_agree_with_a_naive_model_through_restarts() {
    let (mut random, mut site) =
        (fastrand::Rng::with_seed(2), Site::new(plan("max_duration = '90s'", RULES)));
    let (mut calls, mut credit, mut seen) = (Vec::<Call>::new(), 0, BTreeSet::new());
    for step in 0..9000 {
        site.wait(1000);
        let (now, live) =
            (site.now, Vec::from_iter((0..calls.len()).filter(|&id| calls[id].is_live(site.now))));
        match (random.usize(..1000), random.choice(live)) {
            (0..2, _) => site.restart(),
            (2..6, _) => site.maintain().unwrap(),
            (6..12, _) => {
                let again = [(); 2].map(|()| {
                    site.desk()
                        .credit(&site.plan, now, "paid", &step.to_string(), Money(4_000_000))
                        .unwrap()
                });
                assert_eq!(again, [true, false]);
                credit += 4_000_000;
            }
            (12..200, Some(id)) if calls[id].answer.is_none() => {
                site.event(&format!("{id} answer"));
                calls[id].answer = Some(now);
            }
            (200..420, Some(id)) => {
                assert_eq!([(); 2].map(|()| site.event(&format!("{id} end"))), [true, false]);
                calls[id].end = Some(now);
            }
            _ => {
                let names @ [account, caller, called] = [
                    random.choice(["a", "b", "paid"]).unwrap(),
                    random.choice(["3125550101", "3125550102", "anonymous"]).unwrap(),
                    random
                        .choice([
                            "+12025550143",
                            "+12025550150",
                            "+12025550160",
                            "+442079460000",
                            "+442079460010",
                        ])
                        .unwrap(),
                ];
                let expected = decide(&calls, now, credit, names);
                let id = if expected.is_ok() {
                    calls.len().to_string()
                } else {
                    format!("refused {step}")
                };
                for _ in 0..random.usize(1..3) {
                    assert_eq!(
                        site.route(&id, account, caller, called),
                        expected,
                        "step {step}: {names:?}"
                    );
                }
                let admitted = expected.as_ref().map(|&(_, seconds)| Call {
                    account,
                    caller,
                    called,
                    start: now,
                    max_seconds: seconds.into(),
                    answer: None,
                    end: None,
                });
                calls.extend(admitted);
                seen.insert(expected.err());
            }
        }
    }
    assert_eq!(seen.len(), 8, "{seen:?}");
    assert_eq!(site.totals(&[])["attempts"], calls.len());
}

#[test]
fn of_a_thousand_racing_calls_exactly_the_limit_are_admitted() {
    let site = &Site::new(plan(
        "",
        "rules = [{ name = 'ten', per = ['account'], measure = 'channels', max = 10 }]",
    ));
    let race = |first: usize| {
        (first..first + 125).filter(|id| site.route(id, "a", "", "2025550143").is_ok()).count()
    };
    let admitted: usize = std::thread::scope(|scope| {
        Vec::from_iter((0..8).map(|it| scope.spawn(move || race(it * 125))))
            .into_iter()
            .map(|it| it.join().unwrap())
            .sum()
    });
    assert_eq!(admitted, 10);
}

#[test]
fn a_call_that_the_switch_told_of_first_is_counted_once() {
    let rules = "rules = [
        { name = 'one', per = ['account'], measure = 'channels', max = 1 },
        { name = 'once', per = ['account'], measure = 'attempts', window = '1h', max = 1 },
    ]";
    let mut site = Site::new(plan("", rules));
    site.desk().credit(&site.plan, site.now, "paid", "1", Money(3_000_000)).unwrap();
    site.event("1 start account=paid called=2025550143");
    site.wait(5000);
    assert_eq!(site.route(1, "paid", "", "2025550143"), Ok(("alpha,beta".into(), 100)));
    assert_eq!(site.route(2, "paid", "", "2025550143"), Err("one".into()));
    let rows = site.ask(&["live=true"], |_| (), &["start"]).unwrap();
    assert_eq!(rows[0]["start"], "2026-01-05T00:00:00.000Z");
}

#[test]
fn a_failover_that_names_no_carrier_is_billed_to_the_next_route() {
    for events in [
        "fail, answer, end duration=60",
        "fail, ringing carrier=beta, answer, end duration=60",
        "ringing carrier=alpha, fail, answer, end duration=60",
        "fail, answer, end duration=60 carrier=beta",
    ] {
        let mut site = Site::new(plan("", ""));
        site.route(1, "a", "", "2025550143").unwrap();
        for event in events.split(',') {
            site.event(&format!("1 {event}"));
            site.wait(1000);
        }
        let rows = site.ask(&[], |_| (), &["carrier"]).unwrap();
        let legs = Vec::from_iter(rows.iter().map(|row| (&row["carrier"], &row["answered"])));
        assert_eq!(
            serde_json::json!(legs),
            serde_json::json!([["alpha", 0], ["beta", 1]]),
            "{events}"
        );
        assert_eq!(site.totals(&[])["cost"], "1.2", "{events}");
    }
}

#[test]
fn rules_and_statistics_go_by_the_same_cause() {
    let rule =
        "rules = [{ name = 'ner', measure = 'ner', window = '1h', min = '50%', min_samples = 1 }]";
    let site = Site::new(plan("", rule));
    site.route(1, "a", "", "2025550143").unwrap();
    site.event("1 fail carrier=alpha cause=503");
    site.event("1 end cause=487");
    assert_eq!(site.totals(&[])["ner"], 1);
    assert!(site.route(2, "a", "", "2025550143").is_ok());
}
