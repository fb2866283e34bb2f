//! What a run of `enrich` did.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// How many rows of each kind are shown.
const EXAMPLES: usize = 3;

/// What a run did. Each row is among `matched`, `missed`, `not_numbers` or `malformed`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// Files that this run enriched.
    pub files: u64,
    /// Their rows.
    pub rows: u64,
    /// Rows whose number has a hit.
    pub matched: u64,
    /// Rows whose number has none.
    pub missed: u64,
    /// Rows with no number to look up.
    pub not_numbers: u64,
    /// Rows that could not be read, and were copied as they are.
    pub malformed: u64,
    /// Rows that got a new value.
    pub changed: u64,
    /// Comment lines, which are no rows.
    #[serde(skip_serializing_if = "crate::is_zero")]
    pub comments: u64,
    /// Files that an earlier run finished.
    pub skipped: u64,
    /// Why each file that could not be done was not, beginning with its name.
    pub failures: Vec<String>,
    /// The first few malformed rows, as `file:line: reason`.
    pub first_malformed: Vec<String>,
    /// The first few rows with no number, likewise.
    pub first_not_numbers: Vec<String>,
    /// The totals, if the records were rated.
    #[serde(skip)]
    pub rated: super::Rated,
}

/// Adds to a list of examples, if it is still short.
#[inline(always)]
pub(super) fn note(examples: &mut Vec<String>, example: impl FnOnce() -> String) {
    if examples.len() < EXAMPLES {
        examples.push(example());
    }
}

impl AddAssign for Summary {
    fn add_assign(&mut self, more: Self) {
        self.files += more.files;
        self.rows += more.rows;
        self.matched += more.matched;
        self.missed += more.missed;
        self.not_numbers += more.not_numbers;
        self.malformed += more.malformed;
        self.changed += more.changed;
        self.comments += more.comments;
        self.skipped += more.skipped;
        self.rated.add(more.rated.unrated, more.rated.billed_seconds, more.rated.cost);
        self.failures.extend(more.failures);
        more.first_malformed.into_iter().for_each(|it| note(&mut self.first_malformed, || it));
        more.first_not_numbers.into_iter().for_each(|it| note(&mut self.first_not_numbers, || it));
    }
}

impl Summary {
    /// Adds what one file gave.
    pub(super) fn add_file(&mut self, result: super::Result<Self>) {
        match result {
            Ok(file) => *self += file,
            Err(error) => self.failures.push(error.to_string()),
        }
    }
}
