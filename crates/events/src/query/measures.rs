//! What statistics can say of some calls, and how each follows from their sums.

use std::str::FromStr;

use numdip_rating::{Money, push_decimal};

use super::channels::Channels;
use super::groups::Sums;
use crate::columns::Int;

/// One column of statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measure {
    name: &'static str,
    formula: Formula,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Formula {
    Count(Int),
    /// One sum for each of another, in units of so many.
    Mean(Int, Int, u32),
    Minutes,
    /// An amount, and how many calls have one.
    Money(Int, Int),
    LeastChannels,
    MeanChannels,
    MostChannels,
}

impl Measure {
    /// Every measure.
    pub const ALL: [Self; 16] = {
        const fn of(name: &'static str, formula: Formula) -> Measure {
            Measure { name, formula }
        }
        [
            of("attempts", Formula::Count(Int::Attempts)),
            of("answered", Formula::Count(Int::Answered)),
            of("asr", Formula::Mean(Int::Answered, Int::Attempts, 1)),
            of("ner", Formula::Mean(Int::Effective, Int::Attempts, 1)),
            of("acd", Formula::Mean(Int::TalkMs, Int::Timed, 1000)),
            of("pdd", Formula::Mean(Int::PddMs, Int::Rang, 1000)),
            of("minutes", Formula::Minutes),
            of("cost", Formula::Money(Int::Cost, Int::Costed)),
            of("price", Formula::Money(Int::Price, Int::Priced)),
            of("margin", Formula::Money(Int::Margin, Int::Margined)),
            of("channels_min", Formula::LeastChannels),
            of("channels_avg", Formula::MeanChannels),
            of("channels_max", Formula::MostChannels),
            of("unrated", Formula::Count(Int::Unrated)),
            of("expired", Formula::Count(Int::Expired)),
            of("refused", Formula::Count(Int::Refused)),
        ]
    };

    /// Its column's name.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub(super) fn is_of_channels(self) -> bool {
        matches!(
            self.formula,
            Formula::LeastChannels | Formula::MeanChannels | Formula::MostChannels
        )
    }

    /// Money is text, so that no reader makes a float of it.
    pub(super) fn is_text(self) -> bool {
        matches!(self.formula, Formula::Money(..))
    }

    pub(super) fn needs(self, sum: Int) -> bool {
        match self.formula {
            Formula::Count(count) => sum == count,
            Formula::Mean(total, count, _) => sum == total || sum == count,
            Formula::Minutes => sum == Int::TalkMs,
            Formula::Money(total, count) => sum == total || sum == count || sum == Int::Timed,
            _ => false,
        }
    }

    /// Appends its value, if it has one.
    pub(super) fn write(self, sums: &Sums, channels: Option<Channels>, out: &mut Vec<u8>) {
        const PLACES: u32 = 6;
        let sum = |column: Int| sums[column as usize];
        let fraction = |value: f64| ((value * 1e6).round() as i64, PLACES);
        let value = match self.formula {
            Formula::Count(count) => Some((sum(count), 0)),
            Formula::Mean(total, count, unit) => (sum(count) > 0)
                .then(|| fraction(sum(total) as f64 / sum(count) as f64 / f64::from(unit))),
            Formula::Minutes => Some(fraction(sum(Int::TalkMs) as f64 / 60_000.0)),
            // Calls that have no rate are not free.
            Formula::Money(total, count) => {
                (sum(count) > 0 || sum(Int::Timed) == 0).then_some((sum(total), Money::PLACES))
            }
            Formula::LeastChannels => channels.map(|it| (it.least, 0)),
            Formula::MeanChannels => channels.map(|it| fraction(it.mean)),
            Formula::MostChannels => channels.map(|it| (it.most, 0)),
        };
        value.into_iter().for_each(|(units, places)| push_decimal(out, units, places));
    }
}

impl FromStr for Measure {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|it| it.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            format!(
                "there is no measure {name:.40?}; there are {}",
                Self::ALL.map(Self::name).join(", ")
            )
        })
    }
}
