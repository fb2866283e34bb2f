//! The list of edits, as CSV. A file's edits join it only once the file is whole.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use numdip_durable::{AppendFile, Batch, Disk};
use numdip_records::Input;
use numdip_records::write::{Encoder, Format};
use tempfile::SpooledTempFile;

use super::{Error, Result};

const COLUMNS: [&str; 6] = ["file", "line", "number", "column", "before", "after"];

pub(super) struct Audit {
    pub(super) encoder: Encoder,
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// Closed by each sync, and opened again when there is more to add.
    file: Mutex<Option<AppendFile>>,
}

impl Audit {
    /// Starts the list. A run that `resumes` another adds to that one's.
    pub(super) fn open(
        disk: &Arc<dyn Disk>,
        path: &Path,
        inputs: &[Input],
        resumes: bool,
    ) -> Result<Self> {
        let (encoder, mut header, mut start) =
            (Encoder::new(Format::Csv, &COLUMNS), Vec::new(), Vec::new());
        encoder.text_row(&mut header, &COLUMNS)?;
        if let Ok(real) = path.canonicalize() {
            std::fs::File::open(path)?.take(header.len() as u64).read_to_end(&mut start)?;
            let is_input = |input: &Input| {
                input.path.file_name() == real.file_name()
                    && input.path.canonicalize().is_ok_and(|it| it == real)
            };
            if !real.is_file() || inputs.iter().any(is_input) {
                return Err(Error::Refused(format!(
                    "--audit {} must be a plain file that is not an input",
                    path.display()
                )));
            }
        }
        if !resumes || start != header {
            numdip_durable::write(disk, path, &header)?;
        }
        Ok(Self { encoder, disk: Arc::clone(disk), path: path.into(), file: Mutex::new(None) })
    }

    /// A place for one file's edits to wait.
    pub(super) fn spool(&self) -> SpooledTempFile {
        SpooledTempFile::new_in(1 << 20, numdip_durable::parent(&self.path))
    }

    pub(super) fn add(&self, mut edits: SpooledTempFile) -> io::Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(AppendFile::open(&self.disk, &self.path)?),
        };
        edits.rewind()?;
        io::copy(&mut io::BufReader::with_capacity(256 << 10, edits), file)?;
        file.flush()
    }

    /// Leaves what has been added to the batch's next sync.
    pub(super) fn sync_with(&self, batch: &Batch) -> io::Result<()> {
        let file = self.file.lock().unwrap_or_else(PoisonError::into_inner).take();
        file.map_or(Ok(()), |file| file.sync_with(batch))
    }
}
