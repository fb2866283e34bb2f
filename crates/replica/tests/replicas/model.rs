//! Whatever is loaded, a replica answers as its store does, or says that it lacks the shard.

use numdip_store::{At, Error, Hits, Key, Lookup, Match, ShardBy, Table};

use super::*;

const KEYS: u64 = 900;

fn digits(key: u64) -> u64 {
    12_022_000_000 + key * 997
}

fn name(matching: Match, key: u64) -> String {
    if matching == Match::Text { format!("id{key}") } else { format!("+{}", digits(key)) }
}

fn rows(
    random: &mut fastrand::Rng,
    matching: Match,
    source: &str,
    keys: impl Iterator<Item = u64>,
) -> String {
    let header = if source == "a" { "key,lat,lon,v\n" } else { "key,y,x,v\n" };
    keys.fold(header.into(), |text, key| {
        let place = if random.u8(..20) == 0 {
            ",".into()
        } else {
            format!("{},{}", random.i32(-90..=90), random.i32(-180..180))
        };
        format!("{text}{},{place},{}\n", name(matching, key), random.u8(..))
    })
}

fn check(site: &Site, matching: Match, is_sharded: bool) {
    let (table, replica) = (site.store.table("t").unwrap(), site.replica("whole", None));
    assert!(exported(&replica) == exported(&table));
    replica.verify_history().unwrap();
    let lookup = |table: &Table| Lookup::new(vec![table.clone()]).unwrap();
    let (ours, theirs) = (lookup(&table), lookup(&replica));
    let halves = [("low", vec![0, 1]), ("high", vec![2, 3, 4])]
        .map(|(name, shards)| lookup(&site.replica(name, Some(shards))));
    let (numbers, mut hits) = (
        Vec::from_iter((0..KEYS).map(|key| numdip_store::Number::from_digits(digits(key)))),
        Hits::default(),
    );
    theirs.find_numbers(&numbers, At::Now, &mut hits).unwrap();
    for key in 0..KEYS {
        let (query, expected) = (name(matching, key), ours.get(&name(matching, key)).unwrap());
        assert_eq!(theirs.get(&query).unwrap(), expected);
        assert!(matching == Match::Text || hits.has(key as usize) != expected.is_empty());
        let answers = halves.iter().filter_map(|half| match half.get(&query) {
            Err(Error::OtherShard { .. }) => None,
            answer => Some(answer.unwrap()),
        });
        // By place, only a hit says which shard a key is in.
        let by_place = replica.shards().is_some_and(|it| it.by == ShardBy::Place);
        let count = if !is_sharded { 2 } else { usize::from(!(by_place && expected.is_empty())) };
        assert_eq!(Vec::from_iter(answers), vec![expected; count], "{query}");
    }
}

#[test]
fn replicas_answer_as_the_store_does() {
    let ways = [
        (Match::Exact, None),
        (Match::Exact, Some(ShardBy::Key)),
        (Match::Text, Some(ShardBy::Key)),
        (Match::Text, Some(ShardBy::Place)),
    ];
    for (seed, (matching, by)) in (0..).zip(ways) {
        let (site, random, mut deltas) = (Site::new(), &mut fastrand::Rng::with_seed(seed), 0);
        deliver(&site.store, "a", matching, Mode::Complete, &rows(random, matching, "a", 0..600));
        deliver(&site.store, "b", matching, Mode::Complete, &rows(random, matching, "b", 400..800));
        let first = site.publish(by, 5).unwrap();
        for _ in 0..25 {
            // A few keys change again and again, so that they move between shards and layers.
            let keys = Vec::from_iter((0..random.usize(1..6)).map(|_| random.u64(..30) * 30));
            let (source, version) =
                (random.choice(["a", "b"]).unwrap(), site.store.table("t").unwrap().version());
            match random.u8(..12) {
                0 if version > 2 => drop(site.store.rollback("t", version - 1).unwrap()),
                1 => {
                    let (text, number) = (name(matching, keys[0]), Key::number(digits(keys[0])));
                    let key =
                        if matching == Match::Text { Key::text(text.as_bytes()) } else { number };
                    site.store.purge("t", vec![key.into()]).unwrap();
                }
                action => {
                    let mode = if action < 5 { Mode::Delete } else { Mode::Merge };
                    deliver(
                        &site.store,
                        source,
                        matching,
                        mode,
                        &rows(random, matching, source, keys.into_iter()),
                    );
                }
            }
            if random.u8(..4) > 0 {
                deltas += usize::from(site.publish(by, 5).unwrap().bytes < first.bytes / 2);
                check(&site, matching, by.is_some());
            }
        }
        assert!(deltas > 8, "{deltas} publications were small");
    }
}

#[test]
fn a_purged_key_leaves_the_bucket_and_the_replica() {
    for by in [None, Some(ShardBy::Key)] {
        let site = Site::new();
        let holders = |folder: &str| {
            let holds = |path: &std::path::PathBuf| {
                std::fs::read(path).unwrap().windows(6).any(|it| it == b"secret")
            };
            files(&site.folder.path().join(folder)).into_iter().filter(holds).count()
        };
        for value in ["secret", "secret too", "secret still"] {
            deliver(
                &site.store,
                "a",
                Match::Text,
                Mode::Complete,
                &format!("key,lat,lon,v\nx,1,2,{value}\ny,3,4,plain\n"),
            );
            site.publish(by, 2).unwrap();
            site.replica("replica", None);
        }
        assert!(holders("bucket") > 1 && holders("replica") > 0);
        site.store.purge("t", vec![Key::text(b"x").into()]).unwrap();
        site.publish(by, 2).unwrap();
        assert_eq!(exported(&site.replica("replica", None)), "key,lat,lon,v\ny,3,4,plain\n");
        assert_eq!([holders("bucket"), holders("replica")], [0, 0]);
    }
}

#[test]
fn a_delivery_that_changes_nothing_reaches_replicas_with_no_file() {
    let (site, text) = (Site::new(), "key,lat,lon\nx,1,2\n");
    deliver(&site.store, "a", Match::Text, Mode::Complete, text);
    site.publish(None, 0).unwrap();
    let before = site.replica("replica", None).sources()[0].delivered();
    assert_eq!(site.publish(None, 0).unwrap().publication, 1);
    deliver(&site.store, "a", Match::Text, Mode::Complete, text);
    let published = site.publish(None, 0).unwrap();
    assert_eq!((published.publication, published.files), (2, 0));
    assert!(
        site.replica("replica", None).sources()[0].delivered().complete_at > before.complete_at
    );
}
