//! XML. A record is an element, and each attribute and piece of text below it is a cell.
//!
//! ```text
//! <Port id="7"><Number>202…</Number><To spid="1"><LRN>303…</LRN></To></Port>
//!       id      Number                   To.spid  To.LRN
//! ```
//!
//! Names lose their namespace prefixes, and an element that repeats becomes a JSON array. Nothing
//! that a document refers to is ever fetched.

mod cutter;
mod entities;
mod locate;
mod parser;
mod token;

use self::cutter::Elements;
use self::parser::Records;
use crate::columns::Columns;
use crate::syntax::{Flaw, Head, Syntax};
use crate::{Problem, Reader};

pub(crate) fn open(reader: &Reader, head: Head) -> Result<Option<Syntax>, Flaw> {
    let (mut options, mut request) = (reader.options.clone(), reader.request.clone());
    let references = options.map.iter_mut().map(|(_, old)| old).chain(&mut request.columns);
    references.for_each(|reference| *reference = local_path(reference));
    let paths = Vec::from_iter(super::paths(reader).into_iter().map(local_path));
    let outline = locate::Outline::of(head)?;
    let record = match &options.record {
        Some(record) => local_path(record),
        None => match outline.holder_of(&paths) {
            Some(record) => record,
            None if super::may_look_further(head) && !paths.is_empty() => return Ok(None),
            None => outline.likeliest_record(),
        },
    };
    let cutter = Elements::new(&record);
    let parser = Records { record, all: request.all, entities: outline.entities };
    let columns = super::first_columns(
        cutter.clone(),
        &parser,
        head.bytes,
        &Columns::new(&options, &request),
    );
    if head.whole && columns.names().is_empty() && outline.has_repeats {
        let problem = format!(
            "no element {:?} holds a record; name the one that does with --record",
            parser.record
        );
        return Err(Problem::Invalid(problem).at_offset(0));
    }
    Ok(Some(super::syntax(cutter, parser, columns, 0)))
}

/// A dotted path without namespace prefixes, or the `@` with which XPath marks attributes.
fn local_path(path: &str) -> String {
    let steps = path.trim().split('.').map(|step| step.rsplit([':', '@']).next().unwrap_or(step));
    steps.collect::<Vec<_>>().join(".")
}

fn broken(what: impl std::fmt::Display) -> Problem {
    Problem::Invalid(format!("the XML is broken or cut short: {what}"))
}
