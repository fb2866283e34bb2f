//! Runs of ASCII digits: checked and converted eight at a time, and collected on the stack.

use std::ops::Deref;

use crate::NoNumber;

/// The longest run of digits that can hold a number, with its exit and carrier codes.
pub const LONGEST: usize = 24;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Ten to the power of the index.
pub const POWERS: [u64; 20] = {
    let mut powers = [1; 20];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// The first and last eight bytes of a text of 8 to 16, with `0` mapped to zero.
#[inline]
fn ends(text: &[u8]) -> Option<(u64, u64)> {
    let word = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes) ^ ZEROS;
    (text.len() <= 16).then_some((word(text.first_chunk()?), word(text.last_chunk()?)))
}

/// Whether `text` is one or more ASCII digits.
#[inline]
pub fn are_digits(text: &[u8]) -> bool {
    // A byte above 9 either has its top bit set or gains it from the addition.
    let excess =
        |word: u64| (word | word.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080;
    match ends(text) {
        Some((head, tail)) => excess(head) | excess(tail) == 0,
        None => !text.is_empty() && text.iter().all(u8::is_ascii_digit),
    }
}

/// The value of at most 19 ASCII digits.
#[inline]
pub fn value(digits: &[u8]) -> u64 {
    match ends(digits) {
        Some((head, tail)) => {
            // Shifting out the digits that both words hold leaves leading zeros in their place.
            let head = head.unbounded_shl(8 * (16 - digits.len() as u32));
            value_of_eight(head) * POWERS[8] + value_of_eight(tail)
        }
        None => digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')),
    }
}

/// The value of eight digits, each a byte from 0 to 9, with the first in the lowest. It joins
/// neighbours into pairs, pairs into fours, and the fours into one.
#[inline]
pub fn value_of_eight(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Room on the stack for [`LONGEST`] digits.
#[derive(Default)]
pub struct Digits {
    bytes: [u8; LONGEST],
    len: usize,
}

impl Digits {
    /// Appends one ASCII digit.
    #[inline]
    pub fn push(&mut self, digit: u8) -> Result<(), NoNumber> {
        *self.bytes.get_mut(self.len).ok_or(NoNumber::TooLong)? = digit;
        self.len += 1;
        Ok(())
    }

    /// Appends ASCII digits.
    pub fn extend(&mut self, digits: &[u8]) -> Result<(), NoNumber> {
        digits.iter().try_for_each(|&digit| self.push(digit))
    }
}

impl Deref for Digits {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_agree_with_bytes_at_every_length() {
        let all = "9081726354453627189";
        for length in 1..=all.len() {
            let text = &all[..length];
            assert!(are_digits(text.as_bytes()));
            assert_eq!(value(text.as_bytes()), text.parse::<u64>().unwrap());
            for (place, byte) in
                (0..length).flat_map(|place| (0..=255).map(move |byte| (place, byte)))
            {
                let mut changed = text.as_bytes().to_vec();
                changed[place] = byte;
                assert_eq!(are_digits(&changed), byte.is_ascii_digit());
            }
        }
    }
}
