//! What can go wrong in reading, and where.

use std::{fmt, io};

use crate::{MAX_COLUMNS, MAX_DEPTH, MAX_RECORD_BYTES};

/// A [`Problem`] and its place.
#[derive(Debug)]
pub struct Error {
    /// The file, as the user would name it. Empty for a mistake in the options.
    pub file: String,
    /// The line, counted from 1.
    pub line: Option<u64>,
    /// What was found, and the next step.
    pub problem: Problem,
}

/// Why an input cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The system refused a read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// Compressed data ends early or fails its checksum.
    #[error("the {format} data is cut short or damaged ({cause}); fetch the file again")]
    Damaged {
        /// Such as `gzip` or `xlsx`.
        format: &'static str,
        /// What the decompressor said.
        cause: io::Error,
    },
    /// The file's size or modification time moved between opening it and reaching its end.
    #[error("the file changed while it was being read; try again when its writer has finished")]
    Changed,
    /// A record is longer than [`MAX_RECORD_BYTES`].
    #[error("a record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)]
    RecordTooLong,
    /// There are more than [`MAX_COLUMNS`] columns.
    #[error("there are more columns than the limit of {MAX_COLUMNS}")]
    TooManyColumns,
    /// Values are nested deeper than [`MAX_DEPTH`].
    #[error("values are nested deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    /// Text that must be UTF-8 is not.
    #[error(
        "the text is not valid {0}; name its encoding with --encoding, such as windows-1252, \
         windows-1251 or utf-16le"
    )]
    Encoding(&'static str),
    /// A column that was asked for is not there.
    #[error("no column {wanted:?}{}", list_columns(wanted, found))]
    UnknownColumn {
        /// The reference, as given.
        wanted: String,
        /// The columns that are there.
        found: Vec<String>,
    },
    /// Any other fault in the data or the options. The text says what to do.
    #[error("{0}")]
    Invalid(String),
}

impl Problem {
    /// Places the problem in a file.
    pub fn at(self, file: impl Into<String>, line: Option<u64>) -> Error {
        Error { file: file.into(), line, problem: self }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        problem.at("", None)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => write!(out, "{}", self.problem),
            (file, None) => write!(out, "{file}: {}", self.problem),
            (file, Some(line)) => write!(out, "{file}:{line}: {}", self.problem),
        }
    }
}

impl std::error::Error for Error {}

/// The rest of the message for an unknown column: the nearest name, then the first names found.
fn list_columns(wanted: &str, found: &[String]) -> String {
    const SHOWN: usize = 60;
    const SHOWN_CHARS: usize = 80;
    if found.is_empty() {
        return "; no columns were found".into();
    }
    let names: Vec<String> =
        found.iter().map(|name| name.chars().take(SHOWN_CHARS).collect()).collect();
    let wanted = wanted.trim().to_lowercase();
    let scored =
        names.iter().map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name));
    let nearest =
        scored.rev().filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0));
    let mut text = match nearest {
        Some((_, name)) => format!("; did you mean {name:?}? The columns are "),
        None => "; the columns are ".into(),
    };
    let shown = names.iter().take(SHOWN).map(|name| name.replace(char::is_control, " "));
    text += &shown.collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN {
        text += &format!(" and {} more", names.len() - SHOWN);
    }
    if names.iter().any(|name| name.parse::<u64>().is_ok()) {
        text += ". If the file has no header, give positions, --columns or --layout";
    }
    text
}
