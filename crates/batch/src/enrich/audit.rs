//! The list of edits, as CSV. A file's edits join it only once the file is whole.
//!
//! It may be the only record of the old values, so real runs only ever add to it. A dry run's list
//! has another header, by which it is known to be replaceable.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use numdip_durable::{AppendFile, Batch, Disk};
use numdip_records::write::{Encoder, Format};
use numdip_records::{Input, is_among};
use tempfile::SpooledTempFile;

use super::{Error, Result};

const COLUMNS: [&str; 6] = ["file", "line", "number", "column", "before", "after"];
const DRY_RUN_COLUMNS: [&str; 6] = ["file", "line", "number", "column", "before", "proposed"];

/// Where a run lists its edits.
#[derive(Clone, Copy, Debug)]
pub struct AuditFile<'a> {
    /// The file.
    pub path: &'a Path,
    /// Replace a file that is no audit.
    pub force: bool,
    /// The run's files and folders beside its inputs, such as a feed. The audit is never among them.
    pub others: &'a [PathBuf],
}

impl AuditFile<'_> {
    /// Whether it is a file that the run uses for something else.
    fn is_in_use(&self, inputs: &[Input]) -> bool {
        let real = |path: &Path| numdip_durable::real_path(path).ok();
        let mut others = self.others.iter().filter_map(|other| real(other));
        is_among(self.path, inputs)
            || real(self.path).is_some_and(|own| others.any(|other| own.starts_with(other)))
    }
}

pub(super) struct Audit {
    pub(super) encoder: Encoder,
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// Closed by each sync, and opened again when there is more to add.
    file: Mutex<Option<AppendFile>>,
}

impl Audit {
    /// Starts the list, or goes on with that of earlier real runs.
    pub(super) fn open(
        disk: &Arc<dyn Disk>,
        file: AuditFile,
        inputs: &[Input],
        dry_run: bool,
    ) -> Result<Self> {
        let path = file.path;
        let refuse = |why: &str| Err(Error::Refused(format!("--audit {} {why}", path.display())));
        if file.is_in_use(inputs) || path.exists() && !path.is_file() {
            return refuse("must be a plain file that is not an input, the feed or the output");
        }
        let [real, dry] = [COLUMNS, DRY_RUN_COLUMNS].map(|names| names.join(",") + "\n");
        let mut start = Vec::new();
        if path.exists() {
            File::open(path)?.take(dry.len() as u64).read_to_end(&mut start)?;
        }
        let is_ours = [&real, &dry].iter().any(|header| start.starts_with(header.as_bytes()));
        let has_real_edits = start.starts_with(real.as_bytes()) && start.len() > real.len();
        if has_real_edits && dry_run {
            return refuse("lists the edits of a real run; name another file for a dry run");
        } else if !is_ours && !start.is_empty() && !file.force {
            return refuse("exists, and is no audit; --force replaces it");
        } else if !has_real_edits {
            numdip_durable::write(disk, path, if dry_run { dry } else { real }.as_bytes())?;
        }
        let encoder = Encoder::new(Format::Csv, &COLUMNS);
        Ok(Self { encoder, disk: Arc::clone(disk), path: path.into(), file: Mutex::new(None) })
    }

    /// A place for one file's edits to wait.
    pub(super) fn spool(&self) -> SpooledTempFile {
        SpooledTempFile::new_in(1 << 20, numdip_durable::parent(&self.path))
    }

    pub(super) fn add(&self, edits: impl Read) -> io::Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(AppendFile::open(&self.disk, &self.path)?),
        };

        io::copy(&mut io::BufReader::with_capacity(256 << 10, edits), file)?;
        file.flush()
    }

    /// Leaves what has been added to the batch's next sync.
    pub(super) fn sync_with(&self, batch: &Batch) -> io::Result<()> {
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner).take();
        file.map_or(Ok(()), |file| file.sync_with(batch))
    }
}
