//! The log: a file for each generation, in frames that are each one write.
//!
//! ```text
//! frame  = magic (4)  checksum (8)  length (4)  bytes of the file known to be synced (8)  record…
//! record = time  kind  length  bytes        all but the bytes are varints
//! ```
//!
//! A crash can tear any frame that was not synced. So a bad frame ends the log, unless a later one
//! says that it had been synced: then it is damage.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use numdip_durable::{AppendFile, Disk};
use numdip_table::{put_varint, take_varint};
use xxhash_rust::xxh3::xxh3_64;

use crate::archive::{LOG, path_of};
use crate::{Error, Result};

const MAGIC: [u8; 4] = *b"\xf5nd1";
const HEADER_BYTES: usize = 24;

pub(crate) struct Record<'a> {
    pub(crate) time: i64,
    pub(crate) kind: Kind,
    pub(crate) bytes: &'a [u8],
}

pub(crate) enum Kind {
    /// A call's image, and the location of the one that it replaces.
    Call(Option<u64>),
    /// Something that only the journal's owner understands.
    Note,
}

impl<'a> Record<'a> {
    fn take(from: &mut &'a [u8]) -> Option<Self> {
        let (time, kind, length) =
            (take_varint(from)? as i64, take_varint(from)?, take_varint(from)?);
        let kind = kind.checked_sub(1).map_or(Kind::Note, |old| Kind::Call(old.checked_sub(1)));
        Some(Self { time, kind, bytes: from.split_off(..length as usize)? })
    }
}

/// Records that wait to be written, behind room for their frame's header.
pub(crate) struct Frame {
    pub(crate) generation: u64,
    bytes: Vec<u8>,
}

impl Frame {
    pub(crate) fn new(generation: u64) -> Self {
        let mut bytes = Vec::with_capacity(1024);
        bytes.extend([0; HEADER_BYTES]);
        Self { generation, bytes }
    }

    #[inline]
    pub(crate) fn push(&mut self, record: &Record) {
        let kind = if let Kind::Call(old) = record.kind { old.map_or(1, |old| old + 2) } else { 0 };
        [record.time as u64, kind, record.bytes.len() as u64]
            .into_iter()
            .for_each(|field| put_varint(&mut self.bytes, field));
        self.bytes.extend_from_slice(record.bytes);
    }
}

/// The records of the sound frame that `bytes` begin with, and how much was synced before it.
fn frame(bytes: &[u8]) -> Option<(&[u8], u64)> {
    let header = bytes.first_chunk::<HEADER_BYTES>().filter(|header| header[..4] == MAGIC)?;
    let end = HEADER_BYTES + u32::from_le_bytes(*header[12..].first_chunk()?) as usize;
    let is_sound = header[4..12] == xxh3_64(bytes.get(12..end)?).to_le_bytes();
    is_sound.then_some((&bytes[HEADER_BYTES..end], u64::from_le_bytes(*header.last_chunk()?)))
}

/// Gives `visit` each record of a file.
pub(crate) fn read(path: &Path, mut visit: impl FnMut(Record) -> Option<()>) -> Result<()> {
    let (bytes, mut at, damaged) = (std::fs::read(path)?, 0, || Error::Damaged(path.into()));
    while let Some((mut records, _)) = frame(&bytes[at..]) {
        at += HEADER_BYTES + records.len();
        while !records.is_empty() {
            Record::take(&mut records).and_then(&mut visit).ok_or_else(damaged)?;
        }
    }
    let mut later = memchr::memmem::find_iter(&bytes[at..], &MAGIC)
        .filter_map(|start| frame(&bytes[at + start..]));
    if later.any(|(_, synced)| synced > at as u64) { Err(damaged()) } else { Ok(()) }
}

/// The file that is being written.
pub(crate) struct Log {
    folder: PathBuf,
    disk: Arc<dyn Disk>,
    file: Option<(u64, AppendFile)>,
    synced_bytes: u64,
    /// After a failure nothing is known of the file's end, so nothing more is written.
    failure: Option<String>,
    /// How many records have been written.
    pub(crate) written: u64,
}

impl Log {
    pub(crate) fn new(folder: &Path, disk: &Arc<dyn Disk>) -> Self {
        Self {
            folder: folder.into(),
            disk: Arc::clone(disk),
            file: None,
            synced_bytes: 0,
            failure: None,
            written: 0,
        }
    }

    /// Writes frames, which bring the count of records to `records`.
    pub(crate) fn write(&mut self, frames: Vec<Frame>, records: u64) -> io::Result<()> {
        self.check()?;
        let written = frames.into_iter().try_for_each(|frame| self.append(frame));
        self.settle(written).map(|()| self.written = records)
    }

    fn append(&mut self, Frame { generation, mut bytes }: Frame) -> io::Result<()> {
        let file = match &mut self.file {
            Some((current, file)) if *current == generation => file,
            other => {
                // The next file's records refer to this one's, so it must be whole first.
                other.as_ref().map_or(Ok(()), |(_, file)| file.sync())?;
                let file = AppendFile::open(&self.disk, &path_of(&self.folder, generation, LOG))?;
                numdip_durable::sync_folder(&self.disk, &self.folder)?;
                self.synced_bytes = 0;
                &mut other.insert((generation, file)).1
            }
        };
        let length = (bytes.len() - HEADER_BYTES) as u32;
        bytes[..4].copy_from_slice(&MAGIC);
        bytes[12..16].copy_from_slice(&length.to_le_bytes());
        bytes[16..24].copy_from_slice(&self.synced_bytes.to_le_bytes());
        let checksum = xxh3_64(&bytes[12..]);
        bytes[4..12].copy_from_slice(&checksum.to_le_bytes());
        file.write_all(&bytes)
    }

    /// The file as it stands, to be synced while writing goes on.
    pub(crate) fn handle(&self) -> io::Result<Option<(u64, AppendFile)>> {
        self.file.as_ref().map(|(generation, file)| Ok((*generation, file.handle()?))).transpose()
    }

    /// Takes the result of syncing a handle.
    pub(crate) fn synced(
        &mut self,
        (generation, handle): &(u64, AppendFile),
        result: io::Result<()>,
    ) -> io::Result<()> {
        self.settle(result).and(self.check())?;
        if self.file.as_ref().is_some_and(|(current, _)| current == generation) {
            self.synced_bytes = handle.length();
        }
        Ok(())
    }

    fn settle(&mut self, result: io::Result<()>) -> io::Result<()> {
        result.inspect_err(|error| {
            self.failure = Some(format!("the call log has failed, until a restart: {error}"))
        })
    }

    pub(crate) fn check(&self) -> io::Result<()> {
        self.failure.clone().map_or(Ok(()), |why| Err(io::Error::other(why)))
    }
}
