//! Calls as columns: what a query reads, whether they are in a file or still in memory.
//!
//! A call with one leg is one row. A call with several has a row of its own, and one for each leg.
//! Every measure is a ratio of sums, so a roll-up is just rows whose sums are larger.

use serde::{Deserialize, Serialize};

use crate::Result;

/// A column of integers. Those up to [`SUMS`] can be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Int {
    Attempts,
    Refused,
    Answered,
    /// Answered, or failed by the choice of the person called.
    Effective,
    /// Answered and ended, and so with a talk time.
    Timed,
    TalkMs,
    Rang,
    PddMs,
    Costed,
    Cost,
    Priced,
    Price,
    /// With both a cost and a price.
    Margined,
    Margin,
    Unrated,
    Expired,
    /// Whether the row is a call, a leg, or both.
    Role,
    Start,
    /// When its channel was released, or at the latest will be.
    End,
    Live,
    /// The place of its call's image in its generation. It ascends.
    Position,
    /// A number's digits. Anything else is the negative of its code among the [`PARTIES`].
    Caller,
    Called,
    Lrn,
}

pub(crate) const SUMS: usize = Int::Role as usize;
pub(crate) const INTS: usize = Int::Lrn as usize + 1;
pub(crate) const ALL_SUMS: [Int; SUMS] = {
    use Int::*;
    [
        Attempts, Refused, Answered, Effective, Timed, TalkMs, Rang, PddMs, Costed, Cost, Priced,
        Price, Margined, Margin, Unrated, Expired,
    ]
};

/// The bits of [`Int::Role`].
pub(crate) const CALL: i64 = 1;
pub(crate) const LEG: i64 = 2;

/// The dimensions that every row has. Roll-ups keep the first [`ROLLED_UP`].
pub(crate) const DIMENSIONS: [&str; 6] =
    ["account", "carrier", "destination", "jurisdiction", "cause", "rule"];
pub(crate) const ROLLED_UP: usize = 3;
/// The dimension whose values are the parties that are no numbers. It has no codes of its own.
pub(crate) const PARTIES: &str = "";

/// Integers between two bounds. Narrow ones are stored as their distance from `base`.
#[derive(Clone, Copy)]
pub(crate) struct Ints<'a> {
    pub(crate) least: i64,
    pub(crate) greatest: i64,
    pub(crate) base: i64,
    pub(crate) values: Values<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Values<'a> {
    Same,
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    I64(&'a [i64]),
}

impl<'a> Ints<'a> {
    pub(crate) const ZEROS: Self = Self { least: 0, greatest: 0, base: 0, values: Values::Same };

    pub(crate) fn of(values: &'a [i64]) -> Self {
        let bounds = values
            .iter()
            .fold((i64::MAX, i64::MIN), |(least, greatest), &it| (least.min(it), greatest.max(it)));
        Self::between(bounds, values)
    }

    pub(crate) fn between((least, greatest): (i64, i64), values: &'a [i64]) -> Self {
        if least > greatest {
            Self::ZEROS
        } else {
            Self { least, greatest, base: 0, values: Values::I64(values) }
        }
    }

    /// The distance between the bounds.
    pub(crate) fn spread(&self) -> u64 {
        self.greatest.abs_diff(self.least)
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> i64 {
        let mut found = 0;
        self.each(&[row as u32], [()], |(), value| found = value);
        found
    }

    /// Gives `visit` each of `beside` with the value in the matching one of `rows`, which ascend.
    #[inline(always)]
    pub(crate) fn each<T>(
        &self,
        rows: &[u32],
        beside: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(T, i64),
    ) {
        let base = self.base;
        match self.values {
            Values::Same => rows.iter().zip(beside).for_each(|(_, it)| visit(it, base)),
            Values::U8(values) => {
                each_of(values, rows, beside, |it, value| visit(it, base + i64::from(value)))
            }
            Values::U16(values) => {
                each_of(values, rows, beside, |it, value| visit(it, base + i64::from(value)))
            }
            Values::U32(values) => {
                each_of(values, rows, beside, |it, value| visit(it, base + i64::from(value)))
            }
            Values::I64(values) => each_of(values, rows, beside, visit),
        }
    }

    /// The sum of some rows.
    #[inline(never)]
    pub(crate) fn sum(&self, rows: &[u32]) -> i64 {
        let mut sum = 0;
        self.each(rows, rows, |_, value| sum += value);
        sum
    }

    /// The values in some rows.
    pub(crate) fn gather(&self, rows: &[u32]) -> Vec<i64> {
        let mut found = vec![0; rows.len()];
        self.each(rows, &mut found, |slot, value| *slot = value);
        found
    }

    /// The first of `len` rows, whose values ascend, that holds `value` or more.
    pub(crate) fn lower_bound(&self, len: usize, value: i64) -> usize {
        numdip_table::partition_point(0..len, |row| self.get(row) < value)
    }
}

#[inline(always)]
fn each_of<V: Copy, T>(
    values: &[V],
    rows: &[u32],
    beside: impl IntoIterator<Item = T>,
    mut visit: impl FnMut(T, V),
) {
    match *rows {
        // Rows with no gap are a slice, which the compiler reads with vector instructions.
        [first, .., last] if (last - first) as usize + 1 == rows.len() => values
            [first as usize..=last as usize]
            .iter()
            .zip(beside)
            .for_each(|(&value, it)| visit(it, value)),
        _ => rows.iter().zip(beside).for_each(|(&row, it)| visit(it, values[row as usize])),
    }
}

/// Byte strings, end to end.
#[derive(Clone, Copy)]
pub(crate) struct Texts<'a> {
    pub(crate) ends: &'a [u32],
    pub(crate) bytes: &'a [u8],
}

impl<'a> Texts<'a> {
    /// The values of a dimension that no row has.
    pub(crate) const BLANK: Self = Self { ends: &[0], bytes: &[] };

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &'a [u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start as usize..self.ends[index] as usize]
    }
}

/// A growing list of [`Texts`].
#[derive(Clone, Default)]
pub(crate) struct TextList {
    ends: Vec<u32>,
    bytes: Vec<u8>,
}

/// The checksum that follows an image in a segment.
#[inline]
pub(crate) fn image_check(image: &[u8]) -> [u8; 4] {
    (xxhash_rust::xxh3::xxh3_64(image) as u32).to_le_bytes()
}

impl TextList {
    pub(crate) fn with_capacity(texts: usize, bytes: usize) -> Self {
        Self { ends: Vec::with_capacity(texts), bytes: Vec::with_capacity(bytes) }
    }

    #[inline]
    pub(crate) fn push_checked(&mut self, image: &[u8]) {
        self.bytes.extend_from_slice(image);
        self.push(&image_check(image));
    }

    #[inline]
    pub(crate) fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len() as u32);
    }

    #[inline]
    pub(crate) fn texts(&self) -> Texts<'_> {
        Texts { ends: &self.ends, bytes: &self.bytes }
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }
}

/// Some rows of calls.
pub(crate) trait Columns {
    fn rows(&self) -> usize;

    /// The least and the greatest of a column, which cost nothing to read.
    fn bounds(&self, column: Int) -> (i64, i64);

    fn ints(&self, column: Int) -> Result<Ints<'_>>;

    /// Each row's code, and the value of each code. Code 0 is the empty value.
    fn dimension(&self, name: &str) -> Result<(Ints<'_>, Texts<'_>)>;

    fn dimension_names(&self) -> Vec<&str>;

    /// An index of a dimension that has few values.
    fn bitmaps(&self, name: &str) -> Result<Option<&Bitmaps>>;
}

/// The rows that have each code, in the room of two digits' worth of bitmaps: a row has a code if
/// it has both of its digits.
#[derive(Default)]
pub(crate) struct Bitmaps {
    low: Vec<Vec<u64>>,
    high: Vec<Vec<u64>>,
    rows: usize,
}

impl Bitmaps {
    const BASE: usize = 8;
    pub(crate) const MAX_CODES: i64 = 256;

    /// Takes in the codes that it has not seen, of so many `rows`.
    pub(crate) fn follow(&mut self, codes: Ints, rows: usize) {
        let Self { low, high, rows: seen } = self;
        low.resize(Self::BASE.min(codes.greatest as usize + 1), Vec::new());
        high.resize(codes.greatest as usize / Self::BASE + 1, Vec::new());
        low.iter_mut().chain(&mut *high).for_each(|bitmap| bitmap.resize(rows.div_ceil(64), 0));
        let new = Vec::from_iter(std::mem::replace(seen, rows) as u32..rows as u32);
        codes.each(&new, &new, |&row, code| {
            low[code as usize % Self::BASE][row as usize / 64] |= 1 << (row % 64);
            high[code as usize / Self::BASE][row as usize / 64] |= 1 << (row % 64);
        });
    }

    /// Leaves in `mask` the rows whose code passes.
    pub(crate) fn keep(&self, passes: &[bool], mask: &mut [u64]) {
        let inverts = passes.iter().filter(|&&it| it).count() * 2 > passes.len();
        let mut found = vec![0; mask.len()];
        for code in (0..passes.len()).filter(|&code| passes[code] != inverts) {
            let digits = self.low[code % Self::BASE].iter().zip(&self.high[code / Self::BASE]);
            found.iter_mut().zip(digits).for_each(|(found, (low, high))| *found |= low & high);
        }
        let flip = if inverts { u64::MAX } else { 0 };
        mask.iter_mut().zip(found).for_each(|(mask, found)| *mask &= found ^ flip);
    }
}

/// A mask of all of so many rows.
pub(crate) fn full_mask(rows: usize) -> Vec<u64> {
    let mut mask = vec![u64::MAX; rows / 64];
    mask.extend((!rows.is_multiple_of(64)).then_some((1 << (rows % 64)) - 1));
    mask
}

/// The rows in a mask.
pub(crate) fn rows_in(mask: &[u64]) -> Vec<u32> {
    let mut rows = Vec::new();
    for (first, mut word) in (0..).step_by(64).zip(mask.iter().copied()) {
        if word == u64::MAX {
            rows.extend(first..first + 64);
            continue;
        }
        while word != 0 {
            rows.push(first + word.trailing_zeros());
            word &= word - 1;
        }
    }
    rows
}
