//! Finds rows' groups without building and hashing a key for each row.
//!
//! In files, short fields are compared as integers with those of groups that were met lately. In
//! tables, a row's dictionary codes are an index into an array of groups.

use foldhash::HashMap;
use numdip_filter::{GroupId, Groups, Ordering, Result};
use numdip_records::{Batch, Cell, Column};
use numdip_table::{Packed, at_full_width};

use super::Scan;
use super::stored::{Block, Field, codes};
use crate::line::Line;
use crate::sets::unreadable;

/// The most fields, and the most groups, that [`Recent`] remembers.
const RECENT_FIELDS: usize = 3;
const RECENT_BITS: u32 = 11;
/// The most combinations of dictionary codes that have an array.
const MAX_COMBINATIONS: usize = 1 << 18;

/// What one thread remembers of its groups, until they are moved out of the way.
#[derive(Default)]
pub(super) struct Recent {
    by_text: Vec<Option<([u128; RECENT_FIELDS], GroupId)>>,
    /// By the dictionaries' addresses.
    by_codes: HashMap<Vec<usize>, Combinations>,
    /// The combination of each row of the current block.
    combinations: Vec<u32>,
}

/// Each combination's group, and how many rows of the current block it has.
type Combinations = (Vec<Option<GroupId>>, Vec<u32>);

/// A row's fields, each with its length in its last byte, and the slot for them.
#[inline(always)]
fn short_key(columns: &[Column], row: usize) -> Option<([u128; RECENT_FIELDS], usize)> {
    let (mut key, mut hash) = ([0; RECENT_FIELDS], 0_u64);
    for (field, column) in key.get_mut(..columns.len())?.iter_mut().zip(columns) {
        let (window, len) = column.window(row).filter(|&(_, len)| len < size_of::<u128>())?;
        *field = window & !(u128::MAX << (8 * len)) | (len as u128) << 120;
        hash = (hash.rotate_left(29) ^ *field as u64 ^ (*field >> 64) as u64)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    Some((key, (hash >> (64 - RECENT_BITS)) as usize))
}

/// `==` would call `memcmp`.
#[inline(always)]
fn are_equal(a: &[u128; RECENT_FIELDS], b: &[u128; RECENT_FIELDS]) -> bool {
    a.iter().zip(b).fold(0, |differences, (a, b)| differences | a ^ b) == 0
}

impl Recent {
    /// Gives some rows of a batch to their groups.
    pub(super) fn add_batch(
        &mut self,
        scan: &Scan,
        groups: &mut Groups,
        batch: &Batch,
        rows: &[u32],
        ordering: Ordering,
    ) -> Result<()> {
        let columns = Vec::from_iter(batch.requested().iter().map(|&column| batch.column(column)));
        let keys = &columns[scan.group_by.clone()];
        self.by_text.resize(1 << RECENT_BITS, None);
        let mut ids = Vec::with_capacity(rows.len());
        for row in rows.iter().map(|&row| row as usize) {
            ids.push(match short_key(keys, row) {
                Some((key, slot))
                    if let Some((_, group)) =
                        self.by_text[slot].as_ref().filter(|(known, _)| are_equal(known, &key)) =>
                {
                    *group
                }
                short => {
                    let group = groups.group(keys.iter().map(|column| column.cell(row)));
                    short.inspect(|&(key, slot)| self.by_text[slot] = Some((key, group)));
                    group
                }
            });
        }
        for (aggregate, request) in scan.aggregated.iter().enumerate() {
            let Some(request) = *request else {
                ids.iter().for_each(|&group| groups.count(group, aggregate, 1));
                continue;
            };
            let column = columns[request];
            let fields = rows
                .iter()
                .map(|&row| column.window(row as usize).map(|(it, len)| (it as u64, len)));
            for place in groups.add_shorts(aggregate, &ids, fields)? {
                let cell = column.cell(rows[place] as usize);
                groups.add(ids[place], aggregate, request, cell, ordering)?;
            }
        }
        self.make_room(groups)
    }

    /// Gives some rows of a stored group to their groups. `named` has the field of each of the scan's columns.
    pub(super) fn add_block(
        &mut self,
        scan: &Scan,
        groups: &mut Groups,
        (block, named): (&Block, &[Field]),
        rows: &[u32],
        ordering: Ordering,
    ) -> Result<()> {
        let (fields, mut line, mut text) =
            (&named[scan.group_by.clone()], Line::default(), Vec::new());
        let mut find = |groups: &mut Groups, row: u32| {
            fields
                .iter()
                .try_for_each(|&field| line.try_push_with(|out| block.append(field, row, out)))
                .map_err(unreadable)?;
            let group = groups.group(line.cells());
            line.clear();
            Result::Ok(group)
        };
        // Each group with its count of rows, and the group of each row if any aggregate needs that.
        let (mut counted, mut ids) = (Vec::new(), Vec::new());
        if let Some((columns, count)) = coded(block, fields) {
            let Self { by_codes, combinations, .. } = self;
            let dictionaries =
                columns.iter().map(|(it, _)| std::ptr::from_ref(it.dictionary()).addr());
            let (known, counts) = by_codes
                .entry(dictionaries.collect())
                .or_insert_with(|| (vec![None; count], vec![0; count]));
            combine(&columns, rows, combinations);
            combinations.iter().for_each(|&combination| counts[combination as usize] += 1);
            let mut take = |combination: usize| {
                let rows = std::mem::take(&mut counts[combination]);
                let group = || group_of(groups, &columns, combination);
                counted.extend(
                    (rows > 0).then(|| (*known[combination].get_or_insert_with(group), rows)),
                );
            };
            match count < rows.len() {
                true => (0..count).for_each(take),
                false => combinations.iter().for_each(|&combination| take(combination as usize)),
            }
            if scan.aggregated.iter().any(Option::is_some) {
                ids.extend(
                    combinations.iter().filter_map(|&combination| known[combination as usize]),
                );
            }
        } else {
            ids = rows.iter().map(|&row| find(groups, row)).collect::<Result<_>>()?;
            counted.extend(ids.iter().map(|&group| (group, 1)));
        }
        for (aggregate, column) in scan.aggregated.iter().enumerate() {
            let Some(column) = *column else {
                counted
                    .iter()
                    .for_each(|&(group, rows)| groups.count(group, aggregate, rows.into()));
                continue;
            };
            for (&row, &group) in rows.iter().zip(&ids) {
                let cell = block.cell(named[column], row, &mut text).map_err(unreadable)?;
                groups.add(group, aggregate, column, cell, ordering)?;
            }
        }
        self.make_room(groups)
    }

    fn make_room(&mut self, groups: &mut Groups) -> Result<()> {
        if groups.make_room()? {
            *self = Self::default();
        }
        Ok(())
    }
}

/// A column, and its rows' codes.
type Coded<'a> = (&'a numdip_table::Column, &'a Packed);

/// The columns of `fields`, and how many combinations of their codes there are, if that is few.
fn coded<'a>(block: &Block<'a>, fields: &[Field]) -> Option<(Vec<Coded<'a>>, usize)> {
    let (mut columns, mut count) = (Vec::new(), 1);
    for &field in fields {
        let column = block.column(field).ok()??;
        let (codes, values) = (codes(column)?, column.dictionary().len());
        count = Some(count * values)
            .filter(|&count| count <= MAX_COMBINATIONS && codes.bounds().1 < values as u64)?;
        columns.push((column, codes));
    }
    Some((columns, count))
}

/// Works out each row's combination, in which each column's code is a digit.
fn combine(columns: &[Coded], rows: &[u32], combinations: &mut Vec<u32>) {
    combinations.clear();
    combinations.resize(rows.len(), 0);
    for (column, codes) in columns {
        let values = column.dictionary().len() as u32;
        at_full_width(
            #[inline(always)]
            || codes.each_of(rows, combinations, |it, code| *it = *it * values + code as u32),
        );
    }
}

fn group_of(groups: &mut Groups, columns: &[Coded], mut combination: usize) -> GroupId {
    let mut cells = Vec::new();
    for dictionary in columns.iter().rev().map(|(column, _)| column.dictionary()) {
        cells.push(Some(Cell::plain(dictionary.get(combination % dictionary.len()))));
        combination /= dictionary.len();
    }
    groups.group(cells.into_iter().rev())
}
