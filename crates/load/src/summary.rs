//! What a delivery did.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use numdip_store::Counts;
use serde::Serialize;

/// What a delivery did. Each row that was read is among `used`, `duplicates`, `skipped` or
/// `rejected`; one that stands for several codes counts as that many rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// Rows read.
    pub read: u64,
    /// Keys that the source now has.
    pub keys: u64,
    /// Keys added, changed and removed. With effective dates, each date of a key counts.
    #[serde(flatten)]
    pub counts: Counts,
    /// Keys that were delivered as they already stood.
    pub unchanged: u64,
    /// Rows that gave a key its value, or deleted it.
    pub used: u64,
    /// Rows that repeat another, or that lost to another of their key.
    pub duplicates: u64,
    /// Rows with an empty key, or without a required value.
    pub skipped: u64,
    /// Rows that could not be read.
    pub rejected: u64,
    /// Comment lines, which are no rows.
    #[serde(skip_serializing_if = "is_zero")]
    pub comments: u64,
    /// The table's version.
    pub version: u64,
    /// Nothing was written.
    pub dry_run: bool,
    /// The delivered keys by country code, such as `+44`.
    pub countries: BTreeMap<String, u64>,
    /// The first few rejects, as `file:line: reason`.
    pub first_rejects: Vec<String>,
    /// What might be done differently next time.
    pub suggestions: Vec<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl AddAssign for Summary {
    fn add_assign(&mut self, part: Self) {
        self.read += part.read;
        self.keys += part.keys;
        self.counts += part.counts;
        self.unchanged += part.unchanged;
        self.used += part.used;
        self.duplicates += part.duplicates;
        self.skipped += part.skipped;
        self.rejected += part.rejected;
        self.comments += part.comments;
        for (country, keys) in part.countries {
            *self.countries.entry(country).or_default() += keys;
        }
    }
}
