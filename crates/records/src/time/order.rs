//! Whether a column puts the day or the month first.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Reading;

/// The order of day and month in a date such as `3/4/25`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "dmy" => Ok(Self::Dmy),
            "mdy" => Ok(Self::Mdy),
            _ => Err("expected dmy or mdy"),
        }
    }
}

impl fmt::Display for DateOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dmy => "dmy",
            Self::Mdy => "mdy",
        })
    }
}

/// A column whose own values do not settle its order.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OrderError {
    /// No value decides.
    #[error(
        "{0:?} could be day first or month first, and no other date in its column tells; \
         say which with --date-order dmy or mdy"
    )]
    Undecided(String),
    /// Values decide both ways.
    #[error(
        "{dmy:?} has the day first but {mdy:?} the month, so {ambiguous:?} could be either; \
         say which with --date-order dmy or mdy"
    )]
    Mixed {
        /// A value that has the day first.
        dmy: String,
        /// A value that has the month first.
        mdy: String,
        /// A value that needs the answer.
        ambiguous: String,
    },
}

/// What a column's values say about its order, with one example of each kind. Each worker keeps
/// its own, and they are merged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderTally {
    dmy: Option<String>,
    mdy: Option<String>,
    ambiguous: Option<String>,
}

impl OrderTally {
    /// Notes that `text` was read as `reading`.
    #[inline]
    pub fn note(&mut self, text: &[u8], reading: Reading) {
        let example = match reading {
            Reading::Certain(_) => return,
            Reading::Deciding(DateOrder::Dmy, _) => &mut self.dmy,
            Reading::Deciding(DateOrder::Mdy, _) => &mut self.mdy,
            Reading::Ambiguous { .. } => &mut self.ambiguous,
        };
        example.get_or_insert_with(|| String::from_utf8_lossy(text.trim_ascii()).into_owned());
    }

    /// Adds what another part of the column says.
    pub fn merge(&mut self, other: Self) {
        self.dmy = self.dmy.take().or(other.dmy);
        self.mdy = self.mdy.take().or(other.mdy);
        self.ambiguous = self.ambiguous.take().or(other.ambiguous);
    }

    /// The order, if the deciding values so far agree on one.
    pub fn order(&self) -> Option<DateOrder> {
        match (&self.dmy, &self.mdy) {
            (Some(_), None) => Some(DateOrder::Dmy),
            (None, Some(_)) => Some(DateOrder::Mdy),
            _ => None,
        }
    }

    /// The order to give [`Reading::resolve`], which then succeeds for every value noted.
    pub fn settle(&self) -> Result<Option<DateOrder>, OrderError> {
        match self.clone() {
            Self { ambiguous: Some(ambiguous), dmy: None, mdy: None } => {
                Err(OrderError::Undecided(ambiguous))
            }
            Self { ambiguous: Some(ambiguous), dmy: Some(dmy), mdy: Some(mdy) } => {
                Err(OrderError::Mixed { dmy, mdy, ambiguous })
            }
            _ => Ok(self.order()),
        }
    }
}
