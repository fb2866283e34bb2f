//! The change feed: how the table's answers went from one version to the next.

use std::sync::Arc;

use numdip_table::{Entry, File, Key};

use crate::history::StepRecord;
use crate::{Error, Merge, Span, Table, Version};

/// One key's change in one version. At least one side has rows, unless the key was purged.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// The version that made the change.
    pub version: &'a Version,
    /// The key.
    pub key: Key<'a>,
    /// The rows that answered for the key before.
    pub before: Option<Entry<'a>>,
    /// The rows that answered for it after.
    pub after: Option<Entry<'a>>,
}

impl Change<'_> {
    /// `added`, `changed` or `removed`.
    pub fn op(&self) -> &'static str {
        match (self.before, self.after) {
            (_, None) => "removed",
            (None, Some(_)) => "added",
            (Some(_), Some(_)) => "changed",
        }
    }
}

impl Table {
    /// Offers `visit` every change after version `since`, in an order in which applying them to a
    /// copy of that version gives this one. A change that a preferred source hides is left out.
    pub fn changes<E: From<Error>>(
        &self,
        since: u64,
        mut visit: impl FnMut(Change<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let history = self.history(since)?;
        let steps =
            history.iter().flat_map(|version| version.steps.iter().map(move |it| (version, it)));
        for (done, (version, step)) in steps.clone().enumerate() {
            let is_purge = matches!(step, StepRecord::Purge { .. });
            // Whoever starts from nothing has never seen a purged key, and need not learn of it.
            if is_purge && since == 0 {
                continue;
            }
            let files =
                self.step_files(step, steps.clone().skip(done + 1).map(|(_, step)| step))?;
            let mut merge = Merge::new(files.after.iter().map(|it| &**it), &Span::default())
                .map_err(Error::from)?;
            while let Some(key) = merge.key() {
                let (before, after) = files.answers(key, merge.live()).map_err(Error::from)?;
                if is_purge || before.or(after).is_some() {
                    visit(Change { version, key, before, after })?;
                }
                merge.advance().map_err(Error::from)?;
            }
        }
        Ok(())
    }

    /// Offers `visit` each key whose answer may have changed after version `since`, once and in order.
    pub fn touched_since<E: From<Error>>(
        &self,
        since: u64,
        mut visit: impl FnMut(Key<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let history = self.history(since)?;
        let (steps, mut files) = (history.iter().flat_map(|version| &version.steps), Vec::new());
        for (done, step) in steps.clone().enumerate() {
            files.extend(self.step_files(step, steps.clone().skip(done + 1))?.after);
        }
        let mut merge =
            Merge::new(files.iter().map(|file| &**file), &Span::default()).map_err(Error::from)?;
        while let Some(key) = merge.key() {
            visit(key)?;
            merge.advance().map_err(Error::from)?;
        }
        Ok(())
    }

    fn step_files<'a>(
        &self,
        step: &StepRecord,
        later: impl Iterator<Item = &'a StepRecord>,
    ) -> Result<StepFiles, Error> {
        let open = |name: &String| self.folder().open(name);
        let alone = |name| open(name).map(|file| vec![Arc::new(file)]);
        let (after, before, others) = match step {
            StepRecord::Fill { source, others, .. } => {
                (self.source_before(source, later)?, None, others.as_ref())
            }
            StepRecord::Change { before, after, others, .. } => {
                (alone(after)?, Some(before), others.as_ref())
            }
            StepRecord::Reorder { before, after } => (alone(after)?, Some(before), None),
            StepRecord::Purge { keys } => (alone(keys)?, None, None),
        };
        let (before, others) = (before.map(open).transpose()?, others.map(open).transpose()?);
        Ok(StepFiles { after, before, others })
    }
}

struct StepFiles {
    after: Vec<Arc<File>>,
    before: Option<File>,
    others: Option<File>,
}

type Answer<'a> = Option<Entry<'a>>;

impl StepFiles {
    /// The table's answers for a key, before and after its source's rows became `after`. Both are
    /// absent if they are the same.
    fn answers<'a>(
        &'a self,
        key: Key<'_>,
        after: Answer<'a>,
    ) -> numdip_table::Result<(Answer<'a>, Answer<'a>)> {
        let find = |file: &'a Option<File>| file.as_ref().map_or(Ok(None), |file| file.find(key));
        let before = find(&self.before)?.filter(|entry| !entry.is_deleted());
        Ok(match find(&self.others)? {
            None => (before, after),
            Some(preferred) if preferred.is_deleted() => (None, None),
            Some(next) if before.unwrap_or(next).is_same_as(after.unwrap_or(next))? => (None, None),
            Some(next) => (before.or(Some(next)), after.or(Some(next))),
        })
    }
}
