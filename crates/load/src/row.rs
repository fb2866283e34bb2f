//! A row between reading and settling: one string of bytes, the same in memory and on disk.
//!
//! ```text
//! length  key's tail  flags  batch  line  [effective]  [rank]  [fingerprint]  (column  text)…
//! ```

use numdip_records::time::{DateOrder, Reading, TimeReader};
use numdip_table::{Cell, put_varint, take_varint};

const ACTION: u8 = 0b11;
const EFFECTIVE: u8 = 1 << 2;
const RANK: u8 = 1 << 3;
const FINGERPRINT: u8 = 1 << 4;

/// What a row does to its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Put,
    Delete,
    /// It lacks a required value, so it is skipped, or deletes the key if it is the latest.
    Blank,
    /// It was rejected, so the key keeps what it has.
    Keep,
}

/// A value that orders rows, in nanoseconds if it is a time. A date such as `3/4/25` has two, until
/// the whole column has been seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    dmy: i128,
    mdy: i128,
}

const NANOSECONDS_A_MILLISECOND: i128 = 1_000_000;

impl Moment {
    pub(crate) fn of(reading: Reading) -> Self {
        let (dmy, mdy) = match reading {
            Reading::Certain(time) | Reading::Deciding(_, time) => (time, time),
            Reading::Ambiguous { dmy, mdy } => (dmy, mdy),
        };
        let [dmy, mdy] = [dmy, mdy].map(|time| i128::from(time) * NANOSECONDS_A_MILLISECOND);
        Self { dmy, mdy }
    }

    /// A plain number, such as a version or seconds since 1970, with up to nine decimals.
    pub(crate) fn of_number(text: &[u8]) -> Option<Self> {
        let (whole, fraction) =
            text.split_at(text.iter().position(|&byte| byte == b'.').unwrap_or(text.len()));
        let fraction = fraction.get(1..).unwrap_or_default();
        let digits = whole.iter().chain(fraction.iter().chain(b"000000000").take(9));
        let is_plain =
            (1..=28).contains(&whole.len()) && whole.iter().chain(fraction).all(u8::is_ascii_digit);
        let value = is_plain
            .then(|| digits.fold(0, |value, digit| value * 10 + i128::from(digit - b'0')))?;
        Some(Self { dmy: value, mdy: value })
    }

    /// The rank of a `--latest-by` value that is already stored.
    pub(crate) fn of_stored(text: &[u8], times: &TimeReader) -> Option<Self> {
        Self::of_number(text.trim_ascii()).or_else(|| times.read(text).ok().map(Self::of))
    }

    pub(crate) fn value(self, order: Option<DateOrder>) -> i128 {
        if order == Some(DateOrder::Mdy) { self.mdy } else { self.dmy }
    }

    pub(crate) fn milliseconds(self, order: Option<DateOrder>) -> i64 {
        (self.value(order) / NANOSECONDS_A_MILLISECOND) as i64
    }

    fn put(self, out: &mut Vec<u8>) {
        out.extend(self.dmy.to_le_bytes());
        out.push(u8::from(self.mdy != self.dmy));
        if self.mdy != self.dmy {
            out.extend(self.mdy.to_le_bytes());
        }
    }

    fn take(bytes: &mut &[u8]) -> Self {
        let dmy = i128::from_le_bytes(take(bytes));
        Self { dmy, mdy: if take(bytes) == [0] { dmy } else { i128::from_le_bytes(take(bytes)) } }
    }
}

/// Where a row came from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// The place of its batch among the delivery's.
    pub(crate) batch: u32,
    /// How many lines after the batch's first row it is.
    pub(crate) line: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) action: Action,
    pub(crate) origin: Origin,
    pub(crate) effective: Option<Moment>,
    pub(crate) rank: Option<Moment>,
    pub(crate) fingerprint: u64,
    /// As [`put_cell`] wrote them, in the order of their file.
    pub(crate) cells: &'a [u8],
}

#[inline(always)]
pub(crate) fn put_cell(out: &mut Vec<u8>, column: usize, cell: Cell<'_>) {
    match [column * 2 + usize::from(cell.json), cell.text.len()] {
        [tag @ 0..0x80, len @ 0..0x80] => out.extend_from_slice(&[tag as u8, len as u8]),
        large => large.into_iter().for_each(|number| put_varint(out, number as u64)),
    }
    out.extend_from_slice(cell.text);
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (taken, rest) = bytes.split_first_chunk().expect("rows are read as they were written");
    *bytes = rest;
    *taken
}

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> usize {
    take_varint(bytes).expect("rows are read as they were written") as usize
}

#[inline(always)]
fn counted<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let len = varint(bytes);
    let (taken, rest) = bytes.split_at(len);
    *bytes = rest;
    taken
}

/// The bytes of the row that `bytes` begin with.
#[inline(always)]
pub(crate) fn first(bytes: &[u8]) -> &[u8] {
    let mut rest = bytes;
    let len = u32::from_le_bytes(take(&mut rest));
    &bytes[..len as usize]
}

/// The key's tail, in the row that `bytes` begin with.
#[inline(always)]
pub(crate) fn tail(bytes: &[u8]) -> &[u8] {
    counted(&mut &bytes[size_of::<u32>()..])
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub(crate) fn put(&self, tail: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(0u32.to_le_bytes());
        put_varint(out, tail.len() as u64);
        out.extend_from_slice(tail);
        let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
        let moments = flag(self.effective.is_some(), EFFECTIVE) | flag(self.rank.is_some(), RANK);
        out.push(self.action as u8 | moments | flag(self.fingerprint != 0, FINGERPRINT));
        put_varint(out, self.origin.batch.into());
        put_varint(out, self.origin.line.into());
        if moments != 0 {
            self.effective.into_iter().chain(self.rank).for_each(|moment| moment.put(out));
        }
        if self.fingerprint != 0 {
            out.extend(self.fingerprint.to_le_bytes());
        }
        out.extend_from_slice(self.cells);
        let len = (out.len() - start) as u32;
        out[start..][..size_of::<u32>()].copy_from_slice(&len.to_le_bytes());
    }

    /// The row that `bytes` begin with.
    #[inline(always)]
    pub(crate) fn read(bytes: &'a [u8]) -> Self {
        let bytes = &mut &first(bytes)[size_of::<u32>()..];
        counted(bytes);
        let [flags] = take(bytes);
        Self {
            action: [Action::Put, Action::Delete, Action::Blank, Action::Keep]
                [usize::from(flags & ACTION)],
            origin: Origin { batch: varint(bytes) as u32, line: varint(bytes) as u32 },
            effective: (flags & EFFECTIVE != 0).then(|| Moment::take(bytes)),
            rank: (flags & RANK != 0).then(|| Moment::take(bytes)),
            fingerprint: if flags & FINGERPRINT == 0 { 0 } else { u64::from_le_bytes(take(bytes)) },
            cells: bytes,
        }
    }

    /// The cells, with the delivery's own numbers for their columns.
    #[inline(always)]
    pub(crate) fn cells(&self) -> impl Iterator<Item = (usize, Cell<'a>)> + use<'a> {
        let mut bytes = self.cells;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let tag = (!bytes.is_empty()).then(|| varint(&mut bytes))?;
                Some((tag / 2, Cell { text: counted(&mut bytes), json: tag % 2 == 1 }))
            },
        )
    }
}
