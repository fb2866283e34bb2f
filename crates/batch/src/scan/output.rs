//! Writes a search's rows: as they come, or once they have been sorted or grouped.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::ControlFlow;

use numdip_filter::{Ordering, Sorter, Term, take_cell};
use numdip_records::write::{Encoder, Format, RowWriter};
use numdip_store::number_names;

use super::columns::Outline;
use super::{Destination, Error, Partial, Result, Scan, Summary};

/// The rows of one chunk or span, end to end.
#[derive(Default)]
pub(super) struct Piece {
    pub(super) bytes: Vec<u8>,
    /// Where each row ends. Rows that are only counted have no bytes.
    pub(super) ends: Vec<usize>,
    /// Set if the rows are to be held: the hash of their columns' list.
    pub(super) layout: Option<u64>,
}

impl Piece {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.layout = None;
    }

    #[inline(always)]
    pub(super) fn end_row(&mut self) {
        self.ends.push(self.bytes.len());
    }
}

/// Takes pieces in input order.
pub(super) trait Sink: Send {
    /// Takes the next piece, whose rows have these `columns` unless they are to be held.
    fn take(&mut self, piece: &Piece, columns: impl Fn() -> Vec<String>)
    -> Result<ControlFlow<()>>;
}

/// All that is left of a search once its pieces have been taken.
pub(super) struct Found<'a> {
    pub(super) partial: Partial<'a>,
    pub(super) outline: Outline,
    /// The columns that the output has even if no row does.
    pub(super) listed: Vec<String>,
    /// The lists of columns that held rows refer to, in input order.
    pub(super) layouts: Vec<(u64, Vec<String>)>,
}

pub(super) struct Output<'a, W: Write + Send> {
    destination: Destination<'a, W>,
    writer: Option<RowWriter<W>>,
    /// Rows in input order, whose columns are not all known yet.
    held: Sorter,
    /// The lists of columns that held rows have, in the order in which they came.
    layouts: Vec<u64>,
    rows: usize,
    limit: usize,
}

/// A held row is the hash of its list of columns, and then its cells.
pub(super) fn start_held_row(out: &mut Vec<u8>, layout: u64) {
    out.extend(layout.to_le_bytes());
}

impl<'a, W: Write + Send> Output<'a, W> {
    pub(super) fn new(scan: &Scan, destination: Destination<'a, W>) -> Self {
        let (held, limit) =
            (Sorter::new(scan.spec.memory / 8, None), scan.spec.limit.unwrap_or(usize::MAX));
        Self { destination, writer: None, held, layouts: Vec::new(), rows: 0, limit }
    }

    fn writer(&mut self, columns: &[String]) -> Result<&mut RowWriter<W>> {
        let writer = self.writer.take().map_or_else(|| (self.destination.open)(columns), Ok)?;
        Ok(self.writer.insert(writer))
    }
}

impl<W: Write + Send> Sink for Output<'_, W> {
    fn take(
        &mut self,
        piece: &Piece,
        columns: impl Fn() -> Vec<String>,
    ) -> Result<ControlFlow<()>> {
        let ends = &piece.ends[..piece.ends.len().min(self.limit - self.rows)];
        match (piece.layout, ends.last()) {
            (Some(layout), Some(_)) => {
                self.layouts.extend((!self.layouts.contains(&layout)).then_some(layout));
                for ((row, start), &end) in (self.rows..).zip([0].iter().chain(ends)).zip(ends) {
                    self.held.push(&row.to_be_bytes(), &piece.bytes[*start..end])?;
                }
            }
            (None, Some(&end @ 1..)) => {
                let columns = if self.writer.is_none() { columns() } else { Vec::new() };
                self.writer(&columns)?.write_encoded(&piece.bytes[..end])?;
            }
            _ => {}
        }
        self.rows += ends.len();
        Ok(if self.rows == self.limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

impl<W: Write + Send> Output<'_, W> {
    /// Writes all that was held.
    pub(super) fn finish(
        mut self,
        scan: &Scan,
        found: Found,
    ) -> Result<(Summary, Option<RowWriter<W>>)> {
        let Found { partial, outline, listed: mut columns, layouts } = found;
        let Partial { selection, groups, sorter, mut summary, .. } = partial;
        if summary.failures.is_empty() {
            outline.check(scan)?;
        }
        summary.not_compared = selection.not_compared();
        if summary.not_compared > 0 {
            summary.advice = scan.filter.terms().iter().filter_map(Term::advice).collect();
        }
        if let Err(error) = scan.filter.check_compared(&selection) {
            summary.advice.insert(0, error.to_string());
            return Err(numdip_filter::Error::Data(summary.advice.join("\n")).into());
        }
        if let Some(groups) = groups {
            summary.not_compared += groups.not_numbers()?;
            self.write_groups(scan, groups)?;
        } else if scan.keeps_order() {
            let used =
                Vec::from_iter(layouts.iter().filter(|(layout, _)| self.layouts.contains(layout)));
            let held = std::mem::replace(&mut self.held, Sorter::new(0, None));
            summary.matched = self.rows as u64;
            (!scan.spec.count_only)
                .then(|| self.write_held(held, &mut columns, used))
                .transpose()?;
        } else {
            self.rows = self.write_held(sorter, &mut columns, Vec::from_iter(&layouts))?;
        }
        Ok((Summary { rows: self.rows as u64, ..summary }, self.writer))
    }

    fn write_held(
        &mut self,
        rows: Sorter,
        columns: &mut Vec<String>,
        layouts: Vec<&(u64, Vec<String>)>,
    ) -> Result<usize> {
        let format = self.destination.format;
        let placed = |(layout, names): &(u64, Vec<String>)| {
            (*layout, (number_names(columns, names), Encoder::new(format, names)))
        };
        let layouts = BTreeMap::from_iter(layouts.into_iter().map(placed));
        let (writer, mut count, mut encoded) = (self.writer(columns)?, 0, Vec::new());
        rows.finish(|_, row| {
            let (layout, mut cells) =
                row.split_first_chunk().expect("a held row begins with its layout");
            let (places, encoder) = &layouts[&u64::from_le_bytes(*layout)];
            if format == Format::Jsonl {
                // Each object keeps its own file's names.
                encoded.clear();
                encoder.row(&mut encoded, std::iter::repeat_with(|| take_cell(&mut cells)))?;
                writer.write_encoded(&encoded)?;
            } else {
                let mut row = vec![None; columns.len()];
                places.iter().for_each(|&place| row[place] = take_cell(&mut cells));
                writer.row(row)?;
            }
            count += 1;
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
        Ok(count)
    }

    fn write_groups(&mut self, scan: &Scan, mut groups: numdip_filter::Groups) -> Result<()> {
        let columns = scan.spec.group_columns();
        if scan.group_by.is_empty() {
            groups.group([]);
        }
        let mut write = |mut row: &[u8]| {
            if self.rows == self.limit {
                return Ok::<_, Error>(ControlFlow::Break(()));
            } else if !scan.spec.count_only {
                self.writer(&columns)?.row(std::iter::repeat_with(|| take_cell(&mut row)))?;
            }
            self.rows += 1;
            Ok(ControlFlow::Continue(()))
        };
        if scan.sort.is_empty() {
            groups.finish(&mut write)?;
        } else {
            let undecided = |_| {
                Err(numdip_filter::Error::Data(
                    "say which way round the dates are with --date-order dmy or mdy".into(),
                ))
            };
            let ordering = Ordering { times: &scan.times, dates: &undecided };
            let (mut sorter, mut key, mut count) =
                (Sorter::new(scan.spec.memory / 2, scan.spec.limit), Vec::new(), 0_u64);
            groups.finish(|row| {
                key.clear();
                for &(column, descends) in &scan.sort {
                    let mut cells = row;
                    let cell =
                        std::iter::repeat_with(|| take_cell(&mut cells)).nth(column).flatten();
                    ordering.put(&mut key, column, cell.map_or(&[], |cell| cell.text), descends)?;
                }
                count += 1;
                key.extend(count.to_be_bytes());
                sorter.push(&key, row)?;
                Ok::<_, Error>(ControlFlow::Continue(()))
            })?;
            sorter.finish(|_, row| write(row))?;
        }
        (!scan.spec.count_only).then(|| self.writer(&columns)).transpose().map(drop)
    }
}
