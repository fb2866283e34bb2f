//! Gives a client the file that one item wrote, as Arrow Flight's `DoGet`.
//!
//! Ballista's own service decodes each batch and compresses it, which takes half as long again as the
//! search did. This sends the file's messages as they are, and removes it.

use std::convert::Infallible;
use std::fs::File;
use std::future::{Ready, ready};
use std::io::{self, Read};
use std::path::PathBuf;
use std::task::{Context, Poll};

use arrow_flight::{FlightData, Ticket};
use ballista_core::execution_plans::create_shuffle_path;
use ballista_core::serde::decode_protobuf;
use ballista_core::serde::scheduler::Action;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::{Grpc, NamedService, ServerStreamingService};
use tonic::{Request, Response, Status};

/// The service, over the folder that results wait in.
#[derive(Clone)]
pub struct Results(pub PathBuf);

impl Results {
    fn take(&self, ticket: &Ticket) -> anyhow::Result<File> {
        let Action::FetchPartition { job_id, stage_id, partition_id, file_id, .. } =
            decode_protobuf(&ticket.ticket)?;
        let is_ours = job_id.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric());
        anyhow::ensure!(is_ours, "that is no job's id");
        let path = create_shuffle_path(&self.0, &job_id, stage_id, partition_id, file_id, false)?;
        // A client that loses the connection has the item run again.
        let file = File::open(&path)?;
        std::fs::remove_file(path)?;
        Ok(file)
    }
}

/// The next message in a stream of Arrow's: a marker, a length, a header that long, and its body.
fn next_message(mut file: &File) -> io::Result<Option<FlightData>> {
    let mut start = [[0; size_of::<u32>()]; 2];
    file.read_exact(start.as_flattened_mut())?;
    let read = |length: usize| {
        let mut bytes = Vec::with_capacity(length);
        file.take(length as u64).read_to_end(&mut bytes).map(|_| bytes)
    };
    let header = read(u32::from_le_bytes(start[1]) as usize)?;
    if header.is_empty() {
        return Ok(None);
    }
    let message = datafusion::arrow::ipc::root_as_message(&header);
    let body =
        read(message.map_err(|why| io::Error::other(why.to_string()))?.bodyLength() as usize)?;
    Ok(Some(FlightData {
        data_header: header.into(),
        data_body: body.into(),
        ..FlightData::default()
    }))
}

impl ServerStreamingService<Ticket> for Results {
    type Response = FlightData;
    type ResponseStream = BoxStream<'static, Result<FlightData, Status>>;
    type Future = Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Ticket>) -> Self::Future {
        let messages = |file: File| {
            let next = move || tokio::task::block_in_place(|| next_message(&file)).transpose();
            Response::new(stream::iter(std::iter::from_fn(next)).err_into().boxed())
        };
        ready(
            self.take(request.get_ref())
                .map(messages)
                .map_err(|why| Status::not_found(why.to_string())),
        )
    }
}

impl NamedService for Results {
    const NAME: &'static str = "arrow.flight.protocol.FlightService";
}

impl Service<http::Request<Body>> for Results {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let (results, mut grpc) = (self.clone(), Grpc::new(tonic_prost::ProstCodec::default()));
        Box::pin(async move {
            Ok(match request.uri().path().ends_with("/DoGet") {
                true => grpc.server_streaming(results, request).await,
                false => Status::unimplemented("a worker only gives results").into_http(),
            })
        })
    }
}
