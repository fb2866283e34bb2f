//! What a client tells the workers: the job, which every item shares, and the items.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use numdip::commands::enrich::Correction;
use numdip::commands::scan::Search;
use numdip::options::{Global, InputOptions, Reach};
use numdip_batch::enrich::Order;
use numdip_batch::scan::Outline;
use numdip_records::write::Format;
use numdip_records::{Input, Options};
use numdip_replica::{Origin, Pinned};
use numdip_store::Table;
use serde::{Deserialize, Serialize};

use crate::files::{Buckets, Located};
use crate::shelf::ShelfPlace;

/// An item is large enough that handing it out costs little, and small enough to lose.
const ITEM_BYTES: Range<u64> = 32 << 20..1 << 30;
const ITEM_FILES: usize = 1024;
/// Where their sizes allow it, inputs are cut into this many items, so that uneven ones balance out.
const ITEMS_WANTED: u64 = 64;

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The client's release, which the workers must share.
    pub release: String,
    pub tables: Vec<Pinned>,
    /// The files of the feed, if there is one.
    pub feed: Vec<Located>,
    /// The text of each layout file, by the name that it was given.
    pub layouts: BTreeMap<String, String>,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Scan { search: Box<Search>, now_ms: i64, format: Format, outline: Outline },
    Enrich { correction: Box<Correction>, identity: u64, shelf: Option<ShelfPlace> },
}

#[derive(Serialize, Deserialize)]
pub enum Item {
    /// Some files to search, and the number of the first among them all.
    Files(usize, Vec<Located>),
    /// One of so many shares of a table.
    Share([usize; 2]),
    Shard(usize),
    Order(Vec<Located>, Order),
}

/// Cuts inputs into stretches, each for one item.
pub fn stretches(inputs: &[Input]) -> Vec<Range<usize>> {
    let total: u64 = inputs.iter().map(|input| input.size).sum();
    let most_bytes = (total / ITEMS_WANTED).clamp(ITEM_BYTES.start, ITEM_BYTES.end);
    let (mut stretches, mut bytes) = (Vec::<Range<usize>>::new(), 0);
    for (place, input) in inputs.iter().enumerate() {
        match stretches.last_mut().filter(|last| bytes < most_bytes && last.len() < ITEM_FILES) {
            Some(last) => (last.end, bytes) = (place + 1, bytes + input.size),
            None => {
                stretches.push(place..place + 1);
                bytes = input.size;
            }
        }
    }
    stretches
}

/// A client's view of tables and files. It notes the version of each table that is asked for, and
/// fetches none of them.
pub struct Survey {
    store: String,
    origin: RefCell<Option<Origin>>,
    tables: RefCell<Vec<Pinned>>,
    pub buckets: Buckets,
}

impl Survey {
    pub fn new(global: &Global) -> anyhow::Result<Self> {
        let store = global.store.to_string_lossy();
        let store = if store.contains("://") {
            store.into()
        } else {
            std::path::absolute(&global.store)?.to_string_lossy().into()
        };
        Ok(Self {
            store,
            origin: RefCell::default(),
            tables: RefCell::default(),
            buckets: Buckets::default(),
        })
    }

    /// The job that does `task` with the tables that have been asked for.
    pub fn job(
        &self,
        task: Task,
        feed: &[Input],
        reading: &[&InputOptions],
    ) -> anyhow::Result<Job> {
        let mut layouts = BTreeMap::new();
        for options in reading {
            // A built-in layout keeps its name, and a file's becomes its whole path.
            if let Some((name, path)) = options
                .layout
                .clone()
                .zip(options.records().layout.filter(|it| it.starts_with('/')))
            {
                layouts.insert(name, std::fs::read_to_string(path)?);
            }
        }
        let (release, tables) = (env!("CARGO_PKG_VERSION").into(), self.tables.borrow().clone());
        Ok(Job { release, tables, feed: Located::all(feed)?, layouts, task })
    }
}

impl Reach for Survey {
    fn table(&self, name: &str) -> anyhow::Result<Table> {
        let (mut origin, mut tables) = (self.origin.borrow_mut(), self.tables.borrow_mut());
        if let Some(pinned) = tables.iter().find(|pinned| pinned.name == name) {
            return Ok(pinned.listing.hollow(name));
        }
        let known = origin.take().map_or_else(|| Origin::open(&self.store), Ok)?;
        let pinned = origin.insert(known).pin(name)?;
        let table = pinned.listing.hollow(name);
        tables.push(pinned);
        Ok(table)
    }

    fn find(&self, paths: &[PathBuf], options: &Options) -> anyhow::Result<Vec<Input>> {
        let found = paths.iter().map(|path| self.buckets.find(path, options));
        Ok(found.collect::<anyhow::Result<Vec<_>>>()?.concat())
    }
}
