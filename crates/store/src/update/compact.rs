//! Keeps a source's files few: deltas merge in tiers, and fold into the base when they add up.

use numdip_table::{Entry, File, Key, Rows};

use super::Update;
use super::step::Output;

use crate::{Error, Merge, Result, Span, Table, map_in_order};

/// Deltas fold once they hold one key for this many in the base. Each key in a delta slows the
/// look-ups that meet it; each fold rewrites the base.
const BASE_KEYS_A_DELTA_KEY: u64 = 16;
/// Each delta is at least this many times the size of the one above it.
const TIER: u64 = 4;

/// How many layers to merge into one, given the keys in each, from the newest to the base.
pub fn layers_to_merge(layers: &[u64]) -> usize {
    let Some((&base, deltas)) = layers.split_last() else { return 0 };
    let sizes = deltas.iter().copied();
    if sizes.clone().sum::<u64>() * BASE_KEYS_A_DELTA_KEY > base {
        return layers.len();
    }
    let mut merged = 0;
    let joins = |&keys: &u64| {
        let joins = merged == 0 || merged * TIER > keys;
        merged += keys;
        joins
    };
    sizes.take_while(joins).count()
}

impl Update {
    pub(super) fn compact(&mut self) -> Result<()> {
        let table = self.table.clone();
        for (place, source) in table.sources().iter().enumerate() {
            let count = layers_to_merge(&Vec::from_iter(source.files().map(File::key_count)));
            if count < 2 || !self.steps.iter().any(|step| step.source() == Some(source.name())) {
                continue;
            }
            // A deletion is needed only while there is an older file for it to hide.
            let is_fold = count == source.files.len();
            let keep = |_: Key<'_>, entry: Entry<'_>| Ok(!(is_fold && entry.is_deleted()));
            let mut output = self.new_output("rows");
            rewrite(&table, source.files().take(count), keep, &mut output)?;
            let merged = output.commit()?;
            self.edit(|manifest| drop(manifest.sources[place].files.splice(..count, merged)))?;
        }
        Ok(())
    }
}

/// Writes the top entry of each key of `files`, if it is one to `keep`.
pub(super) fn rewrite<'a>(
    table: &Table,
    files: impl Iterator<Item = &'a File> + Clone + Sync,
    keep: impl Fn(Key<'_>, Entry<'_>) -> numdip_table::Result<bool> + Sync,
    output: &mut Output,
) -> Result<()> {
    let expected_rows = files.clone().map(File::key_count).sum();
    let copy_span = |span: &Span| {
        let (mut merge, mut rows) = (Merge::new(files.clone(), span)?, Rows::default());
        while let Some(key) = merge.key().filter(|&key| span.reaches(key)) {
            if let Some((_, entry)) = merge.entries().next()
                && keep(key, entry)?
            {
                rows.copy(key, Some(entry))?;
            }
            merge.advance()?;
        }
        Ok::<_, Error>(rows)
    };
    let spans = Span::between(Span::cuts(files.clone()));
    map_in_order(&spans, copy_span, |rows| output.append(table, expected_rows, rows))
}
