//! A version of a table as a list of files, by which it can be copied elsewhere.
//!
//! A file is known by its checksum, so a copy needs only those that it does not have.

use std::sync::Arc;

use bytes::Bytes;
use numdip_table::Error::Damaged;
use numdip_table::{Built, File};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Stamp;
use crate::folder::Folder;
use crate::history::{FileName, StepRecord};
use crate::manifest::{Checked, Manifest, StoredFile};
use crate::rejects::reject_files;
use crate::{Error, Result, Shards, Table};

/// All that makes up a version of a table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub(crate) manifest: Manifest,
    pub(crate) checked: Checked,
    /// Its history and rejects.
    pub(crate) others: Vec<Listed>,
}

/// One file of a [`Listing`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// Its name in the table's folder.
    pub name: String,
    /// Stands for all of its bytes.
    pub checksum: u64,
    /// Its size.
    pub bytes: u64,
}

/// A base or a delta of one source in one shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// The place of the source among the table's.
    pub source: usize,
    /// The shard.
    pub shard: usize,
    /// What the file holds.
    pub built: Built,
}

/// The name of a file that answers, in a copy. It follows from the bytes, so a file that arrives
/// never takes the name of another that is being read.
pub(crate) fn name_by_content(checksum: u64) -> String {
    format!("v0-{checksum:016x}.rows")
}

impl Listed {
    /// Describes a file, of which only the end need be read if it is a table file.
    pub(crate) fn of(name: &str, bytes: Bytes) -> numdip_table::Result<Self> {
        let length = bytes.len() as u64;
        let checksum = if FileName::is_document(name) {
            xxh3_64(&bytes)
        } else {
            File::open(bytes)?.checksum()
        };
        Ok(Self { name: name.into(), checksum, bytes: length })
    }

    /// Fails unless these are its bytes, every one.
    pub(crate) fn verify(&self, bytes: &Bytes) -> numdip_table::Result<()> {
        if Self::of(&self.name, bytes.clone())? != *self {
            return Err(Damaged);
        }
        if FileName::is_document(&self.name) { Ok(()) } else { File::open(bytes.clone())?.verify() }
    }
}

impl Listing {
    /// Which version of which table it is.
    pub fn stamp(&self) -> Stamp {
        self.manifest.stamp()
    }

    /// How the table is split.
    pub fn shards(&self) -> Option<&Shards> {
        self.manifest.shards.as_ref()
    }

    /// The files that answers come from.
    pub fn answering(&self) -> impl Iterator<Item = Listed> {
        self.manifest.files().map(|StoredFile { name, built, .. }| Listed {
            name: name.clone(),
            checksum: built.checksum,
            bytes: built.bytes,
        })
    }

    /// Every file, the history's first, since those are the first to go.
    pub fn files(&self) -> impl Iterator<Item = Listed> {
        self.others.iter().cloned().chain(self.answering())
    }

    /// A table that has this one's name, columns and settings, and no rows. A job can be checked
    /// against it without fetching a file.
    pub fn hollow(&self, name: &str) -> Table {
        let folder = Folder { path: Default::default(), disk: numdip_durable::real() };
        let files = self.manifest.sources.iter().map(|_| Vec::new()).collect();
        Table::assemble(name, folder, self.manifest.clone(), self.checked.clone(), files)
    }

    /// The same version with no history, which is enough to answer from.
    pub fn without_history(mut self) -> Self {
        self.manifest.oldest = self.manifest.version;
        Self { others: Vec::new(), ..self }
    }

    /// The same version, with only some of its shards if it has any.
    pub fn only_shards(mut self, kept: &[usize]) -> Self {
        self.manifest.keep_shards(kept);
        self
    }

    /// The same version, made of `pieces`, the newest first.
    pub fn in_shards(self, shards: Shards, pieces: impl IntoIterator<Item = Piece>) -> Self {
        let mut listing = self.without_history();
        let sources = &mut listing.manifest.sources;
        sources.iter_mut().for_each(|source| source.files.clear());
        for Piece { source, shard, built } in pieces {
            let name = name_by_content(built.checksum);
            sources[source].files.push(StoredFile { name, built, shard: Some(shard) });
        }
        sources.iter_mut().for_each(|source| source.files.sort_by_key(|file| file.shard));
        listing.manifest.shards = Some(shards);
        listing
    }
}

impl Table {
    /// Lists the files that answers come from.
    pub fn listing(&self) -> Listing {
        let (manifest, checked) = (self.manifest().clone(), self.checked().clone());
        Listing { manifest, checked, others: Vec::new() }.without_history()
    }

    /// Lists the history and the rejects too. A later version may have removed some of them, which
    /// gives an error that [may be a race](Error::may_be_a_race).
    pub fn full_listing(&self) -> Result<Listing> {
        let (folder, mut names) = (self.folder(), Vec::new());
        for version in self.versions()? {
            names.push(FileName::of_version(version.version));
            if version.version > self.oldest_version() {
                names.extend(version.steps.iter().flat_map(StepRecord::files).cloned());
            }
        }
        let list = |name: String| {
            Listed::of(&name, folder.map(&name)?).map_err(Error::in_file(&folder.path.join(&name)))
        };
        let others =
            names.into_iter().chain(reject_files(folder)?).map(list).collect::<Result<_>>()?;
        Ok(Listing { manifest: self.manifest().clone(), checked: self.checked().clone(), others })
    }

    /// The bytes of one of its listed files, all verified.
    pub fn bytes_of(&self, listed: &Listed) -> Result<Bytes> {
        let mut open = self.sources().iter().flat_map(|source| &source.files);
        let bytes = match open.find(|file| file.checksum() == listed.checksum).map(Arc::as_ref) {
            Some(file) => file.bytes().clone(),
            None => self.folder().map(&listed.name)?,
        };
        listed.verify(&bytes).map_err(Error::in_file(&self.folder().path.join(&listed.name)))?;
        Ok(bytes)
    }
}
