//! `numdip-cluster enrich`.
//!
//! Outputs in a folder go as they do locally: this process holds the ledger, and gives each round's
//! files their names once the workers have written them. Outputs in S3 are put by the workers.

use std::io::Read;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use numdip::commands::{Outcome, enrich};
use numdip::options::{Global, Reach};
use numdip_batch::enrich::{Crew, Error, Order, Result};
use numdip_records::Input;

use crate::client::{Client, ClientOptions};
use crate::files::{Located, as_url};
use crate::job::{Item, Survey, Task, stretches};
use crate::security::Security;
use crate::shelf::ShelfPlace;

const FIRST_ROUND_BYTES: u64 = 256 << 20;
/// A round is what a lost scheduler loses, and workers idle at its end. Rounds grow until they take this long.
const ROUND: Duration = Duration::from_secs(10);

/// Correct or add fields of call records, as `numdip enrich` does
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    cluster: ClientOptions,
    #[command(flatten)]
    local: enrich::Args,
}

struct Workers {
    client: Client,
    round_bytes: AtomicU64,
}

impl Crew for Workers {
    fn appetite(&self) -> u64 {
        self.round_bytes.load(Ordering::Relaxed)
    }

    fn fill(
        &self,
        inputs: &[Input],
        order: &Order,
        take: &mut dyn FnMut(&mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        let started = Instant::now();
        let item = |part: std::ops::Range<usize>| {
            Ok(Item::Order(Located::all(&inputs[part.clone()])?, order.part(part)))
        };
        let items = stretches(inputs).into_iter().map(item).collect::<anyhow::Result<Vec<_>>>();
        let filled = items.and_then(|items| {
            self.client.run(&items, false, |_, part| Ok(take(part).map(ControlFlow::Continue)?))
        });
        if started.elapsed() < ROUND / 2 {
            self.round_bytes.fetch_max(
                2 * inputs.iter().map(|input| input.size).sum::<u64>(),
                Ordering::Relaxed,
            );
        }
        filled.map_err(|why| Error::Refused(why.to_string()))
    }
}

impl Args {
    pub fn run(self, global: &Global, security: &Security) -> Outcome {
        let survey = Survey::new(global)?;
        let (inputs, enrich::Args { paths, correction, destination }) =
            (self.local.inputs(&survey)?, self.local);
        let (feeds, feed_options) = (&correction.feed, &correction.feed_options.0.input);
        let (enricher, feed) = (
            correction.clone().enricher(global, &survey)?,
            survey.find(feeds, &feed_options.records())?,
        );
        let url = destination.out.as_deref().and_then(as_url);
        let shelf = url
            .map(|url| {
                ShelfPlace::new(url, destination.force, destination.dry_run, &paths, &inputs)
            })
            .transpose()?;
        let shelves = shelf.is_some();
        let task = Task::Enrich {
            correction: correction.clone().into(),
            identity: enricher.identity()?,
            shelf,
        };
        let client = self
            .cluster
            .client(security, &survey.job(task, &feed, &[&correction.input, feed_options])?)?;
        let workers = Workers { client, round_bytes: FIRST_ROUND_BYTES.into() };
        let summary =
            destination.write(global, &enricher, &inputs, feeds, Some((&workers, shelves)))?;
        enrich::conclude(global, &enricher, &summary)
    }
}
