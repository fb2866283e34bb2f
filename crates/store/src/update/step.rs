//! Writes one step of a version: a source's changed keys, and what history needs of them.

use numdip_durable::AtomicFile;
use numdip_table::{Builder, Entry, Key, Match, Rows};

use super::Update;
use crate::history::StepRecord;
use crate::manifest::StoredFile;
use crate::source::first_holder;
use crate::{Result, Source, Table};

/// Some of a step's changes, in key order. Each thread fills its own.
#[derive(Default)]
pub struct Changes {
    after: Rows,
    before: Rows,
    others: Rows,
    keys: u64,
    source_growth: i64,
    table_growth: i64,
}

impl Changes {
    /// The new rows alone.
    pub fn into_rows(self) -> Rows {
        self.after
    }
}

/// Notes changes to one source, on any thread. The default is for a table that is still empty.
#[derive(Clone, Copy, Default)]
pub struct Recorder<'a> {
    source: Option<&'a Source>,
    preferred: &'a [Source],
    next_in_line: &'a [Source],
}

impl<'a> Recorder<'a> {
    /// A recorder for the source of this name.
    pub fn new(table: &'a Table, source: &str) -> Result<Self> {
        let (preferred, rest) = table.sources().split_at(table.source_index(source)?);
        let source = rest.first().filter(|source| !source.files.is_empty());
        Ok(Self { source, preferred, next_in_line: &rest[1..] })
    }

    /// The source as it was, unless it was empty.
    pub fn source(&self) -> Option<&'a Source> {
        self.source
    }

    /// Notes that `key`, which had the rows `before`, changes. If it `stays`, the caller must add
    /// all of its new rows to what this returns.
    #[inline]
    pub fn record<'c>(
        &self,
        changes: &'c mut Changes,
        key: Key<'_>,
        before: Option<Entry<'_>>,
        stays: bool,
    ) -> numdip_table::Result<&'c mut Rows> {
        let growth = i64::from(stays) - i64::from(before.is_some());
        changes.keys += 1;
        changes.source_growth += growth;
        if self.source.is_some() {
            changes.before.copy(key, before)?;
        }
        if first_holder(self.preferred, key)?.is_some() {
            changes.others.key(key);
        } else if let Some(rows) = first_holder(self.next_in_line, key)? {
            changes.others.copy(key, Some(rows))?;
        } else {
            changes.table_growth += growth;
        }
        changes.after.key(key);
        Ok(&mut changes.after)
    }
}

/// A table file that is created when its first row comes.
pub(super) struct Output {
    name: String,
    matching: Match,
    builder: Option<Builder<AtomicFile>>,
}

impl Output {
    pub fn new(name: String, matching: Match) -> Self {
        Self { name, matching, builder: None }
    }

    /// Creates the file, if that is still to do, for about `rows` rows.
    pub fn start(&mut self, table: &Table, rows: u64) -> Result<&mut Builder<AtomicFile>> {
        let create = || table.folder().create(&self.name, self.matching, rows);
        let builder = self.builder.take().map_or_else(create, Ok)?;
        Ok(self.builder.insert(builder))
    }

    pub fn append(&mut self, table: &Table, expected_rows: u64, rows: Rows) -> Result<()> {
        if !rows.is_empty() {
            self.start(table, expected_rows)?.append(rows)?;
        }
        Ok(())
    }

    /// Gives the file its name, if it was started.
    pub fn commit(self) -> Result<Option<StoredFile>> {
        let Some(builder) = self.builder else { return Ok(None) };
        let (file, built) = builder.finish()?;
        file.commit()?;
        Ok(Some(StoredFile { name: self.name, built, shard: None }))
    }
}

/// The files of a step that is being written. Dropping it removes them.
pub struct Step {
    table: Table,
    source: usize,
    /// Absent in a dry run.
    outputs: Option<[Output; 3]>,
    parts_left: u64,
    source_growth: i64,
    table_growth: i64,
}

impl Step {
    /// Adds changes whose keys follow all that came before.
    pub fn append(&mut self, changes: Changes) -> Result<()> {
        self.source_growth += changes.source_growth;
        self.table_growth += changes.table_growth;
        let expected_rows = changes.keys * self.parts_left.max(1);
        self.parts_left = self.parts_left.saturating_sub(1);
        let parts = [changes.after, changes.before, changes.others];
        let mut outputs = self.outputs.iter_mut().flatten().zip(parts);
        outputs.try_for_each(|(output, rows)| output.append(&self.table, expected_rows, rows))
    }
}

impl Update {
    /// Starts a step that changes a source, and will come in about so many `parts`.
    pub fn start_step(&self, source: &str, parts: usize) -> Result<Step> {
        let source = self.table.source_index(source)?;
        let after = if self.table.sources()[source].files.is_empty() { "rows" } else { "after" };
        let mut outputs = None;
        if self.lock.is_some() {
            self.make_folder()?;
            outputs = Some([after, "before", "others"].map(|it| self.new_output(it)));
        }
        let (table, parts_left) = (self.table.clone(), parts as u64);
        Ok(Step { table, source, outputs, parts_left, source_growth: 0, table_growth: 0 })
    }

    /// Ends a step. If it changed anything, the source's rows now have these `columns`.
    pub fn finish_step(&mut self, step: Step, columns: Vec<usize>) -> Result<()> {
        let Some([after, before, others]) = step.outputs else { return Ok(()) };
        let Some(after) = after.commit()? else { return Ok(()) };
        let (before, others) = (before.commit()?, others.commit()?.map(|file| file.name));
        let record = &self.table.sources()[step.source].record;
        let (source, columns_before) = (record.name.clone(), record.columns.clone());
        self.steps.push(match before.map(|file| file.name) {
            Some(before) => {
                let after = after.name.clone();
                StepRecord::Change { source, columns_before, others, before, after }
            }
            None => StepRecord::Fill { source, columns_before, others },
        });
        self.edit(|manifest| {
            manifest.keys = manifest.keys.saturating_add_signed(step.table_growth);
            let source = &mut manifest.sources[step.source];
            source.keys = source.keys.saturating_add_signed(step.source_growth);
            source.columns = columns;
            source.files.insert(0, after);
        })
    }
}
