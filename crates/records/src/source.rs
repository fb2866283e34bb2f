//! An open input, from which several threads take chunks.
//!
//! Threads read blocks of a plain file at the same time, each into its own buffer. They then take
//! turns, in the order of their blocks, to put the previous block's unfinished record in front and
//! cut off their own. Only that cut is serial. A stream is read during the turn as well, so one
//! thread decompresses while the others parse.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::chunk::{Document, Place};
use crate::limits::GIVE_UP_BYTES;
use crate::lines::count;
use crate::open::{self, Opened};
use crate::syntax::Cutter;
use crate::unpack::{self, Body, Contents, Origin, Section};
use crate::{Compression, Error, Input, Problem, Reader, Shape};

/// Room before a block for the end of the previous one.
const HEADROOM_BYTES: usize = 4096;

/// An input that has been opened, and whose header has been read.
pub struct Source<'a> {
    reader: &'a Reader,
    input: &'a Input,
    index: usize,
    origin: Origin,
    compression: Option<Compression>,
    first: Arc<Document>,
    blocks: Option<Blocks>,
    state: Mutex<State>,
    turn: Condvar,
}

/// A file that is read at offsets.
struct Blocks {
    file: Arc<File>,
    start: u64,
    len: u64,
    claimed: AtomicU64,
}

struct State {
    contents: Contents,
    document: Arc<Document>,
    stream: Option<Box<dyn Read + Send>>,
    cutter: Box<dyn Cutter>,
    /// Bytes that are read and not yet in a chunk.
    carry: Vec<u8>,
    /// The cutter found no record, and is not asked again below this many bytes.
    retry_at: usize,
    line: u64,
    next_block: u64,
    waiting: usize,
    sequence: u64,
    reported: u64,
    finished: bool,
}

impl<'a> Source<'a> {
    pub(crate) fn open(reader: &'a Reader, input: &'a Input, index: usize) -> Result<Self, Error> {
        let (origin, mut contents) = unpack::input(input)?;
        let item = contents.next()?.unwrap_or_else(|| unpack::Item::empty(input.name()));
        let Opened { document, cutter, body } = open::item(reader, item)?;
        let (blocks, stream) = match body {
            Body::File(Section { file, start, end: len, .. }) => {
                (Some(Blocks { file, start, len, claimed: AtomicU64::new(0) }), None)
            }
            Body::Stream(stream) => (None, Some(stream)),
        };
        let compression = contents.compression();
        let state = State {
            contents,
            line: document.first_line(),
            document: document.clone(),
            stream,
            cutter,
            carry: Vec::new(),
            retry_at: 0,
            next_block: 0,
            waiting: 0,
            sequence: 0,
            reported: 0,
            finished: false,
        };
        let (state, turn) = (Mutex::new(state), Condvar::new());
        Ok(Self { reader, input, index, origin, compression, first: document, blocks, state, turn })
    }

    /// The input.
    pub fn input(&self) -> &'a Input {
        self.input
    }

    /// Its place among the inputs.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How it is written; for an archive, how its first member is.
    pub fn shape(&self) -> &Shape {
        &self.first.shape
    }

    /// What it is packed in. Of several layers, this is the archive or else the outermost.
    pub fn compression(&self) -> Option<Compression> {
        self.compression
    }

    /// The file's metadata when it was opened. `None` for a stream or a pipe.
    pub fn metadata(&self) -> Option<&Metadata> {
        self.origin.metadata()
    }

    /// Reads the next chunk into `buffer`. The number orders chunks, errors and the end.
    pub(crate) fn next(&self, buffer: &mut Vec<u8>) -> (u64, Result<Option<Place>, Error>) {
        let size = self.reader.chunk_bytes;
        if buffer.len() < HEADROOM_BYTES + size {
            buffer.resize(HEADROOM_BYTES + size, 0);
        }
        loop {
            let block = &mut buffer[HEADROOM_BYTES..HEADROOM_BYTES + size];
            let (mut state, read) = match &self.blocks {
                Some(blocks) => self.read_block(blocks, block),
                None => self.read_stream(block),
            };
            let result = match read {
                _ if state.finished => Ok(None),
                Ok((len, last)) => self.cut(&mut state, buffer, len, last),
                Err(problem) => Err(state.fail(problem)),
            };
            if matches!(result, Ok(None)) && !state.finished {
                continue;
            }
            state.finished |= result.is_err();
            state.sequence += 1;
            // Damage in a file that has changed is only a sign of the change.
            let changed = !matches!(result, Ok(Some(_))) && self.origin.has_changed();
            let result =
                if changed { Err(Problem::Changed.at(self.input.name(), None)) } else { result };
            return (state.sequence - 1, result);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads a block, then waits for its turn. Gives its length, and whether it is the last.
    fn read_block(
        &self,
        blocks: &Blocks,
        block: &mut [u8],
    ) -> (MutexGuard<'_, State>, Result<(usize, bool), Problem>) {
        let number = blocks.claimed.fetch_add(1, Ordering::Relaxed);
        let offset = blocks.start + number * block.len() as u64;
        let left = blocks.len.saturating_sub(offset);
        let len = left.min(block.len() as u64) as usize;
        let read = blocks.file.read_exact_at(&mut block[..len], offset);
        let mut state = self.lock();
        while state.next_block != number {
            state.waiting += 1;
            state = self.turn.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
        state.next_block += 1;
        if state.waiting > 0 {
            self.turn.notify_all();
        }
        (state, read.map(|()| (len, left == len as u64)).map_err(Problem::Io))
    }

    fn read_stream(
        &self,
        block: &mut [u8],
    ) -> (MutexGuard<'_, State>, Result<(usize, bool), Problem>) {
        let mut state = self.lock();
        let mut len = 0;
        while len < block.len() && !state.finished {
            let Some(stream) = &mut state.stream else { break };
            match stream.read(&mut block[len..]) {
                Ok(0) => state.stream = None,
                Ok(more) => len += more,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    state.carry.extend(&block[..len]);
                    return (state, Err(unpack::problem(error)));
                }
            }
        }
        let last = state.stream.is_none();
        (state, Ok((len, last)))
    }

    /// Joins the carry to the block and takes whole records. `None` if there is none yet.
    fn cut(
        &self,
        state: &mut State,
        buffer: &mut Vec<u8>,
        len: usize,
        last: bool,
    ) -> Result<Option<Place>, Error> {
        let (carried, block) = (state.carry.len(), HEADROOM_BYTES..HEADROOM_BYTES + len);
        if last && carried + len == 0 {
            return state.advance(self.reader).map(|()| None);
        }
        if !last && carried + len < state.retry_at {
            state.carry.extend(&buffer[block]);
            return Ok(None);
        }
        let start = HEADROOM_BYTES.saturating_sub(carried);
        if carried > HEADROOM_BYTES {
            buffer.resize(buffer.len().max(carried + len), 0);
            buffer.copy_within(block, carried);
        }
        buffer[start..start + carried].copy_from_slice(&state.carry);
        let bytes = &buffer[start..start + carried + len];
        state.carry.clear();
        let cut = state.cutter.cut(bytes, last).map_err(|flaw| {
            state.carry.extend(&bytes[..flaw.offset.min(bytes.len())]);
            state.fail(flaw.problem)
        })?;
        if cut.len == 0 {
            if last {
                return Err(state.fail(Problem::Invalid("the last record is cut short".into())));
            }
            if bytes.len() > GIVE_UP_BYTES {
                return Err(state.fail(Problem::RecordTooLong));
            }
            // Doubling keeps the work on a long record in step with its length.
            state.retry_at = (2 * bytes.len()).min(GIVE_UP_BYTES + 1);
            state.carry.extend(bytes);
            return Ok(None);
        }
        state.retry_at = 0;
        state.carry.extend(&bytes[cut.len..]);
        let consumed = match &self.blocks {
            Some(blocks) => {
                blocks.len.min(blocks.start + state.next_block * self.reader.chunk_bytes as u64)
            }
            None => self.origin.consumed(),
        };
        let progress = consumed.saturating_sub(state.reported);
        let place =
            Place { document: state.document.clone(), start, cut, line: state.line, progress };
        state.reported += progress;
        state.line += cut.lines;
        Ok(Some(place))
    }
}

impl State {
    /// Places a problem at the end of the carry.
    fn fail(&self, problem: Problem) -> Error {
        let line = self.line + count(self.document.shape.newline, &self.carry);
        problem.at(&self.document.name, Some(line))
    }

    /// Moves to an archive's next member, or finishes.
    fn advance(&mut self, reader: &Reader) -> Result<(), Error> {
        match self.contents.next()?.map(|item| open::item(reader, item)).transpose()? {
            Some(Opened { document, cutter, body }) => {
                self.line = document.first_line();
                (self.document, self.cutter, self.stream) =
                    (document, cutter, Some(body.into_stream()));
            }
            None => self.finished = true,
        }
        Ok(())
    }
}
