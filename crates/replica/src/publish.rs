//! Uploads what the bucket lacks, and then the next manifest.

use std::collections::{BTreeMap, HashMap, HashSet};

use numdip_records::time::now_ms;
use numdip_store::{Listed, Store, Table};
use serde::Serialize;

use crate::cut::{Cut, Made};
use crate::publication::{
    FILES, MANIFESTS, Objects, Publication, PublishedTable, number_of, object_name,
};
use crate::{Bucket, Error, Lineage, Result, Sharding, TRIES};

/// How long a file that no longer answers stays, for the jobs that began with it.
const RETIRED_MS: i64 = 3600 * 1000;

/// How to publish.
#[derive(Clone, Debug, Default)]
pub struct Publish {
    /// How to split tables. One that this does not name is split as it was last time.
    pub sharding: BTreeMap<String, Option<Sharding>>,
    /// Replace whatever is there, and upload every file again.
    pub force: bool,
}

/// What publishing did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Published {
    /// The number of the latest publication.
    pub publication: u64,
    /// Its tables.
    pub tables: u64,
    /// Files uploaded.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// Files removed from the bucket.
    pub removed: u64,
}

struct Publishing<'a> {
    options: &'a Publish,
    store: &'a Store,
    bucket: &'a Bucket,
    number: u64,
    /// The size of each object that is in the bucket.
    present: HashMap<String, u64>,
}

impl Publish {
    /// Publishes the latest version of each of a store's tables.
    pub fn run(&self, store: &Store, bucket: &Bucket) -> Result<Published> {
        let (last, mut summary) = (Publication::latest_number(bucket)?, Published::default());
        let before = match (last > 0).then(|| Publication::read(bucket, last)).transpose() {
            Err(Error::Damaged(_)) if self.force => Publication::default(),
            Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::NotFound => {
                return Err(lost(bucket));
            }
            read => read?.unwrap_or_default(),
        };
        if store.table_names()?.is_empty() && (last == 0 || !store.path().is_dir()) {
            return Err(Error::Refused(format!(
                "there are no tables in {}",
                store.path().display()
            )));
        }
        let mut tries = 1;
        let tables = loop {
            let present = bucket.list(FILES)?.into_iter().map(|it| (it.name, it.bytes)).collect();
            let publishing = Publishing { options: self, store, bucket, number: last + 1, present };
            match publishing.upload(&before, &mut summary) {
                Err(Error::Store(error)) if error.may_be_a_race() && tries < TRIES => tries += 1,
                uploaded => break uploaded?,
            }
        };
        let (is_new, publication) = (tables != before.tables, Publication::new(tables));
        (summary.publication, summary.tables) =
            (last + u64::from(is_new), publication.tables.len() as u64);
        if is_new && !publication.create(bucket, last + 1)? {
            return Err(lost(bucket));
        }
        summary.removed = sweep(bucket, summary.publication, &publication)?;
        Ok(summary)
    }
}

fn lost(bucket: &Bucket) -> Error {
    Error::Refused(format!(
        "another publisher got to {} first, so this store was not published",
        bucket.show("")
    ))
}

/// Removes what is older than the latest publication, and no part of it.
fn sweep(bucket: &Bucket, latest: u64, publication: &Publication) -> Result<u64> {
    let tables = publication.tables.values();
    let kept = HashSet::<_>::from_iter(
        tables.flat_map(|it| it.objects.0.values().chain(it.retired.keys())),
    );
    let older = |folder, than| {
        let names = bucket.list(folder)?.into_iter().map(|it| it.name);
        Result::Ok(Vec::from_iter(
            names.filter(|it| number_of(it).is_some_and(|it| it < than) && !kept.contains(it)),
        ))
    };
    let (manifests, files) = (older(MANIFESTS, latest)?, older(FILES, latest + 1)?);
    [&manifests, &files]
        .into_iter()
        .try_for_each(|names| crate::transfer(names, |name| Ok(bucket.delete(name)?)))?;
    Ok(files.len() as u64)
}

impl Publishing<'_> {
    fn upload(
        &self,
        before: &Publication,
        summary: &mut Published,
    ) -> Result<BTreeMap<String, PublishedTable>> {
        let tables = self
            .store
            .table_names()?
            .into_iter()
            .filter_map(|name| self.store.find_table(&name).transpose());
        let tables = tables.collect::<numdip_store::Result<Vec<_>>>()?;
        self.check_lineage(before, &tables)?;
        let upload = |table: &Table| {
            Ok((table.name().into(), self.table(table, before.tables.get(table.name()), summary)?))
        };
        tables.iter().map(upload).collect()
    }

    /// Refuses to replace a table that this store never had, or a version that it did not go on from.
    fn check_lineage(&self, before: &Publication, tables: &[Table]) -> Result<()> {
        let ids = Lineage::edit(self.store, |lineage| {
            lineage.ids.extend(tables.iter().map(Table::id));
            lineage.ids.clone()
        })?;
        for (name, stamp) in before.tables.iter().map(|(name, it)| (name, it.listing.stamp())) {
            let ours = tables.iter().find(|table| table.id() == stamp.id);
            if !self.options.force
                && !ours.map_or(Ok(ids.contains(&stamp.id)), |it| it.descends_from(stamp))?
            {
                return Err(Error::Refused(format!(
                    "another publisher put version {} of table {name} in {}, and this store did not \
                     come from it; --force replaces all that is there",
                    stamp.version,
                    self.bucket.show("")
                )));
            }
        }
        Ok(())
    }

    fn table(
        &self,
        table: &Table,
        before: Option<&PublishedTable>,
        summary: &mut Published,
    ) -> Result<PublishedTable> {
        table.require_whole()?;
        let as_before = || before?.cut.as_ref().map(Cut::sharding);
        let sharding = self.options.sharding.get(table.name()).copied().unwrap_or_else(as_before);
        let before = before.filter(|_| !self.options.force);
        let is_there = |name: &String, file: &Listed| self.present.get(name) == Some(&file.bytes);
        let earlier = |file: &Listed| {
            before?.objects.0.get(&file.checksum).filter(|name| is_there(name, file))
        };
        let is_unpurged =
            before.map_or(Ok(false), |it| table.has_only_changed_since(it.listing.stamp()))?;
        let (listing, cut, made) = match sharding {
            Some(sharding) => {
                if table.listing().shards().is_none() {
                    Lineage::edit(self.store, |lineage| lineage.sharded.insert(table.id()))?;
                }
                let is_usable = |it: &&PublishedTable| {
                    is_unpurged && it.listing.files().all(|file| earlier(&file).is_some())
                };
                let last = before.filter(is_usable).and_then(|it| it.cut.as_ref());
                let (cut, made) = Cut::new(
                    table,
                    sharding,
                    last,
                    before.and_then(|it| it.listing.shards()),
                    self.store.path(),
                )?;
                (cut.listing(table), Some(cut), made)
            }
            None => (table.full_listing()?, None, Made::default()),
        };
        let (mut objects, mut lacking) = (Objects::default(), Vec::new());
        for file in listing.files() {
            let name = earlier(&file)
                .cloned()
                .unwrap_or_else(|| object_name(table.name(), self.number, file.checksum));
            if objects.0.insert(file.checksum, name.clone()).is_none() && !is_there(&name, &file) {
                lacking.push((name, file));
            }
        }
        crate::transfer(&lacking, |(name, file)| {
            let bytes =
                made.get(&file.checksum).cloned().map_or_else(|| table.bytes_of(file), Ok)?;
            Ok(self.bucket.put(name, bytes)?)
        })?;
        summary.files += lacking.len() as u64;
        summary.bytes += lacking.iter().map(|(_, file)| file.bytes).sum::<u64>();

        let (mut retired, now) = (BTreeMap::new(), now_ms());
        if let Some(before) = before.filter(|_| is_unpurged) {
            let answered =
                before.listing.answering().filter(|file| !objects.0.contains_key(&file.checksum));
            retired.extend(answered.filter_map(|file| Some((earlier(&file)?.clone(), now))));
            retired.extend(
                before.retired.clone().into_iter().filter(|(_, since)| now - since < RETIRED_MS),
            );
        }
        Ok(PublishedTable { listing, objects, cut, retired })
    }
}
