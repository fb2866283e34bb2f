//! Makes a new version that gives the answers of an earlier one.

use std::sync::Arc;

use numdip_table::{File, Marks};

use super::{Changes, Recorder, Update};
use crate::history::StepRecord;
use crate::{Counts, Error, Merge, Result, Span, Store, map_in_order};

impl Store {
    /// Restores the rows and the order of preference that a table had at `version`. Returns the new
    /// version, and what it changed.
    pub fn rollback(&self, name: &str, version: u64) -> Result<(u64, Counts)> {
        let mut update = self.update_existing(name)?;
        let table = update.table.clone();
        if version == 0 {
            return Err(Error::NoVersion { table: name.into(), asked: 0, latest: table.version() });
        }
        let (history, mut counts) = (table.history(version)?, Counts::default());
        let Some(next) = history.first() else { return Ok((version, counts)) };
        let steps = history.iter().flat_map(|version| &version.steps);
        for source in table.sources() {
            if let Some(
                StepRecord::Fill { columns_before, .. } | StepRecord::Change { columns_before, .. },
            ) = steps.clone().find(|step| step.source() == Some(source.name()))
            {
                let then = table.source_before(source.name(), steps.clone())?;
                counts += update.restore(source.name(), &then, columns_before.clone())?;
            }
        }
        // An order that has not changed may also name sources that are still to come.
        if !table.source_names().starts_with(&next.preference_before) {
            update.prefer(&next.preference_before)?;
        }
        update.publish(Some((&format!("rollback to {version}"), counts)))?;
        Ok((update.table.version(), counts))
    }
}

impl Update {
    /// Makes a source hold what the files `then` give.
    fn restore(&mut self, source: &str, then: &[Arc<File>], columns: Vec<usize>) -> Result<Counts> {
        let (table, changed_at) = (self.table.clone(), self.now);
        let recorder = Recorder::new(&table, source)?;
        let now = recorder.source().map_or(&[][..], |source| &source.files);
        let files = then.iter().chain(now).map(|file| &**file);
        let compare_span = |span: &Span| {
            let mut merge = Merge::new(files.clone(), span)?;
            let (mut changes, mut counts) = (Changes::default(), Counts::default());
            while let Some(key) = merge.key().filter(|&key| span.reaches(key)) {
                let [old, current] = [true, false].map(|is_then| {
                    let top = merge.entries().find(|(file, _)| (*file < then.len()) == is_then);
                    top.map(|(_, entry)| entry).filter(|entry| !entry.is_deleted())
                });
                let count = match (current, old) {
                    (Some(current), Some(old)) if !current.is_same_as(old)? => {
                        Some(&mut counts.changed)
                    }
                    (Some(_), None) => Some(&mut counts.removed),
                    (None, Some(_)) => Some(&mut counts.added),
                    _ => None,
                };
                if let Some(count) = count {
                    *count += 1;
                    let rows = recorder.record(&mut changes, key, current, old.is_some())?;
                    for row in old.into_iter().flat_map(|entry| entry.rows()) {
                        rows.copy_row(row, Marks { changed_at, ..row.marks()? })?;
                    }
                }
                merge.advance()?;
            }
            Ok::<_, Error>((changes, counts))
        };
        let spans = Span::between(Span::cuts(files.clone()));
        let (mut step, mut total) = (self.start_step(source, spans.len())?, Counts::default());
        map_in_order(&spans, compare_span, |(changes, counts)| {
            total += counts;
            step.append(changes)
        })?;
        self.finish_step(step, columns)?;
        Ok(total)
    }
}
