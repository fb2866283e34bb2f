//! Times the library from a number's text to its value, singly and in batches, and prints JSON.
//!
//! `library STORE ROWS` asks the table `ported` for each number in ROWS, and checks its first column.

use std::error::Error;
use std::time::Instant;

use numdip_store::{At, Cells, Hits, Lookup, Store};

const QUERIES: usize = 1 << 20;

fn nanoseconds(
    lookup: &Lookup,
    rows: &[(&str, &str)],
    batch: usize,
) -> Result<f64, Box<dyn Error>> {
    let (mut numbers, mut hits, mut cells) = (Vec::new(), Hits::default(), Cells::default());
    let start = Instant::now();
    for rows in rows.chunks(batch) {
        numbers.clear();
        numbers.extend(rows.iter().map(|(text, _)| lookup.reader().read(text.as_bytes()).ok()));
        lookup.find_numbers(&numbers, At::Now, &mut hits)?;
        hits.read(&lookup.columns()[0], &mut cells)?;
        for (place, (_, value)) in rows.iter().enumerate() {
            assert_eq!(cells.get(place).map(|cell| cell.text), Some(value.as_bytes()));
        }
    }
    Ok(start.elapsed().as_nanos() as f64 / rows.len() as f64)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, store, rows] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: library STORE ROWS".into());
    };
    let lookup = Lookup::new(vec![Store::open(store).table("ported")?])?;
    let text = std::fs::read_to_string(rows)?;
    let rows = text.lines().skip(1).filter_map(|row| row.split_once(','));
    let rows = Vec::from_iter(rows.cycle().take(QUERIES));
    // The first pass verifies what it touches.
    nanoseconds(&lookup, &rows, 512)?;
    let (single, batched) = (nanoseconds(&lookup, &rows, 1)?, nanoseconds(&lookup, &rows, 512)?);
    println!("{}", serde_json::json!({ "single_ns": single, "batched_ns": batched }));
    Ok(())
}
