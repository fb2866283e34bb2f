//! The keys to send, and their rows in the text format of `COPY`.

use std::io::Write;

use numdip_records::time::push_rfc3339;
use numdip_records::write::push_json_cell;
use numdip_store::{Key, Span, Table};
use numdip_table::Entry;
use postgres::Transaction;

use crate::target::Column;
use crate::{Error, Result};

const NULL: &[u8] = br"\N";
const SEND_BYTES: usize = 64 << 10;

/// What a column must be able to hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    Nothing,
    Text,
    Json,
}

/// The keys that changed after a version, or else all.
pub(crate) struct Changes<'a> {
    pub(crate) table: &'a Table,
    pub(crate) since: Option<u64>,
}

type StoreResult<T> = numdip_store::Result<T>;

impl Changes<'_> {
    /// Offers `visit` each key once, with its rows as they now stand.
    fn each(
        &self,
        mut visit: impl FnMut(Key<'_>, Option<Entry<'_>>) -> StoreResult<()>,
    ) -> StoreResult<()> {
        let Some(since) = self.since else {
            let mut walk = self.table.walk(&Span::default())?;
            while let Some((key, _, entry)) = walk.get() {
                visit(key, Some(entry))?;
                walk.advance()?;
            }
            return Ok(());
        };
        self.table.touched_since(since, |key| visit(key, self.table.find(key)?))
    }

    /// A key with several rows, or with dates, has an array in each column: an item for each row.
    fn is_list(&self, entry: Entry<'_>) -> bool {
        self.table.has_dates() || entry.rows().len() > 1
    }

    /// What each column, by number, must be able to hold.
    pub(crate) fn needs(&self) -> StoreResult<Vec<Need>> {
        let mut needs = vec![Need::Nothing; self.table.all_columns().len()];
        self.each(|_, entry| {
            let Some(entry) = entry else { return Ok(()) };
            for column in entry.group.columns() {
                let (id, column) = column?;
                for (_, is_json) in entry.run().filter_map(|row| column.slot(row)) {
                    needs[id] = needs[id].max(if is_json || self.is_list(entry) {
                        Need::Json
                    } else {
                        Need::Text
                    });
                }
            }
            Ok(())
        })?;
        Ok(needs)
    }

    /// Copies each key, its `columns` and its time into a table, and says how many there were.
    pub(crate) fn copy(
        &self,
        transaction: &mut Transaction,
        into: &str,
        columns: &[Column],
    ) -> Result<u64> {
        let mut writer = transaction.copy_in(&format!("COPY {into} FROM STDIN"))?;
        let (mut lines, mut field, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
        self.each(|key, entry| {
            let start = lines.len();
            field.clear();
            key.write(self.table.matching(), &mut field);
            push_field(&mut lines, Some(&field));
            for column in columns {
                field.clear();
                let is_there = entry.map_or(Ok(false), |entry| {
                    self.value(entry, column, &mut field, &mut scratch)
                })?;
                push_field(&mut lines, is_there.then_some(&field));
            }
            match entry.and_then(|entry| entry.rows().map(|row| row.changed_at()).max()) {
                Some(time) => push_rfc3339(&mut lines, time),
                None => lines.extend(NULL),
            }
            lines.push(b'\n');
            if lines[start..].contains(&0) {
                let key = key.display(self.table.matching());
                return Err(std::io::Error::other(format!(
                    "{key:?} holds a NUL, which PostgreSQL cannot store"
                ))
                .into());
            } else if lines.len() >= SEND_BYTES {
                writer.write_all(&std::mem::take(&mut lines))?;
            }
            Ok(())
        })?;
        writer.write_all(&lines).map_err(|error| Error::Store(error.into()))?;
        Ok(writer.finish()?)
    }

    /// Appends a key's value in a column, and says whether it has one.
    fn value(
        &self,
        entry: Entry<'_>,
        column: &Column,
        out: &mut Vec<u8>,
        scratch: &mut Vec<u8>,
    ) -> StoreResult<bool> {
        let (is_list, mut is_there) = (self.is_list(entry), false);
        for row in entry.rows() {
            out.extend(is_list.then_some(if out.is_empty() { b'[' } else { b',' }));
            let cell = row.cell(column.id, scratch)?;
            match cell {
                Some(cell) if column.is_json => push_json_cell(out, cell)?,
                Some(cell) => out.extend_from_slice(cell.text),
                None => out.extend_from_slice(b"null"),
            }
            is_there |= cell.is_some();
        }
        out.extend(is_list.then_some(b']'));
        Ok(is_there)
    }
}

/// Appends a field, and the tab after it.
fn push_field(line: &mut Vec<u8>, text: Option<&[u8]>) {
    for &byte in text.unwrap_or_default() {
        match byte {
            b'\\' => line.extend(br"\\"),
            b'\t' => line.extend(br"\t"),
            b'\n' => line.extend(br"\n"),
            b'\r' => line.extend(br"\r"),
            _ => line.push(byte),
        }
    }
    line.extend(text.map_or(NULL, |_| &[]));
    line.push(b'\t');
}
