//! JSON and JSON Lines. A record is an object, and each of its members is a cell.

mod compare;
mod cutter;
mod items;
mod locate;
mod parser;
mod reach;
mod syntax;

pub use compare::{JsonRules, json_fingerprint};
pub use items::json_items_fingerprint;
pub use reach::{json_any_item, json_field};

use self::cutter::Values;
use self::parser::Records;
use self::syntax::{Broken, Why};
use crate::columns::Columns;
use crate::find_name;
use crate::syntax::{Flaw, Head, Syntax};
use crate::{Problem, Reader};

/// How a file sets its records apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrangement {
    /// One on each line.
    Lines,
    /// One after another, over any number of lines.
    Sequence,
    /// The items of an array.
    Items,
}

pub(crate) fn open(reader: &Reader, head: Head) -> Result<Option<Syntax>, Flaw> {
    let paths = super::paths(reader);
    let search = locate::Search::new(reader.options.record.as_deref(), &paths);
    let Some((arrangement, start)) = search.records(head)? else { return Ok(None) };
    if head.whole && arrangement == Arrangement::Items && start == head.bytes.len() {
        let problem = "the JSON is broken or cut short: an array is never closed";
        return Err(Problem::Invalid(problem.into()).at_offset(start));
    }
    let cutter = Values::new(arrangement, &head.bytes[..start], search);
    let (all, strict) = (reader.request.all, reader.request.text);
    let mut parser = Records { arrangement, all, strict, nested: Vec::new() };
    let none = Columns::new(&reader.options, &reader.request);
    let (mut columns, _) =
        super::first_columns(cutter.clone(), &parser, &head.bytes[start..], &none);
    for (path, reference) in paths.into_iter().zip(&reader.request.columns) {
        if path.contains('.') && find_name(reference, columns.names()).is_none() {
            let column = columns.index(path).map_err(|problem| problem.at_offset(start))?;
            columns.set_nested(column, path == reference.trim());
            parser.nested.push((path.to_owned(), column));
        }
    }
    Ok(Some(super::syntax(cutter, parser, columns, start)))
}

impl From<Broken> for Flaw {
    fn from(Broken { at, why }: Broken) -> Self {
        match why {
            Why::Deep => Problem::TooDeep.at_offset(at),
            why => {
                Problem::Invalid(format!("the JSON is broken or cut short: {why}")).at_offset(at)
            }
        }
    }
}
