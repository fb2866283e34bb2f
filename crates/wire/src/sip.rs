//! A SIP redirect server (RFC 3261) that answers with portability parameters (RFC 4694).
//!
//! It keeps no state. A reply follows from its request and the tables alone, so a retransmitted
//! INVITE gets the same one, and an ACK needs none.

mod contact;
mod request;

use std::io::Write;
use std::net::SocketAddr;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub use self::contact::{NotPorted, Redirector, Target, push_reason};
use self::request::{Request, end_of_headers, integer, is_named};
use crate::push_integer;

/// The longest message, which is also the most that UDP carries.
pub const MAX_MESSAGE_BYTES: usize = 65_535;
const DEFAULT_PORT: u16 = 5060;

/// A stream does not hold SIP, or holds a message that is too long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unframed;

/// The length of the message that a stream begins with. `None` if it has not all come.
pub fn frame(bytes: &[u8]) -> Result<Option<usize>, Unframed> {
    let Some(head) = end_of_headers(&bytes[..bytes.len().min(MAX_MESSAGE_BYTES)]) else {
        return if bytes.len() < MAX_MESSAGE_BYTES { Ok(None) } else { Err(Unframed) };
    };
    // Line breaks between messages keep a connection alive.
    if bytes[..head].trim_ascii().is_empty() {
        return Ok(Some(head));
    }
    let body =
        Request::of(&bytes[..head]).ok_or(Unframed)?.content_length.map_or(Some(0), integer::<u16>);
    let length = body
        .map(|body| head + usize::from(body))
        .filter(|&length| length <= MAX_MESSAGE_BYTES)
        .ok_or(Unframed)?;
    Ok((length <= bytes.len()).then_some(length))
}

/// What an INVITE says of its call.
#[derive(Clone, Copy, Debug)]
pub struct Invite<'a> {
    /// The request's URI, which has the number called.
    pub uri: &'a [u8],
    /// The asserted identity, or else the From header.
    pub caller: &'a [u8],
    /// The call's id.
    pub call_id: &'a [u8],
}

/// The answer to an INVITE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Try the Contacts.
    Redirect,
    /// We do not know the sender.
    Forbidden,
    /// There is no number, or no route. The switch may try its next.
    NotFound,
    /// The fault is ours. The switch may try its next route.
    Unavailable,
    /// The call must not be tried anywhere.
    Decline,
}

/// Appends the reply to a message from `peer`, if it needs one, and gives the port that it goes to
/// over UDP. `invited` appends any headers of its own, each after a line break. With none, the peer
/// is refused.
pub fn answer(
    message: &[u8],
    peer: SocketAddr,
    invited: Option<impl FnOnce(Invite, &mut Vec<u8>) -> Status>,
    out: &mut Vec<u8>,
) -> Option<u16> {
    const LINES: [&str; 5] = [
        "302 Moved Temporarily",
        "403 Forbidden",
        "404 Not Found",
        "503 Service Unavailable",
        "603 Decline",
    ];
    let request = Request::of(message).filter(|it| it.method != b"ACK" && !it.vias.is_empty())?;
    let (Request { uri, from, to, call_id, sequence, asserted, .. }, start) = (&request, out.len());
    let (from, to, call_id, sequence) = (*from, *to, *call_id, *sequence);
    let status = match (request.method, invited) {
        _ if [from, to, call_id, sequence].contains(&None) => "400 Bad Request",
        (_, None) => LINES[Status::Forbidden as usize],
        (b"INVITE", Some(invited)) => {
            let (caller, call_id) =
                (asserted.or(from).unwrap_or_default(), call_id.unwrap_or_default());
            LINES[invited(Invite { uri, caller, call_id }, out) as usize]
        }
        (b"OPTIONS" | b"CANCEL", _) => "200 OK",
        _ => "405 Method Not Allowed",
    };
    if request.method != b"INVITE" {
        out.extend_from_slice(b"\r\nAllow: INVITE, ACK, CANCEL, OPTIONS");
    }
    let own = out.len() - start;
    push_all(out, [b"SIP/2.0 ", status.as_bytes(), b"\r\nVia: "]);
    let port = push_top_via(out, request.vias[0], peer);
    request.vias[1..].iter().for_each(|via| push_all(out, [b"\r\nVia: ", via]));
    for (name, value) in [
        ("\r\nFrom: ", from),
        ("\r\nCall-ID: ", call_id),
        ("\r\nCSeq: ", sequence),
        ("\r\nTo: ", to),
    ] {
        value.inspect(|value| push_all(out, [name.as_bytes(), value]));
    }
    let parameters = |to: &'_ [u8]| {
        to.rsplit(|&byte| byte == b'>')
            .next()
            .unwrap_or_default()
            .split(|&byte| byte == b';')
            .skip(1)
            .any(|it| is_named(it, b"tag"))
    };
    if to.is_some_and(|to| !parameters(to)) {
        out.extend_from_slice(b";tag=");
        push_integer(
            out,
            xxh3_64_with_seed(from.unwrap_or_default(), xxh3_64(call_id.unwrap_or_default())),
        );
    }
    out[start..].rotate_left(own);
    out.extend_from_slice(b"\r\nContent-Length: 0\r\n\r\n");
    Some(port)
}

#[inline(always)]
fn push_all<const N: usize>(out: &mut Vec<u8>, parts: [&[u8]; N]) {
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

/// Appends the first Via with where the request really came from (RFC 3581), and gives the port
/// that the reply goes to.
fn push_top_via(out: &mut Vec<u8>, via: &[u8], peer: SocketAddr) -> u16 {
    let (top, others) = via.split_at(memchr::memchr(b',', via).unwrap_or(via.len()));
    let mut parts = top.trim_ascii_end().split(|&byte| byte == b';');
    let sender = parts.next().unwrap_or_default();
    let address =
        sender.trim_ascii_end().rsplit(u8::is_ascii_whitespace).next().unwrap_or_default();
    let port = address
        .iter()
        .rposition(|&byte| byte == b':')
        .and_then(|colon| Some((colon, integer(&address[colon + 1..])?)));
    let host = &address[..port.map_or(address.len(), |(colon, _)| colon)];
    let (ip, mut wants_port) = (peer.ip().to_canonical(), false);
    out.extend_from_slice(sender);
    for parameter in parts.filter(|it| !is_named(it, b"received")) {
        if is_named(parameter, b"rport") {
            wants_port = true;
            out.extend_from_slice(b";rport=");
            push_integer(out, peer.port());
        } else {
            push_all(out, [b";", parameter]);
        }
    }
    if wants_port
        || integer(host.strip_prefix(b"[").and_then(|it| it.strip_suffix(b"]")).unwrap_or(host))
            != Some(ip)
    {
        write!(out, ";received={ip}").expect("a vector takes every write");
    }
    out.extend_from_slice(others);
    if wants_port { peer.port() } else { port.map_or(DEFAULT_PORT, |(_, port)| port) }
}

#[cfg(test)]
mod tests {
    use numdip_number::Format;

    use super::*;

    const INVITE: &str = "INVITE sip:2025550143@dip.example:5070;transport=udp SIP/2.0\r\n\
        v: SIP/2.0/UDP pbx.example:5062;rport;branch=z9hG4bK1, SIP/2.0/UDP 192.0.2.8\r\n\
        Max-Forwards: 70\r\n\
        VIA : SIP/2.0/TCP 192.0.2.9\r\n\t;branch=z9hG4bK0\r\n\
        f: \"A\" <sip:a@pbx.example>;tag=1\r\nt: <sip:b@x;tag=no>\r\ni: abc\r\nCSeq: 2 INVITE\r\nl: 4\r\n\r\nv=0\n";

    fn reply(redirector: &Redirector, message: &str) -> Option<(u16, String)> {
        let mut out = Vec::new();
        let port = answer(
            message.as_bytes(),
            "192.0.2.1:40000".parse().unwrap(),
            Some(|invite: Invite, out: &mut Vec<u8>| {
                redirector.push_dip(out, invite.uri, crate::example_dip(invite.uri))
            }),
            &mut out,
        )?;
        Some((port, String::from_utf8(out).unwrap()))
    }

    #[test]
    fn an_invite_is_redirected() {
        let tag = xxh3_64_with_seed(b"\"A\" <sip:a@pbx.example>;tag=1", xxh3_64(b"abc"));
        let expected = format!(
            "SIP/2.0 302 Moved Temporarily\r\n\
             Via: SIP/2.0/UDP pbx.example:5062;rport=40000;branch=z9hG4bK1;received=192.0.2.1, SIP/2.0/UDP 192.0.2.8\r\n\
             Via: SIP/2.0/TCP 192.0.2.9\r\n\t;branch=z9hG4bK0\r\n\
             From: \"A\" <sip:a@pbx.example>;tag=1\r\nCall-ID: abc\r\nCSeq: 2 INVITE\r\nTo: <sip:b@x;tag=no>;tag={tag}\r\n\
             Contact: <sip:+12025550143;npdi;rn=+13035550100@dip.example:5070;user=phone>\r\nContent-Length: 0\r\n\r\n"
        );
        assert_eq!(reply(&Redirector::default(), INVITE), Some((40_000, expected)));
        assert_eq!(reply(&Redirector::default(), &INVITE.replace(";rport", "")).unwrap().0, 5062);
    }

    #[test]
    fn contacts_follow_the_settings_and_values_stay_text() {
        for (not_ported, number_format, ending, user) in [
            (NotPorted::Npdi, Format::E164, "44", "+12025550144;npdi"),
            (NotPorted::Rn, Format::National, "44", "2025550144;npdi;rn=2025550144"),
            (NotPorted::Bare, Format::Digits, "44", "12025550144"),
            (
                NotPorted::Bare,
                Format::E164,
                "66",
                "+12025550166;npdi;rn=D2%3B%3E%21%5C%0D%0AVia%3A%20x",
            ),
        ] {
            let redirector = Redirector {
                not_ported,
                number_format,
                home_code: Some(1),
                host: Some("h".into()),
            };
            let (_, text) =
                reply(&redirector, &INVITE.replacen("43@", &format!("{ending}@"), 1)).unwrap();
            assert!(
                text.contains(&format!("\r\nContact: <sip:{user}@h;user=phone>\r\n")),
                "{text}"
            );
        }
    }

    #[test]
    fn all_else_gets_its_own_status() {
        for (old, new, status) in [
            ("43@", "99@", Some("503")),
            ("2025550143@", "alice@", Some("404")),
            ("i: abc", "x: y", Some("400")),
            ("INVITE sip", "OPTIONS sip", Some("200")),
            ("INVITE sip", "REGISTER sip", Some("405")),
            ("INVITE sip", "ACK sip", None),
            (" SIP/2.0\r", " HTTP/1.1\r", None),
        ] {
            let found = reply(&Redirector::default(), &INVITE.replacen(old, new, 1));
            assert_eq!(found.as_ref().map(|(_, text)| &text[8..11]), status, "{new}");
        }
    }

    #[test]
    fn a_stream_is_framed_by_content_length() {
        assert!((0..INVITE.len()).all(|len| frame(&INVITE.as_bytes()[..len]) == Ok(None)));
        assert_eq!(frame(INVITE.repeat(2).as_bytes()), Ok(Some(INVITE.len())));
        assert_eq!(frame(INVITE.replace("l: 4", "l: 99999").as_bytes()), Err(Unframed));
    }
}
