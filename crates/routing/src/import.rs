//! Imports finished calls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use numdip_durable::{AtomicFile, Disk, PRIVATE_FILE};
use numdip_events::Importer;
use numdip_records::write::{Format, RowWriter};

use crate::{Plan, Records, Result};

const EXAMPLES: usize = 3;

/// What an import did. Each row is among `imported`, `duplicates` or `rejected`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Imported {
    /// Rows.
    pub read: u64,
    /// Calls that are new.
    pub imported: u64,
    /// Calls that had been imported before.
    pub duplicates: u64,
    /// Rows that are no calls.
    pub rejected: u64,
    /// The first few of them, as `file:line: reason`.
    pub first_rejected: Vec<String>,
    /// The file that has them all.
    #[serde(skip)]
    pub rejects: PathBuf,
    /// Why each file that could not be read to its end was not.
    pub failures: Vec<String>,
}

/// Adds the calls in some files to a store, rated by `plan`.
pub fn import(
    store: &Path,
    disk: Arc<dyn Disk>,
    plan: &Plan,
    records: &Records,
    now: i64,
) -> Result<Imported> {
    let mut importer = Importer::new(store, Arc::clone(&disk), plan.retention(), now)?;
    let (mut summary, mut file) =
        (Imported { rejects: importer.folder().join("rejects.csv"), ..Imported::default() }, None);
    let rejects = AtomicFile::create(&disk, &summary.rejects, PRIVATE_FILE)?;
    let mut rejects = RowWriter::new(Format::Csv, &["file", "line", "reason", "row"], rejects)?;
    summary.failures = records.read(plan, &mut |calls| {
        if file.replace(calls.file.clone()).as_ref() != Some(&calls.file) {
            importer.next_file();
        }
        for (image, mark) in calls.iter() {
            *(if importer.push(image, mark)? {
                &mut summary.imported
            } else {
                &mut summary.duplicates
            }) += 1;
        }
        for (line, why, row) in &calls.rejects {
            summary.rejected += 1;
            summary.first_rejected.extend(
                (summary.rejected <= EXAMPLES as u64)
                    .then(|| format!("{}:{line}: {why}", calls.file.1)),
            );
            rejects.text_row(&[
                calls.file.1.as_bytes(),
                line.to_string().as_bytes(),
                why.as_bytes(),
                row,
            ])?;
        }
        Ok(())
    })?;
    importer.publish()?;
    rejects.finish()?.commit()?;
    Ok(Imported { read: summary.imported + summary.duplicates + summary.rejected, ..summary })
}
