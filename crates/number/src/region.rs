//! Countries and territories, by their ISO 3166 codes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::UnknownName;
use crate::plan::{PLANS, Plan};

/// A country or territory with a numbering plan, such as `US` or `KE`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Region {
    name: [u8; 2],
    plan: u16,
}

impl Region {
    /// The region of the plan at this index, unless the plan is a global service.
    pub(crate) fn of_plan(index: usize) -> Option<Self> {
        Some(Self { name: PLANS[index].name?, plan: index as u16 })
    }

    pub(crate) fn plan(self) -> &'static Plan {
        &PLANS[usize::from(self.plan)]
    }

    /// Every region, in the order of their country codes.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..PLANS.len()).filter_map(Self::of_plan)
    }

    /// The two capitals of its code.
    pub fn name(self) -> &'static str {
        self.plan().name.as_ref().and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
    }

    /// The country calling code: 44 for `GB`.
    pub fn country_code(self) -> u16 {
        self.plan().code
    }
}

impl FromStr for Region {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let found = Self::all().find(|region| region.name.eq_ignore_ascii_case(name.as_bytes()));
        found.ok_or_else(|| UnknownName {
            found: name.into(),
            expected: "a region; give a two-letter ISO country code, such as US, GB or KE",
        })
    }
}

impl TryFrom<String> for Region {
    type Error = UnknownName;

    fn try_from(name: String) -> Result<Self, UnknownName> {
        name.parse()
    }
}

impl From<Region> for String {
    fn from(region: Region) -> Self {
        region.name().into()
    }
}

impl fmt::Display for Region {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&String::from(*self))
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
