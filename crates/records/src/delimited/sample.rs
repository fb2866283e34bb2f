//! The first lines of a file as one dialect splits them, and what each looks like.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Dialect, fields, record};
use crate::syntax::Head;
use crate::{MAX_RECORD_BYTES, lines};

/// How many rows of data settle a file's delimiter and width.
const DATA_ROWS: usize = 12;
/// How far down a header is looked for.
const MAX_ROWS: usize = 100;

/// More undivided lines than this may be rows, and not titles or notes.
const MAX_TITLES: usize = 8;

/// A line of the head that is not blank.
pub(super) struct Line {
    /// Without the line ending.
    pub(super) range: Range<usize>,
    pub(super) next: usize,
    pub(super) fields: Vec<Range<usize>>,
    /// How many fields are not blank.
    pub(super) filled: usize,
    /// It begins with `#`, and `fields` are what follows that.
    pub(super) comment: bool,
    pub(super) faulty: bool,
}

pub(super) struct Sample<'a> {
    pub(super) dialect: Dialect,
    pub(super) bytes: &'a [u8],
    /// The first rows, and the last comments before them.
    pub(super) lines: Vec<Line>,
    /// The commonest number of fields above one, or else 1.
    pub(super) width: usize,
    /// How many rows have that many.
    pub(super) support: usize,
}

impl<'a> Sample<'a> {
    /// Reads from offset `at`. `None` if the head is too short to judge by.
    pub(super) fn take(dialect: Dialect, head: Head<'a>, mut at: usize) -> Option<Self> {
        let bytes = head.bytes;
        let mut sample = Self { dialect, bytes, lines: Vec::new(), width: 1, support: 0 };
        let (mut rows, mut data_rows, mut ends) = (0, 0, Vec::new());
        while at < bytes.len() && rows < MAX_ROWS && data_rows < DATA_ROWS {
            let Some(line) = sample.line(at, head.whole, &mut ends) else { break };
            at = line.next;
            if line.filled == 0 && !line.faulty || line.comment && data_rows > 0 {
                continue;
            }
            if !line.comment {
                rows += 1;
                data_rows +=
                    usize::from(2 * line.filled > line.fields.len() && sample.is_data(&line));
            } else if sample.lines.len() - rows == MAX_ROWS {
                let oldest = sample.lines.iter().position(|line| line.comment)?;
                sample.lines.remove(oldest);
            }
            sample.lines.push(line);
        }
        let sound = sample.rows().filter(|row| !row.faulty);
        let mut widths: Vec<_> = sound.map(|row| row.fields.len()).collect();
        widths.sort_unstable();
        let runs = widths.chunk_by(usize::eq).filter(|run| run[0] > 1);
        (sample.support, sample.width) = runs
            .map(|run| (run.len(), run[0]))
            .min_by_key(|&(rows, _)| Reverse(rows))
            .unwrap_or((0, 1));
        if sample.is_one_column() {
            (sample.support, sample.width) = (0, 1);
        }
        (head.whole || rows > 2 || rows > 0 && bytes.len() > MAX_RECORD_BYTES).then_some(sample)
    }

    /// Whether the few divided lines are only values that hold the delimiter.
    fn is_one_column(&self) -> bool {
        let is_divided = |row: &&Line| row.fields.len() > 1;
        let above = self.rows().take_while(|row| !is_divided(row)).count();
        let divided = self.rows().filter(is_divided).count();
        let below = self.rows().count() - above - divided;
        let are_few = above + below > MAX_TITLES.max(2 * divided)
            && (divided == 1 || !self.rows().filter(is_divided).any(|row| self.is_data(row)));
        above > 0 && (divided == 1 && below > 0 || below + 1 >= divided && are_few)
    }

    fn line(&self, start: usize, whole: bool, ends: &mut Vec<u32>) -> Option<Line> {
        let (dialect, bytes) = (&self.dialect, self.bytes);
        ends.clear();
        let comment = dialect.may_be_comment(&bytes[start..]);
        // No quote carries a comment past its line.
        let outer = Dialect { quotes: dialect.quotes && !comment, ..*dialect };
        let mut found = record::read(&outer, bytes, start, whole, ends)?;
        let range = start..lines::trim(bytes, start, *ends.last()? as usize);
        let mut from = start;
        if comment {
            let is_mark = |&&byte: &&u8| byte == b'#' || byte == b' ' && byte != dialect.delimiter;
            from += bytes[range.clone()].iter().take_while(is_mark).count();
            ends.clear();
            found.fault = record::read(dialect, &bytes[..range.end], from, true, ends)?.fault;
        }
        let ends = ends.iter().map(|&end| range.end.min(end as usize));
        let fields: Vec<_> =
            ends.map(|end| std::mem::replace(&mut from, end + 1).min(end)..end).collect();
        let filled = fields.iter().filter(|field| !self.field(field).is_empty()).count();
        Some(Line {
            range,
            next: found.next,
            fields,
            filled,
            comment,
            faulty: found.fault.is_some(),
        })
    }

    /// The lines that are not comments.
    pub(super) fn rows(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| !line.comment)
    }

    /// The lines that begin with `#` and yet look like rows of data.
    pub(super) fn marked_rows(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| {
            line.comment
                && !self.dialect.is_comment(&self.bytes[line.range.clone()])
                && self.is_data(line)
        })
    }

    /// Whether a line has delimiters, and just one space after each.
    pub(super) fn is_spaced(&self, line: &Line) -> bool {
        let is_spaced = |field: &Range<usize>| {
            let text = &self.bytes[field.clone()];
            text.starts_with(b" ") && !text.starts_with(b"  ")
        };
        line.fields.len() > 1 && line.fields[1..].iter().all(is_spaced)
    }

    /// A field without its quotes and outer spaces.
    pub(super) fn field(&self, field: &Range<usize>) -> &'a [u8] {
        fields::trimmed(&self.dialect, self.bytes, field.clone())
    }

    /// The text of each field of a line.
    pub(super) fn texts(&self, line: &Line) -> Vec<Vec<u8>> {
        line.fields
            .iter()
            .map(|field| fields::text(&self.dialect, &self.bytes[field.clone()]))
            .collect()
    }

    /// Whether a line holds what no header would: a code first, or a long number or date anywhere.
    pub(super) fn is_data(&self, line: &Line) -> bool {
        line.fields.iter().enumerate().any(|(position, field)| {
            let text = self.field(field);
            let digits = text.iter().filter(|byte| byte.is_ascii_digit()).count();
            digits >= if position == 0 { 1 } else { 7 }
                && text.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic())
        })
    }

    /// Whether a line has too little in it to be the header of the rows below.
    pub(super) fn is_title(&self, line: &Line) -> bool {
        match line.filled {
            // A data frame's index column has no name.
            1 if self.width == 2 => !self.field(&line.fields[0]).is_empty(),
            1 => self.width > 2,
            2 => self.width > 4 || line.fields.len() < self.width,
            filled => 2 * filled <= self.width && line.fields.len() < self.width,
        }
    }
}
