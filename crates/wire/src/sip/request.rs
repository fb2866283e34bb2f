//! Finds the parts of a SIP request that a redirect server needs.

use memchr::{memchr, memchr_iter};

/// A request's first line and headers. Values are as they were written, folded or not.
#[derive(Default)]
pub(super) struct Request<'a> {
    pub(super) method: &'a [u8],
    pub(super) uri: &'a [u8],
    pub(super) vias: Vec<&'a [u8]>,
    pub(super) from: Option<&'a [u8]>,
    pub(super) asserted: Option<&'a [u8]>,
    pub(super) to: Option<&'a [u8]>,
    pub(super) call_id: Option<&'a [u8]>,
    pub(super) sequence: Option<&'a [u8]>,
    pub(super) content_length: Option<&'a [u8]>,
}

/// Where the blank line after a message's headers ends.
pub(super) fn end_of_headers(bytes: &[u8]) -> Option<usize> {
    memchr_iter(b'\n', bytes).find_map(|at| match bytes[at + 1..] {
        [b'\r', b'\n', ..] => Some(at + 3),
        [b'\n', ..] => Some(at + 2),
        _ => None,
    })
}

impl<'a> Request<'a> {
    /// `None` if the message is a response, or is not SIP.
    pub(super) fn of(message: &'a [u8]) -> Option<Self> {
        let message = message.trim_ascii_start();
        let head = &message[..end_of_headers(message).unwrap_or(message.len())];
        let mut start = 0;
        // A line that begins with a space goes on with the one before.
        let ends =
            memchr_iter(b'\n', head).filter(|&at| !matches!(head.get(at + 1), Some(b' ' | b'\t')));
        let mut lines = ends
            .chain([head.len()])
            .map(|end| &head[std::mem::replace(&mut start, end)..end])
            .map(<[u8]>::trim_ascii);
        let mut words = lines.next()?.split(|&byte| byte == b' ');
        let mut request = Self { method: words.next()?, uri: words.next()?, ..Self::default() };
        if !words.next()?.eq_ignore_ascii_case(b"SIP/2.0") {
            return None;
        }
        for line in lines {
            let Some(colon) = memchr(b':', line) else { continue };
            let (name, value) =
                (line[..colon].trim_ascii_end(), line[colon + 1..].trim_ascii_start());
            let is = |long: &[u8], short: &[u8]| {
                name.eq_ignore_ascii_case(long) || name.eq_ignore_ascii_case(short)
            };
            let only = match name.first().map(u8::to_ascii_lowercase) {
                Some(b'v') if is(b"via", b"v") => {
                    request.vias.push(value);
                    continue;
                }
                Some(b'f') if is(b"from", b"f") => &mut request.from,
                Some(b'p') if name.eq_ignore_ascii_case(b"p-asserted-identity") => {
                    &mut request.asserted
                }
                Some(b't') if is(b"to", b"t") => &mut request.to,
                Some(b'c' | b'i') if is(b"call-id", b"i") => &mut request.call_id,
                Some(b'c') if is(b"cseq", b"cseq") => &mut request.sequence,
                Some(b'c' | b'l') if is(b"content-length", b"l") => &mut request.content_length,
                _ => continue,
            };
            only.get_or_insert(value);
        }
        Some(request)
    }
}

pub(super) fn integer<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// Whether a parameter, such as `tag=1` or `rport`, has this name.
pub(super) fn is_named(parameter: &[u8], name: &[u8]) -> bool {
    parameter
        .split(|&byte| byte == b'=')
        .next()
        .is_some_and(|own| own.trim_ascii().eq_ignore_ascii_case(name))
}
