//! `numdip-cluster scan`.

use numdip::commands::{Outcome, scan};
use numdip::options::{Global, Reach};
use numdip_batch::scan::Outline;
use numdip_records::time::now_ms;
use numdip_store::Table;

use crate::client::ClientOptions;
use crate::files::Located;
use crate::job::{Item, Survey, Task, stretches};
use crate::security::Security;

/// A table that has no shards is shared out in parts of about this many keys.
const KEYS_A_SHARE: u64 = 1 << 21;
/// A look at the start of a file in S3 mostly waits.
const LOOKS_AT_ONCE: usize = 16;

/// Search files or a table by example, as `numdip scan` does
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    cluster: ClientOptions,
    #[command(flatten)]
    local: scan::Args,
}

impl Args {
    pub fn run(self, global: &Global, security: &Security) -> Outcome {
        let (local, search, survey) = (&self.local, &self.local.search, Survey::new(global)?);
        let (table, now_ms) =
            (search.table.as_ref().map(|name| survey.table(name)).transpose()?, now_ms());
        let (filter, format) =
            (search.filter(&survey, now_ms, table.as_ref())?, local.output.format());
        let (mut scan, options) = (search.scan(&filter, global.memory)?, search.input.records());
        let inputs = survey.find(&local.paths, &options)?;
        local.output.check_apart_from(&inputs)?;
        let (files, stretches) = (Located::all(&inputs)?, stretches(&inputs));
        let (items, outline) = match &table {
            Some(table) => (self.parts_of(table)?, Outline::default()),
            None => {
                let items =
                    stretches.iter().map(|it| Item::Files(it.start, files[it.clone()].into()));
                let reader = scan.reader(&options)?;
                let is_remote = inputs.iter().any(|input| input.remote().is_some());
                let reader = if is_remote { reader.threads(LOOKS_AT_ONCE) } else { reader };
                (items.collect(), scan.outline(&reader, &inputs, format)?)
            }
        };
        if table.is_some_and(|table| table.shards().is_some()) {
            scan = scan.over_shards();
        }
        let task = Task::Scan { search: search.clone().into(), now_ms, format, outline };
        let client = self.cluster.client(security, &survey.job(task, &[], &[&search.input])?)?;
        let (mut gathering, bar) = (scan.gather(local.destination()), local.bar(global, &inputs));
        client.run(&items, scan.may_stop_early(), |item, part| {
            let bytes = stretches
                .get(item)
                .into_iter()
                .flat_map(|it| &inputs[it.clone()])
                .map(|input| input.size)
                .sum();
            bar.iter().for_each(|bar| bar.advance(bytes));
            Ok(gathering.take(part)?)
        })?;
        drop(bar);
        local.conclude(global, gathering.finish()?)
    }

    fn parts_of(&self, table: &Table) -> anyhow::Result<Vec<Item>> {
        let shards = match (table.shards(), &self.local.search.shards) {
            (None, None) => {
                let shares = table.key_count().div_ceil(KEYS_A_SHARE).max(1) as usize;
                return Ok((0..shares).map(|share| Item::Share([share, shares])).collect());
            }
            (None, Some(_)) => {
                return Err(numdip_store::Error::NoShards(table.name().into()).into());
            }
            (Some(shards), asked) => {
                asked.as_ref().map_or_else(|| (0..shards.count()).collect(), |it| it.0.clone())
            }
        };
        table.require_shards(shards.iter().copied())?;
        Ok(shards.into_iter().map(Item::Shard).collect())
    }
}
