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
        Ok(Self { shapes, shape_codes: Packed::read(from)?, numbers: Packed::read(from)? })
    }

    #[inline]
    pub(super) fn append(&self, slot: usize, out: &mut Vec<u8>) {
        let shape = self.shapes.get(self.shape_codes.get(slot) as usize);
        Self::spell(shape, self.numbers.get(slot), out);
    }

    /// Appends the value that has this shape and number.
    #[inline]
    pub fn spell(shape: &[u8], mut number: u64, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(shape);
        for byte in out[start..].iter_mut().rev().filter(|byte| **byte == b'0') {
            *byte += (number % 10) as u8;
            number /= 10;
        }
    }
}
