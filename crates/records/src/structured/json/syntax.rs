//! JSON's grammar, over bytes. Nothing is built: each function takes the offset at which something
//! starts and gives the offset after it.
//!
//! We scan JSON ourselves because cells must keep their exact text and place, which serde_json
//! only gives by parsing twice. A property test holds this scanner to serde_json.

use crate::limits::MAX_DEPTH;
use crate::simd;

/// Where the text stops being JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Broken {
    pub at: usize,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Why {
    #[error("expected a value")]
    Value,
    #[error("expected a field's name in quotes")]
    Name,
    #[error("expected a colon")]
    Colon,
    #[error("expected a comma or a closing bracket")]
    Comma,
    #[error("expected a digit")]
    Digit,
    #[error("expected a closing quote")]
    Quote,
    #[error("expected the end of the line")]
    LineEnd,
    #[error("unknown escape")]
    Escape,
    #[error("nested deeper than the limit of {MAX_DEPTH}")]
    Deep,
}

pub(crate) type Scanned<T = usize> = Result<T, Broken>;

/// What a scan has passed that has other spellings.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seen {
    pub space: bool,
    pub escape: bool,
}

#[cold]
fn broken<T>(at: usize, why: Why) -> Scanned<T> {
    Err(Broken { at, why })
}

/// The byte at `at`. Past the end it is NUL, which is valid nowhere.
#[inline(always)]
pub(crate) fn peek(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

#[inline(always)]
pub(crate) fn skip_space(text: &[u8], mut at: usize, seen: &mut Seen) -> usize {
    while peek(text, at) <= b' ' && matches!(peek(text, at), b' ' | b'\n' | b'\r' | b'\t') {
        seen.space = true;
        at += 1;
    }
    at
}

/// The first quote, backslash or control character from `at` on.
#[inline(always)]
fn next_special(text: &[u8], mut at: usize) -> usize {
    while let Some(window) = text.get(at..).and_then(<[u8]>::first_chunk) {
        match simd::string_breaks(window) {
            0 => at += window.len(),
            found => return at + found.trailing_zeros() as usize,
        }
    }
    while !matches!(peek(text, at), b'"' | b'\\' | ..b' ') {
        at += 1;
    }
    at
}

/// Scans the string whose opening quote is at `at`.
#[inline(always)]
pub(crate) fn string(text: &[u8], at: usize, seen: &mut Seen) -> Scanned {
    let special = next_special(text, at + 1);
    if peek(text, special) == b'"' {
        return Ok(special + 1);
    }
    seen.escape = true;
    escaped_string(text, special)
}

fn escaped_string(text: &[u8], mut at: usize) -> Scanned {
    loop {
        let length = match (peek(text, at), peek(text, at + 1)) {
            (b'"', _) => return Ok(at + 1),
            (b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => 2,
            (b'\\', b'u') if code_unit(text, at).is_some() => 6,
            (b'\\', _) => return broken(at, Why::Escape),
            _ => return broken(at, Why::Quote),
        };
        at = next_special(text, at + length);
    }
}

/// The value of the `\uXXXX` at `at`.
fn code_unit(text: &[u8], at: usize) -> Option<u16> {
    let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
    digits
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Appends what stands between a scanned string's quotes. Half a surrogate pair becomes U+FFFD.
pub(crate) fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        let units = [at, at + 6].into_iter().map_while(|at| code_unit(text, at));
        let (character, length) = match (char::decode_utf16(units).next(), peek(text, at + 1)) {
            (Some(Ok(character)), _) => (character, 6 * character.len_utf16()),
            (Some(Err(_)), _) => (char::REPLACEMENT_CHARACTER, 6),
            (None, b'b') => ('\x08', 2),
            (None, b'f') => ('\x0c', 2),
            (None, b'n') => ('\n', 2),
            (None, b'r') => ('\r', 2),
            (None, b't') => ('\t', 2),
            (None, itself) => (char::from(itself), 2),
        };
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = text.get(at + length..).unwrap_or_default();
    }
    out.extend_from_slice(text);
}

#[inline(always)]
fn digits(text: &[u8], start: usize) -> Scanned {
    let mut at = start;
    while peek(text, at).is_ascii_digit() {
        at += 1;
    }
    if at == start { broken(at, Why::Digit) } else { Ok(at) }
}

#[inline(always)]
fn number(text: &[u8], mut at: usize) -> Scanned {
    at += usize::from(peek(text, at) == b'-');
    at = if peek(text, at) == b'0' { at + 1 } else { digits(text, at)? };
    if peek(text, at) == b'.' {
        at = digits(text, at + 1)?;
    }
    if peek(text, at) | 0x20 == b'e' {
        at = digits(text, at + 1 + usize::from(matches!(peek(text, at + 1), b'+' | b'-')))?;
    }
    Ok(at)
}

/// Scans a value that is neither an object nor an array.
#[inline(always)]
pub(crate) fn scalar(text: &[u8], at: usize, seen: &mut Seen) -> Scanned {
    match text.get(at..).unwrap_or_default() {
        [b'"', ..] => string(text, at, seen),
        [b'-' | b'0'..=b'9', ..] => number(text, at),
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Ok(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
        _ => broken(at, Why::Value),
    }
}

/// Scans a field's name and colon. Gives the offset after the name, and that of the value.
#[inline(always)]
pub(crate) fn name(text: &[u8], at: usize, seen: &mut Seen) -> Scanned<(usize, usize)> {
    if peek(text, at) != b'"' {
        return broken(at, Why::Name);
    }
    let end = string(text, at, seen)?;
    let colon = if peek(text, end) == b':' { end } else { skip_space(text, end, seen) };
    if peek(text, colon) != b':' {
        return broken(colon, Why::Colon);
    }
    Ok((end, skip_space(text, colon + 1, seen)))
}

/// Scans the object or array that opens at `at`, inside `depth` others. `item` scans each field or
/// item, from the offset that it is given.
#[inline(always)]
pub(crate) fn container(
    text: &[u8],
    at: usize,
    depth: usize,
    seen: &mut Seen,
    mut item: impl FnMut(usize, &mut Seen) -> Scanned,
) -> Scanned {
    if depth >= MAX_DEPTH {
        return broken(at, Why::Deep);
    }
    // In ASCII, each closing bracket is two after its opening one.
    let close = peek(text, at) + 2;
    let mut at = skip_space(text, at + 1, seen);
    if peek(text, at) == close {
        return Ok(at + 1);
    }
    loop {
        at = item(at, seen)?;
        if peek(text, at) != b',' {
            at = skip_space(text, at, seen);
            match peek(text, at) {
                b',' => {}
                byte if byte == close => return Ok(at + 1),
                _ => return broken(at, Why::Comma),
            }
        }
        at = skip_space(text, at + 1, seen);
    }
}

/// Scans any value that lies inside `depth` objects and arrays.
#[inline(always)]
pub(crate) fn value(text: &[u8], at: usize, depth: usize, seen: &mut Seen) -> Scanned {
    match peek(text, at) {
        b'{' => object(text, at, depth, seen),
        b'[' => array(text, at, depth, seen),
        _ => scalar(text, at, seen),
    }
}

fn object(text: &[u8], at: usize, depth: usize, seen: &mut Seen) -> Scanned {
    container(text, at, depth, seen, |at, seen| {
        value(text, name(text, at, seen)?.1, depth + 1, seen)
    })
}

fn array(text: &[u8], at: usize, depth: usize, seen: &mut Seen) -> Scanned {
    container(text, at, depth, seen, |at, seen| value(text, at, depth + 1, seen))
}

/// Appends a scanned value without the spaces between its tokens.
pub(crate) fn compact(text: &[u8], out: &mut Vec<u8>) {
    let (mut run, mut at) = (0, 0);
    while at < text.len() {
        match text[at] {
            b'"' => at = string(text, at, &mut Seen::default()).unwrap_or(text.len()),
            ..=b' ' => {
                out.extend_from_slice(&text[run..at]);
                at = skip_space(text, at + 1, &mut Seen::default());
                run = at;
            }
            _ => at += 1,
        }
    }
    out.extend_from_slice(&text[run..]);
}

/// Whether the scanned name `quoted` is `wanted`, in any ASCII case.
pub(crate) fn is_name(quoted: &[u8], wanted: &str) -> bool {
    let inner = &quoted[1..quoted.len() - 1];
    if inner.len() <= wanted.len() || !inner.contains(&b'\\') {
        return inner.eq_ignore_ascii_case(wanted.as_bytes());
    }
    let mut plain = Vec::new();
    unescape(inner, &mut plain);
    plain.eq_ignore_ascii_case(wanted.as_bytes())
}
