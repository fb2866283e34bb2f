//! Starts the server, takes its signals, and stops it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use arc_swap::ArcSwap;
use numdip_replica::Follower;
use numdip_store::Store;
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::background::{self, Jobs};
use crate::catalog::POLL;
use crate::connections::{accept, bind, most_connections};
use crate::snapshot::Snapshot;
use crate::{Error, MAX_LARGE, Protocol, Server, Source, datagrams};

/// How long requests that have begun get to finish, once the server is told to stop.
const DRAIN: Duration = Duration::from_secs(30);

/// What a server runs with, besides its settings.
pub struct Means {
    /// Keeps the store's tables current.
    pub follower: Option<Follower>,
    /// How many there are for each kind of listener.
    pub threads: usize,
    /// What scans and deliveries share.
    pub memory: usize,
    /// Says something to the operator.
    pub log: fn(&str),
}

/// Serves a store until SIGTERM or SIGINT. Once it listens, `ready` is told where.
pub fn serve(
    store: Store,
    source: &Source,
    Means { mut follower, threads, memory, log }: Means,
    ready: impl FnOnce(&[(Protocol, SocketAddr)]),
) -> Result<(), Error> {
    // Webhooks and Valkey take the process's provider.
    let _ = crate::access::cryptography().install_default();
    // A store that has tables serves them at once, even if the bucket is down.
    if let Some(follower) =
        follower.as_mut().filter(|_| store.table_names().is_ok_and(|it| it.is_empty()))
    {
        let _ = follower.turn(log);
    }
    let settings = Arc::new(source.read(&store)?);
    let server = Arc::new(Server {
        store,
        snapshot: ArcSwap::from_pointee(Snapshot::new(Arc::clone(&settings), Default::default())),
        catalog: Default::default(),
        calls: Default::default(),
        follows: follower.is_some(),
        metrics: Default::default(),
        stopping: watch::Sender::new(false),
        large: Arc::new(Semaphore::new(MAX_LARGE)),
        jobs: Jobs::new(threads, memory)?,
        log,
    });
    server.refresh(None);
    server.log_faults();
    server.start_calls()?;
    server.start_sharing();
    let watcher = Arc::clone(&server);
    // On a thread of the pool, it wakes the others only when there is a version to verify.
    background::pool(threads)?.spawn(move || {
        while !*watcher.stopping.borrow() {
            std::thread::sleep(POLL);
            watcher.refresh(None);
        }
    });
    if let Some(follower) = follower {
        let server = Arc::clone(&server);
        std::thread::spawn(move || server.keep_following(follower));
    }
    let loops: Arc<[Handle]> = (0..threads).map(|_| event_loop()).collect::<io::Result<_>>()?;
    Builder::new_current_thread().enable_all().build()?.block_on(async {
        let [mut hangup, mut terminate, mut interrupt] = [
            signal(SignalKind::hangup())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ];
        let (most, mut bound) = (most_connections(), Vec::new());
        for &(protocol, address) in &settings.listeners {
            let named = |error: io::Error| {
                io::Error::new(
                    error.kind(),
                    format!("cannot listen for {} on {address}: {error}", protocol.name()),
                )
            };
            let (address, tcp, udp) = bind(protocol, address).map_err(named)?;
            tcp.map(|listener| {
                tokio::spawn(accept(
                    Arc::clone(&server),
                    protocol,
                    listener,
                    Arc::clone(&loops),
                    most,
                ))
            });
            for socket in
                udp.map(Arc::new).iter().flat_map(|socket| vec![Arc::clone(socket); threads])
            {
                let (server, event_loop) = (Arc::clone(&server), loops[0].clone());
                std::thread::spawn(move || {
                    datagrams::serve(&server, protocol, &socket, &event_loop)
                });
            }
            log(&format!("listening for {} on {address}", protocol.name()));
            bound.push((protocol, address));
        }
        log("ready");
        ready(&bound);
        loop {
            tokio::select! {
                _ = hangup.recv() => reload(&server, source),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        server.stopping.send_replace(true);
        let drained = async {
            while server.metrics.connections.load(Ordering::Relaxed) > 0 {
                sleep(Duration::from_millis(10)).await;
            }
        };
        let is_drained = timeout(DRAIN, drained).await.is_ok();
        server.close_calls()?;
        log(if is_drained { "stopped" } else { "stopped, with requests unfinished" });
        Ok(())
    })
}

/// A connection stays on one loop, which spares the waking of threads that sharing work costs.
fn event_loop() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

fn reload(server: &Arc<Server>, source: &Source) {
    let listeners = server.snapshot.load().settings.listeners.clone();
    let checked = source.read(&server.store).and_then(|settings| {
        settings.access.check_covers(&listeners).map(|()| settings).map_err(Error::Settings)
    });
    match checked {
        Ok(mut settings) => {
            if std::mem::replace(&mut settings.listeners, listeners) != settings.listeners {
                (server.log)("new addresses are taken up only by a restart");
            }
            if settings.calls.shared() != server.snapshot.load().settings.calls.shared() {
                (server.log)("a new [shared] section is taken up only by a restart");
            }
            let server = Arc::clone(server);
            // It may have to wait for a large table to be verified.
            tokio::task::spawn_blocking(move || {
                server.refresh(Some(settings));
                server.log_faults();
                (server.log)("reloaded the settings");
            });
        }
        Err(error) => (server.log)(&format!("kept the old settings: {error}")),
    }
}
