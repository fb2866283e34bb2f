//! Statistics and lists of calls, as HTTP and the Redis protocol ask for them.

use std::sync::Arc;

use numdip_events::{Error, Journal, Measure, Moment, Question, Result};
use numdip_filter::Query;
use numdip_records::time::{TimeReader, Zone, duration_ms, now_ms};
use numdip_records::write::{Format, RowWriter};

use crate::snapshot::Snapshot;
use crate::{MAX_TERMS, Server};

const USUAL_CALLS: usize = 1000;
const MAX_CALLS: usize = 100_000;
const QUICK_TERMS: usize = 8;

/// A question, as it was sent. Each field is the option of `stats` or `calls list` of that name.
#[derive(Default)]
pub(crate) struct Sent {
    /// The calls are wanted, and not their statistics.
    pub(crate) lists: bool,
    query: Query,
    ignore_case: bool,
    group_by: Vec<String>,
    measures: Vec<Measure>,
    since: Option<String>,
    until: Option<String>,
    every_ms: Option<i64>,
    zone: Option<Zone>,
    region: Option<numdip_number::Region>,
    between: Vec<[Moment; 2]>,
    limit: Option<usize>,
}

impl Sent {
    pub(crate) fn of_calls() -> Self {
        Self { lists: true, ..Self::default() }
    }

    /// Whether the answer is one row, whatever the calls.
    pub(crate) fn is_one_row(&self) -> bool {
        self.group_by.is_empty() && self.every_ms.is_none()
    }

    /// Takes one parameter, and says whether it is one of ours.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<bool> {
        let refuse = |why: &dyn std::fmt::Display| Error::Refused(format!("{name}: {why}"));
        let items = value.split(',').filter(|item| !item.is_empty());
        match (name, self.lists) {
            ("where", _) => self.query.terms.push(value.into()),
            ("or", _) => self
                .query
                .terms
                .extend(["or", value].into_iter().filter(|it| !it.is_empty()).map(str::to_owned)),
            ("always", _) => self.query.always.push(value.into()),
            ("ignore_case", _) => self.ignore_case = !matches!(value, "false" | "0"),
            ("since", _) => self.since = Some(value.into()),
            ("until", _) => self.until = Some(value.into()),
            ("zone", _) => self.zone = Some(value.parse().map_err(|why| refuse(&why))?),
            ("region", _) => self.region = Some(value.parse().map_err(|why| refuse(&why))?),
            ("group_by", false) => self.group_by.extend(items.map(str::to_owned)),
            ("measures", false) => self.measures.extend(
                items
                    .map(str::parse)
                    .collect::<std::result::Result<Vec<Measure>, _>>()
                    .map_err(|why| refuse(&why))?,
            ),
            ("every", false) => {
                self.every_ms = Some(duration_ms(value).map_err(|why| refuse(&why))?)
            }
            ("between", true) => {
                self.between.push(Moment::pair(value).map_err(|why| refuse(&why))?)
            }
            ("limit", true) => {
                self.limit =
                    Some(value.parse().ok().filter(|&it| it <= MAX_CALLS).ok_or_else(|| {
                        refuse(&format_args!("expected a count of up to {MAX_CALLS}"))
                    })?)
            }
            _ => return Ok(false),
        }
        let items = self.query.terms.len()
            + self.query.always.len()
            + self.group_by.len()
            + self.measures.len()
            + self.between.len();
        if items > MAX_TERMS {
            Err(refuse(&format_args!("there are more items than the limit of {MAX_TERMS}")))
        } else {
            Ok(true)
        }
    }

    /// What `finish` makes of the rows, which are JSON Lines. Changing threads would take longer than
    /// most questions do, so those that are sure to be quick are answered on this one.
    pub(crate) async fn answer(
        self,
        server: &Arc<Server>,
        finish: fn(Vec<u8>) -> Vec<u8>,
    ) -> Result<Vec<u8>> {
        let snapshot = server.snapshot.load_full();
        let is_plain = |term: &String| !term.contains(['~', '*', '?', ' ']);
        let terms = || self.query.terms.iter().chain(&self.query.always);
        if !self.lists
            && self.is_one_row()
            && terms().count() <= QUICK_TERMS
            && terms().all(is_plain)
            && let Some(desk) = server.calls.opened().filter(|_| !server.calls.has_failed())
            && let Some(rows) = self.answer_from(desk.journal(), &snapshot, true)?
        {
            return Ok(finish(rows));
        }
        let worker = Arc::clone(server);
        let slowly =
            move || match Journal::exists(worker.store.path()).then(|| worker.desk(&snapshot)) {
                Some(Ok(desk)) => self.answer_from(desk.journal(), &snapshot, false),
                _ => self.answer_from(&Journal::read_calls(worker.store.path())?, &snapshot, false),
            };
        server.jobs.answer(move || Ok(finish(slowly()?.unwrap_or_default()))).await?
    }

    fn answer_from(
        &self,
        journal: &Journal<impl numdip_events::Saved>,
        snapshot: &Snapshot,
        only_if_quick: bool,
    ) -> Result<Option<Vec<u8>>> {
        let (zone, now) = (self.zone.as_ref().unwrap_or(snapshot.settings.calls.zone()), now_ms());
        let (times, region) =
            (TimeReader::new(zone, None), self.region.or(snapshot.plan.reader().options().region));
        let time = |text: &String| {
            times.argument(text, now).map_err(|why| Error::Refused(format!("{text:.40?} {why}")))
        };
        let (since, until) = (
            self.since.as_ref().map(time).transpose()?,
            self.until.as_ref().map(time).transpose()?,
        );
        let filter = &snapshot.filter(
            &self.query,
            &numdip_number::Options { region, ..Default::default() },
            times.clone(),
            self.ignore_case,
        )?;
        let question = &Question {
            filter,
            group_by: &self.group_by,
            since,
            until,
            every_ms: self.every_ms,
            measures: &self.measures,
            zone,
            now,
        };
        let mut rows;
        if self.lists {
            let listing =
                journal.list(question, &self.between, self.limit.or(Some(USUAL_CALLS)))?;
            rows = RowWriter::new(Format::Jsonl, listing.columns(), Vec::new())?;
            listing.write(&mut rows)?;
        } else {
            let report = if only_if_quick {
                journal.quick_stats(question)?
            } else {
                Some(journal.stats(question)?)
            };
            let Some(report) = report else { return Ok(None) };
            rows = RowWriter::new(Format::Jsonl, report.columns(), Vec::new())?;
            report.write(&mut rows)?;
        }
        Ok(Some(rows.finish()?))
    }
}
