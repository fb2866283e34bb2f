//! A file that is whole or absent.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Context;
use crate::folder::{parent, sync_folder, temporary_beside};
use crate::{Disk, PRIVATE_FILE};

/// A large file goes to the disk in steps of this size, so that its sync has little left to wait for.
const SEND_BYTES: u64 = 8 << 20;

/// Replaces `path` with a private file that holds `bytes`, atomically and durably.
pub fn write(disk: &Arc<dyn Disk>, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = AtomicFile::create(disk, path, PRIVATE_FILE)?;
    file.write_all(bytes)?;
    file.commit()
}

/// A file that takes its name only on [`commit`](Self::commit). Dropping it removes what was
/// written. Writes are not buffered, and errors name the final path.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    length: u64,
    /// How many bytes are on their way to the disk.
    sent: u64,
    name: StagedFile,
}

impl AtomicFile {
    /// Starts a file that will replace `path`. The umask applies to `mode`.
    pub fn create(disk: &Arc<dyn Disk>, path: &Path, mode: u32) -> io::Result<Self> {
        let temporary = temporary_beside(path);
        let file = disk.create(&temporary, mode).doing("create", path)?;
        let name =
            StagedFile { disk: Arc::clone(disk), temporary: Some(temporary), path: path.into() };
        Ok(Self { file, length: 0, sent: 0, name })
    }

    /// The open file, to read back or to set its owner and mode.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// How many bytes have been written.
    pub(crate) fn written(&self) -> u64 {
        self.length
    }

    pub(crate) fn into_parts(self) -> (File, StagedFile) {
        (self.file, self.name)
    }

    /// Syncs the file, renames it and syncs its folder.
    pub fn commit(mut self) -> io::Result<()> {
        self.name.disk.sync(&self.file).doing("sync", &self.name.path)?;
        self.name.take()?;
        sync_folder(&self.name.disk, parent(&self.name.path))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.name.disk.write(&self.file, self.length, bytes).doing("write", &self.name.path)?;
        self.length += bytes.len() as u64;
        if self.length - self.sent >= SEND_BYTES {
            send_on(&self.file, std::mem::replace(&mut self.sent, self.length)..self.length);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Has the kernel begin to write some bytes out. Linux takes this advice so, and since the pages are
/// still dirty, they stay cached. The sync reports any failure.
#[cfg(target_os = "linux")]
fn send_on(file: &File, bytes: std::ops::Range<u64>) {
    let length = std::num::NonZero::new(bytes.end - bytes.start);
    let _ = rustix::fs::fadvise(file, bytes.start, length, rustix::fs::Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
fn send_on(_: &File, _: std::ops::Range<u64>) {}

/// A temporary file's claim on its final name, which [`Batch::publish`](crate::Batch::publish)
/// takes up. Dropped unused, it removes the file.
#[derive(Debug)]
pub struct StagedFile {
    disk: Arc<dyn Disk>,
    temporary: Option<PathBuf>,
    path: PathBuf,
}

impl StagedFile {
    /// The name that the file will take.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves the temporary file for another process to [`adopt`](Self::adopt), and gives its path.
    pub fn release(mut self) -> Option<PathBuf> {
        self.temporary.take()
    }

    /// Takes over a temporary file that another process wrote, synced and released.
    pub fn adopt(disk: &Arc<dyn Disk>, temporary: PathBuf, path: &Path) -> Self {
        Self { disk: Arc::clone(disk), temporary: Some(temporary), path: path.into() }
    }

    pub(crate) fn take(&mut self) -> io::Result<()> {
        if let Some(temporary) = &self.temporary {
            self.disk.rename(temporary, &self.path).doing("replace", &self.path)?;
        }
        self.temporary = None;
        Ok(())
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            // What cannot be removed now is hidden, and `clear_temporaries` finds it later.
            let _ = self.disk.remove(temporary);
        }
    }
}
