//! The operations that change a disk, and the real disk.

use std::fmt::Debug;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

/// Every operation that changes what a crash would leave behind.
pub trait Disk: Debug + Send + Sync {
    /// Creates a file that does not exist yet. The umask applies to `mode`.
    fn create(&self, path: &Path, mode: u32) -> io::Result<File>;
    /// Writes all of `bytes` at `offset`.
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Waits until the file's bytes would survive a crash. Its name may not.
    fn sync(&self, file: &File) -> io::Result<()>;
    /// Waits until the names in `folder` would survive a crash.
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    /// Does [`sync`](Self::sync) and [`sync_folder`](Self::sync_folder) for everything on the
    /// file system that holds `file`. Only Linux can.
    fn sync_file_system(&self, file: &File) -> io::Result<()>;
    /// Gives a file another name, replacing any file that has it.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Creates one folder. The umask applies to `mode`.
    fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()>;
}

/// The operating system's disk.
pub fn real() -> Arc<dyn Disk> {
    Arc::new(RealDisk)
}

#[derive(Debug)]
pub(crate) struct RealDisk;

impl Disk for RealDisk {
    fn create(&self, path: &Path, mode: u32) -> io::Result<File> {
        File::options().read(true).write(true).create_new(true).mode(mode).open(path)
    }

    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_all()
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        File::open(folder)?.sync_all()
    }

    #[cfg(target_os = "linux")]
    fn sync_file_system(&self, file: &File) -> io::Result<()> {
        Ok(rustix::fs::syncfs(file)?)
    }

    #[cfg(not(target_os = "linux"))]
    fn sync_file_system(&self, _: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        DirBuilder::new().mode(mode).create(path)
    }
}
