//! Counters, and their text for Prometheus. No label comes from a request.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use numdip_records::time::now_ms;
use numdip_routing::sharing::Standing;
use numdip_store::{Source, Table};

use crate::{Protocol, Server};

#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Hit,
    Miss,
    Error,
    Refused,
}

const OUTCOMES: [&str; 4] = ["hit", "miss", "error", "refused"];

const DECISIONS: [&str; 3] = ["allowed", "refused", "error"];
const EVENTS: [&str; 3] = ["accepted", "duplicate", "rejected"];

#[derive(Default)]
pub(crate) struct Metrics {
    lookups: [[AtomicU64; OUTCOMES.len()]; Protocol::ALL.len()],
    pub(crate) connections: AtomicU64,
    /// When the tables were last known to be those of the latest publication.
    pub(crate) followed_ms: AtomicU64,
    /// By [`DECISIONS`].
    pub(crate) decisions: [AtomicU64; 3],
    /// By [`EVENTS`].
    pub(crate) events: [AtomicU64; 3],
}

impl Metrics {
    #[inline]
    pub(crate) fn count(&self, protocol: Protocol, outcome: Outcome, count: usize) {
        if count > 0 {
            self.lookups[protocol as usize][outcome as usize]
                .fetch_add(count as u64, Ordering::Relaxed);
        }
    }

    pub(crate) fn count_lookups(&self, protocol: Protocol, hits: usize, all: usize) {
        self.count(protocol, Outcome::Hit, hits);
        self.count(protocol, Outcome::Miss, all - hits);
    }
}

/// Writes one metric's samples, each with its labels.
fn family<V: fmt::Display>(
    out: &mut String,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, V)>,
) -> fmt::Result {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    writeln!(out, "# HELP numdip_{name} {help}\n# TYPE numdip_{name} {kind}")?;
    samples
        .into_iter()
        .try_for_each(|(labels, value)| writeln!(out, "numdip_{name}{labels} {value}"))
}

impl Server {
    pub(crate) fn write_metrics(&self, out: &mut String) -> fmt::Result {
        let (snapshot, now) = (self.snapshot.load_full(), now_ms());
        let served =
            Protocol::ALL.into_iter().filter(|&protocol| snapshot.settings.serves(protocol));
        let lookups = served.flat_map(|protocol| {
            OUTCOMES.iter().zip(&self.metrics.lookups[protocol as usize]).map(
                move |(outcome, count)| {
                    (
                        format!(r#"{{protocol="{}",outcome="{outcome}"}}"#, protocol.name()),
                        count.load(Ordering::Relaxed),
                    )
                },
            )
        });
        family(
            out,
            "lookups_total",
            "Keys looked up, and requests that failed or were refused.",
            lookups,
        )?;
        family(
            out,
            "connections",
            "Open connections.",
            [(String::new(), self.metrics.connections.load(Ordering::Relaxed))],
        )?;
        family(
            out,
            "tables_refused",
            "Tables whose latest version is damaged.",
            self.catalog.refused().map(|count| (String::new(), count)),
        )?;
        let followed = self.metrics.followed_ms.load(Ordering::Relaxed) as f64 / 1000.0;
        let help = "When the tables were last known to be those of the latest publication.";
        family(
            out,
            "followed_timestamp_seconds",
            help,
            self.follows.then(|| (String::new(), followed)),
        )?;
        let health = self.calls.link.get().map(|link| link.health());
        let is_joined = health.map(|it| (String::new(), u8::from(it.standing == Standing::Joined)));
        family(
            out,
            "shared_joined",
            "1 while calls are held to the limits of all sites together.",
            is_joined,
        )?;
        family(
            out,
            "shared_sites_silent",
            "Sites that have not been heard lately.",
            health.map(|it| (String::new(), it.silent)),
        )?;
        let outcomes = |names: [&str; 3], counts: &[AtomicU64; 3]| {
            Vec::from_iter(names.iter().zip(counts).map(|(name, count)| {
                (format!(r#"{{outcome="{name}"}}"#), count.load(Ordering::Relaxed))
            }))
        };
        family(
            out,
            "decisions_total",
            "Requests for routes.",
            outcomes(DECISIONS, &self.metrics.decisions),
        )?;
        family(out, "events_total", "Events of calls.", outcomes(EVENTS, &self.metrics.events))?;
        let counters = self.calls.opened().map(|desk| (String::new(), desk.count_of_tallies(now)));
        family(out, "counters", "Counters that rules are keeping.", counters)?;
        // The names of tables and sources hold nothing that a label must escape.
        let tables = |value: fn(&Table) -> u64| {
            snapshot
                .sound_tables()
                .map(move |it| (format!(r#"{{table="{}"}}"#, it.name()), value(it)))
        };
        family(out, "table_version", "The version that is served.", tables(Table::version))?;
        family(out, "table_keys", "Keys in that version.", tables(Table::key_count))?;
        let labelled = |table: &Table, source: &Source| {
            format!(r#"{{table="{}",source="{}"}}"#, table.name(), source.name())
        };
        let sources = || {
            snapshot
                .sound_tables()
                .flat_map(|table| table.sources().iter().map(move |it| (labelled(table, it), it)))
        };
        let delivered = sources().filter_map(|(labels, source)| {
            Some((labels, source.delivered().last_at? as f64 / 1000.0))
        });
        family(
            out,
            "source_delivered_timestamp_seconds",
            "When the source last delivered.",
            delivered,
        )?;
        family(
            out,
            "source_overdue",
            "1 if that was longer ago than its --every.",
            sources().map(|(labels, it)| (labels, u8::from(it.is_overdue(now)))),
        )
    }
}
