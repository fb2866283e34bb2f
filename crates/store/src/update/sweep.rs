//! Lets old history go, and removes the files that nothing refers to. A reader that has such a
//! file mapped keeps it until it is done.

use crate::folder::Folder;
use crate::history::FileName;
use crate::manifest::Manifest;
use crate::{Result, Table, Version};

/// The earliest version that history should still lead back to.
pub fn oldest_to_keep(folder: &Folder, manifest: &Manifest, now: i64) -> Result<u64> {
    let mut oldest = manifest.oldest;
    while oldest.saturating_add(manifest.retention.versions) < manifest.version {
        let next: Version = folder.read(&FileName::of_version(oldest + 1))?;
        if now - next.time < manifest.retention.age_ms {
            break;
        }
        oldest += 1;
    }
    Ok(oldest)
}

/// The caller must hold the table's lock.
pub fn sweep(table: &Table) -> Result<()> {
    let (folder, manifest) = (table.folder(), table.manifest());
    if !folder.path.exists() {
        return Ok(());
    }
    numdip_durable::clear_temporaries(&folder.disk, &folder.path)?;
    let in_use: Vec<_> = manifest.files().map(|file| &file.name).collect();
    let history = manifest.oldest + 1..=manifest.version;
    // A rollback reaches the oldest version, so the history lists it. Its files are not needed.
    let oldest = FileName::of_version(manifest.oldest);
    let is_spare = |name: &String| {
        *name != oldest
            && FileName::parse(name).is_some_and(|file| {
                !(file.is_history && history.contains(&file.version) || in_use.contains(&name))
            })
    };
    folder.remove_spare(is_spare)
}
