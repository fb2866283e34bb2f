//! HTTP: who may ask, and which handler answers. `openapi.json` describes each route.

mod body;
mod calls;
mod console;
mod delivery;
mod events;
mod failure;
mod guard;
mod lookup;
mod patient;
mod query;
mod reply;
mod tables;
mod text;

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncRead, AsyncWrite};

use self::body::Body;
use self::failure::Failure;
use self::guard::{check_not_from_another_site, check_token};
use self::patient::Patient;
use self::reply::{join_lines, tagged, whole, with_body};
use crate::access::Right;
use crate::metrics::Outcome;
use crate::{LARGE_BYTES, PATIENCE, Protocol, Server};

type Request = hyper::Request<Incoming>;
type Response = hyper::Response<Body>;
type Answer = Result<Response, Failure>;

const JSON: &str = "application/json";

pub(crate) async fn serve(
    server: &Arc<Server>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<()> {
    let service = hyper::service::service_fn(|request| async {
        Ok::<_, Infallible>(respond(server, request).await)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(LARGE_BYTES)
        .writev(false)
        .half_close(true);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(Patient::new(stream)), service));
    tokio::select! {
        biased;
        ended = &mut connection => return ended.map_err(io::Error::other),
        () = server.stopped() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.map_err(io::Error::other)
}

async fn respond(server: &Arc<Server>, request: Request) -> Response {
    route(server, request).await.unwrap_or_else(|failure| {
        match failure.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                server.metrics.count(Protocol::Http, Outcome::Refused, 1)
            }
            _ => server.metrics.count(Protocol::Http, Outcome::Error, 1),
        }
        failure.into()
    })
}

async fn route(server: &Arc<Server>, request: Request) -> Answer {
    let (snapshot, uri) = (server.snapshot.load_full(), request.uri().clone());
    let (access, method) = (&snapshot.settings.access, request.method().clone());
    let is_get = method == Method::GET || method == Method::HEAD;
    if let Some(file) = console::file(uri.path()).filter(|_| is_get) {
        return Ok(file);
    }
    check_not_from_another_site(access, request.headers())?;
    let mut steps =
        uri.path().splitn(5, '/').skip(1).map(|step| percent_decode_str(step).decode_utf8_lossy());
    let steps = [steps.next(), steps.next(), steps.next(), steps.next()];
    let (steps, query) = (steps.each_ref().map(Option::as_deref), uri.query().unwrap_or_default());
    if !matches!(steps, [Some("healthz" | "readyz" | "openapi.json"), None, ..]) {
        // A route is checked again, once it is known to be no dry run.
        let only_reads = is_get
            || method == Method::POST && matches!(steps[1], Some("lookup" | "scan" | "route"));
        check_token(
            access,
            request.headers(),
            if only_reads { Right::Read } else { Right::Write },
        )?;
    }
    let allowed = match steps {
        [Some("v1"), Some("lookup"), Some(tables), Some(key)] if is_get => {
            return lookup::one(server, &snapshot, tables, key, query, request.headers());
        }
        [Some("v1"), Some("lookup"), Some(tables), None] if method == Method::POST => {
            return Box::pin(lookup::many(server, &snapshot, tables, query, request)).await;
        }
        [Some("v1"), Some("scan"), Some(table), None] if method == Method::POST => {
            return Box::pin(tables::scan(server, &snapshot, table, request)).await;
        }
        [Some("v1"), Some("tables"), table, None] if is_get => {
            return tables::status(&snapshot, table, request.headers());
        }
        [Some("v1"), Some("tables"), Some(table), None]
            if matches!(method, Method::PUT | Method::PATCH) =>
        {
            return Box::pin(delivery::deliver(server, table, query, request)).await;
        }
        [Some("v1"), Some("tables"), Some(table), Some("changes")] if is_get => {
            return Box::pin(tables::changes(server, &snapshot, table, query)).await;
        }
        [Some("v1"), Some("route"), None, _] if method == Method::POST => {
            return Box::pin(calls::route(server, &snapshot, request)).await;
        }
        [Some("v1"), Some("events"), None, _] if method == Method::POST => {
            return Box::pin(events::take(server, request)).await;
        }
        [Some("v1"), Some(what @ ("stats" | "calls")), None, _] if is_get => {
            return Box::pin(calls::ask(server, what == "calls", query)).await;
        }
        [Some("v1"), Some(what @ ("alerts" | "blocks")), None, _] if is_get => {
            return Box::pin(calls::list(server, &snapshot, what == "blocks")).await;
        }
        [Some("v1"), Some("blocks"), id, None] if method == Method::DELETE || is_get => {
            return Box::pin(calls::block(server, &snapshot, id, !is_get)).await;
        }
        [Some("v1"), Some("accounts"), Some(name), None] if is_get => {
            return calls::account(server, &snapshot, name);
        }
        [Some("v1"), Some("accounts"), Some(name), Some("credit")] if method == Method::POST => {
            return Box::pin(calls::credit(server, &snapshot, name, request)).await;
        }
        [Some("healthz"), None, ..] if is_get => {
            return Ok(whole(JSON, format!("{}\n", server.health())));
        }
        [Some("readyz"), None, ..] if is_get => {
            // Anyone may ask, so the reasons are left to the log.
            let is_ready = snapshot.faults().is_empty()
                && !server.calls.has_failed()
                && !server.refuses_for_others(&snapshot)
                && !*server.stopping.borrow();
            let not_ready = || {
                Failure::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "a table is missing or damaged, the call log has failed, the server is cut off and refuses calls, or it is stopping",
                )
            };
            return is_ready.then(|| whole(JSON, "{\"status\":\"ready\"}\n")).ok_or_else(not_ready);
        }
        [Some("metrics"), None, ..] if is_get => {
            let mut text = String::new();
            server.write_metrics(&mut text).expect("a string takes every write");
            return Ok(whole("text/plain; version=0.0.4; charset=utf-8", text));
        }
        [Some("openapi.json"), None, ..] if is_get => {
            return Ok(whole(JSON, include_str!("http/openapi.json")));
        }
        [Some("v1"), Some("lookup" | "scan"), Some(_), None]
        | [Some("v1"), Some("route" | "events"), None, _]
        | [Some("v1"), Some("accounts"), _, Some("credit")] => "POST",
        [Some("v1"), Some("blocks"), _, None] => "GET, HEAD, DELETE",
        [Some("v1"), Some("stats" | "calls" | "alerts"), None, _]
        | [Some("v1"), Some("accounts"), Some(_), None] => "GET, HEAD",
        [Some("v1"), Some("tables"), Some(_), None] => "GET, HEAD, PUT, PATCH",
        [Some("v1"), Some("lookup"), Some(_), _]
        | [Some("v1"), Some("tables"), _, None | Some("changes")] => "GET, HEAD",
        [Some("healthz" | "readyz" | "metrics" | "openapi.json"), None, ..] => "GET, HEAD",
        _ => {
            return Err(Failure::new(
                StatusCode::NOT_FOUND,
                "there is no such route; /openapi.json lists them",
            ));
        }
    };
    let mut response = Response::from(Failure::new(
        StatusCode::METHOD_NOT_ALLOWED,
        format!("this route takes {allowed}"),
    ));
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    Ok(response)
}
