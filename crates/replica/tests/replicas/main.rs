//! Replicas in folders, held to the store that they follow.

mod faults;
mod model;
mod places;

use std::path::Path;
use std::time::Duration;

use numdip_batch::export::{table_columns, write_table};
use numdip_load::{Delivery, Feed, Mode, Settings};
use numdip_records::Input;
use numdip_records::write::{Format, RowWriter};
use numdip_replica::{Bucket, Follower, Publish, Published, Result, Sharding};
use numdip_store::{Match, ShardBy, Store, Table};

/// A store, and the folder that it is published in.
struct Site {
    folder: tempfile::TempDir,
    store: Store,
}

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { store: Store::open(folder.path().join("store")), folder }
    }

    fn bucket(&self) -> Bucket {
        Bucket::Folder(self.folder.path().join("bucket"))
    }

    fn publish(&self, by: Option<ShardBy>, count: usize) -> Result<Published> {
        let sharding = [("t".into(), by.map(|by| Sharding { by, count }))].into();
        Publish { sharding, force: false }.run(&self.store, &self.bucket())
    }

    fn follower(&self, store: Store, shards: Option<Vec<usize>>) -> Follower {
        Follower::new(store, self.bucket(), shards, Duration::ZERO)
    }

    /// The table in a replica of this name, once that has caught up.
    fn replica(&self, name: &str, shards: Option<Vec<usize>>) -> Table {
        let store = Store::open(self.folder.path().join(name));
        self.follower(store.clone(), shards).catch_up().unwrap();
        store.table("t").unwrap()
    }
}

/// Loads CSV whose first column is the key, and whose next two are a place.
fn deliver(store: &Store, source: &str, matching: Match, mode: Mode, text: &str) {
    let place = if mode == Mode::Delete { Vec::new() } else { vec!["2".into(), "3".into()] };
    let feed = Feed { key: Some("key".into()), matching: Some(matching), place, ..Feed::default() };
    let delivery = Delivery {
        settings: Settings { feed, ..Settings::default() },
        source: Some(source.into()),
        mode,
        allow_shrink: true,
        ..Delivery::default()
    };
    delivery.load(store, "t", &[Input::from_bytes("delivery", text)]).unwrap();
}

fn printed(columns: &[String], write: impl FnOnce(&mut RowWriter<Vec<u8>>)) -> String {
    let mut rows = RowWriter::new(Format::Csv, columns, Vec::new()).unwrap();
    write(&mut rows);
    String::from_utf8(rows.finish().unwrap()).unwrap()
}

fn exported(table: &Table) -> String {
    printed(&table_columns(table), |rows| assert!(write_table(table, rows).is_ok()))
}

/// The path of every file below a folder.
fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}
