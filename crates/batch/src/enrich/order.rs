//! Some files to enrich, and where each output goes. An order is filled on this machine, or by a
//! [`Crew`] on others. Either way its outputs are left whole but unnamed, for the run to commit, so
//! filling it twice does no harm.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::ops::Range;
use std::path::PathBuf;

use numdip_durable::{Batch, StagedFile};
use numdip_records::{Input, Source};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::audit::Audit;
use super::job::{Done, Outputs, Shared, Written};
use super::slot::{Files, Slot, Staged};
use super::stream::Nowhere;
use super::{AuditFile, Enricher, Error, Result, Run, Summary};
use crate::frames::{self, FRAME_BYTES};

/// What is to become of some inputs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// For each added column, a reference that finds it if the inputs have it already.
    pub(super) added: Vec<Option<String>>,
    /// One for each input, or none if outputs are thrown away or shelved.
    pub(super) slots: Vec<Slot>,
    pub(super) audits: bool,
}

impl Order {
    /// The order for some of its inputs.
    pub fn part(&self, inputs: Range<usize>) -> Self {
        let slots = self.slots.get(inputs).unwrap_or_default().into();
        Self { added: self.added.clone(), slots, audits: self.audits }
    }
}

/// Other machines, which see the inputs and the outputs' folder at the same paths.
pub trait Crew: Sync {
    /// How many bytes of input the next order should have, to keep every machine busy.
    fn appetite(&self) -> u64;

    /// Has the order [filled](Enricher::fill) in parts, and hands `take` what each wrote, once and in order.
    fn fill(
        &self,
        inputs: &[Input],
        order: &Order,
        take: &mut dyn FnMut(&mut dyn Read) -> Result<()>,
    ) -> Result<()>;
}

/// A place other than a folder that takes each output whole, and keeps its own ledger.
pub trait Shelf: Sync {
    /// What to note with an input's output, unless that is finished. An error says why what is there
    /// may not be replaced.
    fn label(&self, input: &Input) -> Result<Option<String>>;
    /// Takes an input's output, of so many bytes.
    fn put(&self, input: &Input, label: &str, output: File, bytes: u64) -> Result<()>;
}

/// What became of each input of an order, with its output if that is staged.
pub(super) type Filled = Vec<Done<Option<(Staged, Option<StagedFile>)>>>;

#[derive(Serialize, Deserialize)]
enum Frame {
    Edits,
    End(Vec<std::result::Result<Report, String>>),
}

#[derive(Serialize, Deserialize)]
struct Report {
    summary: Summary,
    staged: Option<(Staged, Option<PathBuf>)>,
}

struct Shelving<'a> {
    shelf: &'a dyn Shelf,
    inputs: &'a [Input],
    labels: Vec<&'a str>,
}

impl Outputs for Shelving<'_> {
    type Output = File;
    type Finished = ();

    const WAITS_FOR_DISK: bool = true;

    fn create(&self, _: &Source) -> Result<File> {
        Ok(tempfile::tempfile()?)
    }

    fn finish(&self, input: usize, mut output: File, _: Written) -> Result<()> {
        let bytes = output.stream_position()?;
        output.rewind()?;
        self.shelf.put(&self.inputs[input], self.labels[input], output, bytes)
    }
}

fn unstaged(results: Vec<Done<()>>) -> Filled {
    results.into_iter().map(|done| done.map(|((), summary)| (None, summary))).collect()
}

impl Shared<'_> {
    /// Files that are staged on this machine are left to the batch's next sync.
    pub(super) fn fill(&self, inputs: &[Input], order: &Order, batch: &Batch) -> Result<Filled> {
        match self.run.crew {
            Some(crew) => self.delegate(crew, inputs, order, batch),
            None if order.slots.is_empty() => {
                self.enrich(inputs, &order.added, &Nowhere).map(unstaged)
            }
            None => {
                let results =
                    self.enrich(inputs, &order.added, &Files { slots: &order.slots, batch })?;
                Ok(results
                    .into_iter()
                    .map(|done| done.map(|(staged, summary)| (Some(staged), summary)))
                    .collect())
            }
        }
    }

    fn delegate(
        &self,
        crew: &dyn Crew,
        inputs: &[Input],
        order: &Order,
        batch: &Batch,
    ) -> Result<Filled> {
        let (mut filled, mut body) = (Filled::new(), Vec::new());
        crew.fill(inputs, order, &mut |part| {
            let reports = loop {
                match frames::read(part, &mut body)? {
                    Frame::Edits => self.audit.iter().try_for_each(|audit| audit.add(&body[..]))?,
                    Frame::End(reports) => break reports,
                }
            };
            for report in reports {
                let place = filled.len();
                let adopt = |temporary| {
                    StagedFile::adopt(batch.disk(), temporary, order.slots[place].target())
                };
                let adopted = |Report { summary, staged }| {
                    (staged.map(|(it, file)| (it, file.map(adopt))), summary)
                };
                filled.push(report.map(adopted).map_err(Error::Refused));
                (self.run.progress)(inputs[place].size);
            }
            Ok(())
        })?;
        Ok(filled)
    }

    fn shelve(
        &self,
        inputs: &[Input],
        order: &Order,
        shelf: &dyn Shelf,
        dry_run: bool,
    ) -> Result<Filled> {
        let needs = Vec::from_par_iter(inputs.par_iter().map(|input| shelf.label(input)));
        let needed = inputs
            .iter()
            .zip(&needs)
            .filter_map(|(input, label)| Some((input.clone(), label.as_ref().ok()?.as_deref()?)));
        let (needed, labels): (Vec<_>, _) = needed.unzip();
        let done = match dry_run {
            true => self.enrich(&needed, &order.added, &Nowhere),
            false => {
                self.enrich(&needed, &order.added, &Shelving { shelf, inputs: &needed, labels })
            }
        };
        let (mut done, skipped) = (unstaged(done?).into_iter(), || {
            Ok((None, Summary { skipped: 1, ..Summary::default() }))
        });
        Ok(needs
            .into_iter()
            .map(|needs| needs?.and_then(|_| done.next()).unwrap_or_else(skipped))
            .collect())
    }
}

impl Enricher {
    /// Fills an order for a run on another machine, and writes to `out` what its [`Crew`] must bring
    /// back. With a `shelf`, outputs go there unless this is a dry run.
    pub fn fill(
        &self,
        inputs: &[Input],
        order: &Order,
        shelf: Option<(&dyn Shelf, bool)>,
        mut out: impl Write,
    ) -> Result<()> {
        let (disk, folder) =
            (numdip_durable::real(), order.audits.then(tempfile::tempdir).transpose()?);
        let (batch, edits) =
            (Batch::new(&disk), folder.as_ref().map(|folder| folder.path().join("edits")));
        let audit = edits.as_ref().map(|path| {
            Audit::open(&disk, AuditFile { path, force: false, others: &[] }, &[], true)
        });
        let run = Run { enricher: self, inputs, audit: None, crew: None, progress: &|_| () };
        let shared = Shared { run: &run, audit: audit.transpose()?, dates: Default::default() };
        let filled = match shelf {
            Some((shelf, dry_run)) => shared.shelve(inputs, order, shelf, dry_run)?,
            None => shared.fill(inputs, order, &batch)?,
        };
        batch.sync()?;
        if let Some(edits) = edits {
            let mut edits = BufReader::with_capacity(FRAME_BYTES, File::open(edits)?);
            edits.skip_until(b'\n')?;
            while let bytes @ [_, ..] = edits.fill_buf()? {
                let length =
                    frames::write(&mut out, &Frame::Edits, &[bytes]).map(|()| bytes.len())?;
                edits.consume(length);
            }
        }
        let report = |(staged, summary): (Option<(Staged, Option<StagedFile>)>, _)| Report {
            summary,
            staged: staged.map(|(staged, file)| (staged, file.and_then(StagedFile::release))),
        };
        let reports =
            filled.into_iter().map(|done| done.map(report).map_err(|error| error.to_string()));
        Ok(frames::write(&mut out, &Frame::End(reports.collect()), &[])?)
    }
}
