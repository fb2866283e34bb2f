//! Takes in a version that was made elsewhere: its files one by one, each verified before it has a
//! name, and then its manifest. Files that arrived before an interruption are kept for the next try.

use std::collections::HashSet;
use std::io::{self, Read};

use numdip_durable::{AtomicFile, Lock, PRIVATE_FILE};
use numdip_table::Error::Damaged;

use crate::folder::{Folder, map};
use crate::history::FileName;
use crate::listing::name_by_content;
use crate::manifest::{CHECKED, Checked, MANIFEST, Manifest};

use crate::store::is_table_file;

use crate::{Error, Listed, Listing, Result, Stamp, Store, Table};

/// A version on its way in. It holds the table's lock, and readers see none of it until the commit.
pub struct Arrival {
    name: String,
    folder: Folder,
    listing: Listing,
    _lock: Lock,
}

impl Store {
    /// Waits for the table's other writer, and starts to replace the table with a listed version.
    pub fn receive(&self, name: &str, mut listing: Listing) -> Result<Arrival> {
        let (folder, _lock) = (self.folder(name)?, self.lock(name)?);
        if listing.others.iter().any(|file| file.name.contains('/') || !is_table_file(&file.name)) {
            return Err(Error::in_file(&folder.path)(Damaged));
        }
        for file in listing.manifest.sources.iter_mut().flat_map(|source| &mut source.files) {
            file.name = name_by_content(file.built.checksum);
        }
        numdip_durable::private_folder(&folder.disk, &folder.path)?;
        numdip_durable::clear_temporaries(&folder.disk, &folder.path)?;
        Ok(Arrival { name: name.into(), folder, listing, _lock })
    }
}

impl Arrival {
    fn current(&self) -> Option<Manifest> {
        self.folder.read(MANIFEST).ok()
    }

    /// The version that it would replace, unless there is none or its manifest is damaged.
    pub fn replaces(&self) -> Option<Stamp> {
        self.current().map(|manifest| manifest.stamp())
    }

    fn has(&self, file: &Listed) -> bool {
        let found = self.folder.map(&file.name).ok().and_then(|it| Listed::of(&file.name, it).ok());
        found.as_ref() == Some(file)
    }

    /// Readies the folder, and gives the files that must be fetched. Those that have the same bytes
    /// are listed once.
    pub fn begin(&self) -> Result<Vec<Listed>> {
        let (mut missing, here): (Vec<_>, Vec<_>) =
            self.listing.files().partition(|it| !self.has(it));
        let replaces_history = missing.iter().any(|file| {
            FileName::is_document(&file.name) && self.folder.path.join(&file.name).exists()
        });
        if let Some(current) = self.current().filter(|_| replaces_history) {
            // The two versions share no past, and the old one must not be read with the new one's.
            self.folder.write_manifest(&Manifest { oldest: current.version, ..current })?;
        }
        let mut known = HashSet::<_>::from_iter(here.iter().map(|file| file.checksum));
        missing.retain(|file| known.insert(file.checksum));
        Ok(missing)
    }

    /// Writes a file, and gives it its name only if every byte is right.
    pub fn put(&self, file: &Listed, bytes: impl Read) -> Result<()> {
        let path = self.folder.path.join(&file.name);
        let mut out = AtomicFile::create(&self.folder.disk, &path, PRIVATE_FILE)?;
        io::copy(&mut io::BufReader::with_capacity(1 << 20, bytes.take(file.bytes + 1)), &mut out)?;
        file.verify(&map(out.file())?).map_err(Error::in_file(&path))?;
        Ok(out.commit()?)
    }

    /// Makes it the table's version, once every file that [`begin`](Self::begin) gave has been put.
    pub fn commit(self) -> Result<Table> {
        let (absent, here): (Vec<_>, Vec<_>) = self.listing.files().partition(|it| !self.has(it));
        for file in absent {
            let twin = here.iter().find(|it| it.checksum == file.checksum).unwrap_or(&file);
            self.put(&file, &self.folder.map(&twin.name)?[..])?;
        }
        let is_new = self.current().as_ref() != Some(&self.listing.manifest);
        let Self { name, folder, listing: Listing { manifest, checked, .. }, .. } = &self;
        let table = Table::open(name, folder.clone(), manifest.clone(), checked.clone(), None)?;
        if is_new {
            folder.write_manifest(manifest)?;
        }
        if folder.read::<Checked>(CHECKED).ok().as_ref() != Some(checked) {
            folder.write(CHECKED, checked)?;
        }
        self.keep_only(self.listing.files().map(|file| file.name).chain([CHECKED.into()]))?;
        Ok(table)
    }

    fn keep_only(&self, names: impl Iterator<Item = String>) -> Result<()> {
        let kept = HashSet::<_>::from_iter(names);
        self.folder.remove_spare(|name| is_table_file(name) && !kept.contains(name))
    }

    /// Opens the version without making it the table's, for a store that is only a cache. Files
    /// that are in no shard of `whole` are removed.
    pub fn open_cached(self, whole: &Listing) -> Result<Table> {
        self.keep_only(whole.answering().map(|file| name_by_content(file.checksum)))?;
        let Listing { manifest, checked, .. } = self.listing;
        Table::open(&self.name, self.folder, manifest, checked, None)
    }
}
