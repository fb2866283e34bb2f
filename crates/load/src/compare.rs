//! What counts as a change in a row.
//!
//! Rows are compared byte for byte. Where a value has other spellings, as nested JSON and
//! `--fold-case` text do, rows that differ are then compared by a 128-bit digest of their meaning.
//! Rows with nested JSON also store a 64-bit fingerprint, which spares decoding the ones that are unchanged.

use numdip_records::{JsonRules, json_fingerprint, json_items_fingerprint, same_name};
use numdip_table::{Cell, Result, Row};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128_with_seed};

use crate::Feed;

/// How one column is compared.
#[derive(Clone)]
pub(crate) struct Rule {
    json: JsonRules,
    seed: u64,
    unordered: bool,
    /// The value itself is an unordered array.
    is_a_set: bool,
    fold_case: bool,
    /// Something inside its values is ignored.
    strips: bool,
}

/// The rest of `reference` if it names `column` or something inside it.
pub(crate) fn path_within<'a>(column: &str, reference: &'a str) -> Option<&'a str> {
    let ends = reference.match_indices('.').map(|(dot, _)| dot).chain([reference.len()]);
    let end = ends.into_iter().find(|&end| same_name(&reference[..end], column))?;
    Some(reference.get(end + 1..).unwrap_or_default())
}

/// Whether `reference` names `column`, or the XML element that it is in.
pub(crate) fn covers(reference: &str, column: &str) -> bool {
    path_within(reference, column).is_some()
}

impl Rule {
    pub(crate) fn new(feed: &Feed, column: &str) -> Self {
        let inside = |references: &'_ [String]| {
            Vec::from_iter(references.iter().filter_map(|it| {
                path_within(column, it).or(covers(it, column).then_some("")).map(str::to_owned)
            }))
        };
        let [unordered, fold_case, ignore] =
            [&feed.unordered, &feed.fold_case, &feed.ignore].map(|it| inside(it));
        let mut json = JsonRules::default();
        unordered.iter().for_each(|path| json.unordered(path));
        fold_case.iter().for_each(|path| json.fold_case(path));
        ignore.iter().for_each(|path| json.ignore(path));
        // A fingerprint that was made under other rules must not pass for one made under these.
        let rules = xxh3_64(format!("{unordered:?}{fold_case:?}{ignore:?}").as_bytes());
        Self {
            json,
            seed: xxh3_64_with_seed(column.trim().to_lowercase().as_bytes(), rules),
            unordered: !unordered.is_empty(),
            is_a_set: unordered.iter().any(String::is_empty),
            fold_case: fold_case.iter().any(String::is_empty),
            strips: !ignore.is_empty(),
        }
    }

    /// Whether a cell is an array or an object.
    #[inline(always)]
    pub(crate) fn is_nested(&self, cell: Cell<'_>) -> bool {
        (cell.json | self.unordered) && matches!(cell.text, [b'[' | b'{', ..])
    }

    /// The cell without what is ignored inside it.
    #[inline(always)]
    pub(crate) fn strip<'a>(&self, cell: Cell<'a>, scratch: &'a mut Vec<u8>) -> Cell<'a> {
        if !self.strips || !self.is_nested(cell) {
            return cell;
        }
        scratch.clear();
        self.json.strip(cell.text, scratch);
        Cell { text: scratch, ..cell }
    }

    /// A cell's share of its row's digest, which is their sum.
    #[inline(always)]
    pub(crate) fn digest(&self, cell: Cell<'_>) -> u128 {
        if self.is_nested(cell) {
            xxh3_128_with_seed(&self.json.fingerprint(cell.text).to_le_bytes(), self.seed ^ 2)
        } else if self.fold_case {
            xxh3_128_with_seed(
                String::from_utf8_lossy(cell.text).to_lowercase().as_bytes(),
                self.seed ^ u64::from(cell.json),
            )
        } else {
            xxh3_128_with_seed(cell.text, self.seed ^ u64::from(cell.json))
        }
    }
}

/// A row's fingerprint, in the making: a hash of its cells as they are encoded. It is quicker than a
/// digest, and sees through nothing but the order of an array that is declared unordered.
#[derive(Default)]
pub(crate) struct Fingerprint {
    hash: u64,
    /// How many of the encoded bytes it accounts for.
    done: usize,
}

impl Fingerprint {
    /// Notes a cell, which was encoded after `before` and up to `end`.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        rule: &Rule,
        id: usize,
        cell: Cell<'_>,
        before: &[u8],
        end: usize,
    ) {
        // The encoding has only the column's number, which another delivery may give another name.
        self.hash =
            (self.hash ^ rule.seed ^ id as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31);
        if let Some(items) = rule.is_a_set.then(|| json_items_fingerprint(cell.text)).flatten() {
            self.hash = xxh3_64_with_seed(&before[self.done..], self.hash ^ u64::from(cell.json))
                .wrapping_add(items);
            self.done = end;
        }
    }

    /// The fingerprint of all the `encoded` cells, which is never zero.
    #[inline(always)]
    pub(crate) fn finish(self, encoded: &[u8]) -> u64 {
        xxh3_64_with_seed(&encoded[self.done..], self.hash).max(1)
    }
}

/// Compares a delivery's rows with each other and with a table's.
pub(crate) struct Comparer {
    /// By the table's number for the column.
    rules: Vec<Rule>,
    /// The table's number for each of the delivery's columns.
    pub(crate) ids: Vec<usize>,
    folds_case: bool,
}

type Delivered<'a> = crate::row::Row<'a>;

impl Comparer {
    pub(crate) fn new(feed: &Feed, columns: &[String], ids: Vec<usize>) -> Self {
        let rules = columns.iter().map(|column| Rule::new(feed, column)).collect();
        Self { rules, ids, folds_case: !feed.fold_case.is_empty() }
    }

    pub(crate) fn digest(&self, row: &Delivered) -> u128 {
        row.cells().fold(0, |sum, (column, cell)| {
            sum.wrapping_add(self.rules[self.ids[column]].digest(cell))
        })
    }

    pub(crate) fn stored_digest(&self, row: Row<'_>, scratch: &mut Vec<u8>) -> Result<u128> {
        row.group.columns().try_fold(0_u128, |sum, column| {
            let (id, column) = column?;
            Ok(sum.wrapping_add(
                column.cell(row.index, scratch).map_or(0, |cell| self.rules[id].digest(cell)),
            ))
        })
    }

    #[inline(always)]
    fn has_other_spellings(&self, row: &Delivered) -> bool {
        self.folds_case || row.fingerprint != 0
    }

    #[inline]
    pub(crate) fn are_same(&self, a: &Delivered, b: &Delivered) -> bool {
        a.cells == b.cells || self.digest(a) == self.digest(b)
    }

    #[inline(always)]
    pub(crate) fn is_stored(
        &self,
        row: &Delivered,
        stored: Row<'_>,
        scratch: &mut Vec<u8>,
    ) -> Result<bool> {
        if row.fingerprint != 0 && row.fingerprint == stored.fingerprint()?
            || self.has_same_bytes(row, stored, scratch)?
        {
            return Ok(true);
        }
        Ok(self.has_other_spellings(row)
            && self.digest(row) == self.stored_digest(stored, scratch)?)
    }

    #[inline(always)]
    fn has_same_bytes(
        &self,
        row: &Delivered,
        stored: Row<'_>,
        scratch: &mut Vec<u8>,
    ) -> Result<bool> {
        let mut cells = 0;
        for (column, cell) in row.cells() {
            if stored.cell(self.ids[column], scratch)? != Some(cell) {
                return Ok(false);
            }
            cells += 1;
        }
        stored.has_at_most(cells)
    }

    /// The columns in which two rows differ by nothing but the order of an array.
    pub(crate) fn reordered(
        &self,
        row: &Delivered,
        stored: Row<'_>,
        scratch: &mut Vec<u8>,
    ) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for (id, cell) in row.cells().map(|(column, cell)| (self.ids[column], cell)) {
            let rule = &self.rules[id];
            if let Some(old) = stored
                .cell(id, scratch)?
                .filter(|old| rule.is_nested(cell) && old.text.len() == cell.text.len())
                && rule.digest(old) != rule.digest(cell)
                && json_fingerprint(old.text, true, false)
                    == json_fingerprint(cell.text, true, false)
            {
                columns.push(id);
            }
        }
        Ok(columns)
    }
}
