//! Long work, on threads that give way to look-ups.

use std::io;
use std::sync::Arc;

use tokio::sync::{Semaphore, oneshot};

/// How many scans and change feeds run at once, and how many deliveries. More wait their turn.
const MAX_READERS: usize = 4;
const MAX_WRITERS: usize = 4;

pub(crate) struct Jobs {
    pub(crate) readers: Arc<Semaphore>,
    pub(crate) writers: Arc<Semaphore>,
    /// Statistics are quick, so they do not wait for threads to be made.
    questions: rayon::ThreadPool,
    pub(crate) threads: usize,
    /// What each may hold before it goes to disk.
    pub(crate) memory: usize,
}

/// Makes this thread, and those that it starts, run only when the others have nothing to do.
pub(crate) fn give_way() {
    // Elsewhere a priority belongs to the whole process. Work that keeps its own is only less polite.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 15);
}

/// Gives the system the memory that has lain free. Unasked, the allocator does so only while it is busy.
pub(crate) fn give_back() {
    mimalloc::collect(false);
}

/// Threads that give way.
pub(crate) fn pool(threads: usize) -> io::Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .start_handler(|_| give_way())
        // A job that panics has said so, and fails only its own request.
        .panic_handler(drop)
        .build()
        .map_err(io::Error::other)
}

impl Jobs {
    pub(crate) fn new(threads: usize, memory: usize) -> io::Result<Self> {
        let [readers, writers] =
            [MAX_READERS, MAX_WRITERS].map(|most| Arc::new(Semaphore::new(most)));
        Ok(Self {
            readers,
            writers,
            questions: pool(threads)?,
            threads,
            memory: memory / (MAX_READERS + MAX_WRITERS),
        })
    }

    /// Does work that never waits for a client.
    pub(crate) async fn answer<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let (sender, result) = oneshot::channel();
        self.questions.spawn_fifo(move || {
            drop(sender.send(work()));
            give_back();
        });
        result.await.map_err(io::Error::other)
    }

    /// Starts `work` when one of `turns` is free. It has threads of its own, so that a slow client
    /// holds up nobody else's.
    pub(crate) async fn start<T: Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<oneshot::Receiver<T>> {
        let turn = Arc::clone(turns).acquire_owned().await.map_err(io::Error::other)?;
        let (pool, (sender, result)) = (pool(self.threads)?, oneshot::channel());
        std::thread::Builder::new().spawn(move || {
            // The client may have gone.
            let _ = sender.send(pool.install(work));
            drop(turn);
        })?;
        Ok(result)
    }
}
