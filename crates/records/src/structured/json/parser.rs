//! Turns JSON records into rows.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::Arrangement;
use super::locate::space;
use super::reach::{self, Found};
use super::syntax::{self, Broken, Seen, Why, peek};
use crate::lines::{self, END_OF_FILE};
use crate::rows::{Rows, Slot};
use crate::syntax::{Flaw, Parser};
use crate::{Fault, Problem};

pub(super) struct Records {
    pub(super) arrangement: Arrangement,
    /// Deliver every member, and not only the requested ones.
    pub(super) all: bool,
    /// A broken line is an error.
    pub(super) strict: bool,
    /// The requested paths that reach inside a member, and their columns.
    pub(super) nested: Vec<(String, usize)>,
}

/// The member that the last record had at some place, which the next is likely to have too.
struct Expected {
    /// Its name and colon, as they were written.
    spelling: Vec<u8>,
    column: usize,
    wanted: bool,
}

impl Parser for Records {
    fn parse(
        &self,
        chunk: &[u8],
        part: Range<usize>,
        mut line: u64,
        rows: &mut Rows,
    ) -> Result<(), Flaw> {
        let (text, mut at, mut expected) = (&chunk[..part.end], part.start, Vec::new());
        while at < text.len() {
            match text[at] {
                b'\n' => line += 1,
                b' ' | b'\t' | b'\r' | END_OF_FILE => {}
                b',' if self.arrangement == Arrangement::Items => {}
                b']' if self.arrangement == Arrangement::Items => break,
                _ if self.arrangement == Arrangement::Lines => {
                    at = self.line(text, at, line, &mut expected, rows)?;
                    continue;
                }
                _ => {
                    let end = self.record(text, at, line, &mut expected, rows)?;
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
        expected: &mut Vec<Expected>,
        rows: &mut Rows,
    ) -> Result<usize, Flaw> {
        let line_end = memchr(b'\n', &text[at..]).map_or(text.len(), |offset| at + offset);
        let (text, before) = (&text[..lines::trim(text, at, line_end)], rows.entries.len());
        let parsed =
            self.record(text, at, line, expected, rows).and_then(|end| match space(text, end) {
                end if end == text.len() => Ok(()),
                end => Err(Broken { at: end, why: Why::LineEnd }.into()),
            });
        match parsed {
            Err(Flaw { problem: Problem::Invalid(_), .. }) if !self.strict => {
                rows.keep_first(before);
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
        expected: &mut Vec<Expected>,
        rows: &mut Rows,
    ) -> Result<usize, Flaw> {
        let (opener, mut fields, mut refusal) = (peek(text, start), 0, None);
        let mut field = |at: usize| {
            let value = match expected.get(fields) {
                Some(known) if opener == b'{' && known.begins(&text[at..]) => {
                    space(text, at + known.spelling.len())
                }
                _ => {
                    let (spelling, name) = name(text, at, opener, fields)?;
                    let value = space(text, at + spelling.len());
                    // The limit on columns ends the record, and is then reported in place of this.
                    let known = self.learn(spelling, &name, rows).map_err(|problem| {
                        refusal = Some(problem.at_offset(at));
                        Broken { at, why: Why::Name }
                    })?;
                    expected.splice(fields..expected.len().min(fields + 1), [known]);
                    value
                }
            };
            let mut seen = Seen::default();
            let end = syntax::value(text, value, 1, &mut seen)?;
            if expected[fields].wanted {
                add(text, value..end, seen, expected[fields].column, rows);
            }
            fields += 1;
            Ok(end)
        };
        let end = match opener {
            b'{' | b'[' => syntax::container(
                text,
                start,
                0,
                &mut Seen::default(),
                #[inline(always)]
                |at, _| field(at),
            ),
            _ => field(start),
        };
        let end = end.map_err(|broken| refusal.unwrap_or(broken.into()))?;
        for (path, column) in &self.nested {
            add_nested(text, start..end, path, *column, rows);
        }
        rows.order_cells(|cells, _| cells[cells.len() - 1]);
        rows.end_row(start..end, line, fields, None);
        Ok(end)
    }

    #[cold]
    fn learn(&self, spelling: &[u8], name: &[u8], rows: &mut Rows) -> Result<Expected, Problem> {
        let column =
            rows.columns.index(str::from_utf8(name).map_err(|_| Problem::Encoding("UTF-8"))?)?;
        rows.columns.set_nested(column, false);
        let wanted = self.all || rows.columns.requested().contains(&Some(column));
        Ok(Expected { spelling: spelling.into(), column, wanted })
    }
}

impl Expected {
    #[inline(always)]
    fn begins(&self, text: &[u8]) -> bool {
        !self.spelling.is_empty() && crate::simd::starts_with(text, &self.spelling)
    }
}

/// The spelling and the name of a record's field number `place`, which is at `at`.
#[cold]
fn name(text: &[u8], at: usize, opener: u8, place: usize) -> Result<(&[u8], Vec<u8>), Broken> {
    if opener != b'{' {
        return Ok((&[], (place + 1).to_string().into_bytes()));
    }
    let ((end, value), mut name) = (syntax::name(text, at, &mut Seen::default())?, Vec::new());
    syntax::unescape(&text[at + 1..end - 1], &mut name);
    Ok((text[at..value].trim_ascii_end(), name))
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
