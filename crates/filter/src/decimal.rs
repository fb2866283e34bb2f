//! Reads numbers exactly.

use rust_decimal::Decimal;

/// The value of up to 19 plain digits.
#[inline(always)]
pub(crate) fn small_integer(text: &[u8]) -> Option<u64> {
    let digit =
        |value: u64, byte: &u8| byte.is_ascii_digit().then(|| value * 10 + u64::from(byte - b'0'));
    (1..=19).contains(&text.len()).then(|| text.iter().try_fold(0, digit))?
}

/// The exact value of a number such as `42`, `-0.0125`, `12,5` or `1e-5`, if it has at most 28 digits.
#[inline(always)]
pub fn decimal(text: &[u8]) -> Option<Decimal> {
    let (mut digits, mut point) = (0_u64, None);
    for (place, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' if place < 19 => digits = digits * 10 + u64::from(byte - b'0'),
            b'.' if point.is_none() && place > 0 => point = Some(place + 1),
            _ => return unusual_decimal(text),
        }
    }
    let scale = point.map_or(0, |point| text.len() - point);
    (!text.is_empty())
        .then(|| Decimal::from_parts(digits as u32, (digits >> 32) as u32, 0, false, scale as u32))
}

/// The digits and the scale of a plain number of `len` bytes, which `word` begins with. Its length
/// is seldom predictable, so nothing branches on that.
#[inline(always)]
pub(crate) fn short_decimal(word: u64, len: usize) -> Option<(u64, u32)> {
    const ONES: u64 = u64::MAX / 255;
    let differs = word ^ (ONES * u64::from(b'.'));
    let (len, point) =
        (len as u32, (differs.wrapping_sub(ONES) & !differs & (ONES * 0x80)).trailing_zeros() / 8);
    let (has_point, before) = (point < len, !u64::MAX.unbounded_shl(8 * point));
    let count = len - u32::from(has_point);
    let digits = ((word & before | word >> 8 & !before) ^ (ONES * u64::from(b'0')))
        .unbounded_shl(64_u32.wrapping_sub(8 * count));
    let is_plain = (digits | digits.wrapping_add(ONES * 0x76)) & (ONES * 0x80) == 0;
    let scale = if has_point { count - point } else { 0 };
    (is_plain & (count > 0) & (len <= 8)).then(|| (numdip_number::value_of_eight(digits), scale))
}

fn unusual_decimal(text: &[u8]) -> Option<Decimal> {
    let text = text.trim_ascii();
    if text.contains(&b',') {
        return comma_decimal(str::from_utf8(text).ok()?);
    }
    let text = str::from_utf8(text)
        .ok()
        .filter(|_| text.iter().all(|byte| b"0123456789+-.eE".contains(byte)))?;
    if text.contains(['e', 'E']) {
        Decimal::from_scientific(text)
    } else {
        Decimal::from_str_exact(text)
    }
    .ok()
}

/// Whether a number's commas could be between thousands, as in `1,234`.
pub fn may_part_thousands(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    matches!(digits, [b'1'..=b'9', .., b',', _, _, _]) && digits[..4].contains(&b',')
}

/// A number with a decimal comma, unless that could be one between thousands.
pub fn comma_decimal(text: &str) -> Option<Decimal> {
    let (whole, fraction) = text.strip_prefix(['+', '-']).unwrap_or(text).split_once(',')?;
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    (is_digits(whole) && is_digits(fraction) && !may_part_thousands(text.as_bytes()))
        .then(|| Decimal::from_str_exact(&text.replace(',', ".")).ok())?
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_decimals_agree_with_the_others() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let bytes: [u8; 9] =
                std::array::from_fn(|_| random.choice(*b"00123456789.,-/:").unwrap());
            let len = random.usize(..=9);
            if let Some((units, scale)) =
                short_decimal(u64::from_le_bytes(*bytes.first_chunk().unwrap()), len)
            {
                assert_eq!(
                    decimal(&bytes[..len]).map(|it| (it.mantissa(), it.scale())),
                    Some((units.into(), scale))
                );
                read += 1;
            }
        }
        assert!(read > 2000);
    }

    #[test]
    fn only_numbers_are_decimals() {
        assert_eq!(decimal(b" +0.10 "), Some(Decimal::new(1, 1)));
        assert_eq!(
            decimal(b"12345678901234567890.5").unwrap().to_string(),
            "12345678901234567890.5"
        );
        for text in
            ["", ".", "-", "1.2.3", "1_000", "1,500", "1,2,3", "0x10", "2025-01-01", "1e999", "e"]
        {
            assert_eq!(decimal(text.as_bytes()), None, "{text}");
        }
    }
}
