//! Finds rows' groups without building and hashing a key for each row.
//!
//! In files, short fields are compared as integers with those of groups that were met lately. In
//! tables, a row's dictionary codes are an index into an array of groups.

use foldhash::HashMap;
use numdip_filter::{GroupId, Groups, Ordering, Result};
use numdip_records::{Batch, Column};

use super::Scan;
use super::stored::{Block, Field, codes};
use crate::export::Line;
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
        let (keys, rows) = (&columns[scan.group_by.clone()], rows.iter().map(|&row| row as usize));
        self.by_text.resize(1 << RECENT_BITS, None);
        let ids = Vec::from_iter(rows.clone().map(|row| match short_key(keys, row) {
            Some((key, slot))
                if let Some((_, group)) =
                    self.by_text[slot].as_ref().filter(|(known, _)| *known == key) =>
            {
                *group
            }
            short => {
                let group = groups.group(keys.iter().map(|column| column.cell(row)));
                short.inspect(|&(key, slot)| self.by_text[slot] = Some((key, group)));
                group
            }
        }));
        for (aggregate, request) in scan.aggregated.iter().enumerate() {
            let Some(request) = *request else {
                ids.iter().for_each(|&group| groups.count(group, aggregate, 1));
                continue;
            };
            let column = columns[request];
            for (row, &group) in rows.clone().zip(&ids) {
                match column.window(row) {
                    Some((window, len))
                        if groups.add_short(group, aggregate, window as u64, len)? => {}
                    _ => groups.add(group, aggregate, request, column.cell(row), ordering)?,
                }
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
        if let Some((dictionaries, count, combinations)) = combinations(block, fields, rows) {
            let (known, counts) = self
                .by_codes
                .entry(dictionaries)
                .or_insert_with(|| (vec![None; count], vec![0; count]));
            let (mut firsts, mut distinct) = (vec![0; rows.len() + 1], 0);
            for (place, &combination) in (0_u32..).zip(&combinations) {
                let count = &mut counts[combination as usize];
                firsts[distinct] = place;
                distinct += usize::from(*count == 0);
                *count += 1;
            }
            for &first in &firsts[..distinct] {
                let combination = combinations[first as usize] as usize;
                let group =
                    known[combination].map_or_else(|| find(groups, rows[first as usize]), Ok)?;
                counted.push((
                    *known[combination].insert(group),
                    std::mem::take(&mut counts[combination]),
                ));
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

/// The addresses of the dictionaries of `fields`, how many combinations of their codes there are,
/// and each row's.
fn combinations(
    block: &Block,
    fields: &[Field],
    rows: &[u32],
) -> Option<(Vec<usize>, usize, Vec<u32>)> {
    let (mut dictionaries, mut count, mut combinations) = (Vec::new(), 1, vec![0; rows.len()]);
    for &field in fields {
        let column = block.column(field).ok()??;
        let (codes, values) = (codes(column)?, column.dictionary().len());
        count = Some(count * values)
            .filter(|&count| count <= MAX_COMBINATIONS && codes.bounds().1 < values as u64)?;
        dictionaries.push(std::ptr::from_ref(column.dictionary()).addr());
        codes.each_of(rows, &mut combinations, |combination, code| {
            *combination = *combination * values as u32 + code as u32
        });
    }
    Some((dictionaries, count, combinations))
}
