//! One query at a time, with an answer that owns its text.

use jiff::Timestamp;

use super::{At, Hits, Lookup};
use crate::{Result, find_name};

/// A row that answers a query.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The table that answered.
    pub table: String,
    /// The prefix or range that matched, in a table of those.
    pub matched: Option<String>,
    /// The columns that the row has.
    pub columns: Vec<String>,
    /// Their values. Nested values are JSON text.
    pub values: Vec<String>,
    /// When the row last changed.
    pub changed_at: Timestamp,
    /// When its source last confirmed it.
    pub checked_at: Timestamp,
}

impl Record {
    /// The value in a column, if the row has one.
    pub fn get(&self, column: &str) -> Option<&str> {
        find_name(column, &self.columns).map(|place| &*self.values[place])
    }
}

impl Lookup {
    /// The rows now in force for a number in any spelling, or for a text id. There are none for a
    /// miss, or for a query that is no number.
    pub fn get(&self, query: &str) -> Result<Vec<Record>> {
        let (mut hits, mut scratch, query) = (Hits::default(), Vec::new(), query.as_bytes());
        if self.has_text_keys() {
            self.find_texts(&[query], At::Now, &mut hits)?;
        } else {
            self.find_numbers(&[self.reader().read(query).ok()], At::Now, &mut hits)?;
        }
        let Some(hit) = hits.get(0) else { return Ok(Vec::new()) };
        let (table, source) = (self.table_of(hit), self.source_of(hit));
        let time = |ms| Timestamp::from_millisecond(ms).map_err(|_| numdip_table::Error::Damaged);
        let records = hit.rows().map(|row| {
            let (mut columns, mut values) = (Vec::new(), Vec::new());
            for (name, &id) in table.columns().iter().zip(table.column_ids()) {
                if let Some(cell) = row.cell(id, &mut scratch)? {
                    columns.push(name.clone());
                    values.push(String::from_utf8_lossy(cell.text).into_owned());
                }
            }
            Ok(Record {
                table: table.name().into(),
                matched: hit.matched().map(|key| key.key().display(table.matching())),
                columns,
                values,
                changed_at: time(row.changed_at())?,
                checked_at: time(source.checked_at(row.changed_at()))?,
            })
        });
        records.collect()
    }
}
