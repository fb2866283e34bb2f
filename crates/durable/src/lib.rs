//! Atomic files, syncing and locks.
//!
//! A file reaches its name in four steps, and a crash between any two leaves the old file or the
//! new one, whole:
//!
//! ```text
//! write a hidden temporary file -> sync it -> rename it -> sync the folder
//! ```
//!
//! A [`Batch`] takes many files through the same steps, and shares the two syncs among them.
//!
//! Every step goes through [`Disk`], so that [`testing::FaultyDisk`] can fail it or forget it.
//! Reading needs no such care, and uses `std::fs`.
//!
//! A failed sync is an error and is never retried: the kernel may have dropped the pages, and a
//! second sync would then report a success that is false.

mod append;
mod atomic;
mod batch;
mod direct;
mod disk;
mod error;
mod folder;
mod lock;
pub mod testing;

pub use append::AppendFile;
pub use atomic::{AtomicFile, StagedFile, write};
pub use batch::Batch;
pub use direct::DirectFile;
pub use disk::{Disk, real};
pub use folder::{
    clear_temporaries, make_folders, parent, private_folder, real_path, remove, sync_folder,
};
pub use lock::Lock;

/// The mode of a file that only its owner may read.
pub const PRIVATE_FILE: u32 = 0o600;
/// The mode of a folder that only its owner may enter.
pub const PRIVATE_FOLDER: u32 = 0o700;
