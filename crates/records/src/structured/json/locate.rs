//! Finds a file's records: its top-level values, or the items of an array inside one.

use super::Arrangement;
use super::reach;
use super::syntax::{self, Seen, peek};
use crate::structured::may_look_further;
use crate::syntax::{Flaw, Head};
use crate::{MAX_DEPTH, Problem};

/// What marks the records.
#[derive(Clone)]
pub(super) struct Search {
    /// The name of the array that holds them.
    record: Option<String>,
    /// Fields, of which a record has at least one.
    paths: Vec<String>,
}

impl Search {
    pub(super) fn new(record: Option<&str>, paths: &[&str]) -> Self {
        Self {
            record: record.map(str::to_owned),
            paths: paths.iter().map(|&path| path.into()).collect(),
        }
    }

    /// How the records are arranged, and where they begin. `None` asks for a longer head.
    pub(super) fn records(&self, head: Head) -> Result<Option<(Arrangement, usize)>, Flaw> {
        let text = head.bytes;
        let start = space(text, 0);
        let end = syntax::value(text, start, 0, &mut Seen::default());
        let is_alone = end.is_err() || end.is_ok_and(|end| space(text, end) == text.len());
        if peek(text, start) == b'[' && is_alone {
            return Ok(Some((Arrangement::Items, start + 1)));
        }
        if is_alone && may_look_further(head) {
            return Ok(None);
        }
        let first = &text[start..end.unwrap_or(text.len())];
        let is_record = self.record.is_none() && (!is_alone || self.has_field(first));
        match self.array_in(text, start, 0).filter(|_| !is_record) {
            // With no field to go by, a lone record's own list must not pass for the records.
            Some(items) if !self.is_blind() || self.dominates(text, items) => {
                return Ok(Some((Arrangement::Items, items)));
            }
            _ => {}
        }
        if let Some(record) = &self.record {
            let problem = format!("no member {record:?} holds an array of records; check --record");
            return Err(Problem::Invalid(problem).at_offset(start));
        }
        let is_on_one_line =
            end.is_ok_and(|end| !first.contains(&b'\n') && !text[end..].starts_with(b"{"));
        // A first line that is broken says nothing, so the next one speaks for it.
        let next_is_a_record = || {
            text[start..]
                .split(|&byte| byte == b'\n')
                .nth(1)
                .is_some_and(|line| line.starts_with(b"{"))
        };
        let by_lines = is_on_one_line || end.is_err() && next_is_a_record();
        Ok(Some((if by_lines { Arrangement::Lines } else { Arrangement::Sequence }, 0)))
    }

    /// Whether `document` has an array of records that nothing told us to pass over.
    pub(super) fn finds_more(&self, document: &[u8]) -> bool {
        let items = self.array_in(document, space(document, 0), 0);
        self.record.is_none()
            && items.is_some_and(|items| peek(document, space(document, items)) != b']')
    }

    fn is_blind(&self) -> bool {
        self.record.is_none() && self.paths.is_empty()
    }

    fn has_field(&self, value: &[u8]) -> bool {
        self.paths.iter().any(|path| reach::find(value, path, &mut Vec::new()).is_some())
    }

    /// Whether the array whose items begin at `items` is most of the text.
    fn dominates(&self, text: &[u8], items: usize) -> bool {
        let end = syntax::value(text, items - 1, 0, &mut Seen::default()).unwrap_or(text.len());
        4 * (end - items) > 3 * text.len()
    }

    /// Where the items begin of the first array of records in the object at `at`, or else of its
    /// first empty array. The text may stop anywhere after them.
    fn array_in(&self, text: &[u8], mut at: usize, depth: usize) -> Option<usize> {
        let (seen, mut empty) = (&mut Seen::default(), None);
        if peek(text, at) != b'{' || depth == MAX_DEPTH {
            return None;
        }
        loop {
            at = space(text, at + 1);
            let Ok((name_end, value)) = syntax::name(text, at, seen) else { return empty };
            let items = match (peek(text, value), &self.record) {
                (b'[', Some(record)) => {
                    syntax::is_name(&text[at..name_end], record).then_some(value + 1)
                }
                (b'[', None) => self.holds_records(text, value + 1).then_some(value + 1),
                _ => self.array_in(text, value, depth + 1),
            };
            match items {
                Some(items) if peek(text, space(text, items)) == b']' => {
                    empty = empty.or(Some(items))
                }
                Some(items) => return Some(items),
                None => {}
            }
            let Ok(end) = syntax::value(text, value, depth + 1, seen) else { return empty };
            at = space(text, end);
            if peek(text, at) != b',' {
                return empty;
            }
        }
    }

    fn holds_records(&self, text: &[u8], items: usize) -> bool {
        let first = space(text, items);
        let end = syntax::value(text, first, 0, &mut Seen::default());
        match peek(text, first) {
            b'{' => self.paths.is_empty() || end.is_ok_and(|end| self.has_field(&text[first..end])),
            byte => byte == b']',
        }
    }
}

pub(super) fn space(text: &[u8], at: usize) -> usize {
    syntax::skip_space(text, at, &mut Seen::default())
}
