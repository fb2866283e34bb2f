//! The headers that carry our answer: a dipped number, a call's routes, or why it has none.

use std::io::Write;

use numdip_number::{Format, Number};
use serde::Deserialize;

use super::{Status, push_all};
use crate::{Dip, Value, is_host, push_escaped};

const MAX_ROUTING_BYTES: usize = 255;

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

/// How INVITEs are answered.
#[derive(Clone, Debug, Default)]
pub struct Redirector {
    /// How a number that is not ported looks.
    pub not_ported: NotPorted,
    /// How numbers are written.
    pub number_format: Format,
    /// The country code that national numbers lack.
    pub home_code: Option<u16>,
    /// The Contact's host; by default the one that the INVITE was addressed to.
    pub host: Option<String>,
}

/// One address that a call may be sent to.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The carrier's name.
    pub carrier: &'a str,
    /// Its address, which must be one that [`is_host`].
    pub host: &'a str,
    /// What is dialled before the number.
    pub tech_prefix: &'a str,
    /// How it wants numbers, if not as we write them.
    pub number_format: Option<Format>,
}

impl Redirector {
    /// Appends the Contact for the number in a request's URI.
    pub fn push_dip(&self, out: &mut Vec<u8>, uri: &[u8], dip: Dip) -> Status {
        let (number, value) = match dip {
            Dip::Found(_, Value::Text(text)) if text.len() > MAX_ROUTING_BYTES => {
                return Status::Unavailable;
            }
            Dip::Found(number, value) => (number, Some(value)),
            Dip::Missed(number) => (number, None),
            Dip::NoNumber => return Status::NotFound,
            Dip::Failed => return Status::Unavailable,
        };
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
        self.push_value(out, Value::Number(number), self.number_format);
        self.push_portability(out, number, value, self.number_format);
        host.inspect(|host| push_all(out, [b"@", host, b";user=phone"]));
        out.push(b'>');
        Status::Redirect
    }

    /// Appends a Contact for each target, with a falling `q`. `dipped` has the routing number, if
    /// the number was dipped.
    pub fn push_routes(
        &self,
        out: &mut Vec<u8>,
        called: Value,
        dipped: Option<Option<Value>>,
        targets: &[Target],
        max_seconds: u32,
    ) -> Status {
        let step = 1000 / targets.len().max(10);
        for (place, target) in targets.iter().take(1000).enumerate() {
            let (format, q) =
                (target.number_format.unwrap_or(self.number_format), 1000 - place * step.max(1));
            out.extend_from_slice(b"\r\nContact: <sip:");
            push_escaped(out, target.tech_prefix.as_bytes());
            self.push_value(out, called, format);
            if let (Value::Number(number), Some(value)) = (called, dipped) {
                self.push_portability(out, number, value, format);
            }
            let host = target.host;
            write!(out, "@{host};user=phone>;q={};carrier=", q as f64 / 1000.0)
                .expect("a vector takes every write");
            push_escaped(out, target.carrier.as_bytes());
        }
        write!(out, "\r\nX-Max-Seconds: {max_seconds}").expect("a vector takes every write");
        Status::Redirect
    }

    fn push_portability(
        &self,
        out: &mut Vec<u8>,
        number: Number,
        value: Option<Value>,
        format: Format,
    ) {
        let value = value.or((self.not_ported == NotPorted::Rn).then_some(Value::Number(number)));
        if value.is_some() || self.not_ported == NotPorted::Npdi {
            out.extend_from_slice(if value.is_some() { b";npdi;rn=" } else { b";npdi" });
        }
        value.inspect(|&value| self.push_value(out, value, format));
    }

    fn push_value(&self, out: &mut Vec<u8>, value: Value, format: Format) {
        match value {
            Value::Number(number) => format.write(number, self.home_code, out),
            Value::Text(text) => push_escaped(out, text),
        }
    }
}

/// Appends a Reason header (RFC 3326), in which the text can be nothing but text.
pub fn push_reason(out: &mut Vec<u8>, cause: u16, text: &str) {
    let text = String::from_iter(
        text.chars().map(|it| if it.is_control() || "\"\\".contains(it) { ' ' } else { it }),
    );
    write!(out, "\r\nReason: SIP;cause={cause};text=\"{text}\"")
        .expect("a vector takes every write");
}
