//! Turns a field's bytes into its text.

use std::ops::Range;

use memchr::memchr;

use super::record::is_padding;
use super::{Dialect, Escape};
use crate::rows::{Rows, Slot};

/// The bytes between a field's quotes, if it is quoted.
#[inline(always)]
fn inside_quotes(dialect: &Dialect, bytes: &[u8], field: Range<usize>) -> Option<Range<usize>> {
    match &bytes[field.clone()] {
        _ if !dialect.quotes => None,
        [b'"', .., b'"'] => Some(field.start + 1..field.end - 1),
        text @ [b'"' | b' ', ..] => inside_padded_quotes(dialect, text)
            .map(|text| field.start + text.start..field.start + text.end),
        _ => None,
    }
}

#[cold]
fn inside_padded_quotes(dialect: &Dialect, field: &[u8]) -> Option<Range<usize>> {
    let open = field.iter().position(|&byte| byte != b' ')?;
    let close = field.iter().rposition(|&byte| !is_padding(dialect, byte))?;
    (open < close && field[open] == b'"' && field[close] == b'"').then_some(open + 1..close)
}

/// Adds a field to the open row. Unless `escaped`, it is known to hold no escape or doubled quote.
#[inline(always)]
pub(super) fn add(
    dialect: &Dialect,
    bytes: &[u8],
    mut field: Range<usize>,
    escaped: bool,
    column: usize,
    rows: &mut Rows,
) {
    if dialect.spaced {
        let follows_delimiter = bytes[..field.start].last() == Some(&dialect.delimiter);
        field.start += usize::from(follows_delimiter && bytes[field.clone()].starts_with(b" "));
    }
    let (text, flags) = inside_quotes(dialect, bytes, field.clone())
        .map_or((field, 0), |text| (text, Slot::QUOTED));
    if escaped {
        add_escaped(dialect, bytes, text, flags, column, rows);
    } else {
        rows.point(column, text, flags);
    }
}

fn add_escaped(
    dialect: &Dialect,
    bytes: &[u8],
    text: Range<usize>,
    flags: u16,
    column: usize,
    rows: &mut Rows,
) {
    let quoted = flags == Slot::QUOTED;
    let special = if quoted { Some(b'"') } else { dialect.escape_byte() };
    if special.is_none_or(|special| memchr(special, &bytes[text.clone()]).is_none()) {
        return rows.point(column, text, flags);
    }
    let field = text.start - usize::from(quoted)..text.end + usize::from(quoted);
    rows.copy(column, Some(field), flags, |out| unescape(dialect, &bytes[text], quoted, out));
}

/// A field's text.
pub(super) fn text(dialect: &Dialect, field: &[u8]) -> Vec<u8> {
    let inside = inside_quotes(dialect, field, 0..field.len());
    let mut out = Vec::new();
    unescape(
        dialect,
        inside.clone().map_or(field, |inside| &field[inside]),
        inside.is_some(),
        &mut out,
    );
    out
}

/// A field's bytes without its quotes and outer spaces. Escapes are left as they are.
pub(super) fn trimmed<'a>(dialect: &Dialect, bytes: &'a [u8], field: Range<usize>) -> &'a [u8] {
    bytes[inside_quotes(dialect, bytes, field.clone()).unwrap_or(field)].trim_ascii()
}

/// Only the delimiter's own code is an escape, since `%23` and the like are part of SIP users.
fn unescape(dialect: &Dialect, mut text: &[u8], quoted: bool, out: &mut Vec<u8>) {
    let is_code = |high: u8, low: u8| {
        let digit = |byte: u8| char::from(byte).to_digit(16);
        digit(high)
            .zip(digit(low))
            .is_some_and(|(high, low)| high * 16 + low == u32::from(dialect.delimiter))
    };
    let escape = if quoted { Escape::None } else { dialect.escape };
    out.reserve(text.len());
    loop {
        let (byte, rest) = match (escape, text) {
            (_, []) => return,
            (_, [b'"', b'"', rest @ ..]) if quoted => (b'"', rest),
            (Escape::Backslash, [b'\\', byte, rest @ ..])
                if *byte == b'\\' || *byte == dialect.delimiter =>
            {
                (*byte, rest)
            }
            (Escape::Percent, [b'%', high, low, rest @ ..])
            | (Escape::Hex, [b'\\', b'x', high, low, rest @ ..])
                if is_code(*high, *low) =>
            {
                (dialect.delimiter, rest)
            }
            (_, [byte, rest @ ..]) => (*byte, rest),
        };
        out.push(byte);
        text = rest;
    }
}
