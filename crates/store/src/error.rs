//! What can go wrong in a store.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything that touches a store.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a store could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    #[error("no table {name:?} in {}; {}", store.display(), list("tables", known))]
    NoTable { name: String, store: PathBuf, known: Vec<String> },
    #[error("no source {name:?} in table {table}; {}", list("sources", known))]
    NoSource { name: String, table: String, known: Vec<String> },
    #[error("no column {name:?} in table {tables}; {}", list("columns", known))]
    NoColumn { name: String, tables: String, known: Vec<String> },
    #[error(
        "{0:?} cannot name a table or a source; use up to 64 letters, digits, `_`, `-` and `.`"
    )]
    BadName(String),
    #[error("{text} has text keys and {numbers} has numbers, so they cannot answer the same query")]
    MixedKeys { text: String, numbers: String },
    #[error("table {0} has no dates to look up by; load it with --effective COL")]
    NoDates(String),
    #[error("table {table} was made with {has}; to change that, `numdip drop {table}` first")]
    OtherShape { table: String, has: String },
    #[error("table {table} would have more than {limit} columns, which is the limit")]
    TooManyColumns { table: String, limit: usize },
    #[error(
        "version {asked} is older than the history of {table}, which goes back to version \
         {oldest}; start again from `numdip export {table}`, whose summary gives its version"
    )]
    BeforeHistory { table: String, asked: u64, oldest: u64 },
    #[error("table {table} has no version {asked}; its latest is {latest}")]
    NoVersion { table: String, asked: u64, latest: u64 },
    #[error(
        "this needs shard {shard} of table {table}, whose shards are 0 to {}, and this store does \
         not follow it", count - 1
    )]
    OtherShard { table: String, shard: usize, count: usize },
    #[error("table {0} has no shards")]
    NoShards(String),
    #[error("table {0} is in shards, which only `follow` changes; load it where it is published")]
    InShards(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: numdip_table::Error },
    #[error("cannot read a table: {0}; `numdip verify` names the file")]
    Table(#[from] numdip_table::Error),
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{0}")]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Read { path: path.into(), source }
    }

    pub(crate) fn in_file(path: &Path) -> impl FnOnce(numdip_table::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }

    /// Whether a writer that removed or replaced a file since the manifest was read explains this.
    pub fn may_be_a_race(&self) -> bool {
        matches!(self, Self::File { .. }) || self.is_missing_file()
    }

    pub(crate) fn is_missing_file(&self) -> bool {
        matches!(self, Self::Read { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }
}

fn list(what: &str, names: &[String]) -> String {
    match names {
        [] => format!("it has no {what}"),
        _ => format!("its {what} are {}", names.join(", ")),
    }
}
