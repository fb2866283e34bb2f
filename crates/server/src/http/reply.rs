//! Makes replies from their bodies.

use hyper::StatusCode;
use hyper::header::{self, HeaderMap, HeaderValue};

use super::body::Body;
use super::{JSON, Response};

pub(super) fn with_body(kind: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

pub(super) fn whole(kind: &'static str, bytes: impl Into<bytes::Bytes>) -> Response {
    with_body(kind, Body::Whole(Some(bytes.into())))
}

/// Makes the items of an array of JSON Lines, which hold no other line breaks.
pub(super) fn join_lines(json: &mut Vec<u8>) {
    json.pop_if(|last| *last == b'\n');
    json.iter_mut().for_each(|byte| *byte = if *byte == b'\n' { b',' } else { *byte });
}

/// JSON under a tag that stands for its bytes, or just the tag if the client has them.
pub(super) fn tagged(json: Vec<u8>, asked: &HeaderMap) -> Response {
    let hash = xxhash_rust::xxh3::xxh3_64(&json);
    let mut tag = [b'"'; 18];
    (0..16).for_each(|place| {
        tag[place + 1] = b"0123456789abcdef"[(hash >> (4 * place)) as usize & 15]
    });
    let mut held = asked
        .get_all(header::IF_NONE_MATCH)
        .into_iter()
        .flat_map(|tags| tags.as_bytes().split(|&byte| byte == b','));
    let mut response = whole(JSON, json);
    if held.any(|held| held.trim_ascii().ends_with(&tag) || held == b"*") {
        (*response.status_mut(), *response.body_mut()) =
            (StatusCode::NOT_MODIFIED, Body::Whole(None));
    }
    response
        .headers_mut()
        .insert(header::ETAG, HeaderValue::from_bytes(&tag).expect("a tag is ASCII"));
    response
}
