//! The bodies of requests and replies, and how they pass to and from the threads that do long work.

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use numdip_records::write::Format;
use numdip_wire::resp::MAX_REQUEST_BYTES;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;

use super::{Answer, Failure, with_body};
use crate::{LARGE_BYTES, PATIENCE, Server};

pub(super) enum Body {
    Whole(Option<Bytes>),
    /// The first piece, and the rest as they come. A failure among them cuts the connection, so the
    /// client cannot take a part for the whole.
    Streamed(Option<Bytes>, mpsc::Receiver<Result<Bytes, Failure>>),
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        match &mut *self {
            Self::Streamed(None, rest) => rest.poll_recv(context).map_ok(Frame::data),
            Self::Whole(next) | Self::Streamed(next, _) => {
                Poll::Ready(next.take().map(|bytes| Ok(Frame::data(bytes))))
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Streamed(..) => SizeHint::default(),
        }
    }
}

/// The next bytes of a request.
pub(super) async fn next(body: &mut Incoming) -> io::Result<Option<Bytes>> {
    let frame = timeout(PATIENCE, body.frame()).await?.transpose().map_err(io::Error::other)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// A request's JSON and, if that is large, the right to hold so much.
pub(super) async fn json<T: DeserializeOwned>(
    server: &Server,
    mut body: Incoming,
) -> Result<(T, Option<OwnedSemaphorePermit>), Failure> {
    let (mut bytes, mut large) = (Vec::new(), None);
    let gather = async {
        while bytes.len() as u64 + body.size_hint().lower() <= MAX_REQUEST_BYTES as u64 {
            let Some(more) = next(&mut body).await.map_err(Failure::bad)? else { return Ok(()) };
            bytes.extend(more);
            if bytes.len() > LARGE_BYTES && large.is_none() {
                large = server.large.clone().acquire_owned().await.ok();
            }
        }
        Err(Failure::too_large("the request is longer than the limit of 16 MiB"))
    };
    timeout(PATIENCE, gather)
        .await
        .map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the request came too slowly"))??;
    Ok((
        serde_json::from_slice(&bytes)
            .map_err(|error| Failure::bad(format!("the body is not the JSON expected: {error}")))?,
        large,
    ))
}

/// A request's body, for another thread to read. One that is cut short gives an error.
pub(super) struct Reader {
    body: Incoming,
    held: Bytes,
    runtime: Handle,
}

impl Reader {
    pub(super) fn new(body: Incoming) -> Self {
        Self { body, held: Bytes::new(), runtime: Handle::current() }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.held.is_empty() {
            let Some(more) = self.runtime.block_on(next(&mut self.body))? else { return Ok(0) };
            self.held = more;
        }
        (&mut self.held).reader().read(buffer)
    }
}

/// A reply's body, for another thread to write. It waits for the client.
pub(super) struct Writer(mpsc::Sender<Result<Bytes, Failure>>);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(LARGE_BYTES)];
        self.0
            .blocking_send(Ok(Bytes::copy_from_slice(piece)))
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Streams the rows that `work` writes. If it fails before it writes any, that is the reply.
pub(super) async fn rows(
    server: &Server,
    format: Format,
    work: impl FnOnce(Writer) -> Result<(), Failure> + Send + 'static,
) -> Answer {
    let (sender, mut pieces) = mpsc::channel(2);
    let work = move || {
        // To drop the sender in a panic would be to end the body as if it were whole.
        let done = catch_unwind(AssertUnwindSafe(|| work(Writer(sender.clone()))));
        done.unwrap_or_else(|_| Err(io::Error::other("the job failed").into()))
            .map_err(|failure| sender.blocking_send(Err(failure)).is_ok())
    };
    drop(server.jobs.start(&server.jobs.readers, work).await?);
    let kind = match format {
        Format::Jsonl => "application/x-ndjson",
        Format::Csv => "text/csv; charset=utf-8",
        Format::Table => "text/plain; charset=utf-8",
        Format::Parquet => "application/vnd.apache.parquet",
        Format::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    };
    Ok(with_body(kind, Body::Streamed(pieces.recv().await.transpose()?, pieces)))
}
