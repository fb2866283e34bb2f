//! Has the cluster run items, and hands back what each wrote: once, whole and in order.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Seek, Write};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures_util::StreamExt;
use tempfile::SpooledTempFile;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::job::{Item, Job};
use crate::operator::{self, Codec};
use crate::scheduler::{DEFAULT_ADDRESS, MESSAGE_BYTES};
use crate::security::Security;
use crate::workshop::read_verdict;

/// A wave is one job to Ballista, and must fit one message.
const WAVE_BYTES: usize = MESSAGE_BYTES / 4;
const WAVE_ITEMS: usize = 512;
/// How often a wave is run again because its results were lost with their worker.
const TRIES: usize = 4;
const SPOOL_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct ClientOptions {
    /// The scheduler
    #[arg(long, value_name = "ADDR", env = "NUMDIP_SCHEDULER", default_value = DEFAULT_ADDRESS)]
    scheduler: String,
}

pub struct Client {
    address: String,
    url: String,
    settings: SessionConfig,
    job: Arc<[u8]>,
    runtime: Runtime,
}

type Wave = JoinHandle<datafusion::common::Result<SendableRecordBatchStream>>;

impl ClientOptions {
    pub fn client(&self, security: &Security, job: &Job) -> anyhow::Result<Client> {
        let dialer = security.clone();
        let settings = SessionConfig::new_with_ballista()
            .with_ballista_use_tls(security.has_tls())
            .with_ballista_override_create_grpc_client_endpoint(Arc::new(move |endpoint| {
                dialer.dial(endpoint)
            }))
            // There is nothing to plan, and a lost worker's results are better made again than waited for.
            .set_str("ballista.planner.adaptive.enabled", "false")
            .set_str("ballista.scheduler.max_partitions_per_task", "1")
            .set_str("ballista.shuffle.compression.codec", "none")
            .set_str("ballista.client.io_retry_wait_time_ms", "100");
        let (address, url) = (self.scheduler.clone(), security.url(&self.scheduler)?);
        Ok(Client {
            address,
            url,
            settings,
            job: serde_json::to_vec(job)?.into(),
            runtime: Runtime::new()?,
        })
    }
}

impl Client {
    /// Runs items until `take` has had enough. If it `may_stop`, the first waves are small.
    pub fn run(
        &self,
        items: &[Item],
        may_stop: bool,
        mut take: impl FnMut(usize, &mut dyn Read) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<()> {
        let items = items.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>()?;
        let start = |first: usize| {
            let (most, mut bytes) =
                (if may_stop { (2 * first).clamp(2, WAVE_ITEMS) } else { WAVE_ITEMS }, 0);
            let fits = |item: &&Vec<u8>| {
                bytes += item.len();
                bytes - item.len() < WAVE_BYTES
            };
            let end = first + items[first..].iter().take(most).take_while(fits).count();
            (end > first)
                .then(|| self.submit(&items, first..end).map(|wave| (end, wave)))
                .transpose()
        };
        let (mut next, mut running) = (0, start(0)?);
        while let Some((end, mut wave)) = running {
            // The next wave keeps the workers busy while this one ends and is fetched.
            running = if may_stop { None } else { start(end)? };
            for tried in 1.. {
                let results =
                    self.runtime.block_on(wave)?.map_err(|why| self.failed(&why.to_string()))?;
                match self.fetch(results, &mut next, &mut take)? {
                    ControlFlow::Break(()) => return Ok(()),
                    _ if next == end => break,
                    ControlFlow::Continue(why) if tried == TRIES => {
                        bail!("cannot fetch results from a worker: {why}")
                    }
                    ControlFlow::Continue(_) => wave = self.submit(&items, next..end)?,
                }
            }
            running = if may_stop { start(end)? } else { running };
        }
        Ok(())
    }

    fn submit(&self, items: &[Vec<u8>], numbers: std::ops::Range<usize>) -> anyhow::Result<Wave> {
        let plan = operator::plan(
            Arc::clone(&self.job),
            numbers.map(|number| (number, &items[number][..])),
        )?;
        let (url, settings, session) =
            (self.url.clone(), self.settings.clone(), format!("{:032x}", fastrand::u128(..)));
        Ok(self.runtime.spawn(async move {
            let config = settings.ballista_config();
            execute_physical_plan::<PhysicalPlanNode>(
                url,
                &config,
                plan,
                &Codec::default(),
                session,
                settings,
            )
            .await
        }))
    }

    /// Takes a wave's items from `next` on, for as long as they come whole. Says why any did not.
    fn fetch(
        &self,
        mut results: SendableRecordBatchStream,
        next: &mut usize,
        take: &mut impl FnMut(usize, &mut dyn Read) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<ControlFlow<(), String>> {
        let mut spools = BTreeMap::<usize, (SpooledTempFile, bool)>::new();
        while let Some(batch) = self.runtime.block_on(results.next()) {
            let batch = match batch {
                Ok(batch) => batch,
                Err(why) => return Ok(ControlFlow::Continue(why.to_string())),
            };
            for (item, bytes) in operator::rows(&batch) {
                let memory = if item == *next { SPOOL_BYTES } else { SPOOL_BYTES / WAVE_ITEMS };
                let (spool, is_whole) =
                    spools.entry(item).or_insert_with(|| (SpooledTempFile::new(memory), false));
                spool.write_all(bytes)?;
                *is_whole = bytes.is_empty();
            }
            while let Some(whole) =
                spools.first_entry().filter(|it| *it.key() == *next && it.get().1)
            {
                let (mut spool, _) = whole.remove();
                read_verdict(&mut spool)?;
                spool.rewind()?;
                if take(*next, &mut BufReader::new(spool))?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                *next += 1;
            }
        }
        Ok(ControlFlow::Continue("some never came".into()))
    }

    fn failed(&self, why: &str) -> anyhow::Error {
        match why.split_once(" failed: ").filter(|(job, _)| job.contains("Job ")) {
            Some((_, why)) => anyhow!("the cluster gave up: {why}"),
            None => anyhow!(
                "cannot reach the scheduler at {}, or it has gone; run the command again once it is \
                 back, and enrich will go on from where it was ({why:.300})",
                self.address
            ),
        }
    }
}
