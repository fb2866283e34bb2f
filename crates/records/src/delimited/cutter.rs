//! Finds the last record boundary in delimited bytes.

use super::{Dialect, record, vector};
use crate::lines::Lines;
use crate::syntax::{Cut, Cutter, Flaw};

/// Cuts after the last whole record of this dialect.
pub(super) struct Records(pub(super) Dialect);

impl Cutter for Records {
    fn cut(&mut self, bytes: &[u8], last: bool) -> Result<Cut, Flaw> {
        let dialect = &self.0;
        if !dialect.quotes {
            return Lines(dialect.newline).cut(bytes, last);
        }
        let mut cut = Cut { len: 0, lines: 0, line_end: Some(dialect.newline) };
        let mut ends = Vec::new();
        loop {
            let (len, lines) = vector::skim(dialect, bytes, cut.len);
            (cut.len, cut.lines) = (len, cut.lines + lines);
            ends.clear();
            let next =
                (len < bytes.len()).then(|| record::read(dialect, bytes, len, last, &mut ends));
            let Some(found) = next.flatten() else { return Ok(cut) };
            (cut.len, cut.lines) = (found.next, cut.lines + found.breaks + 1);
            if found.breaks > 0 || found.fault.is_some() {
                cut.line_end = None;
            }
        }
    }
}
