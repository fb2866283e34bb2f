//! Formats whose records name their own fields.

pub(crate) mod json;
pub(crate) mod xml;

pub use json::{JsonRules, json_any_item, json_field, json_fingerprint, json_items_fingerprint};

use crate::columns::Columns;
use crate::rows::Rows;
use crate::syntax::{Cutter, Head, Parser, Syntax};
use crate::{Framing, Reader};

/// How far into a file its records are looked for.
const SEARCH_BYTES: usize = 1 << 20;

/// The requested columns as the file would name them, which is before any `--map`.
fn paths(reader: &Reader) -> Vec<&str> {
    let map = &reader.options.map;
    let path =
        |reference: &'_ String| map.iter().position(|(new, _)| crate::same_name(new, reference));
    let columns = reader.request.columns.iter();
    columns.map(|reference| path(reference).map_or(reference, |at| &map[at].1).trim()).collect()
}

/// The columns of the records in a file's head, so that few chunks have any to add, and whether
/// those records are sound. A fault is met again, and reported, when its chunk is read.
fn first_columns(
    mut cutter: impl Cutter,
    parser: &impl Parser,
    bytes: &[u8],
    columns: &Columns,
) -> (Columns, bool) {
    let mut rows = Rows::default();
    rows.reset(columns);
    let len = cutter.cut(bytes, false).map_or(0, |cut| cut.len);
    let parsed = parser.parse(bytes, 0..if len == 0 { bytes.len() } else { len }, 1, &mut rows);
    (rows.columns, parsed.is_ok())
}

fn syntax(
    cutter: impl Cutter + 'static,
    parser: impl Parser + 'static,
    columns: Columns,
    start: usize,
) -> Syntax {
    let (cutter, parser) = (Box::new(cutter), Box::new(parser));
    Syntax {
        cutter,
        parser,
        columns,
        framing: Framing::Structured,
        newline: b'\n',
        start,
        header: Vec::new(),
    }
}

/// Whether a longer head could still show what has not been found.
fn may_look_further(head: Head) -> bool {
    !head.whole && head.bytes.len() < SEARCH_BYTES
}
