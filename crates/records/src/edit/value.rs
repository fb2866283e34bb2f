//! Spells a new value as its file's format needs it.

use std::borrow::Cow;
use std::io::Write;

use crate::write::push_quoted;
use crate::{Align, Dialect, Escape, Padding, Problem};

#[inline(always)]
pub(super) fn push_delimited(
    out: &mut Vec<u8>,
    dialect: &Dialect,
    value: &[u8],
    quoted: bool,
) -> Result<(), Problem> {
    if !is_plain(dialect, value) {
        return push_special(out, dialect, value, quoted);
    }
    out.extend(quoted.then_some(b'"'));
    out.extend_from_slice(value);
    out.extend(quoted.then_some(b'"'));
    Ok(())
}

#[inline(always)]
pub(super) fn is_plain(dialect: &Dialect, value: &[u8]) -> bool {
    let is_plain =
        |byte: u8| ((byte > b'#') | (byte == b' ')) & (byte != dialect.delimiter) & (byte != b'\\');
    value.iter().fold(true, |plain, &byte| plain & is_plain(byte))
}

fn push_special(
    out: &mut Vec<u8>,
    dialect: &Dialect,
    value: &[u8],
    quoted: bool,
) -> Result<(), Problem> {
    if dialect.quotes {
        let begins_comment = dialect.comments && value.starts_with(b"#");
        if quoted
            || begins_comment
            || value.iter().any(|byte| [dialect.delimiter, b'"', b'\r', b'\n'].contains(byte))
        {
            push_quoted(out, value);
        } else {
            out.extend_from_slice(value);
        }
        return Ok(());
    }
    for &byte in value {
        match (dialect.escape, byte == dialect.delimiter) {
            _ if byte == b'\r' || byte == b'\n' => {
                return Err(unfit(value, "holds a line break, which this layout cannot"));
            }
            (Escape::None, true) => {
                return Err(unfit(value, "holds the delimiter, which this layout cannot escape"));
            }
            (Escape::Backslash, is_delimiter) if is_delimiter || byte == b'\\' => {
                out.extend([b'\\', byte])
            }
            (Escape::Percent, true) => write!(out, "%{byte:02X}")?,
            (Escape::Hex, true) => write!(out, "\\x{byte:02x}")?,
            _ => out.push(byte),
        }
    }
    Ok(())
}

pub(super) fn push_padded(
    out: &mut Vec<u8>,
    (padding, counts_characters): (Option<&Padding>, bool),
    old: &[u8],
    name: &str,
    value: &[u8],
) -> Result<(), Problem> {
    let width_of = |text: &[u8]| match counts_characters {
        true => text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count(),
        false => text.len(),
    };
    let (width, unit) = (width_of(old), if counts_characters { "characters" } else { "bytes" });
    let room =
        width.checked_sub(width_of(value)).filter(|_| !value.iter().any(u8::is_ascii_control));
    let (Some(room), Some(&Padding { align, fill })) = (room, padding) else {
        return Err(unfit(value, &format!("does not fit in the {width} {unit} of {name}")));
    };
    let (before, after) = if align == Align::Right { (room, 0) } else { (0, room) };
    out.extend(
        std::iter::repeat_n(fill, before)
            .chain(value.iter().copied())
            .chain(std::iter::repeat_n(fill, after)),
    );
    Ok(())
}

pub(super) fn escape(value: &[u8]) -> Result<Cow<'_, str>, Problem> {
    Ok(quick_xml::escape::escape(utf8(value)?))
}

pub(super) fn is_xml_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
}

pub(super) fn utf8(value: &[u8]) -> Result<&str, Problem> {
    str::from_utf8(value).map_err(|_| unfit(value, "is not UTF-8"))
}

#[cold]
pub(super) fn unfit(value: &[u8], why: &str) -> Problem {
    Problem::Invalid(format!("{:?} {why}", String::from_utf8_lossy(&value[..value.len().min(80)])))
}
