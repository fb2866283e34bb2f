//! `numdip follow`.

use std::process::ExitCode;

use super::Outcome;
use crate::options::{FollowOptions, Global};
use crate::report;

/// Keep this store's tables the same as those that are published at a URL
#[derive(clap::Args)]
pub struct Args {
    /// s3://BUCKET/PREFIX, or a folder
    url: String,
    /// Take the latest publication, and exit
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    follow: FollowOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let mut follower = self.follow.follower(global, &self.url)?;
        if self.once {
            return report::summary(global, &follower.catch_up()?).map(|()| ExitCode::SUCCESS);
        }
        loop {
            std::thread::sleep(
                follower.turn(|line| report::warning(line)).unwrap_or_else(|wait| wait),
            );
        }
    }
}
