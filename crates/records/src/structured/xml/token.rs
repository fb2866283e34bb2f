//! XML's tokens, one at a time from any offset.

use std::borrow::Cow;

use memchr::memchr;
use quick_xml::events::Event;
use quick_xml::events::attributes::Attributes;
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
    let mut reader = quick_xml::Reader::from_reader(rest);
    let event = reader.read_event();
    let end = reader.buffer_position() as usize;
    Ok(Some(match event {
        Ok(Event::CData(_)) => (Token::Data(&rest["<![CDATA[".len()..end - "]]>".len()]), end),
        Ok(Event::DocType(_)) => (Token::DocType(&rest[..end]), end),
        Ok(_) => (Token::Aside, end),
        Err(quick_xml::Error::Encoding(_)) => return Err(Problem::Encoding("UTF-8")),
        Err(quick_xml::Error::Syntax(_)) if end >= rest.len() || rest.len() < "<![CDATA[".len() => {
            return Ok(None);
        }
        Err(error) => return Err(broken(error)),
    }))
}

impl<'a> Tag<'a> {
    /// Each attribute's local name and its value as written. Namespace declarations are left out.
    pub(super) fn attributes(
        &self,
    ) -> impl Iterator<Item = Result<(&'a [u8], &'a [u8]), Problem>> + use<'a> {
        let text = str::from_utf8(self.attributes).map_err(|_| Problem::Encoding("UTF-8"));
        let mut attributes = Attributes::new(text.as_ref().map_or("", |text| text), 0);
        // A repeated attribute becomes an array, as a repeated element does.
        attributes.with_checks(false);
        let pairs = attributes.filter_map(|attribute| match attribute {
            Ok(attribute) if attribute.key.as_namespace_binding().is_some() => None,
            Ok(attribute) => {
                let Cow::Borrowed(value) = attribute.value else { return None };
                Some(Ok((attribute.key.local_name().into_inner().as_bytes(), value.as_bytes())))
            }
            Err(error) => Some(Err(broken(error))),
        });
        text.err().map(Err).into_iter().chain(pairs)
    }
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
