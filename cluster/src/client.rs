//! Has the cluster run items, and hands back what each wrote: once, whole and in order.
//!
//! Ballista gives out a job's results only once all of it is done. So items go in waves, and one is
//! fetched while the next two run. Waves grow for as long as the client mostly waits for them.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{anyhow, bail};
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures_util::StreamExt;

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::job::{Item, Job};
use crate::operator::{self, Codec, Said};
use crate::scheduler::{DEFAULT_ADDRESS, MESSAGE_BYTES};
use crate::security::Security;
use crate::spool::Spool;

/// A wave is one job to Ballista, and must fit one message.
const WAVE_BYTES: usize = MESSAGE_BYTES / 4;
const WAVE_ITEMS: Range<usize> = 4..512;
const WAVES_AT_ONCE: usize = 2;
/// A job starts with waves large enough that so many would do it all.
const FIRST_WAVES: usize = 8;
/// How often a wave is run again because its results were lost with their worker.
const TRIES: usize = 4;
/// The most that waits in memory for its turn.
const SPOOL_BYTES: usize = 128 << 20;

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
    wave_items: AtomicUsize,
}

struct Wave {
    /// The number of the item after its last.
    end: usize,
    results: JoinHandle<datafusion::common::Result<SendableRecordBatchStream>>,
}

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
            wave_items: WAVE_ITEMS.start.into(),
        })
    }
}

impl Client {
    /// Runs items until `take` has had enough. If it `may_stop`, no wave runs ahead of it.
    pub fn run(
        &self,
        items: &[Item],
        may_stop: bool,
        mut take: impl FnMut(usize, &mut dyn Read) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<()> {
        let items = items.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>()?;
        let (mut waves, mut next, mut unsent) = (VecDeque::new(), 0, 0);
        let mut fill = |waves: &mut VecDeque<Wave>, most: usize| {
            while waves.len() < most && unsent < items.len() {
                let end = unsent + self.next_wave(&items[unsent..]);
                waves.push_back(self.submit(&items, std::mem::replace(&mut unsent, end)..end)?);
            }
            anyhow::Ok(())
        };
        let ahead = if may_stop { 0 } else { WAVES_AT_ONCE };
        if !may_stop {
            self.wave_items
                .fetch_max((items.len() / FIRST_WAVES).min(WAVE_ITEMS.end), Ordering::Relaxed);
        }
        loop {
            fill(&mut waves, ahead.max(1))?;
            let Some(mut wave) = waves.pop_front() else { return Ok(()) };
            for tried in 1.. {
                let started = Instant::now();
                let results = self.runtime.block_on(wave.results)?;
                let results = results.map_err(|why| self.failed(&why.to_string()))?;
                let waited = started.elapsed();
                fill(&mut waves, ahead)?;
                let fetched = self.fetch(results, &mut next, &mut take)?;
                if waited > started.elapsed() * 3 / 4 {
                    let more = 2 * self.wave_items.load(Ordering::Relaxed);
                    self.wave_items.store(more.min(WAVE_ITEMS.end), Ordering::Relaxed);
                }
                match fetched {
                    ControlFlow::Break(()) => return Ok(()),
                    _ if next == wave.end => break,
                    ControlFlow::Continue(why) if tried == TRIES => {
                        bail!("cannot fetch results from a worker: {why}")
                    }
                    ControlFlow::Continue(_) => wave = self.submit(&items, next..wave.end)?,
                }
            }
        }
    }

    /// How many of these items the next wave takes.
    fn next_wave(&self, items: &[Vec<u8>]) -> usize {
        let mut bytes = 0;
        let fits = |item: &&Vec<u8>| {
            bytes += item.len();
            bytes - item.len() < WAVE_BYTES
        };
        items.iter().take(self.wave_items.load(Ordering::Relaxed)).take_while(fits).count()
    }

    fn submit(&self, items: &[Vec<u8>], numbers: Range<usize>) -> anyhow::Result<Wave> {
        let end = numbers.end;
        let plan = operator::plan(
            Arc::clone(&self.job),
            numbers.map(|number| (number, &items[number][..])),
        )?;
        let (url, settings, session) =
            (self.url.clone(), self.settings.clone(), format!("{:032x}", fastrand::u128(..)));
        let results = self.runtime.spawn(async move {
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
        });
        Ok(Wave { end, results })
    }

    /// Takes a wave's items from `next` on, for as long as they come whole. Says why any did not.
    fn fetch(
        &self,
        mut results: SendableRecordBatchStream,
        next: &mut usize,
        take: &mut impl FnMut(usize, &mut dyn Read) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<ControlFlow<(), String>> {
        let mut spools = BTreeMap::<usize, (Spool, Option<Result<(), String>>)>::new();
        let mut in_memory = 0;
        while let Some(batch) = self.runtime.block_on(results.next()) {
            let batch = match batch {
                Ok(batch) => batch,
                Err(why) => return Ok(ControlFlow::Continue(why.to_string())),
            };
            for (item, said) in operator::rows(&batch) {
                let (spool, verdict) = spools.entry(item).or_default();
                match said {
                    Said::Bytes(bytes) => {
                        let before = spool.bytes_in_memory();
                        spool.add(bytes, in_memory < SPOOL_BYTES)?;
                        in_memory += spool.bytes_in_memory() - before;
                    }
                    Said::End(ended) => *verdict = Some(ended),
                }
            }
            while let Some(whole) =
                spools.first_entry().filter(|it| *it.key() == *next && it.get().1.is_some())
            {
                let (spool, verdict) = whole.remove();
                verdict.transpose().map_err(anyhow::Error::msg)?;
                in_memory -= spool.bytes_in_memory();
                if take(*next, &mut spool.into_reader()?)?.is_break() {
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
