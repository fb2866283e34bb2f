//! Delimited text: CSV and its relatives.
//!
//! [`record`] is the definition: it reads one record a byte at a time, however irregular its
//! quotes. [`vector`] reads 64 bytes at a time for as long as each line is plainly one record, and
//! hands any other record to it. The cutter and the parser both work that way, so they agree.

mod cutter;
mod fields;
mod header;
mod open;
mod record;
mod sample;
mod table;
mod vector;

use serde::Deserialize;

pub(crate) use open::open;
pub(crate) use vector::Index;

/// How a file writes its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The byte between fields.
    pub delimiter: u8,
    /// A field may be put in double quotes, inside which a quote is doubled.
    pub quotes: bool,
    /// How an unquoted field holds the delimiter.
    pub escape: Escape,
    /// The byte that ends a line: LF, with any CRs before it, or CR.
    pub newline: u8,
    /// A line that begins with `#` may be a comment.
    pub comments: bool,
    /// A space after the delimiter belongs to it, and not to the value.
    pub spaced: bool,
}

/// How a dialect without quotes writes its delimiter inside a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Escape {
    /// It cannot.
    #[default]
    None,
    /// A backslash before the delimiter, and before a backslash: `\,` and `\\`.
    Backslash,
    /// A percent sign and the delimiter's code: `%7C`.
    Percent,
    /// `\x` and the delimiter's code: `\x7c`.
    Hex,
}

/// Where the first `count` fields of a record end.
pub(crate) fn end_of_fields(dialect: &Dialect, record: &[u8], count: usize) -> usize {
    let mut ends = Vec::new();
    record::read(dialect, record, 0, true, &mut ends);
    count.checked_sub(1).and_then(|last| ends.get(last)).map_or(record.len(), |&end| end as usize)
}

impl Dialect {
    /// CSV as RFC 4180 has it.
    pub const CSV: Self = Self {
        delimiter: b',',
        quotes: true,
        escape: Escape::None,
        newline: b'\n',
        comments: false,
        spaced: false,
    };

    /// Whether a byte can be a delimiter.
    pub fn can_delimit(byte: u8) -> bool {
        byte.is_ascii() && !b"\0\n\r\x1a\"\\".contains(&byte)
    }

    /// Whether a line is a comment wherever it stands: its `#`s end it, or have a space after them.
    /// One that is indented needs the space.
    pub(crate) fn is_comment(&self, line: &[u8]) -> bool {
        let indent =
            line.iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter).count();
        let after_marks = || line.iter().find(|&&byte| byte != b'#');
        self.comments
            && (line[indent..].starts_with(b"# ")
                || line.starts_with(b"#")
                    && after_marks().is_none_or(|byte| b" \r\n".contains(byte)))
    }

    /// Whether a line may be a comment. Below the header, one such as `#N/A,1` is data if it has a
    /// full row's fields.
    pub(crate) fn may_be_comment(&self, line: &[u8]) -> bool {
        self.comments && line.starts_with(b"#") || self.is_comment(line)
    }

    /// The byte that begins an escape.
    pub(crate) fn escape_byte(&self) -> Option<u8> {
        match self.escape {
            Escape::None => None,
            Escape::Backslash | Escape::Hex => Some(b'\\'),
            Escape::Percent => Some(b'%'),
        }
    }
}
