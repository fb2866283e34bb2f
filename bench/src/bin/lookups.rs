//! Times batched look-ups in the library beside a hash map, on one thread, and prints JSON.
//!
//! `lookups STORE TABLE` asks for numbers of which 40% are in the table, as the call records do.
//! Both sides give each hit's place: the map a `u32`, and the table its row.

use std::hint::black_box;
use std::time::Instant;

use foldhash::HashMap;
use numdip_store::{At, Hits, Lookup, Number, Span, Store};

const QUERIES: usize = 10_000_000;
const BATCH: usize = 512;
const RUNS: usize = 5;

/// The median nanoseconds for each query, and what `run` counted.
fn time(mut run: impl FnMut() -> u64) -> (f64, u64) {
    let timed = |_| {
        let start = Instant::now();
        let count = black_box(run());
        (start.elapsed(), count)
    };
    let mut runs: Vec<_> = (0..RUNS).map(timed).collect();
    runs.sort();
    (runs[RUNS / 2].0.as_nanos() as f64 / QUERIES as f64, runs[RUNS / 2].1)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, store, table] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: lookups STORE TABLE".into());
    };
    let table = Store::open(store).table(table)?;
    let (mut keys, mut walk) = (Vec::new(), table.walk(&Span::default())?);
    while let Some(key) = walk.key() {
        keys.push(key.head);
        walk.advance()?;
    }
    let map: HashMap<u64, u32> = keys.iter().copied().zip(0..).collect();
    let mut random = fastrand::Rng::with_seed(1);
    // A miss is another line of an exchange that has ported numbers, which is the dearest kind.
    let query = |_| match (keys[random.usize(..keys.len())], random.u8(..10) < 4) {
        (key, true) => Number::from_digits(key),
        (key, false) => Number::from_digits(key / 10_000 * 10_000 + random.u64(..10_000)),
    };
    let queries: Vec<_> = (0..QUERIES).map(query).collect();

    let (map_ns, map_hits) = time(|| {
        let found = queries.iter().flatten().filter_map(|number| map.get(&number.digits()));
        found.map(black_box).count() as u64
    });
    let lookup = Lookup::new(vec![table.clone()])?;
    let mut hits = Hits::default();
    let (table_ns, table_hits) = time(|| {
        let found = |batch| {
            lookup.find_numbers(batch, At::Now, &mut hits).expect("the table was just read");
            black_box(hits.found()).len() as u64
        };
        queries.chunks(BATCH).map(found).sum()
    });
    assert_eq!(map_hits, table_hits, "the two sides disagree");

    // The map has a power of two of slots, each a padded pair and one byte of control.
    let map_bytes = map.capacity().next_power_of_two() * (size_of::<(u64, u32)>() + 1);
    let table_bytes: u64 = table.sources().iter().map(|source| source.bytes()).sum();
    let figures = serde_json::json!({
        "map_ns": map_ns, "table_ns": table_ns, "map_bytes": map_bytes, "table_bytes": table_bytes,
    });
    println!("{figures}");
    Ok(())
}
