//! One column of one group. Each encoding gives random access and returns the text that went in.
//!
//! A column holds a slot for every row or, where it is rare, for only the rows that have it. Each
//! slot has a kind (absent, text or JSON) and a value.

mod codebook;
mod dictionary;
mod digits;
mod encode;
mod symbols;

use std::sync::Arc;

pub use codebook::{Codebook, CodebookDraft};
pub use digits::Digits;
pub use encode::ColumnDraft;

use crate::bytes::Decoder;
use crate::{Cell, Error, Packed, Result, Texts};

const ABSENT: u64 = 0;
const TEXT: u64 = 1;
const JSON: u64 = 2;

const PLAIN: u8 = 0;
const CODED: u8 = 1;
const DIGITS: u8 = 2;
const COMPRESSED: u8 = 3;

/// A column's values, as stored. Searches work on these without decoding every row.
pub enum Values {
    /// The text as it is.
    Plain(Texts),
    /// Places in the [dictionary](Column::dictionary).
    Coded(Packed),
    /// Numbers, each written into one of a few patterns.
    Digits(Digits),
    /// FSST codes for the text.
    Compressed(Texts),
}

/// One column of a [`Group`](crate::Group).
pub struct Column {
    /// The row of each slot; empty if every row has one.
    rows: Packed,
    kinds: Packed,
    values: Values,
    codebook: Arc<Codebook>,
}

impl Column {
    pub(crate) fn read(from: &mut Decoder, codebook: Arc<Codebook>) -> Result<Self> {
        let (rows, kinds) = (Packed::read(from)?, Packed::read(from)?);
        let values = match from.take(1, 0)?[0] {
            PLAIN => Values::Plain(Texts::read(from)?),
            CODED => Values::Coded(Packed::read(from)?),
            DIGITS => Values::Digits(Digits::read(from)?),
            COMPRESSED => Values::Compressed(Texts::read(from)?),
            _ => return Err(Error::Damaged),
        };
        Ok(Self { rows, kinds, values, codebook })
    }

    /// The cell of `row`, if it has one. Text that must be decoded is put in `scratch`.
    #[inline(always)]
    pub fn cell<'a>(&'a self, row: u32, scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
        let (slot, json) = self.slot(row)?;
        Some(Cell { text: self.value(slot, scratch), json })
    }

    /// Appends the text of `row` to `out`, if it has any, and tells whether that is JSON.
    #[inline(always)]
    pub fn append(&self, row: u32, out: &mut Vec<u8>) -> Option<bool> {
        let (slot, json) = self.slot(row)?;
        match &self.values {
            Values::Coded(codes) => self.dictionary().append(codes.get(slot) as usize, out),
            Values::Plain(texts) => texts.append(slot, out),
            _ => drop(self.borrow_or_decode(slot, out)),
        }
        Some(json)
    }

    /// Where among the [values](Self::values) the cell of `row` is, and whether it is JSON.
    #[inline(always)]
    pub fn slot(&self, row: u32) -> Option<(usize, bool)> {
        let slot = if self.rows.is_empty() { row as usize } else { self.rare_slot(row)? };
        let kind = match self.kinds.bounds() {
            (least, greatest) if least == greatest => least,
            _ => self.kinds.get(slot),
        };
        (kind != ABSENT).then_some((slot, kind == JSON))
    }

    fn rare_slot(&self, row: u32) -> Option<usize> {
        let slot = self.rows.lower_bound(0..self.rows.len(), row.into());
        (slot < self.rows.len() && self.rows.get(slot) == row.into()).then_some(slot)
    }

    /// Whether every row has a cell, and it is text. A row's slot is then its own number.
    pub fn is_all_text(&self) -> bool {
        self.rows.is_empty() && self.kinds.bounds() == (TEXT, TEXT)
    }

    /// The values, as stored.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// What [`Values::Coded`] refers to. All groups of a file share it.
    pub fn dictionary(&self) -> &Texts {
        &self.codebook.dictionary
    }

    /// The value in `slot`. Text that must be decoded is put in `scratch`.
    #[inline(always)]
    pub fn value<'a>(&'a self, slot: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        scratch.clear();
        self.borrow_or_decode(slot, scratch).unwrap_or(scratch)
    }

    /// The value in `slot` where the file holds it whole. Otherwise appends it to `out`.
    #[inline(always)]
    fn borrow_or_decode(&self, slot: usize, out: &mut Vec<u8>) -> Option<&[u8]> {
        match &self.values {
            Values::Coded(codes) => return Some(self.dictionary().get(codes.get(slot) as usize)),
            Values::Plain(texts) => return Some(texts.get(slot)),
            Values::Digits(digits) => digits.append(slot, out),
            Values::Compressed(codes) => self.codebook.symbols.expand(codes.get(slot), out),
        }
        None
    }

    /// Starts fetching the text of `row`, once what [`prefetch`](Self::prefetch) asked for has come.
    #[inline(always)]
    pub fn prefetch_text(&self, row: u32) {
        match &self.values {
            Values::Plain(texts) | Values::Compressed(texts) => texts.prefetch_text(row as usize),
            Values::Coded(_) | Values::Digits(_) => {}
        }
    }

    /// Starts fetching the cell of `row`, for a caller that is about to read many.
    #[inline(always)]
    pub fn prefetch(&self, row: u32) {
        match &self.values {
            Values::Coded(codes) => codes.prefetch(row as usize),
            Values::Digits(digits) => digits.numbers.prefetch(row as usize),
            Values::Plain(texts) | Values::Compressed(texts) => texts.prefetch(row as usize),
        }
    }
}
