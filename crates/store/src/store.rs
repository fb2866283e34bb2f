//! A folder of tables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use numdip_durable::{Disk, Lock};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::folder::{self, Folder};
use crate::manifest::{CHECKED, Checked, MANIFEST, Manifest};
use crate::names::check_name;
use crate::{Error, Result, Table};

/// A folder of tables. It is created, for its owner alone, by the first load.
#[derive(Clone)]
pub struct Store {
    path: PathBuf,
    disk: Arc<dyn Disk>,
}

impl Store {
    /// The store in a folder. Nothing is read until a table is asked for.
    pub fn open(path: impl Into<PathBuf>) -> Self {
        Self::on_disk(path, numdip_durable::real())
    }

    /// A store that writes through `disk`, which a test can break.
    pub fn on_disk(path: impl Into<PathBuf>, disk: Arc<dyn Disk>) -> Self {
        Self { path: path.into(), disk }
    }

    /// The store's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates the store's folder if it is missing.
    pub fn create(&self) -> Result<()> {
        Ok(numdip_durable::private_folder(&self.disk, &self.path)?)
    }

    /// The names of the tables, in order.
    pub fn table_names(&self) -> Result<Vec<String>> {
        let mut names = folder::list(&self.path)?;
        names.retain(|name| self.path.join(name).join(MANIFEST).exists());
        Ok(names)
    }

    /// The latest version of a table.
    pub fn table(&self, name: &str) -> Result<Table> {
        self.find_table(name)?.ok_or_else(|| self.no_table(name))
    }

    /// The latest version of a table, if there is such a table.
    pub fn find_table(&self, name: &str) -> Result<Option<Table>> {
        self.read_table(name, None)
    }

    /// The latest version of a table that is already open. Files that both have are shared, and
    /// are not verified again.
    pub fn refresh(&self, table: &Table) -> Result<Table> {
        self.read_table(table.name(), Some(table))?.ok_or_else(|| self.no_table(table.name()))
    }

    fn read_table(&self, name: &str, earlier: Option<&Table>) -> Result<Option<Table>> {
        let folder = self.folder(name)?;
        let mut failed = None;
        loop {
            // A writer records a delivery after its version. Reading in the other order means
            // that no row can claim a check that came after it was replaced.
            let checked: Checked = folder.read_if_there(CHECKED)?.unwrap_or_default();
            let Some(manifest) = folder.read_if_there::<Manifest>(MANIFEST)? else {
                return Ok(None);
            };
            match Table::open(name, folder.clone(), manifest.clone(), checked, earlier) {
                Err(error) if error.may_be_a_race() && failed.as_ref() != Some(&manifest) => {
                    failed = Some(manifest);
                }
                other => return other.map(Some),
            }
        }
    }

    /// Removes a table with its history and rejects, even a damaged one. Open readers go on.
    pub fn drop_table(&self, name: &str) -> Result<()> {
        let folder = self.folder(name)?;
        if !self.lock_path(name).exists() && !folder.path.join(MANIFEST).exists() {
            return Err(self.no_table(name));
        }
        let _lock = self.lock(name)?;
        if !folder.path.exists() {
            return Err(self.no_table(name));
        }
        folder.remove(MANIFEST)?;
        folder.sync()?;
        numdip_durable::clear_temporaries(&self.disk, &folder.path)?;
        let ours = folder.list()?.into_iter().filter(|name| is_table_file(name));
        ours.into_iter().try_for_each(|name| folder.remove(&name))?;
        folder.sync()?;
        // Someone else's files may keep the folder, but without a manifest it is no table.
        let _ = std::fs::remove_dir(&folder.path);
        Ok(())
    }

    /// Changes a small document about the whole store, and gives what `edit` gives. One process at a
    /// time does so.
    pub fn edit_note<N: Default + Clone + PartialEq + Serialize + DeserializeOwned, T>(
        &self,
        name: &str,
        edit: impl FnOnce(&mut N) -> T,
    ) -> Result<T> {
        let (name, folder) =
            (format!(".{name}"), Folder { path: self.path.clone(), disk: Arc::clone(&self.disk) });
        let _lock = self.lock(&name)?;
        let before: N = folder.read_if_there(&name)?.unwrap_or_default();
        let mut note = before.clone();
        let result = edit(&mut note);
        (note != before).then(|| folder.write(&name, &note)).transpose().map(|_| result)
    }

    pub(crate) fn folder(&self, name: &str) -> Result<Folder> {
        check_name(name)?;
        Ok(Folder { path: self.path.join(name), disk: Arc::clone(&self.disk) })
    }

    /// Waits for the table's other writer. The lock is outside the table's folder, and is never
    /// removed, so that dropping a table cannot give two writers different locks.
    pub(crate) fn lock(&self, name: &str) -> Result<Lock> {
        self.create()?;
        Ok(Lock::wait(&self.lock_path(name))?)
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.path.join(format!(".{name}.lock"))
    }

    pub(crate) fn no_table(&self, name: &str) -> Error {
        let known = self.table_names().unwrap_or_default();
        Error::NoTable { name: name.into(), store: self.path.clone(), known }
    }
}

pub(crate) fn is_table_file(name: &str) -> bool {
    name == CHECKED
        || name.ends_with(crate::rejects::SUFFIX)
        || crate::history::FileName::parse(name).is_some()
}
