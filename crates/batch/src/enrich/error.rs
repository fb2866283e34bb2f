//! Why a file, or a whole run, could not be enriched.

use std::io;

/// The result of enriching.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a file, or a whole run, could not be enriched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Going on could lose or garble something. The text says what to do.
    #[error("{0}")]
    Refused(String),
    /// A file cannot be read, or cannot hold a value.
    #[error(transparent)]
    Records(#[from] numdip_records::Error),
    /// A table cannot be read.
    #[error(transparent)]
    Store(#[from] numdip_store::Error),
    /// An output cannot be written.
    #[error("{0}")]
    Io(#[from] io::Error),
}
