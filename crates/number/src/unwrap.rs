//! Takes a number out of what switches and spreadsheets wrap around it.
//!
//! ```text
//! "Line 2" <sip:5550143;phone-context=+1202@pbx.example;user=phone>
//!               └ body ┘              └───┘ context
//! ```

use memchr::{memchr, memchr2, memrchr};

use crate::NoNumber;

/// The longest text in which `%XX` is decoded.
pub const LONGEST_ESCAPED: usize = 256;

/// A number's own text.
pub struct Unwrapped<'a> {
    /// The global prefix that a URI gives for a local number, or nothing.
    pub context: &'a [u8],
    /// The number, still with its punctuation and extension.
    pub body: &'a [u8],
}

/// Replaces each `%XX` with its byte.
pub fn decode<'a>(
    mut text: &[u8],
    room: &'a mut [u8; LONGEST_ESCAPED],
) -> Result<&'a [u8], NoNumber> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let mut length = 0;
    while let [first, rest @ ..] = text {
        let escape = match text {
            [b'%', high, low, rest @ ..] => {
                hex(high).zip(hex(low)).map(|(high, low)| ((high * 16 + low) as u8, rest))
            }
            _ => None,
        };
        (*room.get_mut(length).ok_or(NoNumber::NotDigits)?, text) =
            escape.unwrap_or((*first, rest));
        length += 1;
    }
    Ok(&room[..length])
}

/// Removes a formula's quotes, a display name, and a URI's scheme, host and parameters.
pub fn unwrap(text: &[u8]) -> Result<Unwrapped<'_>, NoNumber> {
    let text = text.trim_ascii();
    let text = text.strip_prefix(b"=\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(text);
    let user = user_part(address(text))?;
    let mut parts = user.split(|&byte| byte == b';');
    let body = parts.next().unwrap_or(user);
    let mut context: &[u8] = b"";
    for parameter in parts.map(<[u8]>::trim_ascii) {
        // A second number after a semicolon is no parameter, and must not be dropped as one.
        if parameter.first().is_some_and(|first| !first.is_ascii_alphabetic()) {
            return Err(NoNumber::NotDigits);
        }
        let global = after(parameter, b"phone-context=").filter(|value| value.starts_with(b"+"));
        context = global.filter(|_| !body.starts_with(b"+")).unwrap_or(context);
    }
    Ok(Unwrapped { context, body })
}

/// What was dialled, without any display name, scheme, host or parameters. It need be no number.
pub fn dialled(text: &[u8]) -> &[u8] {
    unwrap(text).map_or(text, |unwrapped| unwrapped.body)
}

/// What stands between the last angle brackets, or else everything.
fn address(text: &[u8]) -> &[u8] {
    let inside = memrchr(b'<', text).map(|open| &text[open + 1..]);
    inside.and_then(|inside| Some(inside[..memchr(b'>', inside)?].trim_ascii())).unwrap_or(text)
}

fn user_part(address: &[u8]) -> Result<&[u8], NoNumber> {
    let Some(uri) = after(address, b"sip:").or_else(|| after(address, b"sips:")) else {
        return Ok(after(address, b"tel:").unwrap_or(address));
    };
    match memchr(b'@', uri) {
        Some(at) => Ok(&uri[..at]),
        // With no user, dotted digits are a host's address.
        None if memchr2(b'.', b':', uri).is_some() => Err(NoNumber::NotDigits),
        None => Ok(uri),
    }
}

/// What follows `start`, in any letter case.
pub fn after<'a>(text: &'a [u8], start: &[u8]) -> Option<&'a [u8]> {
    let (head, rest) = text.split_at_checked(start.len())?;
    head.eq_ignore_ascii_case(start).then_some(rest)
}
