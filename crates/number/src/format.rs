//! The forms in which switches want numbers.

use serde::Deserialize;

use crate::Number;

/// How numbers are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// `+12025550143`.
    #[default]
    E164,
    /// `12025550143`.
    #[serde(alias = "11")]
    Digits,
    /// `2025550143`. A number of another country keeps its `+`.
    #[serde(alias = "10")]
    National,
}

impl Format {
    /// Appends a number. `home_code` is the country code that national numbers lack.
    pub fn write(self, number: Number, home_code: Option<u16>, out: &mut Vec<u8>) {
        let start = out.len();
        number.write_to(out);
        let dropped = match (self, home_code) {
            (Self::Digits, _) => 1,
            (Self::National, Some(home)) if number.country_code() == Some(home) => {
                2 + home.ilog10() as usize
            }
            _ => 0,
        };
        out.drain(start..start + dropped);
    }
}
