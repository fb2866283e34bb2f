//! The call log, and statistics over it. Time is always an argument.
//!
//! ```text
//! event ─merge→ the call's new image ─► log ─sync→ acknowledged
//!                      │
//!                  generation ─once full→ segment: columns ─once old→ roll-up: sums by the hour
//!                      │                     │                          │
//!                      └─────────────────────┴────── statistics ────────┘
//! ```
//!
//! Nothing is changed in place. An event appends the whole of its call as it now stands, and marks
//! the image before as dead. So a repeat, which changes nothing, writes nothing; replaying the log
//! needs no rate deck; and a query reads a snapshot while events go on.

mod archive;
mod builder;
mod call;
mod columns;
mod envelope;
mod event;
mod generation;
mod image;
mod import;
mod index;
mod journal;
mod ledger;
mod legs;
mod log;
mod query;
mod rollup;
mod segment;

use std::path::PathBuf;

pub use archive::Retention;
pub use call::{Call, Decision, Party, Refusal, Route, SETUP_MS, is_effective};
pub use event::{Event, Kind, MAX_TEXT_BYTES};
pub use import::{Importer, Mark};
pub use journal::{Change, Journal, Saved};
pub use ledger::{Found, Ledger, Location};
pub use legs::Leg;
pub use query::{
    Listing, Measure, Moment, Question, Report, WEEKDAYS, hour_of, is_built_in, weekday_of,
};

/// The result of recording calls, or of asking about them.
pub type Result<T> = std::result::Result<T, Error>;

/// Why calls cannot be recorded, or a question about them answered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The event or the question is at fault. The text says how.
    #[error("{0}")]
    Refused(String),
    /// A checksum does not match, or a file is missing.
    #[error("{} is damaged or missing", .0.display())]
    Damaged(PathBuf),
    /// A file is whole, in a format that this release does not know.
    #[error("{} was written by a newer numdip", .0.display())]
    NewerFormat(PathBuf),
    /// Only one process may record calls in a store.
    #[error("another server is recording calls in this store")]
    Busy,
    /// The disk failed.
    #[error("{0}")]
    Io(#[from] std::io::Error),
    /// A filter cannot be applied.
    #[error(transparent)]
    Filter(#[from] numdip_filter::Error),
}

const HOUR_MS: i64 = 3600 * 1000;
const DAY_MS: i64 = 24 * HOUR_MS;

/// Appends a value in postcard's encoding.
fn encode(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("a vector takes every write");
}

/// A lock's contents are sound between any two operations, so another thread's panic is no harm.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
