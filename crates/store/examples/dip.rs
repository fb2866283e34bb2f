//! Looks numbers up in a store: `cargo run --example dip -- STORE TABLE NUMBER…`

use numdip_store::{At, Cells, Hits, Lookup, Store};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [store, table, queries @ ..] = &arguments[..] else {
        return Err("usage: dip STORE TABLE NUMBER…".into());
    };
    let lookup = Lookup::new(vec![Store::open(store).table(table)?])?;

    // One at a time, with an answer that owns its text.
    for query in queries {
        for record in lookup.get(query)? {
            println!("{query}: {:?}, checked at {}", record.values, record.checked_at);
        }
    }

    // As a batch, which is several times faster. Keep `hits` and `cells` for the next batch.
    let (mut hits, mut cells) = (Hits::default(), Cells::default());
    let read = |query: &String| lookup.reader().read(query.as_bytes()).ok();
    lookup.find_numbers(&Vec::from_iter(queries.iter().map(read)), At::Now, &mut hits)?;
    hits.read(lookup.column("1")?, &mut cells)?;
    for (index, query) in queries.iter().enumerate() {
        let value = cells.get(index).map(|cell| String::from_utf8_lossy(cell.text));
        println!("{query}: {}", value.as_deref().unwrap_or("not found"));
    }
    Ok(())
}
