//! Deliveries, held to a plain model and put through every failure of the disk.

mod damage;
mod faults;
mod model;

use std::collections::BTreeMap;

use numdip_load::{Delivery, Feed, Mode, Result, Settings, Summary};
use numdip_records::Input;
use numdip_store::{Match, Span, Store, Table};

/// Each key, as users see it, and its value.
type Rows = BTreeMap<String, String>;

fn deliver(
    store: &Store,
    source: &str,
    matching: Match,
    mode: Mode,
    rows: &Rows,
) -> Result<Summary> {
    let feed = Feed { key: Some("key".into()), matching: Some(matching), ..Feed::default() };
    let text = rows
        .iter()
        .rev()
        .fold("key,v\n".to_owned(), |text, (key, value)| text + &format!("{key},{value}\n"));
    let settings = Settings { feed, ..Settings::default() };
    let delivery = Delivery {
        settings,
        source: Some(source.into()),
        mode,
        allow_shrink: true,
        ..Delivery::default()
    };
    delivery.load(store, "t", &[Input::from_bytes("delivery", text)])
}

fn value_of(entry: numdip_table::Entry) -> numdip_store::Result<String> {
    let mut scratch = Vec::new();
    let cell = entry.rows().next().unwrap().cell(0, &mut scratch)?.unwrap();
    Ok(String::from_utf8(cell.text.into()).unwrap())
}

fn rows_of(table: &Table) -> numdip_store::Result<Rows> {
    let (mut walk, mut rows) = (table.walk(&Span::default())?, Rows::new());
    while let Some((key, _, entry)) = walk.get() {
        rows.insert(key.display(table.matching()), value_of(entry)?);
        walk.advance()?;
    }
    Ok(rows)
}

fn numbers(lines: impl IntoIterator<Item = u32>, value: &str) -> Rows {
    lines.into_iter().map(|line| (format!("+1202555{line:04}"), value.into())).collect()
}
