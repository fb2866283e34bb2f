//! Expands entities: the five of XML, character codes, and those that a document declares as text.

use foldhash::HashMap;
use quick_xml::escape::{EscapeError, resolve_xml_entity, unescape, unescape_with};

use super::broken;
use crate::{MAX_RECORD_BYTES, Problem};

/// A document's own entities. One that names a file, or another of its own, stays unknown, so no
/// document can make us read anything or expand without end.
#[derive(Default)]
pub(super) struct Entities(HashMap<String, String>);

impl Entities {
    pub(super) fn declared_in(doctype: &[u8]) -> Self {
        let doctype = String::from_utf8_lossy(doctype);
        let declared = doctype.split("<!ENTITY").skip(1).filter_map(|declaration| {
            let (name, rest) = declaration.trim_start().split_once(char::is_whitespace)?;
            let mut rest = rest.trim_start().chars();
            let quote = rest.next().filter(|quote| matches!(quote, '"' | '\''))?;
            Some((name.to_owned(), unescape(rest.as_str().split_once(quote)?.0).ok()?.into_owned()))
        });
        Self(declared.collect())
    }

    /// Appends `text` with its entities expanded, and bytes that are not UTF-8 as they are. `room`
    /// is what entities may still add to the chunk.
    pub(super) fn expand(
        &self,
        text: &[u8],
        room: &mut Room,
        out: &mut Vec<u8>,
    ) -> Result<(), Problem> {
        for piece in text.utf8_chunks() {
            self.expand_utf8(piece.valid(), room, out)?;
            out.extend_from_slice(piece.invalid());
        }
        Ok(())
    }

    fn expand_utf8(&self, text: &str, room: &mut Room, out: &mut Vec<u8>) -> Result<(), Problem> {
        let expanded = unescape_with(text, |name| {
            let declared = self.0.get(name).map(String::as_str);
            room.0 = room.0.saturating_sub(declared.map_or(0, str::len));
            resolve_xml_entity(name).or(declared.filter(|_| room.0 > 0))
        });
        match expanded {
            Ok(expanded) => {
                out.extend_from_slice(expanded.as_bytes());
                Ok(())
            }
            Err(_) if room.0 == 0 => Err(Problem::RecordTooLong),
            Err(EscapeError::UnrecognizedEntity(_, name)) => Err(broken(format!(
                "&{:.40}; is not declared as plain text, and external entities are never read",
                name
            ))),
            Err(_) => Err(broken("an `&` begins no entity; write it as &amp;")),
        }
    }
}

/// The bytes that declared entities may still expand to.
pub(super) struct Room(usize);

impl Default for Room {
    fn default() -> Self {
        Self(MAX_RECORD_BYTES)
    }
}
