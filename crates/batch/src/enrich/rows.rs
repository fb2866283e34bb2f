//! Enriches the rows of one chunk.
//!
//! Rows go a few hundred at a time: their numbers are read, looked up together so that the waits
//! for memory overlap, and then spliced in while the rows are still in cache.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

use numdip_number::{NoNumber, Number};
use numdip_records::time::{DateOrder, Reading};
use numdip_records::write::Encoder;
use numdip_records::{Batch, Edit, Editor, Framing, Problem, Row, Splice};
use numdip_store::{At, Cell, Cells, Hits};

use super::rating::{Rater, Rows};
use super::summary::note;
use super::{Enricher, OnMiss, Result, Summary};

const ROWS_AT_ONCE: usize = 512;

/// What one thread reuses.
#[derive(Default)]
pub(super) struct Scratch<'a> {
    kinds: Vec<Kind>,
    numbers: Vec<Option<Number>>,
    times: Vec<i64>,
    hits: Hits<'a>,
    values: Vec<Cells>,
    rater: Rater<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Query,
    NoNumber,
    Malformed,
}

/// One chunk's work.
pub(super) struct Work<'a, 'b> {
    pub(super) enricher: &'a Enricher,
    pub(super) editor: &'b Editor,
    pub(super) batch: Batch<'b>,
    /// Finds the order of day and month, once a date needs it.
    pub(super) date_order: &'b dyn Fn(&Batch) -> Result<DateOrder>,
    pub(super) summary: &'b mut Summary,
    pub(super) audit: Option<(&'b Encoder, &'b mut Vec<u8>)>,
}

impl<'a, 'b> Work<'a, 'b> {
    /// Appends the enriched chunk to `out`.
    pub(super) fn run(mut self, scratch: &mut Scratch<'a>, out: &mut Vec<u8>) -> Result<()> {
        let (Enricher { lookup, columns, spec, rating, .. }, batch) = (self.enricher, self.batch);
        let mut splice = Splice::new(batch.bytes(), out);
        scratch.values.resize_with(spec.set.len() + spec.add.len(), Cells::default);
        for first in (0..batch.len()).step_by(ROWS_AT_ONCE) {
            let indices = first..batch.len().min(first + ROWS_AT_ONCE);
            let rows = indices.clone().map(|index| batch.row(index));
            self.read(indices, scratch)?;
            let at = if spec.at.is_some() { At::Each(&scratch.times) } else { At::Now };
            if let Some(rating) = rating {
                let rows = Rows { batch, first, at };
                scratch.rater.dip(rating, rows, &mut scratch.numbers)?;
                lookup.find_numbers(&scratch.numbers, at, &mut scratch.hits)?;
                scratch.rater.rate(
                    rating,
                    rows,
                    &scratch.hits,
                    &mut scratch.values,
                    self.summary,
                )?;
            } else if lookup.has_text_keys() {
                let id = |(row, kind): (Row<'b>, &Kind)| {
                    if *kind == Kind::Query { self.text(row, 0) } else { &[] }
                };
                lookup.find_texts(
                    &Vec::from_iter(rows.clone().zip(&scratch.kinds).map(id)),
                    at,
                    &mut scratch.hits,
                )?;
            } else {
                lookup.find_numbers(&scratch.numbers, at, &mut scratch.hits)?;
            }
            for (column, values) in columns.iter().zip(&mut scratch.values) {
                scratch.hits.read(column, values)?;
            }
            self.edit(first, scratch, &mut splice)?;
        }
        splice.finish();
        Ok(())
    }

    #[inline(always)]
    fn text(&self, row: Row<'b>, request: usize) -> &'b [u8] {
        self.batch.requested()[request].map_or(&[], |column| row.text(column))
    }

    /// Reads each row's number and time.
    #[inline(never)]
    fn read(&mut self, rows: Range<usize>, scratch: &mut Scratch) -> Result<()> {
        let Enricher { lookup, spec, .. } = self.enricher;
        let (batch, reader) = (self.batch, lookup.reader());
        let by = batch.column(batch.requested()[0]);
        scratch.numbers.clear();
        scratch.numbers.extend(rows.clone().map(|row| reader.read(by.cell(row)?.text).ok()));
        scratch.kinds.clear();
        scratch.kinds.resize(rows.len(), Kind::Query);
        scratch.times.resize(rows.len(), 0);
        let distinct = BTreeSet::from_iter(batch.requested().iter().flatten()).len();
        let (has_text_keys, mut order) = (lookup.has_text_keys(), None);
        for (place, index) in rows.enumerate() {
            if scratch.numbers[place].is_none()
                | (batch.row(index).cells().len() < distinct)
                | has_text_keys
            {
                scratch.kinds[place] = self.examine(batch.row(index));
            }
            if spec.at.is_some() && scratch.kinds[place] == Kind::Query {
                match self.time(batch.row(index), &mut order)? {
                    Some(time) => scratch.times[place] = time,
                    None => scratch.kinds[place] = Kind::Malformed,
                }
            }
            if scratch.kinds[place] != Kind::Query {
                scratch.numbers[place] = None;
            }
        }
        Ok(())
    }

    /// Finds out what is unusual about a row, and counts it.
    #[inline(never)]
    fn examine(&mut self, row: Row<'b>) -> Kind {
        let (Enricher { lookup, spec, .. }, text) = (self.enricher, self.text(row, 0));
        let needed = &self.batch.requested()[..self.enricher.first_field() + spec.set.len()];
        // A record that names its fields may lack any. A row of a table that does is cut short.
        let is_short = *self.batch.shape().framing() != Framing::Structured
            && needed.iter().flatten().any(|&column| row.cell(column).is_none());
        match row.fault() {
            Some(fault) => self.malformed(row, &fault),
            None if is_short => {
                self.malformed(row, &"the row is too short to hold the columns named")
            }
            None if lookup.has_text_keys() && !text.trim_ascii().is_empty() => Kind::Query,
            None => lookup
                .reader()
                .read(text)
                .map_or_else(|why| self.no_number(row, text, why), |_| Kind::Query),
        }
    }

    /// A row's time, unless it is malformed.
    #[inline(always)]
    fn time(&mut self, row: Row<'b>, order: &mut Option<DateOrder>) -> Result<Option<i64>> {
        let text = self.text(row, 1);
        let reading = self.enricher.times.read(text);
        if matches!(reading, Ok(Reading::Ambiguous { .. })) && order.is_none() {
            *order = Some((self.date_order)(&self.batch)?);
        }
        let time = reading.and_then(|reading| reading.resolve(*order));
        Ok(time.map_err(|why| self.malformed(row, &quoted(text, why))).ok())
    }

    /// Edits the rows that were just looked up, of which the batch's `first` is the first.
    #[inline(never)]
    fn edit(&mut self, first: usize, scratch: &Scratch, splice: &mut Splice) -> Result<()> {
        let (spec, queries) = (
            &self.enricher.spec,
            scratch.kinds.iter().filter(|&&kind| kind == Kind::Query).count(),
        );
        let columns = &self.batch.requested()[self.enricher.first_field()..];
        let (matched, mut edits) = (scratch.hits.found().len(), Vec::new());
        self.summary.rows += scratch.kinds.len() as u64;
        self.summary.matched += matched as u64;
        self.summary.missed += (queries - matched) as u64;
        // Where only hits are edited, going by a list of them spares a branch that cannot be predicted.
        let (mut listed, mut count) = ([0; ROWS_AT_ONCE], 0);
        let edits_misses = !spec.add.is_empty() || spec.on_miss != OnMiss::Keep;
        for (index, &kind) in scratch.kinds.iter().enumerate() {
            listed[count] = index as u16;
            count +=
                usize::from((kind != Kind::Malformed) & (edits_misses | scratch.hits.has(index)));
        }
        // The commonest job, one field that takes plain values, needs no editor.
        let (first_column, first_values) = (self.batch.column(columns[0]), &scratch.values[0]);
        let is_simple = columns.len() == 1
            && self.audit.is_none()
            && self.editor.takes_as_it_is(first_values.all_text());
        for index in listed[..count].iter().map(|&index| usize::from(index)) {
            if is_simple
                && let Some(Cell { text, json: false }) = first_values.get(index)
                && let Some(range) = first_column.usual_range(first + index)
            {
                self.summary.changed += u64::from(splice.set(range, text));
                continue;
            }
            let (row, mut is_changed) = (self.batch.row(first + index), false);
            edits.clear();
            for (place, field) in spec.set.iter().chain(&spec.add).enumerate() {
                let (column, is_added) = (columns[place], place >= spec.set.len());
                let value = match (scratch.values[place].get(index), spec.on_miss) {
                    (Some(cell), _) => {
                        Some(if cell.json && cell.text == b"null" { &[] } else { cell.text })
                    }
                    _ if scratch.kinds[index] == Kind::NoNumber => None,
                    (None, OnMiss::Keep) => None,
                    (None, OnMiss::Empty) => Some(&[][..]),
                    (None, OnMiss::Number) => Some(self.text(row, 0).trim_ascii()),
                };
                let Some(value) = value.or(is_added.then_some(&[])) else { continue };
                let old = column.and_then(|column| row.cell(column));
                let old_text = old.filter(|old| !old.is_empty()).map_or(&[][..], |old| old.text);
                if old_text != value {
                    is_changed = true;
                    self.audit(row, &field.name, old_text, value)?;
                }
                if old_text != value || is_added && old.is_none() {
                    edits.push(Edit { column, name: &field.name, value });
                }
            }
            self.summary.changed += u64::from(is_changed);
            self.editor
                .row(splice, row, &mut edits)
                .map_err(|problem| self.refuse(row, problem))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn audit(&mut self, row: Row<'b>, column: &str, before: &[u8], after: &[u8]) -> Result<()> {
        let (number, file) =
            (self.audit.is_some().then(|| self.text(row, 0)), self.batch.file().as_bytes());
        if let (Some((encoder, lines)), Some(number)) = (&mut self.audit, number) {
            let mut line = itoa::Buffer::new();
            encoder.text_row(
                lines,
                &[
                    file,
                    line.format(row.line()).as_bytes(),
                    number,
                    column.as_bytes(),
                    before,
                    after,
                ],
            )?;
        }
        Ok(())
    }

    #[cold]
    fn malformed(&mut self, row: Row, why: &dyn Display) -> Kind {
        self.summary.malformed += 1;
        note(&mut self.summary.first_malformed, || {
            format!("{}:{}: {why}", self.batch.file(), row.line())
        });
        Kind::Malformed
    }

    #[cold]
    fn no_number(&mut self, row: Row, text: &[u8], why: NoNumber) -> Kind {
        self.summary.not_numbers += 1;
        note(&mut self.summary.first_not_numbers, || {
            format!("{}:{}: {}", self.batch.file(), row.line(), quoted(text, why))
        });
        Kind::NoNumber
    }

    #[cold]
    fn refuse(&self, row: Row, problem: Problem) -> super::Error {
        problem.at(self.batch.file(), Some(row.line())).into()
    }
}

fn quoted(text: &[u8], why: impl Display) -> String {
    format!("{:?} {why}", String::from_utf8_lossy(&text[..text.len().min(80)]))
}
