//! Serves one connection that carries requests end to end.
//!
//! Nothing more is read until the replies so far are written, so a client that never reads holds
//! only its buffers, and for only so long.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout, timeout_at};

use crate::snapshot::Snapshot;
use crate::{LARGE_BYTES, PATIENCE, Server};

const READ_BYTES: usize = 4096;

/// What a session made of some input.
pub(crate) enum Step {
    /// It answered the requests in this many bytes.
    Took(usize),
    /// The connection ends once the replies so far are written.
    Close,
}

/// One protocol's side of a connection.
pub(crate) trait Session {
    /// How long the client may stay silent between requests.
    fn idle_limit(&self, snapshot: &Snapshot) -> Option<Duration>;

    /// Whether what has been read and not answered is no part of a request.
    fn is_between_requests(&self, input: &[u8]) -> bool {
        input.is_empty()
    }

    /// Answers whole requests at the start of `input`, and stops once `out` is large.
    fn take(
        &mut self,
        server: &Server,
        snapshot: &Snapshot,
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Step;

    /// Does what must be done before the replies so far are sent, and may add another.
    fn settle(
        &mut self,
        _server: &Arc<Server>,
        _out: &mut Vec<u8>,
    ) -> impl Future<Output = io::Result<()>> + Send {
        async { Ok(()) }
    }

    /// Whether it holds requests, to answer later, that are large.
    fn is_large(&self) -> bool {
        false
    }
}

pub(crate) async fn serve(
    server: &Arc<Server>,
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    mut session: impl Session,
) -> io::Result<()> {
    let (mut input, mut out, mut start) = (Vec::new(), Vec::new(), 0);
    let (mut stopped, mut large, mut deadline) = (pin!(server.stopped()), None, None);
    loop {
        let (step, idle_limit) = {
            let snapshot = server.snapshot.load();
            let step = if start < input.len() {
                session.take(server, &snapshot, &input[start..], &mut out)
            } else {
                Step::Took(0)
            };
            (step, session.idle_limit(&snapshot))
        };
        session.settle(server, &mut out).await?;
        if input.len() - start > 2 * LARGE_BYTES
            || out.len() > 2 * LARGE_BYTES
            || session.is_large()
        {
            // To wait with a large reply would be to hold it outside the limit.
            let patience = if out.len() > 2 * LARGE_BYTES { Duration::ZERO } else { PATIENCE };
            large = Some(match large {
                Some(permit) => permit,
                None => {
                    timeout(patience, server.large.acquire()).await?.map_err(io::Error::other)?
                }
            });
        } else if input.len() == start {
            large = None;
            [&mut input, &mut out].into_iter().for_each(|buffer| buffer.shrink_to(2 * LARGE_BYTES));
        }
        if !out.is_empty() {
            timeout(PATIENCE, async { stream.write_all(&out).await.and(stream.flush().await) })
                .await??;
            out.clear();
        }
        match step {
            Step::Close => return timeout(PATIENCE, stream.shutdown()).await?,
            Step::Took(0) => {}
            Step::Took(taken) => {
                (start, deadline) = (start + taken, None);
                continue;
            }
        }
        input.drain(..std::mem::take(&mut start));
        input.reserve(READ_BYTES);
        let is_between_requests = session.is_between_requests(&input);
        let limit = if is_between_requests { idle_limit } else { Some(PATIENCE) };
        deadline = deadline.or_else(|| limit.map(|limit| Instant::now() + limit));
        let read = async {
            match deadline {
                Some(deadline) => timeout_at(deadline, stream.read_buf(&mut input)).await?,
                None => stream.read_buf(&mut input).await,
            }
        };
        let read = tokio::select! {
            biased;
            read = read => read?,
            () = &mut stopped, if is_between_requests => 0,
        };
        if read == 0 {
            return Ok(());
        } else if input.len() == input.capacity() {
            input.reserve(input.len().min(LARGE_BYTES));
        }
    }
}
