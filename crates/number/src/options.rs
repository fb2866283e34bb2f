//! What a user declares about the numbers in a file.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Region, UnknownName};

/// How to read numbers. The default reads international numbers only.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The country whose national numbers and exit code are understood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<Region>,
    /// What bare digits are, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub numbers: Option<Numbers>,
    /// A tech prefix that may stand before a number, perhaps with `#` or `*` after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strip_prefix: Option<String>,
    /// Accept 7 to 15 digits, whatever lengths the country's plan has.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub any_length: bool,
    /// Renumberings to apply to whole numbers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub renumber: Vec<Renumbering>,
}

/// What digits with no `+` and no exit code are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Numbers {
    /// Numbers of the region. Numbers of other countries are rejected, however they are spelt.
    National,
    /// Numbers that begin with a country code.
    International,
}

impl FromStr for Numbers {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        match name.to_ascii_lowercase().as_str() {
            "national" => Ok(Self::National),
            "international" => Ok(Self::International),
            _ => Err(UnknownName { found: name.into(), expected: "national or international" }),
        }
    }
}

/// A change of spelling that is right for some data and wrong for other data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Renumbering {
    /// Puts the ninth digit before an eight-digit subscriber number that begins with 6 to 9.
    Brazil,
    /// Puts the mobile 9 before every area code that lacks it.
    Argentina,
}

impl Renumbering {
    /// Where a 9 goes into this national number, if the renumbering applies to it.
    pub(crate) fn place_of_nine(self, code: u16, national: &[u8]) -> Option<usize> {
        match (self, code, national) {
            (Self::Brazil, 55, [_, b'1'..=b'9', b'6'..=b'9', _, _, _, _, _, _, _]) => Some(2),
            (Self::Argentina, 54, [b'1'..=b'3', _, _, _, _, _, _, _, _, _]) => Some(0),
            _ => None,
        }
    }
}

impl FromStr for Renumbering {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        match name.to_ascii_lowercase().as_str() {
            "brazil" => Ok(Self::Brazil),
            "argentina" => Ok(Self::Argentina),
            _ => Err(UnknownName { found: name.into(), expected: "brazil or argentina" }),
        }
    }
}
