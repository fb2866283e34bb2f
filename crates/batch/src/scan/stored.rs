//! Tests the rows of one stored group, by way of each column's encoding.
//!
//! A dictionary's values are tested once each. A column of digits whose bounds rule a term out is
//! not read at all. Anything else is decoded, but only for the rows that are still in the running.

use std::cell::OnceCell;

use foldhash::HashMap;
use numdip_filter::{Dates, Records, Scratch, Term, Verdict};
use numdip_records::Cell;
use numdip_store::{Key, Match, Table};
use numdip_table::{Column, Digits, Group, KeyList, Values};

use crate::sets::unreadable;

/// One of a table's columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Key,
    Stored(usize),
}

/// A group, and what is known of it.
pub(super) struct Block<'a> {
    pub(super) group: &'a Group,
    pub(super) source: usize,
    matching: Match,
    keys: OnceCell<KeyList>,
}

impl<'a> Block<'a> {
    pub(super) fn new(table: &Table, group: &'a Group, source: usize) -> Self {
        Self { group, source, matching: table.matching(), keys: OnceCell::new() }
    }

    pub(super) fn column(&self, field: Field) -> numdip_table::Result<Option<&'a Column>> {
        if let Field::Stored(id) = field { self.group.column(id) } else { Ok(None) }
    }

    /// Appends a row's text in a field, and says whether it has any and that is JSON.
    #[inline(always)]
    pub(super) fn append(
        &self,
        field: Field,
        row: u32,
        out: &mut Vec<u8>,
    ) -> numdip_table::Result<Option<bool>> {
        if field != Field::Key {
            return Ok(self.column(field)?.and_then(|column| column.append(row, out)));
        }
        self.key(row).write(self.matching, out);
        Ok(Some(false))
    }

    #[inline(always)]
    pub(super) fn key(&self, row: u32) -> Key<'_> {
        let keys = self.keys.get_or_init(|| {
            let mut keys = KeyList::default();
            self.group.list_keys(&mut keys);
            keys
        });
        keys.get(self.group.key_of_row(row))
    }

    #[inline(always)]
    pub(super) fn cell<'t>(
        &self,
        field: Field,
        row: u32,
        text: &'t mut Vec<u8>,
    ) -> numdip_table::Result<Option<Cell<'t>>> {
        text.clear();
        Ok(self.append(field, row, text)?.map(|json| Cell { text, json }))
    }
}

/// The codes of a column in which every row has one.
pub(super) fn codes(column: &Column) -> Option<&numdip_table::Packed> {
    if let Values::Coded(codes) = column.values() {
        column.is_all_text().then_some(codes)
    } else {
        None
    }
}

/// Each term's verdict on each value of a dictionary, by the term and the dictionary's address.
pub(super) type Known = HashMap<(usize, usize), Vec<Option<Verdict>>>;

/// A [`Block`], as a filter sees it.
pub(super) struct Stored<'a> {
    pub(super) block: &'a Block<'a>,
    /// The field of each of the filter's columns.
    pub(super) named: &'a [Field],
    pub(super) all: &'a [Field],
    pub(super) known: &'a mut Known,
    pub(super) dates: Dates<'a>,
}

impl Records for Stored<'_> {
    fn is_cheap(&self, term: &Term) -> bool {
        let column = term.column().and_then(|named| self.block.column(self.named[named]).ok()?);
        column.and_then(codes).is_some()
    }

    fn judge(
        &mut self,
        term: &Term,
        rows: &[u32],
        scratch: &mut Scratch,
        verdicts: &mut Vec<Verdict>,
    ) -> numdip_filter::Result<()> {
        if let Some(named) = term.column() {
            return self.judge_field(self.named[named], term, rows, scratch, verdicts);
        }
        let mut each = Vec::new();
        verdicts.resize(rows.len(), term.verdict_on_nothing());
        for &field in self.all {
            each.clear();
            self.judge_field(field, term, rows, scratch, &mut each)?;
            let column = self.block.column(field).map_err(unreadable)?;
            for ((&row, all), &one) in rows.iter().zip(&mut *verdicts).zip(&each) {
                if field == Field::Key || column.is_some_and(|column| column.slot(row).is_some()) {
                    *all = term.join(*all, one);
                }
            }
        }
        Ok(())
    }
}

impl Stored<'_> {
    fn judge_field(
        &mut self,
        field: Field,
        term: &Term,
        rows: &[u32],
        scratch: &mut Scratch,
        verdicts: &mut Vec<Verdict>,
    ) -> numdip_filter::Result<()> {
        let (column, mut text) = (self.block.column(field).map_err(unreadable)?, Vec::new());
        match column.map(|column| (column, column.values())) {
            Some((column, _)) if let Some(codes) = codes(column) => {
                let dictionary = column.dictionary();
                let known = self
                    .known
                    .entry((term.id(), std::ptr::from_ref(dictionary).addr()))
                    .or_default();
                known.resize(dictionary.len().max(codes.bounds().1 as usize + 1), None);
                for &row in rows {
                    let code = codes.get(row as usize) as usize;
                    match known[code] {
                        Some(verdict) => verdicts.push(verdict),
                        None => {
                            let mut judge = term.judge(scratch, verdicts, self.dates);
                            judge.push(Some(Cell::plain(dictionary.get(code))));
                            judge.finish()?;
                            known[code] = verdicts.last().copied();
                        }
                    }
                }
                Ok(())
            }
            Some((column, Values::Digits(digits)))
                if column.is_all_text() && is_ruled_out(digits, term) =>
            {
                verdicts.resize(rows.len(), Verdict::No);
                Ok(())
            }
            _ => {
                let mut judge = term.judge(scratch, verdicts, self.dates);
                for &row in rows {
                    judge.push(match column {
                        Some(column) => column.cell(row, &mut text),
                        None => self.block.cell(field, row, &mut text).map_err(unreadable)?,
                    });
                }
                judge.finish()
            }
        }
    }
}

fn is_ruled_out(digits: &Digits, term: &Term) -> bool {
    let (least, greatest) = digits.numbers.bounds();
    let spelt = |number| {
        let mut text = Vec::new();
        digits.spell(0, number, &mut text);
        text
    };
    digits.shapes.len() == 1 && term.rules_out(&spelt(least), &spelt(greatest))
}
