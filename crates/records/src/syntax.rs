//! The seam between the reader and each format: a [`Cutter`] and a [`Parser`].
//!
//! The reader owns files, buffers, threads and limits. A format looks at the head of a stream and
//! gives a [`Syntax`]. Its cutter then sees the stream in order, on one thread at a time, so it
//! should do as little as it can. Its parser sees each chunk alone, on any thread.

use std::ops::Range;

use crate::columns::Columns;
use crate::rows::Rows;
use crate::{Framing, Problem};

/// Finds where records end.
pub(crate) trait Cutter: Send {
    /// Takes whole records from the start of `bytes`. What it leaves comes again, with more.
    ///
    /// `last` says that no more will come, and then it must take something.
    fn cut(&mut self, bytes: &[u8], last: bool) -> Result<Cut, Flaw>;
}

/// Whole records at the start of some bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cut {
    /// Their length; 0 asks for more bytes.
    pub(crate) len: usize,
    /// How far they advance the line number.
    pub(crate) lines: u64,
    /// Set if this byte ends every record and occurs nowhere else, so each line parses alone.
    pub(crate) line_end: Option<u8>,
}

/// Splits records into cells.
pub(crate) trait Parser: Send + Sync {
    /// Adds the records in `chunk[part]`, of which the first is on `line`.
    ///
    /// `part` is the whole chunk, or whole lines of it if the cut had a `line_end`.
    fn parse(
        &self,
        chunk: &[u8],
        part: Range<usize>,
        line: u64,
        rows: &mut Rows,
    ) -> Result<(), Flaw>;

    /// Whether it delivers less when [`Rows::narrow`] is set. It must then take any whole records as `part`.
    fn narrows(&self) -> bool {
        false
    }

    /// Whether each cell in `chunk` that contains `literal` has those same bytes in the chunk.
    fn is_verbatim(&self, _chunk: &[u8], _literal: &[u8]) -> bool {
        false
    }
}

/// A problem at an offset in the bytes that were given. The reader turns the offset into a line.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub(crate) offset: usize,
    pub(crate) problem: Problem,
}

impl Problem {
    pub(crate) fn at_offset(self, offset: usize) -> Flaw {
        Flaw { offset, problem: self }
    }
}

/// How to read one stream.
pub(crate) struct Syntax {
    pub(crate) cutter: Box<dyn Cutter>,
    pub(crate) parser: Box<dyn Parser>,
    /// The columns that are known before any record is parsed.
    pub(crate) columns: Columns,
    pub(crate) framing: Framing,
    /// The byte that is counted to turn an offset into a line.
    pub(crate) newline: u8,
    /// How many bytes of the head come before the first record.
    pub(crate) start: usize,
    /// The header rows among those bytes.
    pub(crate) header: Vec<Range<usize>>,
}

/// The start of a stream, after any byte order mark.
#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    pub(crate) bytes: &'a [u8],
    /// These are all of its bytes.
    pub(crate) whole: bool,
    /// The encoding from which they were turned into UTF-8, if they were.
    pub(crate) decoded_from: Option<&'static encoding_rs::Encoding>,
}
