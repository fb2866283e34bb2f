//! Stored rows as users see them: whole tables, and the changes between versions.

use std::io::{self, Write};

use numdip_records::Cell;
use numdip_records::time::push_rfc3339;
use numdip_records::write::{Encoder, RowWriter, push_json_cell, push_json_string};
use numdip_store::{Change, Result, Span, Table, map_in_order};
use numdip_table::{Entry, Row, TextsBuf};

/// The columns of the change feed.
pub const CHANGE_COLUMNS: [&str; 6] = ["op", "key", "version", "changed_at", "before", "after"];

/// `first`, and then `rest`. A name that is taken gets `_2`.
pub fn distinct_names(first: &[&str], rest: &[String]) -> Vec<String> {
    let mut names = Vec::from_iter(first.iter().map(|&name| name.to_owned()));
    for name in rest {
        let numbered = (2..).map(|count| format!("{name}_{count}"));
        let mut free = numbered.filter(|it| !rest.contains(it));
        names.push(if first.contains(&&**name) {
            free.next().unwrap_or_default()
        } else {
            name.clone()
        });
    }
    names
}

/// The cells of one output row, as they are gathered.
#[derive(Default)]
pub(crate) struct Line {
    texts: TextsBuf,
    /// Whether each is JSON; absent where there is no cell.
    kinds: Vec<Option<bool>>,
}

impl Line {
    /// Adds the cell that `write` appends, which says whether it is there and is JSON.
    #[inline(always)]
    pub(crate) fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Option<bool>) {
        self.kinds.push(self.texts.push_with(write));
    }

    #[inline(always)]
    pub(crate) fn push_text(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.texts.push_with(write);
        self.kinds.push(Some(false));
    }

    #[inline(always)]
    pub(crate) fn push_stored(&mut self, row: Row<'_>, id: Option<usize>) -> Result<()> {
        let column = id.map(|id| row.group.column(id)).transpose()?.flatten();
        self.push_with(|out| column?.append(row.index, out));
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn try_push_with<E>(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> std::result::Result<Option<bool>, E>,
    ) -> std::result::Result<(), E> {
        self.texts.push_with(write).map(|kind| self.kinds.push(kind))
    }

    #[inline(always)]
    pub(crate) fn cells(&self) -> impl Iterator<Item = Option<Cell<'_>>> {
        self.texts.iter().zip(&self.kinds).map(|(text, kind)| kind.map(|json| Cell { text, json }))
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.texts.clear();
        self.kinds.clear();
    }

    /// Appends the row to `out`, and starts the next.
    #[inline(always)]
    pub(crate) fn end(&mut self, encoder: &Encoder, out: &mut Vec<u8>) -> io::Result<()> {
        let encoded = encoder.row(out, self.cells());
        self.clear();
        encoded
    }
}

/// Appends a stored row as a JSON object.
pub(crate) fn push_record(
    out: &mut Vec<u8>,
    table: &Table,
    row: Row<'_>,
    scratch: &mut Vec<u8>,
) -> Result<()> {
    let start = out.len();
    // A row from history may have columns that the table has since lost.
    let lost = (0..table.all_columns().len()).filter(|id| !table.column_ids().contains(id));
    let lost = lost.take(table.all_columns().len() - table.column_ids().len());
    for id in table.column_ids().iter().copied().chain(lost) {
        if let Some(cell) = row.cell(id, scratch)? {
            out.push(if out.len() == start { b'{' } else { b',' });
            push_json_string(out, &table.all_columns()[id]);
            out.push(b':');
            push_json_cell(out, cell)?;
        }
    }
    out.extend_from_slice(if out.len() == start { b"{}" } else { b"}" });
    Ok(())
}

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
