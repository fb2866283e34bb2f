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
mod strays;
mod token;

use self::cutter::Elements;

use self::parser::Records;
use crate::columns::Columns;
use crate::syntax::{Flaw, Head, Syntax};
use crate::{Problem, Reader};

/// The local names of the elements that are records. There is at least one.
#[derive(Clone)]
struct Names(Vec<String>);

impl Names {
    #[inline]
    fn include(&self, tag: &[u8]) -> bool {
        self.0.iter().any(|name| token::local(tag).eq_ignore_ascii_case(name.as_bytes()))
    }
}

pub(crate) fn open(reader: &Reader, head: Head) -> Result<Option<Syntax>, Flaw> {
    let (mut options, mut request) = (reader.options.clone(), reader.request.clone());
    let references = options.map.iter_mut().map(|(_, old)| old).chain(&mut request.columns);
    references.for_each(|reference| *reference = local_path(reference));
    let paths = Vec::from_iter(super::paths(reader).into_iter().map(local_path));
    let outline = locate::Outline::of(head)?;
    let (names, fields) = match (&options.record, outline.holder_of(&paths)) {
        (Some(names), _) => (names.split(',').map(local_path).collect(), Vec::new()),
        (None, None) if super::may_look_further(head) && !paths.is_empty() => return Ok(None),
        (None, holder) => {
            let name = holder.unwrap_or_else(|| outline.likeliest_record());
            (vec![name.clone()], outline.fields_of(&name))
        }
    };
    let names = Names(names);
    let cutter = Elements::new(names.clone());
    let parser = Records { names, fields, all: request.all, entities: outline.entities };
    let (columns, is_sound) = super::first_columns(
        cutter.clone(),
        &parser,
        head.bytes,
        &Columns::new(&options, &request),
    );
    if head.whole && is_sound && columns.names().is_empty() && outline.has_repeats {
        let problem = format!(
            "no element {:?} holds a record; name the one that does with --record",
            parser.names.0.join(",")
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
