//! Why a search cannot be made.

/// The result of a search.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a search cannot be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A term does not parse.
    #[error("{why}\n  {term}\n  {:>width$}", "^", width = term[..*at].chars().count() + 1)]
    Term {
        /// The term.
        term: String,
        /// The offset in it of what is wrong.
        at: usize,
        /// What was expected there.
        why: String,
    },
    /// The data does not bear the question. The text says what to do.
    #[error("{0}")]
    Data(String),
    /// Rows that do not fit in memory cannot be put on disk.
    #[error("cannot use a temporary file: {0}")]
    Temporary(#[from] std::io::Error),
}
