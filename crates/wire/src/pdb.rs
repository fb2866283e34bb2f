//! Kamailio's pdb protocol, in versions 0 and 1.
//!
//! ```text
//! version 1   01  type  code  length  id id   digits 00   [carrier carrier]
//! version 0                                   digits 00   [carrier carrier]
//! ```

use crate::{Dip, Value};

const HEADER_BYTES: usize = 6;
const FOUND: u8 = 1;
const NOT_A_NUMBER: u8 = 2;
const NOT_FOUND: u8 = 3;

/// Appends the reply to a request, and says whether there is one.
///
/// The protocol has no way to say that a look-up failed, or that a value is no carrier id. Those get
/// no reply, which the switch takes for an outage.
pub fn answer<'a>(request: &[u8], dip: impl FnOnce(&[u8]) -> Dip<'a>, out: &mut Vec<u8>) -> bool {
    let (id, body) = match *request {
        [1, 0, 0, length, high, low, ref body @ ..] if usize::from(length) == request.len() => {
            (Some([high, low]), body)
        }
        [b'0'..=b'9' | b'+', ..] => (None, request),
        _ => return false,
    };
    let number = body.split(|&byte| byte == 0).next().unwrap_or_default();
    let Ok(length) = u8::try_from(HEADER_BYTES + number.len() + 3) else { return false };
    let carrier = match dip(number) {
        Dip::Found(_, Value::Text(text)) if let Some(carrier) = carrier_id(text) => Ok(carrier),
        Dip::Missed(_) => Err(NOT_FOUND),
        Dip::NoNumber => Err(NOT_A_NUMBER),
        Dip::Found(..) | Dip::Failed => return false,
    };
    match (id, carrier) {
        (Some([high, low]), Err(code)) => {
            out.extend([1, 1, code, HEADER_BYTES as u8, high, low]);
            return true;
        }
        (Some([high, low]), Ok(_)) => out.extend([1, 1, FOUND, length, high, low]),
        (None, _) => {}
    }
    out.extend_from_slice(number);
    out.push(0);
    out.extend(carrier.unwrap_or(0).to_be_bytes());
    true
}

/// A value as a carrier id, if it fits one.
pub fn carrier_id(text: &[u8]) -> Option<u16> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(request: &[u8], dip: Dip) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        answer(request, |_| dip, &mut out).then_some(out)
    }

    #[test]
    fn each_outcome_has_its_reply() {
        let (request, number) = (
            b"\x01\x00\x00\x0e\x00\x054930123\0",
            numdip_number::Number::from_digits(4_930_123).unwrap(),
        );
        let found = Dip::Found(number, Value::Text(b"0012"));
        assert_eq!(reply(request, found).unwrap(), b"\x01\x01\x01\x10\x00\x054930123\0\x00\x0c");
        assert_eq!(reply(request, Dip::NoNumber).unwrap(), b"\x01\x01\x02\x06\x00\x05");
        assert_eq!(reply(request, Dip::Missed(number)).unwrap(), b"\x01\x01\x03\x06\x00\x05");
        assert_eq!(reply(b"4930123\0", found).unwrap(), b"4930123\0\x00\x0c");
        assert_eq!(reply(b"4930123", Dip::Missed(number)).unwrap(), b"4930123\0\0\0");
        for dip in [Dip::Failed, Dip::Found(number, Value::Text(b"70000"))] {
            assert_eq!(reply(request, dip), None);
        }
        assert_eq!(reply(&request[..10], found), None);
    }
}
