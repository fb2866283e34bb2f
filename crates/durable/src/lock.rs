//! One writer at a time.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::PRIVATE_FILE;
use crate::error::Context;

/// An exclusive advisory lock, held until it is dropped or the process ends, however it ends.
///
/// The path is a folder, which is locked itself, or a file, which is created if it is missing.
#[derive(Debug)]
pub struct Lock {
    _held: File,
}

impl Lock {
    /// Takes the lock, waiting for any holder.
    pub fn wait(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock().doing("lock", path)?;
        Ok(Self { _held: file })
    }

    /// Takes the lock, or returns `None` if it is held.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _held: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    let file = if path.is_dir() {
        File::open(path)
    } else {
        File::options().append(true).create(true).mode(PRIVATE_FILE).open(path)
    };
    file.doing("lock", path)
}
