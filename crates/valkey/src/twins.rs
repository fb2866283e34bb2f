//! Notices another server that has this site's identity, as one made from a disk image does.
//!
//! Each signs in at every heartbeat, and is told who did so last. Of two, the later gives way.

pub(crate) struct Twins {
    /// When this process started, above some random bits.
    pub(crate) process: u64,
    /// How often an earlier process has been the last to sign in.
    sightings: usize,
}

/// Our own last run is seen once, and again if Valkey fails over just then.
const SIGHTINGS: usize = 3;

impl Twins {
    pub(crate) fn new(now_ms: i64) -> Self {
        Self { process: (now_ms as u64) << 16 | u64::from(fastrand::u16(..)), sightings: 0 }
    }

    pub(crate) fn saw(&mut self, last: Option<u64>) {
        self.sightings += usize::from(last.is_some_and(|last| last < self.process));
    }

    pub(crate) fn is_copy(&self) -> bool {
        self.sightings >= SIGHTINGS
    }
}
