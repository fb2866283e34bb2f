//! Events, statistics and decisions, on a simulated clock.

mod billing;
mod decisions;
mod faults;
mod rules;
mod sharing;
mod statistics;

use std::sync::Arc;

use numdip_durable::Disk;
use numdip_events::{Event, Question, Result};
use numdip_filter::{Context, Filter, Query};
use numdip_load::{Delivery, Feed};
use numdip_records::Input;
use numdip_records::write::{Format, RowWriter};
use numdip_routing::{Desk, Plan, Request, Scratch, Settings};
use numdip_store::{Lookup, Match};
use serde_json::Value;

/// A Monday's midnight.
const START: i64 = 1_767_571_200_000;
const HOUR: i64 = 3_600_000;

/// Alpha charges 0.01 a second, and the accounts pay 0.03.
const TABLES: [(&str, &str); 4] = [
    ("alpha", "key,rate\n1,0.6\n44,0.6\n"),
    ("beta", "key,rate,increment\n1,1.2,30/6\n1876,2.4,1/1\n"),
    ("retail", "key,rate\n1,1.8\n44,1.8\n"),
    ("hotspots", "key,name\n1876,Jamaica\n"),
];
const PARTIES: &str = "
    [carriers]
    alpha.deck = 'alpha'
    beta.deck = 'beta'
    [accounts]
    a.deck = 'retail'
    b = {}
    paid = { deck = 'retail', prepaid = true }
";

fn plan(routing: &str, rest: &str) -> Plan {
    let settings =
        Settings::read(&format!("{rest}\n[routing]\nregion = 'US'\n{routing}\n{PARTIES}")).unwrap();
    let plan = Plan::new(settings.into(), &|name| {
        let (_, text) = TABLES.into_iter().find(|table| table.0 == name)?;
        let feed =
            Feed { key: Some("key".into()), matching: Some(Match::Prefix), ..Feed::default() };
        let delivery = Delivery {
            settings: numdip_load::Settings { feed, ..Default::default() },
            ..Delivery::default()
        };
        let (table, _) =
            delivery.into_temporary_table(name, &[Input::from_bytes(name, text)]).unwrap();
        Some(Ok(Lookup::new(vec![table]).unwrap()))
    });
    plan.prepare(START, None);
    plan
}

/// A store, and the desk of the server that is running on it.
struct Site {
    folder: tempfile::TempDir,
    plan: Plan,
    desk: Option<Desk>,
    now: i64,
}

/// The carriers and the seconds allowed, or else the rule that refused.
type Answer = std::result::Result<(String, u32), String>;

impl Site {
    fn new(plan: Plan) -> Self {
        let mut site = Self { folder: tempfile::tempdir().unwrap(), plan, desk: None, now: START };
        site.open(numdip_durable::real()).unwrap();
        site
    }

    fn open(&mut self, disk: Arc<dyn Disk>) -> Result<()> {
        self.desk = None;
        self.desk
            .insert(Desk::open(self.folder.path(), disk, &self.plan, self.now)?)
            .expire(&self.plan, self.now)
    }

    /// As after a kill: what was written is there, and nothing else is done.
    fn restart(&mut self) {
        self.desk().journal().flush().unwrap();
        self.open(numdip_durable::real()).unwrap();
    }

    fn desk(&self) -> &Desk {
        self.desk.as_ref().unwrap()
    }

    fn wait(&mut self, ms: i64) {
        self.now += ms;
        self.desk().expire(&self.plan, self.now).unwrap();
    }

    fn maintain(&self) -> Result<()> {
        self.desk().journal().maintain(self.now, self.plan.retention())
    }

    /// Sends an event such as `7 end duration=30`.
    fn try_event(&self, words: &str) -> Result<bool> {
        let (mut event, mut names) = (Event::default(), ["id", "event"].into_iter());
        for word in words.split_whitespace() {
            let (name, value) =
                names.next().map_or_else(|| word.split_once('=').unwrap(), |name| (name, word));
            event.set(name, value, self.plan.reader(), self.plan.times())?;
        }
        self.desk().event(&self.plan, self.now, &event, &mut Scratch::default())
    }

    fn event(&self, words: &str) -> bool {
        self.try_event(words).unwrap()
    }

    fn route(&self, id: impl ToString, account: &str, caller: &str, called: &str) -> Answer {
        let request = Request { id: &id.to_string(), account, caller, called, dry_run: false };
        let answer = |call: &numdip_events::Call| match call.refusal() {
            Some(refusal) => Err(refusal.rule.into()),
            None => Ok((
                Vec::from_iter(call.routes().iter().map(|it| it.carrier)).join(","),
                call.max_seconds,
            )),
        };
        self.desk().route(&self.plan, self.now, &request, &mut Scratch::default(), answer).unwrap()
    }

    fn ask(
        &self,
        terms: &[&str],
        narrow: impl FnOnce(&mut Question),
        group_by: &[&str],
    ) -> Result<Vec<Value>> {
        let context = Context {
            numbers: Default::default(),
            times: Default::default(),
            now_ms: 0,
            ignore_case: false,
            sets: &|_| unreachable!(),
        };
        let filter = &Filter::new(
            &Query { terms: terms.iter().map(|&it| it.into()).collect(), always: Vec::new() },
            &context,
        )?;
        let (group_by, zone) =
            (&Vec::from_iter(group_by.iter().map(|&it| it.into())), &Default::default());
        let mut question = Question {
            filter,
            group_by,
            since: None,
            until: None,
            every_ms: None,
            measures: &[],
            zone,
            now: self.now,
        };
        narrow(&mut question);
        let report = self.desk().journal().stats(&question)?;
        let mut rows = RowWriter::new(Format::Jsonl, report.columns(), Vec::new())?;
        report.write(&mut rows)?;
        Ok(serde_json::Deserializer::from_slice(&rows.finish()?)
            .into_iter()
            .map(|row| row.unwrap())
            .collect())
    }

    fn totals(&self, terms: &[&str]) -> Value {
        self.ask(terms, |_| (), &[]).unwrap().remove(0)
    }
}
