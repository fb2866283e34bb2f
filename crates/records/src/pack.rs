//! Writes a file back in the compression that it came in, as one gzip member or one zstd frame.
//!
//! Deflate blocks can be made apart and joined, so gzip is compressed on whichever thread has a
//! piece. Zstandard is quick enough to take its pieces in order.

use std::io::{self, Read, Write};

use crc32fast::Hasher;
use flate2::{Compress, FlushCompress};

use crate::{Compression, Error, Input, unpack};

/// Three times as quick as gzip's own default, for files a tenth larger.
const GZIP_LEVEL: u32 = 3;
/// The magic, deflate, no flags, no time, and an unknown system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
const LAST_BLOCK: [u8; 2] = [3, 0];

/// Some of a file's content.
#[derive(Default)]
pub struct Piece {
    /// The content, until it is [packed](Self::pack).
    pub bytes: Vec<u8>,
    spare: Vec<u8>,
    content_bytes: u64,
    content: Hasher,
}

impl Piece {
    /// Does what can be done on any thread to make the piece ready for a [`Packer`].
    pub fn pack(&mut self, compression: Option<Compression>) -> io::Result<()> {
        self.content_bytes = self.bytes.len() as u64;
        self.content.reset();
        self.content.update(&self.bytes);
        if compression == Some(Compression::Gzip) {
            self.spare.clear();
            self.spare.reserve(self.bytes.len() + self.bytes.len() / 4 + 1024);
            let mut deflate = Compress::new(flate2::Compression::new(GZIP_LEVEL), false);
            deflate.compress_vec(&self.bytes, &mut self.spare, FlushCompress::Sync)?;
            assert_eq!(
                deflate.total_in(),
                self.bytes.len() as u64,
                "deflate never grows by a quarter"
            );
            std::mem::swap(&mut self.bytes, &mut self.spare);
        }
        Ok(())
    }
}

/// Joins a file's pieces, and keeps the checksum of what it writes.
pub struct Packer<W> {
    out: W,
    compression: Option<Compression>,
    zstd: Option<zstd::Encoder<'static, Vec<u8>>>,
    content: Hasher,
    content_bytes: u64,
    packed: Hasher,
}

impl<W: Write> Packer<W> {
    /// Starts a file that is plain, gzip or zstd.
    pub fn new(out: W, compression: Option<Compression>) -> io::Result<Self> {
        let mut packer = Self {
            out,
            compression,
            zstd: None,
            content: Hasher::new(),
            content_bytes: 0,
            packed: Hasher::new(),
        };
        match compression {
            None => {}
            Some(Compression::Gzip) => packer.put(&GZIP_HEADER)?,
            Some(Compression::Zstd) => {
                packer.zstd.insert(zstd::Encoder::new(Vec::new(), 0)?).include_checksum(true)?
            }
            Some(Compression::Zip) => {
                return Err(io::Error::other(
                    "a zip archive cannot be written back; unpack it first",
                ));
            }
        }
        Ok(packer)
    }

    /// Writes the next piece, which was packed for this file's compression.
    pub fn write(&mut self, piece: &Piece) -> io::Result<()> {
        self.content.combine(&piece.content);
        self.content_bytes += piece.content_bytes;
        let Some(zstd) = &mut self.zstd else { return self.put(&piece.bytes) };
        zstd.write_all(&piece.bytes)?;
        let packed = std::mem::take(zstd.get_mut());
        self.put(&packed)
    }

    /// What has been written so far.
    pub fn content(&self) -> Content {
        Content { bytes: self.content_bytes, checksum: self.content.clone().finalize() }
    }

    /// Ends the file. Gives the output, and the CRC-32 of its bytes.
    pub fn finish(mut self) -> io::Result<(W, u32)> {
        if let Some(zstd) = self.zstd.take() {
            self.put(&zstd.finish()?)?;
        } else if self.compression.is_some() {
            let [sum, length] =
                [self.content().checksum, self.content_bytes as u32].map(u32::to_le_bytes);
            self.put(&[&LAST_BLOCK[..], &sum, &length].concat())?;
        }
        self.out.flush()?;
        Ok((
            self.out,
            if self.compression.is_some() { self.packed } else { self.content }.finalize(),
        ))
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.compression.is_some() {
            self.packed.update(bytes);
        }
        self.out.write_all(bytes)
    }
}

/// What a file is known by, however it is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Content {
    /// Its length.
    pub bytes: u64,
    /// Its CRC-32.
    pub checksum: u32,
}

impl Content {
    /// That of a stream, as it is.
    pub fn of(stream: impl Read) -> io::Result<Self> {
        let mut stream = flate2::CrcReader::new(stream);
        let bytes = io::copy(&mut stream, &mut io::sink())?;
        Ok(Self { bytes, checksum: stream.crc().sum() })
    }

    /// That of an input once it is unpacked, if it is packed.
    pub fn packed_in(input: &Input) -> Result<Option<Self>, Error> {
        let (_, mut contents) = unpack::input(input)?;
        let item = contents.next()?.filter(|_| contents.compression().is_some());
        let content = item.map(|item| Self::of(item.into_body(0).into_stream())).transpose();
        content.map_err(|error| unpack::problem(error).at(input.name(), None))
    }
}
