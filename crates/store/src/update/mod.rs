//! Makes a table's next version.
//!
//! An update holds the table's lock and works on a table that only it can see. Each step writes
//! its files and syncs them; the commit writes the version's history, then the manifest, then when
//! sources delivered, and last removes what nothing refers to. Until the manifest is replaced,
//! readers and crashes see the old version; the next update sweeps away what a failed one left.

mod compact;
mod purge;
mod reorder;
mod rollback;
mod step;
mod sweep;

use std::sync::atomic::{AtomicU32, Ordering};

use numdip_durable::Lock;
use numdip_table::Match;

pub use compact::layers_to_merge;
use step::Output;
pub use step::{Changes, Recorder, Step};

use crate::history::{FileName, StepRecord};
use crate::manifest::{CHECKED, Checked, Manifest, SourceRecord};
use crate::names::check_name;
use crate::{Counts, Delivered, Error, Result, Retention, SourceSettings, Store, Table, Version};

const MAX_COLUMNS: usize = 4096;

/// The next version of a table, in the making. Dropping it changes nothing.
pub struct Update {
    published: Table,
    table: Table,
    checked: Checked,
    steps: Vec<StepRecord>,
    files_named: AtomicU32,
    now: i64,
    /// Absent in a dry run, which writes nothing.
    lock: Option<Lock>,
}

impl Store {
    /// Waits for the table's other writer, and starts its next version. A table that does not
    /// exist yet has version 0. A dry run writes nothing, and waits for nobody.
    pub fn update(&self, name: &str, dry_run: bool) -> Result<Update> {
        let folder = self.folder(name)?;
        let lock = (!dry_run).then(|| self.lock(name)).transpose()?;
        let table = self.find_table(name)?.unwrap_or_else(|| {
            let manifest = Manifest { id: fastrand::u64(..), ..Manifest::default() };
            Table::assemble(name, folder, manifest, Checked::default(), Vec::new())
        });
        if table.shards().is_some() {
            return Err(Error::InShards(name.into()));
        } else if !dry_run {
            sweep::sweep(&table)?;
        }
        Ok(Update {
            published: table.clone(),
            checked: table.checked().clone(),
            steps: Vec::new(),
            files_named: AtomicU32::new(0),
            // Versions stay in order even if the clock is set back.
            now: jiff::Timestamp::now().as_millisecond().max(table.changed_at() + 1),
            table,
            lock,
        })
    }

    /// Starts the next version of a table that must exist.
    fn update_existing(&self, name: &str) -> Result<Update> {
        self.table(name)?;
        let update = self.update(name, false)?;
        if update.table.version() == 0 { Err(self.no_table(name)) } else { Ok(update) }
    }
}

impl Update {
    /// The table as it stands after the steps so far.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The time that this update's changes carry, in milliseconds since 1970.
    pub fn now(&self) -> i64 {
        self.now
    }

    /// Gives a new table its kind of keys and dates, or checks them against an existing table's.
    pub fn shape(&mut self, matching: Match, has_dates: bool) -> Result<()> {
        let has = match &self.table {
            table if table.version() == 0 => {
                return self.edit(|it| (it.matching, it.effective) = (matching, has_dates));
            }
            table if table.matching() != matching => format!("--match {}", table.matching().name()),
            table if table.has_dates() == has_dates => return Ok(()),
            _ => (if has_dates { "no --effective" } else { "--effective" }).into(),
        };
        Err(Error::OtherShape { table: self.table.name().into(), has })
    }

    /// Sets how much history the table keeps.
    pub fn retain(&mut self, retention: Retention) -> Result<()> {
        self.edit(|manifest| manifest.retention = retention)
    }

    /// Remembers a source's settings, adding it if it is new: where the order of preference names
    /// it, or else last.
    pub fn set_source(&mut self, name: &str, settings: SourceSettings) -> Result<()> {
        check_name(name)?;
        self.edit(|manifest| match manifest.sources.iter_mut().find(|it| it.name == name) {
            Some(source) => source.settings = settings,
            None => {
                manifest.sources.push(SourceRecord {
                    name: name.into(),
                    settings,
                    ..<_>::default()
                });
                let rank = |name: &String| manifest.prefer.iter().position(|it| it == name);
                manifest.sources.sort_by_key(|source| rank(&source.name).unwrap_or(usize::MAX));
            }
        })
    }

    /// The number of each of a feed's columns. A name that differs from the table's only in case
    /// is that column, unless the feed has both.
    pub fn number_columns(&mut self, names: &[String]) -> Result<Vec<usize>> {
        let mut columns = self.table.all_columns().to_vec();
        let ids = crate::number_names(&mut columns, names);
        if columns.len() > MAX_COLUMNS {
            return Err(Error::TooManyColumns {
                table: self.table.name().into(),
                limit: MAX_COLUMNS,
            });
        }
        self.edit(|manifest| manifest.columns = columns)?;
        Ok(ids)
    }

    /// Records that a source has delivered.
    pub fn set_delivered(&mut self, source: &str, delivered: Delivered) {
        self.checked.sources.insert(source.into(), delivered);
    }

    /// Publishes the steps as a new version, if there were any, and returns the table's version.
    pub fn commit(mut self, action: &str, counts: Counts) -> Result<u64> {
        let is_new_version = !self.steps.is_empty() || self.published.version() == 0;
        self.publish(is_new_version.then_some((action, counts)))?;
        Ok(self.table.version())
    }

    fn publish(&mut self, version: Option<(&str, Counts)>) -> Result<()> {
        if self.lock.is_none() {
            return Ok(());
        }
        let folder = self.table.folder().clone();
        self.make_folder()?;
        self.compact()?;
        let mut manifest = self.table.manifest().clone();
        if let Some((action, counts)) = version {
            (manifest.version, manifest.changed_at) = (manifest.version + 1, self.now);
            let record = Version {
                version: manifest.version,
                time: self.now,
                action: action.into(),
                counts,
                keys: manifest.keys,
                preference_before: self.published.source_names(),
                steps: std::mem::take(&mut self.steps),
            };
            folder.write(&FileName::of_version(manifest.version), &record)?;
        }
        manifest.oldest = sweep::oldest_to_keep(&folder, &manifest, self.now)?;
        let is_edited = manifest != *self.published.manifest();
        if is_edited {
            folder.write_manifest(&manifest)?;
        }
        if self.checked != *self.published.checked() {
            folder.write(CHECKED, &self.checked)?;
        }
        if is_edited {
            self.edit(|it| *it = manifest)?;
            sweep::sweep(&self.table)?;
        }
        Ok(())
    }

    /// Changes the working table's manifest.
    fn edit(&mut self, edit: impl FnOnce(&mut Manifest)) -> Result<()> {
        let (table, mut manifest) = (&self.table, self.table.manifest().clone());
        edit(&mut manifest);
        let (folder, checked) = (table.folder().clone(), table.checked().clone());
        self.table = Table::open(table.name(), folder, manifest, checked, Some(table))?;
        Ok(())
    }

    fn make_folder(&self) -> Result<()> {
        let folder = self.table.folder();
        Ok(numdip_durable::private_folder(&folder.disk, &folder.path)?)
    }

    fn new_output(&self, kind: &str) -> Output {
        Output::new(self.name_file(kind), self.table.matching())
    }

    /// A fresh name for a file of the next version.
    fn name_file(&self, kind: &str) -> String {
        let count = self.files_named.fetch_add(1, Ordering::Relaxed);
        format!("v{}-{count}.{kind}", self.published.version() + 1)
    }
}
