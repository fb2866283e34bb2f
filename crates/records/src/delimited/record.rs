//! Reads one record plainly. This defines what every byte means, and is the vector code's oracle.
//!
//! A quote opens a field only at its start, spaces aside; anywhere else it is data. The field
//! closes at an undoubled quote that has only spaces between it and a delimiter or the line's end.
//! If the first undoubled quote is not such a one, the writer did not double its quotes, and the
//! field must end on its first line:
//!
//! ```text
//! "Jo "JJ" Smith",1     Jo "JJ" Smith      at the first delimiter after an even number of quotes,
//! "Acme" Ltd,1          "Acme" Ltd
//! "O"Brien",1           O"Brien            or after a quote, if no other field seems to have opened
//! "Jo,"Al",1            an unclosed quote
//! ```

use memchr::{memchr, memchr3};

use super::{Dialect, Escape};
use crate::lines::{END_OF_FILE, count};
use crate::{Fault, MAX_COLUMNS, MAX_RECORD_BYTES};

/// What [`read`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Record {
    /// Where the next record begins.
    pub(super) next: usize,
    /// The line breaks inside its quotes.
    pub(super) breaks: u64,
    pub(super) fault: Option<Fault>,
}

enum Quoted {
    /// The field ends here, after this many line breaks.
    Ends(usize, u64),
    Unclosed,
}

/// Reads the record at `start`, and appends to `ends` the offset of the byte that ends each field.
/// A comment is one field. Past [`MAX_COLUMNS`], one more end stands for all the rest.
///
/// `None` if that depends on bytes still to come, of which `last` says that there are none.
pub(super) fn read(
    dialect: &Dialect,
    bytes: &[u8],
    start: usize,
    last: bool,
    ends: &mut Vec<u32>,
) -> Option<Record> {
    let line_end = |from: usize| {
        memchr(dialect.newline, &bytes[from..]).map(|at| from + at).or(last.then_some(bytes.len()))
    };
    let (first, mut at, mut breaks, mut fault) = (ends.len(), start, 0, None);
    let is_comment = dialect.is_comment(&bytes[start..]);
    loop {
        let lead = at
            + bytes[at..]
                .iter()
                .take_while(|&&byte| byte == b' ' && byte != dialect.delimiter)
                .count();
        let end = if is_comment {
            line_end(at)?
        } else if dialect.quotes && bytes.get(lead) == Some(&b'"') {
            match quoted(dialect, bytes, lead, last)? {
                Quoted::Ends(end, more) => {
                    breaks += more;
                    end
                }
                Quoted::Unclosed => {
                    fault = Some(Fault::UnclosedQuote);
                    line_end(lead)?
                }
            }
        } else {
            bare(dialect, bytes, lead).or(last.then_some(bytes.len()))?
        };
        ends.truncate(first + MAX_COLUMNS);
        ends.push(end as u32);
        if bytes.get(end) != Some(&dialect.delimiter) {
            return Some(Record { next: bytes.len().min(end + 1), breaks, fault });
        }
        at = end + 1;
    }
}

/// The delimiter or line ending after an unquoted field.
fn bare(dialect: &Dialect, bytes: &[u8], mut at: usize) -> Option<usize> {
    let escape = if dialect.escape == Escape::Backslash { b'\\' } else { dialect.newline };
    loop {
        at += memchr3(dialect.delimiter, dialect.newline, escape, bytes.get(at..)?)?;
        if bytes[at] == dialect.delimiter || bytes[at] == dialect.newline {
            return Some(at);
        }
        at += if bytes.get(at + 1) == Some(&dialect.newline) { 1 } else { 2 };
    }
}

/// Follows the field that the quote at `open` opens.
fn quoted(dialect: &Dialect, bytes: &[u8], open: usize, last: bool) -> Option<Quoted> {
    // A quote may close a field no further on than a record may reach.
    let reach = bytes.len().min(open + MAX_RECORD_BYTES);
    let mut at = open + 1;
    let close = loop {
        match bytes.get(at..reach).and_then(|rest| memchr(b'"', rest)) {
            Some(offset) if bytes.get(at + offset + 1) == Some(&b'"') => at += offset + 2,
            Some(offset) => break at + offset,
            None => return (last || reach < bytes.len()).then_some(Quoted::Unclosed),
        }
    };
    let after = close
        + 1
        + bytes[close + 1..].iter().take_while(|&&byte| is_padding(dialect, byte)).count();
    let breaks = count(dialect.newline, &bytes[open..close]);
    match bytes.get(after) {
        None => last.then_some(Quoted::Ends(after, breaks)),
        Some(&byte) if byte == dialect.delimiter || byte == dialect.newline => {
            Some(Quoted::Ends(after, breaks))
        }
        Some(_) if breaks > 0 => Some(Quoted::Unclosed),
        Some(_) => undoubled(dialect, bytes, open, close, last),
    }
}

/// Finds the end of a field whose first undoubled quote, at `close`, does not close it.
fn undoubled(
    dialect: &Dialect,
    bytes: &[u8],
    open: usize,
    close: usize,
    last: bool,
) -> Option<Quoted> {
    let (mut even, mut another_opened, mut previous) = (false, false, b'"');
    for at in open + 1..=bytes.len() {
        let byte = bytes.get(at).copied().or(last.then_some(dialect.newline))?;
        if at > close && (byte == dialect.delimiter || byte == dialect.newline) {
            if even || previous == b'"' && !another_opened {
                return Some(Quoted::Ends(at, 0));
            }
            if byte == dialect.newline {
                break;
            }
        }
        if byte == b'"' {
            even = !even;
            another_opened |= previous == dialect.delimiter;
        }
        if !is_padding(dialect, byte) {
            previous = byte;
        }
    }
    Some(Quoted::Unclosed)
}

/// Whether a byte may stand between a closing quote and the end of its field.
pub(super) fn is_padding(dialect: &Dialect, byte: u8) -> bool {
    matches!(byte, b' ' | b'\r' | END_OF_FILE)
        && byte != dialect.delimiter
        && byte != dialect.newline
}
