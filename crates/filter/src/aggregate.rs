//! What is worked out for each group.

use std::fmt;
use std::str::FromStr;

use numdip_records::Cell;
use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, put_cell, take_cell};

/// How many more decimals a mean may have than its sum.
const MEAN_DECIMALS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Count,
    Sum,
    Mean,
    Least,
    Most,
    Distinct,
}

const NAMES: [(&str, Kind); 6] = [
    ("count", Kind::Count),
    ("sum", Kind::Sum),
    ("avg", Kind::Mean),
    ("min", Kind::Least),
    ("max", Kind::Most),
    ("distinct", Kind::Distinct),
];

/// `count`, or one of `sum`, `avg`, `min`, `max` and `distinct` with a colon and a column.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aggregate {
    pub(crate) kind: Kind,
    column: Option<String>,
}

impl Aggregate {
    /// The count of rows.
    pub const COUNT: Self = Self { kind: Kind::Count, column: None };

    /// The column that it reads.
    pub fn column(&self) -> Option<&str> {
        self.column.as_deref()
    }
}

impl FromStr for Aggregate {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, column) =
            text.split_once(':').map_or((text, None), |(name, column)| (name, Some(column.trim())));
        match NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())) {
            Some(&(_, kind)) if (kind == Kind::Count) == column.is_none() && column != Some("") => {
                Ok(Self { kind, column: column.map(str::to_owned) })
            }
            _ => Err("expected count, sum:COL, avg:COL, min:COL, max:COL or distinct:COL"),
        }
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(NAMES[self.kind as usize].0)?;
        self.column.iter().try_for_each(|column| write!(out, ":{column}"))
    }
}

/// One aggregate of one group, so far.
#[derive(Clone, Default)]
pub(crate) struct State {
    pub(crate) count: u64,
    /// The sum, in units of its last decimal.
    units: i128,
    scale: u32,
    /// The least or the greatest field: its key, and then the field, each as a cell.
    extreme: Box<[u8]>,
}

impl State {
    #[inline(always)]
    pub(crate) fn add(&mut self, units: i128, scale: u32) -> Result<()> {
        self.count += 1;
        self.add_units(units, scale)
    }

    #[inline(always)]
    fn add_units(&mut self, units: i128, scale: u32) -> Result<()> {
        let sum = if scale == self.scale {
            self.units.checked_add(units)
        } else {
            let finer = self.scale.max(scale);
            let widen = |units: i128, scale: u32| units.checked_mul(10_i128.pow(finer - scale));
            let both = widen(self.units, std::mem::replace(&mut self.scale, finer))
                .zip(widen(units, scale));
            both.and_then(|(ours, theirs)| ours.checked_add(theirs))
        };
        self.units = sum.ok_or_else(too_long)?;
        Ok(())
    }

    /// Keeps a field if its key is the least so far, and says how many bytes more that holds.
    #[inline]
    pub(crate) fn offer(&mut self, key: &[u8], cell: Cell<'_>) -> usize {
        let kept = &mut &self.extreme[..];
        if take_cell(kept)
            .zip(take_cell(kept))
            .is_some_and(|(old, field)| (old.text, field.text) <= (key, cell.text))
        {
            return 0;
        }
        let mut extreme = Vec::with_capacity(key.len() + cell.text.len() + 2 * size_of::<u32>());
        [Cell::plain(key), cell].into_iter().for_each(|it| put_cell(&mut extreme, Some(it)));
        extreme.len().saturating_sub(std::mem::replace(&mut self.extreme, extreme.into()).len())
    }

    pub(crate) fn put(&self, out: &mut Vec<u8>) {
        let numbers = [self.count.into(), self.units, self.scale.into()].map(i128::to_le_bytes);
        [numbers.as_flattened(), &self.extreme]
            .into_iter()
            .for_each(|part| put_cell(out, Some(Cell::plain(part))));
    }

    /// Adds what [`put`](Self::put) wrote at the front of `bytes`.
    pub(crate) fn absorb(&mut self, bytes: &mut &[u8]) -> Result<()> {
        let [numbers, mut extreme] =
            [(); 2].map(|()| take_cell(bytes).map_or(&[][..], |cell| cell.text));
        let [count, units, scale] =
            [0, 1, 2].map(|place| i128::from_le_bytes(numbers.as_chunks().0[place]));
        self.count += count as u64;
        take_cell(&mut extreme)
            .zip(take_cell(&mut extreme))
            .map(|(key, cell)| self.offer(key.text, cell));
        self.add_units(units, scale as u32)
    }

    /// Appends the result as a cell, which is absent if there was nothing to work it out from.
    pub(crate) fn put_result(&self, kind: Kind, out: &mut Vec<u8>) -> Result<()> {
        let sum =
            || Decimal::try_from_i128_with_scale(self.units, self.scale).map_err(|_| too_long());
        let number = match kind {
            Kind::Count | Kind::Distinct => Some(self.count.into()),
            Kind::Least | Kind::Most => {
                let kept = &mut &self.extreme[..];
                put_cell(out, take_cell(kept).and(take_cell(kept)));
                return Ok(());
            }
            _ if self.count == 0 => None,
            Kind::Sum => Some(sum()?),
            Kind::Mean => {
                let mean = sum()? / Decimal::from(self.count);
                Some(
                    mean.round_dp_with_strategy(
                        self.scale + MEAN_DECIMALS,
                        RoundingStrategy::MidpointAwayFromZero,
                    )
                    .normalize(),
                )
            }
        };
        put_cell(
            out,
            number
                .map(|it| it.to_string())
                .as_ref()
                .map(|text| Cell { text: text.as_bytes(), json: true }),
        );
        Ok(())
    }
}

#[cold]
fn too_long() -> Error {
    Error::Data("a sum has more than 28 digits, so it cannot be exact".into())
}
