//! Searches files, a chunk at a time.
//!
//! A chunk is split no further than it must be. If every row that passes must hold some text, only
//! the lines that hold it are split at all. Those are split only into the columns that were named,
//! and only the rows that pass are split whole, unless they can be copied as they stand.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use numdip_filter::{BatchRecords, Literals, Ordering, put_cell};
use numdip_records::write::{Format, RowWriter};
use numdip_records::{
    Batch, Cell, Chunk, Framing, Input, Job, Options, Reader, Request, Row, Source,
};

use super::columns::{Columns, Layout};
use super::output::{Found, Output, Piece, Sink, start_held_row};
use super::{Destination, Error, Partial, Result, Scan, Summary};
use crate::dates::{self, DateSurvey};

/// How much of the input tells which text is rarest.
const SAMPLE_BYTES: usize = 64 << 10;

struct Searching<'a, 'r, S> {
    scan: &'a Scan<'a>,
    reader: &'r Reader,
    inputs: &'r [Input],
    progress: &'r (dyn Fn(u64) + Sync),
    columns: Columns<'a>,
    literals: OnceLock<Option<Literals>>,
    dates: Vec<DateSurvey>,
    state: Mutex<State<S>>,
}

struct State<S> {
    output: S,
    failures: Vec<String>,
    stop: Option<Stop>,
}

struct Worker<'a> {
    partial: Partial<'a>,
    layout: Option<Layout>,
    /// Its own, because threads that share a regular expression share its scratch space.
    literals: Option<Option<Literals>>,
    key: Vec<u8>,
}

/// Why an input is not read to its end.
enum Stop {
    Unreadable(numdip_records::Error),
    Limit,
    Failed(Error),
}

impl From<numdip_records::Error> for Stop {
    fn from(error: numdip_records::Error) -> Self {
        Self::Unreadable(error)
    }
}

impl Scan<'_> {
    /// A reader for [`files`](Self::files).
    pub fn reader(&self, options: &Options) -> Result<Reader> {
        let all = self.tests_any_column()
            || self.spec.select.is_empty() && !self.groups() && !self.spec.count_only;
        Ok(Reader::new(
            options,
            &Request { columns: self.columns.clone(), all, optional: true, ..Request::default() },
        )?)
    }

    /// Searches files. One that cannot be read is listed in the summary, and the rest are searched.
    /// Gives the writer too, unless rows were only counted.
    pub fn files<W: Write + Send>(
        &self,
        reader: &Reader,
        inputs: &[Input],
        progress: &(dyn Fn(u64) + Sync),
        destination: Destination<W>,
    ) -> Result<(Summary, Option<RowWriter<W>>)> {
        let columns = Columns::new(self, destination.format, reader, inputs)?;
        let (found, output) =
            self.search_files(reader, inputs, progress, columns, Output::new(self, destination))?;
        output.finish(self, found)
    }

    pub(super) fn search_files<'a, S: Sink>(
        &'a self,
        reader: &Reader,
        inputs: &[Input],
        progress: &(dyn Fn(u64) + Sync),
        columns: Columns<'a>,
        output: S,
    ) -> Result<(Found<'a>, S)> {
        let searching = Searching {
            scan: self,
            reader,
            inputs,
            progress,
            columns,
            literals: OnceLock::new(),
            dates: self.columns.iter().map(|_| DateSurvey::default()).collect(),
            state: Mutex::new(State { output, failures: Vec::new(), stop: None }),
        };
        let workers = reader.run(inputs, &searching);
        let Searching { columns, state, .. } = searching;
        let State { output, failures, stop } =
            state.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(Stop::Failed(error)) = stop {
            return Err(error);
        }
        let mut partial = self.merged(workers.into_iter().map(|worker| worker.partial))?;
        partial.summary.failures = failures;
        let (outline, listed) = (columns.outline(), columns.listed());
        Ok((Found { partial, outline, listed, layouts: columns.into_layouts() }, output))
    }
}

impl<S: Sink> Searching<'_, '_, S> {
    fn state(&self) -> MutexGuard<'_, State<S>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn date_order(
        &self,
        batch: &Batch,
        column: usize,
    ) -> numdip_filter::Result<numdip_records::time::DateOrder> {
        let survey = || dates::in_files(self.reader, self.inputs, batch, column, &self.scan.times);
        self.dates[column].order(survey).map_err(numdip_filter::Error::Data)
    }

    /// Leaves the rows that pass in the worker's selection.
    fn select(&self, worker: &mut Worker, batch: Batch) -> Result<()> {
        let Partial { selection, summary, .. } = &mut worker.partial;
        summary.comments += batch.passed().comments;
        selection.rows.clear();
        selection.rows.extend(0..batch.len() as u32);
        if let Some(row) = batch.rows().find(|row| row.fault().is_some()) {
            selection.rows.retain(|&row| batch.row(row as usize).fault().is_none());
            summary.malformed += (batch.len() - selection.rows.len()) as u64;
            let example =
                row.fault().map(|fault| format!("{}:{}: {fault}", batch.file(), row.line()));
            summary.first_malformed = summary.first_malformed.take().or(example);
        }
        let dates = &|column| self.date_order(&batch, column);
        self.scan.filter.narrow(&mut BatchRecords { batch, first: 0, dates }, selection)?;
        summary.matched += selection.rows.len() as u64;
        self.learn(worker, &batch);
        Ok(())
    }

    fn learn(&self, worker: &mut Worker, batch: &Batch) {
        if !worker
            .layout
            .as_ref()
            .is_some_and(|it| it.columns_id == batch.columns_id() && it.is_settled)
        {
            worker.layout = Some(self.columns.layout(batch));
        }
    }

    fn group(
        &self,
        Partial { selection, groups, recent, .. }: &mut Partial,
        batch: &Batch,
    ) -> Result<()> {
        let ordering =
            Ordering { times: &self.scan.times, dates: &|column| self.date_order(batch, column) };
        Ok(groups.as_mut().map_or(Ok(()), |groups| {
            recent.add_batch(self.scan, groups, batch, &selection.rows, ordering)
        })?)
    }

    /// Copies the selected rows as they stand, if that is just how they would be written.
    fn copy(&self, worker: &Worker, batch: &Batch, piece: &mut Piece) -> bool {
        let (Some(layout), Framing::Delimited { dialect, moving: 0, .. }) =
            (&worker.layout, batch.shape().framing())
        else {
            return false;
        };
        let width = layout.from.len();
        let is_alike = layout.encoder.format() == Format::Csv
            && dialect.delimiter == b','
            && dialect.quotes
            && !dialect.spaced
            && layout.held_as.is_none()
            && width == layout.encoder.columns().len()
            && layout.from.iter().copied().eq((0..width).map(Some));
        let rows = worker.partial.selection.rows.iter().map(|&row| batch.row(row as usize));
        let differs =
            |row: Row| row.fields() != width || row.raw().trim_ascii_start().starts_with(b"#");
        if !is_alike || rows.clone().any(differs) {
            return false;
        }
        for row in rows {
            piece.bytes.extend_from_slice(row.raw());
            piece.bytes.push(b'\n');
            piece.end_row();
        }
        let is_plain = memchr::memchr2(b'"', b'\r', &piece.bytes).is_none();
        (!is_plain).then(|| piece.clear());
        is_plain
    }

    /// Encodes a batch of rows that passed, or holds them to be sorted.
    fn write(&self, worker: &mut Worker, batch: &Batch, piece: &mut Piece) -> Result<()> {
        let (scan, mut number) = (self.scan, itoa::Buffer::new());
        let Worker { layout: Some(layout), key, partial: Partial { sorter, .. }, .. } = worker
        else {
            return Ok(());
        };
        let ordering =
            Ordering { times: &scan.times, dates: &|column| self.date_order(batch, column) };
        piece.layout = layout.held_as;
        for row in batch.rows() {
            let source = scan.spec.with_source.then(|| {
                [
                    Cell::plain(batch.file().as_bytes()),
                    Cell { text: number.format(row.line()).as_bytes(), json: true },
                ]
            });
            let own = layout.from.iter().map(|column| column.and_then(|column| row.cell(column)));
            let cells = source.into_iter().flatten().map(Some).chain(own);
            let Some(held_as) = layout.held_as else {
                encode(layout, row, cells, &mut piece.bytes)
                    .map_err(|error| at_row(batch, row, error))?;
                piece.end_row();
                continue;
            };
            key.clear();
            for &(column, descends) in &scan.sort {
                let cell = batch.requested()[column]
                    .and_then(|column| row.cell(column))
                    .filter(|cell| !cell.is_empty());
                ordering.put(key, column, cell.map_or(&[], |cell| cell.text), descends)?;
            }
            key.extend(
                [
                    (self.columns.first_input + batch.input()) as u64,
                    batch.sequence(),
                    row.range().start as u64,
                ]
                .map(u64::to_be_bytes)
                .as_flattened(),
            );
            if sorter.wants(key) {
                start_held_row(&mut piece.bytes, held_as);
                cells.for_each(|cell| put_cell(&mut piece.bytes, cell));
                piece.end_row();
            }
            if !scan.keeps_order() && piece.ends.pop().is_some() {
                sorter.push(key, &piece.bytes)?;
                piece.bytes.clear();
            }
        }
        Ok(())
    }
}

/// Fields beyond a header have no column. They follow the last, as they did in their file.
#[inline(always)]
fn encode<'c>(
    layout: &Layout,
    row: Row<'c>,
    cells: impl Iterator<Item = Option<Cell<'c>>>,
    out: &mut Vec<u8>,
) -> std::io::Result<()> {
    let extra = layout.extra.iter().rposition(|&column| row.cell(column).is_some());
    match extra {
        None => layout.encoder.row(out, cells),
        Some(last) => layout.encoder.long_row(
            out,
            cells.chain(layout.extra[..=last].iter().map(|&column| row.cell(column))).collect(),
        ),
    }
}

fn at_row(batch: &Batch, row: Row, error: std::io::Error) -> std::io::Error {
    std::io::Error::new(error.kind(), format!("{}:{}: {error}", batch.file(), row.line()))
}

impl<'a, S: Sink> Job for Searching<'a, '_, S> {
    type Worker = Worker<'a>;
    type Plan = ();
    type Sink = ();
    type Output = Piece;
    type Error = Stop;

    const ONE_SEQUENCE: bool = true;

    fn worker(&self) -> Worker<'a> {
        Worker { partial: self.scan.partial(), layout: None, literals: None, key: Vec::new() }
    }

    fn begin(&self, _: &mut Worker, source: &Source) -> std::result::Result<((), ()), Stop> {
        self.columns.begin(source).map(|()| ((), ())).map_err(Stop::Failed)
    }

    fn work(
        &self,
        worker: &mut Worker<'a>,
        (): &(),
        chunk: &mut Chunk,
        piece: &mut Piece,
    ) -> std::result::Result<usize, Stop> {
        let (scan, bytes) = (self.scan, chunk.bytes());
        piece.clear();
        (self.progress)(chunk.progress());
        let rarest = || scan.filter.literals(&bytes[..bytes.len().min(SAMPLE_BYTES)]);
        let literals = worker
            .literals
            .get_or_insert_with(|| self.literals.get_or_init(rarest).clone())
            .as_ref();
        // Records that name their own fields are all read until each named column has been met.
        let may_pass_over =
            *chunk.shape().framing() != Framing::Structured || self.columns.is_answered();
        chunk.set_narrow(!scan.tests_any_column());
        let batch = match literals
            .filter(|it| may_pass_over && it.texts().all(|text| chunk.is_verbatim(text)))
        {
            Some(literals) => chunk.parse_holding(|bytes| literals.find(bytes))?,
            None => chunk.parse()?,
        };
        self.select(worker, batch).map_err(Stop::Failed)?;
        let rows = &worker.partial.selection.rows;
        if scan.groups() {
            self.group(&mut worker.partial, &batch).map_err(Stop::Failed)?;
        } else if scan.spec.count_only {
            piece.ends.resize(rows.len(), 0);
        } else if !rows.is_empty() && !self.copy(worker, &batch, piece) {
            let batch = chunk.keep_whole(rows)?;
            self.learn(worker, &batch);
            self.write(worker, &batch, piece).map_err(Stop::Failed)?;
        }
        Ok(piece.bytes.len() + size_of_val(&piece.ends[..]))
    }

    fn emit(&self, (): &mut (), piece: &mut Piece) -> std::result::Result<(), Stop> {
        if piece.ends.is_empty() {
            return Ok(());
        }
        let flow =
            self.state().output.take(piece, || self.columns.listed()).map_err(Stop::Failed)?;
        if flow.is_break() { Err(Stop::Limit) } else { Ok(()) }
    }

    fn end(
        &self,
        _: &mut Worker,
        _: usize,
        result: std::result::Result<(), Stop>,
    ) -> ControlFlow<()> {
        match result {
            Ok(()) => {}
            Err(Stop::Unreadable(error)) => self.state().failures.push(error.to_string()),
            Err(stop) => {
                self.state().stop = Some(stop);
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }
}
