//! The Redis protocol: a key is `TABLE:NUMBER`, and its value is the row.

mod calls;
mod greeting;
mod reads;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use numdip_wire::resp::{self, MAX_REQUEST_BYTES, Replies};

use self::reads::Reads;
use crate::metrics::Outcome;
use crate::snapshot::Snapshot;
use crate::stream::{Session, Step};
use crate::{LARGE_BYTES, PATIENCE, Protocol, Server};

/// Enough for any greeting, and all that a stranger may send.
const MAX_UNTRUSTED_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Redis {
    is_resp3: bool,
    /// It is checked again for each batch, so a token that is withdrawn stops working.
    token: Vec<u8>,
    /// After `MULTI`: how many requests wait, and their bytes.
    queued: Option<(usize, Vec<u8>)>,
    owed: calls::Owed,
}

/// The longest command's name, in capitals.
type Name = [u8; 8];

#[inline(always)]
fn capitals<'a>(word: &[u8], name: &'a mut Name) -> &'a [u8] {
    let Some(name) = name.get_mut(..word.len()) else { return &[] };
    name.iter_mut().zip(word).for_each(|(capital, letter)| *capital = letter.to_ascii_uppercase());
    name
}

impl Redis {
    fn may_read(&self, snapshot: &Snapshot) -> bool {
        snapshot.settings.access.right_of(&self.token).is_some()
    }

    /// Answers requests until `out` has `most` bytes.
    fn answer(
        &mut self,
        server: &Server,
        snapshot: &Snapshot,
        input: &[u8],
        out: &mut Vec<u8>,
        most: usize,
    ) -> Step {
        let (mut reads, mut replies) =
            (Reads::new(server, snapshot), Replies { out, is_resp3: self.is_resp3 });
        let (mut words, mut taken, mut may_read) = (Vec::new(), 0, self.may_read(snapshot));
        let mut desk = None;
        while replies.out.len() < most && self.owed.question.is_none() {
            let request = match resp::parse(&input[taken..], &mut words) {
                Ok(Some(length)) => &input[taken..taken + length],
                Ok(None) if may_read || input.len() - taken < MAX_UNTRUSTED_BYTES => break,
                refused => {
                    reads.flush(&mut replies);
                    replies
                        .error(&refused.err().map_or(NO_AUTH.into(), |why| format!("ERR {why}")));
                    return Step::Close;
                }
            };
            taken += request.len();
            let (Some((command, arguments)), mut name) = (words.split_first(), Name::default())
            else {
                continue;
            };
            let name = capitals(command, &mut name);
            // A transaction is answered whole.
            if most == LARGE_BYTES && self.owed.holds_up(name, arguments) {
                taken -= request.len();
                break;
            }
            if may_read && self.queued.is_none() && reads.defer(name, arguments, &mut replies) {
                continue;
            }
            reads.flush(&mut replies);
            match (name, &mut self.queued) {
                // A web page can send HTTP to any port, and its body must not pass for commands.
                (b"POST" | b"HOST:", _) => return Step::Close,
                (b"QUIT", _) => {
                    replies.status("OK");
                    return Step::Close;
                }
                (b"AUTH" | b"HELLO", None) => {
                    self.greet(snapshot, name, arguments, &mut replies);
                    may_read = self.may_read(snapshot);
                }
                _ if !may_read => {
                    server.metrics.count(Protocol::Redis, Outcome::Refused, 1);
                    replies.error(NO_AUTH);
                }
                (b"MULTI", None) => {
                    self.queued = Some((0, Vec::new()));
                    replies.status("OK");
                }
                (b"MULTI", Some(_)) => replies.error("ERR MULTI calls can not be nested"),
                (b"DISCARD", Some(_)) => {
                    self.queued = None;
                    replies.status("OK");
                }
                (b"EXEC", Some(_)) => {
                    let (count, requests) = self.queued.take().unwrap_or_default();
                    replies.array(count);
                    if !matches!(self.answer(server, snapshot, &requests, replies.out, crate::MAX_REPLY_BYTES), Step::Took(all) if all == requests.len())
                    {
                        return Step::Close;
                    }
                }
                (_, Some((_, requests))) if requests.len() + request.len() > MAX_REQUEST_BYTES => {
                    replies.error(&format!("ERR {}", resp::Malformed::TooLong));
                    return Step::Close;
                }
                (b"STATS", Some(_)) => replies.error("ERR STATS cannot be part of a transaction"),
                (_, Some((count, requests))) => {
                    *count += 1;
                    requests.extend_from_slice(request);
                    replies.status("QUEUED");
                }
                (b"EXISTS" | b"HGET" | b"HMGET" | b"HGETALL", None) => {
                    reads.answer_now(name, arguments, &mut replies)
                }
                (b"STATS", None) => self.owed.ask(arguments, &mut replies),
                (b"EVENT" | b"ROUTE", None) => {
                    let desk = desk
                        .get_or_insert_with(|| calls::Commands::new(server, snapshot, &self.token));
                    desk.answer(request, name, arguments, &mut self.owed, &mut replies)
                }
                (_, None) => greeting::housekeeping(name, command, arguments, &mut replies),
            }
        }
        reads.flush(&mut replies);
        Step::Took(taken)
    }
}

const NO_AUTH: &str = "NOAUTH Authentication required.";

impl Session for Redis {
    fn idle_limit(&self, snapshot: &Snapshot) -> Option<Duration> {
        (!self.may_read(snapshot) || self.queued.is_some()).then_some(PATIENCE)
    }

    fn take(
        &mut self,
        server: &Server,
        snapshot: &Snapshot,
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Step {
        self.answer(server, snapshot, input, out, LARGE_BYTES)
    }

    async fn settle(&mut self, server: &Arc<Server>, out: &mut Vec<u8>) -> io::Result<()> {
        if self.owed.is_nothing() {
            return Ok(());
        }
        Box::pin(
            std::mem::take(&mut self.owed).pay(server, Replies { out, is_resp3: self.is_resp3 }),
        )
        .await
    }

    fn is_large(&self) -> bool {
        self.queued.as_ref().is_some_and(|(_, requests)| requests.len() > LARGE_BYTES)
    }
}
