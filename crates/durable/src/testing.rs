//! A disk that fails on demand and forgets what was not synced.
//!
//! [`FaultyDisk`] works on real files, so the code under test reads them as usual. It notes what
//! has not been synced yet, and a crash undoes that. The usual test runs a job once to count its
//! operations, then again for each of them:
//!
//! ```
//! use numdip_durable::testing::FaultyDisk;
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("manifest");
//! for n in 0.. {
//!     std::fs::write(&path, "old")?;
//!     let faulty = FaultyDisk::dying_at(n);
//!     let result = numdip_durable::write(&faulty.disk(), &path, b"new");
//!     faulty.crash()?;
//!     let expected = if result.is_ok() { "new" } else { "old" };
//!     assert_eq!(std::fs::read_to_string(&path)?, expected);
//!     if !faulty.has_failed() {
//!         break;
//!     }
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Disk;
use crate::disk::RealDisk;
use crate::folder::parent;

/// See the [module's description](self). Operations count from 0.
#[derive(Debug)]
pub struct FaultyDisk {
    failing: Range<usize>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    operations: usize,
    bytes_written: u64,
    /// By inode: each file with writes that were not synced, and the length that was.
    unsynced_bytes: HashMap<u64, (File, u64)>,
    /// Oldest first: each name whose folder was not synced, and how to undo its change.
    unsynced_names: Vec<(PathBuf, Change)>,
}

#[derive(Debug)]
enum Change {
    Created,
    MadeFolder,
    RenamedFrom(PathBuf),
    /// The name was removed or replaced. The open file keeps its bytes within reach.
    Held(File),
}

impl FaultyDisk {
    /// A disk on which every operation succeeds.
    pub fn new() -> Arc<Self> {
        Self::failing(0..0)
    }

    /// A disk on which operation `n` alone fails, as when it is full for a moment.
    pub fn failing_at(n: usize) -> Arc<Self> {
        Self::failing(n..n + 1)
    }

    /// A disk on which nothing happens from operation `n` on, as when the process is killed.
    pub fn dying_at(n: usize) -> Arc<Self> {
        Self::failing(n..usize::MAX)
    }

    fn failing(failing: Range<usize>) -> Arc<Self> {
        Arc::new(Self { failing, state: Mutex::default() })
    }

    /// This disk, as the code under test takes it.
    pub fn disk(self: &Arc<Self>) -> Arc<dyn Disk> {
        self.clone()
    }

    /// How many operations were attempted.
    pub fn operations(&self) -> usize {
        self.state().operations
    }

    /// How many bytes were written.
    pub fn bytes_written(&self) -> u64 {
        self.state().bytes_written
    }

    /// Whether an operation was made to fail.
    pub fn has_failed(&self) -> bool {
        !self.failing.is_empty() && self.operations() > self.failing.start
    }

    /// Cuts the power: drops all bytes and all changes of name that were not synced.
    pub fn crash(&self) -> io::Result<()> {
        self.drop_unsynced_bytes()?;
        for (path, change) in self.state().unsynced_names.drain(..).rev() {
            match change {
                Change::Created => fs::remove_file(path)?,
                Change::MadeFolder => fs::remove_dir_all(path)?,
                Change::RenamedFrom(from) => fs::rename(path, from)?,
                Change::Held(mut old) => {
                    let (mut restored, was) = (File::create(path)?, old.metadata()?);
                    io::copy(&mut old, &mut restored)?;
                    restored.set_permissions(was.permissions())?;
                    restored.set_modified(was.modified()?)?;
                }
            }
        }
        Ok(())
    }

    /// Cuts the power at a worse moment: the names reached the disk, and unsynced bytes did not.
    pub fn crash_keeping_names(&self) -> io::Result<()> {
        self.state().unsynced_names.clear();
        self.drop_unsynced_bytes()
    }

    fn drop_unsynced_bytes(&self) -> io::Result<()> {
        self.state().unsynced_bytes.drain().try_for_each(|(_, (file, length))| file.set_len(length))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts an operation, and fails it if its turn has come.
    fn begin(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.operations += 1;
        if self.failing.contains(&(state.operations - 1)) {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "the test disk is full"));
        }
        Ok(state)
    }
}

// Syncs are only noted: the real ones would slow tests down, and prove nothing more.
impl Disk for FaultyDisk {
    fn create(&self, path: &Path, mode: u32) -> io::Result<File> {
        let mut state = self.begin()?;
        let file = RealDisk.create(path, mode)?;
        state.unsynced_names.push((path.into(), Change::Created));
        Ok(file)
    }

    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.begin()?;
        let before = file.metadata()?;
        state.unsynced_bytes.entry(before.ino()).or_insert((file.try_clone()?, before.len()));
        state.bytes_written += bytes.len() as u64;
        RealDisk.write(file, offset, bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        self.begin()?.unsynced_bytes.remove(&file.metadata()?.ino());
        Ok(())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        self.begin()?.unsynced_names.retain(|(path, _)| parent(path) != folder);
        Ok(())
    }

    fn sync_file_system(&self, _: &File) -> io::Result<()> {
        let mut state = self.begin()?;
        state.unsynced_bytes.clear();
        state.unsynced_names.clear();
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.begin()?;
        let replaced = File::open(to).ok();
        RealDisk.rename(from, to)?;
        state.unsynced_names.extend(replaced.map(|old| (to.into(), Change::Held(old))));
        state.unsynced_names.push((to.into(), Change::RenamedFrom(from.into())));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.begin()?;
        let old = File::open(path)?;
        RealDisk.remove(path)?;
        state.unsynced_names.push((path.into(), Change::Held(old)));
        Ok(())
    }

    fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        let mut state = self.begin()?;
        RealDisk.make_folder(path, mode)?;
        state.unsynced_names.push((path.into(), Change::MadeFolder));
        Ok(())
    }
}
