//! `numdip load`.

use std::path::PathBuf;
use std::process::ExitCode;

use numdip_filter::Query;
use numdip_load::{Delivery, Mode, Settings, Summary};
use numdip_records::time::{duration_ms, now_ms};

use super::Outcome;
use crate::options::{FeedOptions, FilterOptions, Global, TimeOptions};
use crate::progress::Bar;
use crate::report;

/// How many countries the summary on standard error names.
const COUNTRIES_SHOWN: usize = 8;

/// Load a feed into a table, writing only what changed
///
/// The table remembers how each source's feed is read, keyed and compared, so a reload needs only
/// TABLE and PATH.
#[derive(clap::Args)]
pub struct Args {
    /// The table, which is made if it is new
    table: String,
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    pub(super) paths: Vec<PathBuf>,
    /// The source whose rows these are; needed once a table has two
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The sources whose rows answer first [default: in the order first loaded]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    prefer: Vec<String>,
    /// Show the source as overdue this long after a delivery, such as 5m
    #[arg(long, value_name = "TIME", value_parser = duration_ms)]
    every: Option<i64>,
    /// Replace the rows of these keys, and leave the rest
    #[arg(long)]
    merge: bool,
    /// Remove these keys
    #[arg(long, conflicts_with = "merge")]
    delete: bool,
    /// As --merge, but a row that fits this term, such as 'action=delete', removes its key; repeatable
    #[arg(long, value_name = "TERM", conflicts_with = "delete")]
    delete_when: Vec<String>,
    /// Accept a complete delivery that is empty, or that removes many keys
    #[arg(long)]
    allow_shrink: bool,
    /// Report what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Drop the settings that the table remembers for the source
    #[arg(long)]
    forget: bool,
    /// From now on, keep versions for this long [default: 7d]
    #[arg(long, value_name = "TIME", value_parser = duration_ms)]
    history: Option<i64>,
    /// From now on, keep at least this many versions [default: 3]
    #[arg(long, value_name = "N")]
    history_versions: Option<u64>,
    #[command(flatten)]
    feed: FeedOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let delivery = Delivery {
            settings: Settings { every_ms: self.every, ..self.feed.settings() },
            forget: self.forget,
            source: self.source,
            prefer: self.prefer,
            mode: if self.delete {
                Mode::Delete
            } else if self.merge || !self.delete_when.is_empty() {
                Mode::Merge
            } else {
                Mode::Complete
            },
            allow_shrink: self.allow_shrink,
            dry_run: self.dry_run,
            history_ms: self.history,
            history_versions: self.history_versions,
            memory: global.memory,
            ..Delivery::default()
        };
        let store = global.store();
        let Settings { feed, numbers, .. } = delivery.resolve(&store, &self.table)?.1;
        let query = Query { terms: self.delete_when, always: Vec::new() };
        let times =
            TimeOptions { zone: feed.input.zone.clone(), date_order: feed.input.date_order };
        let filter = FilterOptions { query, ignore_case: false }.compile(
            global,
            now_ms(),
            numbers,
            &times,
        )?;
        let delete_when = Some(&filter).filter(|filter| !filter.terms().is_empty());
        let inputs = numdip_records::find(&self.paths, &feed.input)?;
        let bar = Bar::over(global, &inputs);
        let summary = Delivery { delete_when, progress: &|bytes| bar.advance(bytes), ..delivery }
            .load(&store, &self.table, &inputs)?;
        drop(bar);
        report::summary(global, &summary)?;
        if !global.json {
            explain(global, &summary);
            if summary.rejected > summary.first_rejects.len() as u64 && !summary.dry_run {
                report::notice(global, format!("`numdip rejects {}` lists them all", self.table));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Says what a summary's one line leaves out.
pub fn explain(global: &Global, summary: &Summary) {
    let mut countries = Vec::from_iter(&summary.countries);
    countries.sort_by_key(|&(_, keys)| std::cmp::Reverse(keys));
    let mut shown = Vec::from_iter(
        countries.iter().take(COUNTRIES_SHOWN).map(|(code, keys)| format!("{keys} in {code}")),
    );
    shown.extend(
        (countries.len() > shown.len())
            .then(|| format!("and {} more countries", countries.len() - shown.len())),
    );
    if !shown.is_empty() {
        report::notice(global, format!("keys by country: {}", shown.join(", ")));
    }
    summary
        .first_rejects
        .iter()
        .for_each(|reject| report::notice(global, format!("rejected {reject}")));
    summary.suggestions.iter().for_each(|suggestion| report::notice(global, suggestion));
}
