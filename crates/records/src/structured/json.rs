//! JSON and JSON Lines.

mod compare;
mod reach;
mod syntax;

pub use compare::{JsonRules, json_fingerprint};
pub use reach::{json_any_item, json_field};
