//! XML's tokens, one at a time from any offset, in any encoding that has ASCII's markup.

use memchr::{memchr, memmem};
use quick_xml::events::Event;

use quick_xml::parser::{ElementParser, Parser};

use super::broken;
use crate::Problem;
use crate::syntax::Flaw;

pub(super) enum Token<'a> {
    Open(Tag<'a>),
    /// The name, with its prefix.
    Close(&'a [u8]),
    /// Text, with its entities as they are written.
    Text(&'a [u8]),
    /// The inside of a CDATA section.
    Data(&'a [u8]),
    DocType(&'a [u8]),
    /// A comment, a declaration or a processing instruction.
    Aside,
}

pub(super) struct Tag<'a> {
    /// With its prefix.
    pub(super) name: &'a [u8],
    attributes: &'a [u8],
    /// It closes itself.
    pub(super) empty: bool,
}

/// The token at `at` and its end. `None` if the bytes stop before it does.
#[inline]
pub(super) fn next(bytes: &[u8], at: usize) -> Result<Option<(Token<'_>, usize)>, Flaw> {
    let rest = &bytes[at..];
    let found = match rest {
        [] => None,
        [b'<', b'!' | b'?', ..] => markup(rest).map_err(|problem| problem.at_offset(at))?,
        [b'<', b'/', ..] => {
            memchr(b'>', rest).map(|end| (Token::Close(rest[2..end].trim_ascii_end()), end + 1))
        }
        [b'<', ..] => match ElementParser::default().feed(rest) {
            Some(end) => {
                Some((Token::Open(tag(&rest[1..end]).map_err(|it| it.at_offset(at))?), end + 1))
            }
            None => None,
        },
        _ => {
            let end = memchr(b'<', rest).unwrap_or(rest.len());
            Some((Token::Text(&rest[..end]), end))
        }
    };
    Ok(found.map(|(token, len)| (token, at + len)))
}

fn tag(inside: &[u8]) -> Result<Tag<'_>, Problem> {
    let (inside, empty) =
        inside.strip_suffix(b"/").map_or((inside, false), |inside| (inside, true));
    let (name, attributes) =
        inside.split_at(inside.iter().position(u8::is_ascii_whitespace).unwrap_or(inside.len()));
    if name.is_empty() || inside.contains(&b'<') {
        return Err(broken("a `<` begins no tag; write it as &lt;"));
    }
    Ok(Tag { name, attributes, empty })
}

fn markup(rest: &[u8]) -> Result<Option<(Token<'_>, usize)>, Problem> {
    const DATA: &str = "<![CDATA[";
    for (open, close) in [("<!--", "-->"), ("<?", "?>"), (DATA, "]]>")] {
        if let Some(inside) = rest.strip_prefix(open.as_bytes()) {
            return Ok(memmem::find(inside, close.as_bytes()).map(|length| {
                let token =
                    if open == DATA { Token::Data(&inside[..length]) } else { Token::Aside };
                (token, open.len() + length + close.len())
            }));
        }
    }
    let mut reader = quick_xml::Reader::from_reader(rest);
    let event = reader.read_event();
    let end = reader.buffer_position() as usize;
    match event {
        Ok(Event::DocType(_)) => Ok(Some((Token::DocType(&rest[..end]), end))),
        Ok(_) => Ok(Some((Token::Aside, end))),
        Err(quick_xml::Error::Encoding(_)) => Err(Problem::Encoding("UTF-8")),
        Err(quick_xml::Error::Syntax(_)) if end >= rest.len() || rest.len() < DATA.len() => {
            Ok(None)
        }
        Err(error) => Err(broken(error)),
    }
}

impl<'a> Tag<'a> {
    /// Each attribute's local name and its value as written. Namespace declarations are left out.
    pub(super) fn attributes(
        &self,
    ) -> impl Iterator<Item = Result<(&'a [u8], &'a [u8]), Problem>> + use<'a> {
        let mut rest = self.attributes.trim_ascii();
        let pairs = std::iter::from_fn(move || {
            let text = Some(std::mem::take(&mut rest)).filter(|text| !text.is_empty())?;
            let pair = attribute(text).map(|[name, value, after]| {
                rest = after.trim_ascii_start();
                (name, value)
            });
            Some(pair.ok_or_else(|| broken("an attribute is not written as name=\"value\"")))
        });
        let is_declaration = |name: &[u8]| name == b"xmlns" || name.starts_with(b"xmlns:");
        pairs
            .filter(move |pair| !pair.as_ref().is_ok_and(|(name, _)| is_declaration(name)))
            .map(|pair| pair.map(|(name, value)| (local(name), value)))
    }
}

/// The name and the value of the attribute that `text` begins with, and what follows it.
fn attribute(text: &[u8]) -> Option<[&[u8]; 3]> {
    let equals = text.iter().position(|&byte| byte == b'=')?;
    let name = text[..equals].trim_ascii_end();
    let [quote @ (b'"' | b'\''), inside @ ..] = text[equals + 1..].trim_ascii_start() else {
        return None;
    };
    let end = memchr(*quote, inside)?;
    let is_one_word = !name.is_empty() && !name.iter().any(u8::is_ascii_whitespace);
    is_one_word.then(|| [name, &inside[..end], &inside[end + 1..]])
}

/// A name without its namespace prefix.
pub(super) fn local(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| byte == b':').next().unwrap_or(name)
}

/// Checks that a closing tag matches the element that is open.
pub(super) fn check_close(open: Option<&[u8]>, close: &[u8]) -> Result<(), Problem> {
    let shown = |name: &[u8]| String::from_utf8_lossy(&name[..name.len().min(80)]).into_owned();
    match open {
        Some(open) if open == close => Ok(()),
        Some(open) => {
            Err(broken(format!("expected </{}> but found </{}>", shown(open), shown(close))))
        }
        None => Err(broken(format!("</{}> closes nothing", shown(close)))),
    }
}
