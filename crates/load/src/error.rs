//! Why a delivery is refused. Unless the disk failed while it was being published, the table stays as it was.

use std::io;

/// The result of a delivery.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a delivery is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options are incomplete, or contradict each other.
    #[error("{0}")]
    Options(String),
    /// The rows were read, and should not be published as they are. The text says what to do.
    #[error("{0}")]
    Refused(String),
    /// A file cannot be read.
    #[error(transparent)]
    Input(#[from] numdip_records::Error),
    /// The rows cannot be tested for deletion.
    #[error(transparent)]
    Filter(#[from] numdip_filter::Error),
    /// The store cannot be read or written.
    #[error(transparent)]
    Store(#[from] numdip_store::Error),
    /// Rows that do not fit in memory cannot be put on disk.
    #[error("cannot use a temporary file: {0}")]
    Temporary(#[from] io::Error),
}

impl From<numdip_table::Error> for Error {
    fn from(error: numdip_table::Error) -> Self {
        Self::Store(error.into())
    }
}
