//! Turns a number's own text into its digits, and refuses text that is more than a number.

use crate::NoNumber;
use crate::digits::{self, Digits, are_digits};
use crate::unwrap::{Unwrapped, after};

/// What switches write in place of a caller's number.
const WITHHELD: [&str; 7] =
    ["anonymous", "blocked", "private", "restricted", "unavailable", "unknown", "withheld"];

/// What brings in an extension. A mark comes before any that it begins with.
const EXTENSION_MARKS: [&str; 7] = ["extension", "extn", "ext", "x", "#", ",", "~"];

/// A longer "extension" is more likely a second number.
const LONGEST_EXTENSION: usize = 6;

/// The zero of each script's decimal digits: Arabic and Persian, N'Ko, the scripts of South and
/// South-East Asia, Tibetan, Mongolian, and the full-width forms.
const ZEROS: [u32; 20] = [
    0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xde6,
    0xe50, 0xed0, 0xf20, 0x1040, 0x17e0, 0x1810, 0xff10,
];

/// The digits of a text, and whether a `+` stood before them.
#[derive(Default)]
pub struct Spelling {
    /// Whether the digits are marked as international.
    pub plus: bool,
    /// At least one ASCII digit.
    pub digits: Digits,
}

impl Spelling {
    /// Reads digits with nothing but spaces, dashes and brackets among them, which need no unwrapping.
    #[inline]
    pub fn plain(text: &[u8]) -> Option<Self> {
        let mut spelling = Self::default();
        for &byte in text {
            match byte {
                b'0'..=b'9' => spelling.digits.push(byte).ok()?,
                b' ' | b'-' | b'(' | b')' => {}
                b'+' if spelling.digits.is_empty() => spelling.plus = true,
                _ => return None,
            }
        }
        (!spelling.digits.is_empty()).then_some(spelling)
    }

    /// Reads any spelling.
    pub fn new(text: &Unwrapped<'_>) -> Result<Self, NoNumber> {
        let body = text.body.trim_ascii();
        let mut spelling = Self::default();
        spelling.take(text.context)?;
        if let Some(float) = Float::new(body) {
            float.restore(&mut spelling)?;
        } else if is_grouped_in_thousands(body) {
            body.split(|&byte| byte == b',').try_for_each(|group| spelling.digits.extend(group))?;
        } else {
            let tail = spelling.take(body)?;
            if WITHHELD.iter().any(|word| tail.eq_ignore_ascii_case(word.as_bytes()))
                && spelling.digits.is_empty()
            {
                return Err(NoNumber::Withheld);
            }
            if !tail.is_empty() && (spelling.digits.is_empty() || !is_dialled_after(tail)) {
                let feature_code = tail.starts_with(b"*") && tail.len() <= LONGEST_EXTENSION;
                return Err(if feature_code { NoNumber::TooShort } else { NoNumber::NotDigits });
            }
        }
        if spelling.digits.is_empty() { Err(NoNumber::Empty) } else { Ok(spelling) }
    }

    /// Takes digits and what may stand among them, and returns the rest.
    fn take<'a>(&mut self, mut text: &'a [u8]) -> Result<&'a [u8], NoNumber> {
        while let Some((character, width)) = first_character(text) {
            if let Some(digit) = digit_of(character) {
                self.digits.push(digit)?;
            } else if matches!(character, '+' | '＋') && self.digits.is_empty() {
                self.plus = true;
            } else if !is_filler(character) {
                break;
            }
            text = &text[width..];
        }
        Ok(text)
    }
}

/// The first character and its width. A byte that is not UTF-8 is taken as Latin-1, for the sake
/// of the no-break space in files that are passed through undecoded.
fn first_character(text: &[u8]) -> Option<(char, usize)> {
    let first = *text.first()?;
    if first.is_ascii() {
        return Some((char::from(first), 1));
    }
    let width = first.leading_ones() as usize;
    let decoded = text.get(..width).and_then(|bytes| str::from_utf8(bytes).ok()?.chars().next());
    Some(decoded.map_or((char::from(first), 1), |character| (character, width)))
}

fn digit_of(character: char) -> Option<u8> {
    if character.is_ascii() {
        return character.is_ascii_digit().then_some(character as u8);
    }
    let mut offsets = ZEROS.iter().map(|zero| u32::from(character).wrapping_sub(*zero));
    offsets.find(|&offset| offset < 10).map(|offset| b'0' + offset as u8)
}

/// Spaces, punctuation and invisible marks.
fn is_filler(character: char) -> bool {
    let punctuation =
        matches!(character, '-' | '.' | '/' | '(' | ')' | '[' | ']' | '\'' | '"' | '_')
            || matches!(
                character,
                '\u{2010}'..='\u{2015}' | '−' | 'ー' | '·' | '‘' | '’' | '“' | '”'
            )
            || matches!(character, '－' | '．' | '／' | '（' | '）' | '［' | '］');
    let invisible =
        matches!(character, '\u{ad}' | '\u{61c}' | '\u{feff}' | '\u{200b}'..='\u{200f}')
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}');
    punctuation || invisible || character.is_whitespace()
}

/// Whether `tail` is an extension, or keys pressed after the number: `*55#`.
fn is_dialled_after(tail: &[u8]) -> bool {
    if let [b'*', keys @ .., b'#'] = tail {
        return keys.iter().all(|key| matches!(key, b'0'..=b'9' | b'*' | b'#'));
    }
    let mut rest = tail;
    while let Some(shorter) = EXTENSION_MARKS.iter().find_map(|mark| after(rest, mark.as_bytes())) {
        rest = shorter.trim_ascii_start();
    }
    let marked = rest.len() < tail.len();
    let mut extension = Spelling::default();
    let end = extension.take(rest.strip_prefix(b":").or(rest.strip_prefix(b"=")).unwrap_or(rest));
    let sized = (1..=LONGEST_EXTENSION).contains(&extension.digits.len());
    tail == b"#" || marked && sized && !extension.plus && matches!(end, Ok(b"" | b"#"))
}

/// Whether a spreadsheet has formatted the number as an amount: `2,025,550,143`.
fn is_grouped_in_thousands(text: &[u8]) -> bool {
    let mut groups = text.split(|&byte| byte == b',');
    groups.next().is_some_and(|first| first.len() <= 3 && are_digits(first))
        && groups.all(|group| group.len() == 3 && are_digits(group))
}

/// A number that a spreadsheet stored as a float: `2025550143.0` or `2.025550143E9`.
struct Float<'a> {
    plus: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: usize,
}

impl<'a> Float<'a> {
    fn new(text: &'a [u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"+");
        let mut halves = unsigned.unwrap_or(text).splitn(2, |byte| matches!(byte, b'e' | b'E'));
        let mut mantissa = halves.next()?.splitn(2, |byte| matches!(byte, b'.' | b','));
        let (whole, fraction) = (mantissa.next()?, mantissa.next().unwrap_or_default());
        let exponent = match halves.next().map(|power| power.strip_prefix(b"+").unwrap_or(power)) {
            Some(power) if power.len() <= 3 && are_digits(power) => digits::value(power) as usize,
            // The dot in `202555.0000` is punctuation: only a long number or a lone zero is a float.
            None if are_zeros(fraction) && (fraction.len() == 1 || whole.len() >= 7) => 0,
            _ => return None,
        };
        let sound = are_digits(whole) && fraction.iter().all(u8::is_ascii_digit);
        sound.then_some(Self { plus: unsigned.is_some(), whole, fraction, exponent })
    }

    fn restore(&self, spelling: &mut Spelling) -> Result<(), NoNumber> {
        let (shifted, rest) =
            self.fraction.split_at_checked(self.exponent).ok_or(NoNumber::Destroyed)?;
        if !are_zeros(rest) {
            return Err(NoNumber::NotDigits);
        }
        spelling.plus |= self.plus;
        spelling.digits.extend(self.whole)?;
        spelling.digits.extend(shifted)
    }
}

fn are_zeros(digits: &[u8]) -> bool {
    digits.iter().all(|&digit| digit == b'0')
}
