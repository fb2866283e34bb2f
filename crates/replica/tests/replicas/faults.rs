//! Damage, crashes, and stores that would replace each other's work.

use std::fs;

use numdip_durable::testing::FaultyDisk;

use super::*;

fn load(store: &Store, value: &str) {
    deliver(
        store,
        "a",
        Match::Text,
        Mode::Complete,
        &format!("key,lat,lon,v\nx,1,2,{value}\ny,3,4,same\n"),
    );
}

fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn a_damaged_or_missing_object_is_never_taken() {
    let site = Site::new();
    load(&site.store, "old");
    site.publish(None, 0).unwrap();
    let (old, known) =
        (exported(&site.replica("replica", None)), files(&site.folder.path().join("bucket")));
    load(&site.store, "new");
    site.publish(None, 0).unwrap();
    let new = Vec::from_iter(
        files(&site.folder.path().join("bucket")).into_iter().filter(|it| !known.contains(it)),
    );
    assert!(new.len() >= 4);
    let whole = exported(&site.store.table("t").unwrap());
    for (number, path) in new.iter().enumerate() {
        let bytes = fs::read(path).unwrap();
        let flipped = (0..bytes.len()).step_by(23).map(|place| {
            Vec::from_iter((0..).zip(&bytes).map(|(at, it)| it ^ u8::from(at == place)))
        });
        for damaged in flipped.map(Some).chain([Some(bytes[..bytes.len() - 1].into()), None]) {
            damaged
                .map_or_else(|| fs::remove_file(path), |damaged| fs::write(path, damaged))
                .unwrap();
            let replica = Store::open(site.folder.path().join(format!("fresh{number}")));
            assert!(site.follower(replica.clone(), None).catch_up().is_err(), "{path:?}");
            assert!(replica.find_table("t").unwrap().is_none());
        }
        let replica = Store::open(site.folder.path().join("replica"));
        // It may have fetched this file while another was missing.
        let _ = site.follower(replica.clone(), None).catch_up();
        let held = exported(&replica.table("t").unwrap());
        assert!(held == old || number > 0 && held == whole);
        fs::write(path, bytes).unwrap();
    }
    assert!(exported(&site.replica("replica", None)).contains("new"));
}

#[test]
fn a_follower_that_dies_at_any_step_has_the_old_version_or_the_new() {
    // A table that was dropped and loaded again has files of the same names.
    for is_dropped in [false, true] {
        for operation in 0.. {
            let (site, disk) = (Site::new(), FaultyDisk::dying_at(operation));
            load(&site.store, "old");
            site.publish(None, 0).unwrap();
            let (old, path) =
                (exported(&site.replica("replica", None)), site.folder.path().join("replica"));
            is_dropped.then(|| site.store.drop_table("t").unwrap());
            load(&site.store, "new");
            site.publish(None, 0).unwrap();
            let (new, followed) = (
                old.replace("old", "new"),
                site.follower(Store::on_disk(&path, disk.disk()), None).catch_up(),
            );
            disk.crash().unwrap();
            let table = Store::open(&path).table("t").unwrap();
            assert!(
                exported(&table) == new || followed.is_err() && exported(&table) == old,
                "{operation}"
            );
            table.verify_history().unwrap();
            assert_eq!(exported(&site.replica("replica", None)), new);
            if !disk.has_failed() {
                break;
            }
        }
    }
}

#[test]
fn of_racing_publishers_one_wins() {
    for _ in 0..5 {
        let site = Site::new();
        let stores =
            ["one", "two", "three"].map(|name| (name, Store::open(site.folder.path().join(name))));
        stores.iter().for_each(|(name, store)| load(store, name));
        let results = std::thread::scope(|scope| {
            let racing = stores
                .each_ref()
                .map(|(_, store)| scope.spawn(|| Publish::default().run(store, &site.bucket())));
            racing.map(|it| it.join().unwrap())
        });
        let (won, lost): (Vec<_>, Vec<_>) =
            stores.iter().zip(results).partition(|(_, result)| result.is_ok());
        assert_eq!(won.len(), 1);
        assert!(exported(&site.replica("replica", None)).contains(won[0].0.0));
        lost.into_iter()
            .for_each(|(_, result)| assert!(refusal(result).contains("another publisher")));
    }
}

#[test]
fn a_replica_can_take_over_and_the_old_store_is_then_refused() {
    let site = Site::new();
    load(&site.store, "first");
    site.publish(None, 0).unwrap();
    site.replica("heir", None);
    let heir = Store::open(site.folder.path().join("heir"));
    load(&heir, "second");
    assert!(
        refusal(site.follower(heir.clone(), None).catch_up()).contains("following would undo that")
    );
    Publish::default().run(&heir, &site.bucket()).unwrap();
    for value in ["first", "apart", "further apart"] {
        load(&site.store, value);
        assert!(refusal(site.publish(None, 0)).contains("did not come from it"));
    }
    assert!(exported(&site.replica("replica", None)).contains("second"));
    Publish { force: true, ..Publish::default() }.run(&site.store, &site.bucket()).unwrap();
    assert!(exported(&site.replica("replica", None)).contains("further apart"));
}

#[test]
fn a_drop_reaches_replicas_but_an_empty_store_does_not() {
    let (site, stranger) = (Site::new(), Site::new());
    load(&site.store, "v");
    site.publish(None, 0).unwrap();
    site.replica("replica", None);
    assert!(refusal(Publish::default().run(&stranger.store, &site.bucket())).contains("no tables"));
    stranger.store.create().unwrap();
    assert!(
        refusal(Publish::default().run(&stranger.store, &site.bucket()))
            .contains("another publisher")
    );
    site.store.drop_table("t").unwrap();
    site.publish(None, 0).unwrap();
    let replica = Store::open(site.folder.path().join("replica"));
    site.follower(replica.clone(), None).catch_up().unwrap();
    assert!(replica.table_names().unwrap().is_empty());
    assert_eq!(files(&site.folder.path().join("bucket")).len(), 1);
}

#[test]
fn a_follower_notices_a_bucket_that_was_made_anew() {
    let site = Site::new();
    let mut follower = site.follower(Store::open(site.folder.path().join("replica")), None);
    for value in ["a", "b"] {
        let _ = fs::remove_dir_all(site.folder.path().join("bucket"));
        load(&site.store, value);
        site.publish(None, 0).unwrap();
        assert_eq!(follower.catch_up().unwrap().map(|it| it.publication), Some(1));
        let replica = Store::open(site.folder.path().join("replica"));
        assert_eq!(
            exported(&replica.table("t").unwrap()),
            exported(&site.store.table("t").unwrap())
        );
    }
}
