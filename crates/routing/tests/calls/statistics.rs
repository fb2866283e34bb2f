//! Every measure, held to a naive model.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{HOUR, START, Site, plan};

/// A call, or one of its legs.
#[derive(Clone, Debug)]
struct Row {
    account: &'static str,
    carrier: &'static str,
    destination: &'static str,
    cause: &'static str,
    start: i64,
    ringing: Option<i64>,
    talk_s: Option<i64>,
    end: i64,
}

impl Row {
    /// In millionths.
    fn cost(&self) -> Option<i64> {
        match (self.carrier, self.destination, self.talk_s?) {
            ("alpha", _, seconds) => Some(seconds * 10_000),
            ("beta", "US", seconds) => Some((seconds.max(30) + 5) / 6 * 6 * 20_000),
            _ => None,
        }
    }

    fn price(&self) -> Option<i64> {
        Some(self.talk_s? * 30_000).filter(|_| self.account == "a")
    }

    fn value(&self, name: &str) -> String {
        match name {
            "account" => self.account.into(),
            "carrier" => self.carrier.into(),
            "destination" => self.destination.into(),
            "cause" => self.cause.into(),
            _ => ((self.start - START) / HOUR % 24).to_string(),
        }
    }
}

/// A call's row, its legs' rows, and its events.
fn call(random: &mut fastrand::Rng, id: usize, start: i64) -> (Row, Vec<Row>, Vec<String>) {
    let (account, (destination, called)) = (
        random.choice(["a", "b"]).unwrap(),
        random.choice([("US", "2025550143"), ("GB", "+442079460000")]).unwrap(),
    );
    let (mut events, mut legs, mut time) = (
        vec![format!("{id} start time={start} account={account} called={called}")],
        Vec::new(),
        start,
    );
    let mut carriers = ["alpha", "beta", "gamma"];
    random.shuffle(&mut carriers);
    for carrier in carriers.into_iter().take(random.usize(1..=3)) {
        let (start, ringing) = (time, random.bool().then_some(time + random.i64(1..4) * 1000));
        events.extend(ringing.map(|time| format!("{id} ringing time={time} carrier={carrier}")));
        time += 5000;
        let talk_s = random.bool().then(|| random.i64(1..100));
        let cause = if talk_s.is_some() { "16" } else { random.choice(["486", "503"]).unwrap() };
        events.push(format!(
            "{id} {} time={time} carrier={carrier} cause={cause}",
            if talk_s.is_some() { "answer" } else { "fail" }
        ));
        time += talk_s.unwrap_or(0) * 1000;
        legs.push(Row { account, carrier, destination, cause, start, ringing, talk_s, end: time });
        if talk_s.is_some() {
            break;
        }
    }
    let last = legs[legs.len() - 1].clone();
    events.push(format!("{id} end time={time} cause={}", last.cause));
    (Row { start, ringing: legs.iter().find_map(|leg| leg.ringing), ..last }, legs, events)
}

/// `rows` pass the filter, whenever they started.
fn measures(rows: &[&Row], since: i64, until: i64) -> Value {
    let started = Vec::from_iter(rows.iter().filter(|row| (since..until).contains(&row.start)));
    let values =
        |of: &dyn Fn(&Row) -> Option<i64>| Vec::from_iter(started.iter().filter_map(|row| of(row)));
    let round = |value: f64| (value * 1e6).round() / 1e6;
    let mean = |values: Vec<i64>, unit: f64| {
        (!values.is_empty())
            .then(|| round(values.iter().sum::<i64>() as f64 / values.len() as f64 / unit))
    };
    let talks = values(&|row| row.talk_s);
    let money = |values: Vec<i64>| {
        (!values.is_empty() || talks.is_empty())
            .then(|| (values.iter().sum::<i64>() as f64 / 1e6).to_string())
    };
    let levels =
        Vec::from_iter((since..until).step_by(1000).map(|time| {
            rows.iter().filter(|row| (row.start..row.end).contains(&time)).count() as i64
        }));
    json!({
        "attempts": started.len(),
        "answered": talks.len(),
        "asr": mean(values(&|row| Some(row.talk_s.is_some().into())), 1.0),
        "ner": mean(values(&|row| Some((row.cause != "503").into())), 1.0),
        "acd": mean(talks.clone(), 1.0),
        "pdd": mean(values(&|row| Some(row.ringing? - row.start)), 1000.0),
        "minutes": round(talks.iter().sum::<i64>() as f64 / 60.0),
        "cost": money(values(&Row::cost)),
        "price": money(values(&Row::price)),
        "margin": money(values(&|row| Some(row.price()? - row.cost()?))),
        "channels_min": levels.iter().min(),
        "channels_max": levels.iter().max(),
        "channels_avg": mean(levels, 1.0),
        "unrated": talks.len() - values(&Row::cost).len(),
    })
}

#[test]
fn measures_agree_with_a_naive_model_whatever_the_order_of_events() {
    let (mut random, mut site) =
        (fastrand::Rng::with_seed(1), Site::new(plan("", "[calls]\nhorizon = '99d'")));
    let (mut calls, mut legs, mut events, mut compared) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for round in 0..12 {
        for _ in 0..40 {
            let start = START + HOUR - 150_000 + random.i64(..300_i64).rem_euclid(300) * 1000;
            let (row, its_legs, its_events) = call(&mut random, calls.len(), start);
            calls.push(row);
            legs.extend(its_legs);
            events.extend(
                its_events.iter().flat_map(|event| vec![event.clone(); random.usize(1..3)]),
            );
        }
        random.shuffle(&mut events);
        for event in events.drain(..) {
            site.event(&event);
            match random.usize(..200) {
                0 => site.restart(),
                1 | 2 => site.wait(2 * HOUR),
                3 | 4 => site.maintain().unwrap(),
                5..10 => drop(site.totals(&[])),
                _ => {}
            }
        }

        type Passes = fn(&Row) -> bool;
        let filters: [(&[&str], Passes); 5] = [
            (&[], |_| true),
            (&["account=a", "cause!=503"], |row| row.account == "a" && row.cause != "503"),
            (&["carrier=alpha", "or", "destination=GB"], |row| {
                row.carrier == "alpha" || row.destination == "GB"
            }),
            (&["duration>30", "hour=1"], |row| row.talk_s > Some(30) && row.value("hour") == "1"),
            (&["called is +1 202 555 0143"], |row| row.destination == "US"),
        ];
        let (terms, passes) = filters[round % filters.len()];
        for group_by in [&[][..], &["carrier"], &["account", "destination"], &["hour", "cause"]] {
            let (since, every) = (
                START + HOUR - 60_000 * random.i64(0..3),
                random.choice([60_000, 180_000]).unwrap(),
            );
            let narrow = |it: &mut numdip_events::Question| {
                (it.since, it.until, it.every_ms) =
                    (Some(since), Some(since + 180_000), Some(every).filter(|&it| it < 180_000))
            };
            let mut found = site.ask(terms, narrow, group_by).unwrap().into_iter();
            let is_of_legs = terms.iter().chain(group_by).any(|it| it.starts_with("carrier"));
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for row in (if is_of_legs { &legs } else { &calls }).iter().filter(|row| passes(row)) {
                groups
                    .entry(Vec::from_iter(group_by.iter().map(|name| row.value(name))))
                    .or_default()
                    .push(row);
            }
            for (start, (key, rows)) in (since..since + 180_000)
                .step_by(every as usize)
                .flat_map(|start| groups.iter().map(move |it| (start, it)))
            {
                let expected = measures(rows, start, start + every);
                if expected["attempts"] == 0 && expected["channels_max"] == 0 {
                    continue;
                }
                let row = found.next().unwrap();
                assert!(group_by.iter().map(|&name| row[name].as_str().unwrap()).eq(key));
                for (name, value) in expected.as_object().unwrap() {
                    assert!(
                        row[name] == *value
                            || value.is_number() && row[name].as_f64() == value.as_f64(),
                        "{name} {terms:?}\n{row}\n{expected}"
                    );
                }
                compared += 1;
            }
            assert!(found.all(|row| row["attempts"] == 0 && row["channels_max"] == 0));
        }
    }
    assert!(compared > 150);
}

#[test]
fn a_lost_hang_up_expires_and_a_late_one_puts_it_right() {
    let mut site = Site::new(plan("max_duration = '10m'", ""));
    [
        "1 start account=a called=2025550143",
        "2 start account=a called=2025550143",
        "2 answer carrier=alpha",
    ]
    .into_iter()
    .for_each(|it| assert!(site.event(it)));
    let live = |site: &Site| site.totals(&["live=true"])["attempts"].clone();
    let seen = [0, 120_000, 480_000].map(|ms| (site.wait(ms), live(&site)).1);
    assert_eq!(seen, [2, 1, 0]);
    assert_eq!([&site.totals(&[])["expired"], &site.totals(&[])["cost"]], [&json!(2), &json!("0")]);
    assert!(site.event("2 end duration=60") && !site.event("2 end duration=90"));
    assert_eq!(
        [&site.totals(&[])["expired"], &site.totals(&[])["cost"]],
        [&json!(1), &json!("0.6")]
    );
}

#[test]
fn an_event_from_the_future_hides_nothing() {
    let mut site = Site::new(plan("", ""));
    ["1 start", "2 start time=2999-01-01", "3 start time=1980-01-01"]
        .into_iter()
        .for_each(|it| assert!(site.event(it)));
    site.wait(1000);
    site.maintain().unwrap();
    assert_eq!(site.totals(&["live=true"])["attempts"], 3);
    assert_eq!(site.ask(&[], |it| it.every_ms = Some(HOUR), &[]).unwrap().len(), 3);
}

#[test]
fn accounts_that_share_an_id_keep_their_own_calls() {
    let mut site = Site::new(plan("", ""));
    (0..40).for_each(|account| assert!(site.event(&format!("1 start account={account}"))));
    site.restart();
    site.maintain().unwrap();
    site.restart();
    assert!(site.try_event("1 end").unwrap_err().to_string().contains("needs its account"));
    (0..40)
        .for_each(|account| assert!(site.event(&format!("1 end account={account} duration=60"))));
    assert_eq!([&site.totals(&[])["attempts"], &site.totals(&[])["minutes"]], [40, 40]);
}

#[test]
fn a_roll_up_is_no_obstacle_to_a_later_period_of_its_last_hour() {
    let mut site = Site::new(plan("", "calls = { horizon = '1m', keep = '2m' }"));
    site.event("old end duration=1");
    let since = site.now + 60_000;
    site.wait(2 * HOUR);
    site.maintain().unwrap();
    site.event("new start");
    (0..3).for_each(|_| site.maintain().unwrap());
    assert!(site.ask(&["cause="], |_| (), &[]).is_err());
    assert_eq!(site.ask(&["cause="], |it| it.since = Some(since), &[]).unwrap()[0]["attempts"], 1);
}

#[test]
fn roll_ups_outlive_the_calls_and_never_give_too_few() {
    let mut site = Site::new(plan("", ""));
    for id in 0..6 {
        site.event(&format!(
            "{id} end account=a carrier=alpha called=2025550143 duration=60 trunk=t{id}"
        ));
        site.wait(2 * HOUR);
    }
    let mut before = site.ask(&[], |it| it.every_ms = Some(HOUR), &["carrier"]).unwrap();
    let mut wait_days = |days: i64| {
        site.wait(days * 24 * HOUR);
        (0..3).for_each(|_| site.maintain().unwrap());
        site.restart();
        (
            site.ask(&[], |it| it.every_ms = Some(HOUR), &["carrier"]).unwrap(),
            site.ask(&["cause="], |_| (), &[]).is_ok(),
        )
    };
    assert_eq!(wait_days(34), (before.clone(), true));
    before.iter_mut().for_each(|row| {
        ["channels_min", "channels_avg", "channels_max"]
            .into_iter()
            .for_each(|name| row[name] = Value::Null)
    });
    assert_eq!(wait_days(3), (before, false));
    assert_eq!(wait_days(364), (Vec::new(), true));
}
