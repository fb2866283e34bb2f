//! What a term or a group can name. Each field is an integer for each row, and a way to write that.

use numdip_rating::{Money, push_decimal};
use numdip_records::same_name;
use numdip_records::time::{Zone, push_rfc3339};

use super::intervals::Intervals;
use super::{Asked, Source};
use crate::columns::{DIMENSIONS, Int, Ints, PARTIES, ROLLED_UP, Texts};
use crate::{Call, DAY_MS, Error, HOUR_MS, Result};

/// The values of the dimension `weekday`.
pub const WEEKDAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
/// The value of an amount that a row does not have.
const ABSENT: i64 = i64::MIN;

/// The hour of the day, from 0 to 23.
pub fn hour_of(zone: &Zone, time_ms: i64) -> i64 {
    zone.local_ms(time_ms).rem_euclid(DAY_MS) / HOUR_MS
}

/// The day of the week, as `Mon` to `Sun`.
pub fn weekday_of(zone: &Zone, time_ms: i64) -> &'static str {
    WEEKDAYS[day_of(zone, time_ms) as usize]
}

fn day_of(zone: &Zone, time_ms: i64) -> i64 {
    // 1970 began on a Thursday.
    (zone.local_ms(time_ms).div_euclid(DAY_MS) + 3).rem_euclid(7)
}

#[derive(Clone)]
pub(super) enum Field {
    Dimension(String),
    Party(Int),
    /// A sum, the count that says whether a row has it, and its decimal places.
    Amount(Int, Int, u32),
    Flag(Int),
    Start,
    Hour,
    Weekday,
    Id,
}

const BUILT_IN: [(&str, Field); 15] = [
    ("caller", Field::Party(Int::Caller)),
    ("called", Field::Party(Int::Called)),
    ("lrn", Field::Party(Int::Lrn)),
    ("hour", Field::Hour),
    ("weekday", Field::Weekday),
    ("start", Field::Start),
    ("id", Field::Id),
    ("answered", Field::Flag(Int::Answered)),
    ("live", Field::Flag(Int::Live)),
    ("unrated", Field::Flag(Int::Unrated)),
    ("duration", Field::Amount(Int::TalkMs, Int::Timed, 3)),
    ("pdd", Field::Amount(Int::PddMs, Int::Rang, 3)),
    ("cost", Field::Amount(Int::Cost, Int::Costed, Money::PLACES)),
    ("price", Field::Amount(Int::Price, Int::Priced, Money::PLACES)),
    ("margin", Field::Amount(Int::Margin, Int::Margined, Money::PLACES)),
];

fn built_in_names() -> impl Iterator<Item = &'static str> {
    DIMENSIONS.into_iter().chain(BUILT_IN.map(|(name, _)| name))
}

/// Whether a name is taken, so that no call's own field can have it.
pub fn is_built_in(name: &str) -> bool {
    built_in_names().chain(["", "ringing", "answer", "end"]).any(|own| same_name(name, own))
}

impl Field {
    /// The field of a name. `stored` gives the names of all the parts' dimensions.
    pub(super) fn named<'a>(name: &str, stored: impl Fn() -> Vec<&'a str>) -> Result<Self> {
        if let Some((_, field)) = BUILT_IN.into_iter().find(|(own, _)| same_name(name, own)) {
            return Ok(field);
        } else if let Some(own) = DIMENSIONS.into_iter().find(|own| same_name(name, own)) {
            return Ok(Self::Dimension(own.into()));
        }
        let mut known = Vec::from_iter(
            built_in_names().map(str::to_owned).chain(stored().into_iter().map(str::to_owned)),
        );
        known.sort();
        known.dedup();
        let found = numdip_records::find_name(name, &known)
            .map(|place| Self::Dimension(known[place].clone()));
        found.ok_or_else(|| {
            Error::Refused(format!("calls have no {name:.80?}; they have {}", known.join(", ")))
        })
    }

    pub(super) fn is_carrier(&self) -> bool {
        matches!(self, Self::Dimension(name) if name == "carrier")
    }

    pub(super) fn is_rolled_up(&self) -> bool {
        matches!(self, Self::Hour | Self::Weekday)
            || matches!(self, Self::Dimension(name) if DIMENSIONS[..ROLLED_UP].contains(&&**name))
    }

    pub(super) fn view<'a>(&'a self, asked: &Asked<'a>, source: &'a Source) -> Result<View<'a>> {
        let (columns, mut counts) = (source.columns, Ints::ZEROS);
        let (ints, texts) = match self {
            Self::Dimension(name) => columns.dimension(name)?,
            Self::Party(column) => (columns.ints(*column)?, columns.dimension(PARTIES)?.1),
            Self::Amount(sum, count, _) => {
                counts = columns.ints(*count)?;
                (columns.ints(*sum)?, Texts::BLANK)
            }
            Self::Flag(column) => (columns.ints(*column)?, Texts::BLANK),
            Self::Start | Self::Hour | Self::Weekday => (columns.ints(Int::Start)?, Texts::BLANK),
            Self::Id => (columns.ints(Int::Position)?, Texts::BLANK),
        };
        Ok(View { field: self, ints, counts, texts, zone: asked.question.zone, source })
    }
}

/// One field of one part.
pub(super) struct View<'a> {
    field: &'a Field,
    ints: Ints<'a>,
    counts: Ints<'a>,
    texts: Texts<'a>,
    zone: &'a Zone,
    source: &'a Source<'a>,
}

impl<'a> View<'a> {
    /// The field's integers, if they are stored as they are.
    pub(super) fn stored(&self) -> Option<Ints<'a>> {
        (!matches!(self.field, Field::Amount(..) | Field::Hour | Field::Weekday))
            .then_some(self.ints)
    }

    /// The field's integer in each of some rows.
    pub(super) fn gather(&self, rows: &[u32]) -> Vec<i64> {
        let mut values = self.ints.gather(rows);
        // No zone's hour begins within a quarter of one of UTC's.
        const QUARTER_MS: i64 = HOUR_MS / 4;
        let quarters = Intervals::in_utc(QUARTER_MS);
        match self.field {
            Field::Amount(..) => self.counts.each(rows, &mut values, |value, count| {
                *value = if count > 0 { *value } else { ABSENT }
            }),
            Field::Hour => quarters
                .replace(&mut values, |quarter| hour_of(self.zone, quarters.start_of(quarter))),
            Field::Weekday => quarters
                .replace(&mut values, |quarter| day_of(self.zone, quarters.start_of(quarter))),
            _ => {}
        }
        values
    }

    /// The text of one of the field's integers, which may be put in `scratch`.
    #[inline]
    pub(super) fn text<'s>(&'s self, value: i64, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]> {
        scratch.clear();
        match self.field {
            Field::Dimension(_) => return Ok(self.texts.get(value as usize)),
            Field::Party(_) if value <= 0 => {
                return Ok(self.texts.get(value.unsigned_abs() as usize));
            }
            Field::Party(_) => crate::Party::Number(value as u64).write_to(scratch),
            Field::Amount(..) if value == ABSENT => {}
            Field::Amount(.., places) => push_decimal(scratch, value, *places),
            Field::Flag(_) => return Ok(if value > 0 { b"true" } else { b"false" }),
            Field::Start => push_rfc3339(scratch, value),
            Field::Hour => push_decimal(scratch, value, 0),
            Field::Weekday => return Ok(WEEKDAYS[value as usize].as_bytes()),
            Field::Id => {
                return Ok(Call::read(self.source.part.image(value as usize)?)
                    .map_or("", |call| call.id)
                    .as_bytes());
            }
        }
        Ok(scratch)
    }
}
