//! Takes an input out of its gzip, zstd and zip wrappers, as streams that are never held whole.

mod zip;

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::MultiGzDecoder;

use self::zip::Archive;
use crate::input::Stream;
use crate::lines::count;
use crate::{Compression, Error, Input, Problem};

/// Enough to tell a format and find a header in nearly every file.
const HEAD_BYTES: usize = 32 << 10;
const PACKED_BUFFER_BYTES: usize = 128 << 10;
/// An archive can be made to contain itself.
const MAX_WRAPPERS: usize = 4;

/// The file behind an input, and how much of it has been read.
pub(crate) struct Origin {
    file: Option<(Arc<File>, Metadata)>,
    consumed: Arc<AtomicU64>,
}

/// Bytes that are still to be read.
pub(crate) enum Body {
    File(Section),
    Stream(Stream),
}

/// Part of a file, read at offsets so that several can share it.
pub(crate) struct Section {
    pub(crate) file: Arc<File>,
    pub(crate) start: u64,
    pub(crate) end: u64,
    consumed: Arc<AtomicU64>,
}

/// One unpacked file: its first bytes, and the rest.
pub(crate) struct Item {
    pub(crate) name: String,
    pub(crate) head: Vec<u8>,
    /// `None` if the head is all of it.
    pub(crate) rest: Option<Body>,
}

/// The files in one input: itself, or an archive's members.
pub(crate) struct Contents {
    first: Option<(String, Body)>,
    archives: Vec<Archive>,
    compression: Option<Compression>,
}

pub(crate) fn input(input: &Input) -> Result<(Origin, Contents), Error> {
    let mut origin = Origin { file: None, consumed: Arc::default() };
    let body = origin.open(input).map_err(|problem| problem.at(input.name(), None))?;
    Ok((
        origin,
        Contents { first: Some((input.name(), body)), archives: Vec::new(), compression: None },
    ))
}

/// Recovers the [`Problem`] that a decompressor's error stands for.
pub(crate) fn problem(error: io::Error) -> Problem {
    error.downcast().unwrap_or_else(Problem::Io)
}

impl Origin {
    fn open(&mut self, input: &Input) -> Result<Body, Problem> {
        let consumed = self.consumed.clone();
        if let Some(stream) = input.take_stream() {
            return Ok(Body::Stream(Box::new(Counted { stream: stream?, consumed })));
        }
        let file = File::open(&input.path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(Body::Stream(Box::new(Counted { stream: Box::new(file), consumed })));
        }
        let (file, end) = (Arc::new(file), metadata.len());
        self.file = Some((file.clone(), metadata));
        Ok(Body::File(Section { file, start: 0, end, consumed }))
    }

    pub(crate) fn metadata(&self) -> Option<&Metadata> {
        self.file.as_ref().map(|(_, metadata)| metadata)
    }

    pub(crate) fn consumed(&self) -> u64 {
        self.consumed.load(Ordering::Relaxed).min(self.metadata().map_or(u64::MAX, Metadata::len))
    }

    pub(crate) fn has_changed(&self) -> bool {
        let Some((file, then)) = &self.file else { return false };
        !file
            .metadata()
            .is_ok_and(|now| now.len() == then.len() && now.modified().ok() == then.modified().ok())
    }
}

impl Contents {
    pub(crate) fn compression(&self) -> Option<Compression> {
        self.compression
    }

    /// The next file that is not itself a wrapper.
    pub(crate) fn next(&mut self) -> Result<Option<Item>, Error> {
        loop {
            let (name, body, wrappers) = match (self.first.take(), self.archives.last_mut()) {
                (Some((name, body)), _) => (name, body, 0),
                (None, Some(archive)) => match archive.next_member()? {
                    Some((name, stream)) => (name, Body::Stream(stream), archive.wrappers),
                    None => {
                        self.archives.pop();
                        continue;
                    }
                },
                (None, None) => return Ok(None),
            };
            if let Some(item) = self.unwrap(Item::new(name, body)?, wrappers)? {
                return Ok(Some(item));
            }
        }
    }

    /// Decompresses an item. An archive is stacked instead, and gives `None`.
    fn unwrap(&mut self, item: Item, wrappers: usize) -> Result<Option<Item>, Error> {
        let Some(compression) = Compression::of(&item.head) else { return Ok(Some(item)) };
        let name = item.name.clone();
        let place = |problem: Problem| problem.at(&name, None);
        if wrappers == MAX_WRAPPERS {
            let problem = format!(
                "it is packed more than the limit of {MAX_WRAPPERS} times; unpack it first"
            );
            return Err(place(Problem::Invalid(problem)));
        }
        if compression == Compression::Zip {
            let whole = item.into_section().map_err(place)?;
            let archive = Archive::open(name.clone(), whole, wrappers + 1).map_err(place)?;
            if archive.directory.index_for_name("xl/workbook.xml").is_some() {
                return Item::new(name, Body::File(archive.whole)).map(Some);
            }
            self.compression = Some(compression);
            self.archives.push(archive);
            return Ok(None);
        }
        self.compression.get_or_insert(compression);
        let packed = BufReader::with_capacity(PACKED_BUFFER_BYTES, item.into_body(0).into_stream());
        let stream: Stream = match compression {
            Compression::Gzip => Box::new(MultiGzDecoder::new(packed)),
            _ => Box::new(zstd::Decoder::with_buffer(packed).map_err(|error| place(error.into()))?),
        };
        let stream = Box::new(Unpacked { stream, format: compression.name() });
        self.unwrap(Item::new(name, Body::Stream(stream))?, wrappers + 1)
    }
}

impl Item {
    pub(crate) fn new(name: String, body: Body) -> Result<Self, Error> {
        let mut item = Self { name, head: Vec::new(), rest: Some(body) };
        item.read_up_to(HEAD_BYTES).map(|()| item)
    }

    pub(crate) fn empty(name: String) -> Self {
        Self { name, head: Vec::new(), rest: None }
    }

    /// Lengthens the head to `len` bytes, or to all that there are.
    pub(crate) fn read_up_to(&mut self, len: usize) -> Result<(), Error> {
        let (had, wanted) = (self.head.len(), len.saturating_sub(self.head.len()));
        let ended = match &mut self.rest {
            None => return Ok(()),
            Some(Body::File(section)) => {
                self.head
                    .resize(had + (section.end - section.start).min(wanted as u64) as usize, 0);
                section.read_exact(&mut self.head[had..]).map(|()| section.start == section.end)
            }
            Some(Body::Stream(stream)) => {
                self.head.reserve(wanted);
                stream.take(wanted as u64).read_to_end(&mut self.head).map(|read| read < wanted)
            }
        };
        if ended
            .map_err(|error| problem(error).at(&self.name, Some(1 + count(b'\n', &self.head))))?
        {
            self.rest = None;
        }
        Ok(())
    }

    /// Everything from offset `start` of the head.
    pub(crate) fn into_body(self, start: usize) -> Body {
        let unread = (self.head.len() - start) as u64;
        let mut head = Cursor::new(self.head);
        head.set_position(start as u64);
        match self.rest {
            None => Body::Stream(Box::new(head)),
            Some(Body::Stream(rest)) => Body::Stream(Box::new(head.chain(rest))),
            Some(Body::File(rest)) => Body::File(Section { start: rest.start - unread, ..rest }),
        }
    }

    /// The whole item as a file, for formats that are read from their end. A stream is copied to
    /// a private file with no name.
    fn into_section(self) -> Result<Section, Problem> {
        match self.into_body(0) {
            Body::File(section) => Ok(section),
            Body::Stream(mut stream) => {
                let mut file = tempfile::tempfile()?;
                let end = io::copy(&mut stream, &mut file).map_err(problem)?;
                Ok(Section { file: Arc::new(file), start: 0, end, consumed: Arc::default() })
            }
        }
    }

    pub(crate) fn into_file(self) -> Result<File, Problem> {
        let section = self.into_section()?;
        section.consumed.fetch_add(section.end, Ordering::Relaxed);
        let mut file = section.file.try_clone()?;
        file.rewind()?;
        Ok(file)
    }
}

impl Body {
    pub(crate) fn into_stream(self) -> Stream {
        match self {
            Self::File(section) => Box::new(section),
            Self::Stream(stream) => stream,
        }
    }
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.end - self.start).min(buffer.len() as u64) as usize;
        if len == 0 {
            return Ok(0);
        }
        let read = self.file.read_at(&mut buffer[..len], self.start)?;
        self.start += read as u64;
        self.consumed.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

/// Counts the bytes of a stream, for progress.
struct Counted {
    stream: Stream,
    consumed: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.consumed.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

/// Marks a decompressor's own errors as damage. The system's pass through.
struct Unpacked {
    stream: Stream,
    format: &'static str,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).map_err(|cause| {
            let is_marked = cause.get_ref().is_some_and(|inner| inner.is::<Problem>());
            if is_marked || cause.raw_os_error().is_some() {
                return cause;
            }
            io::Error::other(Problem::Damaged { format: self.format, cause })
        })
    }
}
