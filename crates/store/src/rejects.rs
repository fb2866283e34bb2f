//! The rows that each source's last delivery could not use, even if the delivery failed.
//!
//! They are kept in a table file, keyed by their order, and so are checksummed and compressed.

use numdip_durable::{AtomicFile, Lock};
use numdip_table::{Builder, Cell, Key, Marks, Match, Row, Rows};

use crate::folder::Folder;
use crate::names::check_name;
use crate::{Error, Result, Store};

pub const SUFFIX: &str = ".rejects";

/// A row that could not be used.
#[derive(Clone, Copy, Debug)]
pub struct Reject<'a> {
    /// The file that held it.
    pub file: &'a [u8],
    /// Its line, in decimal.
    pub line: &'a [u8],
    /// Why it was rejected.
    pub reason: &'a [u8],
    /// Its key as users see it, if that could be read.
    pub key: &'a [u8],
    /// Its bytes, as they were in the file.
    pub row: &'a [u8],
}

impl<'a> Reject<'a> {
    /// The names of the [fields](Self::fields).
    pub const NAMES: [&'static str; 5] = ["file", "line", "reason", "key", "row"];

    /// The fields, in order.
    pub fn fields(self) -> [&'a [u8]; 5] {
        [self.file, self.line, self.reason, self.key, self.row]
    }

    pub(crate) fn read(row: Row<'_>, texts: &'a mut [Vec<u8>; 5]) -> numdip_table::Result<Self> {
        for (id, text) in texts.iter_mut().enumerate() {
            text.clear();
            row.group.column(id)?.and_then(|column| column.append(row.index, text));
        }
        let [file, line, reason, key, row] = texts;
        Ok(Self { file, line, reason, key, row })
    }
}

/// Writes a source's rejects, in the order in which they will be listed.
pub struct RejectWriter {
    builder: Builder<AtomicFile>,
    rows: Rows,
    count: u64,
    _lock: Lock,
}

impl RejectWriter {
    /// Adds a reject.
    pub fn push(&mut self, reject: Reject<'_>) -> Result<()> {
        self.count += 1;
        self.rows.key(Key::number(self.count));
        self.rows.row(Marks::default());
        for (id, text) in reject.fields().into_iter().enumerate() {
            self.rows.cell(id, Cell::plain(text));
        }
        if self.rows.is_full() {
            self.builder.append(std::mem::take(&mut self.rows))?;
        }
        Ok(())
    }

    /// Replaces the source's earlier rejects.
    pub fn commit(mut self) -> Result<()> {
        self.builder.append(self.rows)?;
        Ok(self.builder.finish()?.0.commit()?)
    }
}

impl Store {
    /// Starts a new list of about `count` rejects for a source. The table need not exist yet.
    pub fn write_rejects(&self, table: &str, source: &str, count: u64) -> Result<RejectWriter> {
        let (folder, name) = (self.folder(table)?, file_name(source)?);
        let _lock = self.lock(table)?;
        numdip_durable::private_folder(&folder.disk, &folder.path)?;
        let builder = folder.create(&name, Match::Exact, count)?;
        Ok(RejectWriter { builder, rows: Rows::default(), count: 0, _lock })
    }

    /// Forgets a source's rejects.
    pub fn clear_rejects(&self, table: &str, source: &str) -> Result<()> {
        let (folder, name) = (self.folder(table)?, file_name(source)?);
        if folder.path.join(&name).exists() { folder.remove(&name) } else { Ok(()) }
    }

    /// Offers `visit` each of a table's rejects, with the name of its source.
    pub fn rejects<E: From<Error>>(
        &self,
        table: &str,
        mut visit: impl FnMut(&str, Reject<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (folder, mut texts) = (self.folder(table)?, Default::default());
        if !folder.path.exists() {
            return Err(self.no_table(table).into());
        }
        for name in reject_files(&folder)? {
            let (file, path) = (folder.open(&name)?, folder.path.join(&name));
            file.verify().map_err(Error::in_file(&path))?;
            for group in 0..file.group_count() {
                let group = file.group(group).map_err(Error::from)?;
                for index in 0..group.row_count() as u32 {
                    let reject = Reject::read(Row { group, index }, &mut texts);
                    visit(&name[..name.len() - SUFFIX.len()], reject.map_err(Error::from)?)?;
                }
            }
        }
        Ok(())
    }
}

fn file_name(source: &str) -> Result<String> {
    check_name(source)?;
    Ok(format!("{source}{SUFFIX}"))
}

pub fn reject_files(folder: &Folder) -> Result<Vec<String>> {
    Ok(folder.list()?.into_iter().filter(|name| name.ends_with(SUFFIX)).collect())
}
