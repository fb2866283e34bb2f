//! The keys: a whole number, and the first digits of one.
//!
//! No country code begins with 0, so an integer keeps both the digits and how many there are.

use std::fmt;
use std::num::NonZeroU64;

use crate::Region;
use crate::digits::POWERS;
use crate::plan::Plan;

/// The most digits that E.164 allows in a number, its country code included.
pub const MAX_DIGITS: usize = 15;

macro_rules! international_digits {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(NonZeroU64);

        impl $name {
            /// Takes 1 to 15 international digits as they are, with no other check.
            #[inline]
            pub fn from_digits(digits: u64) -> Option<Self> {
                NonZeroU64::new(digits).filter(|_| digits < POWERS[MAX_DIGITS]).map(Self)
            }

            /// The digits, country code first.
            #[inline]
            pub fn digits(self) -> u64 {
                self.0.get()
            }

            /// How many digits there are.
            #[inline]
            #[expect(clippy::len_without_is_empty, reason = "there is always a digit")]
            pub fn len(self) -> usize {
                self.0.ilog10() as usize + 1
            }

            /// The country calling code, if the digits begin with one.
            #[inline]
            pub fn country_code(self) -> Option<u16> {
                let first_three = self.digits() / POWERS[self.len().saturating_sub(3)];
                Plan::split(itoa::Buffer::new().format(first_three).as_bytes()).map(|(plan, _)| plan.code)
            }

            /// Appends `+` and the digits, as `Display` does.
            #[inline]
            pub fn write_to(self, out: &mut Vec<u8>) {
                out.push(b'+');
                out.extend_from_slice(itoa::Buffer::new().format(self.digits()).as_bytes());
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, "+{}", self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, formatter)
            }
        }
    };
}

international_digits! {
    /// A phone number, as its E.164 digits. It displays as `+12025550143`.
    Number
}

international_digits! {
    /// The first digits of international numbers. It displays as `+1202`.
    Prefix
}

impl Number {
    /// Whether libphonenumber knows the number's range. Reading never requires that.
    pub fn is_valid(self) -> bool {
        self.with_plan(Plan::is_valid).unwrap_or(false)
    }

    /// The region whose range holds the number, or else the main region of its country code.
    /// Global services, such as +800, have none.
    pub fn region(self) -> Option<Region> {
        self.with_plan(Plan::region_of)?
    }

    fn with_plan<T>(self, ask: impl FnOnce(&Plan, &[u8]) -> T) -> Option<T> {
        let mut buffer = itoa::Buffer::new();
        let (plan, national) = Plan::split(buffer.format(self.digits()).as_bytes())?;
        Some(ask(plan, national))
    }
}

impl Prefix {
    /// Whether `number` begins with these digits.
    #[inline]
    pub fn covers(self, number: Number) -> bool {
        let further = number.len().checked_sub(self.len());
        further.is_some_and(|further| number.digits() / POWERS[further] == self.digits())
    }
}
