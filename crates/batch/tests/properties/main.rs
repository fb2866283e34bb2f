//! Seeded properties of `enrich` and `scan`.

mod enrich;
mod scan;

use numdip_load::{Delivery, Feed, Settings};
use numdip_records::Input;
use numdip_store::{Match, Table};

/// A throw-away table of some CSV, whose first column is called `key`.
fn table(text: &str, matching: Match) -> Table {
    let feed = Feed { key: Some("key".into()), matching: Some(matching), ..Feed::default() };
    let delivery =
        Delivery { settings: Settings { feed, ..Settings::default() }, ..Delivery::default() };
    delivery.into_temporary_table("t", &[Input::from_bytes("t", text)]).unwrap().0
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
