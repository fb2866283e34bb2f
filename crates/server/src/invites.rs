//! Routes an INVITE.

use std::net::IpAddr;

use numdip_events::{Call, Party};
use numdip_routing::sharing::Decided;
use numdip_routing::{Request, Scratch, check};
use numdip_valkey::Ticket;
use numdip_wire::Value;
use numdip_wire::sip::{Invite, Status, Target, push_reason};

use crate::Server;
use crate::snapshot::Snapshot;

/// How far a decision with other sites has got. Its INVITE is answered twice: once to start it, which
/// gives a reply that is thrown away, and once more when it has been made.
#[derive(Default)]
pub(crate) enum Later {
    #[default]
    No,
    Asked(Ticket),
    Decided(Box<numdip_routing::Result<Decided>>),
}

pub(crate) fn route<'p>(
    server: &Server,
    snapshot: &'p Snapshot,
    peer: IpAddr,
    invite: Invite,
    (scratch, later): (&mut Scratch<'p>, &mut Later),
    out: &mut Vec<u8>,
) -> Status {
    if let Later::Decided(decided) = std::mem::take(later) {
        let told = server.tell(*decided, |call, is_degraded| {
            out.extend_from_slice(if is_degraded { b"\r\nX-Numdip-Degraded: true" } else { b"" });
            write(snapshot, call, out)
        });
        return told.unwrap_or(Status::Unavailable);
    }
    let account = snapshot
        .settings
        .calls
        .account_of(peer, numdip_number::dialled(invite.uri))
        .unwrap_or_default();
    // A display name or a host may be long, and is no part of a number.
    let short = |text| {
        if <[u8]>::len(text) > numdip_events::MAX_TEXT_BYTES {
            numdip_number::dialled(text)
        } else {
            text
        }
    };
    let [id, caller, called] =
        [invite.call_id, short(invite.caller), short(invite.uri)].map(String::from_utf8_lossy);
    let request = Request { id: &id, account, caller: &caller, called: &called, dry_run: false };
    if let Some(ticket) = server.ask_others(snapshot, &request) {
        *later = Later::Asked(ticket);
        return Status::Unavailable;
    }
    server
        .route(snapshot, &request, scratch, true, out, |call, out| write(snapshot, call, out))
        .unwrap_or(Status::Unavailable)
}

fn value_of<'a>(party: &'a Party) -> Option<Value<'a>> {
    if let Party::Text(text) = party {
        Some(Value::Text(text.as_bytes()))
    } else {
        party.number().map(Value::Number)
    }
}

fn write(snapshot: &Snapshot, call: &Call, out: &mut Vec<u8>) -> Status {
    if let Some(refusal) = call.refusal() {
        let (cause, status) = match refusal.rule {
            check::UNKNOWN_ACCOUNT => (403, Status::Forbidden),
            check::NO_ROUTE => (404, Status::NotFound),
            check::CUT_OFF => (503, Status::Unavailable),
            _ => (603, Status::Decline),
        };
        // The reason may show limits and balances, and a caller may see this header.
        push_reason(out, cause, refusal.rule);
        return status;
    }
    let carriers = call
        .routes()
        .iter()
        .filter_map(|route| Some((route.carrier, snapshot.plan.carrier_of(route)?)));
    let targets = carriers.flat_map(|(name, carrier)| {
        carrier.hosts.iter().map(move |host| Target {
            carrier: name,
            host,
            tech_prefix: &carrier.tech_prefix,
            number_format: carrier.number_format,
        })
    });
    let targets = Vec::from_iter(targets.take(snapshot.settings.calls.max_routes()));
    let dipped = snapshot.plan.dips().then(|| value_of(&call.lrn));
    match value_of(&call.called).filter(|_| !targets.is_empty()) {
        Some(called) => {
            snapshot.redirector.push_routes(out, called, dipped, &targets, call.max_seconds)
        }
        None => Status::NotFound,
    }
}
