//! Tells versions of a table apart, and which came from which.

use serde::{Deserialize, Serialize};

use crate::history::{FileName, StepRecord};
use crate::manifest::Manifest;
use crate::{Result, Table};

/// Tells a version of a table from any other, even from one that a copy of the store made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The [`Table::id`].
    pub id: u64,
    /// The [`Table::version`].
    pub version: u64,
    /// The [`Table::changed_at`].
    pub changed_at: i64,
}

impl Manifest {
    pub(crate) fn stamp(&self) -> Stamp {
        Stamp { id: self.id, version: self.version, changed_at: self.changed_at }
    }
}

impl Table {
    /// Which version of which table it is.
    pub fn stamp(&self) -> Stamp {
        self.manifest().stamp()
    }

    /// Whether this is version `earlier` or came from it, as far as the history can tell.
    pub fn descends_from(&self, earlier: Stamp) -> Result<bool> {
        if earlier.id != self.id() || earlier.version >= self.version() {
            return Ok(earlier == self.stamp());
        }
        let then = self
            .folder()
            .read_if_there::<crate::Version>(&FileName::of_version(earlier.version))?;
        Ok(then.is_none_or(|then| then.time == earlier.changed_at))
    }

    /// Whether the history reaches back to `earlier`, and shows that nothing was purged since.
    pub fn has_only_changed_since(&self, earlier: Stamp) -> Result<bool> {
        if !self.descends_from(earlier)? || earlier.version < self.oldest_version() {
            return Ok(false);
        }
        let history = self.history(earlier.version)?;
        Ok(!history
            .iter()
            .flat_map(|it| &it.steps)
            .any(|it| matches!(it, StepRecord::Purge { .. })))
    }
}
