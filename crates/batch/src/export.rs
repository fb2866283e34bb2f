//! Stored rows as users see them: whole tables, and the changes between versions.

use std::io::Write;

use numdip_records::Cell;
use numdip_records::time::push_rfc3339;
use numdip_records::write::RowWriter;
use numdip_store::{Change, Result, Span, Table, map_in_order};
use numdip_table::Entry;

use crate::line::{Line, distinct_names, push_record};

/// The columns of the change feed.
pub const CHANGE_COLUMNS: [&str; 6] = ["op", "key", "version", "changed_at", "before", "after"];

/// Appends a key's rows: an object for one, an array for several, and `null` for none.
fn push_records(out: &mut Vec<u8>, table: &Table, entry: Option<Entry<'_>>) -> Result<()> {
    let (rows, mut scratch) = (entry.map_or(0, |entry| entry.rows().len()), Vec::new());
    for (place, row) in entry.into_iter().flat_map(Entry::rows).enumerate() {
        out.extend((rows > 1).then_some(if place == 0 { b'[' } else { b',' }));
        push_record(out, table, row, &mut scratch)?;
    }
    out.extend_from_slice([&b"null"[..], b"", b"]"][rows.min(2)]);
    Ok(())
}

/// Writes one row of [`CHANGE_COLUMNS`].
pub fn write_change<W: Write + Send>(
    table: &Table,
    change: Change<'_>,
    rows: &mut RowWriter<W>,
) -> Result<()> {
    let [mut key, mut time, mut before, mut after] = <[Vec<u8>; 4]>::default();
    change.key.write(table.matching(), &mut key);
    push_rfc3339(&mut time, change.version.time);
    push_records(&mut before, table, change.before)?;
    push_records(&mut after, table, change.after)?;
    let (version, json) = (change.version.version.to_string(), |text| Cell { text, json: true });
    let cells = [
        Cell::plain(change.op().as_bytes()),
        Cell::plain(&key),
        json(version.as_bytes()),
        Cell::plain(&time),
        json(&before),
        json(&after),
    ];
    Ok(rows.row(cells.map(Some))?)
}

/// The columns of [`write_table`].
pub fn table_columns(table: &Table) -> Vec<String> {
    distinct_names(&["key"], table.columns())
}

/// Writes every row of a table in key order, and says how many there were.
pub fn write_table<W: Write + Send>(table: &Table, rows: &mut RowWriter<W>) -> Result<u64> {
    table.require_whole()?;
    let (encoder, mut total) = (rows.encoder().clone(), 0);
    let encode = |span: &Span| {
        let (mut walk, mut line, mut out, mut count) =
            (table.walk(span)?, Line::default(), Vec::new(), 0);
        while let Some((key, _, entry)) = walk.get() {
            for row in entry.rows() {
                line.push_text(|out| key.write(table.matching(), out));
                table.column_ids().iter().try_for_each(|&id| line.push_stored(row, Some(id)))?;
                line.end(&encoder, &mut out)?;
                count += 1;
            }
            walk.advance()?;
        }
        Result::Ok((out, count))
    };
    map_in_order(&table.spans(), encode, |(out, count)| {
        total += count;
        Ok(rows.write_encoded(&out)?)
    })?;
    Ok(total)
}
