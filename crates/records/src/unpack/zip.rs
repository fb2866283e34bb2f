//! The members of a zip archive, each checked as it is read.

use std::fs::File;
use std::io::{self, BufReader, Read};

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::{PACKED_BUFFER_BYTES, Section, Unpacked};
use crate::input::{Stream, is_hidden};
use crate::{Error, Problem};

pub(super) struct Archive {
    pub(super) name: String,
    pub(super) whole: Section,
    pub(super) directory: ZipArchive<BufReader<File>>,
    pub(super) next: usize,
    pub(super) wrappers: usize,
}

impl Archive {
    pub(super) fn open(name: String, whole: Section, wrappers: usize) -> Result<Self, Problem> {
        let directory =
            ZipArchive::new(BufReader::new(whole.file.try_clone()?)).map_err(damaged_zip)?;
        Ok(Self { name, whole, directory, next: 0, wrappers })
    }

    /// The library's own reader of a member borrows the archive, so it could not go to a thread.
    pub(super) fn next_member(&mut self) -> Result<Option<(String, Stream)>, Error> {
        while self.next < self.directory.len() {
            let member = self.directory.by_index_raw(self.next);
            let member = member.map_err(|error| damaged_zip(error).at(&self.name, None))?;
            self.next += 1;
            if member.is_dir()
                || member
                    .name_raw()
                    .split(|&byte| byte == b'/')
                    .any(|part| part != b"." && is_hidden(part))
            {
                continue;
            }
            let name = format!("{}/{}", self.name, String::from_utf8_lossy(member.name_raw()));
            let start = member.data_start().unwrap_or_default();
            let end = start.saturating_add(member.compressed_size());
            let packed = Section {
                file: self.whole.file.clone(),
                start,
                end,
                consumed: self.whole.consumed.clone(),
            };
            let refuse = |why: String| {
                Err(Problem::Invalid(format!("{why}; unpack it first")).at(&name, None))
            };
            let stream: Stream = match member.compression() {
                _ if member.encrypted() => return refuse("it is encrypted".into()),
                CompressionMethod::Stored => Box::new(packed),
                CompressionMethod::Deflated => Box::new(DeflateDecoder::new(
                    BufReader::with_capacity(PACKED_BUFFER_BYTES, packed),
                )),
                other => {
                    return refuse(format!("it is packed by a method that is not read ({other})"));
                }
            };
            let stream =
                Box::new(Checked { stream: CrcReader::new(stream), expected: member.crc32() });
            return Ok(Some((name, Box::new(Unpacked { stream, format: "zip" }))));
        }
        Ok(None)
    }
}

pub(super) fn damaged_zip(error: zip::result::ZipError) -> Problem {
    Problem::Damaged { format: "zip", cause: error.into() }
}

/// Compares a zip member's checksum at its end.
pub(super) struct Checked {
    pub(super) stream: CrcReader<Stream>,
    pub(super) expected: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.stream.read(buffer)? {
            0 if !buffer.is_empty() && self.stream.crc().sum() != self.expected => {
                Err(io::Error::other("wrong checksum"))
            }
            read => Ok(read),
        }
    }
}
