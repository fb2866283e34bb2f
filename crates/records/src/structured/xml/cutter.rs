//! Cuts XML between records, and checks the elements that surround them.
//!
//! Inside a record it looks only for the record's own name, and for comments and CDATA that could
//! hide it. The parser checks the rest, on any thread.

use memchr::memchr2_iter;
use memchr::memmem::Finder;

use super::token::{self, Token};
use super::{Names, broken};
use crate::syntax::{Cut, Cutter, Flaw};
use crate::{MAX_DEPTH, Problem, lines};

#[derive(Clone)]
pub(super) struct Elements {
    names: Names,
    /// The last record's name, as it was written.
    spelling: Finder<'static>,
    /// The elements that are open around the records.
    open: Vec<Vec<u8>>,
}

impl Elements {
    pub(super) fn new(names: Names) -> Self {
        Self { spelling: Finder::new(&names.0[0]).into_owned(), names, open: Vec::new() }
    }

    /// The end of the record whose content begins at `at`. `aside` is at or before the next comment
    /// or CDATA section, and is moved on as they are passed.
    fn record_end(
        &self,
        bytes: &[u8],
        mut at: usize,
        aside: &mut usize,
    ) -> Result<Option<usize>, Flaw> {
        let mut depth = 1;
        while depth > 0 {
            if *aside < at {
                let marks = memchr2_iter(b'!', b'?', &bytes[at..]).map(|offset| at + offset - 1);
                *aside =
                    marks.into_iter().find(|&before| bytes[before] == b'<').unwrap_or(bytes.len());
            }
            let tag = self.spelling.find_iter(&bytes[at..*aside]).find_map(|offset| {
                match bytes[..at + offset] {
                    [.., b'<'] => Some(at + offset - 1),
                    [.., b'<', b'/'] => Some(at + offset - 2),
                    _ => None,
                }
            });
            let Some((token, end)) = token::next(bytes, tag.unwrap_or(*aside))? else {
                return Ok(None);
            };
            match token {
                Token::Open(tag) if tag.name == self.spelling.needle() && !tag.empty => depth += 1,
                Token::Close(name) if name == self.spelling.needle() => depth -= 1,
                _ => {}
            }
            at = end;
        }
        Ok(Some(at))
    }
}

impl Cutter for Elements {
    fn cut(&mut self, bytes: &[u8], last: bool) -> Result<Cut, Flaw> {
        // The final token waits, so that there is always a last call to check the document's end.
        let usable = &bytes[..bytes.len().saturating_sub(usize::from(!last))];
        let (mut len, mut aside) = (0, 0);
        while let Some((token, mut end)) = token::next(usable, len)? {
            match token {
                Token::Open(tag) if tag.empty => {}
                Token::Open(tag) if self.names.include(tag.name) => {
                    if tag.name != self.spelling.needle() {
                        self.spelling = Finder::new(tag.name).into_owned();
                    }
                    match self.record_end(usable, end, &mut aside)? {
                        Some(record_end) => end = record_end,
                        None if last => return Err(never_closed(tag.name).at_offset(len)),
                        None => break,
                    }
                }
                Token::Open(_) if self.open.len() == MAX_DEPTH => {
                    return Err(Problem::TooDeep.at_offset(len));
                }
                Token::Open(tag) => self.open.push(tag.name.into()),
                Token::Close(name) => {
                    token::check_close(self.open.pop().as_deref(), name)
                        .map_err(|it| it.at_offset(len))?;
                }
                _ => {}
            }
            len = end;
        }
        match self.open.last() {
            _ if last && len < bytes.len() => {
                Err(broken("a tag or a comment is never closed").at_offset(len))
            }
            Some(name) if last => Err(never_closed(name).at_offset(len)),
            _ => Ok(Cut { len, lines: lines::count(b'\n', &bytes[..len]), line_end: None }),
        }
    }
}

fn never_closed(name: &[u8]) -> Problem {
    broken(format!("<{:.80}> is never closed", String::from_utf8_lossy(name)))
}
