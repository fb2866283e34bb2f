//! Reaching inside a JSON value: by path, and item by item.

use std::ops::Range;

use super::syntax::{self, Scanned, Seen, peek};
use crate::Cell;

/// Whether any item of the JSON array `text` passes `test`, or `None` if `text` is no array.
/// Strings are unescaped first, and arrays inside it count by their own items.
pub fn json_any_item(text: &[u8], mut test: impl FnMut(Cell<'_>) -> bool) -> Option<bool> {
    let (mut found, mut scratch) = (false, Vec::new());
    let mut visit = |span: Range<usize>| found = found || test(cell(&text[span], &mut scratch));
    (peek(text, 0) == b'[' && items(text, 0, 0, &mut visit).is_ok()).then_some(found)
}

/// What the dotted `path` holds inside the JSON value `text`. Names match in any ASCII case. A path
/// that passes through an array gives an array of what it finds in the items.
pub fn json_field<'a>(text: &'a [u8], path: &str, scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
    scratch.clear();
    match find(text, path, scratch)? {
        Found::At(span) => Some(cell(&text[span], scratch)),
        Found::Gathered => Some(Cell { text: scratch, json: true }),
    }
}

pub(super) enum Found {
    /// One value, at this place.
    At(Range<usize>),
    /// An array of values, which has been appended to the caller's buffer.
    Gathered,
}

pub(super) fn find(text: &[u8], path: &str, gathered: &mut Vec<u8>) -> Option<Found> {
    let mut single = None;
    let start = gathered.len();
    let walked = fields(text, 0, path, 0, false, &mut |span, in_array| {
        if in_array {
            gathered.push(if gathered.len() == start { b'[' } else { b',' });
            syntax::compact(&text[span], gathered);
        } else {
            single = Some(span);
        }
    });
    if walked.is_err() || single.is_some() || gathered.len() == start {
        gathered.truncate(start);
        return single.map(Found::At);
    }
    gathered.push(b']');
    Some(Found::Gathered)
}

fn cell<'a>(value: &'a [u8], scratch: &'a mut Vec<u8>) -> Cell<'a> {
    match value {
        [b'"', inner @ .., b'"'] if inner.contains(&b'\\') => {
            scratch.clear();
            syntax::unescape(inner, scratch);
            Cell::plain(scratch)
        }
        [b'"', inner @ .., b'"'] => Cell::plain(inner),
        _ => Cell { text: value, json: true },
    }
}

/// Visits each value at `path`, and says whether the way to it led through an array.
fn fields(
    text: &[u8],
    at: usize,
    path: &str,
    depth: usize,
    in_array: bool,
    visit: &mut dyn FnMut(Range<usize>, bool),
) -> Scanned {
    let seen = &mut Seen::default();
    match peek(text, at) {
        b'[' => syntax::container(text, at, depth, seen, |at, _| {
            fields(text, at, path, depth + 1, true, visit)
        }),
        b'{' => syntax::container(text, at, depth, seen, |at, seen| {
            let (name_end, value) = syntax::name(text, at, seen)?;
            let name = &text[at..name_end];
            // A name may hold dots itself, so each dot is tried as the end of this one.
            let mut dots = path.bytes().enumerate().filter(|&(_, byte)| byte == b'.');
            if let Some((dot, _)) = dots.find(|&(dot, _)| syntax::is_name(name, &path[..dot])) {
                return fields(text, value, &path[dot + 1..], depth + 1, in_array, visit);
            }
            let end = syntax::value(text, value, depth + 1, seen)?;
            if syntax::is_name(name, path) {
                visit(value..end, in_array);
            }
            Ok(end)
        }),
        _ => syntax::scalar(text, at, seen),
    }
}

fn items(text: &[u8], at: usize, depth: usize, visit: &mut dyn FnMut(Range<usize>)) -> Scanned {
    let seen = &mut Seen::default();
    if peek(text, at) == b'[' {
        return syntax::container(text, at, depth, seen, |at, _| items(text, at, depth + 1, visit));
    }
    syntax::value(text, at, depth, seen).inspect(|&end| visit(at..end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(cell: Cell) -> (String, bool) {
        (String::from_utf8(cell.text.to_vec()).unwrap(), cell.json)
    }

    #[test]
    fn paths_reach_through_objects_and_arrays() {
        let text = br#"{"a":{"B":"x\ny","c.d":1.50},"list":[{"p":1},{},{"p":"2"}]}"#;
        let field = |path| json_field(text, path, &mut Vec::new()).map(show);
        assert_eq!(field("a.b"), Some(("x\ny".into(), false)));
        assert_eq!(field("a.c.d"), Some(("1.50".into(), true)));
        assert_eq!(field("list.p"), Some((r#"[1,"2"]"#.into(), true)));
        assert_eq!(field("a.b.c"), None);
        assert_eq!(field("list.q"), None);
    }

    #[test]
    fn items_are_tested_until_one_passes() {
        let mut tested = Vec::new();
        let found = json_any_item(br#"["a\/b",[2],{"c":3},4]"#, |item| {
            tested.push(show(item));
            item.text.starts_with(b"{")
        });
        assert_eq!(found, Some(true));
        assert_eq!(
            tested,
            [("a/b".into(), false), ("2".into(), true), (r#"{"c":3}"#.into(), true)]
        );
        assert_eq!(json_any_item(b"12", |_| true), None);
    }
}
