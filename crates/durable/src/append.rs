//! A file that only grows, such as a journal.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Context;
use crate::{Batch, Disk, PRIVATE_FILE};

/// A private file that is written at its end. A crash can tear what has not been synced, so its
/// reader must expect a broken last record. Writes are not buffered.
#[derive(Debug)]
pub struct AppendFile {
    disk: Arc<dyn Disk>,
    file: File,
    path: PathBuf,
    length: u64,
}

impl AppendFile {
    /// Opens `path`, or creates it. The caller keeps other writers away.
    pub fn open(disk: &Arc<dyn Disk>, path: &Path) -> io::Result<Self> {
        let file = match File::options().write(true).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => disk.create(path, PRIVATE_FILE),
            opened => opened,
        };
        let file = file.doing("open", path)?;
        let length = file.metadata().doing("open", path)?.len();
        Ok(Self { disk: Arc::clone(disk), file, path: path.into(), length })
    }

    /// How long the file is.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Another handle on the file, so that one thread can sync it while another writes.
    pub fn handle(&self) -> io::Result<Self> {
        let file = self.file.try_clone().doing("open", &self.path)?;
        Ok(Self {
            disk: Arc::clone(&self.disk),
            file,
            path: self.path.clone(),
            length: self.length,
        })
    }

    /// Waits until what has been written would survive a crash. The file's name may not.
    pub fn sync(&self) -> io::Result<()> {
        self.disk.sync(&self.file).doing("sync", &self.path)
    }

    /// Closes the file, and leaves it and its name to the batch's next sync.
    pub fn sync_with(self, batch: &Batch) -> io::Result<()> {
        batch.note_name(&self.path);
        batch.note_file(self.file, &self.path)
    }
}

impl Write for AppendFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.disk.write(&self.file, self.length, bytes).doing("write", &self.path)?;
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
