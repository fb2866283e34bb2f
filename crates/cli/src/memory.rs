//! The allocator, and how each kind of work has it set.

use std::path::PathBuf;

use mimalloc::sys::{mi_option_allow_thp, mi_option_purge_delay};

/// With many counters it decides calls a fifth faster than glibc's, and it gives freed memory back.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Under a smaller limit, huge pages would waste too much of it.
const LEAST_FOR_HUGE_PAGES: usize = 1 << 30;
const FEW_BYTES: u64 = 1 << 20;

/// What a process does with its memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// It loads or writes files, which huge pages speed up. They gain other work nothing.
    Writing,
    /// It sorts and groups, and the buffers that it outgrows must go at once.
    Searching,
    Other,
}

impl Work {
    /// The work of writing what is in some files. For a few small ones, clearing huge pages would
    /// take longer than they save.
    pub(crate) fn writing(paths: &[PathBuf]) -> Self {
        let size =
            |path: &PathBuf| path.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
        let bytes: Option<u64> = paths.iter().map(size).sum();
        if bytes.is_some_and(|bytes| bytes < FEW_BYTES) { Self::Other } else { Self::Writing }
    }

    /// Sets the allocator, and says how much may be filled for the process to stay within `limit`.
    pub(crate) fn budget(self, limit: usize) -> usize {
        if self == Self::Writing && limit >= LEAST_FOR_HUGE_PAGES {
            // Huge pages take up to a quarter more than is filled.
            return limit / 5 * 4;
        }
        if self == Self::Searching {
            mimalloc::option_set(mi_option_purge_delay, 0);
        }
        mimalloc::option_set(mi_option_allow_thp, 0);
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        limit
    }
}
