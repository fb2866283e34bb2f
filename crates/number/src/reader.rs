//! Decides which number some digits are. `docs/numbers.md` states the rules that this follows.

use crate::digits::{self, Digits, LONGEST, POWERS, are_digits};
use crate::plan::{NORTH_AMERICA, Plan};
use crate::shortcut::Shortcut;
use crate::spelling::Spelling;
use crate::unwrap::{self, LONGEST_ESCAPED, Unwrapped};
use crate::{MAX_DIGITS, NoNumber, Number, Numbers, Options, Prefix, Region};

/// Fewer digits than this, country code included, are a short code or an extension.
const MIN_DIGITS: usize = 7;

/// ANONYMOUS on a keypad, which some carriers send for a withheld caller.
const ANONYMOUS: &[u8] = b"266696687";

const MEXICO: u16 = 52;

/// Reads numbers and prefixes under one set of [`Options`]. It is cheap to make and to share.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    options: Options,
    home: Option<&'static Plan>,
    shortcut: Shortcut,
}

/// One way to understand some digits, before its length is judged.
#[derive(Clone, Copy)]
struct Reading<'a> {
    /// The main plan of the country code.
    plan: &'static Plan,
    national: &'a [u8],
    /// Whether the country code was written, so that no area code can have been left out.
    had_code: bool,
}

impl Reader {
    /// Makes a reader.
    pub fn new(options: &Options) -> Self {
        let home = options.region.map(Region::plan);
        let shortcut = Shortcut::new(options);
        let strip_prefix = options.strip_prefix.clone().filter(|prefix| !prefix.is_empty());
        Self { options: Options { strip_prefix, ..options.clone() }, home, shortcut }
    }

    /// The options that this reader follows.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Reads a whole number, in any spelling.
    #[inline]
    pub fn read(&self, text: &[u8]) -> Result<Number, NoNumber> {
        let (plus, digits) = text.strip_prefix(b"+").map_or((false, text), |rest| (true, rest));
        if self.options.strip_prefix.is_none() && digits.len() <= LONGEST && are_digits(digits) {
            return self.number(plus, digits);
        }
        self.spelt(text, |spelling| self.number(spelling.plus, &spelling.digits))
    }

    /// Reads a number that goes with `other`, such as its routing number. Bare digits are in its
    /// country if that makes a number of its length, and so no mere routing code.
    #[inline]
    pub fn read_beside(&self, other: Number, text: &[u8]) -> Result<Number, NoNumber> {
        let read = self.read(text);
        let is_there = read.is_ok_and(|number| number.country_code() == other.country_code());
        if is_there || text.is_empty() || !self.is_bare(text) {
            return read;
        }
        let code = other.country_code().map(|code| code.to_string()).unwrap_or_default();
        match self.spelt(text, |it| self.number(true, &[code.as_bytes(), &it.digits].concat())) {
            Ok(number) if number.len() == other.len() => Ok(number),
            _ => self.home.map_or(Err(NoNumber::NeedsRegion), |_| read),
        }
    }

    /// Reads the first digits of international numbers, after any `+` or exit code.
    pub fn read_prefix(&self, text: &[u8]) -> Result<Prefix, NoNumber> {
        self.spelt_prefix(text, |Spelling { digits, .. }| {
            international_start(self.after_prefix_exit(digits).unwrap_or(digits))
        })
    }

    fn spelt_prefix(
        &self,
        text: &[u8],
        read: impl Fn(&Spelling) -> Result<u64, NoNumber>,
    ) -> Result<Prefix, NoNumber> {
        // A prefix has no extension, so `6138,39` is a list, which must not pass for its first item.
        if text.contains(&b',') {
            return Err(NoNumber::NotDigits);
        }
        self.spelt(text, |spelling| Prefix::from_digits(read(spelling)?).ok_or(NoNumber::TooLong))
    }

    /// Reads the first digits of a number as someone in the region would write them: `0722` in
    /// Kenya is `+254722`. Digits that begin with the region's own code are international.
    pub fn read_start(&self, text: &[u8]) -> Result<Prefix, NoNumber> {
        let Some(home) = self.home.filter(|_| self.options.numbers != Some(Numbers::International))
        else {
            return self.read_prefix(text);
        };
        self.spelt_prefix(text, |Spelling { plus, digits, .. }| {
            let has_code = Plan::split(digits).is_some_and(|(plan, _)| plan.code == home.code);
            match home.after_exit(digits).or(digits.strip_prefix(b"00")) {
                Some(rest) => international_start(rest),
                None if *plus || has_code && self.options.numbers.is_none() => {
                    international_start(digits)
                }
                None => join(home.code, home.after_trunk(digits)),
            }
        })
    }

    /// Whether `text` has digits with no `+` or exit code to mark them as international.
    pub fn is_bare(&self, text: &[u8]) -> bool {
        let bare = |spelling: &Spelling| {
            let own_exit = self.home.and_then(|home| home.after_exit(&spelling.digits));
            Ok(!spelling.plus && own_exit.or(self.after_prefix_exit(&spelling.digits)).is_none())
        };
        self.spelt(text, bare).unwrap_or(false)
    }

    fn after_prefix_exit<'a>(&self, digits: &'a [u8]) -> Option<&'a [u8]> {
        let american = self.home.is_none_or(|home| home.code == NORTH_AMERICA);
        digits.strip_prefix(b"00").or(digits.strip_prefix(b"011").filter(|_| american))
    }

    /// Hands the digits of `text` to `read`: without the tech prefix if that works, or else with it.
    fn spelt<T>(
        &self,
        text: &[u8],
        read: impl Fn(&Spelling) -> Result<T, NoNumber>,
    ) -> Result<T, NoNumber> {
        let tech_prefix = self.options.strip_prefix.as_deref().map(str::as_bytes);
        if let (None, Some(spelling)) = (tech_prefix, Spelling::plain(text)) {
            return read(&spelling);
        }
        let mut room;
        let mut text = text;
        if text.contains(&b'%') {
            room = [0; LONGEST_ESCAPED];
            text = unwrap::decode(text, &mut room)?;
        }
        let Unwrapped { context, body } = unwrap::unwrap(text)?;
        let attempt = |body| read(&Spelling::new(&Unwrapped { context, body })?);
        match tech_prefix.and_then(|prefix| body.strip_prefix(prefix)) {
            Some([b'#' | b'*', rest @ ..]) => attempt(rest),
            Some(rest) => attempt(rest).or_else(|_| attempt(body)),
            None => attempt(body),
        }
    }

    #[inline]
    fn number(&self, plus: bool, digits: &[u8]) -> Result<Number, NoNumber> {
        self.shortcut.read(plus, digits).map_or_else(|| self.by_rules(plus, digits), Ok)
    }

    fn by_rules(&self, plus: bool, digits: &[u8]) -> Result<Number, NoNumber> {
        if digits == ANONYMOUS || digits.iter().all(|&digit| digit == b'0') {
            return Err(NoNumber::Withheld);
        }
        if plus && !digits.starts_with(b"0") {
            return self.international(digits);
        }
        let own_exit = self.home.and_then(|home| home.after_exit(digits));
        match (own_exit, digits.strip_prefix(b"00")) {
            (Some(rest), Some(other)) => {
                self.international(rest).or_else(|_| self.international(other))
            }
            (Some(rest), None) | (None, Some(rest)) => self.international(rest),
            (None, None) if plus => Err(NoNumber::UnknownCountry),
            (None, None) => self.bare(digits),
        }
    }

    #[inline]
    fn international(&self, digits: &[u8]) -> Result<Number, NoNumber> {
        let mut room = Digits::default();
        let unknown =
            if digits.len() < MIN_DIGITS { NoNumber::TooShort } else { NoNumber::UnknownCountry };
        self.accept(Reading::international(digits, &mut room).ok_or(unknown)?)
    }

    #[inline]
    fn bare(&self, digits: &[u8]) -> Result<Number, NoNumber> {
        let home = match (self.home, self.options.numbers) {
            (_, Some(Numbers::International)) => return self.international(digits),
            (Some(home), _) => home,
            (None, _) => {
                return self.international(digits).map_err(|reason| match reason {
                    NoNumber::UnknownCountry | NoNumber::WrongLength => NoNumber::NeedsRegion,
                    other => other,
                });
            }
        };
        let mut rooms = <[Digits; 3]>::default();
        let [first, second, third] = &mut rooms;
        let national = Reading::national(home, digits, first, second);
        let settled =
            self.options.numbers.is_some() || home.code == NORTH_AMERICA && digits.len() == 10;
        let foreign = if settled { None } else { Reading::international(digits, third) };
        let preferred = |foreign: &Reading<'_>| {
            (foreign.plan.code == home.code || !self.is_valid(national)) && self.is_valid(*foreign)
        };
        self.accept(foreign.filter(preferred).unwrap_or(national))
    }

    /// Whether a reading is valid as it stands, or will be once it is renumbered.
    fn is_valid(&self, reading: Reading<'_>) -> bool {
        let Reading { plan, national, .. } = reading;
        plan.is_valid(national) || self.renumber(reading).is_some_and(|new| plan.is_valid(&new))
    }

    #[inline]
    fn renumber(&self, Reading { plan, national, .. }: Reading<'_>) -> Option<Digits> {
        let place = self
            .options
            .renumber
            .iter()
            .find_map(|rule| rule.place_of_nine(plan.code, national))?;
        let mut new = Digits::default();
        [&national[..place], b"9", &national[place..]]
            .iter()
            .try_for_each(|part| new.extend(part))
            .ok()?;
        Some(new)
    }

    /// Judges a reading by its length and country.
    #[inline]
    fn accept(&self, reading: Reading<'_>) -> Result<Number, NoNumber> {
        let Reading { plan, had_code, .. } = reading;
        let renumbered = self.renumber(reading);
        let national = renumbered.as_deref().unwrap_or(reading.national);
        if plan.code_len() + national.len() < MIN_DIGITS {
            return Err(NoNumber::TooShort);
        }
        let digits = join(plan.code, national)?;
        if digits == u64::from(plan.code) * POWERS[national.len()] {
            return Err(NoNumber::Withheld);
        }
        // A region that shares its code can have a length that the main plan lacks.
        if !plan.allows(national.len()) && !plan.is_valid(national) {
            if plan.is_local(national.len()) && !had_code {
                return Err(NoNumber::LocalOnly);
            } else if !self.options.any_length {
                return Err(NoNumber::WrongLength);
            }
        }
        if self.options.numbers == Some(Numbers::National)
            && self.home.ok_or(NoNumber::NeedsRegion)?.code != plan.code
        {
            return Err(NoNumber::OtherCountry);
        }
        Number::from_digits(digits).ok_or(NoNumber::TooLong)
    }
}

impl<'a> Reading<'a> {
    /// Digits that begin with a country code.
    #[inline]
    fn international(digits: &'a [u8], room: &'a mut Digits) -> Option<Self> {
        let (plan, rest) = Plan::split(digits)?;
        Some(Self::after_code(plan, rest, room))
    }

    #[inline]
    fn after_code(plan: &'static Plan, rest: &'a [u8], room: &'a mut Digits) -> Self {
        let national = match rest {
            // Mobile numbers had a 1 after the country code until 2019, and switches still send it.
            [b'1', ten @ ..] if plan.code == MEXICO && ten.len() == 10 => ten,
            _ => plan.national(rest, room),
        };
        Self { plan, national, had_code: true }
    }

    /// Digits as they are dialled in the region of `home`.
    #[inline]
    fn national(
        home: &Plan,
        digits: &'a [u8],
        first: &'a mut Digits,
        second: &'a mut Digits,
    ) -> Self {
        let plan = home.main();
        match home.after_own_code(digits, first) {
            Some(rest) => Self::after_code(plan, rest, second),
            None => Self { plan, national: home.national(digits, second), had_code: false },
        }
    }
}

/// The first digits of an international number, which follow its `+` or exit code.
fn international_start(digits: &[u8]) -> Result<u64, NoNumber> {
    match digits {
        [] | [b'0', b'0', ..] => Err(NoNumber::UnknownCountry),
        [b'0', ..] => Err(NoNumber::NationalPrefix),
        [b'5', b'2', b'1', rest @ ..] => join(MEXICO, rest),
        _ => join(0, digits),
    }
}

/// The value of `code` followed by `digits`.
#[inline]
fn join(code: u16, digits: &[u8]) -> Result<u64, NoNumber> {
    if digits.len() > MAX_DIGITS {
        return Err(NoNumber::TooLong);
    }
    Ok(u64::from(code) * POWERS[digits.len()] + digits::value(digits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortcuts_agree_with_the_rules() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for region in Region::all().map(Some).chain([None]) {
            let own_code = region.map_or(String::new(), |region| region.country_code().to_string());
            for numbers in [None, None, None, Some(Numbers::National), Some(Numbers::International)]
            {
                let reader = Reader::new(&Options { region, numbers, ..Options::default() });
                for _ in 0..300 {
                    let mut digits = ["", "0", &own_code][random.usize(..3)].to_owned();
                    let length = random.usize(9..=15);
                    digits.extend((digits.len()..length).map(|_| random.digit(10)));
                    let plus = random.u8(..4) == 0;
                    if let Some(number) = reader.shortcut.read(plus, digits.as_bytes()) {
                        assert_eq!(
                            reader.by_rules(plus, digits.as_bytes()),
                            Ok(number),
                            "{region:?}"
                        );
                        taken += 1;
                    }
                }
            }
        }
        assert!(taken > 10_000, "only {taken} shortcuts were taken");
    }
}
