//! Cuts JSON between records, and checks what surrounds them.

use super::Arrangement;
use super::locate::{Search, space};
use super::syntax::{self, Broken, Seen, Why, peek};
use crate::lines::Lines;
use crate::syntax::{Cut, Cutter, Flaw};
use crate::{Problem, lines};

/// A fault this near the end of the bytes may only be a token that has not all arrived.
const LONGEST_TOKEN: usize = r"\u0000".len();

#[derive(Clone)]
pub(super) struct Values {
    arrangement: Arrangement,
    /// The document up to the bracket that opens the records' array.
    opening: Vec<u8>,
    search: Search,
}

impl Values {
    pub(super) fn new(arrangement: Arrangement, opening: &[u8], search: Search) -> Self {
        Self { arrangement, opening: opening.into(), search }
    }

    /// Checks the end of the document, which begins with the bracket that closes the records' array.
    fn check_closing(&self, closing: &[u8]) -> Result<(), Flaw> {
        let document = [&self.opening, closing].concat();
        let shift =
            |broken: Broken| Broken { at: broken.at.saturating_sub(self.opening.len()), ..broken };
        let end = syntax::value(&document, space(&document, 0), 0, &mut Seen::default())
            .map_err(shift)?;
        let problem = if !document[end..].trim_ascii().is_empty() {
            "more follows the end of the JSON document; give each document its own file"
        } else if self.search.finds_more(&document) {
            "another array holds records too; name the one to read with --record"
        } else {
            return Ok(());
        };
        Err(Problem::Invalid(problem.into()).at_offset(0))
    }
}

impl Cutter for Values {
    fn cut(&mut self, bytes: &[u8], last: bool) -> Result<Cut, Flaw> {
        if self.arrangement == Arrangement::Lines {
            return Lines(b'\n').cut(bytes, last);
        }
        let in_array = self.arrangement == Arrangement::Items;
        let mut len = 0;
        loop {
            let at = space(bytes, len);
            let is_over = if in_array { peek(bytes, at) == b']' } else { at == bytes.len() };
            if is_over && last && in_array {
                let closed = self.check_closing(&bytes[at..]);
                closed.map_err(|flaw| Flaw { offset: at + flaw.offset, ..flaw })?;
            }
            if is_over {
                len = if last { bytes.len() } else { len };
                break;
            }
            let end =
                syntax::value(bytes, at, 0, &mut Seen::default()).map(|end| space(bytes, end));
            let end = end.and_then(|end| match peek(bytes, end) {
                b',' if in_array => Ok(end + 1),
                b']' if in_array => Ok(end),
                _ if in_array => Err(Broken { at: end, why: Why::Comma }),
                _ => Ok(end),
            });
            match end {
                // The last record waits, so that an array which is never closed is noticed.
                Ok(end) if end < bytes.len() || last => len = end,
                Err(broken) if last || broken.at + LONGEST_TOKEN < bytes.len() => {
                    return Err(broken.into());
                }
                _ => break,
            }
        }
        Ok(Cut { len, lines: lines::count(b'\n', &bytes[..len]), line_end: None })
    }
}
