//! A progress bar over bytes, on standard error.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use numdip_records::Input;

use crate::options::Global;

const WITH_TOTAL: &str = "{wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {bytes}  {bytes_per_sec}";

/// A bar that any thread may advance. It shows only on a terminal, and clears itself when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    /// A bar over the bytes of some inputs, or a spinner for standard input.
    pub fn over(global: &Global, inputs: &[Input]) -> Self {
        let total_bytes = inputs.iter().map(|input| input.size).sum();
        if global.quiet {
            return Self(ProgressBar::hidden());
        }
        let template = if total_bytes == 0 { WITHOUT_TOTAL } else { WITH_TOTAL };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        Self(ProgressBar::new(total_bytes).with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// Notes that `bytes` more have been read.
    pub fn advance(&self, bytes: u64) {
        self.0.inc(bytes);
    }
}
