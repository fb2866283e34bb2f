//! One round of files: enriched into temporary files, and then committed together.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::sync::Arc;

use numdip_durable::{Batch, DirectFile, StagedFile};
use numdip_records::{Input, Source, same_name};

use super::ledger::{Stamp, changed_ns};
use super::{Placement, Task, Tree, refuse};
use crate::enrich::job::{Outputs, Shared, Written};
use crate::enrich::stream::Nowhere;
use crate::enrich::{Result, Summary};

pub(super) struct Round<'a> {
    tree: &'a Tree,
    batch: Batch,
    staged: Vec<(Task, Staged, Summary)>,
    summary: Summary,
}

/// An output that is whole, and has no name yet.
struct Staged {
    /// Absent if the input can stay as it is.
    file: Option<StagedFile>,
    input: Metadata,
    output: Stamp,
    written: Written,
}

struct Files<'a, P> {
    placement: &'a P,
    tasks: &'a [Task],
    batch: &'a Batch,
}

/// A temporary file, and its input as it was when it was opened.
struct Output(DirectFile, Metadata);

impl std::io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

impl<P: Placement> Outputs for Files<'_, P> {
    type Output = Output;
    type Finished = Staged;

    const WAITS_FOR_DISK: bool = true;

    fn create(&self, source: &Source) -> Result<Output> {
        let Some(input) = source.metadata() else {
            return refuse(
                &source.input().path,
                "it is not a plain file, so it goes to standard output",
            );
        };
        let file = self.placement.create(&self.tasks[source.index()], input)?;
        Ok(Output(DirectFile::new(file), input.clone()))
    }

    fn finish(
        &self,
        task: usize,
        Output(file, input): Output,
        mut written: Written,
    ) -> Result<Staged> {
        if !written.is_changed && !P::WRITES_UNCHANGED {
            written.checksum =
                std::fs::File::open(&self.tasks[task].target).and_then(numdip_records::checksum)?;
            return Ok(Staged { file: None, output: Stamp::of(&input), input, written });
        }
        let file = file.finish()?;
        let output = Stamp::of(&file.file().metadata()?);
        Ok(Staged { file: Some(self.batch.stage(file)?), input, output, written })
    }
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
            if tree.dry_run {
                let results = shared.enrich(&inputs, &added, &Nowhere)?.into_iter();
                results
                    .for_each(|result| round.summary.add_file(result.map(|((), summary)| summary)));
                continue;
            }
            let results = shared.enrich(
                &inputs,
                &added,
                &Files { placement, tasks: &tasks, batch: &round.batch },
            )?;
            for (mut task, result) in tasks.into_iter().zip(results) {
                match result {
                    Ok((staged, summary)) => {
                        staged.describe(&mut task, &names);
                        round.staged.push((task, staged, summary));
                    }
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
        for (task, Staged { file, input, .. }, summary) in self.staged {
            let published = guard(&task, &input)
                .and_then(|()| Ok(file.map_or(Ok(()), |file| self.batch.publish(file))?));
            self.summary.add_file(published.map(|()| summary));
        }
        self.batch.sync()?;
        Ok(self.summary)
    }
}

impl Staged {
    /// Completes the task's entry.
    fn describe(&self, Task { entry, .. }: &mut Task, added_names: &[String]) {
        (entry.input, entry.input_changed_ns) = (Stamp::of(&self.input), changed_ns(&self.input));
        (entry.output, entry.checksum) = (self.output, self.written.checksum);
        entry.replaced_by |= self.written.replaced_by && self.written.is_changed;
        entry.added.retain(|(old, _)| !added_names.iter().any(|name| same_name(name, old)));
        entry.added.extend(added_names.iter().cloned().zip(self.written.added.iter().cloned()));
    }
}
