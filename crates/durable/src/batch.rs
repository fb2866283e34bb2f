//! Many files, two syncs.
//!
//! ```text
//! stage, stage, ... -> sync -> publish, publish, ... -> sync
//! ```
//!
//! A few files are synced one by one, which never waits for what other programs have written. Past
//! that, one sync of the whole file system is far cheaper.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::Context;
use crate::folder::{make_folder, parent, sync_folder};
use crate::{AtomicFile, Disk, StagedFile};

/// How many files, or folders, are synced one by one.
const FEW: usize = 16;
const CAN_SYNC_FILE_SYSTEM: bool = cfg!(target_os = "linux");

/// Changes that the next [`sync`](Self::sync) makes durable together. Any thread may add to it.
#[derive(Debug)]
pub struct Batch {
    disk: Arc<dyn Disk>,
    unsynced: Mutex<Unsynced>,
}

#[derive(Debug, Default)]
struct Unsynced {
    files: Vec<(File, PathBuf)>,
    folders: HashSet<PathBuf>,
    /// By device: an open file on each file system that must be synced whole.
    file_systems: HashMap<u64, (File, PathBuf)>,
}

impl Batch {
    /// An empty batch.
    pub fn new(disk: &Arc<dyn Disk>) -> Self {
        Self { disk: Arc::clone(disk), unsynced: Mutex::default() }
    }

    /// The disk that it syncs.
    pub fn disk(&self) -> &Arc<dyn Disk> {
        &self.disk
    }

    /// Creates one folder, and says whether it was missing.
    pub fn make_folder(&self, path: &Path, mode: u32) -> io::Result<bool> {
        let made = make_folder(&self.disk, path, mode)?;
        if made {
            self.note_name(path);
        }
        Ok(made)
    }

    /// Takes a file that has been written, and keeps no more than a few of them open.
    pub fn stage(&self, file: AtomicFile) -> io::Result<StagedFile> {
        let (file, staged) = file.into_parts();
        self.note_file(file, staged.path())?;
        Ok(staged)
    }

    /// Gives a file its name. A [`sync`](Self::sync) must have come after its staging.
    pub fn publish(&self, mut file: StagedFile) -> io::Result<()> {
        file.take()?;
        self.note_name(file.path());
        Ok(())
    }

    /// Waits until every change so far would survive a crash. Only one thread at a time may call
    /// it, and none after an error.
    pub fn sync(&self) -> io::Result<()> {
        let mut unsynced = std::mem::take(&mut *self.unsynced());
        if CAN_SYNC_FILE_SYSTEM && unsynced.folders.len() > FEW {
            for folder in std::mem::take(&mut unsynced.folders) {
                let open = File::open(&folder).doing("sync", &folder)?;
                unsynced.file_systems.entry(device(&open, &folder)?).or_insert((open, folder));
            }
        }
        for (file, path) in unsynced.file_systems.values() {
            self.disk.sync_file_system(file).doing("sync the disk that holds", path)?;
        }
        for (file, path) in &unsynced.files {
            if !unsynced.file_systems.contains_key(&device(file, path)?) {
                self.disk.sync(file).doing("sync", path)?;
            }
        }
        unsynced.folders.iter().try_for_each(|folder| sync_folder(&self.disk, folder))
    }

    pub(crate) fn note_file(&self, file: File, path: &Path) -> io::Result<()> {
        let device = device(&file, path)?;
        let mut unsynced = self.unsynced();
        if unsynced.files.len() < FEW {
            unsynced.files.push((file, path.into()));
        } else if CAN_SYNC_FILE_SYSTEM {
            unsynced.file_systems.entry(device).or_insert_with(|| (file, path.into()));
        } else {
            drop(unsynced);
            self.disk.sync(&file).doing("sync", path)?;
        }
        Ok(())
    }

    pub(crate) fn note_name(&self, path: &Path) {
        let mut unsynced = self.unsynced();
        if !unsynced.folders.contains(parent(path)) {
            unsynced.folders.insert(parent(path).into());
        }
    }

    fn unsynced(&self) -> MutexGuard<'_, Unsynced> {
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn device(file: &File, path: &Path) -> io::Result<u64> {
    Ok(file.metadata().doing("sync", path)?.dev())
}
