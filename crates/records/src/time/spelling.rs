//! Takes a time's text apart. The calendar and the zone are not consulted here.
//!
//! `2025-03-31 14:05:00` is matched by position, and a run of digits by its length. Anything else
//! is walked with a cursor, as a date, a clock and a suffix.

use super::NoTime;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Spaces include the no-break ones that locale-aware programs put before `PM`.
const SPACES: [&str; 3] = [" ", "\u{a0}", "\u{202f}"];

pub(super) enum Spelling<'a> {
    /// Milliseconds since 1970.
    Instant(i64),
    Civil(Civil<'a>),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Civil<'a> {
    pub year: i16,
    pub month: i8,
    pub day: i8,
    /// Day and month are as if the day came first, which the text does not say.
    pub either_order: bool,
    pub hour: i8,
    pub minute: i8,
    pub second: i8,
    pub millisecond: i16,
    pub suffix: Suffix<'a>,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Suffix<'a> {
    #[default]
    None,
    Offset {
        seconds: i32,
    },
    Abbreviation(&'a [u8]),
}

#[inline(always)]
pub(super) fn parse(text: &[u8]) -> Result<Spelling<'_>, NoTime> {
    if let Some((civil, [])) = iso(text) {
        return Ok(Spelling::Civil(civil));
    }
    match text.trim_ascii() {
        [] => Err(NoTime::Empty),
        text => any_spelling(text).ok_or(NoTime::Unknown),
    }
}

/// Reads `Z`, `UTC`, `+05:30`, `-0600` or `GMT+2`, with nothing after it.
pub(super) fn offset_s(text: &[u8]) -> Option<i32> {
    let mut cursor = Cursor(text);
    match cursor.suffix()? {
        Suffix::Offset { seconds } if cursor.0.is_empty() => Some(seconds),
        _ => None,
    }
}

#[inline(always)]
fn iso(text: &[u8]) -> Option<(Civil<'static>, &[u8])> {
    let (head, rest) = text.split_first_chunk::<19>()?;
    let [.., b'-', _, _, b'-', _, _, b' ' | b'T', _, _, b':', _, _, b':', _, _] = head else {
        return None;
    };
    let mut all_digits = true;
    let [century, year, month, day, hour, minute, second] = [0, 2, 5, 8, 11, 14, 17].map(|at| {
        let (tens, ones) = (head[at].wrapping_sub(b'0'), head[at + 1].wrapping_sub(b'0'));
        all_digits &= (tens < 10) & (ones < 10);
        tens.wrapping_mul(10).wrapping_add(ones) as i8
    });
    let year = i16::from(century) * 100 + i16::from(year);
    all_digits.then(|| (Civil { year, month, day, hour, minute, second, ..Civil::default() }, rest))
}

fn any_spelling(text: &[u8]) -> Option<Spelling<'_>> {
    let mut cursor = Cursor(text);
    let mut civil = Civil::default();
    if let Some((head, rest)) = iso(text) {
        (civil, cursor) = (head, Cursor(rest));
        cursor.after_seconds(&mut civil)?;
    } else if let digits @ [_, _, _, _, _, _, _, _, ..] = cursor.digits() {
        if let Some(time_ms) = cursor.epoch(digits) {
            return cursor.0.is_empty().then_some(Spelling::Instant(time_ms));
        }
        cursor.compact(digits, &mut civil)?;
    } else {
        cursor = Cursor(text);
        cursor.spelt_out(&mut civil)?;
    }
    cursor.0.is_empty().then_some(Spelling::Civil(civil))
}

/// The value of at most 19 digits.
#[inline]
fn value(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'))
}

/// The value of one or two digits.
fn small(digits: &[u8]) -> Option<i8> {
    matches!(digits.len(), 1 | 2).then(|| value(digits) as i8)
}

/// Two digits are a year from 1969 to 2068, as in POSIX.
fn year(digits: &[u8]) -> Option<i16> {
    match digits.len() {
        2 => Some(value(digits) as i16 + if value(digits) < 69 { 2000 } else { 1900 }),
        4 => Some(value(digits) as i16),
        _ => None,
    }
}

/// The text that is left to read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// Seconds from 1973 to 2286, or those in finer units.
    #[inline]
    fn epoch(&mut self, digits: &[u8]) -> Option<i64> {
        let time_ms = match digits.len() {
            9 | 10 => value(digits) * 1000 + self.fraction_ms() as u64,
            13 | 16 | 19 => value(&digits[..13]),
            _ => return None,
        };
        Some(time_ms as i64)
    }

    /// `20250331`, `20250331140500.123`, `20250331T140500Z` and the like.
    fn compact(&mut self, digits: &[u8], civil: &mut Civil<'a>) -> Option<()> {
        let (date, mut clock) = digits.split_at(8);
        (civil.year, civil.month, civil.day) =
            (year(&date[..4])?, small(&date[4..6])?, small(&date[6..])?);
        // Outside these years, the digits are far more likely a phone number or an id.
        (1900..2200).contains(&civil.year).then_some(())?;
        if clock.is_empty() {
            if !self.eat_any(b"T -_") {
                return Some(());
            }
            if self.is_at_clock() {
                return self.clock(civil);
            }
            clock = self.digits();
        }
        (civil.hour, civil.minute) = (small(clock.get(..2)?)?, small(clock.get(2..4)?)?);
        match clock.len() {
            4 => {}
            6 => civil.second = small(&clock[4..])?,
            9 => {
                (civil.second, civil.millisecond) = (small(&clock[4..6])?, value(&clock[6..]) as _)
            }
            _ => return None,
        }
        self.after_seconds(civil)
    }

    /// A date with separators, and a clock that follows it, precedes it (Cisco), or comes before
    /// its year (`ctime`).
    fn spelt_out(&mut self, civil: &mut Civil<'a>) -> Option<()> {
        let mut has_clock = self.is_at_clock();
        if has_clock {
            self.clock(civil)?;
            self.gap();
        }
        if self.name(&WEEKDAYS).is_some() {
            self.gap();
        }
        if let Some(month) = self.month() {
            civil.month = month;
            civil.day = small(self.digits())?;
            self.after_day();
            if !has_clock && self.is_at_clock() {
                has_clock = true;
                self.clock(civil)?;
                self.gap();
            }
            civil.year = year(self.digits())?;
        } else {
            self.date_from_digits(civil)?;
        }
        if has_clock || self.0.is_empty() {
            return Some(());
        }
        if !self.eat_any(b"Tt:_") {
            self.gap();
        }
        self.clock(civil)
    }

    fn date_from_digits(&mut self, civil: &mut Civil<'a>) -> Option<()> {
        let first = self.digits();
        let separator = self.0.first().copied();
        self.after_day();
        let named = self.month();
        civil.month = match named {
            Some(month) => month,
            None => {
                let month = small(self.digits())?;
                self.eat_any(&[separator.filter(|byte| b"/.-".contains(byte))?]).then_some(month)?
            }
        };
        let last = self.digits();
        if first.len() == 4 {
            (civil.year, civil.day) = (year(first)?, small(last)?);
        } else {
            (civil.day, civil.year) = (small(first)?, year(last)?);
            civil.either_order = named.is_none();
        }
        Some(())
    }

    fn is_at_clock(mut self) -> bool {
        matches!(self.digits().len(), 1 | 2) && self.eat_any(b":")
    }

    fn clock(&mut self, civil: &mut Civil<'a>) -> Option<()> {
        civil.hour = small(self.digits())?;
        self.eat_any(b":").then_some(())?;
        civil.minute = small(self.digits())?;
        if self.eat_any(b":") {
            civil.second = small(self.digits())?;
            return self.after_seconds(civil);
        }
        self.after_clock(civil)
    }

    fn after_seconds(&mut self, civil: &mut Civil<'a>) -> Option<()> {
        civil.millisecond += self.fraction_ms();
        self.after_clock(civil)
    }

    fn after_clock(&mut self, civil: &mut Civil<'a>) -> Option<()> {
        match self.0 {
            [] => return Some(()),
            b"Z" => {}
            _ => self.half_of_day(civil)?,
        }
        civil.suffix = self.suffix()?;
        Some(())
    }

    fn half_of_day(&mut self, civil: &mut Civil<'a>) -> Option<()> {
        self.spaces();
        for (word, hours) in [("am", 0), ("pm", 12), ("a.m.", 0), ("p.m.", 12)] {
            if self.eat_word(word) {
                civil.hour = (civil.hour <= 12).then_some(civil.hour % 12 + hours)?;
                self.spaces();
                break;
            }
        }
        Some(())
    }

    fn suffix(&mut self) -> Option<Suffix<'a>> {
        let is_utc = ["z", "utc", "gmt"].iter().any(|word| self.eat_word(word));
        let sign = match self.0.first() {
            Some(b'+') => 1,
            Some(b'-') => -1,
            _ if is_utc => return Some(Suffix::Offset { seconds: 0 }),
            _ if self.clone().name(&WEEKDAYS).or(self.clone().month()).is_some() => {
                return Some(Suffix::None);
            }
            _ => {
                return match self.run(u8::is_ascii_uppercase) {
                    [] => Some(Suffix::None),
                    name => (3..=5).contains(&name.len()).then_some(Suffix::Abbreviation(name)),
                };
            }
        };
        self.0 = &self.0[1..];
        let (hours, minutes) = match self.digits() {
            digits @ [_, _, _, _] => (small(&digits[..2])?, small(&digits[2..])?),
            digits if self.eat_any(b":") => (small(digits)?, small(self.digits())?),
            digits => (small(digits)?, 0),
        };
        let seconds = sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60);
        (hours < 24 && minutes < 60).then_some(Suffix::Offset { seconds })
    }

    /// Digits past the third are dropped.
    #[inline]
    fn fraction_ms(&mut self) -> i16 {
        let [b'.' | b',', b'0'..=b'9', ..] = self.0 else { return 0 };
        self.0 = &self.0[1..];
        let scaled = self.digits().iter().zip([100, 10, 1]);
        scaled.map(|(digit, scale)| i16::from(digit - b'0') * scale).sum()
    }

    /// A month's name, and the separator after it.
    fn month(&mut self) -> Option<i8> {
        let month = self.name(&MONTHS)?;
        self.gap();
        Some(month)
    }

    /// Which of `names`, counting from 1, begins with the next word of three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<i8> {
        let mut ahead = *self;
        let word = Some(ahead.run(u8::is_ascii_alphabetic)).filter(|word| word.len() >= 3)?;
        let mut starts = names.iter().map(|name| name.as_bytes().get(..word.len()));
        let index = starts.position(|start| start.is_some_and(|s| s.eq_ignore_ascii_case(word)))?;
        *self = ahead;
        Some(index as i8 + 1)
    }

    fn after_day(&mut self) {
        if self.0.first().is_some_and(u8::is_ascii_alphabetic) {
            let _ordinal = ["st", "nd", "rd", "th"].iter().any(|word| self.eat_word(word));
        }
        self.gap();
    }

    fn gap(&mut self) {
        self.eat_any(b"/.-,");
        self.spaces();
    }

    fn spaces(&mut self) {
        while let Some(rest) = SPACES.iter().find_map(|space| self.0.strip_prefix(space.as_bytes()))
        {
            self.0 = rest;
        }
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let Some((start, rest)) = self.0.split_at_checked(word.len()) else { return false };
        let found = start.eq_ignore_ascii_case(word.as_bytes())
            && !rest.first().is_some_and(u8::is_ascii_alphabetic);
        if found {
            self.0 = rest;
        }
        found
    }

    fn eat_any(&mut self, bytes: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|first| bytes.iter().any(|byte| byte == first));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    #[inline]
    fn digits(&mut self) -> &'a [u8] {
        self.run(u8::is_ascii_digit)
    }

    #[inline]
    fn run(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().take_while(|byte| belongs(byte)).count());
        self.0 = rest;
        run
    }
}
