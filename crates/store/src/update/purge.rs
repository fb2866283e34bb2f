//! Erases keys from a table, its history and its rejects.
//!
//! Every file that holds one is written again, dictionaries included. The table goes first, in one
//! atomic version; the rest follows, and repeating an interrupted purge finishes it.

use std::collections::{BTreeSet, HashSet};

use numdip_table::{Entry, File, Key, KeyBuf, Match, Rows};

use super::Update;
use super::compact::rewrite;
use super::step::Output;
use crate::history::StepRecord;
use crate::manifest::StoredFile;
use crate::rejects::reject_files;
use crate::{Counts, Number, Reject, Result, Store, Table};

impl Store {
    /// Erases `keys`. Returns the table's version, and how many of the keys it still had.
    ///
    /// The change feed goes on naming those bare keys as removed, so that copies erase them too,
    /// until this version leaves the history.
    pub fn purge(&self, name: &str, mut keys: Vec<KeyBuf>) -> Result<(u64, u64)> {
        keys.sort_unstable();
        keys.dedup();
        let mut update = self.update_existing(name)?;
        let (history, erased) = update.holders(&keys)?;
        let counts = Counts { removed: update.erase(&keys, erased)?, ..Counts::default() };
        update.publish((!update.steps.is_empty()).then_some(("purge", counts)))?;
        let table = &update.table;
        for name in history.into_iter().filter(|name| table.folder().path.join(name).exists()) {
            without(table, &table.folder().open(&name)?, &keys, name)?;
        }
        erase_rejects(table, &keys)?;
        table.folder().sync()?;
        Ok((table.version(), counts.removed))
    }
}

impl Update {
    /// The files of the history that hold any of `keys`, and which keys any file at all holds. A
    /// key that was removed earlier counts, since a copy may have yet to see that removal.
    fn holders(&self, keys: &[KeyBuf]) -> Result<(Vec<String>, Rows)> {
        let (mut holders, mut is_held) = (Vec::new(), vec![false; keys.len()]);
        let mut search = |file: &File| {
            let held = held_by(file, keys)?;
            held.iter().for_each(|&place| is_held[place] = true);
            Result::Ok(!held.is_empty())
        };
        let history = self.table.history(self.table.oldest_version())?;
        let steps = history.iter().flat_map(|version| &version.steps);
        let steps = steps.filter(|step| !matches!(step, StepRecord::Purge { .. }));
        for name in steps.flat_map(StepRecord::files) {
            if search(&self.table.folder().open(name)?)? {
                holders.push(name.clone());
            }
        }
        self.table.files().try_for_each(|file| search(file).map(drop))?;
        let mut held = Rows::default();
        keys.iter().zip(is_held).filter(|(_, is)| *is).for_each(|(key, _)| held.key(key.key()));
        Ok((holders, held))
    }

    /// Replaces the table's own files, and returns how many of `keys` had an answer.
    fn erase(&mut self, keys: &[KeyBuf], erased: Rows) -> Result<u64> {
        let (table, mut manifest) = (self.table.clone(), self.table.manifest().clone());
        let mut had_answer = vec![false; keys.len()];
        for (source, record) in table.sources().iter().zip(&mut manifest.sources) {
            for (key, had_answer) in keys.iter().zip(&mut had_answer) {
                if source.find(key.key())?.is_some() {
                    record.keys -= 1;
                    *had_answer = true;
                }
            }
            for (file, stored) in source.files().zip(&mut record.files) {
                if !held_by(file, keys)?.is_empty() {
                    *stored = without(&table, file, keys, self.name_file("rows"))?;
                }
            }
        }
        let removed = had_answer.into_iter().filter(|&had| had).count() as u64;
        manifest.keys -= removed;
        let mut output = self.new_output("after");
        output.append(&table, 0, erased)?;
        self.steps.extend(output.commit()?.map(|file| StepRecord::Purge { keys: file.name }));
        self.edit(|it| *it = manifest)?;
        Ok(removed)
    }
}

/// The places among `keys` of those that have an entry in `file`.
fn held_by(file: &File, keys: &[KeyBuf]) -> numdip_table::Result<Vec<usize>> {
    let place_if_held = |(place, key): (_, &KeyBuf)| Ok(file.find(key.key())?.map(|_| place));
    keys.iter().enumerate().filter_map(|it| place_if_held(it).transpose()).collect()
}

fn without(table: &Table, file: &File, keys: &[KeyBuf], name: String) -> Result<StoredFile> {
    let keep =
        |key: Key<'_>, _: Entry<'_>| Ok(keys.binary_search_by(|it| it.key().cmp(&key)).is_err());
    filtered(table, file, keep, name)
}

fn filtered(
    table: &Table,
    file: &File,
    keep: impl Fn(Key<'_>, Entry<'_>) -> numdip_table::Result<bool> + Sync,
    name: String,
) -> Result<StoredFile> {
    let mut output = Output::new(name, file.matching());
    output.start(table, file.key_count())?;
    rewrite(table, std::iter::once(file), keep, &mut output)?;
    Ok(output.commit()?.expect("the file was started"))
}

/// Drops each reject that has one of `keys`, or whose row holds such a number's national digits,
/// however they are spaced. Where the key could not be read, so does one that holds any other kind.
fn erase_rejects(table: &Table, keys: &[KeyBuf]) -> Result<()> {
    let matching = table.matching();
    let shown: Vec<_> = keys.iter().map(|key| key.key().display(matching)).collect();
    let traces = HashSet::<_>::from_iter(keys.iter().zip(&shown).map(|(key, shown)| {
        let number = Number::from_digits(key.key().head).filter(|_| matching == Match::Exact);
        let code = number.and_then(Number::country_code).map(|code| format!("+{code}"));
        code.and_then(|code| shown.strip_prefix(&code)).unwrap_or(shown).as_bytes()
    }));
    let lengths = BTreeSet::from_iter(traces.iter().map(|trace| trace.len()));
    let has_trace = |row: &[u8]| {
        lengths.iter().any(|&length| row.windows(length).any(|it| traces.contains(it)))
    };
    let shown = HashSet::<_>::from_iter(shown.iter().map(String::as_bytes));
    let keep = |_: Key<'_>, entry: Entry<'_>| {
        let (mut texts, mut is_purged) = (Default::default(), false);
        for row in entry.rows() {
            let Reject { key, row, .. } = Reject::read(row, &mut texts)?;
            let is_spacing = |byte: &u8| b" \t-_./()".contains(byte) || !byte.is_ascii();
            let unspaced = || Vec::from_iter(row.iter().copied().filter(|it| !is_spacing(it)));
            is_purged |= shown.contains(key)
                || (key.is_empty() || matching == Match::Exact)
                    && (has_trace(row) || matching != Match::Text && has_trace(&unspaced()));
        }
        Ok(!is_purged)
    };
    for name in reject_files(table.folder())? {
        filtered(table, &table.folder().open(&name)?, keep, name)?;
    }
    Ok(())
}
