//! A search in parts, which may run on other machines, and the gathering of what they found.
//!
//! A part sends the pieces that a whole search would have written, then the records that it held
//! for sorting or grouping, and then its counts. Gathered in order, they give the whole search's result.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;

use numdip_filter::{Selection, put_cell, take_cell};
use numdip_records::write::{Format, RowWriter};
use numdip_records::{Cell, Input, Reader};
use numdip_store::Table;
use serde::{Deserialize, Serialize};

use super::columns::{Columns, Outline};
use super::output::{Found, Output, Piece, Sink};
use super::{Destination, Partial, Result, Scan, Summary};
use crate::frames::{self, FRAME_BYTES};

#[derive(Serialize, Deserialize)]
enum Frame {
    /// The columns of the pieces that follow.
    Columns(Vec<String>),
    /// The rows, and then where each ends. Rows that are only counted have neither.
    Piece {
        rows: usize,
        layout: Option<u64>,
    },
    /// Keys and values, each as a cell.
    Records,
    End(Box<End>),
}

#[derive(Serialize, Deserialize)]
struct End {
    summary: Summary,
    first_malformed: Option<String>,
    selection: Selection,
    tallies: Vec<[u64; 2]>,
    outline: Outline,
    listed: Vec<String>,
    layouts: Vec<(u64, Vec<String>)>,
}

struct Sender<W> {
    out: W,
    rows_left: usize,
    has_columns: bool,
}

impl<W: Write + Send> Sink for Sender<W> {
    fn take(
        &mut self,
        piece: &Piece,
        columns: impl Fn() -> Vec<String>,
    ) -> Result<ControlFlow<()>> {
        if !std::mem::replace(&mut self.has_columns, true) {
            frames::write(&mut self.out, &Frame::Columns(columns()), &[])?;
        }
        let rows = piece.ends.len().min(self.rows_left);
        let ends = &piece.ends[..if piece.bytes.is_empty() { 0 } else { rows }];
        let bytes = &piece.bytes[..ends.last().copied().unwrap_or(0)];
        let ends = Vec::from_iter(ends.iter().map(|&end| (end as u32).to_le_bytes()));
        frames::write(
            &mut self.out,
            &Frame::Piece { rows, layout: piece.layout },
            &[bytes, ends.as_flattened()],
        )?;
        self.rows_left -= rows;
        Ok(if self.rows_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

impl Scan<'_> {
    /// The same search, for parts that are a table's shards. Their keys interleave, so their rows
    /// must be sorted to come in key order.
    pub fn over_shards(self) -> Self {
        Self { over_shards: true, ..self }
    }

    /// Whether the first parts may give all the rows that are wanted.
    pub fn may_stop_early(&self) -> bool {
        self.keeps_order() && self.spec.limit.is_some()
    }

    /// Looks at as many of the inputs as it takes to settle the columns, which every part must know.
    pub fn outline(&self, reader: &Reader, inputs: &[Input], format: Format) -> Result<Outline> {
        Columns::new(self, format, reader, inputs).map(|columns| columns.outline())
    }

    /// Searches some of the files, the first of which is number `first` among them all.
    pub fn files_part(
        &self,
        reader: &Reader,
        (first, inputs): (usize, &[Input]),
        (outline, format): (Outline, Format),
        out: impl Write + Send,
    ) -> Result<()> {
        let columns = Columns::from_outline(self, format, outline, first);
        let (found, sender) =
            self.search_files(reader, inputs, &|_| (), columns, self.sender(out))?;
        self.send(found, sender)
    }

    /// Searches one `share` of a table: its number, and how many there are.
    pub fn table_part(
        &self,
        table: &Table,
        share: [usize; 2],
        format: Format,
        out: impl Write + Send,
    ) -> Result<()> {
        let mut sender = self.sender(out);
        let found = self.search_table(table, share, format, &mut sender)?;
        self.send(found, sender)
    }

    fn sender<W>(&self, out: W) -> Sender<W> {
        Sender { out, rows_left: self.spec.limit.unwrap_or(usize::MAX), has_columns: false }
    }

    fn send(&self, found: Found, Sender { mut out, .. }: Sender<impl Write>) -> Result<()> {
        let Found {
            partial: Partial { selection, groups, sorter, summary, .. },
            outline,
            listed,
            layouts,
        } = found;
        let (records, tallies) =
            groups.map_or(Ok((sorter, Vec::new())), |groups| groups.into_parts())?;
        let mut body = Vec::new();
        records.finish(|key, value| {
            [key, value].into_iter().for_each(|part| put_cell(&mut body, Some(Cell::plain(part))));
            if body.len() >= FRAME_BYTES {
                frames::write(&mut out, &Frame::Records, &[&body])?;
                body.clear();
            }
            io::Result::Ok(ControlFlow::Continue(()))
        })?;
        frames::write(&mut out, &Frame::Records, &[&body])?;
        let first_malformed = summary.first_malformed.clone();
        let end = End { summary, first_malformed, selection, tallies, outline, listed, layouts };
        Ok(frames::write(&mut out, &Frame::End(end.into()), &[])?)
    }

    /// Starts to gather the search's parts.
    pub fn gather<'a, W: Write + Send>(
        &'a self,
        destination: Destination<'a, W>,
    ) -> Gathering<'a, W> {
        let found = Found {
            partial: self.partial(),
            outline: Outline::default(),
            listed: Vec::new(),
            layouts: Vec::new(),
        };
        Gathering {
            scan: self,
            output: Output::new(self, destination),
            found,
            known: BTreeSet::new(),
            parts: 0,
        }
    }
}

/// Puts the parts of a search together.
pub struct Gathering<'a, W: Write + Send> {
    scan: &'a Scan<'a>,
    output: Output<'a, W>,
    found: Found<'a>,
    /// The layouts that were found.
    known: BTreeSet<u64>,
    parts: usize,
}

impl<W: Write + Send> Gathering<'_, W> {
    /// Takes all that the next part wrote, and says whether any more parts are needed.
    pub fn take(&mut self, part: &mut dyn Read) -> Result<ControlFlow<()>> {
        let (mut piece, mut columns, mut flow) =
            (Piece::default(), Vec::new(), ControlFlow::Continue(()));
        loop {
            match frames::read(part, &mut piece.bytes)? {
                Frame::Columns(names) => columns = names,
                Frame::Piece { rows, layout } => {
                    let ends = piece.bytes.len().saturating_sub(rows * size_of::<u32>());
                    piece.ends.clear();
                    piece.ends.extend(
                        piece.bytes[ends..]
                            .as_chunks()
                            .0
                            .iter()
                            .map(|&it| u32::from_le_bytes(it) as usize),
                    );
                    piece.ends.resize(rows, 0);
                    piece.layout = layout;
                    flow = self.output.take(&piece, || columns.clone())?;
                }
                Frame::Records => self.take_records(&piece.bytes)?,
                Frame::End(end) => return self.end_part(*end).map(|()| flow),
            }
        }
    }

    fn take_records(&mut self, mut records: &[u8]) -> io::Result<()> {
        let Partial { groups, sorter, .. } = &mut self.found.partial;
        while let Some((key, value)) = take_cell(&mut records).zip(take_cell(&mut records)) {
            match groups {
                Some(groups) => groups.add_record(key.text, value.text)?,
                None if sorter.wants(key.text) => sorter.push(key.text, value.text)?,
                None => {}
            }
        }
        Ok(())
    }

    fn end_part(&mut self, end: End) -> Result<()> {
        let Found { partial, outline, listed, layouts } = &mut self.found;
        partial.groups.iter_mut().for_each(|groups| groups.add_tallies(end.tallies.clone()));
        partial
            .count(end.selection, Summary { first_malformed: end.first_malformed, ..end.summary });
        outline.merge(end.outline);
        if self.parts == 0 {
            *listed = end.listed;
        }
        layouts.extend(end.layouts.into_iter().filter(|(layout, _)| self.known.insert(*layout)));
        self.parts += 1;
        Ok(())
    }

    /// Ends the search. Gives the writer too, unless rows were only counted.
    pub fn finish(self) -> Result<(Summary, Option<RowWriter<W>>)> {
        self.output.finish(self.scan, self.found)
    }
}
