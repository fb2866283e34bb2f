//! The two documents that describe a table: its manifest, and when its sources last delivered.

use std::collections::BTreeMap;

use numdip_table::{Built, Match};
use serde::{Deserialize, Serialize};

use crate::Shards;

pub const MANIFEST: &str = "manifest";
pub const CHECKED: &str = "checked";

/// One version of a table.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Tells this table from an earlier one of the same name.
    pub id: u64,
    pub version: u64,
    /// When the version was made.
    pub changed_at: i64,
    /// The earliest version from which every later change is still known.
    pub oldest: u64,
    pub retention: Retention,
    #[serde(rename = "match")]
    pub matching: Match,
    pub effective: bool,
    pub keys: u64,
    /// Column names by number. Files of every version use these numbers, so the list only grows.
    pub columns: Vec<String>,
    /// The order of preference that was asked for, which may name sources that are still to come.
    pub prefer: Vec<String>,
    /// In order of preference.
    pub sources: Vec<SourceRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<Shards>,
}

impl Manifest {
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.sources.iter().flat_map(|source| &source.files)
    }

    /// Leaves only the files of some shards.
    pub fn keep_shards(&mut self, kept: &[usize]) {
        for source in &mut self.sources {
            source.files.retain(|file| file.shard.is_none_or(|shard| kept.contains(&shard)));
        }
        self.shards.iter_mut().for_each(|shards| shards.held.retain(|it| kept.contains(it)));
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceRecord {
    pub name: String,
    pub settings: SourceSettings,
    /// The columns that the source's rows have, in its feed's order.
    pub columns: Vec<usize>,
    pub keys: u64,
    /// By shard, and within one the newest first. The last of each is its base.
    pub files: Vec<StoredFile>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredFile {
    pub name: String,
    #[serde(flatten)]
    pub built: Built,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<usize>,
}

/// What a table remembers about a source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceSettings {
    /// How queries are read.
    pub numbers: numdip_number::Options,
    /// How long after a delivery the source is overdue.
    pub every_ms: Option<i64>,
    /// How the feed is read, keyed and compared, which only the loader understands.
    pub feed: serde_json::Value,
}

/// How much history a table keeps: a version goes once it is past both limits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    /// Versions younger than this stay.
    pub age_ms: i64,
    /// This many of the latest versions stay.
    pub versions: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { age_ms: 7 * 24 * 3600 * 1000, versions: 3 }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// The [`Manifest::id`] of the table that this is about.
    pub id: u64,
    pub sources: BTreeMap<String, Delivered>,
}

/// What a source has delivered. Times are milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    /// The last delivery of any kind that succeeded.
    pub last_at: Option<i64>,
    /// The last complete one.
    pub complete_at: Option<i64>,
    /// How many files that had.
    pub files: u64,
    /// How many of its rows were rejected.
    pub rejected: u64,
}
