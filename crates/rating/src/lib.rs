//! A call's cost from a rate deck, in exact money.
//!
//! ```text
//! called ─dip→ LRN ─┐
//!                   ├─► Deck ─► Tariff ─talk time→ billed seconds ─► Money, rounded once
//! caller, called ─► Jurisdiction
//! ```

mod deck;
mod jurisdiction;
mod labels;
mod money;
mod prepared;
mod tariff;

pub use deck::Deck;
pub use jurisdiction::Jurisdiction;
pub use labels::{Labels, Scratch};
pub use money::{Money, Rate, push_decimal, talk_ms, without_currency};
pub use prepared::Probe;
pub use tariff::{Tariff, is_answered, is_unanswered};
