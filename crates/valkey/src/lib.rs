//! Shares limits and calls between servers, through Valkey or Redis, alone or as a cluster.
//!
//! ```text
//! PREFIX:sites              a set: every site's id
//! PREFIX:entries:SITE       a stream: the last seconds of that site's log
//! PREFIX:claims:{ACCOUNT}   a sorted set: the latest claims on an account's counters
//! PREFIX:claims:{all}       the same, for counters that span accounts
//! ```
//!
//! What these mean is in [`numdip_routing::sharing`]. Here one thread moves them: it decides, writes
//! entries and reads each peer's by turns, so that a decision never sees half of an entry.

mod commands;
mod connection;
mod thread;
mod twins;

use std::sync::{Arc, Mutex, PoisonError};

use numdip_records::time::now_ms;
use numdip_routing::sharing::{Asked, Decided, Shared, Standing};
use numdip_routing::{Request, Result};
use tokio::sync::{Notify, mpsc, oneshot};

pub use connection::Address;
pub use thread::{Host, Work};

type Reply = oneshot::Sender<Result<Decided>>;

/// How a site stands with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Health {
    /// Whether it holds calls to the limits of all sites together.
    pub standing: Standing,
    /// How many sites there are, with this one.
    pub sites: usize,
    /// How many of them it has not heard from lately.
    pub silent: usize,
}

/// What the thread and those who ask it share.
struct Signals {
    /// There may be something to write.
    logged: Notify,
    health: Mutex<Health>,
}

/// The way to the thread that deals with other sites.
pub struct Link {
    requests: mpsc::UnboundedSender<Asked<Reply>>,
    signals: Arc<Signals>,
    wait_ms: i64,
}

/// A decision that is on its way.
pub struct Ticket(oneshot::Receiver<Result<Decided>>);

impl Ticket {
    /// Waits for the decision, which comes within the time-out of the settings, and is in the log.
    pub async fn decided(self) -> Result<Decided> {
        self.0.await.unwrap_or_else(|_| {
            Err(std::io::Error::other("the link to other sites has failed").into())
        })
    }
}

impl Link {
    /// A link, and the work that a thread must [run](Work::run) for it.
    pub fn new(shared: &Shared, address: Address) -> (Self, Work) {
        let (requests, waiting) = mpsc::unbounded_channel();
        let health = Mutex::new(Health { standing: Standing::CutOff, sites: 1, silent: 0 });
        let signals = Arc::new(Signals { logged: Notify::new(), health });
        let work = Work { shared: shared.clone(), address, waiting, signals: Arc::clone(&signals) };
        // The rest of the time-out is for deciding alone.
        (Self { requests, signals, wait_ms: shared.timeout().as_millis() as i64 * 4 / 5 }, work)
    }

    /// Starts to decide on a request that is no dry run, and is not to an emergency number.
    pub fn ask(&self, request: &Request) -> Ticket {
        let (reply, ticket) = oneshot::channel();
        // If the thread has ended, the ticket says so.
        let _ = self.requests.send(Asked::new(request, now_ms() + self.wait_ms, reply));
        Ticket(ticket)
    }

    /// Says that something has been added to the journal.
    pub fn wake(&self) {
        self.signals.logged.notify_one();
    }

    /// How the site stands.
    pub fn health(&self) -> Health {
        *self.signals.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
