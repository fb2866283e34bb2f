//! Reads a delivery's files into sorted rows and rejects.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use numdip_filter::{BatchRecords, Filter, Selection};
use numdip_records::time::{DateOrder, NoTime, OrderTally, TimeReader};
use numdip_records::{Batch, Cell, Framing, Input, Request, read_all};
use numdip_store::Reject;
use rayon::prelude::*;

use crate::columns::{Columns, Plan, Registry, Roles};
use crate::compare::Fingerprint;
use crate::key::{Doubts, Keying, Keys, reason};
use crate::origin::Origins;
use crate::rejects::{self, Rejects};
use crate::row::{self, Action, Moment, Origin, Row};
use crate::sort::{Run, Sorted};
use crate::spill::{Spill, SpilledRun};
use crate::{Delivery, Error, Mode, Result, Settings, Summary};

/// Smaller runs would be so many that gathering a span from them all is slow.
const SMALLEST_RUN_BYTES: usize = 4 << 20;
const BLOCK_BYTES: usize = 1 << 20;

/// A delivery that has been read.
pub(crate) struct Intake {
    pub(crate) sorted: Sorted,
    pub(crate) columns: Columns,
    pub(crate) origins: Origins,
    pub(crate) rejects: Rejects,
    pub(crate) doubts: Doubts,
    pub(crate) summary: Summary,
    /// The order of day and month in the effective dates, and in the ranks.
    pub(crate) orders: [Option<DateOrder>; 2],
}

/// What all threads share.
struct Reading<'a> {
    delivery: &'a Delivery<'a>,
    settings: &'a Settings,
    keying: Arc<Keying>,
    roles: Roles,
    require: Range<usize>,
    effective: Option<usize>,
    times: TimeReader,
    run_bytes: usize,
    folder: &'a Path,
    registry: Registry,
    origins: Mutex<Origins>,
    rejects: Mutex<Rejects>,
}

/// What one thread keeps.
#[derive(Default)]
struct Worker {
    run: Run,
    spill: Option<Spill>,
    spilled: Vec<SpilledRun>,
    plan: Option<Plan>,
    keys: Keys,
    cells: Vec<u8>,
    scratch: Vec<u8>,
    rejects: Vec<u8>,
    deletions: Selection,
    tallies: [OrderTally; 2],
    summary: Summary,
    /// Some row is no deletion.
    has_values: bool,
    /// How many rows begin as a comment would.
    marked: u64,
}

/// Reads `inputs` for a source that has the columns `stored`. Temporary files go in `folder`.
pub(crate) fn read(
    delivery: &Delivery,
    settings: &Settings,
    inputs: &[Input],
    stored: Vec<String>,
    folder: &Path,
) -> Result<Intake> {
    let (feed, mut columns) = (&settings.feed, Vec::new());
    let keying = Arc::new(Keying::new(settings, &mut columns)?);
    let (key, deletes) = (0..columns.len(), delivery.mode == Mode::Delete);
    let mut ask = |references: &[String]| {
        columns.extend(references.iter().filter(|_| !deletes).cloned());
        columns.len() - if deletes { 0 } else { references.len() }..columns.len()
    };
    let (keep, require) = (ask(&feed.keep), ask(&feed.require));
    let latest_by = ask(feed.latest_by.as_slice()).next();
    let tested = ask(delivery.delete_when.map_or(&[], Filter::columns));
    // A deletion may name a date, and otherwise takes them all.
    let (effective, mut also) = (feed.effective.is_some().then_some(columns.len()), Vec::new());
    if deletes { &mut also } else { &mut columns }.extend(feed.effective.clone());
    let tester = Arc::clone(&keying);
    let is_key = move |cells: &[&[u8]]| {
        let mut keys = Keys::default();
        // Any text is an id, so nothing tells such a row from a header.
        tester.matching != numdip_table::Match::Text
            && tester.read(|at| cells[at], &mut keys).is_ok()
            && keys.iter().len() > 0
    };
    let all = feed.keep.is_empty() && !deletes;
    let request = Request {
        columns,
        also,
        all,
        text: true,
        is_key: Some(Arc::new(is_key)),
        ..Request::default()
    };
    let reading = Reading {
        delivery,
        settings,
        keying,
        roles: Roles {
            key: key.clone(),
            keep: keep.clone(),
            keeps_all: all,
            tested: tested.clone(),
            latest_by,
            stored,
        },
        require,
        effective,
        times: feed.input.times(),
        run_bytes: (delivery.memory / 4 * 3 / rayon::current_num_threads()).max(SMALLEST_RUN_BYTES),
        folder,
        registry: Registry::default(),
        origins: Mutex::default(),
        rejects: Mutex::default(),
    };
    let workers = read_all(inputs, &feed.input, &request, Worker::default, |worker, batch| {
        reading.batch(worker, batch)
    })?;
    let has_values = workers.iter().any(|worker| worker.has_values);
    let intake = reading.finish(workers)?;
    let given = &delivery.settings.feed;
    let mentioned = given.ignore.iter().chain(&given.unordered).chain(&given.fold_case);
    let is_complete = delivery.mode == Mode::Complete;
    let decides = |request: usize| key.contains(&request) || tested.contains(&request);
    intake.columns.check(&request.columns, decides, std::iter::empty())?;
    // A small delta may lack a kept column that only some records have, and a deletion needs no
    // values. Any other column that is missing would change what the rows do.
    let keeps_some = keep.clone().any(|request| intake.columns.has(request));
    let is_needed =
        |request: usize| is_complete || has_values && !(keeps_some && keep.contains(&request));
    intake.columns.check(&request.columns, is_needed, mentioned.filter(|_| is_complete))?;
    Ok(intake)
}

impl Reading<'_> {
    fn batch(&self, worker: &mut Worker, batch: &Batch) -> Result<()> {
        (self.delivery.progress)(batch.progress());
        worker.summary.comments += batch.passed().comments;
        let Some(first_line) = batch.rows().next().map(|row| row.line()) else { return Ok(()) };
        let plan = match worker.plan.take() {
            Some(plan) if plan.columns_id == batch.columns_id() && plan.is_settled => plan,
            _ => self.registry.plan(&self.settings.feed, &self.roles, batch)?,
        };
        let number =
            self.origins.lock().unwrap_or_else(PoisonError::into_inner).add(batch, first_line);
        let deletions = self.deletions(worker, batch)?;
        worker.has_values |= deletions.len() < batch.len() && self.delivery.mode != Mode::Delete;
        if matches!(batch.shape().framing(), Framing::Delimited { dialect, .. } if dialect.comments)
        {
            worker.marked += batch.rows().filter(|row| row.raw().starts_with(b"#")).count() as u64;
        }
        let mut deletions = deletions.iter().peekable();
        for (index, record) in (0..).zip(batch.rows()) {
            let deletes =
                deletions.next_if_eq(&&index).is_some() || self.delivery.mode == Mode::Delete;
            let origin = Origin { batch: number, line: (record.line() - first_line) as u32 };
            if let Err(reason) = self.row(worker, &plan, batch, record, origin, deletes) {
                self.reject(worker, batch, record, origin, &reason);
            }
            // One row may stand for thousands of codes.
            if worker.run.open_bytes() > BLOCK_BYTES {
                self.end_block(worker)?;
            }
        }
        worker.plan = Some(plan);
        if !worker.rejects.is_empty() {
            let mut rejects = self.rejects.lock().unwrap_or_else(PoisonError::into_inner);
            rejects.add(self.folder, batch.input(), batch.sequence(), &worker.rejects)?;
            worker.rejects.clear();
        }
        self.end_block(worker)
    }

    /// The rows of a batch that fit `--delete-when`.
    fn deletions(&self, worker: &mut Worker, batch: &Batch) -> Result<Vec<u32>> {
        let Some(filter) = self.delivery.delete_when else { return Ok(Vec::new()) };
        let dates = &|_| {
            Err(numdip_filter::Error::Data(format!(
                "a date in --delete-when {}",
                NoTime::Ambiguous
            )))
        };
        worker.deletions.rows = (0..batch.len() as u32).collect();
        filter.narrow(
            &mut BatchRecords { batch: *batch, first: self.roles.tested.start, dates },
            &mut worker.deletions,
        )?;
        Ok(std::mem::take(&mut worker.deletions.rows))
    }

    fn end_block(&self, worker: &mut Worker) -> Result<()> {
        worker.run.end_block();
        if worker.run.memory() > self.run_bytes {
            worker.spilled.push(worker.run.spill(
                self.keying.matching,
                &mut worker.spill,
                self.folder,
            )?);
        }
        Ok(())
    }

    /// Takes one row, or gives the reason to reject it.
    #[inline(always)]
    fn row(
        &self,
        worker: &mut Worker,
        plan: &Plan,
        batch: &Batch,
        record: numdip_records::Row,
        origin: Origin,
        deletes: bool,
    ) -> std::result::Result<(), String> {
        let requested = batch.requested();
        let text = |request: usize| {
            let cell = requested[request].and_then(|column| record.cell(column));
            cell.filter(|cell| !cell.is_empty()).map_or(&[][..], |cell| cell.text)
        };
        self.keying.read(text, &mut worker.keys).inspect_err(|_| worker.keys.clear())?;
        let is_blank = self.require.clone().any(|request| text(request).trim_ascii().is_empty())
            || self.delivery.needs_a_value
                && self.roles.keep.clone().all(|request| text(request).trim_ascii().is_empty());
        let action = if deletes {
            Action::Delete
        } else if is_blank {
            Action::Blank
        } else {
            Action::Put
        };
        let count = worker.keys.iter().len() as u64;
        if count == 0
            || action == Action::Blank
                && self.delivery.mode == Mode::Complete
                && self.roles.latest_by.is_none()
        {
            worker.summary.read += 1;
            worker.summary.skipped += 1;
            return Ok(());
        }
        let mut row =
            Row { action, origin, effective: None, rank: None, fingerprint: 0, cells: &[] };
        if let Some(date) =
            self.effective.map(text).filter(|date| action == Action::Put || !date.is_empty())
        {
            row.effective = Some(
                self.moment(date, &mut worker.tallies[0])
                    .map_err(|why| format!("the effective date {why}"))?,
            );
        }
        if let Some(rank) = self
            .roles
            .latest_by
            .map(|request| text(request).trim_ascii())
            .filter(|rank| !rank.is_empty())
        {
            row.rank = Some(
                Moment::of_number(rank)
                    .map_or_else(|| self.moment(rank, &mut worker.tallies[1]), Ok)?,
            );
        }
        worker.cells.clear();
        if action == Action::Put {
            let is_value = |cell: Cell| !(cell.is_empty() || cell.text.trim_ascii().is_empty());
            let cells =
                record.cells().filter(|&(_, it)| !self.delivery.needs_a_value || is_value(it));
            row.fingerprint = put_cells(plan, cells, &mut worker.cells, &mut worker.scratch);
        }
        row.cells = &worker.cells;
        worker.keys.iter().for_each(|key| worker.run.push(key, &row));
        worker.summary.read += count;
        Ok(())
    }

    fn moment(&self, text: &[u8], tally: &mut OrderTally) -> std::result::Result<Moment, String> {
        let reading = self.times.read(text).map_err(|why| reason(text, why))?;
        tally.note(text, reading);
        Ok(Moment::of(reading))
    }

    #[cold]
    fn reject(
        &self,
        worker: &mut Worker,
        batch: &Batch,
        record: numdip_records::Row,
        origin: Origin,
        reason: &str,
    ) {
        let keep = Row {
            action: Action::Keep,
            origin,
            effective: None,
            rank: None,
            fingerprint: 0,
            cells: &[],
        };
        worker.keys.iter().for_each(|key| worker.run.push(key, &keep));
        let key = worker
            .keys
            .iter()
            .next()
            .map(|key| key.display(self.keying.matching))
            .unwrap_or_default();
        let (line, row) = (record.line().to_string(), String::from_utf8_lossy(record.raw()));
        let [file, line, reason, key, row] =
            [batch.file(), &line, reason, &key, &row].map(str::as_bytes);
        rejects::put(&mut worker.rejects, Reject { file, line, reason, key, row });
        worker.summary.read += 1;
        worker.summary.rejected += 1;
    }

    fn finish(self, mut workers: Vec<Worker>) -> Result<Intake> {
        let matching = self.keying.matching;
        workers.par_iter_mut().for_each(|worker| worker.run.sort(matching));
        let mut sorted = Sorted { matching, held: Vec::new(), spilled: Vec::new() };
        let (mut summary, mut doubts, mut tallies) =
            (Summary::default(), Doubts::default(), <[OrderTally; 2]>::default());
        let marked: u64 = workers.iter().map(|worker| worker.marked).sum();
        summary.suggestions.extend((marked > 0).then(|| {
            format!(
                "lines that begin with # and have every field were read as rows ({marked}); to make one a comment, put a space after its #"
            )
        }));
        for worker in workers {
            sorted.held.push(worker.run);
            sorted.spilled.extend(worker.spilled);
            summary += worker.summary;
            doubts.merge(worker.keys.doubts);
            tallies.iter_mut().zip(worker.tallies).for_each(|(all, tally)| all.merge(tally));
        }
        let [effective, rank] =
            tallies.map(|tally| tally.settle().map_err(|why| Error::Refused(why.to_string())));
        Ok(Intake {
            sorted,
            columns: self.registry.finish(),
            origins: self.origins.into_inner().unwrap_or_else(PoisonError::into_inner),
            rejects: self.rejects.into_inner().unwrap_or_else(PoisonError::into_inner),
            doubts,
            summary,
            orders: [effective?, rank?],
        })
    }
}

/// Appends the cells that are stored, and gives their fingerprint if any is nested.
#[inline(always)]
fn put_cells<'a>(
    plan: &Plan,
    cells: impl Iterator<Item = (usize, Cell<'a>)>,
    out: &mut Vec<u8>,
    scratch: &mut Vec<u8>,
) -> u64 {
    let (mut is_nested, mut fingerprint) = (false, Fingerprint::default());
    for (column, cell) in cells {
        let Some(Some((id, rule))) = plan.stored.get(column) else { continue };
        let (cell, start) = (rule.strip(cell, scratch), out.len());
        is_nested |= rule.is_nested(cell);
        row::put_cell(out, *id, cell);
        fingerprint.add(rule, *id, cell, &out[..start], out.len());
    }
    if is_nested { fingerprint.finish(out) } else { 0 }
}
