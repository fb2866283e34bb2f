//! Writes a large file past the page cache.
//!
//! An output that nobody is about to read would cost a copy and a fresh page for every 4 KiB, push
//! the input out of the cache, and leave all its writing to the sync. Written directly, it costs
//! the kernel a quarter of the time. A virtual disk takes it twice as fast from huge pages, which
//! the program's allocator may give.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{OFlags, fcntl_setfl};

use crate::AtomicFile;

/// Direct writes must be whole blocks, from memory that is aligned to one.
const BLOCK_BYTES: usize = 4096;
/// Large enough to keep a disk busy with one write at a time.
const WRITE_BYTES: usize = 1 << 20;

#[cfg(target_os = "linux")]
const DIRECT: OFlags = OFlags::DIRECT;
#[cfg(not(target_os = "linux"))]
const DIRECT: OFlags = OFlags::empty();

/// An [`AtomicFile`] that gathers small writes, and goes past the page cache once it is large.
/// Each direct write waits for the disk, so have more threads than cores.
#[derive(Debug)]
pub struct DirectFile {
    file: AtomicFile,
    /// Padding up to `start`, and then what is still to be written.
    buffer: Vec<u8>,
    start: usize,
    is_direct: bool,
}

impl DirectFile {
    /// Takes over a file that is still empty.
    pub fn new(file: AtomicFile) -> Self {
        let mut buffer = Vec::<u8>::with_capacity(BLOCK_BYTES + WRITE_BYTES);
        let start = buffer.as_ptr().addr().wrapping_neg() % BLOCK_BYTES;
        buffer.resize(start, 0);
        Self { file, buffer, start, is_direct: false }
    }

    /// Writes what is left, and gives the file back.
    pub fn finish(mut self) -> io::Result<AtomicFile> {
        let rest = &self.buffer[self.start..];
        let (blocks, end) =
            rest.split_at(if self.is_direct { rest.len() / BLOCK_BYTES * BLOCK_BYTES } else { 0 });
        self.file.write_all(blocks)?;
        if self.is_direct {
            fcntl_setfl(self.file.file(), OFlags::empty())?;
        }
        self.file.write_all(end)?;
        Ok(self.file)
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        if self.file.written() == 0 {
            // Some file systems have larger blocks, and some refuse direct writes.
            let fits = self.file.file().metadata()?.blksize() <= BLOCK_BYTES as u64;
            self.is_direct = fits && fcntl_setfl(self.file.file(), DIRECT).is_ok();
        }
        self.file.write_all(&self.buffer[self.start..])?;
        self.buffer.truncate(self.start);
        Ok(())
    }
}

impl Write for DirectFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(self.start + WRITE_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        if self.buffer.len() == self.start + WRITE_BYTES {
            self.write_buffer()?;
        }
        Ok(taken)
    }

    /// Does nothing: the file is whole only after [`finish`](Self::finish).
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
