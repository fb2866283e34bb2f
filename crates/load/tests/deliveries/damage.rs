//! Flips each byte of a small table.

use std::fs;

use numdip_load::Mode;
use numdip_store::{Match, Store};

use crate::{deliver, numbers, rows_of};

#[test]
fn damage_is_an_error_and_never_a_wrong_answer() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path());
    deliver(&store, "a", Match::Exact, Mode::Complete, &numbers(0..40, "old")).unwrap();
    deliver(&store, "a", Match::Exact, Mode::Merge, &numbers(0..1, "new")).unwrap();
    let right = rows_of(&store.table("t").unwrap()).unwrap();
    for path in fs::read_dir(folder.path().join("t")).unwrap().map(|entry| entry.unwrap().path()) {
        let whole = fs::read(&path).unwrap();
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 1 << (place % 8);
            for damaged in [&flipped[..], &whole[..place]] {
                fs::write(&path, damaged).unwrap();
                assert!(
                    store
                        .table("t")
                        .and_then(|table| rows_of(&table))
                        .ok()
                        .is_none_or(|rows| rows == right)
                );
                let verified = store
                    .table("t")
                    .and_then(|table| table.verify().and_then(|()| table.verify_history()));
                assert!(verified.is_err(), "byte {place} of {path:?}");
            }
        }
        fs::write(&path, whole).unwrap();
    }
}
