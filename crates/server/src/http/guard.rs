//! Who may ask: tokens, and requests that another site's page has made a browser send.

use std::net::IpAddr;

use hyper::StatusCode;
use hyper::header::{self, HeaderMap};

use super::failure::Failure;
use crate::access::{Access, Right};

/// Keeps out the web pages in an operator's browser. Where no token is needed, a page could also
/// point its own host name at this machine, so only names that cannot be pointed are accepted.
pub(super) fn check_not_from_another_site(
    access: &Access,
    headers: &HeaderMap,
) -> Result<(), Failure> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = text(header::HOST);
    let is_foreign = text(header::ORIGIN)
        .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, from)| Some(from) != host))
        || headers
            .get("sec-fetch-site")
            .is_some_and(|site| site != "same-origin" && site != "none");
    let is_fixed = |host: &str| {
        let name = host
            .strip_prefix('[')
            .map_or(host.split(':').next(), |rest| rest.split(']').next())
            .unwrap_or_default();
        name == "127.0.0.1"
            || name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok()
    };
    if is_foreign {
        Err(Failure::new(StatusCode::FORBIDDEN, "requests from other web sites are refused"))
    } else if access.is_open() && !host.is_none_or(is_fixed) {
        Err(Failure::new(
            StatusCode::FORBIDDEN,
            "with no tokens set, the host must be localhost or an address",
        ))
    } else {
        Ok(())
    }
}

pub(super) fn check_token(
    access: &Access,
    headers: &HeaderMap,
    needed: Right,
) -> Result<(), Failure> {
    let credentials = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
    let token = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
        .map_or(&[][..], |(_, token)| token.trim_ascii());
    match access.right_of(token) {
        Some(right) if right >= needed => Ok(()),
        Some(_) => Err(Failure::new(StatusCode::FORBIDDEN, "this token may only read")),
        None => Err(Failure::new(
            StatusCode::UNAUTHORIZED,
            "send a token, as Authorization: Bearer TOKEN",
        )),
    }
}
