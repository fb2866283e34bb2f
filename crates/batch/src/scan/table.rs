//! Searches a stored table, a span at a time.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use numdip_filter::{Ordering, Wanted, put_cell, put_text};
use numdip_records::time::{DateOrder, OrderTally};
use numdip_records::write::{Encoder, Format, RowWriter};
use numdip_records::{find_name, same_name};
use numdip_store::{Key, Match, Span, Table, map_in_order};

use super::output::{Found, Output, Piece, Sink, start_held_row};
use super::stored::{Block, Field, Known, Stored};
use super::{Destination, Error, Partial, Result, Scan, Summary, unknown_column};
use crate::dates::{self, DateSurvey};
use crate::export::table_columns;
use crate::line::{Line, distinct_names};
use crate::sets::unreadable;

struct Searching<'a, 't> {
    scan: &'a Scan<'a>,
    table: &'t Table,
    /// The key, and then every column.
    all: Vec<Field>,
    /// The field of each column that the search names.
    named: Vec<Field>,
    encoder: Encoder,
    dates: Vec<DateSurvey>,
    /// The state of the threads that are between spans.
    idle: Mutex<Vec<(Partial<'a>, Known)>>,
}

impl Scan<'_> {
    /// Searches a table. Gives the writer too, unless rows were only counted.
    pub fn table<W: Write + Send>(
        &self,
        table: &Table,
        destination: Destination<W>,
    ) -> Result<(Summary, Option<RowWriter<W>>)> {
        let (format, mut output) = (destination.format, Output::new(self, destination));
        let found = self.search_table(table, [0, 1], format, &mut output)?;
        output.finish(self, found)
    }

    pub(super) fn search_table(
        &self,
        table: &Table,
        [part, parts]: [usize; 2],
        format: Format,
        output: &mut impl Sink,
    ) -> Result<Found<'_>> {
        table.require_whole()?;
        let names = table_columns(table);
        let all = Vec::from_iter(
            [Field::Key].into_iter().chain(table.column_ids().iter().map(|&id| Field::Stored(id))),
        );
        let field = |name: &String| {
            let position = || numdip_records::position(name);
            // The key also answers to the name that it had in its feed.
            let was_key = table.sources().iter().any(|it| {
                it.settings().feed["key"].as_str().is_some_and(|key| same_name(key, name))
            });
            let found = find_name(name, &names).or_else(position).or(was_key.then_some(0));
            found
                .and_then(|place| all.get(place).copied())
                .ok_or_else(|| unknown_column(name, &names))
        };
        let shown = if self.spec.select.is_empty() { &names } else { &self.spec.select };
        let shown = distinct_names(&["source"][..usize::from(self.spec.with_source)], shown);
        let searching = Searching {
            scan: self,
            table,
            named: self.columns.iter().map(field).collect::<Result<_>>()?,
            all,
            encoder: Encoder::new(format, &shown),
            dates: self.columns.iter().map(|_| DateSurvey::default()).collect(),
            idle: Mutex::default(),
        };
        let spans = searching.spans();
        let share = spans.len() * part / parts..spans.len() * (part + 1) / parts;
        // No error stands for having reached the limit.
        let searched = map_in_order(
            &Vec::from_iter(spans.iter().enumerate())[share],
            |&(number, span)| searching.span(number, span).map_err(Some),
            |piece| {
                let flow = output.take(&piece, || shown.clone()).map_err(Some)?;
                if flow.is_break() { Err(None) } else { Ok(()) }
            },
        );
        searched.err().flatten().map_or(Ok(()), Err::<(), Error>)?;
        let idle = searching.idle.into_inner().unwrap_or_else(PoisonError::into_inner);
        let partial = self.merged(idle.into_iter().map(|(partial, _)| partial))?;
        Ok(Found {
            partial,
            outline: Default::default(),
            listed: shown.clone(),
            layouts: vec![(0, shown)],
        })
    }
}

impl Searching<'_, '_> {
    /// The spans that can hold a row that passes, in key order.
    fn spans(&self) -> Vec<Span> {
        let table = self.table;
        let only = |key: Key<'_>| vec![Span { first: key.into(), end: Some(key.successor()) }];
        let spans_for = |wanted| match (table.matching(), wanted) {
            (Match::Exact, Wanted::Number(number)) => Some(only(Key::number(number.digits()))),
            (Match::Exact, Wanted::NumberUnder(prefix)) => {
                Some(table.spans_under(Key::prefix(prefix.digits())))
            }
            (Match::Text, Wanted::Text(text)) => Some(only(Key::text(text))),
            (Match::Text, Wanted::TextUnder(text)) => Some(table.spans_under(Key::text(text))),
            _ => None,
        };
        let wanted = self.scan.filter.wanted_of(|column| self.named[column] == Field::Key);
        match wanted
            .and_then(|wanted| wanted.into_iter().map(spans_for).collect::<Option<Vec<_>>>())
        {
            Some(wanted) => Span::within(table.spans(), wanted.concat()),
            None => table.spans(),
        }
    }

    fn date_order(&self, column: usize) -> numdip_filter::Result<DateOrder> {
        let survey = || {
            let (mut tally, mut text) = (OrderTally::default(), Vec::new());
            // Damage is met again, and reported, when its span is searched.
            for segment in self
                .table
                .spans()
                .iter()
                .flat_map(|span| self.table.segments(span).unwrap_or_default())
            {
                let block = Block::new(self.table, segment.group, segment.source);
                for row in segment.rows() {
                    let cell = block.cell(self.named[column], row, &mut text).unwrap_or_default();
                    cell.inspect(|cell| dates::note(&mut tally, &self.scan.times, cell.text));
                }
            }
            tally
        };
        self.dates[column].order(survey).map_err(numdip_filter::Error::Data)
    }

    fn span(&self, number: usize, span: &Span) -> Result<Piece> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut partial, mut known) =
            idle().pop().unwrap_or_else(|| (self.scan.partial(), Known::default()));
        let segments = self.table.segments(span).map_err(unreadable)?;
        // With deltas a span has rows of several groups, by turns. Each group is tested once.
        let (mut blocks, mut places) = (Vec::<(Block, Vec<u32>)>::new(), Vec::new());
        let mut by_group = foldhash::HashMap::default();
        for segment in &segments {
            let place = *by_group.entry(std::ptr::from_ref(segment.group)).or_insert_with(|| {
                blocks.push((Block::new(self.table, segment.group, segment.source), Vec::new()));
                blocks.len() - 1
            });
            blocks[place].1.extend(segment.rows());
            places.push(place);
        }
        for (block, rows) in &mut blocks {
            let dates = &|column| self.date_order(column);
            std::mem::swap(rows, &mut partial.selection.rows);
            let mut records =
                Stored { block, named: &self.named, all: &self.all, known: &mut known, dates };
            self.scan.filter.narrow(&mut records, &mut partial.selection)?;
            std::mem::swap(rows, &mut partial.selection.rows);
            partial.summary.matched += rows.len() as u64;
            if let Some(groups) = &mut partial.groups {
                partial.recent.add_block(
                    self.scan,
                    groups,
                    (block, &self.named),
                    rows,
                    Ordering { times: &self.scan.times, dates },
                )?;
            }
        }
        let mut piece = Piece::default();
        if !self.scan.groups() {
            let mut rest = Vec::from_iter(blocks.iter().map(|(_, rows)| &rows[..]));
            let in_order = segments.iter().zip(places).flat_map(|(segment, place)| {
                let (block, count) = (
                    &blocks[place].0,
                    rest[place].partition_point(|&row| row < segment.rows().end),
                );
                rest[place]
                    .split_off(..count)
                    .unwrap_or_default()
                    .iter()
                    .map(move |&row| (block, row))
            });
            self.write(number, in_order, &mut partial, &mut piece)?;
        }
        idle().push((partial, known));
        Ok(piece)
    }

    fn write<'b>(
        &self,
        span: usize,
        rows: impl Iterator<Item = (&'b Block<'b>, u32)>,
        partial: &mut Partial,
        piece: &mut Piece,
    ) -> Result<()> {
        let (scan, mut line, mut key, mut text) =
            (self.scan, Line::default(), Vec::new(), Vec::new());
        let shown =
            if scan.select.is_empty() { &self.all } else { &self.named[scan.select.clone()] };
        let ordering = Ordering { times: &scan.times, dates: &|column| self.date_order(column) };
        let most = scan.spec.limit.filter(|_| scan.keeps_order()).unwrap_or(usize::MAX);
        for (place, (block, row)) in rows.take(most).enumerate() {
            if scan.spec.count_only {
                piece.end_row();
                continue;
            } else if !scan.keeps_order() {
                key.clear();
                for &(column, descends) in &scan.sort {
                    let cell = block
                        .cell(self.named[column], row, &mut text)
                        .map_err(unreadable)?
                        .filter(|cell| !cell.is_empty());
                    ordering.put(&mut key, column, cell.map_or(&[], |cell| cell.text), descends)?;
                }
                if scan.over_shards {
                    let own = block.key(row);
                    key.extend(own.head.to_be_bytes());
                    put_text(&mut key, own.tail);
                }
                key.extend([span, place].map(usize::to_be_bytes).as_flattened());
                if !partial.sorter.wants(&key) {
                    continue;
                }
            }
            if scan.spec.with_source {
                line.push_text(|out| {
                    out.extend_from_slice(self.table.sources()[block.source].name().as_bytes())
                });
            }
            shown
                .iter()
                .try_for_each(|&field| line.try_push_with(|out| block.append(field, row, out)))
                .map_err(unreadable)?;
            if scan.keeps_order() {
                line.end(&self.encoder, &mut piece.bytes)?;
                piece.end_row();
            } else {
                text.clear();
                start_held_row(&mut text, 0);
                line.cells().for_each(|cell| put_cell(&mut text, cell));
                line.clear();
                partial.sorter.push(&key, &text)?;
            }
        }
        Ok(())
    }
}
