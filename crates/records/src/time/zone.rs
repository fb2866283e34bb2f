//! The zone in which times without an offset are read.

use std::fmt;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};

/// A zone by name (`America/Chicago`) or by offset (`+05:30`). The default is UTC.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    name: String,
    rules: Rules,
}

#[derive(Clone, Debug)]
enum Rules {
    Fixed { offset_s: i32 },
    Named(TimeZone),
}

impl Zone {
    /// What the zone's clocks show at a time, as milliseconds since they showed the start of 1970.
    pub fn local_ms(&self, time_ms: i64) -> i64 {
        let offset_s = match &self.rules {
            Rules::Fixed { offset_s } => *offset_s,
            Rules::Named(zone) => jiff::Timestamp::from_millisecond(time_ms)
                .map_or(0, |time| zone.to_offset(time).seconds()),
        };
        time_ms + i64::from(offset_s) * 1000
    }

    /// The first time at which the zone's clocks show `local_ms` or, if they skip that, would have.
    pub fn time_ms(&self, local_ms: i64) -> i64 {
        let local =
            jiff::Timestamp::from_millisecond(local_ms).map(|it| Offset::UTC.to_datetime(it));
        local_ms - local.map_or(0, |local| i64::from(self.offset_s(local)) * 1000)
    }

    /// Seconds ahead of UTC. Where clocks change, and so skip or repeat `local`, it is read by the
    /// offset from before the change, as RFC 5545 does.
    #[inline]
    pub(super) fn offset_s(&self, local: DateTime) -> i32 {
        match &self.rules {
            Rules::Fixed { offset_s } => *offset_s,
            Rules::Named(zone) => offsets_around(zone, local)[0].seconds(),
        }
    }

    /// Seconds ahead of UTC, if `abbreviation` is what this zone calls its time at `local`.
    pub(super) fn offset_s_named(&self, local: DateTime, abbreviation: &[u8]) -> Option<i32> {
        let Rules::Named(zone) = &self.rules else { return None };
        let is_meant = |offset: &Offset| {
            offset.to_timestamp(local).is_ok_and(|time| {
                let info = zone.to_offset_info(time);
                info.abbreviation().as_bytes().eq_ignore_ascii_case(abbreviation)
            })
        };
        offsets_around(zone, local).into_iter().find(is_meant).map(Offset::seconds)
    }
}

#[inline]
fn offsets_around(zone: &TimeZone, local: DateTime) -> [Offset; 2] {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => [offset; 2],
        AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => {
            [before, after]
        }
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self { name: "UTC".to_owned(), rules: Rules::Fixed { offset_s: 0 } }
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Zone {}

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let rules = match super::spelling::offset_s(name.as_bytes()) {
            Some(offset_s) => Rules::Fixed { offset_s },
            None => Rules::Named(TimeZone::get(name).map_err(|_| {
                format!(
                    "no time zone is called {name:?} on this machine; \
                     give a name such as America/Chicago, or an offset such as +05:30"
                )
            })?),
        };
        Ok(Self { name: name.to_owned(), rules })
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
