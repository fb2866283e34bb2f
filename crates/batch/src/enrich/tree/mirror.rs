//! Outputs in a folder of their own, each at its input's relative path.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use numdip_durable::{Batch, PRIVATE_FOLDER, parent, real_path};
use numdip_records::Input;

use super::ledger::{Entry, Ledger};
use super::{Placement, Task, Tree, examining, refuse, root_of};
use crate::enrich::Result;
use crate::enrich::slot::{Seen, Slot};

pub(super) struct Mirror<'a> {
    tree: &'a Tree,
    job: u64,
    out: &'a Path,
    real_out: PathBuf,
    ledger: Arc<Ledger>,
    /// The folders below `out` that are ready, and whether this run made each.
    prepared: Mutex<HashMap<PathBuf, bool>>,
}

/// What the files of one input folder share.
struct Folder {
    /// The real path of the folder that was named.
    from: String,
    /// The permissions of those who can reach the folder.
    mode: u32,
    /// Its mirror was made by this run, so nothing in it can be replaced.
    is_new: bool,
}

impl<'a> Mirror<'a> {
    pub(super) fn new(tree: &'a Tree, job: u64, out: &'a Path, inputs: &[Input]) -> Result<Self> {
        let (real_out, mut names) = (real_path(out).map_err(examining(out))?, HashSet::default());
        for inputs in inputs.chunk_by(|a, b| root_of(a).as_os_str() == root_of(b).as_os_str()) {
            let root = real_root(&inputs[0])?;
            if real_out == root
                || real_out.starts_with(&root) && inputs.iter().any(Input::is_from_folder)
            {
                return refuse(
                    out,
                    "the output folder is inside the input; choose another, or use --in-place",
                );
            }
            if let Some(second) =
                inputs.iter().find(|input| !names.insert(input.relative.as_os_str()))
            {
                return refuse(
                    &out.join(&second.relative),
                    "two inputs would both be written there; name the folder above them",
                );
            }
        }
        if !tree.dry_run {
            numdip_durable::make_folders(&tree.disk, out, 0o777)?;
        }
        Ok(Self {
            tree,
            job,
            out,
            real_out,
            ledger: Ledger::open(tree, out, false)?,
            prepared: Mutex::default(),
        })
    }

    /// The permissions of those who can reach an input's folder.
    fn mode(&self, input: &Input) -> Result<u32> {
        if input.remote().is_some() {
            return Ok(PRIVATE_FOLDER);
        }
        let real = parent(&input.path).canonicalize().map_err(examining(&input.path))?;
        let mut mode = 0o777;
        for above in real.ancestors().take_while(|above| !self.real_out.starts_with(above)) {
            let may_enter = fs::metadata(above).map_err(examining(above))?.mode();
            mode &= if may_enter & 0o001 != 0 {
                0o777
            } else if may_enter & 0o010 != 0 {
                0o770
            } else {
                0o700
            };
        }
        Ok(mode)
    }

    pub(super) fn clear_temporaries(&self) -> io::Result<()> {
        let prepared = self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        prepared.keys().try_for_each(|it| {
            numdip_durable::clear_temporaries(&self.tree.disk, &self.out.join(it))
        })
    }

    fn folder(&self, input: &Input, batch: &Batch) -> Result<Folder> {
        let (mode, from) = (self.mode(input)?, real_root(input)?.to_string_lossy().into_owned());
        let is_new = !self.tree.dry_run
            && self.prepare(input.relative.parent().unwrap_or(Path::new("")), mode, batch)?;
        Ok(Folder { from, mode, is_new })
    }

    /// Makes a folder below `out`, or else clears what a killed run left in it.
    fn prepare(&self, relative: &Path, mode: u32, batch: &Batch) -> io::Result<bool> {
        let prepared = || self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&is_new) = prepared().get(relative) {
            return Ok(is_new);
        }
        relative.parent().map(|above| self.prepare(above, mode, batch)).transpose()?;
        let path = self.out.join(relative);
        let is_new = relative.parent().is_some() && batch.make_folder(&path, mode)?;
        if !is_new {
            numdip_durable::clear_temporaries(&self.tree.disk, &path)?;
        }
        prepared().insert(relative.into(), is_new);
        Ok(is_new)
    }

    fn task(&self, input: &Input, folder: &Folder) -> Result<Option<Task>> {
        let (target, name) =
            (self.out.join(&input.relative), input.relative.to_string_lossy().into_owned());
        let output = match (!folder.is_new).then(|| fs::symlink_metadata(&target)) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => None,
            found => found.transpose().map_err(examining(&target))?,
        };
        if let Some(output) = output {
            let file = Seen::now(input).map_err(examining(&input.path))?;
            let entry =
                self.ledger.describing(&name, &target, &output)?.filter(|entry| entry.name == name);
            let is_same_input = |entry: &Entry| entry.input == file.stamp;
            match entry {
                _ if (file.device, file.inode) == (output.dev(), output.ino()) => {
                    return refuse(
                        &target,
                        "the output would replace its own input; use --in-place",
                    );
                }
                Some(it)
                    if it.job == self.job
                        && is_same_input(it)
                        && it.input_changed_ns == file.changed_ns =>
                {
                    return Ok(None);
                }
                _ if self.tree.force => {}
                Some(it) if it.from == folder.from || is_same_input(it) => {}
                Some(it) if it.from.is_empty() => {
                    return refuse(&target, "it was since enriched in place; --force replaces it");
                }
                Some(it) => {
                    return refuse(
                        &target,
                        &format!("it was made from a file in {}; --force replaces it", it.from),
                    );
                }
                None if self.ledger.named(&name).next().is_some() => {
                    return refuse(
                        &target,
                        "it was edited since numdip wrote it; --force replaces it",
                    );
                }
                None => return refuse(&target, "numdip did not write it; --force replaces it"),
            }
        }
        let entry = Entry { name, job: self.job, from: folder.from.clone(), ..Entry::default() };
        Ok(Some(Task {
            ledger: Arc::clone(&self.ledger),
            slot: Slot::Apart(target, folder.mode),
            entry,
        }))
    }
}

impl Placement for Mirror<'_> {
    fn ledger_folder<'a>(&'a self, _: &'a Input) -> &'a Path {
        self.out
    }

    fn decide(&self, inputs: &[Input], batch: &Batch) -> Vec<Result<Option<Task>>> {
        let mut decisions = Vec::new();
        for inputs in inputs.chunk_by(super::are_siblings) {
            let folder = self.folder(&inputs[0], batch);
            decisions.extend(inputs.iter().map(|input| match &folder {
                Ok(folder) => self.task(input, folder),
                Err(error) => refuse(&input.path, &error.to_string()),
            }));
        }
        decisions
    }

    fn guard(&self) -> impl Fn(&Task, &Seen) -> Result<()> {
        |_, _| Ok(())
    }
}

fn real_root(input: &Input) -> Result<PathBuf> {
    match input.remote() {
        Some(_) => Ok(root_of(input).into()),
        None => root_of(input).canonicalize().map_err(examining(&input.path)),
    }
}
