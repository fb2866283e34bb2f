//! Whether a call stays within one state.

use numdip_store::{At, Number, Result};

use crate::{Labels, Scratch};

/// Where a call's two ends are, in a country whose states have their own rates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jurisdiction {
    /// In different states.
    Inter,
    /// In one state.
    Intra,
    /// The caller's state is not known.
    Indeterminate,
}

impl Jurisdiction {
    /// A call has none if the number called is in no state.
    pub fn of<'a>(
        states: &'a Labels,
        caller: Option<Number>,
        called: Number,
        at: At,
        scratch: &mut Scratch<'a>,
    ) -> Result<Option<Self>> {
        let mut to = std::mem::take(&mut scratch.other);
        to.clear();
        to.extend(states.of(called, at, scratch)?.unwrap_or_default());
        let jurisdiction = match caller {
            _ if to.is_empty() => None,
            Some(caller) if let Some(from) = states.of(caller, at, scratch)? => {
                Some(if from.eq_ignore_ascii_case(&to) { Self::Intra } else { Self::Inter })
            }
            _ => Some(Self::Indeterminate),
        };
        scratch.other = to;
        Ok(jurisdiction)
    }

    /// Its name in statistics and rules.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Every [`name`](Self::name).
    pub const NAMES: [&str; 3] = ["interstate", "intrastate", "indeterminate"];
}
