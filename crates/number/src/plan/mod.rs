//! Each country's numbering plan, and libphonenumber's way of reading digits in it.
//!
//! The data comes from `examples/compile_plans`. Nothing here is written for one country.

mod diagram;
#[rustfmt::skip]
mod generated;

use std::ops::Range;

use diagram::Diagram;
pub use generated::PLANS;
use generated::REWRITES;

use crate::Region;
use crate::digits::{self, Digits};

/// The country code of the North American Numbering Plan.
pub const NORTH_AMERICA: u16 = 1;

/// The numbering plan of a region or of a global service.
#[derive(Debug)]
pub struct Plan {
    /// The ISO code of the region.
    pub name: Option<[u8; 2]>,
    /// The country calling code.
    pub code: u16,
    /// Bit `n` is set if a national number can have `n` digits.
    lengths: u32,
    /// Likewise for numbers dialled without their area code.
    local_lengths: u32,
    /// How many digits the exit code takes.
    exit: Diagram,
    /// One more than the index of the [`Rewrite`] that removes the trunk prefix.
    trunk: Diagram,
    /// Whether digits have the general shape of a national number.
    shape: Diagram,
    /// Which plan of this code claims a national number, as `(index + 1) * 2 + valid`.
    owner: Diagram,
}

/// Turns dialled digits into `insert`, then those at `kept`, then all from `rest` on.
pub struct Rewrite {
    insert: &'static [u8],
    kept: Range<usize>,
    rest: usize,
}

/// The index of the main plan for each three digits that a number can begin with.
static MAIN_PLANS: [u8; 1000] = {
    assert!(PLANS.len() <= u8::MAX as usize, "u8::MAX must stay free to mean no plan");
    let mut table = [u8::MAX; 1000];
    let mut index = PLANS.len();
    while index > 0 {
        index -= 1;
        let span = digits::POWERS[3 - PLANS[index].code_len()] as usize;
        let mut offset = 0;
        while offset < span {
            table[PLANS[index].code as usize * span + offset] = index as u8;
            offset += 1;
        }
    }
    table
};

impl Plan {
    /// Splits international digits into the main plan of their country code, and the rest.
    #[inline]
    pub fn split(digits: &[u8]) -> Option<(&'static Self, &[u8])> {
        let digit = |place| digits.get(place).map_or(0, |digit: &u8| usize::from(digit - b'0'));
        let plan = PLANS.get(usize::from(MAIN_PLANS[digit(0) * 100 + digit(1) * 10 + digit(2)]))?;
        Some((plan, digits.get(plan.code_len()..)?))
    }

    /// The plan that speaks for this one's country code: that of `US` for `CA`.
    #[inline]
    pub fn main(&self) -> &'static Self {
        &PLANS[self.main_index()]
    }

    #[inline]
    fn main_index(&self) -> usize {
        let first_three = u64::from(self.code) * digits::POWERS[3 - self.code_len()];
        usize::from(MAIN_PLANS[first_three as usize])
    }

    /// How many digits the country code has.
    #[inline]
    pub const fn code_len(&self) -> usize {
        1 + (self.code >= 10) as usize + (self.code >= 100) as usize
    }

    /// Whether national numbers can have this many digits.
    #[inline]
    pub fn allows(&self, length: usize) -> bool {
        (self.lengths & !self.local_lengths) >> length & 1 == 1
    }

    /// Whether this many digits make a number without its area code.
    pub fn is_local(&self, length: usize) -> bool {
        self.local_lengths >> length & 1 == 1
    }

    /// Whether no national number has as many digits as this.
    #[inline]
    fn exceeds(&self, length: usize) -> bool {
        self.lengths >> length == 0
    }

    /// Whether a national number lies in a known range of this country code.
    #[inline]
    pub fn is_valid(&self, national: &[u8]) -> bool {
        self.owner.label(national) & 1 == 1
    }

    /// The region that claims a national number, or else the main one.
    pub fn region_of(&self, national: &[u8]) -> Option<Region> {
        let owner = (self.owner.label(national) / 2).checked_sub(1);
        Region::of_plan(owner.unwrap_or_else(|| self.main_index()))
    }

    /// What follows this region's exit code, if the digits begin with one.
    #[inline]
    pub fn after_exit<'a>(&self, digits: &'a [u8]) -> Option<&'a [u8]> {
        let length = self.exit.label(digits);
        (length > 0).then(|| &digits[length..]).filter(|rest| !rest.starts_with(b"0"))
    }

    /// What follows the country code, if digits dialled in this region begin with it and
    /// cannot be a national number as they stand.
    #[inline]
    pub fn after_own_code<'a>(&self, digits: &'a [u8], room: &'a mut Digits) -> Option<&'a [u8]> {
        let (_, rest) = Self::split(digits).filter(|(plan, _)| plan.code == self.code)?;
        let rest = self.strip_trunk(rest, room).unwrap_or(rest);
        let fits_better = !self.has_shape(digits) && self.has_shape(rest);
        (fits_better || self.exceeds(digits.len())).then_some(rest)
    }

    /// The national number in dialled digits: they lose a trunk prefix and a carrier code,
    /// unless that leaves too few.
    #[inline]
    pub fn national<'a>(&self, digits: &'a [u8], room: &'a mut Digits) -> &'a [u8] {
        let enough = |rest: &&[u8]| self.allows(rest.len()) || self.exceeds(rest.len());
        self.strip_trunk(digits, room).filter(enough).unwrap_or(digits)
    }

    /// Whether digits begin with what could be a trunk prefix.
    #[inline]
    pub fn has_trunk(&self, digits: &[u8]) -> bool {
        self.trunk.label(digits) != 0
    }

    /// What follows any trunk prefix in the first digits of a number.
    pub fn after_trunk<'a>(&self, digits: &'a [u8]) -> &'a [u8] {
        let rewrite = self.trunk.label(digits).checked_sub(1).map(|index| &REWRITES[index]);
        rewrite.filter(|it| it.kept.is_empty()).map_or(digits, |it| &digits[it.rest..])
    }

    /// What follows the trunk prefix, if it is beyond doubt and only has to be dropped.
    #[inline]
    pub fn after_plain_trunk<'a>(&self, digits: &'a [u8]) -> Option<&'a [u8]> {
        let rewrite = &REWRITES[self.trunk.label(digits).checked_sub(1)?];
        let rest = &digits[rewrite.rest..];
        (rewrite.kept.is_empty() && self.allows(rest.len()) && !self.has_shape(digits))
            .then_some(rest)
    }

    #[inline]
    fn strip_trunk<'a>(&self, digits: &'a [u8], room: &'a mut Digits) -> Option<&'a [u8]> {
        let rewrite = &REWRITES[self.trunk.label(digits).checked_sub(1)?];
        let mut rest = &digits[rewrite.rest..];
        if !rewrite.kept.is_empty() {
            for part in [rewrite.insert, &digits[rewrite.kept.clone()], rest] {
                room.extend(part).ok()?;
            }
            rest = room;
        }
        // Russia's 800 numbers, for one, begin with the trunk digit and must keep it.
        (!self.has_shape(digits) || self.has_shape(rest)).then_some(rest)
    }

    #[inline]
    fn has_shape(&self, national: &[u8]) -> bool {
        self.shape.label(national) != 0
    }
}
