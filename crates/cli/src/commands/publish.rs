//! `numdip publish`.

use std::process::ExitCode;

use anyhow::ensure;
use numdip_batch::places::Placer;
use numdip_replica::{Bucket, MAX_SHARDS, Publish, Sharding};
use numdip_store::{ShardBy, Table};

use super::Outcome;
use crate::options::{Global, Reach, one_of};
use crate::report;

/// Upload the tables' new files and then a manifest, for replicas to follow
///
/// A table stays in the shards that it was last published in, until --shard-by says otherwise.
#[derive(clap::Args)]
pub struct Args {
    /// s3://BUCKET/PREFIX, or a folder
    url: String,
    /// Split tables by a hash of their keys or by their places, or join them again
    #[arg(long, value_name = "WHAT", value_parser = one_of(&[
        ("key", Split(Some(ShardBy::Key))), ("place", Split(Some(ShardBy::Place))), ("none", Split(None)),
    ]))]
    shard_by: Option<Split>,
    /// How many shards each table gets
    #[arg(long, value_name = "N", default_value_t = 16, requires = "shard_by",
        value_parser = clap::value_parser!(u16).range(1..=MAX_SHARDS as i64))]
    shards: u16,
    /// The tables to split [default: all that can be]
    #[arg(long, value_name = "TABLE,…", value_delimiter = ',', requires = "shard_by")]
    table: Vec<String>,
    /// Replace whatever is there, even another store's tables, and upload every file again
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy)]
struct Split(Option<ShardBy>);

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let (store, mut publish) =
            (global.store(), Publish { force: self.force, ..Publish::default() });
        if let Some(Split(by)) = self.shard_by {
            let can_split = |it: &Table| {
                !it.matching().is_interval()
                    && (by != Some(ShardBy::Place) || Placer::new(it).is_ok())
            };
            let names = if self.table.is_empty() { &store.table_names()? } else { &self.table };
            for name in names {
                if can_split(&global.table(name)?) || !self.table.is_empty() {
                    publish.sharding.insert(
                        name.clone(),
                        by.map(|by| Sharding { by, count: self.shards.into() }),
                    );
                }
            }
            ensure!(
                by.is_none() || !publish.sharding.is_empty(),
                "no table can be split so: it must match exactly or by text, and for places be loaded with --place"
            );
        }
        report::summary(global, &publish.run(&store, &Bucket::open(&self.url)?)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
