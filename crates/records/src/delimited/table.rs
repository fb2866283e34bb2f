//! Turns the records of a delimited chunk into rows.

use std::ops::Range;

use memchr::memchr_iter;

use super::vector::{self, Index};
use super::{Dialect, fields, record};
use crate::rows::{Rows, Slot};
use crate::syntax::{Flaw, Parser};
use crate::{Fault, MAX_COLUMNS, Problem, lines};

/// The parser of one delimited file.
pub(super) struct Table {
    pub(super) dialect: Dialect,
    /// The fields in a full row.
    pub(super) width: usize,
    /// The column of field 0.
    pub(super) moving: usize,
    /// The fields that have a column already. A later one gets one if it is not empty.
    pub(super) known: usize,
    /// Deliver every field, after the picked ones.
    pub(super) every_field: bool,
    /// A fault is an error.
    pub(super) strict: bool,
    pub(super) unescaped_quotes: bool,
    /// Nothing says that the writer closes every quote.
    pub(super) doubts_quotes: bool,
    /// The header row, which joined files repeat.
    pub(super) header: Vec<u8>,
    /// The beginnings of banners and trailers.
    pub(super) skipped: Vec<Vec<u8>>,
    pub(super) record_type: Option<usize>,
    pub(super) kinds: Vec<Kind>,
    /// When all that was asked for is delivered, and when only the requested columns are.
    pub(super) usual: [Usual; 2],
    /// The bytes with which only a row of data begins, perhaps after a quote.
    pub(super) begins_data: [bool; 256],
}

/// The rows that need no thought: those of a file with one type of record, that have all the fields
/// to be delivered and no others that need a name.
#[derive(Default)]
pub(super) struct Usual {
    /// The columns to deliver, in order, and their fields.
    picks: Vec<(usize, usize)>,
    /// How many fields such a row may have.
    fields: Range<usize>,
}

impl Table {
    /// Works out the shortcuts from the rest.
    pub(super) fn with_shortcuts(mut self) -> Self {
        let is_skipped =
            |byte: u8| self.skipped.iter().any(|start| start.iter().take(2).any(|&it| it == byte));
        let begins_data = |byte: u8| {
            (b'$'..=b'~').contains(&byte) && byte != self.dialect.delimiter && !is_skipped(byte)
        };
        self.begins_data = std::array::from_fn(|byte| begins_data(byte as u8));
        if let ([kind], None, false) = (&self.kinds[..], self.record_type, self.dialect.spaced) {
            let usual = |picks: Vec<(usize, usize)>, most: usize| Usual {
                fields: picks.iter().map(|&(_, field)| field + 1).max().unwrap_or(0)..most + 1,
                picks,
            };
            let every =
                |fields: usize| usual((0..fields).map(|field| (field, field)).collect(), fields);
            self.usual = match self.every_field {
                true => {
                    [every(self.known.min(self.width)), usual(kind.requested.clone(), MAX_COLUMNS)]
                }
                false => [(); 2].map(|()| usual(kind.picks.clone(), MAX_COLUMNS)),
            };
        }
        self
    }
}

/// One type of record.
pub(super) struct Kind {
    pub(super) mark: Vec<u8>,
    /// The columns to deliver, in order, and their fields.
    pub(super) picks: Vec<(usize, usize)>,
    /// Likewise, the requested columns alone.
    pub(super) requested: Vec<(usize, usize)>,
}

/// One record, split.
#[derive(Clone, Copy)]
struct Split<'a> {
    bytes: &'a [u8],
    start: usize,
    /// Without the line ending.
    end: usize,
    /// The offset of the byte after each field.
    ends: &'a [u32],
    line: u64,
    /// It may hold an escape or a doubled quote.
    escaped: bool,
    fault: Option<Fault>,
}

impl<'a> Split<'a> {
    #[inline(always)]
    fn new(bytes: &'a [u8], start: usize, ends: &'a [u32], line: u64, escaped: bool) -> Self {
        let end = lines::trim(bytes, start, ends[ends.len() - 1] as usize);
        Self { bytes, start, end, ends, line, escaped, fault: None }
    }

    #[inline(always)]
    fn field(&self, field: usize) -> Range<usize> {
        let start = if field == 0 { self.start } else { self.ends[field - 1] as usize + 1 };
        start..self.end.min(self.ends[field] as usize)
    }

    #[inline(always)]
    fn text(&self) -> &'a [u8] {
        &self.bytes[self.start..self.end]
    }
}

impl Parser for Table {
    fn parse(
        &self,
        chunk: &[u8],
        part: Range<usize>,
        line: u64,
        rows: &mut Rows,
    ) -> Result<(), Flaw> {
        let mut index = std::mem::take(&mut rows.index);
        let result = self.records(&chunk[..part.end], part.start, line, &mut index, rows);
        rows.index = index;
        result
    }

    fn narrows(&self) -> bool {
        self.every_field
    }

    fn is_verbatim(&self, _: &[u8], literal: &[u8]) -> bool {
        let dialect = &self.dialect;
        let is_escaped = |&byte: &u8| match dialect.escape_byte() {
            Some(escape) => byte == escape || byte == dialect.delimiter,
            None => dialect.quotes && byte == b'"',
        };
        !literal.iter().any(is_escaped)
    }
}

impl Table {
    fn records(
        &self,
        bytes: &[u8],
        mut at: usize,
        mut line: u64,
        index: &mut Index,
        rows: &mut Rows,
    ) -> Result<(), Flaw> {
        while at < bytes.len() {
            vector::index(&self.dialect, bytes, at, index);
            (at, line) = match (index.quoted, index.escaped) {
                (false, false) => self.indexed::<false>(bytes, at, line, index, rows)?,
                _ => self.indexed::<true>(bytes, at, line, index, rows)?,
            };
            if index.stopped && at < bytes.len() {
                let ends = index.scratch();
                let Some(found) = record::read(&self.dialect, bytes, at, true, ends) else { break };
                let mut split =
                    Split { fault: found.fault, ..Split::new(bytes, at, ends, line, true) };
                if found.breaks > 0 && self.doubts_quotes && self.swallows_rows(&split) {
                    split.fault = Some(Fault::SwallowedRows);
                }
                self.row(split, rows)?;
                (at, line) = (found.next, line + found.breaks + 1);
            }
        }
        Ok(())
    }

    /// Adds the records of an index, and gives the offset and the line after them.
    #[inline(never)]
    fn indexed<const QUOTED: bool>(
        &self,
        bytes: &[u8],
        mut at: usize,
        mut line: u64,
        index: &Index,
        rows: &mut Rows,
    ) -> Result<(usize, u64), Flaw> {
        let Usual { picks, fields } = &self.usual[usize::from(rows.narrow)];
        let fields = if QUOTED && index.escaped { 0..0 } else { fields.clone() };
        for ends in index.records() {
            let (count, line_end) = (ends.len() - 1, ends[ends.len() - 1] as usize);
            let text = &bytes[at..line_end];
            let text = text.strip_suffix(b"\r").unwrap_or(text);
            if fields.contains(&count)
                && self.is_plainly_data(text)
                && text.last().is_some_and(|&last| last >= b' ')
            {
                let end = at + text.len();
                rows.slots.extend(picks.iter().map(|&(column, field)| {
                    let (start, end) =
                        (ends[field].wrapping_add(1), ends[field + 1].min(end as u32));
                    let quotes = u32::from(QUOTED && bytes[start as usize] == b'"');
                    Slot {
                        start: start + quotes,
                        end: end - quotes,
                        column: column as u16,
                        flags: quotes as u16 * Slot::QUOTED,
                    }
                }));
                rows.end_row(at..end, line, count, None);
            } else {
                self.row(Split::new(bytes, at, &ends[1..], line, index.escaped), rows)?;
            }
            (at, line) = (line_end + 1, line + 1);
        }
        Ok((at, line))
    }

    /// Whether its first bytes and its length show that a record is no blank, comment or header.
    #[inline(always)]
    fn is_plainly_data(&self, text: &[u8]) -> bool {
        let begins_data = |byte: &u8| self.begins_data[usize::from(*byte)];
        matches!(text, [b'"', first, ..] | [first, ..] if begins_data(first))
            && text.len() != self.header.len()
    }

    #[inline(never)]
    fn row(&self, split: Split, rows: &mut Rows) -> Result<(), Flaw> {
        if !self.is_plainly_data(split.text()) && self.passes(&split, rows) {
            return Ok(());
        }
        let holds_quote =
            |field| fields::trimmed(&self.dialect, split.bytes, split.field(field)).contains(&b'"');
        if self.unescaped_quotes && split.escaped && (0..split.ends.len()).any(holds_quote) {
            return self.resplit(split, rows);
        }
        self.cells(split, rows)
    }

    /// Counts a record if it is no data row.
    fn passes(&self, split: &Split, rows: &mut Rows) -> bool {
        let text = split.text();
        let is_blank =
            |field| fields::trimmed(&self.dialect, split.bytes, split.field(field)).is_empty();
        let is_header = !self.header.is_empty()
            && text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text) == self.header;
        let is_row = || split.ends.len() == self.width || text.contains(&self.dialect.newline);
        let is_comment =
            self.dialect.is_comment(text) || self.dialect.may_be_comment(text) && !is_row();
        let count = if is_comment {
            &mut rows.passed.comments
        } else if split.fault.is_none() && (0..split.ends.len()).all(is_blank) {
            &mut rows.passed.blank
        } else if is_header
            || self
                .skipped
                .iter()
                .any(|start| text.first() == start.first() && text.starts_with(start))
        {
            &mut rows.passed.other
        } else {
            return false;
        };
        *count += 1;
        true
    }

    #[inline(always)]
    fn cells(&self, split: Split, rows: &mut Rows) -> Result<(), Flaw> {
        let (dialect, count) = (&self.dialect, split.ends.len());
        if count > MAX_COLUMNS {
            return Err(Problem::TooManyColumns.at_offset(split.start));
        }
        let kind = match self.record_type {
            None => self.kinds.first(),
            Some(field) if field < count => {
                let mark = fields::trimmed(dialect, split.bytes, split.field(field));
                self.kinds.iter().find(|kind| kind.mark.iter().eq(mark))
            }
            Some(_) => None,
        };
        match (kind, split.fault) {
            (_, Some(fault)) if self.strict => {
                return Err(Problem::Invalid(fault.to_string()).at_offset(split.start));
            }
            (_, Some(_)) => {}
            (None, None) => {
                rows.passed.other += 1;
                return Ok(());
            }
            (Some(kind), None) => {
                let is_narrow = rows.narrow && self.every_field;
                for &(column, field) in if is_narrow { &kind.requested } else { &kind.picks }
                    .iter()
                    .filter(|(_, field)| *field < count)
                {
                    fields::add(
                        dialect,
                        split.bytes,
                        split.field(field),
                        split.escaped,
                        column,
                        rows,
                    );
                }
                if self.every_field && !is_narrow {
                    self.every_cell(&split, rows)?;
                }
            }
        }
        rows.end_row(split.start..split.end, split.line, count, split.fault);
        Ok(())
    }

    #[inline(always)]
    fn every_cell(&self, split: &Split, rows: &mut Rows) -> Result<(), Flaw> {
        let mut start = split.start;
        for (&end, column) in split.ends.iter().take(self.known).zip(self.moving..) {
            let end = end as usize;
            fields::add(
                &self.dialect,
                split.bytes,
                start..end.min(split.end),
                split.escaped,
                column,
                rows,
            );
            start = end + 1;
        }
        for field in self.known..split.ends.len() {
            if fields::trimmed(&self.dialect, split.bytes, split.field(field)).is_empty() {
                continue;
            }
            for unnamed in rows.columns.names().len() - self.moving..=field {
                rows.columns
                    .append(&(unnamed + 1).to_string())
                    .map_err(|problem| problem.at_offset(split.start))?;
            }
            fields::add(
                &self.dialect,
                split.bytes,
                split.field(field),
                split.escaped,
                self.moving + field,
                rows,
            );
        }
        Ok(())
    }

    /// Splits a record whose writer escapes no quote: only a delimiter between two quotes divides.
    #[cold]
    fn resplit(&self, split: Split, rows: &mut Rows) -> Result<(), Flaw> {
        let text = split.text();
        if !text.starts_with(b"\"")
            || !text.ends_with(b"\"")
            || text.contains(&self.dialect.newline)
        {
            return self.cells(split, rows);
        }
        let divides = |&at: &usize| {
            at > 1 && text[at - 1] == b'"' && text[at + 1..].trim_ascii_start().starts_with(b"\"")
        };
        let ends = memchr_iter(self.dialect.delimiter, text)
            .filter(divides)
            .take(MAX_COLUMNS)
            .chain([text.len()]);
        let ends: Vec<_> = ends.map(|end| (split.start + end) as u32).collect();
        self.cells(Split::new(split.bytes, split.start, &ends, split.line, false), rows)
    }

    /// Whether a record of several lines is really several rows: each line has a full row's
    /// fields, with numbers in the same ones.
    fn swallows_rows(&self, split: &Split) -> bool {
        let pattern = |line: &[u8]| -> Vec<bool> {
            let lead = |field: &[u8]| field.iter().copied().find(|byte| !b"\" +(".contains(byte));
            let fields = line.split(|&byte| byte == self.dialect.delimiter).take(self.width + 1);
            // `12 High St` is no number, as `4f2a` and `2025-03-31 09:00` are.
            let is_word = |word: &[u8]| word.len() > 1 && word.iter().all(u8::is_ascii_alphabetic);
            let is_number = |field: &[u8]| {
                lead(field).is_some_and(|byte| byte.is_ascii_digit())
                    && !field
                        .split(|&byte| byte == b' ')
                        .any(|word| is_word(word) && word[1].is_ascii_lowercase())
            };
            fields.map(is_number).collect()
        };
        let mut patterns = split.text().split(|&byte| byte == self.dialect.newline).map(pattern);
        let first = patterns.next().unwrap_or_default();
        first.len() == self.width && first.contains(&true) && patterns.all(|other| other == first)
    }
}
