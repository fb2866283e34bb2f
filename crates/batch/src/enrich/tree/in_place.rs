//! Outputs that replace their inputs. Each folder has its own ledger, so it does not matter from
//! how far above a file is reached.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use numdip_durable::{Batch, parent};
use numdip_records::Input;

use super::ledger::{Entry, Ledger};
use super::writers::Writers;
use super::{Placement, Task, Tree, examining, refuse, root_of};
use crate::enrich::Result;
use crate::enrich::slot::{Seen, Slot, Stamp};

pub(super) struct InPlace<'a> {
    tree: &'a Tree,
    job: u64,
    settle: Duration,
    /// By real path. A folder stays locked for as long as a task holds its ledger.
    ledgers: Mutex<HashMap<PathBuf, Weak<Ledger>>>,
    /// The real paths of the inputs so far, since one may be named twice.
    seen: Mutex<HashSet<PathBuf>>,
}

impl<'a> InPlace<'a> {
    pub(super) fn new(tree: &'a Tree, job: u64, settle: Duration) -> Self {
        Self { tree, job, settle, ledgers: Mutex::default(), seen: Mutex::default() }
    }

    /// The real path and the ledger of an input's folder.
    fn folder(&self, input: &Input) -> Result<(PathBuf, Arc<Ledger>)> {
        let [root, real] = [root_of(input), parent(&input.path)]
            .map(|path| path.canonicalize().map_err(examining(path)));
        let real = real?;
        if real != root?.join(input.relative.parent().unwrap_or(Path::new(""))) {
            return refuse(
                parent(&input.path),
                "it is reached through a link, so it was left alone",
            );
        }
        let mut ledgers = self.ledgers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(ledger) = ledgers.get(&real).and_then(Weak::upgrade) {
            return Ok((real, ledger));
        }
        // The last round may be just about to let go of it.
        let ledger = Ledger::open(self.tree, &real, ledgers.contains_key(&real))?;
        if !self.tree.dry_run {
            numdip_durable::clear_temporaries(&self.tree.disk, &real)?;
        }
        ledgers.insert(real.clone(), Arc::downgrade(&ledger));
        Ok((real, ledger))
    }

    fn task(
        &self,
        input: &Input,
        folder: &Path,
        ledger: &Arc<Ledger>,
        writers: &Writers,
    ) -> Result<Option<Task>> {
        let (path, name) = (&input.path, input.path.file_name().unwrap_or_default());
        if !self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.join(name)) {
            return Ok(None);
        }
        let (file, name) = (
            fs::symlink_metadata(path).map_err(examining(path))?,
            name.to_string_lossy().into_owned(),
        );
        if !file.is_file() || file.nlink() > 1 {
            return refuse(path, "it is a link, so it was left alone");
        }
        let ours = match ledger.describing(&name, path, &file)? {
            None => ledger.packed_in(&name, input)?,
            ours => ours,
        };
        // An entry whose input is still there describes an output that never took its name.
        let last = ledger.named(&name).find(|entry| entry.input != Stamp::of(&file));
        let is_restored = ledger.named(&name).any(|entry| entry.input == Stamp::of(&file));
        let earlier = match (ours, last) {
            (Some(entry), _) if entry.job == self.job => return Ok(None),
            (Some(entry), _) if entry.replaced_by && !self.tree.force => {
                return refuse(
                    path,
                    "an earlier run replaced the column that it looked up, so it was left alone; --force goes on",
                );
            }
            (Some(entry), _) => Some(entry),
            (None, Some(_)) if is_restored => None,
            (None, Some(_)) if !self.tree.force => {
                return refuse(
                    path,
                    "it was edited since numdip wrote it, so it was left alone; --force enriches it again",
                );
            }
            (None, last) => last,
        };
        let age = file.modified().map_err(examining(path))?.elapsed().unwrap_or_default();
        if age < self.settle && ours.is_none() {
            return refuse(
                path,
                "it was modified too recently, so it was left alone; --settle sets how long to wait",
            );
        }
        check_closed(path, &file, writers)?;
        let (added, replaced_by) =
            earlier.map(|entry| (entry.added.clone(), entry.replaced_by)).unwrap_or_default();
        let entry = Entry { name, job: self.job, added, replaced_by, ..Entry::default() };
        Ok(Some(Task { ledger: Arc::clone(ledger), slot: Slot::InPlace(path.clone()), entry }))
    }
}

impl Placement for InPlace<'_> {
    fn ledger_folder<'a>(&'a self, input: &'a Input) -> &'a Path {
        parent(&input.path)
    }

    fn decide(&self, inputs: &[Input], _: &Batch) -> Vec<Result<Option<Task>>> {
        let (writers, mut decisions) = (Writers::now(), Vec::new());
        for inputs in inputs.chunk_by(super::are_siblings) {
            let folder = self.folder(&inputs[0]);
            decisions.extend(inputs.iter().map(|input| match &folder {
                Ok((real, ledger)) => self.task(input, real, ledger, &writers),
                Err(error) => refuse(&input.path, &error.to_string()),
            }));
        }
        decisions
    }

    fn guard(&self) -> impl Fn(&Task, &Seen) -> Result<()> {
        let writers = Writers::now();
        move |task, then| {
            let target = task.slot.target();
            let now = fs::symlink_metadata(target).map_err(examining(target))?;
            if (now.ino(), now.nlink(), Stamp::of(&now)) != (then.inode, 1, then.stamp) {
                return refuse(target, "it changed while it was being read, so it was left alone");
            }
            check_closed(target, &now, &writers)
        }
    }
}

fn check_closed(path: &Path, file: &Metadata, writers: &Writers) -> Result<()> {
    if writers.hold(file) {
        refuse(path, "it is open for writing, so it was left alone")
    } else {
        Ok(())
    }
}
