//! Jobs over many records or keys, which the command line and the server share.
//!
//! The work of each job is a function of one chunk, which knows nothing of paths or threads. Around
//! it is the code that feeds it a user's files and puts its results where they belong.

pub mod answers;
pub mod dates;
pub mod enrich;
pub mod export;
mod frames;
pub mod inspect;
mod line;
pub mod places;
pub mod scan;
pub mod sets;
pub mod status;

/// Summaries leave out a count that is seldom anything else.
fn is_zero(count: &u64) -> bool {
    *count == 0
}
