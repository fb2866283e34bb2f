//! Lists of shards, and the flags of a follower.

use std::str::FromStr;
use std::time::Duration;

use numdip_records::time::duration_ms;
use numdip_replica::{Bucket, Follower, MAX_SHARDS};

use super::Global;

/// Some shards' numbers, in order.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct ShardList(pub Vec<usize>);

impl FromStr for ShardList {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok().filter(|&it| it < MAX_SHARDS);
        let stretch = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(number(first)?..=number(last)?).filter(|it| !it.is_empty())
        };
        let stretches = text.split(',').map(stretch).collect::<Option<Vec<_>>>();
        let mut shards = Vec::from_iter(
            stretches.ok_or("expected shards such as 0,2 or 4-7")?.into_iter().flatten(),
        );
        shards.sort_unstable();
        shards.dedup();
        Ok(Self(shards))
    }
}

/// The flags that say how a publication is followed.
#[derive(clap::Args)]
#[command(next_help_heading = "Following")]
pub struct FollowOptions {
    /// Of each table that has shards, take only these, such as 0,2 or 4-7
    #[arg(long, value_name = "LIST", requires = "url")]
    shards: Option<ShardList>,
    /// Look for a new publication this often
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration_ms, requires = "url")]
    every: i64,
}

impl FollowOptions {
    /// A follower of the publication at `url`.
    pub fn follower(self, global: &Global, url: &str) -> anyhow::Result<Follower> {
        let (shards, every) =
            (self.shards.map(|list| list.0), Duration::from_millis(self.every as u64));
        Ok(Follower::new(global.store(), Bucket::open(url)?, shards, every))
    }
}
