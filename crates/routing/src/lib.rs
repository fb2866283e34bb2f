//! Rules, balances and the choice of routes. Time is always an argument.
//!
//! ```text
//! Settings + tables ─► Plan, which is replaced whole when either changes
//!
//! request ─dip, rate in each deck─► offer ─┐   one turn at the journal
//!                                          ├─► judge by the Counters ─► the call's image ─► Counters
//! event ───────────────────────────────────┘
//! ```
//!
//! The [`Counters`] follow from the changes to calls alone, so replaying the log brings them back.

mod alerts;
mod answer;
mod counters;
mod decide;
mod desk;
mod facts;
mod import;
mod offer;
mod plan;
mod records;
mod replay;
mod rules;
mod settings;
pub mod sharing;
mod tally;

pub use alerts::{Alert, Block};
pub use counters::Counters;
pub use decide::Step;
pub use desk::{Balance, Desk, Scratch};
pub use import::{Imported, import};
pub use numdip_events::{Error, Result};
pub use offer::Request;
pub use plan::{Plan, Tables};
pub use records::Records;
pub use replay::{Replayed, replay};
pub use settings::{Account, Carrier, Dipped, Settings};

/// The built-in checks that can refuse a call, which are reported as if they were rules.
pub mod check {
    /// The account is not in the settings.
    pub const UNKNOWN_ACCOUNT: &str = "unknown account";
    /// No carrier can take the call. Another route may, so this never means fraud.
    pub const NO_ROUTE: &str = "no route";
    /// A prepaid balance does not cover the call.
    pub const BALANCE: &str = "balance";
    /// Other sites cannot be reached, and the settings say not to decide without them.
    pub const CUT_OFF: &str = "cut off";
}
