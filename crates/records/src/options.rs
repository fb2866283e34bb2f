//! What the user says about the files, and what the caller needs from them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::InputFormat;
use crate::time::{DateOrder, TimeReader, Zone};

/// The user's input options. The default reads any usual file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The format, instead of the one that the content suggests.
    pub input_format: Option<InputFormat>,
    /// The name of a built-in layout, or the path of a layout file.
    pub layout: Option<String>,
    /// The separator, instead of the one that the first rows suggest.
    pub delimiter: Option<u8>,
    /// The label of an encoding, such as `windows-1252`. A byte order mark overrides it.
    pub encoding: Option<String>,
    /// The sheet of a workbook, by name or 1-based position.
    pub sheet: Option<String>,
    /// The element or member that holds one record in XML or JSON.
    pub record: Option<String>,
    /// In folders, read only the files that match one of these patterns.
    pub glob: Vec<String>,
    /// Renames: the new name, and a reference to the column that takes it.
    pub map: Vec<(String, String)>,
    /// Whether the first row is a header.
    pub header: Option<bool>,
    /// Names for the columns of a file that has no header.
    pub columns: Vec<String>,
    /// The zone of times that name none, instead of UTC.
    pub zone: Option<Zone>,
    /// The order of day and month in slashed dates.
    pub date_order: Option<DateOrder>,
}

impl Options {
    /// A reader of the files' times.
    pub fn times(&self) -> TimeReader {
        TimeReader::new(&self.zone.clone().unwrap_or_default(), self.date_order)
    }

    /// One that gives both meanings of a date, whichever order was stated.
    pub fn times_in_either_order(&self) -> TimeReader {
        TimeReader::new(&self.zone.clone().unwrap_or_default(), None)
    }
}

/// Tells whether a row's key reads, given the row's text in each of [`Request::columns`].
pub type KeyTest = Arc<dyn Fn(&[&[u8]]) -> bool + Send + Sync>;

/// What the caller needs from each file.
#[derive(Clone, Default)]
pub struct Request {
    /// References to the columns needed. They also find the header row and XML's record element.
    pub columns: Vec<String>,
    /// References to columns that are delivered if they are there. They are numbered after
    /// `columns`, and play no part in finding anything.
    pub also: Vec<String>,
    /// Deliver every other column too. Without it, other columns cost nothing and look absent.
    pub all: bool,
    /// A file may lack a requested column. Otherwise a header that lacks one is an error.
    pub optional: bool,
    /// The values will be stored, so text that is not UTF-8 is an error, and so is an unclosed
    /// quote. Otherwise bytes pass through, and an unclosed quote makes one faulty row.
    pub text: bool,
    /// The bytes will be written back, so an ASCII-compatible `--encoding` is not decoded.
    pub raw: bool,
    /// Settles whether row 1 is data, when every column is given by position.
    pub is_key: Option<KeyTest>,
}

/// Reads a delimiter as users give it: the character, or its name.
pub fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match (text.to_ascii_lowercase().as_str(), text.as_bytes()) {
        ("tab" | r"\t", _) => Ok(b'\t'),
        ("comma", _) => Ok(b','),
        ("semicolon", _) => Ok(b';'),
        ("pipe", _) => Ok(b'|'),
        ("space", _) => Ok(b' '),
        (_, &[byte]) if crate::Dialect::can_delimit(byte) => Ok(byte),
        _ => Err(
            "expected `tab`, or one ASCII character other than a quote, a backslash or a line break",
        ),
    }
}

/// Reads `NAME=COL`, as one of [`Options::map`].
pub fn parse_rename(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, column)) if !name.trim().is_empty() && !column.trim().is_empty() => {
            Ok((name.trim().into(), column.into()))
        }
        _ => Err("expected the new name, `=` and the column, such as called=dst"),
    }
}
