//! Where a command's bytes go.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use numdip_durable::{AtomicFile, PRIVATE_FILE};
use numdip_records::{Compression, Packer, Piece};

use crate::pipe::Pipe;

/// Where the bytes go.
pub enum Sink {
    /// Standard output.
    Standard(Pipe<io::Stdout>),
    /// A device or a pipe, such as `/dev/null`, which a rename would replace.
    Stream(Pipe<File>),
    /// A file, private to its owner.
    File(AtomicFile),
    /// One of those, compressed.
    Packed(Box<Packer<Sink>>, Compression),
}

impl Sink {
    /// Gives a file its name.
    pub fn commit(self) -> io::Result<()> {
        match self {
            Self::File(file) => file.commit(),
            Self::Packed(packer, _) => packer.finish()?.0.commit(),
            Self::Standard(_) | Self::Stream(_) => Ok(()),
        }
    }

    /// Starts a file for bytes that come compressed as `input` is.
    pub fn for_copy_of(input: &Path, path: &Path) -> io::Result<Self> {
        match Compression::of_path(path) {
            Some(asked) if Compression::of_path(input) != Some(asked) => {
                Err(io::Error::other(format!(
                    "{} is named as {}, and the input is not; the output keeps the input's compression",
                    path.display(),
                    asked.name()
                )))
            }
            _ => Self::create(path),
        }
    }

    /// Starts a file that is compressed as its extension says.
    pub(super) fn packed_by_name(path: &Path) -> io::Result<Self> {
        match Compression::of_path(path) {
            None => Self::create(path),
            Some(Compression::Zip) => Err(io::Error::other(
                "a zip archive cannot be written; end the name in .gz or .zst",
            )),
            Some(compression) => {
                let packer = Packer::new(Self::create(path)?, Some(compression))?;
                Ok(Self::Packed(Box::new(packer), compression))
            }
        }
    }

    /// Starts a file, or opens a device.
    fn create(path: &Path) -> io::Result<Self> {
        if ["/dev/stdout", "/dev/fd/1"].iter().any(|name| path == Path::new(name)) {
            return Ok(Self::Standard(crate::pipe::stdout()));
        }
        // What a descriptor leads to may be a plain file, which its owner is still writing.
        let is_descriptor =
            ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|it| path.starts_with(it));
        if is_descriptor || fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
            };
            return File::options()
                .append(true)
                .open(path)
                .map(Pipe)
                .map(Self::Stream)
                .map_err(named);
        }
        // Through a link, it is the target that is replaced.
        let path = if path.is_symlink() { &fs::canonicalize(path)? } else { path };
        AtomicFile::create(&numdip_durable::real(), path, PRIVATE_FILE).map(Self::File)
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Standard(out) => out.write(bytes),
            Self::Stream(out) => out.write(bytes),
            Self::File(out) => out.write(bytes),
            Self::Packed(packer, compression) => {
                let mut piece = Piece::default();
                piece.bytes = bytes.into();
                piece.pack(Some(*compression))?;
                packer.write(&piece).map(|()| bytes.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Standard(out) => out.flush(),
            Self::Stream(out) => out.flush(),
            Self::File(out) => out.flush(),
            Self::Packed(..) => Ok(()),
        }
    }
}
