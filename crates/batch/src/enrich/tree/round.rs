//! One round of files: enriched into temporary files, and then committed together.

use std::collections::BTreeMap;
use std::sync::Arc;

use numdip_durable::{Batch, StagedFile};
use numdip_records::{Input, same_name};

use super::{Placement, Task, Tree};
use crate::enrich::job::Shared;
use crate::enrich::slot::{Seen, Staged};
use crate::enrich::{Order, Result, Summary};

pub(super) struct Round<'a> {
    tree: &'a Tree,
    batch: Batch,
    staged: Vec<(Task, Option<StagedFile>, Seen, Summary)>,
    summary: Summary,
}

impl<'a> Round<'a> {
    pub(super) fn enrich(
        shared: &Shared,
        tree: &'a Tree,
        placement: &impl Placement,
        inputs: &[Input],
    ) -> Result<Self> {
        let mut round = Self {
            tree,
            batch: Batch::new(&tree.disk),
            staged: Vec::new(),
            summary: Summary::default(),
        };
        let names = shared.run.enricher.added_names();
        // Files that have the added columns already, and at the same places, are read alike.
        let mut groups = BTreeMap::<_, (Vec<Input>, Vec<Task>)>::new();
        for (input, decision) in inputs.iter().zip(placement.decide(inputs, &round.batch)) {
            let Ok(Some(task)) = decision else {
                (shared.run.progress)(input.size);
                round
                    .summary
                    .add_file(decision.map(|_| Summary { skipped: 1, ..Summary::default() }));
                continue;
            };
            let known =
                |name: &String| task.entry.added.iter().find(|(added, _)| same_name(added, name));
            let added = Vec::from_iter(
                names.iter().map(|name| known(name).map(|(_, reference)| reference.clone())),
            );
            let (inputs, tasks) = groups.entry(added).or_default();
            inputs.push(input.clone());
            tasks.push(task);
        }
        for (added, (inputs, tasks)) in groups {
            let slots = tasks.iter().filter(|_| !tree.dry_run).map(|task| match shared.run.crew {
                Some(_) => task.slot.absolute(),
                None => Ok(task.slot.clone()),
            });
            let order = Order {
                added,
                slots: slots.collect::<std::io::Result<_>>()?,
                audits: shared.audit.is_some(),
            };
            for (mut task, result) in
                tasks.into_iter().zip(shared.fill(&inputs, &order, &round.batch)?)
            {
                match result {
                    Ok((Some((staged, file)), summary)) => {
                        describe(&staged, &mut task, &names);
                        round.staged.push((task, file, staged.input, summary));
                    }
                    Ok((None, summary)) => round.summary += summary,
                    Err(error) => round.summary.add_file(Err(error)),
                }
            }
        }
        shared.audit.iter().try_for_each(|audit| audit.sync_with(&round.batch))?;
        Ok(round)
    }

    pub(super) fn commit(mut self, placement: &impl Placement) -> Result<Summary> {
        for files in self.staged.chunk_by(|a, b| Arc::ptr_eq(&a.0.ledger, &b.0.ledger)) {
            files[0].0.ledger.append(
                self.tree,
                files.iter().map(|(task, ..)| &task.entry),
                &self.batch,
            )?;
        }
        self.batch.sync()?;
        let guard = placement.guard();
        for (task, file, input, summary) in self.staged {
            let published = guard(&task, &input)
                .and_then(|()| Ok(file.map_or(Ok(()), |file| self.batch.publish(file))?));
            self.summary.add_file(published.map(|()| summary));
        }
        self.batch.sync()?;
        Ok(self.summary)
    }
}

/// Completes a task's entry.
fn describe(
    Staged { input, output, written }: &Staged,
    Task { entry, .. }: &mut Task,
    added_names: &[String],
) {
    (entry.input, entry.input_changed_ns) = (input.stamp, input.changed_ns);
    (entry.output, entry.checksum) = (*output, written.checksum);
    entry.content = Some(written.content).filter(|it| it.checksum != written.checksum);
    entry.replaced_by |= written.replaced_by && written.is_changed;
    entry.added.retain(|(old, _)| !added_names.iter().any(|name| same_name(name, old)));
    entry.added.extend(added_names.iter().cloned().zip(written.added.iter().cloned()));
}
