//! The messages that switches send, and our answers. There is no socket here, and no clock.
//!
//! [`sip`], [`dns`] and [`pdb`] each turn one request into one reply, and ask their caller for the
//! [`Dip`] in between. [`resp`] only parses and encodes, since Redis requests are answered in batches.

pub mod dns;
pub mod pdb;
pub mod resp;
pub mod sip;

use numdip_number::Number;

/// What a look-up gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dip<'a> {
    /// The number has a value.
    Found(Number, Value<'a>),
    /// It has none, so it is not ported.
    Missed(Number),
    /// The request holds no number.
    NoNumber,
    /// A table is missing or damaged, so nothing is known.
    Failed,
}

/// A table's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// One that is a phone number.
    Number(Number),
    /// Any other, such as a routing number in hex.
    Text(&'a [u8]),
}

fn push_integer(out: &mut Vec<u8>, integer: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
}

/// Appends text as part of a URI's user, in which it can be nothing but text.
fn push_escaped(out: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        if byte.is_ascii_alphanumeric() || b"+-._*".contains(&byte) {
            out.push(byte);
        } else {
            let hex = |digit: u8| b"0123456789ABCDEF"[usize::from(digit)];
            out.extend([b'%', hex(byte >> 4), hex(byte & 15)]);
        }
    }
}

/// Whether text can be the host, and perhaps the port, of a URI.
pub fn is_host(text: &[u8]) -> bool {
    (1..=255).contains(&text.len())
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(byte))
}

#[cfg(test)]
fn example_dip(text: &[u8]) -> Dip<'static> {
    let reader = numdip_number::Reader::new(&numdip_number::Options {
        region: "US".parse().ok(),
        ..Default::default()
    });
    match reader.read(text) {
        Ok(number) if number.digits() % 100 == 43 => {
            Dip::Found(number, Value::Number(reader.read(b"3035550100").unwrap()))
        }
        Ok(number) if number.digits() % 100 == 66 => {
            Dip::Found(number, Value::Text(b"D2;>!\\\r\nVia: x"))
        }
        Ok(number) if number.digits() % 100 == 99 => Dip::Failed,
        Ok(number) => Dip::Missed(number),
        Err(_) => Dip::NoNumber,
    }
}
