//! Answers switches in their own protocols.
//!
//! ```text
//!             ┌─ TCP: an event loop for each core ── HTTP, Redis, SIP, ENUM ─┐
//! listeners ──┤                                                              ├─► Snapshot ─► Lookup
//!             └─ UDP: a thread for each core ─────── SIP, ENUM, pdb ─────────┘       ▲
//!                                                                                    │ swapped whole
//! the store ──► the catalog's thread: finds a new version, and verifies it ──────────┘
//! ```
//!
//! A request takes the current snapshot and answers from it, with no lock. Anything long, such as a
//! scan, a delivery or verifying, runs on other threads at a lower priority.

mod access;
mod background;
mod calls;
mod catalog;
mod connections;
mod datagrams;
mod dip;
mod http;
mod invites;
mod listen;
mod metrics;
mod questions;
mod redis;
mod settings;
mod sharing;
mod snapshot;
mod stream;
mod switches;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use numdip_store::Store;
use tokio::sync::{Semaphore, watch};

pub use listen::{Means, serve};
pub use settings::{Listen, Protocol, Source};

use crate::catalog::Catalog;
use crate::metrics::Metrics;
use crate::snapshot::Snapshot;

/// How long a client may take over a request, or over reading its reply.
const PATIENCE: Duration = Duration::from_secs(15);
/// A request or a reply past this is large, and only so many of those are held at once.
const LARGE_BYTES: usize = 64 << 10;
/// More would let one request spend too long compiling.
const MAX_TERMS: usize = 256;
const MAX_LARGE: usize = 8;
const MAX_REPLY_BYTES: usize = 64 << 20;

/// Why the server cannot start, or cannot take new settings.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings are wrong, or unsafe. The text says what to do.
    #[error("{0}")]
    Settings(String),
    /// The store's calls cannot be opened.
    #[error(transparent)]
    Calls(#[from] numdip_routing::Error),
    /// The system refused something.
    #[error("{0}")]
    Io(#[from] std::io::Error),
}

/// What all threads share.
struct Server {
    store: Store,
    snapshot: ArcSwap<Snapshot>,
    catalog: Catalog,
    calls: calls::Calls,
    /// Its tables come from a publication, so it takes no deliveries.
    follows: bool,
    metrics: Metrics,
    /// Turns true when the server starts to drain.
    stopping: watch::Sender<bool>,
    large: Arc<Semaphore>,
    jobs: background::Jobs,
    /// Says something to the operator. It is never given a subscriber's number.
    log: fn(&str),
}

impl Server {
    /// Ends when the server starts to drain.
    async fn stopped(&self) {
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }
}
