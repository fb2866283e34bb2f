//! Values that are digits in a few fixed patterns: `0042`, `D2502`, `2025-03-31`, `0.0125`.
//!
//! A value is split into its shape, which is the text with every digit made `0`, and the number
//! that its digits spell. The shape keeps leading zeros, so the text comes back exactly.

use crate::bytes::Decoder;
use crate::{Packed, Result, Texts, TextsBuf};

const MAX_SHAPES: usize = 32;
const MAX_SHAPE_BYTES: usize = 64;
/// Any 19 digits fit a `u64`.
const MAX_DIGITS: usize = 19;

/// Values as shapes and numbers. Values of one shape are ordered as their numbers are.
pub struct Digits {
    /// Each pattern, with `0` for every digit.
    pub shapes: Texts,
    /// Where each shape's digits are, from the last.
    places: Vec<Vec<u8>>,
    /// The shape of each value.
    pub shape_codes: Packed,
    /// The digits of each value.
    pub numbers: Packed,
}

#[derive(Default)]
pub struct DigitsDraft {
    shapes: TextsBuf,
    shape_codes: Vec<u8>,
    numbers: Vec<u64>,
}

impl DigitsDraft {
    pub fn write(&self, out: &mut Vec<u8>) {
        self.shapes.write(out);
        Packed::write(out, self.shape_codes.iter().map(|&code| code.into()));
        Packed::write(out, self.numbers.iter().copied());
    }

    fn shape_code(&mut self, shape: &[u8]) -> Option<u8> {
        if let Some(code) = self.shapes.iter().position(|known| known == shape) {
            return Some(code as u8);
        }
        let digits = shape.iter().filter(|&&byte| byte == b'0').count();
        (self.shapes.len() < MAX_SHAPES && digits <= MAX_DIGITS).then(|| {
            self.shapes.push(shape);
            self.shapes.len() as u8 - 1
        })
    }
}

impl Digits {
    /// Splits `texts`, unless they have too many shapes or digits.
    pub(super) fn split(texts: &TextsBuf) -> Option<DigitsDraft> {
        let mut draft = DigitsDraft::default();
        let mut shape = [0; MAX_SHAPE_BYTES];
        for text in texts.iter() {
            let shape = shape.get_mut(..text.len())?;
            let mut number = 0u64;
            for (shaped, &byte) in shape.iter_mut().zip(text) {
                *shaped = byte;
                if byte.is_ascii_digit() {
                    *shaped = b'0';
                    number = number.wrapping_mul(10).wrapping_add((byte - b'0').into());
                }
            }
            let code = draft.shape_code(shape)?;
            draft.shape_codes.push(code);
            draft.numbers.push(number);
        }
        Some(draft)
    }

    pub(super) fn read(from: &mut Decoder) -> Result<Self> {
        let shapes = Texts::read(from)?;
        let places_in = |shape: &[u8]| {
            (0..shape.len().min(MAX_SHAPE_BYTES) as u8)
                .rev()
                .filter(|&place| shape[usize::from(place)] == b'0')
                .collect()
        };
        let places =
            (0..shapes.len().min(MAX_SHAPES)).map(|shape| places_in(shapes.get(shape))).collect();
        Ok(Self { shapes, places, shape_codes: Packed::read(from)?, numbers: Packed::read(from)? })
    }

    #[inline]
    pub(super) fn append(&self, slot: usize, out: &mut Vec<u8>) {
        self.spell(self.shape_codes.get(slot) as usize, self.numbers.get(slot), out);
    }

    /// Appends the value that has the shape with this code, and this number.
    #[inline]
    pub fn spell(&self, shape: usize, mut number: u64, out: &mut Vec<u8>) {
        let start = out.len();
        self.shapes.append(shape, out);
        let text = &mut out[start..];
        for places in self.places.get(shape).into_iter().flat_map(|places| places.chunks(8)) {
            let digits = eight_digits((number % 100_000_000) as u32).to_be_bytes();
            places.iter().zip(digits).for_each(|(&place, digit)| text[usize::from(place)] = digit);
            number /= 100_000_000;
        }
    }
}

/// The text of a number below 100,000,000, with its first digit in the lowest byte. Each step
/// divides all the parts so far at once, by multiplying.
#[inline(always)]
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let high_pairs = (fours * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let pairs = high_pairs | (fours - 100 * high_pairs) << 16;
    let tens = (pairs * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8 | u64::from_le_bytes([b'0'; 8])
}

#[cfg(test)]
mod tests {
    #[test]
    fn eight_digits_are_those_of_the_number() {
        for number in (0..10_000).map(|four| four * 10_001) {
            assert_eq!(
                super::eight_digits(number).to_le_bytes(),
                format!("{number:08}").as_bytes()
            );
        }
    }
}
