//! How a source's feed is read, keyed and compared: what its table remembers.

use std::fmt;
use std::str::FromStr;

use numdip_records::time::DateOrder;
use numdip_records::{find_name, position};
use numdip_store::{Match, SourceSettings, Table};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

/// All that a table remembers about a source. Whatever is left at its default is not given, and
/// so comes from the source's last delivery.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// How rows are read, keyed and compared.
    pub feed: Feed,
    /// How numbers are read.
    pub numbers: numdip_number::Options,
    /// How long after a delivery the source is overdue.
    pub every_ms: Option<i64>,
}

/// How rows are read, keyed and compared. Each field is the `load` option of the same name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "`numdip load --help` describes each")]
pub struct Feed {
    pub input: numdip_records::Options,
    pub key: Option<String>,
    pub key_end: Option<String>,
    #[serde(rename = "match")]
    pub matching: Option<Match>,
    pub codes: Option<Codes>,
    pub allow_overlap: bool,
    pub keep: Vec<String>,
    pub ignore: Vec<String>,
    pub require: Vec<String>,
    pub on_conflict: Option<OnConflict>,
    pub latest_by: Option<String>,
    /// No option: the orders of day and month that the stored values of that column came in.
    pub latest_orders: Vec<DateOrder>,
    pub effective: Option<String>,
    pub unordered: Vec<String>,
    pub fold_case: Vec<String>,
    pub max_rejects: Option<MaxRejects>,
    pub place: Vec<String>,
}

impl Feed {
    /// The same feed, with the name among `columns` of each that is compared by its position.
    pub(crate) fn by_name(&self, columns: &[String]) -> Self {
        let mut feed = self.clone();
        for reference in feed.unordered.iter_mut().chain(&mut feed.fold_case) {
            let place = position(reference).filter(|_| find_name(reference, columns).is_none());
            place.and_then(|it| columns.get(it)).inspect(|name| reference.clone_from(name));
        }
        feed
    }
}

/// What to do with different rows for one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnConflict {
    /// Refuse the delivery.
    Fail,
    /// Keep the first in the input.
    First,
    /// Keep the last in the input.
    Last,
    /// Keep them all.
    All,
}

/// How a key's cell holds several codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Codes {
    /// It holds one, whatever spaces and dashes are in it.
    One,
    /// Each is whole: `6138, 6139` or `6138-6139`.
    List,
    /// They share what comes before the first space: `61 38,39` or `61 38-39`.
    Stem,
}

/// How many rows a delivery may reject.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MaxRejects {
    /// This many.
    Rows(u64),
    /// This share of the rows read.
    Percent(f64),
}

impl FromStr for MaxRejects {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parsed = match text.strip_suffix('%') {
            Some(share) => {
                share.parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Rows),
        };
        parsed.ok_or("expected a count such as 100, or a share such as 10%")
    }
}

impl fmt::Display for MaxRejects {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(rows) => write!(out, "{rows}"),
            Self::Percent(share) => write!(out, "{share}%"),
        }
    }
}

impl Settings {
    /// What a delivery to `source` starts from. A new source that names no key is read as the
    /// table's first is; otherwise it shares only the kind of key.
    pub(crate) fn remembered(
        table: &Table,
        source: &str,
        given: &Self,
        forget: bool,
    ) -> Result<Self> {
        let own = table.sources().iter().find(|it| it.name() == source);
        let model = own.or(table.sources().first().filter(|_| given.feed.key.is_none()));
        let Some(SourceSettings { numbers, every_ms, feed }) =
            model.filter(|_| !forget).map(|it| it.settings().clone())
        else {
            return Ok(Self {
                feed: Feed { matching: Some(table.matching()), ..Feed::default() },
                ..Self::default()
            });
        };
        Ok(Self { feed: serde_json::from_value(feed).map_err(unreadable)?, numbers, every_ms })
    }

    /// These settings, with all that `given` sets laid over them.
    pub(crate) fn with(&self, given: &Self) -> Result<Self> {
        let mut merged = to_json(self);
        overlay(&mut merged, given_parts(to_json(given), &to_json(&Self::default())));
        serde_json::from_value(merged).map_err(unreadable)
    }

    pub(crate) fn to_stored(&self) -> SourceSettings {
        let feed = given_parts(to_json(&self.feed), &to_json(&Feed::default()));
        SourceSettings { numbers: self.numbers.clone(), every_ms: self.every_ms, feed }
    }
}

fn to_json(settings: &impl Serialize) -> Value {
    serde_json::to_value(settings).expect("settings are plain data")
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::Options(format!(
        "the table's settings cannot be used ({error}); give them again, with --forget"
    ))
}

/// `value` without the members that are as in `default`.
fn given_parts(value: Value, default: &Value) -> Value {
    let Value::Object(members) = value else { return value };
    let given = members.into_iter().filter(|(name, value)| *value != default[name]);
    Value::Object(
        given.map(|(name, value)| (name.clone(), given_parts(value, &default[name]))).collect(),
    )
}

/// Sections merge, and any other value is replaced whole.
fn overlay(settings: &mut Value, given: Value) {
    let Value::Object(members) = given else { return };
    for (name, value) in members {
        match name.as_str() {
            "feed" | "numbers" | "input" => overlay(&mut settings[name], value),
            _ => settings[name] = value,
        }
    }
}
