//! The server's desk of calls, and the threads that sync its log and keep it tidy.
//!
//! One thread syncs for all who wait, so the events that arrive during one sync share the next.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use numdip_events::{Call, Event, Journal};
use numdip_records::time::now_ms;
use numdip_routing::sharing::Decided;
use numdip_routing::{Desk, Error, Request, Result, Scratch};
use numdip_valkey::Link;
use tokio::sync::watch;

use crate::Server;
use crate::catalog::POLL;
use crate::snapshot::Snapshot;

pub(crate) struct Calls {
    /// It is opened when it is first needed, so that a server that only dips writes nothing.
    desk: OnceLock<Desk>,
    opening: Mutex<()>,
    syncer: OnceLock<Thread>,
    /// How many records have been synced, until that fails.
    synced: watch::Sender<Option<u64>>,
    has_failed: AtomicBool,
    has_closed: AtomicBool,
    poster: OnceLock<JoinHandle<()>>,
    /// The way to other sites, if limits are shared.
    pub(crate) link: OnceLock<Link>,
}

impl Default for Calls {
    fn default() -> Self {
        Self {
            desk: OnceLock::new(),
            opening: Mutex::default(),
            syncer: OnceLock::new(),
            synced: watch::Sender::new(Some(0)),
            has_failed: false.into(),
            has_closed: false.into(),
            poster: OnceLock::new(),
            link: OnceLock::new(),
        }
    }
}

fn failed() -> Error {
    std::io::Error::other("the call log has failed; the server's own log says why").into()
}

impl Calls {
    pub(crate) fn opened(&self) -> Option<&Desk> {
        self.desk.get()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    pub(crate) fn has_closed(&self) -> bool {
        self.has_closed.load(Ordering::Acquire)
    }

    pub(crate) fn fail(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
        self.synced.send_replace(None);
    }

    /// Writes all that has been decided, and says how many records that makes.
    pub(crate) fn flush(&self) -> Result<u64> {
        self.link.get().inspect(|link| link.wake());
        self.opened().map_or(Ok(0), |desk| desk.journal().flush())
    }

    /// Ends once all that has been recorded would survive a crash.
    pub(crate) async fn durable(&self) -> Result<()> {
        let records = self.flush()?;
        self.syncer.get().inspect(|syncer| syncer.unpark());
        let mut synced = self.synced.subscribe();
        synced
            .wait_for(|synced| synced.is_none_or(|synced| synced >= records))
            .await
            .ok()
            .and_then(|synced| synced.map(drop))
            .ok_or_else(failed)
    }
}

impl Server {
    /// Opens the calls now if there are any, or if calls will be routed, and starts their threads.
    pub(crate) fn start_calls(self: &Arc<Self>) -> Result<()> {
        let snapshot = self.snapshot.load_full();
        let is_needed = !snapshot.settings.calls.is_empty();
        if let Some(Err(error)) =
            (is_needed || Journal::exists(self.store.path())).then(|| self.desk(&snapshot))
        {
            // Emergency calls and dips need no log, so damage must not keep the server down.
            if is_needed && matches!(error, Error::Busy) {
                return Err(error);
            }
            self.calls.has_failed.store(!matches!(error, Error::Busy), Ordering::Relaxed);
            (self.log)(&format!("cannot record calls: {error}"));
        }
        let [syncer, keeper, poster] = [(); 3].map(|()| Arc::clone(self));
        let _ =
            self.calls.syncer.set(thread::spawn(move || syncer.keep_syncing()).thread().clone());
        thread::spawn(move || keeper.keep_tidy());
        let _ = self.calls.poster.set(thread::spawn(move || crate::webhook::keep_posting(&poster)));
        Ok(())
    }

    /// Saves the counters, which the next start may have other rules for, and posts the last alerts.
    pub(crate) fn close_calls(&self) -> Result<()> {
        let (Some(desk), Some(poster)) = (self.calls.opened(), self.calls.poster.get()) else {
            return Ok(());
        };
        let deadline = Instant::now() + crate::webhook::PATIENCE;
        self.calls.has_closed.store(true, Ordering::Release);
        poster.thread().unpark();
        desk.journal().sync()?;
        desk.journal().checkpoint();
        if let Err(error) = desk.journal().maintain(now_ms(), self.snapshot.load().plan.retention())
        {
            (self.log)(&format!("cannot put calls away, so the next start will: {error}"));
        }
        while !poster.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn desk(&self, snapshot: &Snapshot) -> Result<&Desk> {
        if self.calls.has_failed() {
            return Err(failed());
        } else if let Some(desk) = self.calls.opened() {
            return Ok(desk);
        }
        let _turn = self.calls.opening.lock().unwrap_or_else(PoisonError::into_inner);
        if self.calls.opened().is_none() {
            let desk =
                Desk::open(self.store.path(), numdip_durable::real(), &snapshot.plan, now_ms())?;
            desk.expire(&snapshot.plan, now_ms())?;
            let _ = self.calls.desk.set(desk);
        }
        self.calls.opened().ok_or_else(failed)
    }

    fn keep_syncing(&self) {
        let mut tended = Instant::now();
        while !self.calls.has_failed() {
            thread::park_timeout(POLL);
            let Some(desk) = self.calls.opened() else { continue };
            let expired = if tended.elapsed() >= POLL {
                let expired = desk.expire(&self.snapshot.load_full().plan, now_ms());
                tended = Instant::now();
                expired
            } else {
                Ok(())
            };

            let synced = expired
                .and_then(|()| desk.journal().sync())
                .inspect_err(|error| (self.log)(&format!("cannot record calls: {error}")));
            match synced {
                Ok(records) => _ = self.calls.synced.send_replace(Some(records)),
                Err(_) => self.calls.fail(),
            }
        }
    }

    fn keep_tidy(&self) {
        loop {
            thread::sleep(POLL);
            crate::background::give_back();
            let retention = self.snapshot.load().plan.retention();
            if let Some(Err(error)) =
                self.calls.opened().map(|desk| desk.journal().maintain(now_ms(), retention))
            {
                (self.log)(&format!("cannot put calls away, and will try again: {error}"));
                thread::sleep(100 * POLL);
            }
        }
    }

    /// Records an event, which is then [`durable`](Calls::durable) only later. Says whether it was news.
    #[inline]
    pub(crate) fn event<'p>(
        &self,
        snapshot: &'p Snapshot,
        now: i64,
        event: Result<Event>,
        scratch: &mut Scratch<'p>,
    ) -> Result<bool> {
        let recorded = event
            .and_then(|event| self.desk(snapshot)?.event(&snapshot.plan, now, &event, scratch));
        self.metrics.events[recorded.as_ref().map_or(2, |&is_news| usize::from(!is_news))]
            .fetch_add(1, Ordering::Relaxed);
        recorded
    }

    /// Decides on a call, and has `write` append the answer. Unless it `flushes`, the caller must.
    pub(crate) fn route<'p, T>(
        &self,
        snapshot: &'p Snapshot,
        request: &Request,
        scratch: &mut Scratch<'p>,
        flushes: bool,
        out: &mut Vec<u8>,
        write: impl Fn(&Call, &mut Vec<u8>) -> T,
    ) -> Result<T> {
        let (plan, now, start) = (&snapshot.plan, now_ms(), out.len());
        let decided = self.desk(snapshot).and_then(|desk| {
            desk.route(plan, now, request, scratch, |call| {
                (call.refusal().is_some(), write(call, out))
            })
        });
        let written = decided.and_then(|decided| {
            if flushes { self.calls.flush().map(|_| decided) } else { Ok(decided) }
        });
        let answered = written.or_else(|error| {
            out.truncate(start);
            plan.emergency(request, now).map(|call| (false, write(&call, out))).ok_or(error)
        });
        self.count_decision(answered)
    }

    /// Has `write` give the answer to a decision that was made with other sites.
    pub(crate) fn tell<T>(
        &self,
        decided: Result<Decided>,
        write: impl FnOnce(&Call, bool) -> T,
    ) -> Result<T> {
        self.count_decision(decided.map(|decided| {
            let call = decided.call();
            (call.refusal().is_some(), write(&call, decided.is_degraded))
        }))
    }

    /// Takes an answer, and whether it is a refusal.
    fn count_decision<T>(&self, answered: Result<(bool, T)>) -> Result<T> {
        let outcome = answered.as_ref().map_or(2, |(is_refused, _)| usize::from(*is_refused));
        self.metrics.decisions[outcome].fetch_add(1, Ordering::Relaxed);
        answered.map(|(_, answer)| answer)
    }
}
