//! Starts the server, takes its connections and signals, and stops it.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use arc_swap::ArcSwap;
use numdip_replica::Follower;
use numdip_store::Store;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::background::{self, Jobs};
use crate::catalog::{POLL, Snapshot};
use crate::switches::{Origin, Switch};
use crate::{Error, MAX_LARGE, PATIENCE, Protocol, Server, Source, datagrams, http, redis, stream};

const MAX_CONNECTIONS: u64 = 10_000;
/// Descriptors that connections leave for tables and temporary files.
const SPARE_DESCRIPTORS: u64 = 256;
const BACKLOG: u32 = 4096;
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
    server.snapshot.load().faults().iter().for_each(|fault| log(&format!("not ready: {fault}")));
    server.start_calls()?;
    server.start_sharing();
    let (watcher, pool) = (Arc::clone(&server), background::pool(threads)?);
    std::thread::spawn(move || {
        while !*watcher.stopping.borrow() {
            std::thread::sleep(POLL);
            pool.install(|| watcher.refresh(None));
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
        server.calls.opened().map(|desk| desk.journal().sync()).transpose()?;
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

/// Takes all the descriptors that the system allows, and says how many connections they hold.
fn most_connections() -> u64 {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    MAX_CONNECTIONS.min(descriptors.saturating_sub(SPARE_DESCRIPTORS).max(descriptors / 2))
}

fn bind(
    protocol: Protocol,
    address: SocketAddr,
) -> io::Result<(SocketAddr, Option<TcpListener>, Option<UdpSocket>)> {
    let udp = (!protocol.has_tokens()).then(|| datagrams::bind(address)).transpose()?;
    let bound = udp.as_ref().map_or(Ok(address), UdpSocket::local_addr)?;
    if protocol == Protocol::Pdb {
        return Ok((bound, None, udp));
    }
    let socket = if bound.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Connections inherit these.
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    match socket.bind(bound).and_then(|()| socket.listen(BACKLOG)) {
        Ok(listener) => Ok((listener.local_addr()?, Some(listener), udp)),
        // Any port will do, but it must be free for both.
        Err(error) if error.kind() == io::ErrorKind::AddrInUse && bound != address => {
            bind(protocol, address)
        }
        Err(error) => Err(error),
    }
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
                (server.log)("reloaded the settings");
            });
        }
        Err(error) => (server.log)(&format!("kept the old settings: {error}")),
    }
}

/// Counts a connection for as long as it lasts.
struct Counted(Arc<Server>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.metrics.connections.fetch_sub(1, Ordering::Relaxed);
    }
}

async fn accept(
    server: Arc<Server>,
    protocol: Protocol,
    listener: TcpListener,
    loops: Arc<[Handle]>,
    most: u64,
) {
    for event_loop in loops.iter().cycle() {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted.and_then(|(stream, peer)| Ok((stream.into_std()?, peer))),
            () = server.stopped() => return,
        };
        let Ok((stream, peer)) = accepted else {
            sleep(POLL).await;
            continue;
        };
        let (others, counted) = (
            server.metrics.connections.fetch_add(1, Ordering::Relaxed),
            Counted(Arc::clone(&server)),
        );
        if others >= most {
            refuse(protocol, &stream, most);
            continue;
        }
        // How a client's connection ended is of no use to anyone else.
        event_loop.spawn(async move {
            let (stream, tls) = (
                TcpStream::from_std(stream)?,
                counted.0.snapshot.load().settings.access.tls.clone(),
            );
            match tls.filter(|_| protocol.has_tokens()) {
                Some(tls) => {
                    converse(
                        &counted.0,
                        protocol,
                        peer,
                        timeout(PATIENCE, tls.accept(stream)).await??,
                    )
                    .await
                }
                None => converse(&counted.0, protocol, peer, stream).await,
            }
        });
    }
}

fn refuse(protocol: Protocol, mut stream: &std::net::TcpStream, most: u64) {
    let why = format!("there are more connections than the limit of {most}");
    let reply = match protocol {
        Protocol::Http => {
            format!("HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n\r\n{why}\n")
        }
        Protocol::Redis => format!("-ERR {why}\r\n"),
        _ => return,
    };
    let _ = io::Write::write(&mut stream, reply.as_bytes());
}

async fn converse(
    server: &Arc<Server>,
    protocol: Protocol,
    peer: SocketAddr,
    connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<()> {
    match protocol {
        Protocol::Http => http::serve(server, connection).await,
        Protocol::Redis => stream::serve(server, connection, redis::Redis::default()).await,
        _ => {
            stream::serve(
                server,
                connection,
                Switch::new(Origin { protocol, peer, over_udp: false }),
            )
            .await
        }
    }
}
