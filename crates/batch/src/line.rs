//! A row of output in the making, and a table's record as one of its cells.

use std::io;

use numdip_records::Cell;
use numdip_records::write::{Encoder, push_json_cell, push_json_string};
use numdip_store::{Result, Table};
use numdip_table::{Row, TextsBuf};

/// `first`, and then `rest`. A name that is taken gets `_2`.
pub(crate) fn distinct_names(first: &[&str], rest: &[String]) -> Vec<String> {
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
