//! A switch that asks for routes and reports events, as a real one would, and tells what is going on.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::network::{Call, GAP_MS, Network};

/// The story is told again after this many seconds.
const CYCLE: i64 = 150;
const OUTAGE: Range<i64> = 8..50;
const FRAUD: Range<i64> = 22..60;
const STORY: [(i64, &str); 4] = [
    (OUTAGE.start, "the carrier alpha begins to fail most calls"),
    (FRAUD.start, "someone breaks into the hotel's PBX, and calls Jamaica"),
    (OUTAGE.end, "alpha is mended"),
    (FRAUD.end, "the intruder gives up"),
];

struct Switch<'n, 'f> {
    network: &'n mut Network<'f>,
    agent: ureq::Agent,
    url: String,
    /// Milliseconds since it began.
    now: i64,
    calls: u64,
    /// The events to come, by when they are due.
    events: BTreeMap<i64, String>,
    last_alert: Value,
}

/// Makes calls through the server at `address`, until `running` closes.
pub(super) fn run(
    network: &mut Network,
    address: SocketAddr,
    running: &Receiver<SocketAddr>,
) -> Result<()> {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let (url, began) = (format!("http://{address}"), Instant::now());
    eprintln!("\nThe console is at {url}/ until you press Ctrl-C.\n");
    let (events, last_alert) = Default::default();
    let mut switch = Switch { network, agent, url, now: 0, calls: 0, events, last_alert };
    let is_stopped = |wait| running.recv_timeout(wait) == Err(RecvTimeoutError::Disconnected);
    while !is_stopped(Duration::from_millis(switch.now as u64).saturating_sub(began.elapsed())) {
        // A request fails if the server is stopping, and that is no fault.
        switch.tick().or_else(|error| {
            if is_stopped(Duration::from_secs(2)) { Ok(()) } else { Err(error) }
        })?;
        switch.now += GAP_MS;
    }
    Ok(())
}

impl Switch<'_, '_> {
    fn second(&self) -> i64 {
        self.now / 1000 % CYCLE
    }

    fn say(&self, what: &str) {
        eprintln!("{:>4} s  {what}", self.now / 1000);
    }

    fn post(&self, path: &str, body: String) -> Result<Value> {
        let mut reply = self.agent.post(format!("{}/v1/{path}", self.url)).send(body)?;
        Ok(serde_json::from_reader(reply.body_mut().as_reader())?)
    }

    fn tick(&mut self) -> Result<()> {
        let call = self.network.call();
        self.place(call)?;
        if FRAUD.contains(&self.second()) && self.now % 100 == 0 {
            let call = self.network.fraud();
            self.place(call)?;
        }
        let due =
            String::from_iter(self.events.extract_if(..=self.now, |_, _| true).map(|it| it.1));
        if !due.is_empty() {
            self.post("events", due)?;
        }
        if self.now % 1000 == 0 {
            STORY.iter().filter(|it| it.0 == self.second()).for_each(|it| self.say(it.1));
            self.tell_of_alerts()?;
        }
        if self.now % 30_000 == 15_000 { self.network.port() } else { Ok(()) }
    }

    /// Asks for a call's routes, and works out what will become of it on each.
    fn place(&mut self, Call { account, caller, called, talk_ms, .. }: Call) -> Result<()> {
        self.calls += 1;
        let (id, mut at, is_outage) =
            (format!("demo-{}", self.calls), self.now, OUTAGE.contains(&self.second()));
        let request = json!({ "id": id, "account": account, "caller": caller, "called": called });
        let decision = self.post("route", request.to_string())?;
        let Some(routes) = decision["routes"].as_array() else { return Ok(()) };
        let mut after = |wait: i64, mut event: Value| {
            (at, event["id"]) = (at + wait, id.clone().into());
            self.events.entry(at).or_default().push_str(&format!("{event}\n"));
        };
        let (random, mut end) = (&mut self.network.random, (0, 503));
        for carrier in routes.iter().map(|route| &route["carrier"]) {
            if random.u8(..100) < if is_outage && carrier == "alpha" { 92 } else { 1 } {
                after(
                    random.i64(200..600),
                    json!({ "event": "fail", "carrier": carrier, "cause": 503 }),
                );
                continue;
            }
            after(random.i64(200..600), json!({ "event": "ringing", "carrier": carrier }));
            if talk_ms.is_some() {
                after(500, json!({ "event": "answer", "carrier": carrier }));
            }
            end = talk_ms.map_or((500, 486), |talk_ms| (talk_ms, 200));
            break;
        }
        after(end.0, json!({ "event": "end", "cause": end.1 }));
        Ok(())
    }

    fn tell_of_alerts(&mut self) -> Result<()> {
        let mut reply = self.agent.get(format!("{}/v1/alerts", self.url)).call()?;
        let alerts: Value = serde_json::from_reader(reply.body_mut().as_reader())?;
        let newest_first = alerts["rows"].as_array().into_iter().flatten();
        for alert in
            Vec::from_iter(newest_first.take_while(|it| **it != self.last_alert)).into_iter().rev()
        {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let whom = String::from_iter(
                alert["per"].as_object().into_iter().flatten().map(|it| text(it.1)),
            );
            let [rule, action, reason] =
                ["rule", "action", "reason"].map(|name| text(&alert[name]));
            self.say(&format!("the rule \"{rule}\" {action}s {whom}: {reason}"));
        }
        self.last_alert = alerts["rows"][0].clone();
        Ok(())
    }
}
