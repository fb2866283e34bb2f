//! Single values as JSON, for callers that build their own objects too.

use std::io;

use crate::Cell;

/// Appends `text` as a JSON string.
pub fn push_json_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes every write");
}

/// Appends a cell: as it is if it holds JSON, and otherwise as a string. Text that is not UTF-8
/// is an error that names `--encoding`.
#[inline]
pub fn push_json_cell(out: &mut Vec<u8>, cell: Cell<'_>) -> io::Result<()> {
    let is_plain = |byte: u8| (b' '..0x80).contains(&byte) & (byte != b'"') & (byte != b'\\');
    if cell.json {
        out.extend_from_slice(super::utf8(cell.text)?.as_bytes());
    } else if cell.text.iter().fold(true, |plain, &byte| plain & is_plain(byte)) {
        out.reserve(cell.text.len() + 2);
        out.push(b'"');
        out.extend_from_slice(cell.text);
        out.push(b'"');
    } else {
        push_json_string(out, super::utf8(cell.text)?);
    }
    Ok(())
}
