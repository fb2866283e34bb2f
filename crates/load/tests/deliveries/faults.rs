//! Fails the Nth operation on the disk, for every N.

use std::sync::Arc;

use numdip_durable::testing::FaultyDisk;
use numdip_load::Mode;
use numdip_store::{Match, Store};

use crate::{Rows, deliver, numbers, rows_of};

#[test]
fn a_load_leaves_the_old_version_or_the_new() {
    let old = numbers(0..100, "old");
    let mut delta = old.clone();
    delta.extend(numbers(0..1, "new"));
    let ends: [fn(&Arc<FaultyDisk>); 3] =
        [|_| (), |disk| disk.crash().unwrap(), |disk| disk.crash_keeping_names().unwrap()];
    // A first load, a small delta, and one large enough to fold.
    for (old, new) in [(None, &old), (Some(&old), &delta), (Some(&old), &numbers(50..150, "new"))] {
        for (fault, end) in [FaultyDisk::failing_at, FaultyDisk::dying_at]
            .into_iter()
            .flat_map(|fault| ends.map(|end| (fault, end)))
        {
            for operation in 0.. {
                let (folder, disk) = (tempfile::tempdir().unwrap(), fault(operation));
                let (path, load) = (folder.path().join("store"), |store: &Store, rows| {
                    deliver(store, "a", Match::Exact, Mode::Complete, rows)
                });
                let store = Store::open(&path);
                old.map(|old| load(&store, old).unwrap());
                let succeeded = load(&Store::on_disk(&path, disk.disk()), new).is_ok();
                end(&disk);
                let found: Option<Rows> =
                    store.find_table("t").unwrap().map(|table| rows_of(&table).unwrap());
                assert!(
                    found.as_ref() == Some(new) || !succeeded && found.as_ref() == old,
                    "operation {operation}"
                );
                load(&store, new).unwrap();
                let table = store.table("t").unwrap();
                assert!(rows_of(&table).unwrap() == *new && table.verify_history().is_ok());
                if !disk.has_failed() {
                    break;
                }
            }
        }
    }
}

#[test]
fn an_unchanged_delivery_writes_only_that_it_came() {
    let (folder, disk, rows) =
        (tempfile::tempdir().unwrap(), FaultyDisk::new(), numbers(0..5000, "v"));
    deliver(&Store::open(folder.path()), "a", Match::Exact, Mode::Complete, &rows).unwrap();
    let again = deliver(
        &Store::on_disk(folder.path(), disk.disk()),
        "a",
        Match::Exact,
        Mode::Complete,
        &rows,
    )
    .unwrap();
    assert!(again.version == 1 && disk.bytes_written() < 256);
}

#[test]
fn a_reader_keeps_its_version_while_files_are_swept() {
    let (folder, old) = (tempfile::tempdir().unwrap(), numbers(0..100, "old"));
    let store = Store::open(folder.path());
    deliver(&store, "a", Match::Exact, Mode::Complete, &old).unwrap();
    let reader = store.table("t").unwrap();
    deliver(&store, "a", Match::Exact, Mode::Complete, &numbers(0..100, "new")).unwrap();
    assert!(!folder.path().join("t/v1-0.rows").exists());
    assert_eq!(rows_of(&reader).unwrap(), old);
}
