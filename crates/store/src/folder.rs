//! One table's folder: the small checksummed documents in it, and its table files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use numdip_durable::{AtomicFile, Disk, PRIVATE_FILE};
use numdip_table::Error::{Damaged, NewerFormat};
use numdip_table::{Builder, File, Match};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::manifest::{MANIFEST, Manifest};
use crate::{Error, Result};

/// A document's first line is this word, its format, and the checksum of the JSON after it.
const MAGIC: &str = "numdip";
const FORMAT: &str = "1";
/// A reader that knows nothing of shards would give wrong answers from them, and so must refuse.
const SHARDED_FORMAT: &str = "2";

#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    pub disk: Arc<dyn Disk>,
}

fn checksum(format: &str, json: &str) -> String {
    format!("{:016x}", xxh3_64(format!("{format} {json}").as_bytes()))
}

fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> numdip_table::Result<T> {
    let text = str::from_utf8(bytes).map_err(|_| Damaged)?;
    let (first_line, json) = text.split_once('\n').ok_or(Damaged)?;
    match first_line.split(' ').collect::<Vec<_>>()[..] {
        [MAGIC, format, sum] if sum == checksum(format, json) => match format {
            FORMAT | SHARDED_FORMAT => serde_json::from_str(json).map_err(|_| Damaged),
            _ => Err(NewerFormat),
        },
        _ => Err(Damaged),
    }
}

impl Folder {
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let path = self.path.join(name);
        unseal(&fs::read(&path).map_err(Error::reading(&path))?).map_err(Error::in_file(&path))
    }

    pub fn read_if_there<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        match self.read(name) {
            Err(error) if error.is_missing_file() => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn write(&self, name: &str, document: &impl Serialize) -> Result<()> {
        self.write_as(FORMAT, name, document)
    }

    pub fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.write_as(
            if manifest.shards.is_some() { SHARDED_FORMAT } else { FORMAT },
            MANIFEST,
            manifest,
        )
    }

    fn write_as(&self, format: &str, name: &str, document: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(document).map_err(std::io::Error::from)? + "\n";
        let text = format!("{MAGIC} {format} {}\n{json}", checksum(format, &json));
        Ok(numdip_durable::write(&self.disk, &self.path.join(name), text.as_bytes())?)
    }

    pub fn map(&self, name: &str) -> Result<Bytes> {
        let path = self.path.join(name);
        fs::File::open(&path).and_then(|file| map(&file)).map_err(Error::reading(&path))
    }

    pub fn open(&self, name: &str) -> Result<File> {
        File::open(self.map(name)?).map_err(Error::in_file(&self.path.join(name)))
    }

    pub fn verify(&self, name: &str) -> Result<()> {
        self.open(name)?.verify().map_err(Error::in_file(&self.path.join(name)))
    }

    pub fn create(&self, name: &str, matching: Match, rows: u64) -> Result<Builder<AtomicFile>> {
        let file = AtomicFile::create(&self.disk, &self.path.join(name), PRIVATE_FILE)?;
        Ok(Builder::new(file, matching, rows)?)
    }

    /// Removes the files that the manifest no longer needs.
    pub fn remove_spare(&self, is_spare: impl FnMut(&String) -> bool) -> Result<()> {
        let spare = Vec::from_iter(self.list()?.into_iter().filter(is_spare));
        if !spare.is_empty() {
            // A writer that was killed may have left a manifest that a power cut would still undo,
            // and the one before it may need these files.
            self.sync()?;
        }
        spare.iter().try_for_each(|name| self.remove(name))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        Ok(numdip_durable::remove(&self.disk, &self.path.join(name))?)
    }

    pub fn sync(&self) -> Result<()> {
        Ok(numdip_durable::sync_folder(&self.disk, &self.path)?)
    }

    pub fn list(&self) -> Result<Vec<String>> {
        list(&self.path)
    }
}

/// The names in a folder, in order. One that does not exist is empty.
pub fn list(path: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(Error::reading(path))?,
    };
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<std::io::Result<Vec<_>>>().map_err(Error::reading(path))?;
    names.sort();
    Ok(names)
}

/// The bytes of a finished file that has no name, so that nobody can change them.
pub fn map_unnamed(file: fs::File) -> std::io::Result<Bytes> {
    map(&file)
}

#[allow(unsafe_code)]
pub fn map(file: &fs::File) -> std::io::Result<Bytes> {
    // SAFETY: table files are private to their owner, and are replaced or removed but never
    // written again, so the mapped bytes do not change.
    unsafe { memmap2::Mmap::map(file) }.map(Bytes::from_owner)
}
