//! Watches the elements that are outside records, lest they be records of another kind.
//!
//! A header or a trailer may share some fields with the records. Another kind of record has them
//! all, or else has half of them and comes again.

use foldhash::HashSet;

use super::parser::Records;
use super::token::{self, Token};
use crate::Problem;

#[derive(Default)]
pub(super) struct Strays<'a> {
    /// Each that is open, and the places among the records' fields of those that it has had.
    open: Vec<(&'a [u8], HashSet<usize>)>,
    suspects: HashSet<&'a [u8]>,
}

impl<'a> Strays<'a> {
    #[inline]
    pub(super) fn note(&mut self, records: &Records, token: &Token<'a>) -> Result<(), Problem> {
        let place = |name: &[u8]| records.fields.binary_search_by(|it| it[..].cmp(name)).ok();
        match token {
            _ if records.fields.is_empty() => Ok(()),
            Token::Open(tag) => {
                let name = token::local(tag.name);
                self.open.last_mut().into_iter().for_each(|(_, had)| had.extend(place(name)));
                let attributes = tag.attributes().map_while(Result::ok);
                self.open.push((name, attributes.filter_map(|(name, _)| place(name)).collect()));
                if tag.empty { self.close(records) } else { Ok(()) }
            }
            Token::Close(_) => self.close(records),
            _ => Ok(()),
        }
    }

    fn close(&mut self, records: &Records) -> Result<(), Problem> {
        let Some((name, had)) = self.open.pop() else { return Ok(()) };
        let (had, all) = (had.len(), records.fields.len());
        let is_alike = had >= all.min(2) && 2 * had >= all;
        if !is_alike || self.suspects.insert(name) && had < all.max(2) {
            return Ok(());
        }
        let (ours, name) = (&records.names.0[0], String::from_utf8_lossy(name));
        Err(Problem::Invalid(format!(
            "both <{ours:.80}> and <{name:.80}> look like records; \
             say which with --record, or take both with --record {ours:.80},{name:.80}"
        )))
    }
}
