//! SIP, ENUM and pdb: one message at a time, over UDP or framed in a stream.

use std::net::SocketAddr;
use std::time::Duration;

use numdip_wire::{Dip, Value, pdb, sip};

use crate::catalog::Snapshot;

use crate::metrics::Outcome;
use crate::stream::{Session, Step};
use crate::{LARGE_BYTES, Protocol, Server};

/// What one thread reuses while a snapshot lasts.
#[derive(Default)]
pub(crate) struct Scratch<'a> {
    dipping: numdip_rating::Scratch<'a>,
    routing: numdip_routing::Scratch<'a>,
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
    let Scratch { dipping, routing } = scratch;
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
                    true => {
                        crate::invites::route(server, snapshot, peer.ip(), invite, routing, out)
                    }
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
pub(crate) struct Switch(pub(crate) Origin);

impl Session for Switch {
    fn idle_limit(&self, snapshot: &Snapshot) -> Option<Duration> {
        let is_trunk =
            self.0.protocol == Protocol::Sip && snapshot.settings.access.admits(self.0.peer);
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
            if self.0.protocol == Protocol::Sip {
                let Ok(length) = sip::frame(rest) else { return Step::Close };
                let Some(length) = length else { break };
                // A ping gets a pong (RFC 5626).
                out.extend_from_slice(if rest[..length] == *b"\r\n\r\n" { b"\r\n" } else { b"" });
                answer(server, snapshot, self.0, &rest[..length], &mut scratch, out);
                taken += length;
            } else {
                let framed = rest
                    .split_first_chunk()
                    .and_then(|(length, rest)| rest.get(..u16::from_be_bytes(*length).into()));
                let (Some(message), start) = (framed, out.len()) else { break };
                if answer(server, snapshot, self.0, message, &mut scratch, out).is_none() {
                    return Step::Close;
                }
                out.splice(start..start, ((out.len() - start) as u16).to_be_bytes());
                taken += 2 + message.len();
            }
            if !snapshot.settings.access.admits(self.0.peer) {
                return Step::Close;
            }
        }
        Step::Took(taken)
    }
}
