//! Serves one UDP socket on one thread.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use tokio::runtime::Handle;

use crate::catalog::POLL;
use crate::switches::{Origin, Scratch, answer};
use crate::{Protocol, Server};

/// Room for a burst. The system may allow less.
const QUEUE_BYTES: usize = 4 << 20;

pub(crate) fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    // Waking now and then lets go of an old snapshot, and notices a stop.
    socket.set_read_timeout(Some(POLL))?;
    let _ = rustix::net::sockopt::set_socket_recv_buffer_size(&socket, QUEUE_BYTES);
    Ok(socket)
}

/// An INVITE that must wait for other sites does so on the `event_loop`.
pub(crate) fn serve(
    server: &Arc<Server>,
    protocol: Protocol,
    socket: &Arc<UdpSocket>,
    event_loop: &Handle,
) {
    let (mut message, mut reply, mut waiting) =
        (vec![0; numdip_wire::sip::MAX_MESSAGE_BYTES], Vec::new(), None);
    while !*server.stopping.borrow() {
        let snapshot = server.snapshot.load_full();
        let mut scratch = Scratch::default();
        while let Some((length, peer)) =
            waiting.take().or_else(|| socket.recv_from(&mut message).ok())
        {
            if !Arc::ptr_eq(&snapshot, &server.snapshot.load()) {
                waiting = Some((length, peer));
                break;
            }
            reply.clear();
            let origin = Origin { protocol, peer, over_udp: true };
            let port =
                answer(server, &snapshot, origin, &message[..length], &mut scratch, &mut reply);
            let Some(waiting) = scratch.waiting(&message[..length]) else {
                send(socket, &reply, peer, port);
                continue;
            };
            let (server, socket, mut reply) = (Arc::clone(server), Arc::clone(socket), Vec::new());
            event_loop.spawn(async move {
                let port = waiting.answer(&server, origin, &mut reply).await;
                send(&socket, &reply, peer, port);
            });
        }
    }
}

fn send(socket: &UdpSocket, reply: &[u8], mut peer: SocketAddr, port: Option<u16>) {
    if let Some(port) = port {
        peer.set_port(port);
        // A datagram may always be lost, and the client then asks again.
        let _ = socket.send_to(reply, peer);
    }
}
