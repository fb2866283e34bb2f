//! ENUM (RFC 6116 and RFC 4769): a number's NAPTR record, under its reversed digits.
//!
//! A reply is its request with the flags changed and records added, so the question comes back in
//! the letter case in which it was asked.

use serde::Deserialize;

use crate::{Dip, Value, push_escaped};

const HEADER_BYTES: usize = 12;
const MAX_NAME_BYTES: usize = 255;
const MAX_LABEL_BYTES: usize = 63;
/// What a reply over UDP may hold without EDNS, and with it.
const PLAIN_BYTES: usize = 512;
const EDNS_BYTES: u16 = 1232;

const SOA: u16 = 6;
const NAPTR: u16 = 35;
const OPT: u16 = 41;
const ANY: u16 = 255;
const INTERNET: u16 = 1;

#[derive(Clone, Copy)]
enum Code {
    NoError = 0,
    FormatError = 1,
    ServerFailure = 2,
    NoSuchName = 3,
    NotImplemented = 4,
    Refused = 5,
    BadVersion = 16,
}

/// The `[enum]` settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The zone.
    pub suffix: String,
    /// The records' service. One for SIP gives `sip:` URIs, and any other `tel:` ones.
    pub service: String,
    /// The host of `sip:` URIs; by default the zone.
    pub host: Option<String>,
    /// For how many seconds an answer may be cached.
    pub ttl: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { suffix: "e164.arpa".into(), service: "E2U+pstn:tel".into(), host: None, ttl: 60 }
    }
}

/// A zone that answers for numbers.
#[derive(Clone, Debug)]
pub struct Zone {
    /// As it is in a message, in lower case.
    name: Vec<u8>,
    service: Vec<u8>,
    /// What comes before the number in a record's expression, and what after its parameters.
    around: [String; 2],
    ttl: u32,
}

struct Question<'a> {
    name: &'a [u8],
    kind: u16,
    class: u16,
    /// Where it ends in the request.
    end: usize,
    /// The size that the client takes, and its version of EDNS.
    edns: Option<(u16, u8)>,
}

impl<'a> Question<'a> {
    fn of(request: &'a [u8]) -> Option<Self> {
        let word =
            |at: usize| request.get(at..)?.first_chunk().map(|word| u16::from_be_bytes(*word));
        let mut at = HEADER_BYTES;
        while let len @ 1.. = usize::from(*request.get(at)?) {
            at += 1 + Some(len).filter(|&len| len <= MAX_LABEL_BYTES)?;
        }
        let (name, end) = (&request[HEADER_BYTES..=at], at + 5);
        let has_edns = word(10)? > 0 && request.get(end) == Some(&0) && word(end + 1) == Some(OPT);
        let edns = if has_edns { Some((word(end + 3)?, *request.get(end + 6)?)) } else { None };
        let is_usual = [word(4)?, word(6)?, word(8)?] == [1, 0, 0] && name.len() <= MAX_NAME_BYTES;
        is_usual.then_some(Self { name, kind: word(at + 1)?, class: word(at + 3)?, end, edns })
    }
}

impl Zone {
    /// Checks the settings.
    pub fn new(settings: &Settings) -> Result<Self, &'static str> {
        let (suffix, service) =
            (settings.suffix.trim_matches('.').to_ascii_lowercase(), &settings.service);
        let host = settings.host.as_ref().unwrap_or(&suffix);
        let is_label =
            |label: &str| label.len() <= MAX_LABEL_BYTES && crate::is_host(label.as_bytes());
        if !suffix.split('.').all(is_label)
            || suffix.len() > 128
            || !crate::is_host(host.as_bytes())
            || host.len() > 128
        {
            return Err("suffix and host must be domain names of up to 128 characters");
        } else if service.len() > 64 || !service.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("service must be like E2U+pstn:tel");
        }
        let around = match service.to_ascii_lowercase().ends_with("sip") {
            true => ["!^.*$!sip:".into(), format!("@{host};user=phone!")],
            false => ["!^.*$!tel:".into(), "!".into()],
        };
        let name = suffix
            .split('.')
            .flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()))
            .chain([0]);
        Ok(Self {
            name: name.collect(),
            service: service.clone().into(),
            around,
            ttl: settings.ttl.min(i32::MAX as u32),
        })
    }

    /// Appends the reply to a request, and says whether there is one. With no `dip`, the client is refused.
    pub fn answer<'a>(
        &self,
        request: &[u8],
        over_udp: bool,
        dip: Option<impl FnOnce(&[u8]) -> Dip<'a>>,
        out: &mut Vec<u8>,
    ) -> bool {
        const IS_REPLY: u8 = 0x80;
        const OPCODE: u8 = 0x78;
        const AUTHORITATIVE: u8 = 0x04;
        const TRUNCATED: u8 = 0x02;
        const RECURSION_DESIRED: u8 = 0x01;
        let Some(&[high, low, flags, ..]) =
            request.first_chunk::<HEADER_BYTES>().filter(|it| it[2] & IS_REPLY == 0)
        else {
            return false;
        };
        let (start, question) = (out.len(), Question::of(request));
        out.extend([
            high,
            low,
            IS_REPLY | flags & (OPCODE | RECURSION_DESIRED),
            0,
            0,
            u8::from(question.is_some()),
            0,
            0,
            0,
            0,
            0,
            0,
        ]);
        out.extend_from_slice(
            &request[HEADER_BYTES..question.as_ref().map_or(HEADER_BYTES, |it| it.end)],
        );
        let (records, edns) = (out.len(), question.as_ref().and_then(|it| it.edns));
        let (code, [answers, authorities]) = match (&question, dip) {
            _ if flags & OPCODE != 0 => (Code::NotImplemented, [0, 0]),
            (None, _) => (Code::FormatError, [0, 0]),
            _ if edns.is_some_and(|(_, version)| version > 0) => (Code::BadVersion, [0, 0]),
            (Some(question), Some(dip)) => self.records(question, dip, out),
            (_, None) => (Code::Refused, [0, 0]),
        };
        let room = edns.map_or(PLAIN_BYTES, |(size, _)| usize::from(size).max(PLAIN_BYTES) - 11);
        if over_udp && out.len() - start > room {
            out.truncate(records);
            out[start + 2] |= TRUNCATED;
        } else {
            (out[start + 7], out[start + 9]) = (answers, authorities);
        }
        out[start + 2] |=
            if matches!(code, Code::NoError | Code::NoSuchName) { AUTHORITATIVE } else { 0 };
        out[start + 3] = code as u8 & 15;
        if edns.is_some() {
            out[start + 11] = 1;
            let [high, low] = EDNS_BYTES.to_be_bytes();
            out.extend([0, 0, OPT as u8, high, low, code as u8 >> 4, 0, 0, 0, 0, 0]);
        }
        true
    }

    /// Appends the records for a question, and says how many are answers and how many authorities.
    fn records<'a>(
        &self,
        question: &Question,
        dip: impl FnOnce(&[u8]) -> Dip<'a>,
        out: &mut Vec<u8>,
    ) -> (Code, [u8; 2]) {
        let (name, mut apex) = (question.name, 0);
        while name.len() - apex > self.name.len() {
            apex += 1 + usize::from(name[apex]);
        }
        if !name[apex..].eq_ignore_ascii_case(&self.name)
            || ![INTERNET, ANY].contains(&question.class)
        {
            return (Code::Refused, [0, 0]);
        }
        let (mut number, labels) = ([b'+'; 1 + numdip_number::MAX_DIGITS], name[..apex].chunks(2));
        let digits = labels.len();
        let is_digit = |label: &[u8]| matches!(label, [1, b'0'..=b'9']);
        let exists = digits < number.len() && labels.clone().all(is_digit);
        if exists && digits > 0 && [NAPTR, ANY].contains(&question.kind) {
            number[1..].iter_mut().zip(labels.rev()).for_each(|(digit, label)| *digit = label[1]);
            let (number, value) = match dip(&number[..=digits]) {
                Dip::Found(number, value) => (Some(number), Some(value)),
                Dip::Missed(number) => (Some(number), None),
                Dip::NoNumber => (None, None),
                Dip::Failed => return (Code::ServerFailure, [0, 0]),
            };
            if let Some(number) = number {
                let fits = self.push_naptr(out, number, value);
                return if fits { (Code::NoError, [1, 0]) } else { (Code::ServerFailure, [0, 0]) };
            }
        }
        self.push_record(out, HEADER_BYTES + apex, SOA, |out| {
            out.extend([pointer(HEADER_BYTES + apex); 2].as_flattened());
            // The serial, and times for secondaries, of which there are none. Then the time for a miss.
            out.extend([1, 3600, 600, 604_800, self.ttl].map(u32::to_be_bytes).as_flattened());
        });
        let code = if exists { Code::NoError } else { Code::NoSuchName };
        (code, if apex == 0 && question.kind == SOA { [1, 0] } else { [0, 1] })
    }

    /// Says whether the value fits a record.
    fn push_naptr(
        &self,
        out: &mut Vec<u8>,
        number: numdip_number::Number,
        value: Option<Value>,
    ) -> bool {
        let (start, mut length) = (out.len(), None);
        self.push_record(out, HEADER_BYTES, NAPTR, |out| {
            // Order 10, preference 100, and the flag of a final answer.
            out.extend([0, 10, 0, 100, 1, b'u', self.service.len() as u8]);
            out.extend_from_slice(&self.service);
            out.push(0);
            let expression = out.len();
            out.extend_from_slice(self.around[0].as_bytes());
            number.write_to(out);
            out.extend_from_slice(if value.is_some() { b";npdi;rn=" } else { b";npdi" });
            match value {
                Some(Value::Number(routing)) => routing.write_to(out),
                Some(Value::Text(text)) => {
                    push_escaped(out, &text[..text.len().min(MAX_NAME_BYTES)])
                }
                None => {}
            }
            out.extend_from_slice(self.around[1].as_bytes());
            length = u8::try_from(out.len() - expression).ok();
            out[expression - 1] = length.unwrap_or(0);
            out.push(0);
        });
        length.is_none().then(|| out.truncate(start));
        length.is_some()
    }

    #[inline(always)]
    fn push_record(
        &self,
        out: &mut Vec<u8>,
        name_at: usize,
        kind: u16,
        data: impl FnOnce(&mut Vec<u8>),
    ) {
        out.extend_from_slice(
            [pointer(name_at), kind.to_be_bytes(), INTERNET.to_be_bytes()].as_flattened(),
        );
        out.extend(self.ttl.to_be_bytes());
        out.extend([0, 0]);
        let start = out.len();
        data(out);
        let length = (out.len() - start) as u16;
        out[start - 2..start].copy_from_slice(&length.to_be_bytes());
    }
}

/// Stands for the name at an offset in the message.
fn pointer(offset: usize) -> [u8; 2] {
    (0xc000 | offset as u16).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The code, the counts of answers and authorities, and the reply as text.
    fn ask(name: &str, kind: u16) -> (u8, [u8; 2], String) {
        let mut request = vec![7, 9, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        request.extend(
            name.split('.').flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes())),
        );
        request.extend([0, 0, kind as u8, 0, 1]);
        let mut reply = Vec::new();
        assert!(Zone::new(&Settings::default()).unwrap().answer(
            &request,
            true,
            Some(crate::example_dip),
            &mut reply
        ));
        assert_eq!((&reply[..2], &reply[12..request.len()]), (&request[..2], &request[12..]));
        (reply[3], [reply[7], reply[9]], String::from_utf8_lossy(&reply).into_owned())
    }

    #[test]
    fn numbers_get_a_record_whether_ported_or_not() {
        for (ending, uri) in [
            ("3.4", "43;npdi;rn=+13035550100!"),
            ("4.4", "44;npdi!"),
            ("6.6", "66;npdi;rn=D2%3B%3E%21%5C%0D%0AVia%3A%20x!"),
        ] {
            let (code, counts, text) = ask(&format!("{ending}.1.0.5.5.5.2.0.2.1.E164.Arpa"), NAPTR);
            assert_eq!((code, counts), (0, [1, 0]));
            assert!(text.ends_with(&format!("!^.*$!tel:+120255501{uri}\0")), "{text}");
        }
    }

    #[test]
    fn all_else_gets_its_own_code() {
        for (name, kind, code, counts) in [
            ("3.4.1.0.5.5.5.2.0.2.1.e164.arpa", 1, 0, [0, 1]),
            ("2.0.2.1.e164.arpa", NAPTR, 0, [0, 1]),
            ("e164.arpa", SOA, 0, [1, 0]),
            ("www.e164.arpa", NAPTR, 3, [0, 1]),
            ("9.9.1.0.5.5.5.2.0.2.1.e164.arpa", NAPTR, 2, [0, 0]),
            ("1.note164.arpa", NAPTR, 5, [0, 0]),
            ("arpa", NAPTR, 5, [0, 0]),
        ] {
            let found = ask(name, kind);
            assert_eq!((found.0, found.1), (code, counts), "{name}");
        }
    }
}
