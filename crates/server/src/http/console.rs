//! The console's files, which are built into the binary. They hold no data, so they need no token.

use hyper::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderValue, X_CONTENT_TYPE_OPTIONS};

use super::{Response, whole};

/// Only our own files may run, and no other page may frame them.
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../console/", $name)))),+] };
}

const FILES: [(&str, &str); 13] = files![
    "index.html",
    "console.css",
    "icon.svg",
    "main.js",
    "api.js",
    "view.js",
    "chart.js",
    "live.js",
    "lookup.js",
    "tables.js",
    "search.js",
    "alerts.js",
    "route.js"
];

/// The file at a path, if it is one of the console's.
#[inline]
pub(super) fn file(path: &str) -> Option<Response> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix("/console/")? };
    let &(name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let kind = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let mut response = whole(kind, text);
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Some(response)
}
