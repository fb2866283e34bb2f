//! `numdip-cluster worker`: Ballista's executor, with our operator and mutual TLS.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec};
use ballista_core::utils::default_config_producer;
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::executor_process::{ExecutorProcessConfig, structure_executor_metadata};
use ballista_executor::health::ExecutorHealth;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use numdip::commands::Outcome;
use numdip::options::Global;
use numdip::report;
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::{Channel, Endpoint};

use crate::operator::Codec;
use crate::results::Results;
use crate::scheduler::{DEFAULT_ADDRESS, MESSAGE_BYTES};
use crate::security::Security;
use crate::workshop::Workshop;

/// Each item uses every core. With two at once, one works while the other waits.
pub const ITEMS_AT_ONCE: usize = 2;
const WATCH: Duration = Duration::from_millis(10);

/// Do the work that a scheduler hands out
#[derive(clap::Args)]
pub struct Args {
    /// The scheduler
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    scheduler: String,
    /// The address that clients fetch results from
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
    /// The name by which clients reach this machine, as in its certificate [default: that of --listen]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// The folder for the table files that it fetches, and for results
    #[arg(long, value_name = "DIR", default_value = "numdip-cache")]
    cache: PathBuf,
}

impl Args {
    pub fn run(self, global: Global, security: &Security) -> Outcome {
        let runtime = tokio::runtime::Runtime::new()?;
        let workshop = Arc::new(Workshop::new(global, &self.cache)?);
        let outcome = runtime.block_on(self.serve(&workshop, security));
        runtime.shutdown_background();
        workshop.clear_results();
        outcome
    }

    async fn serve(&self, workshop: &Arc<Workshop>, security: &Security) -> Outcome {
        let endpoint = Endpoint::from_shared(security.url(&self.scheduler)?)?;
        let channel = security.dial(endpoint).map_err(|why| anyhow!(why))?.connect_lazy();
        let (mut server, connections) = security.listen(&self.listen).await?;
        let address = connections.local_addr()?;
        ensure!(
            self.host.is_some() || !address.ip().is_unspecified(),
            "say how clients reach this machine, with --host"
        );
        let host = self
            .host
            .as_deref()
            .or(self.listen.rsplit_once(':').map(|(host, _)| host))
            .unwrap_or_default();
        let results = Results(workshop.results().into());
        let [mut terminate, mut interrupt] =
            [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        report::warning(format!("giving results on {address}"));
        let work = async {
            loop {
                if let Err(error) =
                    self.work(workshop, (host, address.port()), channel.clone()).await
                {
                    return error;
                }
            }
        };
        tokio::select! {
            ended = server.add_service(results).serve_with_incoming(connections) => ended?,
            error = work => return Err(error),
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Works under a new name until a poll fails. Ballista never sends again what that poll was to
    /// report, so the old name is left to time out, and its items are handed out anew.
    async fn work(
        &self,
        workshop: &Arc<Workshop>,
        (host, port): (&str, u16),
        channel: Channel,
    ) -> anyhow::Result<()> {
        let config = ExecutorProcessConfig {
            external_host: Some(host.into()),
            port,
            grpc_port: 0,
            ..Default::default()
        };
        let executor = Executor::with_default_execution_engine(
            structure_executor_metadata(&config.into(), ITEMS_AT_ONCE as u32),
            &text(workshop.results()),
            Arc::new(|_| Ok(Arc::new(RuntimeEnv::default()))),
            Arc::new(default_config_producer),
            Arc::default(),
            Arc::new(ballista_executor::metrics::LoggingMetricsCollector::default()),
            ITEMS_AT_ONCE,
        );
        let codec = BallistaCodec::<LogicalPlanNode, PhysicalPlanNode>::new(
            Arc::new(BallistaLogicalExtensionCodec::default()),
            Arc::new(Codec::for_worker(Arc::clone(workshop))),
        );
        let scheduler = SchedulerGrpcClient::new(channel)
            .max_decoding_message_size(ITEMS_AT_ONCE * MESSAGE_BYTES);
        let health = ExecutorHealth::new();
        let watch = async {
            for (is_ready, news) in [(true, "working for"), (false, "lost")] {
                while health.is_ready() != is_ready {
                    tokio::time::sleep(WATCH).await;
                }
                report::warning(format!("{news} the scheduler at {}", self.scheduler));
            }
        };
        tokio::select! {
            ended = poll_loop(scheduler, executor.into(), codec, None, None, health.clone()) => Ok(ended?),
            () = watch => Ok(()),
        }
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
