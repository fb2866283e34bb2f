//! Builds the decision diagrams that `src/plan/diagram.rs` walks. Equal nodes are stored once.

use std::collections::HashMap;

use crate::pattern::{ANY_DIGIT, Path};

/// A label if below [`LABELS`], and otherwise a node.
pub type State = u16;

/// States below this are labels.
pub const LABELS: State = 1024;

/// A diagram has a root for each length below this.
pub const LENGTHS: usize = 30;

/// All the nodes of all the diagrams.
#[derive(Default)]
pub struct Diagrams {
    nodes: Vec<[State; 10]>,
    known: HashMap<[State; 10], State>,
}

impl Diagrams {
    /// Gives each number of `length` digits the label of the first path it follows, or 0.
    pub fn first_match(&mut self, paths: &[(Path, State)], length: usize) -> State {
        let fitting: Vec<_> = paths.iter().filter(|(path, _)| path.fits(length)).collect();
        self.split(&fitting, 0)
    }

    fn split(&mut self, alive: &[&(Path, State)], depth: usize) -> State {
        let step = |path: &Path| path.steps.get(depth).copied().unwrap_or(ANY_DIGIT);
        let Some((first, label)) = alive.first() else { return 0 };
        if first.steps.iter().skip(depth).all(|&set| set == ANY_DIGIT) {
            return *label;
        }
        let mut children = HashMap::new();
        let next = std::array::from_fn(|digit| {
            let follows: Vec<_> =
                alive.iter().map(|(path, _)| step(path) >> digit & 1 == 1).collect();
            *children.entry(follows).or_insert_with_key(|follows| {
                let rest = alive.iter().zip(follows).filter(|(_, follows)| **follows);
                self.split(&rest.map(|(path, _)| *path).collect::<Vec<_>>(), depth + 1)
            })
        });
        self.node(next)
    }

    /// Labels each number with `merge` of its labels in `left` and `right`.
    pub fn combine(
        &mut self,
        left: State,
        right: State,
        merge: &impl Fn(State, State) -> State,
    ) -> State {
        if left < LABELS && right < LABELS {
            return merge(left, right);
        }
        let mut children = HashMap::new();
        let next = std::array::from_fn(|digit| {
            let pair = (self.child(left, digit), self.child(right, digit));
            *children.entry(pair).or_insert_with(|| self.combine(pair.0, pair.1, merge))
        });
        self.node(next)
    }

    /// Copies what `state` reaches in `scratch`, leaving behind the steps that led to it.
    pub fn adopt(&mut self, scratch: &Self, state: State) -> State {
        if state < LABELS {
            return state;
        }
        let mut children = HashMap::new();
        let next = scratch.nodes[usize::from(state - LABELS)]
            .map(|child| *children.entry(child).or_insert_with(|| self.adopt(scratch, child)));
        self.node(next)
    }

    /// The nodes as little-endian bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.nodes.as_flattened().iter().flat_map(|state| state.to_le_bytes()).collect()
    }

    fn child(&self, state: State, digit: usize) -> State {
        state.checked_sub(LABELS).map_or(state, |node| self.nodes[usize::from(node)][digit])
    }

    fn node(&mut self, next: [State; 10]) -> State {
        if next[0] < LABELS && next.iter().all(|&child| child == next[0]) {
            return next[0];
        }
        *self.known.entry(next).or_insert_with(|| {
            self.nodes.push(next);
            State::try_from(self.nodes.len() - 1 + usize::from(LABELS))
                .expect("under 65,536 states")
        })
    }
}
