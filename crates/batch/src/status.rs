//! What there is to know about a table, and how fresh its sources are.

use numdip_records::time::rfc3339;
use numdip_store::{Match, Source, Table};
use serde::Serialize;
use serde_json::{Value, json};

/// A table as it stands. Times are in RFC 3339.
#[derive(Clone, Debug, Serialize)]
pub struct TableStatus {
    /// Its name.
    pub table: String,
    /// The kind of its keys.
    #[serde(rename = "match")]
    pub matching: Match,
    /// How many it has.
    pub keys: u64,
    /// Its columns.
    pub columns: Vec<String>,
    /// Whether its rows have effective dates.
    pub effective: bool,
    /// Its version.
    pub version: u64,
    /// The earliest version that `changes` and `rollback` can reach.
    pub oldest_version: u64,
    /// When that version was made.
    pub changed_at: String,
    /// Its size, history aside.
    pub bytes: u64,
    /// How it is split, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards: Option<Value>,
    /// Its sources, in order of preference.
    pub sources: Vec<SourceStatus>,
}

/// One source of a table.
#[derive(Clone, Debug, Serialize)]
pub struct SourceStatus {
    /// Its name.
    pub source: String,
    /// How many keys it has.
    pub keys: u64,
    /// Its size.
    pub bytes: u64,
    /// Its last complete delivery.
    pub checked_at: Option<String>,
    /// Its last delivery of any kind.
    pub delivered_at: Option<String>,
    /// How many seconds may pass between deliveries.
    pub every_seconds: Option<f64>,
    /// `overdue` once more than that has passed, and otherwise `ok`.
    pub status: &'static str,
    /// How its numbers are read.
    pub numbers: numdip_number::Options,
    /// How its feed is read, keyed and compared.
    pub feed: Value,
}

impl TableStatus {
    /// A table's status at the time `now`.
    pub fn of(table: &Table, now: i64) -> Self {
        let source = |source: &Source| SourceStatus {
            source: source.name().into(),
            keys: source.key_count(),
            bytes: source.bytes(),
            checked_at: source.delivered().complete_at.map(rfc3339),
            delivered_at: source.delivered().last_at.map(rfc3339),
            every_seconds: source.settings().every_ms.map(|every| every as f64 / 1000.0),
            status: if source.is_overdue(now) { "overdue" } else { "ok" },
            numbers: source.settings().numbers.clone(),
            feed: source.settings().feed.clone(),
        };
        Self {
            table: table.name().into(),
            matching: table.matching(),
            keys: table.key_count(),
            columns: table.columns().into(),
            effective: table.has_dates(),
            version: table.version(),
            oldest_version: table.oldest_version(),
            changed_at: rfc3339(table.changed_at()),
            bytes: table.sources().iter().map(Source::bytes).sum(),
            shards: table
                .shards()
                .map(|it| json!({ "by": it.by, "count": it.count(), "held": it.held, "keys": table.keys_in_shards() })),
            sources: table.sources().iter().map(source).collect(),
        }
    }
}
