//! Amounts, rates and lengths of calls, as integers, and their exact text.

use std::fmt;

use numdip_filter::decimal;
use serde::{Deserialize, Serialize};

/// Appends so many tenths, hundredths and so on, with no zeros at the end.
#[inline]
pub fn push_decimal(out: &mut Vec<u8>, units: i64, places: u32) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places as usize));
    out.extend((units < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if let Some(last) = fraction.iter().rposition(|&digit| digit != b'0') {
        out.push(b'.');
        out.resize(out.len() + places as usize - fraction.len(), b'0');
        out.extend_from_slice(&fraction[..=last]);
    }
}

/// An amount without the sign of its currency, as a spreadsheet may have put there.
pub fn without_currency(text: &str) -> &str {
    text.trim_matches([' ', '$', '€', '£'])
}

/// A quotient, with halves rounded away from zero.
#[inline(always)]
pub(crate) fn rounded(dividend: i128, divisor: i64) -> i64 {
    let away = dividend + dividend.signum() * i128::from(divisor / 2);
    match i64::try_from(away) {
        Ok(narrow) => narrow / divisor,
        Err(_) => (away / i128::from(divisor)).clamp(i64::MIN.into(), i64::MAX.into()) as i64,
    }
}

/// A decimal, as a count of its `places`th place.
#[inline(always)]
fn units(text: &[u8], places: u32) -> Option<i64> {
    let number = decimal(text)?;
    match places.checked_sub(number.scale()) {
        Some(more) => i64::try_from(number.mantissa()).ok()?.checked_mul(10_i64.pow(more)),
        None => Some(rounded(number.mantissa(), 10_i64.checked_pow(number.scale() - places)?)),
    }
}

macro_rules! fixed_point {
    ($(#[$doc:meta])* $name:ident, $places:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub i64);

        impl $name {
            /// How many decimal places it has.
            pub const PLACES: u32 = $places;

            /// Reads a decimal. Any further places are rounded.
            #[inline]
            pub fn read(text: &[u8]) -> Option<Self> {
                units(text, $places).map(Self)
            }

            /// Appends the exact text.
            #[inline]
            pub fn write_to(self, out: &mut Vec<u8>) {
                push_decimal(out, self.0, $places);
            }

            /// The nearest float, for comparing with a limit.
            #[inline]
            pub fn to_f64(self) -> f64 {
                self.0 as f64 / 10_i64.pow($places) as f64
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut text = Vec::new();
                self.write_to(&mut text);
                out.pad(&String::from_utf8_lossy(&text))
            }
        }
    };
}

fixed_point! {
    /// An amount, in millionths of the currency.
    Money, 6
}

fixed_point! {
    /// A deck's charge for a minute or for a call, to twelve places.
    Rate, 12
}

impl Money {
    /// Reads a decimal that needs no rounding.
    pub fn exactly(text: &[u8]) -> Option<Self> {
        Self::read(text)
            .filter(|_| decimal(text).is_some_and(|it| it.normalize().scale() <= Self::PLACES))
    }
}

/// The longest call that is believed.
const MAX_TALK_MS: i64 = 366 * 24 * 3600 * 1000;

/// Reads a call's length in seconds, or as `H:MM:SS` or `M:SS`. Nothing means no time at all.
#[inline]
pub fn talk_ms(text: &[u8]) -> Option<i64> {
    let part = |text| units(text, 3).filter(|part| (0..=MAX_TALK_MS).contains(part));
    part(text)
        .or_else(|| match Vec::from_iter(text.trim_ascii().split(|&byte| byte == b':'))[..] {
            [[]] => Some(0),
            [minutes, seconds] => Some(part(minutes)? * 60 + part(seconds)?),
            [hours, minutes, seconds] => {
                Some((part(hours)? * 60 + part(minutes)?) * 60 + part(seconds)?)
            }
            _ => None,
        })
        .filter(|&talk| talk <= MAX_TALK_MS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_exact() {
        for (text, written) in [
            ("0.00420", "0.0042"),
            ("12", "12"),
            ("-0.5", "-0.5"),
            ("0.0", "0"),
            ("1e-5", "0.00001"),
            ("0.0042000000000000006", "0.0042"),
        ] {
            assert_eq!(Rate::read(text.as_bytes()).unwrap().to_string(), written);
        }
        assert_eq!(
            [&b"0.0000005"[..], b"-0.0000005", b"x"].map(Money::read),
            [Some(Money(1)), Some(Money(-1)), None]
        );
    }

    #[test]
    fn lengths_are_read_as_switches_write_them() {
        let read =
            ["44", "44.25", "", "1:02:03", "2:03", "-1", "soon"].map(|it| talk_ms(it.as_bytes()));
        assert_eq!(
            read,
            [Some(44_000), Some(44_250), Some(0), Some(3_723_000), Some(123_000), None, None]
        );
    }
}
