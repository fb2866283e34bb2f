//! SIP, ENUM and pdb: one message at a time, over UDP or framed in a stream.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use numdip_valkey::Ticket;
use numdip_wire::{Dip, Value, pdb, sip};

use crate::invites::Later;
use crate::metrics::Outcome;
use crate::snapshot::Snapshot;
use crate::stream::{Session, Step};
use crate::{LARGE_BYTES, Protocol, Server};

/// What one thread reuses while a snapshot lasts.
#[derive(Default)]
pub(crate) struct Scratch<'a> {
    dipping: numdip_rating::Scratch<'a>,
    routing: numdip_routing::Scratch<'a>,
    later: Later,
}

/// An INVITE whose decision is being made with other sites.
pub(crate) struct Waiting {
    message: Vec<u8>,
    ticket: Ticket,
}

impl Scratch<'_> {
    /// If the reply that was just written for a message must be thrown away, what gives the real one.
    #[inline]
    pub(crate) fn waiting(&mut self, message: &[u8]) -> Option<Waiting> {
        let Later::Asked(ticket) = std::mem::take(&mut self.later) else { return None };
        Some(Waiting { message: message.into(), ticket })
    }
}

impl Waiting {
    /// As [`answer`].
    pub(crate) async fn answer(
        self,
        server: &Server,
        origin: Origin,
        out: &mut Vec<u8>,
    ) -> Option<u16> {
        let (later, snapshot) =
            (Later::Decided(self.ticket.decided().await.into()), server.snapshot.load_full());
        answer(
            server,
            &snapshot,
            origin,
            &self.message,
            &mut Scratch { later, ..Scratch::default() },
            out,
        )
    }
}

/// Who sent a message, and how.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) protocol: Protocol,
    pub(crate) peer: SocketAddr,
    pub(crate) over_udp: bool,
}

/// Appends the reply to a message, if it has one, and gives the port that it goes to over UDP.
pub(crate) fn answer<'a>(
    server: &Server,
    snapshot: &'a Snapshot,
    origin: Origin,
    message: &[u8],
    scratch: &mut Scratch<'a>,
    out: &mut Vec<u8>,
) -> Option<u16> {
    let Origin { protocol, peer, over_udp } = origin;
    let Scratch { dipping, routing, later } = scratch;
    let dip = |query: &[u8]| {
        let scratch = dipping;
        let dip = match protocol {
            Protocol::Pdb => snapshot.pdb.as_ref().map(|dipper| dipper.text(query, scratch)),
            _ => snapshot.portability.as_ref().map(|dipper| dipper.routing(query, scratch)),
        };
        let dip = dip.unwrap_or(Dip::Failed);
        let outcome = match dip {
            Dip::Found(_, Value::Text(text))
                if protocol == Protocol::Pdb && pdb::carrier_id(text).is_none() =>
            {
                Outcome::Error
            }
            Dip::Found(..) => Outcome::Hit,
            Dip::Missed(_) | Dip::NoNumber => Outcome::Miss,
            Dip::Failed => Outcome::Error,
        };
        server.metrics.count(protocol, outcome, 1);
        dip
    };
    let dip = snapshot.settings.access.admits(peer).then_some(dip);
    if dip.is_none() {
        server.metrics.count(protocol, Outcome::Refused, 1);
    }
    match protocol {
        Protocol::Sip => {
            let invited = dip.map(|dip| {
                |invite: sip::Invite, out: &mut Vec<u8>| match snapshot.settings.routes_invites {
                    true => crate::invites::route(
                        server,
                        snapshot,
                        peer.ip(),
                        invite,
                        (routing, later),
                        out,
                    ),
                    false => snapshot.redirector.push_dip(out, invite.uri, dip(invite.uri)),
                }
            });
            sip::answer(message, peer, invited, out)
        }
        Protocol::Enum => {
            snapshot.settings.zone.answer(message, over_udp, dip, out).then_some(peer.port())
        }
        _ => pdb::answer(message, dip?, out).then_some(peer.port()),
    }
}

/// A connection that carries SIP or ENUM.
pub(crate) struct Switch {
    origin: Origin,
    waiting: Vec<Waiting>,
}

impl Switch {
    pub(crate) fn new(origin: Origin) -> Self {
        Self { origin, waiting: Vec::new() }
    }
}

impl Session for Switch {
    /// SIP's replies may come in any order.
    async fn settle(&mut self, server: &Arc<Server>, out: &mut Vec<u8>) -> io::Result<()> {
        for waiting in std::mem::take(&mut self.waiting) {
            Box::pin(waiting.answer(server, self.origin, out)).await;
        }
        Ok(())
    }
    /// SIP allows line breaks between messages. One may be half of a ping, so it stays unread.
    fn is_between_requests(&self, input: &[u8]) -> bool {
        input.is_empty() || self.origin.protocol == Protocol::Sip && input.trim_ascii().is_empty()
    }

    fn idle_limit(&self, snapshot: &Snapshot) -> Option<Duration> {
        let is_trunk = self.origin.protocol == Protocol::Sip
            && snapshot.settings.access.admits(self.origin.peer);
        (!is_trunk).then_some(crate::PATIENCE)
    }

    fn take(
        &mut self,
        server: &Server,
        snapshot: &Snapshot,
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Step {
        let (mut scratch, mut taken) = (Scratch::default(), 0);
        while out.len() < LARGE_BYTES {
            let rest = &input[taken..];
            if self.origin.protocol == Protocol::Sip {
                let Ok(length) = sip::frame(rest) else { return Step::Close };
                let Some(length) = length else { break };
                // A ping gets a pong (RFC 5626).
                out.extend_from_slice(if rest[..length] == *b"\r\n\r\n" { b"\r\n" } else { b"" });
                let start = out.len();
                answer(server, snapshot, self.origin, &rest[..length], &mut scratch, out);
                self.waiting
                    .extend(scratch.waiting(&rest[..length]).inspect(|_| out.truncate(start)));
                taken += length;
            } else {
                let framed = rest
                    .split_first_chunk()
                    .and_then(|(length, rest)| rest.get(..u16::from_be_bytes(*length).into()));
                let (Some(message), start) = (framed, out.len()) else { break };
                if answer(server, snapshot, self.origin, message, &mut scratch, out).is_none() {
                    return Step::Close;
                }
                out.splice(start..start, ((out.len() - start) as u16).to_be_bytes());
                taken += 2 + message.len();
            }
            if !snapshot.settings.access.admits(self.origin.peer) {
                return Step::Close;
            }
        }
        Step::Took(taken)
    }
}
