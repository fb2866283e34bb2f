//! The commands with which clients open and keep a connection.

use numdip_wire::resp::Replies;

use super::{NO_AUTH, Redis};
use crate::snapshot::Snapshot;

/// Clients choose their features by the version of Redis that they are told.
const REDIS_VERSION: &str = "7.0.0";

impl Redis {
    /// Answers `AUTH [user] token` and `HELLO [version [AUTH user token] …]`. Any user will do.
    pub(super) fn greet(
        &mut self,
        snapshot: &Snapshot,
        name: &[u8],
        arguments: &[&[u8]],
        replies: &mut Replies,
    ) {
        let is_hello = name == b"HELLO";
        let token = match arguments {
            [token] | [_, token] if !is_hello => Some(*token),
            _ if !is_hello => return replies.error(WRONG_COUNT),
            [version, ..] if !matches!(*version, b"2" | b"3") => {
                return replies.error("NOPROTO unsupported protocol version");
            }
            _ => arguments
                .windows(3)
                .find(|words| words[0].eq_ignore_ascii_case(b"AUTH"))
                .map(|words| words[2]),
        };
        match token {
            Some(token) if snapshot.settings.access.right_of(token).is_none() => {
                return replies
                    .error("WRONGPASS invalid username-password pair or user is disabled.");
            }
            Some(token) => self.token = token[..token.len().min(super::MAX_UNTRUSTED_BYTES)].into(),
            None if !self.may_read(snapshot) => return replies.error(NO_AUTH),
            None => {}
        }
        if !is_hello {
            return replies.status("OK");
        }
        self.is_resp3 = arguments.first().map_or(self.is_resp3, |version| *version == b"3");
        replies.is_resp3 = self.is_resp3;
        replies.map(7);
        ["server", "numdip", "version", REDIS_VERSION, "proto"]
            .into_iter()
            .for_each(|word| replies.text(word));
        replies.integer(2 + usize::from(self.is_resp3));
        replies.text("id");
        replies.integer(1);
        ["mode", "standalone", "role", "master", "modules"]
            .into_iter()
            .for_each(|word| replies.text(word));
        replies.array(0);
    }
}

pub(super) const WRONG_COUNT: &str = "ERR wrong number of arguments";

/// Answers what clients send without being asked to, and refuses all else.
pub(super) fn housekeeping(
    name: &[u8],
    command: &[u8],
    arguments: &[&[u8]],
    replies: &mut Replies,
) {
    let is = |word: &[u8], wanted: &str| word.eq_ignore_ascii_case(wanted.as_bytes());
    match (name, arguments) {
        (b"PING", []) => replies.status("PONG"),
        (b"PING" | b"ECHO", [text]) => replies.bulk(Some(text)),
        (b"SELECT", [b"0"]) | (b"READONLY", []) => replies.status("OK"),
        (b"SELECT", [_]) => replies.error("ERR DB index is out of range"),
        (b"CLIENT", [action, _, ..]) if is(action, "SETINFO") || is(action, "SETNAME") => replies.status("OK"),
        (b"COMMAND", [action, ..]) if is(action, "DOCS") => replies.map(0),
        (b"COMMAND", []) => replies.array(0),
        (b"CONFIG", [action, setting, ..]) if is(action, "GET") => {
            let known = [("save", ""), ("appendonly", "no"), ("databases", "1")].into_iter().find(|(name, _)| is(setting, name));
            replies.map(usize::from(known.is_some()));
            known.into_iter().flat_map(<[_; 2]>::from).for_each(|word| replies.text(word));
        }
        (b"INFO", _) => replies.text(&format!(
            "# Server\r\nredis_version:{REDIS_VERSION}\r\nnumdip_version:{}\r\nredis_mode:standalone\r\n\r\n\
             # Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\n",
            env!("CARGO_PKG_VERSION")
        )),
        (b"GET" | b"MGET" | b"PING" | b"ECHO" | b"SELECT", _) => replies.error(WRONG_COUNT),
        _ => replies.error(&format!("ERR unknown command '{}'", command[..command.len().min(40)].escape_ascii())),
    }
}
