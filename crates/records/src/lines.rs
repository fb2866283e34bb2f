//! Line endings, for every format that has lines.

use crate::syntax::{Cut, Cutter, Flaw};

use memchr::{memchr, memchr_iter, memchr2, memchr3_iter};

/// The mark with which DOS programs end a file.
pub(crate) const END_OF_FILE: u8 = 0x1a;

/// How many times `byte` occurs.
pub(crate) fn count(byte: u8, bytes: &[u8]) -> u64 {
    memchr_iter(byte, bytes).count() as u64
}

/// The byte that ends lines: CR if more of the first ones end with it alone than with LF. Line
/// breaks in quotes count only where there are no others.
pub(crate) fn newline(head: &[u8]) -> u8 {
    let first = memchr2(b'\r', b'\n', head).unwrap_or(head.len());
    let (mut votes, mut is_quoted) = ([None; 2], false);
    for at in memchr3_iter(b'"', b'\r', b'\n', &head[..head.len().min(first + 4096)]) {
        match (head[at], head.get(at + 1)) {
            (b'"', _) => is_quoted = !is_quoted,
            (b'\r', Some(b'\r' | b'\n')) => {}
            (byte, _) => {
                *votes[usize::from(is_quoted)].get_or_insert(0) +=
                    if byte == b'\r' { 1 } else { -1 }
            }
        }
    }
    if votes[0].or(votes[1]) > Some(0) { b'\r' } else { b'\n' }
}

/// Where a line's text ends, given where its line ending is.
#[inline]
pub(crate) fn trim(bytes: &[u8], start: usize, mut end: usize) -> usize {
    while end > start && matches!(bytes[end - 1], b'\r' | END_OF_FILE) {
        end -= 1;
    }
    end
}

/// Where the line after the first `lines` begins, if that many end in `bytes`.
pub(crate) fn skip(newline: u8, bytes: &[u8], lines: usize) -> Option<usize> {
    (0..lines).try_fold(0, |at, _| Some(at + memchr(newline, &bytes[at..])? + 1))
}

/// Cuts after the last of this line ending.
pub(crate) struct Lines(pub(crate) u8);

impl Cutter for Lines {
    fn cut(&mut self, bytes: &[u8], last: bool) -> Result<Cut, Flaw> {
        let len =
            if last { bytes.len() } else { memchr::memrchr(self.0, bytes).map_or(0, |at| at + 1) };
        Ok(Cut { len, lines: count(self.0, &bytes[..len]), line_end: Some(self.0) })
    }
}
