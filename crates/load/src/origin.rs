//! Where each delivered row came from.

use std::sync::Arc;

use numdip_records::Batch;

use crate::row::Origin;

/// Each batch's input, sequence, first line and file.
#[derive(Default)]
pub(crate) struct Origins(Vec<(usize, u64, u64, Arc<str>)>);

impl Origins {
    /// Sorts as rows came in the input.
    pub(crate) fn order(&self, origin: Origin) -> (usize, u64, u32) {
        let &(input, sequence, ..) = &self.0[origin.batch as usize];
        (input, sequence, origin.line)
    }

    /// `file:line`.
    pub(crate) fn place(&self, origin: Origin) -> String {
        let (.., line, file) = &self.0[origin.batch as usize];
        format!("{file}:{}", line + u64::from(origin.line))
    }

    pub(super) fn add(&mut self, batch: &Batch, line: u64) -> u32 {
        let same = self
            .0
            .iter()
            .rev()
            .take(8)
            .map(|(.., file)| file)
            .find(|file| ***file == *batch.file());
        self.0.push((
            batch.input(),
            batch.sequence(),
            line,
            same.cloned().unwrap_or_else(|| batch.file().into()),
        ));
        self.0.len() as u32 - 1
    }
}
