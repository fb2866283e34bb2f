//! The Redis protocol, in versions 2 and 3.

use memchr::memchr;

use crate::push_integer;

/// The longest request.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;
/// The most keys in one request.
pub const MAX_KEYS: usize = 100_000;
const MAX_INLINE_BYTES: usize = 64 << 10;
const MAX_LENGTH_DIGITS: usize = 10;

/// Why a connection cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// The bytes are no request.
    #[error("Protocol error: expected an array of bulk strings")]
    Syntax,
    /// The request is past [`MAX_REQUEST_BYTES`].
    #[error("Protocol error: the request is longer than the limit of 16 MiB")]
    TooLong,
    /// The request is past [`MAX_KEYS`].
    #[error("Protocol error: the request has more keys than the limit of {MAX_KEYS}")]
    TooManyKeys,
}

/// Replaces `words` with those of the request that `bytes` begin with, and gives its length. `None`
/// if it has not all come. A blank line is a request of no words.
#[inline]
pub fn parse<'a>(bytes: &'a [u8], words: &mut Vec<&'a [u8]>) -> Result<Option<usize>, Malformed> {
    words.clear();
    if bytes.first().is_some_and(|&first| first != b'*') {
        let Some(end) = memchr(b'\n', &bytes[..bytes.len().min(MAX_INLINE_BYTES)]) else {
            return if bytes.len() < MAX_INLINE_BYTES { Ok(None) } else { Err(Malformed::Syntax) };
        };
        words.extend(bytes[..end].split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()));
        return Ok(Some(end + 1));
    }
    let Some((count, mut at)) = length(bytes, 0, b'*')? else { return Ok(None) };
    if count > MAX_KEYS + 1 {
        return Err(Malformed::TooManyKeys);
    }
    words.reserve(count.min(bytes.len()));
    for _ in 0..count {
        let Some((len, start)) = length(bytes, at, b'$')? else { return Ok(None) };
        at = start + len + 2;
        match bytes.get(start..at) {
            _ if at > MAX_REQUEST_BYTES => return Err(Malformed::TooLong),
            Some([word @ .., b'\r', b'\n']) => words.push(word),
            Some(_) => return Err(Malformed::Syntax),
            None => return Ok(None),
        }
    }
    Ok(Some(at))
}

/// The number on the line at `at`, which begins with `mark`, and where the next line begins.
#[inline(always)]
fn length(bytes: &[u8], at: usize, mark: u8) -> Result<Option<(usize, usize)>, Malformed> {
    let mut length = 0;
    for (place, &byte) in bytes[at..].iter().enumerate() {
        match (place, byte) {
            (0, _) if byte == mark => {}
            (1..=MAX_LENGTH_DIGITS, b'0'..=b'9') => length = length * 10 + usize::from(byte - b'0'),
            (2.., b'\r') if bytes.get(at + place + 1).is_none() => break,
            (2.., b'\r') if bytes[at + place + 1] == b'\n' => {
                return Ok(Some((length, at + place + 2)));
            }
            _ => return Err(Malformed::Syntax),
        }
    }
    Ok(None)
}

/// Appends replies.
pub struct Replies<'a> {
    /// Where they go.
    pub out: &'a mut Vec<u8>,
    /// The client asked for version 3.
    pub is_resp3: bool,
}

impl Replies<'_> {
    #[inline(always)]
    fn counted(&mut self, mark: u8, count: usize) {
        match count {
            0..10 => self.out.extend_from_slice(&[mark, b'0' + count as u8, b'\r', b'\n']),
            10..100 => self.out.extend_from_slice(&[
                mark,
                b'0' + (count / 10) as u8,
                b'0' + (count % 10) as u8,
                b'\r',
                b'\n',
            ]),
            _ => {
                self.out.push(mark);
                push_integer(self.out, count);
                self.out.extend_from_slice(b"\r\n");
            }
        }
    }

    /// A string, or a null.
    #[inline(always)]
    pub fn bulk(&mut self, text: Option<&[u8]>) {
        let Some(text) = text else {
            return self.out.extend_from_slice(if self.is_resp3 { b"_\r\n" } else { b"$-1\r\n" });
        };
        self.counted(b'$', text.len());
        self.out.extend_from_slice(text);
        self.out.extend_from_slice(b"\r\n");
    }

    /// A string.
    pub fn text(&mut self, text: &str) {
        self.bulk(Some(text.as_bytes()));
    }

    /// A count.
    pub fn integer(&mut self, count: usize) {
        self.counted(b':', count);
    }

    /// The start of an array.
    #[inline]
    pub fn array(&mut self, items: usize) {
        self.counted(b'*', items);
    }

    /// The start of a map, which in version 2 is an array of names and values by turns.
    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3 { self.counted(b'%', pairs) } else { self.array(2 * pairs) }
    }

    /// A word such as `OK`.
    pub fn status(&mut self, word: &'static str) {
        self.out.extend([b"+", word.as_bytes(), b"\r\n"].concat());
    }

    /// An error, which begins with its code. Line breaks in it become spaces.
    pub fn error(&mut self, message: &str) {
        self.out.extend([b"-", message.replace(['\r', '\n'], " ").as_bytes(), b"\r\n"].concat());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_whole_only_at_its_last_byte() {
        for request in [&b"*2\r\n$3\r\nGET\r\n$4\r\nt:\r\n\r\n"[..], b" GET  t:1\r\n"] {
            let mut words = Vec::new();
            assert!((0..request.len()).all(|len| parse(&request[..len], &mut words) == Ok(None)));
            assert_eq!(parse(request, &mut words), Ok(Some(request.len())));
            assert!(words.len() == 2 && words[0] == b"GET");
        }
    }

    #[test]
    fn limits_and_nonsense_are_refused_at_once() {
        for (request, why) in [
            ("*100002\r\n", Malformed::TooManyKeys),
            ("*1\r\n$16777216\r\n", Malformed::TooLong),
            ("*1\r\n$99999999999", Malformed::Syntax),
            ("*-1\r\n", Malformed::Syntax),
            ("*1\r\n*1\r\n", Malformed::Syntax),
            ("*1\r\n$1\r\nabc", Malformed::Syntax),
        ] {
            assert_eq!(parse(request.as_bytes(), &mut Vec::new()), Err(why), "{request:?}");
        }
    }
}
