//! Dates and times as files spell them, to milliseconds since 1970 in UTC.
//!
//! ```text
//! bytes ── spelling ──► an instant                      epoch numbers
//!              └──────► a date, a clock and an offset   everything else
//!                          └── zone, order of day and month ──► Reading
//! ```
//!
//! Day and month are never guessed. `3/4/25` gives both of its readings, and an [`OrderTally`] of
//! the column's other values says which one is meant.

mod order;
mod spelling;
mod zone;

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::DateTimePrinter;
use jiff::{Span, SpanRelativeTo, Timestamp};

pub use order::{DateOrder, OrderError, OrderTally};
use spelling::{Civil, Spelling, Suffix};
pub use zone::Zone;

/// Why some text is no time. It reads as the end of a sentence that begins with the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoTime {
    /// Nothing but spaces.
    #[error("is empty")]
    Empty,
    /// No spelling that we know.
    #[error("is not a date or time such as 2025-03-31 14:05:00")]
    Unknown,
    /// Well spelt, but not on the calendar or the clock.
    #[error("is not on the calendar")]
    Impossible,
    /// A date only in the order that was not declared.
    #[error("is not a date in the order that --date-order gives")]
    WrongOrder,
    /// A date in both orders, with nothing to say which.
    #[error("could be day first or month first; say which with --date-order dmy or mdy")]
    Ambiguous,
    /// Abbreviations such as CST stand for several zones.
    #[error("ends in a zone abbreviation; name that zone with --zone, such as America/Chicago")]
    Abbreviation,
}

/// What a value can mean, in milliseconds since 1970 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// One meaning, which says nothing about the order of day and month.
    Certain(i64),
    /// One meaning, because the value is a date in this order only.
    Deciding(DateOrder, i64),
    /// Two meanings.
    Ambiguous {
        /// With the day first.
        dmy: i64,
        /// With the month first.
        mdy: i64,
    },
}

impl Reading {
    /// The meaning in a column whose order is `order`, if that is known.
    #[inline]
    pub fn resolve(self, order: Option<DateOrder>) -> Result<i64, NoTime> {
        match (self, order) {
            (Self::Certain(time_ms) | Self::Deciding(_, time_ms), _) => Ok(time_ms),
            (Self::Ambiguous { dmy, .. }, Some(DateOrder::Dmy)) => Ok(dmy),
            (Self::Ambiguous { mdy, .. }, Some(DateOrder::Mdy)) => Ok(mdy),
            (Self::Ambiguous { .. }, None) => Err(NoTime::Ambiguous),
        }
    }
}

/// Reads times without allocating. Cheap to make and to clone.
#[derive(Clone, Debug, Default)]
pub struct TimeReader {
    zone: Zone,
    order: Option<DateOrder>,
}

impl TimeReader {
    /// A reader that takes times with no offset to be in `zone`. With an `order`, every reading is
    /// [`Reading::Certain`].
    pub fn new(zone: &Zone, order: Option<DateOrder>) -> Self {
        Self { zone: zone.clone(), order }
    }

    /// Reads a value of a column. A date alone means the start of that day.
    pub fn read(&self, text: &[u8]) -> Result<Reading, NoTime> {
        match spelling::parse(text)? {
            Spelling::Instant(time_ms) => Ok(Reading::Certain(time_ms)),
            Spelling::Civil(civil) if civil.either_order && civil.day != civil.month => {
                self.in_either_order(&civil)
            }
            Spelling::Civil(civil) => self.instant(&civil).map(Reading::Certain),
        }
    }

    /// Reads a value that stands alone, with no column to settle its order.
    pub fn read_alone(&self, text: &[u8]) -> Result<i64, NoTime> {
        self.read(text)?.resolve(None)
    }

    /// Reads a TIME argument: a date, a timestamp, `now`, or an age such as `90s` or `7d`.
    pub fn argument(&self, text: &str, now_ms: i64) -> Result<i64, NoTime> {
        match self.read_alone(text.as_bytes()) {
            Err(NoTime::Unknown) if text == "now" => Ok(now_ms),
            Err(NoTime::Unknown) => match duration_ms(text) {
                Ok(age_ms) => Ok(now_ms.saturating_sub(age_ms)),
                Err(NoDuration) => Err(NoTime::Unknown),
            },
            other => other,
        }
    }

    fn in_either_order(&self, day_first: &Civil) -> Result<Reading, NoTime> {
        let month_first = Civil { day: day_first.month, month: day_first.day, ..*day_first };
        match (self.order, self.instant(day_first), self.instant(&month_first)) {
            (Some(DateOrder::Dmy), Ok(time_ms), _) | (Some(DateOrder::Mdy), _, Ok(time_ms)) => {
                Ok(Reading::Certain(time_ms))
            }
            (_, Err(NoTime::Impossible), Err(error)) | (_, Err(error), Err(_)) => Err(error),
            (Some(_), ..) => Err(NoTime::WrongOrder),
            (None, Ok(dmy), Ok(mdy)) => Ok(Reading::Ambiguous { dmy, mdy }),
            (None, Ok(time_ms), Err(_)) => Ok(Reading::Deciding(DateOrder::Dmy, time_ms)),
            (None, Err(_), Ok(time_ms)) => Ok(Reading::Deciding(DateOrder::Mdy, time_ms)),
        }
    }

    #[inline(always)]
    fn instant(&self, civil: &Civil) -> Result<i64, NoTime> {
        let Civil { year, month, day, hour, minute, second, .. } = *civil;
        // 24:00 closes a day in ISO 8601, and a leap second is read as the second before it.
        let closes_day = (hour, minute, second, civil.millisecond) == (24, 0, 0, 0);
        let second = if second == 60 { 59 } else { second };
        let date = Date::new(year, month, day);
        let local = if closes_day {
            date.and_then(Date::tomorrow).map(|date| date.to_datetime(Time::midnight()))
        } else {
            date.and_then(|date| Ok(date.to_datetime(Time::new(hour, minute, second, 0)?)))
        };
        let local = local.map_err(|_| NoTime::Impossible)?;
        let offset_s = match civil.suffix {
            Suffix::None => self.zone.offset_s(local),
            Suffix::Offset { seconds } => seconds,
            Suffix::Abbreviation(name) => {
                self.zone.offset_s_named(local, name).ok_or(NoTime::Abbreviation)?
            }
        };
        let local_s = local.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs();
        Ok((local_s - i64::from(offset_s)) * 1000 + i64::from(civil.millisecond))
    }
}

/// Text that is no length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a length of time such as 90s, 5m, 1h30m or 7d")]
pub struct NoDuration;

/// Reads a length of time such as `90s`, `5m`, `1h30m` or `7d`. A day is 24 hours.
pub fn duration_ms(text: &str) -> Result<i64, NoDuration> {
    let span = text.trim().parse::<Span>();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let millis = duration.ok().and_then(|duration| i64::try_from(duration.as_millis()).ok());
    millis.filter(|&millis| millis >= 0).ok_or(NoDuration)
}

/// The system clock, in milliseconds since 1970.
pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

/// Appends a time as `2025-03-31T14:05:00.000Z`. The width is fixed, so such text sorts by time.
pub fn push_rfc3339(out: &mut Vec<u8>, time_ms: i64) {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
    let nearest = if time_ms < 0 { Timestamp::MIN } else { Timestamp::MAX };
    let time = Timestamp::from_millisecond(time_ms).unwrap_or(nearest);
    PRINTER.print_timestamp(&time, out).expect("a vector takes every write");
}

/// A time as [`push_rfc3339`] writes it.
pub fn rfc3339(time_ms: i64) -> String {
    let mut text = Vec::with_capacity(24);
    push_rfc3339(&mut text, time_ms);
    String::from_utf8(text).expect("a printed time is ASCII")
}

#[cfg(test)]
mod tests;
