//! Groups of flags that several commands share. Each flag is defined once.

mod global;
pub mod input;

pub use global::Global;
