//! Runs one item on a worker, with the same functions as the local commands.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, bail, ensure};
use numdip::options::{Global, InputOptions, Reach};
use numdip_batch::enrich::{Enricher, Shelf};
use numdip_records::{Input, Options};
use numdip_replica::Pinned;
use numdip_store::{Store, Table};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::files::{Buckets, Fault, Located};
use crate::job::{Item, Job, Task};
use crate::worker::ITEMS_AT_ONCE;

const RESULTS: &str = "results-";

/// What a worker keeps from one item to the next.
pub struct Workshop {
    global: Global,
    cache: PathBuf,
    results: TempDir,
    /// While this is locked, no other worker clears the results away.
    _in_use: std::fs::File,
    buckets: Buckets,
    /// The last job, by its hash. Holding it is the right to prepare another.
    last: Mutex<Option<(u64, Arc<Prepared>)>>,
}

/// A job, with the tables that all its items need.
struct Prepared {
    job: Job,
    tables: Mutex<BTreeMap<String, Table>>,
    enricher: Option<Enricher>,
    _layouts: TempDir,
}

impl Workshop {
    pub fn new(global: Global, cache: &Path) -> anyhow::Result<Self> {
        Store::open(cache).create()?;
        for entry in std::fs::read_dir(cache)? {
            let path = entry?.path();
            let is_results =
                path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(RESULTS));
            // A folder that is new may be just about to be locked.
            let is_old = path
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|it| it.elapsed().is_ok_and(|age| age.as_secs() > 0));
            if is_results
                && is_old
                && std::fs::File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                std::fs::remove_dir_all(path)?;
            }
        }
        let private = std::fs::Permissions::from_mode(0o700);
        let results =
            tempfile::Builder::new().prefix(RESULTS).permissions(private).tempdir_in(cache)?;
        let _in_use = std::fs::File::open(results.path())?;
        _in_use.lock()?;
        let global = Global { quiet: true, memory: global.memory / ITEMS_AT_ONCE, ..global };
        Ok(Self {
            global,
            cache: cache.into(),
            results,
            _in_use,
            buckets: Buckets::default(),
            last: Mutex::default(),
        })
    }

    /// The folder in which results wait to be fetched.
    pub fn results(&self) -> &Path {
        self.results.path()
    }

    /// What is left is cleared by the next worker to start.
    pub fn clear_results(&self) {
        let _ = std::fs::remove_dir_all(self.results());
    }

    /// The outer error means that the item is worth running again. The inner one is for the client.
    pub fn run(
        &self,
        job: &[u8],
        item: &[u8],
        out: &mut (impl Write + Send),
    ) -> io::Result<anyhow::Result<()>> {
        let fault = Fault::default();
        let done = self.prepare(job, &fault).and_then(|prepared| {
            Bench { workshop: self, job: &prepared.job, tables: &prepared.tables, fault: &fault }
                .run(serde_json::from_slice(item)?, prepared.enricher.as_ref(), out)
        });
        fault.check().map(|()| done)
    }

    fn prepare(&self, bytes: &[u8], fault: &Fault) -> anyhow::Result<Arc<Prepared>> {
        let (hash, mut last) =
            (xxh3_64(bytes), self.last.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, prepared)) = last.as_ref().filter(|(known, _)| *known == hash) {
            return Ok(Arc::clone(prepared));
        }
        let release = env!("CARGO_PKG_VERSION");
        let job = serde_json::from_slice::<Job>(bytes).ok().filter(|job| job.release == release);
        let mut job = job.with_context(|| {
            format!("a worker runs numdip-cluster {release}, and the client another release")
        })?;
        let (_layouts, tables) = (tempfile::tempdir_in(self.results())?, Mutex::default());
        let reading: Vec<&mut InputOptions> = match &mut job.task {
            Task::Scan { search, .. } => vec![&mut search.input],
            Task::Enrich { correction, .. } => {
                vec![&mut correction.input, &mut correction.feed_options.0.input]
            }
        };
        for (place, layout) in
            reading.into_iter().filter_map(|options| options.layout.as_mut()).enumerate()
        {
            if let Some(text) = job.layouts.get(layout) {
                *layout =
                    _layouts.path().join(format!("{place}.toml")).to_string_lossy().into_owned();
                std::fs::write(layout, text)?;
            }
        }
        let mut enricher = None;
        if let Task::Enrich { correction, identity, .. } = &job.task {
            let bench = Bench { workshop: self, job: &job, tables: &tables, fault };
            let made = enricher.insert(correction.clone().enricher(&self.global, &bench)?);
            ensure!(
                made.identity()? == *identity,
                "the feed or the day changed while the job ran; run it again"
            );
        }
        Ok(Arc::clone(
            &last.insert((hash, Arc::new(Prepared { job, tables, enricher, _layouts }))).1,
        ))
    }
}

/// Where one item is worked on.
struct Bench<'a> {
    workshop: &'a Workshop,
    job: &'a Job,
    tables: &'a Mutex<BTreeMap<String, Table>>,
    fault: &'a Fault,
}

impl Bench<'_> {
    fn inputs(&self, files: &[Located]) -> anyhow::Result<Vec<Input>> {
        files.iter().map(|file| self.workshop.buckets.input(file, self.fault)).collect()
    }

    fn fetch(&self, name: &str, shards: Option<&[usize]>) -> anyhow::Result<Table> {
        let pinned: &Pinned =
            self.job.tables.iter().find(|it| it.name == name).context("the job lacks a table")?;
        let cache = Store::open(
            self.workshop.cache.join(format!("{:016x}", xxh3_64(pinned.url.as_bytes()))),
        );
        pinned.open(&cache, shards).map_err(|error| match error {
            numdip_replica::Error::Io(error)
            | numdip_replica::Error::Store(numdip_store::Error::Io(error)) => {
                self.fault.note(error).into()
            }
            other => other.into(),
        })
    }

    fn run(
        &self,
        item: Item,
        enricher: Option<&Enricher>,
        out: &mut (impl Write + Send),
    ) -> anyhow::Result<()> {
        match (&self.job.task, item, enricher) {
            (Task::Enrich { identity, shelf, .. }, Item::Order(files, order), Some(enricher)) => {
                let outputs = shelf
                    .as_ref()
                    .map(|it| it.open(&self.workshop.buckets, *identity, self.fault.clone()))
                    .transpose()?;
                let shelf = outputs
                    .as_ref()
                    .zip(shelf.as_ref())
                    .map(|(outputs, place)| (outputs as &dyn Shelf, place.dry_run));
                Ok(enricher.fill(&self.inputs(&files)?, &order, shelf, out)?)
            }
            (Task::Scan { search, now_ms, format, outline }, item, _) => {
                let table = match (&search.table, &item) {
                    (Some(name), &Item::Shard(shard)) => {
                        Some(self.fetch(name, Some(&[shard]))?.only_shards(&[shard])?)
                    }
                    (name, _) => name.as_ref().map(|name| self.table(name)).transpose()?,
                };
                let filter = search.filter(self, *now_ms, table.as_ref())?;
                let scan = search.scan(&filter, self.workshop.global.memory)?;
                Ok(match (item, &table) {
                    (Item::Shard(_), Some(table)) => {
                        scan.over_shards().table_part(table, [0, 1], *format, out)
                    }
                    (Item::Share(share), Some(table)) => {
                        scan.table_part(table, share, *format, out)
                    }
                    (Item::Files(first, files), None) => {
                        let reader = scan.reader(&search.input.records())?;
                        scan.files_part(
                            &reader,
                            (first, &self.inputs(&files)?),
                            (outline.clone(), *format),
                            out,
                        )
                    }
                    _ => bail!("an item does not fit its job"),
                }?)
            }
            _ => bail!("an item does not fit its job"),
        }
    }
}

impl Reach for Bench<'_> {
    fn table(&self, name: &str) -> anyhow::Result<Table> {
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        let table = tables.get(name).cloned().map_or_else(|| self.fetch(name, None), Ok)?;
        tables.insert(name.into(), table.clone());
        Ok(table)
    }

    /// The feed is all that a worker is asked to find, and the client has listed it.
    fn find(&self, _: &[PathBuf], _: &Options) -> anyhow::Result<Vec<Input>> {
        self.inputs(&self.job.feed)
    }
}
