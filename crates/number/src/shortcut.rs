//! Recognises the commonest spellings in a few steps, and leaves all else to the full rules.
//!
//! Each shortcut asks the plan only enough to prove that the rules would change nothing, or drop
//! only a trunk prefix. The reader's tests hold the two paths to the same answers.

use crate::digits::{self, POWERS};
use crate::plan::{NORTH_AMERICA, Plan};
use crate::{MAX_DIGITS, Number, Numbers, Options, Region};

/// Shorter texts may be short codes or withheld callers, which take the full rules.
const SHORTEST: usize = 10;

/// The shortcuts that are safe under some options.
#[derive(Clone, Copy, Debug, Default)]
pub enum Shortcut {
    /// The options can change or refuse a plain number.
    Never,
    /// Bare digits are international.
    #[default]
    International,
    /// Ten bare digits are a North American number.
    NorthAmerica,
    /// Bare digits are dialled in this region.
    Region(&'static Plan),
}

impl Shortcut {
    pub fn new(options: &Options) -> Self {
        match (options.numbers, options.region.map(Region::plan)) {
            _ if !options.renumber.is_empty() => Self::Never,
            (None, Some(home)) if home.code == NORTH_AMERICA => Self::NorthAmerica,
            (None, Some(home)) => Self::Region(home),
            (None | Some(Numbers::International), None) => Self::International,
            (Some(_), _) => Self::Never,
        }
    }

    /// The number that ASCII `digits` are, if that is plain to see.
    #[inline]
    pub fn read(self, plus: bool, digits: &[u8]) -> Option<Number> {
        if !(SHORTEST..=MAX_DIGITS).contains(&digits.len()) {
            return None;
        }
        match (self, plus, digits) {
            (Self::Never, ..) => None,
            (Self::NorthAmerica, false, [b'2'..=b'9', ..]) if digits.len() == 10 => {
                Number::from_digits(POWERS[10] + digits::value(digits))
            }
            (Self::NorthAmerica, _, [b'1', b'2'..=b'9', ..]) if digits.len() == 11 => {
                Number::from_digits(digits::value(digits))
            }
            (_, true, _) | (Self::International, ..) => as_written(digits),
            (Self::Region(home), ..) => dialled(home, digits),
            (Self::NorthAmerica, ..) => None,
        }
    }
}

/// International digits with no trunk prefix after the country code.
#[inline]
fn as_written(digits: &[u8]) -> Option<Number> {
    let (plan, national) = Plan::split(digits)?;
    key(plan, national).filter(|_| !plan.has_trunk(national))
}

#[inline]
fn dialled(home: &Plan, digits: &[u8]) -> Option<Number> {
    if home.after_exit(digits).is_some() {
        return None;
    }
    match digits {
        // No country code begins with 0, so there is no international reading to weigh.
        [b'0', b'1'..=b'9', ..] => key(home.main(), home.after_plain_trunk(digits)?),
        _ => {
            let (plan, national) = Plan::split(digits)?;
            as_written(digits).filter(|_| plan.code == home.code && plan.is_valid(national))
        }
    }
}

#[inline]
fn key(plan: &Plan, national: &[u8]) -> Option<Number> {
    let value = digits::value(national);
    let number = Number::from_digits(u64::from(plan.code) * POWERS[national.len()] + value);
    number.filter(|_| plan.allows(national.len()) && value != 0)
}
