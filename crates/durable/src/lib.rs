//! Atomic files, syncing and locks.
