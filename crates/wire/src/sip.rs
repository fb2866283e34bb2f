//! A SIP redirect server (RFC 3261) that answers with portability parameters (RFC 4694).
//!
//! It keeps no state. A reply follows from its request and the tables alone, so a retransmitted
//! INVITE gets the same one, and an ACK needs none.

mod request;

use std::io::Write;
use std::net::SocketAddr;

use numdip_number::Number;
use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::request::{Request, end_of_headers, integer, is_named};
use crate::{Dip, Value, is_host, push_escaped, push_integer};

/// The longest message, which is also the most that UDP carries.
pub const MAX_MESSAGE_BYTES: usize = 65_535;
const MAX_ROUTING_BYTES: usize = 255;
const DEFAULT_PORT: u16 = 5060;

/// How the Contact of a number that is not ported looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NotPorted {
    /// The number and `;npdi`.
    #[default]
    Npdi,
    /// That, and the number again as its `rn`.
    Rn,
    /// The number alone.
    Bare,
}

/// How numbers are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NumberFormat {
    /// `+12025550143`.
    #[default]
    E164,
    /// `12025550143`.
    #[serde(alias = "11")]
    Digits,
    /// `2025550143`. A number of another country keeps its `+`.
    #[serde(alias = "10")]
    National,
}

/// How INVITEs are answered.
#[derive(Clone, Debug, Default)]
pub struct Redirector {
    /// How a number that is not ported looks.
    pub not_ported: NotPorted,
    /// How numbers are written.
    pub number_format: NumberFormat,
    /// The country code that national numbers lack.
    pub home_code: Option<u16>,
    /// The Contact's host; by default the one that the INVITE was addressed to.
    pub host: Option<String>,
}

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

impl Redirector {
    /// Appends the reply to a message from `peer`, if it needs one, and gives the port that it goes
    /// to over UDP. With no `dip`, the peer is refused.
    pub fn answer<'a>(
        &self,
        message: &[u8],
        peer: SocketAddr,
        dip: Option<impl FnOnce(&[u8]) -> Dip<'a>>,
        out: &mut Vec<u8>,
    ) -> Option<u16> {
        let request =
            Request::of(message).filter(|it| it.method != b"ACK" && !it.vias.is_empty())?;
        let Request { from, to, call_id, sequence, .. } = request;
        let (status, found) = match (request.method, dip) {
            _ if [from, to, call_id, sequence].contains(&None) => ("400 Bad Request", None),
            (_, None) => ("403 Forbidden", None),
            (b"INVITE", Some(dip)) => match dip(request.uri) {
                Dip::Found(_, Value::Text(text)) if text.len() > MAX_ROUTING_BYTES => {
                    ("503 Service Unavailable", None)
                }
                Dip::Found(number, value) => ("302 Moved Temporarily", Some((number, Some(value)))),
                Dip::Missed(number) => ("302 Moved Temporarily", Some((number, None))),
                Dip::NoNumber => ("404 Not Found", None),
                Dip::Failed => ("503 Service Unavailable", None),
            },
            (b"OPTIONS" | b"CANCEL", _) => ("200 OK", None),
            _ => ("405 Method Not Allowed", None),
        };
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
        match found {
            Some((number, value)) => self.push_contact(out, request.uri, number, value),
            None if request.method != b"INVITE" => {
                out.extend_from_slice(b"\r\nAllow: INVITE, ACK, CANCEL, OPTIONS")
            }
            None => {}
        }
        out.extend_from_slice(b"\r\nContent-Length: 0\r\n\r\n");
        Some(port)
    }

    fn push_contact(&self, out: &mut Vec<u8>, uri: &[u8], number: Number, value: Option<Value>) {
        let addressed = uri
            .iter()
            .rposition(|&byte| byte == b'@')
            .and_then(|at| uri[at + 1..].split(|byte| b";?".contains(byte)).next());
        let host =
            self.host.as_deref().map(str::as_bytes).or(addressed.filter(|host| is_host(host)));
        out.extend_from_slice(if host.is_some() {
            b"\r\nContact: <sip:"
        } else {
            b"\r\nContact: <tel:"
        });
        self.push_number(out, number);
        let value = value.or((self.not_ported == NotPorted::Rn).then_some(Value::Number(number)));
        if value.is_some() || self.not_ported == NotPorted::Npdi {
            out.extend_from_slice(if value.is_some() { b";npdi;rn=" } else { b";npdi" });
        }
        match value {
            Some(Value::Number(routing)) => self.push_number(out, routing),
            Some(Value::Text(text)) => push_escaped(out, text),
            None => {}
        }
        host.inspect(|host| push_all(out, [b"@", host, b";user=phone"]));
        out.push(b'>');
    }

    fn push_number(&self, out: &mut Vec<u8>, number: Number) {
        let start = out.len();
        number.write_to(out);
        let dropped = match (self.number_format, self.home_code) {
            (NumberFormat::Digits, _) => 1,
            (NumberFormat::National, Some(home)) if number.country_code() == Some(home) => {
                2 + home.ilog10() as usize
            }
            _ => 0,
        };
        out.drain(start..start + dropped);
    }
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
    use super::*;

    const INVITE: &str = "INVITE sip:2025550143@dip.example:5070;transport=udp SIP/2.0\r\n\
        v: SIP/2.0/UDP pbx.example:5062;rport;branch=z9hG4bK1, SIP/2.0/UDP 192.0.2.8\r\n\
        Max-Forwards: 70\r\n\
        VIA : SIP/2.0/TCP 192.0.2.9\r\n\t;branch=z9hG4bK0\r\n\
        f: \"A\" <sip:a@pbx.example>;tag=1\r\nt: <sip:b@x;tag=no>\r\ni: abc\r\nCSeq: 2 INVITE\r\nl: 4\r\n\r\nv=0\n";

    fn reply(redirector: &Redirector, message: &str) -> Option<(u16, String)> {
        let mut out = Vec::new();
        let port = redirector.answer(
            message.as_bytes(),
            "192.0.2.1:40000".parse().unwrap(),
            Some(crate::example_dip),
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
            (NotPorted::Npdi, NumberFormat::E164, "44", "+12025550144;npdi"),
            (NotPorted::Rn, NumberFormat::National, "44", "2025550144;npdi;rn=2025550144"),
            (NotPorted::Bare, NumberFormat::Digits, "44", "12025550144"),
            (
                NotPorted::Bare,
                NumberFormat::E164,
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
