//! Arrays of integers, stored as their distance from the least, in as few bits as the greatest needs.

use std::ops::Range;

use bytes::Bytes;

use crate::bytes::{Decoder, PADDING, put_varint, word_at};
use crate::{Error, Result, prefetch};

/// The widest value that one unaligned load reaches, wherever in a byte it starts.
const WIDEST_UNALIGNED: u32 = 57;

/// A bit-packed array of integers, with random access.
pub struct Packed {
    bytes: Bytes,
    least: u64,
    greatest: u64,
    mask: u64,
    width: u32,
    len: u32,
}

fn width_for(spread: u64) -> u32 {
    match u64::BITS - spread.leading_zeros() {
        width @ ..=WIDEST_UNALIGNED => width,
        _ => u64::BITS,
    }
}

impl Packed {
    pub(crate) fn write(out: &mut Vec<u8>, values: impl ExactSizeIterator<Item = u64> + Clone) {
        let widen = |(least, greatest): (u64, u64), value| (least.min(value), greatest.max(value));
        let (least, greatest) = values.clone().fold((u64::MAX, 0), widen);
        let least = least.min(greatest);
        for field in [values.len() as u64, least, greatest - least] {
            put_varint(out, field);
        }
        let width = width_for(greatest - least);
        if width == 0 {
            return;
        }
        let end = out.len() + (values.len() * width as usize).div_ceil(8);
        let (mut at, mut pending, mut bits) = (out.len(), 0, 0);
        out.resize(end + 8, 0);
        for value in values {
            pending |= (value - least) << bits;
            bits += width;
            out[at..at + 8].copy_from_slice(&pending.to_le_bytes());
            at += bits as usize / 8;
            pending = pending.unbounded_shr(bits & !7);
            bits &= 7;
        }
        out.truncate(end);
    }

    pub(crate) fn read(from: &mut Decoder) -> Result<Self> {
        let (len, least, spread) = (from.count()?, from.varint()?, from.varint()?);
        let greatest = least.checked_add(spread).ok_or(Error::Damaged)?;
        let width = width_for(spread);
        let bytes = from.take((len as usize * width as usize).div_ceil(8), PADDING)?;
        let mask = u64::MAX.unbounded_shr(u64::BITS - width);
        Ok(Self { bytes, least, greatest, mask, width, len })
    }

    /// How many values there are.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The least and the greatest value.
    #[inline(always)]
    pub fn bounds(&self) -> (u64, u64) {
        (self.least, self.greatest)
    }

    /// The value at `index`, which must be below [`len`](Self::len).
    #[inline(always)]
    pub fn get(&self, index: usize) -> u64 {
        let bit = index * self.width as usize;
        self.least.wrapping_add(word_at(&self.bytes, bit / 8) >> (bit % 8) & self.mask)
    }

    /// Gives `visit` each of `slots` with the value at the matching one of `indices`, which ascend.
    #[inline(always)]
    pub fn each_of<T>(&self, indices: &[u32], slots: &mut [T], mut visit: impl FnMut(&mut T, u64)) {
        let (bytes, least, mask, width) =
            (&self.bytes[..], self.least, self.mask, self.width as usize);
        let mut done = 0;
        if width <= 14 && indices.last().is_some_and(|&last| last as usize + 1 == indices.len()) {
            // Eight narrow neighbours take `width` bytes, and come from two loads.
            let shifts: [u32; 8] = std::array::from_fn(|place| (place % 2 * width) as u32);
            for eight in slots.as_chunks_mut::<8>().0 {
                let [low, high] = [0, 4 * width]
                    .map(|bit| word_at(bytes, done / 8 * width + bit / 8) >> (bit % 8));
                let [a, b, c, d] =
                    [low, low >> (2 * width), high, high >> (2 * width)].map(|it| it as u32);
                for ((slot, pair), shift) in
                    eight.iter_mut().zip([a, a, b, b, c, c, d, d]).zip(shifts)
                {
                    visit(slot, least.wrapping_add((pair >> shift & mask as u32).into()));
                }
                done += 8;
            }
        }
        slots[done..]
            .iter_mut()
            .zip(&indices[done..])
            .for_each(|(slot, &index)| visit(slot, self.get(index as usize)));
    }

    /// Every value, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = u64> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, index: usize) {
        prefetch(&self.bytes, index * self.width as usize / 8);
    }

    /// The first index in `range`, whose values ascend, that holds `value` or more.
    #[inline(always)]
    pub(crate) fn lower_bound(&self, range: Range<usize>, value: u64) -> usize {
        partition_point(range, |index| self.get(index) < value)
    }
}

/// The first index in `range` that is not `before`, by a binary search with no branch on the data.
#[inline(always)]
pub fn partition_point(range: Range<usize>, mut before: impl FnMut(usize) -> bool) -> usize {
    let (mut start, mut len) = (range.start, range.len());
    while len > 0 {
        let half = len / 2;
        start += std::hint::select_unpredictable(before(start + half), len - half, 0);
        len = half;
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_returns_its_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in 0..=64 {
            let values: Vec<u64> = (0..37).map(|_| random.u64(..).unbounded_shr(width)).collect();
            let mut out = Vec::new();
            Packed::write(&mut out, values.iter().copied());
            out.extend([0; PADDING]);
            let packed = Packed::read(&mut Decoder::new(out.into())).unwrap();
            assert_eq!(packed.iter().collect::<Vec<_>>(), values);
            let mut each = vec![0; values.len()];
            packed.each_of(&Vec::from_iter(0..37), &mut each, |slot, value| *slot = value);
            assert_eq!(each, values);
        }
    }

    #[test]
    fn partition_point_finds_every_boundary() {
        for len in 0..20 {
            for boundary in 3..=3 + len {
                assert_eq!(partition_point(3..3 + len, |index| index < boundary), boundary);
            }
        }
    }
}
