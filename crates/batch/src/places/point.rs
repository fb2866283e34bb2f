//! Points and distances.

use std::f64::consts::PI;
use std::str::FromStr;

const EARTH_RADIUS_METRES: f64 = h3o::EARTH_RADIUS_KM * 1000.0;
const UNITS: [(&str, f64); 4] = [("km", 1000.0), ("mi", 1609.344), ("ft", 0.3048), ("m", 1.0)];

/// A distance along the Earth.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Metres(pub f64);

impl Metres {
    /// The length of the straight line under it, on a sphere whose radius is 1.
    pub(super) fn chord(self) -> f64 {
        2.0 * ((self.0 / EARTH_RADIUS_METRES).min(PI) / 2.0).sin()
    }

    /// The most degrees of latitude that it can span.
    pub(super) fn degrees(self) -> f64 {
        (self.0 / EARTH_RADIUS_METRES).to_degrees()
    }
}

impl FromStr for Metres {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let in_unit = |(unit, metres): (&str, f64)| {
            Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * metres)
        };
        let metres = UNITS.into_iter().find_map(in_unit).filter(|it| it.is_finite() && *it >= 0.0);
        metres
            .map(Self)
            .ok_or("expected a distance with its unit, such as 200m, 1.5km, 500ft or 2mi")
    }
}

/// A place, in degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub(super) latitude: f64,
    pub(super) longitude: f64,
}

/// A place on a sphere whose radius is 1.
#[derive(Clone, Copy)]
pub(super) struct Vector(pub(super) [f64; 3]);

impl Point {
    /// The place, if there is one. Some feeds count longitudes eastwards up to 360.
    pub fn new(latitude: f64, longitude: f64) -> Option<Self> {
        (latitude.abs() <= 90.0 && (-180.0..=360.0).contains(&longitude))
            .then_some(Self { latitude, longitude })
    }

    pub(super) fn vector(self) -> Vector {
        let [(up, level), (east, ahead)] =
            [self.latitude, self.longitude].map(|it| it.to_radians().sin_cos());
        Vector([level * ahead, level * east, up])
    }
}

impl Vector {
    #[inline]
    pub(super) fn chord_squared(self, other: Self) -> f64 {
        self.0.iter().zip(other.0).map(|(ours, theirs)| (ours - theirs).powi(2)).sum()
    }

    pub(super) fn distance(self, other: Self) -> Metres {
        Metres(2.0 * EARTH_RADIUS_METRES * (self.chord_squared(other).sqrt() / 2.0).min(1.0).asin())
    }
}

impl FromStr for Point {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let point = |(lat, lon): (&str, &str)| {
            Self::new(lat.trim().parse().ok()?, lon.trim().parse().ok()?)
        };
        text.split_once(',')
            .and_then(point)
            .ok_or("expected a latitude and a longitude in degrees, such as 51.5,-0.12")
    }
}

/// Reads degrees, with a decimal point or comma, and perhaps a typeset minus or a degree sign.
#[inline]
pub(super) fn degrees(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text.trim_ascii()).ok()?;
    text.parse()
        .or_else(|_| text.trim_end_matches('°').replace(',', ".").replace('−', "-").parse())
        .ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn degrees_are_read_as_people_write_them() {
        for text in ["-0.125", " -0,125", "−0.125°"] {
            assert_eq!(super::degrees(text.as_bytes()), Some(-0.125), "{text}");
        }
    }
}
