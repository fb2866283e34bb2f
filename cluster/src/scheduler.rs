//! `numdip-cluster scheduler`: Ballista's scheduler, with our operator and mutual TLS.

use std::process::ExitCode;
use std::sync::Arc;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use numdip::commands::Outcome;
use numdip::report;

use crate::operator::Codec;
use crate::security::Security;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50050";
pub const MESSAGE_BYTES: usize = 16 << 20;
/// A busy worker polls every five seconds, so this allows for one poll that is missed.
const WORKER_TIMEOUT_SECONDS: u64 = 12;
const NO_WORKERS_SECONDS: u64 = 20;
/// Results hold subscribers' data. Any that nobody fetches go this long after their wave ends.
const RESULTS_KEPT_SECONDS: u64 = 300;

/// Hand out work to the workers that ask for it
#[derive(clap::Args)]
pub struct Args {
    /// The address that workers and clients reach it at
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    listen: String,
}

impl Args {
    #[tokio::main]
    pub async fn run(self, security: &Security) -> Outcome {
        let (mut server, connections) = security.listen(&self.listen).await?;
        let config = SchedulerConfig {
            // Workers then need no second listener, and one that has died is given no more work.
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            executor_timeout_seconds: WORKER_TIMEOUT_SECONDS,
            expire_dead_executor_interval_seconds: 1,
            no_executors_grace_period_seconds: NO_WORKERS_SECONDS,
            finished_job_data_clean_up_interval_seconds: RESULTS_KEPT_SECONDS,
            finished_job_state_clean_up_interval_seconds: RESULTS_KEPT_SECONDS,
            override_physical_codec: Some(Arc::new(Codec::default())),
            use_tls: security.has_tls(),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let scheduler =
            create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config.into()).await?;
        let service = SchedulerGrpcServer::new(scheduler).max_decoding_message_size(MESSAGE_BYTES);
        report::warning(format!("scheduling on {}", connections.local_addr()?));
        server.add_service(service).serve_with_incoming(connections).await?;
        Ok(ExitCode::SUCCESS)
    }
}
