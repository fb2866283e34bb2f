//! How one file is written: what opening it found out.

use std::ops::Range;

use encoding_rs::Encoding;
use serde::Deserialize;

use crate::columns::Columns;
use crate::syntax::Parser;
use crate::{Dialect, InputFormat};

/// A file's format, header and columns.
pub struct Shape {
    pub(crate) format: InputFormat,
    pub(crate) framing: Framing,
    pub(crate) columns: Columns,
    pub(crate) parser: Box<dyn Parser>,
    pub(crate) preamble: Vec<u8>,
    pub(crate) header: Vec<Range<usize>>,
    pub(crate) decoded_from: Option<&'static Encoding>,
    pub(crate) newline: u8,
    pub(crate) must_be_text: bool,
}

/// How fields are set apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Framing {
    /// By a separator.
    Delimited {
        /// The separator, quoting and line ending.
        dialect: Dialect,
        /// The number of fields in a full row: the header's, or else the widest first row's.
        width: usize,
        /// How many of the first columns move with the record's type. After them, column
        /// `moving + n` is field `n` of every row. It is 0 except under such a layout.
        moving: usize,
    },
    /// By position in the line.
    Fixed {
        /// For each column.
        paddings: Vec<Padding>,
        /// Widths are in characters of UTF-8, and not in bytes.
        counts_characters: bool,
    },
    /// By the format's own structure.
    Structured,
}

/// How a short value fills a fixed-width field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Padding {
    /// The side on which the value stands.
    pub align: Align,
    /// The byte that fills the rest.
    pub fill: u8,
}

/// A side of a fixed-width field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Align {
    /// The value comes first.
    #[default]
    Left,
    /// The padding comes first.
    Right,
}

impl Shape {
    /// The format, inside any compression.
    pub fn format(&self) -> InputFormat {
        self.format
    }

    /// How fields are set apart.
    pub fn framing(&self) -> &Framing {
        &self.framing
    }

    /// The columns that are known before any record is read.
    pub fn columns(&self) -> &[String] {
        self.columns.names()
    }

    /// Where each requested column is among [`columns`](Self::columns).
    pub fn requested(&self) -> &[Option<usize>] {
        self.columns.requested()
    }

    /// Every byte before the first chunk: a byte order mark, titles, comments and the header.
    pub fn preamble(&self) -> &[u8] {
        &self.preamble
    }

    /// Where the header rows are in the preamble, without line endings. The first holds the
    /// names; a layout may declare more, such as a row of types. Empty if there is no header.
    pub fn header(&self) -> &[Range<usize>] {
        &self.header
    }

    /// The encoding from which the bytes were turned into UTF-8, if they were.
    pub fn decoded_from(&self) -> Option<&'static str> {
        self.decoded_from.map(Encoding::name)
    }
}
