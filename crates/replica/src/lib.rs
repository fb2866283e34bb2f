//! Publishes a store's tables to S3 or a folder, and follows them from there.
//!
//! ```text
//! URL/files/TABLE/7-CHECKSUM            a file, first uploaded for publication 7; never changed
//!     manifests/00000000000000000007    publication 7: every table's listing, and where its files are
//! ```
//!
//! A publisher uploads the files that the bucket lacks, and then creates the next manifest, which
//! only one of several can do. A follower fetches the files that it lacks, verifies them, and then
//! replaces each table's manifest. Neither ever waits for the other.

mod bucket;
mod cut;
mod follow;
mod origin;
mod publication;
mod publish;
mod s3;

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use numdip_store::Stamp;
use serde::{Deserialize, Serialize};

pub use bucket::{Bucket, Object};
pub use cut::{MAX_SHARDS, Sharding};
pub use follow::{Followed, Follower};
pub use origin::{Origin, Pinned};
pub use publish::{Publish, Published};
pub use s3::S3;

/// How many files are on their way at once.
const TRANSFERS: usize = 8;
/// How often to start again when a later version has removed a file from under us.
const TRIES: usize = 5;

/// The result of publishing or following.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a store could not be published or followed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Going on could lose something, or makes no sense. The text says what to do.
    #[error("{0}")]
    Refused(String),
    /// What is in the bucket is not what was published.
    #[error("{0} is damaged; `numdip publish --force` uploads everything again")]
    Damaged(String),
    /// The store cannot be read or changed.
    #[error("{0}")]
    Store(#[from] numdip_store::Error),
    /// A table has no places to be sharded by.
    #[error("{0}")]
    Places(#[from] numdip_batch::places::Error),
    /// The bucket cannot be read or changed.
    #[error("{0}")]
    Io(#[from] io::Error),
}

impl From<numdip_table::Error> for Error {
    fn from(error: numdip_table::Error) -> Self {
        Self::Store(error.into())
    }
}

/// What a store remembers, so that neither publishing nor following replaces another's work.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Lineage {
    /// The id of every table that the store has published or followed.
    ids: BTreeSet<u64>,
    /// For each table that it follows, the version that it took last and the one that it was taking.
    followed: BTreeMap<String, Vec<Stamp>>,
    /// The ids of the tables that it has published in shards, whose history only it may have.
    #[serde(default)]
    sharded: BTreeSet<u64>,
}

impl Lineage {
    fn edit<T>(store: &numdip_store::Store, edit: impl FnOnce(&mut Self) -> T) -> Result<T> {
        Ok(store.edit_note("lineage", edit)?)
    }
}

/// Moves several files at once, since each mostly waits.
fn transfer<T: Sync>(files: &[T], each: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    use rayon::prelude::*;

    if files.len() < 2 {
        return files.iter().try_for_each(each);
    }
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(TRANSFERS).build().map_err(io::Error::other)?;
    pool.install(|| files.iter().par_bridge().try_for_each(&each))
}
