//! What each version did, and the files from which earlier states can be rebuilt.
//!
//! A version is a list of steps. A step that changes a source keeps the changed keys twice: as they
//! were before, and as they were after. Laying the `before` files over today's files, oldest on top,
//! gives the source as it once was, so neither a rollback nor a change feed needs an old base.

use std::ops::AddAssign;
use std::sync::Arc;

use numdip_table::File;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Table};

/// How many keys a change touched. In a delivery with effective dates, each date of a key counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Keys that were absent.
    pub added: u64,
    /// Keys whose rows are now different.
    pub changed: u64,
    /// Keys that are now absent.
    pub removed: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.changed += other.changed;
        self.removed += other.removed;
    }
}

/// What one version of a table did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    /// Counts from 1.
    pub version: u64,
    /// When it was made, in milliseconds since 1970.
    pub time: i64,
    /// What made it, such as `load` or `rollback to 3`.
    pub action: String,
    /// What it changed in its sources.
    #[serde(flatten)]
    pub counts: Counts,
    /// How many keys the table then had.
    pub keys: u64,
    pub(crate) preference_before: Vec<String>,
    pub(crate) steps: Vec<StepRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
pub enum StepRecord {
    /// A source that had no rows got some. They are rebuilt when needed, since keeping them would
    /// keep a whole base.
    Fill { source: String, columns_before: Vec<usize>, others: Option<String> },
    /// Some of a source's keys changed. `others` has those that another source held too: as
    /// deleted where that source is preferred, and with its rows where it is the next in line.
    Change {
        source: String,
        columns_before: Vec<usize>,
        others: Option<String>,
        before: String,
        after: String,
    },
    /// The order of preference changed, and with it the answers for these keys.
    Reorder { before: String, after: String },
    /// These keys were erased.
    Purge { keys: String },
}

impl StepRecord {
    pub fn source(&self) -> Option<&str> {
        match self {
            Self::Fill { source, .. } | Self::Change { source, .. } => Some(source),
            Self::Reorder { .. } | Self::Purge { .. } => None,
        }
    }

    pub fn files(&self) -> Vec<&String> {
        match self {
            Self::Fill { others, .. } => others.iter().collect(),
            Self::Change { others, before, after, .. } => {
                others.iter().chain([before, after]).collect()
            }
            Self::Reorder { before, after } => vec![before, after],
            Self::Purge { keys } => vec![keys],
        }
    }
}

impl Version {
    /// The sources that the version changed.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(StepRecord::source)
    }
}

/// The name of a file that a version made: `v9.history`, or `v9-0.after` and the like.
pub struct FileName {
    pub version: u64,
    /// Whether the file stays for as long as its version is in the history.
    pub is_history: bool,
}

impl FileName {
    pub fn of_version(version: u64) -> String {
        format!("v{version}.history")
    }

    /// Whether a file is JSON, and no table file.
    pub fn is_document(name: &str) -> bool {
        name.ends_with(".history")
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (stem, kind) = name.strip_prefix('v')?.split_once('.')?;
        let version = stem.split('-').next()?.parse().ok()?;
        let is_history = ["history", "before", "after", "others"].contains(&kind);
        (is_history || kind == "rows").then_some(Self { version, is_history })
    }
}

impl Table {
    /// What each version after `since` did, oldest first.
    pub fn history(&self, since: u64) -> Result<Vec<Version>> {
        let table = self.name().into();
        if since < self.oldest_version() {
            return Err(Error::BeforeHistory {
                table,
                asked: since,
                oldest: self.oldest_version(),
            });
        } else if since > self.version() {
            return Err(Error::NoVersion { table, asked: since, latest: self.version() });
        }
        let names = (since + 1..=self.version()).map(FileName::of_version);
        names.map(|name| self.folder().read(&name)).collect()
    }

    /// What each version that a rollback can reach did, oldest first.
    pub fn versions(&self) -> Result<Vec<Version>> {
        let (folder, name) = (self.folder(), FileName::of_version(self.oldest_version()));
        let oldest = folder.path.join(&name).exists().then(|| folder.read(&name)).transpose()?;
        Ok(oldest.into_iter().chain(self.history(self.oldest_version())?).collect())
    }

    /// Verifies every byte of the history.
    pub fn verify_history(&self) -> Result<()> {
        let versions = self.versions()?;
        let history = versions.iter().filter(|it| it.version > self.oldest_version());
        let steps = history.flat_map(|version| &version.steps);
        steps.flat_map(StepRecord::files).try_for_each(|name| self.folder().verify(name))
    }

    /// The files, top first, that give a source as it was before the `later` steps, which must
    /// run up to this version.
    pub(crate) fn source_before<'a>(
        &self,
        name: &str,
        later: impl Iterator<Item = &'a StepRecord>,
    ) -> Result<Vec<Arc<File>>> {
        let mut files = Vec::new();
        for step in later.filter(|step| step.source() == Some(name)) {
            let StepRecord::Change { before, .. } = step else { return Ok(files) };
            files.push(Arc::new(self.folder().open(before)?));
        }
        files.extend(self.sources()[self.source_index(name)?].files.iter().cloned());
        Ok(files)
    }
}
