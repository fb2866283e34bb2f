//! The steps of a decision, for those who ask how it was made.

/// One thing that a decision looked at.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Step {
    /// The rule, if it was one.
    pub rule: String,
    /// The carrier, if it was about one.
    pub carrier: String,
    /// What came of it, in a word.
    pub result: &'static str,
    /// Why.
    pub why: String,
}

impl Step {
    pub(crate) fn carrier(name: &str, result: &'static str, why: impl ToString) -> Self {
        Self { rule: String::new(), carrier: name.into(), result, why: why.to_string() }
    }
}

/// Which of a decision's steps to keep.
#[derive(Default)]
pub(crate) enum Trace {
    #[default]
    Nothing,
    Actions(Vec<Step>),
    All(Vec<Step>),
}

impl Trace {
    #[inline(always)]
    pub(crate) fn all(&mut self, step: impl FnOnce() -> Step) {
        if let Self::All(steps) = self {
            steps.push(step());
        }
    }

    pub(crate) fn into_steps(self) -> Vec<Step> {
        if let Self::Actions(steps) | Self::All(steps) = self { steps } else { Vec::new() }
    }
}
