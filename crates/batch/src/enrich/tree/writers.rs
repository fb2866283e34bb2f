//! Which files are open for writing, as far as `/proc` shows: in every process for root, and in
//! their own for other users.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;

use foldhash::HashSet;

/// The device and inode of each such file.
pub(super) struct Writers(HashSet<(u64, u64)>);

impl Writers {
    pub(super) fn now() -> Self {
        // Processes come and go, and some are not ours to see, so errors say nothing.
        let list = |path: std::path::PathBuf| fs::read_dir(path).into_iter().flatten().flatten();
        let is_process = |entry: &fs::DirEntry| {
            entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit)
        };
        let descriptors = list("/proc".into())
            .filter(is_process)
            .flat_map(|process| list(process.path().join("fd")));
        // The mode of a descriptor's link tells how it was opened.
        let writing =
            descriptors.filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
        Self(
            writing
                .filter_map(|link| fs::metadata(link.path()).ok())
                .map(|file| (file.dev(), file.ino()))
                .collect(),
        )
    }

    pub(super) fn hold(&self, file: &Metadata) -> bool {
        self.0.contains(&(file.dev(), file.ino()))
    }
}
