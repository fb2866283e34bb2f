//! Whole records as raw bytes, and the step that splits them.

use std::sync::Arc;

use memchr::{memchr, memmem, memrchr};

use crate::lines::count;
use crate::rows::Rows;
use crate::syntax::{Cut, Flaw};
use crate::{Batch, Error, Framing, MAX_RECORD_BYTES, Problem, Shape};

/// One file, or one member of an archive.
pub(crate) struct Document {
    pub(crate) name: String,
    pub(crate) shape: Arc<Shape>,
}

impl Document {
    /// The line of the first chunk.
    pub(crate) fn first_line(&self) -> u64 {
        1 + count(self.shape.newline, &self.shape.preamble)
    }
}

/// Where a chunk is in its input, and in the buffer that holds it.
pub(crate) struct Place {
    pub(crate) document: Arc<Document>,
    pub(crate) start: usize,
    pub(crate) cut: Cut,
    pub(crate) line: u64,
    pub(crate) progress: u64,
}

/// Raw bytes that begin and end on record boundaries.
///
/// A file's [preamble](Shape::preamble) and its chunks, in order, are exactly its bytes.
pub struct Chunk<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) place: &'a Place,
    pub(crate) rows: &'a mut Rows,
    pub(crate) input: usize,
    pub(crate) sequence: u64,
}

impl<'a> Chunk<'a> {
    /// The bytes.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The line on which the chunk begins, counted from 1.
    pub fn line(&self) -> u64 {
        self.place.line
    }

    /// How the file is written. Members of one archive may differ.
    pub fn shape(&self) -> &'a Shape {
        &self.place.document.shape
    }

    /// The file's name for messages: the input's, and the member's if it is an archive.
    pub fn file(&self) -> &'a str {
        &self.place.document.name
    }

    /// How many bytes of the input, as stored, this chunk accounts for.
    pub fn progress(&self) -> u64 {
        self.place.progress
    }

    /// Lets the next splitting leave out columns that were not requested, even if all were asked for.
    pub fn set_narrow(&mut self, narrow: bool) {
        self.rows.narrow = narrow;
    }

    /// Leaves only these of the rows that were last split, each with all that was asked for.
    pub fn keep_whole(&mut self, rows: &[u32]) -> Result<Batch<'_>, Error> {
        let (bytes, shape) = (self.bytes, self.shape());
        let kept = Vec::from_iter(rows.iter().map(|&row| self.rows.entries[row as usize]));
        if !std::mem::take(&mut self.rows.narrow) || !shape.parser.narrows() {
            self.rows.entries = kept;
            return self.finish(Ok(()));
        }
        self.rows.reset(&shape.columns);
        let after = |end: u32| {
            memchr(shape.newline, &bytes[end as usize..])
                .map_or(bytes.len(), |at| end as usize + at + 1)
        };
        let parsed = kept.chunk_by(|a, b| a.end + 1 == b.start).try_for_each(|run| {
            shape.parser.parse(
                bytes,
                run[0].start as usize..after(run[run.len() - 1].end),
                run[0].line,
                self.rows,
            )
        });
        self.finish(parsed)
    }

    /// Splits every record.
    pub fn parse(&mut self) -> Result<Batch<'_>, Error> {
        let shape = self.shape();
        self.rows.reset(&shape.columns);
        let parsed = shape.parser.parse(self.bytes, 0..self.bytes.len(), self.line(), self.rows);
        self.finish(parsed)
    }

    /// Whether each cell here that contains `literal` has those same bytes in the chunk. It does
    /// not where an escape could spell them.
    pub fn is_verbatim(&self, literal: &[u8]) -> bool {
        self.shape().parser.is_verbatim(self.bytes, literal)
    }

    /// Splits the records in which `search` finds something, and perhaps others.
    ///
    /// `search` is given the rest of the chunk, and returns the offset of any byte of its first
    /// match. Ask [`is_verbatim`](Self::is_verbatim) first.
    pub fn parse_holding(
        &mut self,
        mut search: impl FnMut(&[u8]) -> Option<usize>,
    ) -> Result<Batch<'_>, Error> {
        /// With hits closer than this, splitting all that is left is quicker than hopping.
        const DENSE_BYTES: usize = 400;
        let Some(line_end) = self.place.cut.line_end else { return self.parse() };
        let (bytes, shape) = (self.bytes, self.shape());
        self.rows.reset(&shape.columns);
        let (mut done, mut counted, mut line, mut hits) = (0, 0, self.line(), 0);
        let mut parsed = Ok(());
        while parsed.is_ok() && done < bytes.len() {
            let Some(hit) = search(&bytes[done..]).map(|offset| done + offset) else { break };
            let start = memrchr(line_end, &bytes[done..hit]).map_or(done, |at| done + at + 1);
            hits += 1;
            let dense = hits > 32 && hit < hits * DENSE_BYTES;
            let end = memchr(line_end, &bytes[hit..]).filter(|_| !dense);
            done = end.map_or(bytes.len(), |at| hit + at + 1);
            line += count(line_end, &bytes[counted..start]);
            counted = start;
            parsed = shape.parser.parse(bytes, start..done, line, self.rows);
        }
        self.finish(parsed)
    }

    fn finish(&self, parsed: Result<(), Flaw>) -> Result<Batch<'_>, Error> {
        let (shape, file) = (self.shape(), self.file());
        if let Err(Flaw { offset, problem }) = parsed {
            let before = &self.bytes[..offset.min(self.bytes.len())];
            return Err(problem.at(file, Some(self.line() + count(shape.newline, before))));
        }
        let batch = Batch {
            bytes: self.bytes,
            rows: self.rows,
            shape,
            file,
            input: self.input,
            sequence: self.sequence,
            progress: self.progress(),
        };
        if self.bytes.len() > MAX_RECORD_BYTES
            && let Some(row) = batch.rows().find(|row| row.raw().len() > MAX_RECORD_BYTES)
        {
            return Err(Problem::RecordTooLong.at(file, Some(row.line())));
        }
        if shape.must_be_text {
            check_text(&batch)?;
        }
        Ok(batch)
    }
}

/// Refuses cells that would be stored garbled. Bytes outside the delivered cells do not matter.
fn check_text(batch: &Batch) -> Result<(), Error> {
    // A decoder puts U+FFFD where the bytes do not fit its encoding.
    let is_clean = |bytes: &[u8]| match batch.shape.decoded_from {
        Some(_) => memmem::find(bytes, "\u{fffd}".as_bytes()).is_none(),
        None => simdutf8::basic::from_utf8(bytes).is_ok(),
    };
    // Fixed-width fields can cut a character of a valid line in two.
    let whole_characters = !matches!(batch.shape.framing, Framing::Fixed { .. });
    if whole_characters && is_clean(batch.bytes) || batch.bytes.is_ascii() {
        return Ok(());
    }
    let is_text = |bytes: &[u8]| is_clean(bytes) && simdutf8::basic::from_utf8(bytes).is_ok();
    match batch.rows().find(|row| !row.cells().all(|(_, cell)| is_text(cell.text))) {
        Some(row) => {
            let encoding = batch.shape.decoded_from().unwrap_or("UTF-8");
            Err(Problem::Encoding(encoding).at(batch.file, Some(row.line())))
        }
        None => Ok(()),
    }
}
