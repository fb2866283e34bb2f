//! Turns deliveries into table versions.
//!
//! ```text
//! files ─intake→ keyed rows ─sort→ runs ─cut→ spans ─settle→ a key's rows ─diff→ changes ─→ store
//!                    │              │                    │                   │
//!                 rejects     spilled to disk     duplicates and       against the source
//!                             past the budget       conflicts             as it stands
//! ```
//!
//! Every stage runs on all cores. The table is locked only from the diff on, so sources can read
//! and sort their deliveries at the same time. Nothing is published until every guard has passed.

mod codes;
mod columns;
mod compare;
mod delivery;
mod diff;
mod error;
mod feed;
mod guards;
mod intake;
mod key;
mod origin;
mod rejects;
mod row;
mod settle;
mod sort;
mod spill;
mod summary;
mod template;

pub use delivery::{Delivery, Mode};
pub use error::{Error, Result};
pub use feed::{Codes, Feed, MaxRejects, OnConflict, Settings};
pub use key::read_key;
pub use summary::Summary;
