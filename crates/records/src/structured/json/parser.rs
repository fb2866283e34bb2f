//! Turns JSON records into rows.

use std::ops::Range;

use foldhash::HashMap;
use memchr::{memchr, memmem};

use super::Arrangement;
use super::locate::space;
use super::reach::{self, Found};
use super::syntax::{self, Broken, Scanned, Seen, Why, peek};
use crate::columns::Columns;
use crate::lines::{self, END_OF_FILE};
use crate::rows::{Rows, Slot};
use crate::syntax::{Flaw, Parser};
use crate::{Fault, Problem, simd};

pub(super) struct Records {
    pub(super) arrangement: Arrangement,
    /// Deliver every member, and not only the requested ones.
    pub(super) all: bool,
    /// A broken line is an error.
    pub(super) strict: bool,
    /// The requested paths that reach inside a member, and their columns.
    pub(super) nested: Vec<(String, usize)>,
}

/// The members that a chunk's records have had. Each remembers which followed it last time, so the
/// next name is usually recognised without being scanned.
#[derive(Default)]
struct Members {
    known: Vec<Member>,
    by_spelling: HashMap<Vec<u8>, usize>,
    /// The first member of the last record.
    first: usize,
    /// The columns as they were before this line brought a new member.
    columns_before: Option<Columns>,
}

struct Member {
    /// Its name and all up to its value, as they were written.
    spelling: Vec<u8>,
    column: usize,
    wanted: bool,
    next: usize,
}

impl Parser for Records {
    fn parse(
        &self,
        chunk: &[u8],
        part: Range<usize>,
        mut line: u64,
        rows: &mut Rows,
    ) -> Result<(), Flaw> {
        let (text, mut at, mut members) = (&chunk[..part.end], part.start, Members::default());
        while at < text.len() {
            match text[at] {
                b'\n' => line += 1,
                b' ' | b'\t' | b'\r' | END_OF_FILE => {}
                b',' if self.arrangement == Arrangement::Items => {}
                b']' if self.arrangement == Arrangement::Items => break,
                _ if self.arrangement == Arrangement::Lines => {
                    at = self.line(text, at, line, &mut members, rows)?;
                    continue;
                }
                _ => {
                    let end = self.record(text, at, line, &mut members, rows)?;
                    line += lines::count(b'\n', &text[at..end]);
                    at = end - 1;
                }
            }
            at += 1;
        }
        Ok(())
    }

    fn is_verbatim(&self, chunk: &[u8], literal: &[u8]) -> bool {
        // Punctuation may be escaped, or be apart from its neighbours by spaces that a cell drops.
        let is_plain = |byte: &u8| *byte >= b' ' && !br#""\/,:[]{}"#.contains(byte);
        literal.iter().all(is_plain) && memmem::find(chunk, br"\u").is_none()
    }
}

impl Records {
    /// Adds the record that must fill the rest of its line, and gives the line's end.
    #[inline(always)]
    fn line(
        &self,
        text: &[u8],
        at: usize,
        line: u64,
        members: &mut Members,
        rows: &mut Rows,
    ) -> Result<usize, Flaw> {
        let line_end = memchr(b'\n', &text[at..]).map_or(text.len(), |offset| at + offset);
        let (text, before) = (&text[..lines::trim(text, at, line_end)], rows.entries.len());
        members.columns_before = None;
        let parsed =
            self.record(text, at, line, members, rows).and_then(|end| match space(text, end) {
                end if end == text.len() => Ok(()),
                end => Err(Broken { at: end, why: Why::LineEnd }.into()),
            });
        match parsed {
            Err(Flaw { problem: Problem::Invalid(_), .. }) if !self.strict => {
                rows.keep_first(before);
                if let Some(columns) = members.columns_before.take() {
                    (rows.columns, *members) = (columns, Members::default());
                }
                rows.end_row(at..text.len(), line, 0, Some(Fault::BrokenJson));
            }
            other => other?,
        }
        Ok(line_end)
    }

    /// Adds the record at `start`, and gives its end. What is no object has positions for names.
    #[inline(always)]
    fn record(
        &self,
        text: &[u8],
        start: usize,
        line: u64,
        members: &mut Members,
        rows: &mut Rows,
    ) -> Result<usize, Flaw> {
        let (mut fields, mut previous, mut refusal) = (0, None::<usize>, None);
        let opener = peek(text, start);
        let end = fields_of(
            text,
            start,
            #[inline(always)]
            |at| {
                let guess = previous.map_or(members.first, |previous| members.known[previous].next);
                let is_it = |known: &Member| {
                    opener == b'{'
                        && !known.spelling.is_empty()
                        && simd::starts_with(&text[at..], &known.spelling)
                };
                let place = match members.known.get(guess) {
                    Some(known) if is_it(known) => guess,
                    // A refusal ends the record, and is then reported in place of this.
                    _ => self
                        .find(text, at, (opener != b'{').then_some(fields), previous, members, rows)
                        .map_err(|flaw| {
                            refusal = Some(flaw);
                            Broken { at, why: Why::Name }
                        })?,
                };
                let (member, mut seen) = (&members.known[place], Seen::default());
                let value = space(text, at + member.spelling.len());
                let end = syntax::value(text, value, 1, &mut seen)?;
                if member.wanted {
                    add(text, value..end, seen, member.column, rows);
                }
                (fields, previous) = (fields + 1, Some(place));
                Ok(end)
            },
        );
        let end = end.map_err(|broken| refusal.unwrap_or_else(|| broken.into()))?;
        for (path, column) in &self.nested {
            add_nested(text, start..end, path, *column, rows);
        }
        rows.order_cells(|cells, _| cells[cells.len() - 1]);
        rows.end_row(start..end, line, fields, None);
        Ok(end)
    }

    /// The member at `at`, which was not the one expected. It has a `position` if it has no name.
    #[inline(never)]
    fn find(
        &self,
        text: &[u8],
        at: usize,
        position: Option<usize>,
        previous: Option<usize>,
        members: &mut Members,
        rows: &mut Rows,
    ) -> Result<usize, Flaw> {
        let (mut number, mut name) = (itoa::Buffer::new(), Vec::new());
        let (spelling, written) = match position {
            Some(position) => (&[][..], number.format(position + 1).as_bytes()),
            None => syntax::name(text, at, &mut Seen::default())
                .map(|(end, value)| (&text[at..value], &text[at + 1..end - 1]))?,
        };
        let key = if position.is_some() { written } else { spelling };
        let place = members.by_spelling.get(key).copied().unwrap_or(members.known.len());
        if place == members.known.len() {
            members.columns_before.get_or_insert_with(|| rows.columns.clone());
            syntax::unescape(written, &mut name);
            let name =
                str::from_utf8(&name).map_err(|_| Problem::Encoding("UTF-8").at_offset(at))?;
            let column = rows.columns.index(name).map_err(|problem| problem.at_offset(at))?;
            rows.columns.set_nested(column, false);
            let wanted = self.all || rows.columns.requested().contains(&Some(column));
            members.known.push(Member { spelling: spelling.into(), column, wanted, next: 0 });
            members.by_spelling.insert(key.into(), place);
        }
        *previous.map_or(&mut members.first, |previous| &mut members.known[previous].next) = place;
        Ok(place)
    }
}

/// Scans each field of the record at `start` with `field`. A lone value is one field.
#[inline(always)]
fn fields_of(text: &[u8], start: usize, mut field: impl FnMut(usize) -> Scanned) -> Scanned {
    match peek(text, start) {
        b'{' | b'[' => syntax::container(
            text,
            start,
            0,
            &mut Seen::default(),
            #[inline(always)]
            |at, _| field(at),
        ),
        _ => field(start),
    }
}

#[inline(always)]
fn add(text: &[u8], value: Range<usize>, seen: Seen, column: usize, rows: &mut Rows) {
    let (field, inside) = (Some(value.clone()), value.start + 1..value.end - 1);
    match (text[value.start] == b'"', seen) {
        (true, Seen { escape: false, .. }) => rows.point(column, inside, Slot::QUOTED),
        (true, _) => {
            rows.copy(column, field, Slot::QUOTED, |out| syntax::unescape(&text[inside], out))
        }
        (false, Seen { space: false, .. }) => rows.point(column, value, Slot::JSON),
        (false, _) => {
            rows.copy(column, field, Slot::JSON, |out| syntax::compact(&text[value], out))
        }
    }
}

fn add_nested(text: &[u8], record: Range<usize>, path: &str, column: usize, rows: &mut Rows) {
    let mut gathered = Vec::new();
    match reach::find(&text[record.clone()], path, &mut gathered) {
        Some(Found::At(value)) => {
            let value = record.start + value.start..record.start + value.end;
            add(text, value, Seen { space: true, escape: true }, column, rows);
        }
        Some(Found::Gathered) => {
            rows.copy(column, None, Slot::JSON, |out| out.append(&mut gathered))
        }
        None => {}
    }
}
