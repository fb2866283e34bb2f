//! `ROUTE`, `EVENT` and `STATS`. Every value in their replies is a bulk string, in a flat array of
//! names and values, since Kamailio reads nothing else whole.

use std::io;
use std::sync::Arc;

use numdip_events::{Call, Error, Event, Result};
use numdip_records::time::now_ms;
use numdip_routing::{Plan, Request, Scratch};
use numdip_valkey::Ticket;
use numdip_wire::resp::Replies;
use serde_json::{Map, Value};

use super::greeting::WRONG_COUNT;
use crate::Server;
use crate::access::Right;
use crate::questions::Sent;
use crate::snapshot::Snapshot;

/// The most decisions that one connection waits for at once.
const MAX_TICKETS: usize = 256;

/// What must happen before a connection's replies are sent.
#[derive(Default)]
pub(super) struct Owed {
    flush: bool,
    sync: bool,
    /// Decisions that are being made with other sites: where each one's reply goes, and its call's id.
    pub(super) tickets: Vec<(usize, Vec<u8>, Ticket)>,
    /// Unless it is quick, it is answered on another thread, and no later request is read until then.
    pub(super) question: Option<Box<Sent>>,
}

fn text(word: &[u8]) -> Result<&str> {
    str::from_utf8(word).map_err(|_| Error::Refused("a field is not UTF-8".into()))
}

impl Owed {
    #[inline]
    pub(super) fn is_nothing(&self) -> bool {
        !self.flush && !self.sync && self.question.is_none() && self.tickets.is_empty()
    }

    /// Whether a request must wait for the decisions that are being made.
    #[inline]
    pub(super) fn holds_up(&self, name: &[u8], arguments: &[&[u8]]) -> bool {
        let is_about = |(_, id, _): &(_, Vec<u8>, _)| arguments.first() == Some(&&id[..]);
        self.tickets.len() >= MAX_TICKETS || name == b"EVENT" && self.tickets.iter().any(is_about)
    }

    /// Takes the words of `STATS`, each a term or a parameter such as `since=5m`.
    pub(super) fn ask(&mut self, words: &[&[u8]], replies: &mut Replies) {
        let mut sent = Sent::default();
        let read = words.iter().try_for_each(|word| {
            let is_parameter = text(word)?
                .split_once('=')
                .map_or(Ok(false), |(name, value)| sent.set(name, value))?;
            if is_parameter { Ok(()) } else { sent.set("where", text(word)?).map(drop) }
        });
        match read {
            Ok(()) => self.question = Some(Box::new(sent)),
            Err(error) => replies.error(&format!("ERR {error}")),
        }
    }

    /// If the log fails, the connection ends with nothing acknowledged.
    pub(super) async fn pay(
        self,
        server: &Arc<Server>,
        mut replies: Replies<'_>,
    ) -> io::Result<()> {
        if let Some(&(first, ..)) = self.tickets.first() {
            let (rest, mut copied) = (replies.out.split_off(first), first);
            for (place, _, ticket) in self.tickets {
                replies.out.extend_from_slice(
                    &rest[std::mem::replace(&mut copied, place) - first..place - first],
                );
                let decided = ticket.decided().await;
                let told = server.tell(decided, |call, is_degraded| {
                    write(&server.snapshot.load().plan, call, Some(is_degraded), replies.out)
                });
                told.unwrap_or_else(|error| replies.error(&format!("ERR {error}")));
            }
            replies.out.extend_from_slice(&rest[copied - first..]);
        }
        if self.sync {
            server.calls.durable().await.map_err(io::Error::other)?;
        } else if self.flush {
            server.calls.flush().map_err(io::Error::other)?;
        }
        let Some(sent) = self.question else { return Ok(()) };
        let is_one_row = sent.is_one_row();
        let lines = match sent.answer(server, |lines| lines).await {
            Ok(lines) => lines,
            Err(error) => {
                replies.error(&format!("ERR {error}"));
                return Ok(());
            }
        };
        let rows = serde_json::Deserializer::from_slice(&lines)
            .into_iter::<Map<String, Value>>()
            .collect::<serde_json::Result<Vec<_>>>()?;
        (!is_one_row).then(|| replies.array(rows.len()));
        for row in rows {
            replies.array(2 * row.len());
            for (name, value) in row {
                replies.text(&name);
                replies.text(
                    &value
                        .as_str()
                        .map(str::to_owned)
                        .or(value.as_number().map(|it| it.to_string()))
                        .unwrap_or_default(),
                );
            }
        }
        Ok(())
    }
}

/// What one batch of `ROUTE` and `EVENT` shares.
pub(super) struct Commands<'a> {
    server: &'a Server,
    snapshot: &'a Snapshot,
    scratch: Scratch<'a>,
    may_write: bool,
    now: i64,
}

impl<'a> Commands<'a> {
    pub(super) fn new(server: &'a Server, snapshot: &'a Snapshot, token: &[u8]) -> Self {
        let may_write = snapshot.settings.access.right_of(token) == Some(Right::Write);
        Self { server, snapshot, scratch: Scratch::default(), may_write, now: now_ms() }
    }

    pub(super) fn answer(
        &mut self,
        request: &[u8],
        name: &[u8],
        words: &[&[u8]],
        owed: &mut Owed,
        replies: &mut Replies,
    ) {
        let answered = match (name, words) {
            _ if !self.may_write => return replies.error("NOPERM this token may only read"),
            (b"EVENT", [id, kind, fields @ ..]) if fields.len() % 2 == 0 => {
                let event = self.event(request, [id, kind], fields);
                self.server.event(self.snapshot, self.now, event, &mut self.scratch).map(|_| {
                    owed.sync = true;
                    replies.text("OK")
                })
            }
            (b"ROUTE", &[id, account, caller, called]) => {
                let [id, account, caller, called] =
                    [id, account, caller, called].map(String::from_utf8_lossy);
                let (request, plan) = (
                    Request {
                        id: &id,
                        account: &account,
                        caller: &caller,
                        called: &called,
                        dry_run: false,
                    },
                    &self.snapshot.plan,
                );
                if let Some(ticket) = self.server.ask_others(self.snapshot, &request) {
                    return owed.tickets.push((replies.out.len(), words[0].into(), ticket));
                }
                let routed = self.server.route(
                    self.snapshot,
                    &request,
                    &mut self.scratch,
                    false,
                    replies.out,
                    |call, out| write(plan, call, None, out),
                );
                // An emergency call is answered even once the log has failed.
                owed.flush |= !self.server.calls.has_failed();
                routed
            }
            _ => return replies.error(WRONG_COUNT),
        };
        answered.unwrap_or_else(|error| replies.error(&format!("ERR {error}")));
    }

    #[inline]
    fn event<'w>(
        &self,
        request: &'w [u8],
        first: [&[u8]; 2],
        others: &[&[u8]],
    ) -> Result<Event<'w>> {
        let (mut event, plan) = (Event::default(), &self.snapshot.plan);
        // The words lie in the request, so checking that once does for them all.
        let all = text(request)?;
        let text =
            |word: &[u8]| &all[word.as_ptr().addr() - request.as_ptr().addr()..][..word.len()];
        let named = ["id", "event"].into_iter().zip(first.map(text));
        for (name, value) in
            named.chain(others.as_chunks().0.iter().map(|&[name, value]| (text(name), text(value))))
        {
            event.set(name, value, plan.reader(), plan.times())?;
        }
        Ok(event)
    }
}

/// Where limits are shared, a last pair says whether the decision `is_degraded`.
fn write(plan: &Plan, call: &Call, is_degraded: Option<bool>, out: &mut Vec<u8>) {
    let mut replies = Replies { out, is_resp3: false };
    replies.array(6 + 8 * call.routes().len() + 2 * usize::from(is_degraded.is_some()));
    write_pairs(plan, call, &mut replies);
    is_degraded
        .into_iter()
        .flat_map(|is| ["degraded", if is { "true" } else { "false" }])
        .for_each(|word| replies.text(word));
}

fn write_pairs(plan: &Plan, call: &Call, replies: &mut Replies) {
    let mut scratch = Vec::with_capacity(64);
    if let Some(refusal) = call.refusal() {
        return ["allow", "false", "rule", refusal.rule, "reason", &refusal.reason]
            .into_iter()
            .for_each(|word| replies.text(word));
    }
    let mut field = |name: &str, write: &dyn Fn(&mut Vec<u8>)| {
        scratch.clear();
        write(&mut scratch);
        replies.text(name);
        replies.bulk(Some(&scratch));
    };
    field("allow", &|out| out.extend_from_slice(b"true"));
    field("lrn", &|out| call.lrn.write_to(out));
    field("max_seconds", &|out| numdip_rating::push_decimal(out, call.max_seconds.into(), 0));
    for route in call.routes() {
        let carrier = plan.carrier_of(route);
        field("carrier", &|out| out.extend_from_slice(route.carrier.as_bytes()));
        field("rate", &|out| route.tariff.into_iter().for_each(|tariff| tariff.rate.write_to(out)));
        field("number", &|out| plan.write_number(call, carrier, out));
        field("host", &|out| {
            out.extend_from_slice(
                carrier.and_then(|it| it.hosts.first()).map_or("", String::as_str).as_bytes(),
            )
        });
    }
}
