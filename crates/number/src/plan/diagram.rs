//! Decision diagrams over digits: libphonenumber's regular expressions, compiled ahead of time.
//!
//! A diagram gives every run of digits a small label. It has a root for each length, so a walk
//! stops at the first digit that settles the answer, which is most often the first or second.
//!
//! ```text
//! roots.bin   for each diagram, a state for each length
//! nodes.bin   for each node, a state for each digit
//! state       u16, little-endian: a label if below LABELS, or else LABELS + a node's index
//! ```

use super::generated::{LABELS, LENGTHS};

static ROOTS: &[[u8; 2]] = include_bytes!("roots.bin").as_chunks().0;
static NODES: &[[u8; 2]] = include_bytes!("nodes.bin").as_chunks().0;

const _: () = assert!(crate::digits::LONGEST < LENGTHS);

/// A function from digits to a label, where 0 means no match.
#[derive(Clone, Copy, Debug)]
pub struct Diagram(pub(super) u16);

impl Diagram {
    /// The label of at most [`LONGEST`](crate::digits::LONGEST) ASCII digits.
    #[inline]
    pub fn label(self, digits: &[u8]) -> usize {
        let mut state = u16::from_le_bytes(ROOTS[usize::from(self.0) * LENGTHS + digits.len()]);
        for digit in digits {
            let Some(node) = state.checked_sub(LABELS) else { break };
            state = u16::from_le_bytes(NODES[usize::from(node) * 10 + usize::from(digit - b'0')]);
        }
        usize::from(state)
    }
}
