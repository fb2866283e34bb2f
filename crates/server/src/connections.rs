//! Accepts connections, up to a limit, and hands each to its protocol.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use crate::catalog::POLL;
use crate::switches::{Origin, Switch};
use crate::{PATIENCE, Protocol, Server, datagrams, http, redis, stream};

const MAX_CONNECTIONS: u64 = 10_000;

/// Descriptors that connections leave for tables and temporary files.
const SPARE_DESCRIPTORS: u64 = 256;

const BACKLOG: u32 = 4096;

/// Takes all the descriptors that the system allows, and says how many connections they hold.
pub(crate) fn most_connections() -> u64 {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    MAX_CONNECTIONS.min(descriptors.saturating_sub(SPARE_DESCRIPTORS).max(descriptors / 2))
}

pub(crate) fn bind(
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

/// Counts a connection for as long as it lasts.
struct Counted(Arc<Server>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.metrics.connections.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) async fn accept(
    server: Arc<Server>,
    protocol: Protocol,
    listener: TcpListener,
    loops: Arc<[Handle]>,
    most: u64,
) {
    // Redis requests are so small that a loop on the last core adds more waking than it does work.
    let spared = usize::from(protocol == Protocol::Redis && loops.len() > 1);
    for event_loop in loops[spared..].iter().cycle() {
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
