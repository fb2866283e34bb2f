//! How fields are ordered: numbers by value, then times, then text, and empty ones last.

use numdip_records::time::{Reading, TimeReader};
use rust_decimal::Decimal;

use crate::decimal::decimal;
use crate::{Dates, Result};

/// Makes keys whose bytes sort as their fields do.
#[derive(Clone, Copy)]
pub struct Ordering<'a> {
    /// How times are read.
    pub times: &'a TimeReader,
    /// Finds the order of day and month.
    pub dates: Dates<'a>,
}

impl Ordering<'_> {
    /// Appends the key of a field of `column`. No key is the start of another.
    pub fn put(
        &self,
        out: &mut Vec<u8>,
        column: usize,
        text: &[u8],
        descending: bool,
    ) -> Result<()> {
        let start = out.len();
        if text.is_empty() {
            out.push(u8::MAX);
            return Ok(());
        } else if let Some(number) = decimal(text) {
            let unit = 10_i128.pow(number.scale());
            let (whole, fraction) =
                (number.mantissa().div_euclid(unit), number.mantissa().rem_euclid(unit));
            // Both parts fit 97 bits, so the top three bytes of each say nothing.
            out.push(1);
            out.extend(&(whole + (1 << 100)).to_be_bytes()[3..]);
            out.extend(
                &(fraction * 10_i128.pow(Decimal::MAX_SCALE - number.scale())).to_be_bytes()[4..],
            );
        } else if let Ok(reading) = self.times.read(text) {
            let order = matches!(reading, Reading::Ambiguous { .. })
                .then(|| (self.dates)(column))
                .transpose()?;
            out.push(2);
            out.extend((reading.resolve(order).unwrap_or_default() ^ i64::MIN).to_be_bytes());
        } else {
            out.push(3);
            put_text(out, text);
        }
        if descending {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
        Ok(())
    }
}

/// Appends text so that it sorts by its bytes, whatever follows it.
pub fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    for piece in text.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(piece);
        out.extend(piece.ends_with(&[0]).then_some(1));
    }
    out.extend([0, 0]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_sort_as_fields_do() {
        let fields = [
            "-10",
            "-9.5",
            "0",
            "1e-5",
            "0.10",
            "9",
            "10",
            "31/12/2024",
            "2025-01-01",
            "a",
            "a\0",
            "ab",
            "b",
        ];
        let ordering = Ordering { times: &TimeReader::default(), dates: &|_| unreachable!() };
        for descending in [false, true] {
            let key = |text: &str| {
                let mut key = Vec::new();
                ordering.put(&mut key, 0, text.as_bytes(), descending).unwrap();
                key
            };
            for pair in fields.windows(2) {
                assert_eq!(key(pair[0]) < key(pair[1]), !descending, "{pair:?}");
                assert!(key(pair[0]) < key(""));
            }
        }
    }
}
