//! Finds the records that are plainly one line each.

use super::Dialect;

/// The field ends of a run of plain records.
#[derive(Default)]
pub(crate) struct Index {
    ends: Vec<u32>,
    /// Some record may hold an escape or a doubled quote.
    pub(super) escaped: bool,
    /// The next record is not plain.
    pub(super) stopped: bool,
}

impl Index {
    pub(super) fn records(&self) -> impl Iterator<Item = &[u32]> {
        std::iter::empty()
    }

    pub(super) fn scratch(&mut self) -> &mut Vec<u32> {
        self.ends.clear();
        &mut self.ends
    }
}

pub(super) fn index(_: &Dialect, _: &[u8], _: usize, index: &mut Index) {
    index.stopped = true;
}

pub(super) fn skim(_: &Dialect, _: &[u8], start: usize) -> (usize, u64) {
    (start, 0)
}
