//! One version of a table, open for reading.

use std::sync::Arc;

use numdip_table::{File, Match};

use crate::folder::Folder;
use crate::manifest::{Checked, Manifest, SourceRecord, StoredFile};
use crate::{Error, NumberOptions, Result, Retention, Shards, Source, find_name};

/// One version of a table. It never changes, whatever is loaded later, and clones share it.
#[derive(Clone)]
pub struct Table(Arc<Version>);

struct Version {
    name: String,
    folder: Folder,
    manifest: Manifest,
    checked: Checked,
    sources: Vec<Source>,
    column_ids: Vec<usize>,
    columns: Vec<String>,
}

impl Table {
    /// Opens the files that `manifest` names, unless an `earlier` version has them open.
    pub(crate) fn open(
        name: &str,
        folder: Folder,
        manifest: Manifest,
        checked: Checked,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let open_files = earlier.into_iter().flat_map(Self::sources).flat_map(|it| &it.files);
        let open = |stored: &StoredFile| {
            let is_it = |file: &File| file.checksum() == stored.built.checksum;
            if let Some(file) = open_files.clone().find(|file| is_it(file)) {
                return Ok(Arc::clone(file));
            }
            let file = Some(folder.open(&stored.name)?).filter(is_it).map(Arc::new);
            let path = folder.path.join(&stored.name);
            file.ok_or(numdip_table::Error::Damaged).map_err(Error::in_file(&path))
        };
        let files = manifest.sources.iter().map(|source| source.files.iter().map(open).collect());
        let files = files.collect::<Result<_>>()?;
        Ok(Self::assemble(name, folder, manifest, checked, files))
    }

    pub(crate) fn assemble(
        name: &str,
        folder: Folder,
        manifest: Manifest,
        checked: Checked,
        files: Vec<Vec<Arc<File>>>,
    ) -> Self {
        let checked = match checked.id == manifest.id {
            true => checked,
            false => Checked { id: manifest.id, ..Checked::default() },
        };
        let source = |(record, files): (&SourceRecord, _)| {
            let delivered = checked.sources.get(&record.name).copied().unwrap_or_default();
            Source::new(record.clone(), delivered, files, manifest.shards.clone())
        };
        let sources: Vec<_> = manifest.sources.iter().zip(files).map(source).collect();
        let mut is_listed = vec![false; manifest.columns.len()];
        let ids = sources.iter().flat_map(Source::column_ids).copied();
        let column_ids =
            Vec::from_iter(ids.filter(|&id| !std::mem::replace(&mut is_listed[id], true)));
        let columns = column_ids.iter().map(|&id| manifest.columns[id].clone()).collect();
        let name = name.into();
        Self(Arc::new(Version { name, folder, manifest, checked, sources, column_ids, columns }))
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    pub(crate) fn checked(&self) -> &Checked {
        &self.0.checked
    }

    pub(crate) fn folder(&self) -> &Folder {
        &self.0.folder
    }

    /// The table's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Tells this table from any other, such as a dropped one of the same name.
    pub fn id(&self) -> u64 {
        self.manifest().id
    }

    /// Counts from 1, and goes up whenever an answer may have changed.
    pub fn version(&self) -> u64 {
        self.manifest().version
    }

    /// Equal for two tables only if they give the same answers.
    pub fn content_id(&self) -> u128 {
        // A store that is restored from a copy gives its versions' numbers out again.
        let version = self.version() ^ (self.changed_at() as u64).rotate_left(24);
        u128::from(self.id()) << 64 | u128::from(version)
    }

    /// The places in its group of an entry's rows, as of a time if the table has dates.
    #[inline]
    pub fn rows_in_force(&self, entry: numdip_table::Entry<'_>, time: i64) -> std::ops::Range<u32> {
        if self.has_dates() { entry.run_at(time) } else { entry.run() }
    }

    /// The rows of exactly this key, in the first source that has it.
    pub fn find(&self, key: numdip_table::Key<'_>) -> Result<Option<numdip_table::Entry<'_>>> {
        Ok(crate::source::first_holder(self.sources(), key)?)
    }

    /// Whether two readings of a table are alike in all, even in when their sources last delivered.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.manifest() == other.manifest() && self.checked() == other.checked()
    }

    /// When this version was made, in milliseconds since 1970.
    pub fn changed_at(&self) -> i64 {
        self.manifest().changed_at
    }

    /// The earliest version from which [`changes`](Self::changes) can start.
    pub fn oldest_version(&self) -> u64 {
        self.manifest().oldest
    }

    /// How much history the table keeps.
    pub fn retention(&self) -> Retention {
        self.manifest().retention
    }

    /// The kind of the table's keys.
    pub fn matching(&self) -> Match {
        self.manifest().matching
    }

    /// Whether rows have dates from which they are in force.
    pub fn has_dates(&self) -> bool {
        self.manifest().effective
    }

    /// A date by which the rows in force were those that are at `time`.
    pub fn latest_date(&self, time: i64) -> Result<Option<i64>> {
        let files = self.sources().iter().flat_map(Source::files);
        let mut groups = files.flat_map(|file| (0..file.group_count()).map(|at| file.group(at)));
        groups.try_fold(None, |latest, group| Ok(latest.max(group?.latest_date(time))))
    }

    /// How many keys there are, in all sources together.
    pub fn key_count(&self) -> u64 {
        self.manifest().keys
    }

    /// How many keys the files of each shard that is held have, those that deltas replace included.
    pub fn keys_in_shards(&self) -> Vec<u64> {
        let keys = |&shard| {
            let own = self.manifest().files().filter(|file| file.shard == Some(shard));
            own.map(|file| file.built.keys).sum()
        };
        self.shards().iter().flat_map(|it| &it.held).map(keys).collect()
    }

    /// How the table is split, if it is a replica of one that was published in shards.
    pub fn shards(&self) -> Option<&Shards> {
        self.manifest().shards.as_ref()
    }

    /// Fails unless every shard is at hand, as it must be for an answer about all the rows.
    pub fn require_whole(&self) -> Result<()> {
        self.require_shards(0..self.shards().map_or(0, Shards::count))
    }

    /// Fails unless each of the `needed` shards is at hand.
    pub fn require_shards(&self, needed: impl IntoIterator<Item = usize>) -> Result<()> {
        let Some(shards) = self.shards() else { return Ok(()) };
        needed.into_iter().find(|&shard| !shards.holds(shard)).map_or(Ok(()), |shard| {
            Err(Error::OtherShard { table: self.name().into(), shard, count: shards.count() })
        })
    }

    /// The table of just the rows in some of its shards, for walking and scanning. It takes every
    /// other key to be absent.
    pub fn only_shards(&self, kept: &[usize]) -> Result<Self> {
        let Some(shards) = self.shards() else { return Err(Error::NoShards(self.name().into())) };
        self.require_shards(kept.iter().copied())?;
        let mut manifest = self.manifest().clone();
        manifest.keep_shards(kept);
        manifest.shards = Some(Shards { held: (0..shards.count()).collect(), ..shards.clone() });
        Self::open(self.name(), self.folder().clone(), manifest, self.checked().clone(), Some(self))
    }

    /// How to read queries: as the first source that has a region does.
    pub fn number_options(&self) -> NumberOptions {
        let mut options = self.sources().iter().map(|source| &source.settings().numbers);
        let chosen = options.clone().find(|options| options.region.is_some());
        chosen.or(options.next()).cloned().unwrap_or_default()
    }

    /// The sources, in order of preference.
    pub fn sources(&self) -> &[Source] {
        &self.0.sources
    }

    /// The names of the sources, in order of preference.
    pub fn source_names(&self) -> Vec<String> {
        self.sources().iter().map(|source| source.name().into()).collect()
    }

    /// The place of a source among [`sources`](Self::sources).
    pub fn source_index(&self, name: &str) -> Result<usize> {
        self.sources().iter().position(|it| it.name() == name).ok_or_else(|| Error::NoSource {
            name: name.into(),
            table: self.name().into(),
            known: self.source_names(),
        })
    }

    /// The names of the columns, in the order of the feeds.
    pub fn columns(&self) -> &[String] {
        &self.0.columns
    }

    /// The number by which the table's files know each of [`columns`](Self::columns).
    pub fn column_ids(&self) -> &[usize] {
        &self.0.column_ids
    }

    /// The number of the column with this name.
    pub fn column_id(&self, name: &str) -> Option<usize> {
        find_name(name, self.columns()).map(|place| self.column_ids()[place])
    }

    /// The name of every column that any version has had, by number.
    pub fn all_columns(&self) -> &[String] {
        &self.manifest().columns
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &File> + Clone {
        self.sources().iter().flat_map(Source::files)
    }

    /// Verifies every byte that an answer can come from.
    pub fn verify(&self) -> Result<()> {
        let stored = self.sources().iter().flat_map(|source| &source.record.files);
        self.files().zip(stored).try_for_each(|(file, stored)| {
            file.verify().map_err(Error::in_file(&self.folder().path.join(&stored.name)))
        })
    }
}
