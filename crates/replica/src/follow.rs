//! Keeps a store's tables the same as those of a publication.

use std::io::ErrorKind;
use std::time::Duration;

use numdip_store::{Stamp, Store};
use serde::Serialize;

use crate::publication::{Edition, Publication};
use crate::{Bucket, Error, Lineage, Result, TRIES};

/// After a failure, which may have been a long download, the next try waits this many turns.
const TURNS_AFTER_A_FAILURE: u32 = 5;

/// Keeps a store's tables the same as those of a publication.
#[derive(Clone)]
pub struct Follower {
    store: Store,
    bucket: Bucket,
    shards: Option<Vec<usize>>,
    every: Duration,
    /// The publication that the store has, once that is known.
    edition: Edition,
    /// Why the last turn failed, if it did.
    failure: Option<String>,
}

/// What following did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Followed {
    /// The number of the publication.
    pub publication: u64,
    /// Its tables.
    pub tables: u64,
    /// Files fetched.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
}

impl Follower {
    /// A follower that looks `every` so often. Of each table that has shards, it takes only `shards`.
    pub fn new(store: Store, bucket: Bucket, shards: Option<Vec<usize>>, every: Duration) -> Self {
        Self { store, bucket, shards, every, edition: Edition::default(), failure: None }
    }

    /// Takes the latest publication, unless it has that already.
    pub fn catch_up(&mut self) -> Result<Option<Followed>> {
        let mut tries = 1;
        loop {
            let Some((edition, publication)) = Publication::latest(&self.bucket, &self.edition)?
            else {
                return Ok(None);
            };
            match self.take(publication) {
                Err(Error::Io(error)) if error.kind() == ErrorKind::NotFound && tries < TRIES => {
                    tries += 1
                }
                taken => {
                    let followed = Followed { publication: edition.number, ..taken? };
                    self.edition = edition;
                    return Ok(Some(followed));
                }
            }
        }
    }

    /// Catches up, and tells `log` of what is new. Gives how long to wait before the next turn, as
    /// an error if this one failed.
    pub fn turn(&mut self, log: impl Fn(&str)) -> std::result::Result<Duration, Duration> {
        let caught_up = self.catch_up().map_err(|error| error.to_string());
        let failure = caught_up.as_ref().err().cloned();
        // A server's reasons hold request ids and timings, so only their start tells what is new.
        let start = |why: &Option<String>| why.as_ref().map(|why| format!("{why:.80}"));
        match caught_up {
            Ok(Some(Followed { publication, files, bytes, .. })) => {
                log(&format!(
                    "followed publication {publication}: fetched {files} files, {bytes} bytes"
                ));
            }
            Ok(None) if self.failure.is_some() => log("following again"),
            Err(why) if start(&failure) != start(&self.failure) => {
                log(&format!("cannot follow, and will try again: {why}"))
            }
            _ => {}
        }
        self.failure = failure;
        if self.failure.is_none() {
            Ok(self.every)
        } else {
            Err(self.every * TURNS_AFTER_A_FAILURE)
        }
    }

    /// No table changes until every table's files are here.
    fn take(&self, Publication { tables, .. }: Publication) -> Result<Followed> {
        let Lineage { followed: known, sharded, .. } = Lineage::edit(&self.store, |it| it.clone())?;
        let is_followed =
            |name: &String, stamp| known.get(name).is_some_and(|it| it.contains(&stamp));
        let (mut arrivals, mut summary) =
            (Vec::new(), Followed { tables: tables.len() as u64, ..Followed::default() });
        for (name, table) in &tables {
            let (mut listing, stamp) = (table.listing.clone(), table.listing.stamp());
            if let Some((kept, shards)) = self.shards.as_ref().zip(table.listing.shards()) {
                if let Some(shard) = kept.iter().find(|&&shard| shard >= shards.count()) {
                    let last = shards.count() - 1;
                    return Err(Error::Refused(format!(
                        "table {name} has no shard {shard}; its shards are 0 to {last}"
                    )));
                }
                listing = listing.only_shards(kept);
            }
            let arrival = self.store.receive(name, listing)?;
            let replaced = arrival.replaces();
            let is_whole = table.listing.shards().is_none();
            // Shards would take the place of the table's history, in the store that published them.
            let may_go = |ours: Stamp| match is_whole {
                true => ours == stamp || is_followed(name, ours),
                false => is_followed(name, ours) && !sharded.contains(&ours.id),
            };
            if replaced.is_some_and(|ours| !may_go(ours)) {
                return Err(Error::Refused(format!(
                    "table {name} was changed in {}, and following would undo that; give the follower \
                     a --store of its own, or `numdip drop {name}` lets the table be replaced",
                    self.store.path().display()
                )));
            }
            let [files, bytes] = table.objects.fetch(&self.bucket, &arrival, &arrival.begin()?)?;
            (summary.files, summary.bytes) = (summary.files + files, summary.bytes + bytes);
            arrivals.push((name, arrival, Vec::from_iter(replaced.into_iter().chain([stamp]))));
        }
        Lineage::edit(&self.store, |lineage| {
            lineage.ids.extend(tables.values().map(|table| table.listing.stamp().id));
            lineage
                .followed
                .extend(arrivals.iter().map(|(name, _, stamps)| ((*name).clone(), stamps.clone())));
        })?;
        arrivals.into_iter().try_for_each(|(_, arrival, _)| arrival.commit().map(drop))?;
        for name in known.keys().filter(|&name| !tables.contains_key(name)) {
            if self.store.find_table(name)?.is_some_and(|table| is_followed(name, table.stamp())) {
                self.store.drop_table(name)?;
            }
            Lineage::edit(&self.store, |lineage| lineage.followed.remove(name))?;
        }
        Ok(summary)
    }
}
