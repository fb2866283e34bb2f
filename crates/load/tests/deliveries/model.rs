//! Random deliveries, crashes, rollbacks and purges, beside a map for each source. Small deltas on a
//! larger base merge in tiers and fold along the way.

use std::collections::BTreeMap;

use numdip_durable::testing::FaultyDisk;
use numdip_load::{Mode, read_key};
use numdip_store::{Error, Lookup, Match, Reader, Store};

use crate::{Rows, deliver, rows_of, value_of};

/// The sources' rows, in order of preference.
#[derive(Clone, Default, PartialEq)]
struct Model([Rows; 2]);

const SOURCES: [&str; 2] = ["north", "south"];

impl Model {
    fn answers(&self) -> Rows {
        self.0.iter().rev().flatten().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    fn look_up(&self, matching: Match, query: &str) -> Option<String> {
        let fits = |key: &String| {
            if matching == Match::Prefix { query.starts_with(key) } else { key == query }
        };
        self.answers()
            .into_iter()
            .filter(|(key, _)| fits(key))
            .max_by_key(|(key, _)| key.len())
            .map(|(_, value)| value)
    }
}

fn key(matching: Match, random: &mut fastrand::Rng) -> String {
    let digits = format!("+1202555{:04}", random.u32(..400) * 7);
    digits[..if matching == Match::Prefix { random.usize(10..=12) } else { 12 }].into()
}

fn run(matching: Match, seed: u64) {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
    let store = Store::open(folder.path());
    SOURCES.iter().for_each(|source| {
        drop(deliver(&store, source, matching, Mode::Complete, &Rows::new()).unwrap())
    });
    let mut versions = BTreeMap::from([(1, Model::default())]);
    for _ in 0..60 {
        let (&version, before) = versions.last_key_value().unwrap();
        let (mut after, source, before) = (before.clone(), random.usize(..2), before.clone());
        let disk = if random.u8(..4) == 0 {
            FaultyDisk::dying_at(random.usize(..30))
        } else {
            FaultyDisk::new()
        };
        let writer = Store::on_disk(folder.path(), disk.disk());
        let mut rows = |count| {
            Rows::from_iter(
                (0..count).map(|_| (key(matching, &mut random), random.u8(..3).to_string())),
            )
        };
        let (few, many, purged) = (rows(3), rows(300), rows(1).into_keys().next().unwrap());
        let succeeded = match random.u8(..12) {
            0 => {
                after.0[source] = many.clone();
                deliver(&writer, SOURCES[source], matching, Mode::Complete, &many).is_ok()
            }
            1 => {
                let target = random.u64(1..=version);
                after = versions[&target].clone();
                writer.rollback("t", target).is_ok()
            }
            2 => {
                store
                    .purge("t", vec![read_key(matching, &Reader::default(), &purged).unwrap()])
                    .unwrap();
                versions
                    .values_mut()
                    .chain([&mut after])
                    .flat_map(|model| &mut model.0)
                    .for_each(|rows| drop(rows.remove(&purged)));
                true
            }
            3..6 => {
                after.0[source].retain(|key, _| !few.contains_key(key));
                deliver(&writer, SOURCES[source], matching, Mode::Delete, &few).is_ok()
            }
            _ => {
                after.0[source].extend(few.clone());
                deliver(&writer, SOURCES[source], matching, Mode::Merge, &few).is_ok()
            }
        };
        assert!(succeeded || disk.has_failed());
        disk.crash().unwrap();
        let table = store.table("t").unwrap();
        let now = if succeeded || table.version() > version { after } else { before };
        assert!(rows_of(&table).unwrap() == now.answers(), "seed {seed}");
        assert_eq!(table.key_count(), now.answers().len() as u64);
        assert!(
            table
                .sources()
                .iter()
                .map(|it| it.key_count() as usize)
                .eq(now.0.iter().map(Rows::len))
        );

        let lookup = Lookup::new(vec![table.clone()]).unwrap();
        for query in (0..10).map(|_| key(Match::Exact, &mut random)) {
            let found = lookup.get(&query).unwrap().pop().map(|record| record.values[0].clone());
            assert_eq!(found, now.look_up(matching, &query), "seed {seed}");
        }
        let since = random.u64(1..=version);
        let mut copy = versions[&since].answers();
        let replayed = table.changes(since, |change| {
            let key = change.key.display(matching);
            let old = match change.after {
                Some(after) => copy.insert(key, value_of(after)?),
                None => copy.remove(&key),
            };
            assert_eq!(old, change.before.map(value_of).transpose()?, "seed {seed}");
            Ok::<_, Error>(())
        });
        assert!(replayed.is_ok() && copy == now.answers(), "seed {seed}");
        versions.insert(table.version(), now);
    }
    store.table("t").and_then(|table| table.verify_history()).unwrap();
}

#[test]
fn exact_tables_follow_the_model() {
    (0..3).for_each(|seed| run(Match::Exact, seed));
}

#[test]
fn prefix_tables_follow_the_model() {
    (3..6).for_each(|seed| run(Match::Prefix, seed));
}

#[test]
fn text_tables_follow_the_model() {
    (6..8).for_each(|seed| run(Match::Text, seed));
}
