//! Folders, and the temporary files that a killed process leaves in them.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Context;
use crate::{Disk, PRIVATE_FOLDER};

const TEMPORARY_PREFIX: &str = ".numdip-";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// The folder that holds `path`: `.` for a bare name.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A fresh hidden name beside `path`. It leaves out the final name, which may be as long as a
/// name can be.
pub(crate) fn temporary_beside(path: &Path) -> PathBuf {
    let random = RandomState::new().hash_one(());
    path.with_file_name(format!("{TEMPORARY_PREFIX}{random:016x}{TEMPORARY_SUFFIX}"))
}

/// Whether `path` names a file that an [`AtomicFile`](crate::AtomicFile) has not committed.
fn is_temporary(path: &Path) -> bool {
    let random = path
        .file_name()
        .and_then(|name| name.to_str()?.strip_prefix(TEMPORARY_PREFIX))
        .and_then(|name| name.strip_suffix(TEMPORARY_SUFFIX));
    random.is_some_and(|text| text.len() == 16 && text.bytes().all(|b| b.is_ascii_hexdigit()))
}

/// Removes the temporary files directly in `folder`. The caller must hold the lock that keeps
/// other writers out of it, or it would remove their work in progress.
pub fn clear_temporaries(disk: &Arc<dyn Disk>, folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder).doing("list", folder)? {
        let path = entry.doing("list", folder)?.path();
        if is_temporary(&path) {
            remove(disk, &path)?;
        }
    }
    Ok(())
}

/// Removes a file, if it exists. A crash can bring it back until [`sync_folder`] is called.
pub fn remove(disk: &Arc<dyn Disk>, path: &Path) -> io::Result<()> {
    match disk.remove(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.doing("remove", path),
    }
}

/// Waits until the names in `folder` would survive a crash.
pub fn sync_folder(disk: &Arc<dyn Disk>, folder: &Path) -> io::Result<()> {
    disk.sync_folder(folder).doing("sync", folder)
}

/// Creates `path` and any missing parents, for the owner alone, so that they survive a crash.
pub fn private_folder(disk: &Arc<dyn Disk>, path: &Path) -> io::Result<()> {
    make_folders(disk, path, PRIVATE_FOLDER)
}

/// Creates `path` and any missing parents with `mode`, so that they survive a crash. Folders that
/// exist are left as they are.
pub fn make_folders(disk: &Arc<dyn Disk>, path: &Path, mode: u32) -> io::Result<()> {
    let missing: Vec<&Path> = path
        .ancestors()
        .take_while(|folder| !folder.as_os_str().is_empty() && !folder.is_dir())
        .collect();
    for folder in missing.into_iter().rev() {
        make_folder(disk, folder, mode)?;
        sync_folder(disk, parent(folder))?;
    }
    Ok(())
}

/// Creates one folder, and says whether it was missing.
pub(crate) fn make_folder(disk: &Arc<dyn Disk>, path: &Path, mode: u32) -> io::Result<bool> {
    match disk.make_folder(path, mode) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_dir() => Ok(false),
        result => result.map(|()| true).doing("create the folder", path),
    }
}

/// A path with no links or dots in it, of which the end need not exist yet.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    match (path.canonicalize(), path.file_name()) {
        (Err(error), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
            Ok(real_path(parent(path))?.join(name))
        }
        (real, _) => real,
    }
}
