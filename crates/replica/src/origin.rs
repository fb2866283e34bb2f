//! Tables that are read from afar, through a cache on this machine's disk.

use std::collections::BTreeMap;

use numdip_store::{Listing, Store, Table};
use serde::{Deserialize, Serialize};

use crate::publication::{Objects, Publication};
use crate::{Bucket, Error, Result};

/// A publication, or a store in a folder that other machines see too, as it is now.
pub struct Origin {
    url: String,
    tables: Tables,
}

enum Tables {
    Published(Publication),
    Stored(Store),
}

/// One version of a table, and where any machine can fetch it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pinned {
    /// The table's name.
    pub name: String,
    /// The version.
    pub listing: Listing,
    /// The publication or the store that has it.
    pub url: String,
    objects: Objects,
}

impl Origin {
    /// Reads what is at a URL or in a folder.
    pub fn open(url: &str) -> Result<Self> {
        let tables = match Bucket::open(url)? {
            Bucket::Folder(path)
                if Publication::latest_number(&Bucket::Folder(path.clone()))? == 0 =>
            {
                Tables::Stored(Store::open(path))
            }
            bucket => Tables::Published(
                Publication::latest(&bucket, &Default::default())?.unwrap_or_default().1,
            ),
        };
        Ok(Self { url: url.into(), tables })
    }

    /// The version that a table has now.
    pub fn pin(&self, name: &str) -> Result<Pinned> {
        let (listing, objects) = match &self.tables {
            Tables::Stored(store) => {
                let listing = store.table(name)?.listing();
                let objects = listing
                    .answering()
                    .map(|file| (file.checksum, format!("{name}/{}", file.name)));
                let objects = BTreeMap::from_iter(objects);
                (listing, objects)
            }
            Tables::Published(Publication { tables, .. }) => {
                let table = tables.get(name).ok_or_else(|| {
                    let (name, store, known) =
                        (name.into(), self.url.clone().into(), tables.keys().cloned().collect());
                    Error::Store(numdip_store::Error::NoTable { name, store, known })
                })?;
                let objects = table.listing.answering().filter_map(|it| {
                    Some((it.checksum, table.objects.0.get(&it.checksum)?.clone()))
                });
                (table.listing.clone().without_history(), objects.collect())
            }
        };
        Ok(Pinned { name: name.into(), listing, url: self.url.clone(), objects: Objects(objects) })
    }
}

impl Pinned {
    /// Opens the table, or just some of its shards, after fetching into `cache` what that lacks. The
    /// cache's files of the table's other versions go.
    pub fn open(&self, cache: &Store, shards: Option<&[usize]>) -> Result<Table> {
        let listing = shards.into_iter().fold(self.listing.clone(), Listing::only_shards);
        let arrival = cache.receive(&self.name, listing)?;
        let missing = arrival.begin()?;
        if !missing.is_empty() {
            self.objects.fetch(&Bucket::open(&self.url)?, &arrival, &missing)?;
        }
        Ok(arrival.open_cached(&self.listing)?)
    }
}
