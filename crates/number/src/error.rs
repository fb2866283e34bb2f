//! Why a text is no number, and why an option's value is not understood.

/// Why a text is no number. The message reads on from the text: `"911" is too short…`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum NoNumber {
    /// Nothing but spaces and punctuation.
    #[error("is empty")]
    Empty,
    /// Letters or symbols that no spelling of a number has.
    #[error("is not a phone number")]
    NotDigits,
    /// `anonymous` and its like, `266696687`, or all zeros.
    #[error("is a withheld number")]
    Withheld,
    /// A short code, a feature code, an extension, or anything else under seven digits.
    #[error("is too short for a phone number")]
    TooShort,
    /// More than the 15 digits of E.164.
    #[error("has more than 15 digits")]
    TooLong,
    /// A number that can be dialled only within its own area.
    #[error("is a local number, with no area code")]
    LocalOnly,
    /// A length that the country's numbering plan does not have.
    #[error("has the wrong length for its country; --any-length accepts it")]
    WrongLength,
    /// International digits that begin with no country's code.
    #[error("does not begin with a country code")]
    UnknownCountry,
    /// A national number, with no region to read it in.
    #[error("is a national number; say which country with --region")]
    NeedsRegion,
    /// A foreign number, where all were declared national.
    #[error("belongs to another country, which --numbers national rules out")]
    OtherCountry,
    /// A prefix that begins with a trunk zero.
    #[error(
        "is a national prefix; put the country code in place of its 0, as in --key '44{{COLUMN}}'"
    )]
    NationalPrefix,
    /// A rounded number, such as `4.42079E+11`.
    #[error("lost digits in a spreadsheet; export it again with the column formatted as text")]
    Destroyed,
}

/// A name that is none of an option's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{found:?} is not {expected}")]
pub struct UnknownName {
    pub(crate) found: String,
    pub(crate) expected: &'static str,
}
