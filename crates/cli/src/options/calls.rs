//! The flags that the commands on calls share.

use std::path::PathBuf;

use numdip_events::Question;
use numdip_filter::Filter;
use numdip_records::time::now_ms;
use numdip_routing::{Plan, Records};
use numdip_server::Source;

use super::{FilterOptions, Global, InputOptions, NumberOptions, TimeOptions};
use crate::progress::Bar;

/// The flag that names the settings.
#[derive(clap::Args)]
pub struct ConfigOptions {
    /// The server's settings, with its accounts, carriers and rules
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl ConfigOptions {
    /// The settings, joined to their tables.
    pub fn plan(&self, global: &Global) -> anyhow::Result<Plan> {
        Ok(Source { file: self.config.clone(), ..Source::default() }.plan(&global.store())?)
    }
}

/// The flags that say which calls.
#[derive(clap::Args)]
pub struct PeriodOptions {
    /// Only calls that started at or after this: a date, a timestamp, or an age such as 90s or 7d
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only calls that started before this
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    #[command(flatten)]
    config: ConfigOptions,
    #[command(flatten)]
    filter: FilterOptions,
    #[command(flatten)]
    numbers: NumberOptions,
    #[command(flatten)]
    times: TimeOptions,
}

impl PeriodOptions {
    /// Gives `ask` the question about those calls, which has no groups yet.
    pub fn ask<T>(
        mut self,
        global: &Global,
        ask: impl FnOnce(Question) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let plan = self.config.plan(global)?.reading(&self.numbers.options());
        let zone = &self.times.zone.get_or_insert_with(|| plan.settings().zone().clone()).clone();
        let filter: &Filter =
            &self.filter.compile(global, now_ms(), plan.reader().options().clone(), &self.times)?;
        let [since, until] = [&self.since, &self.until]
            .map(|time| time.as_ref().map(|time| self.times.read(time)).transpose());
        ask(Question {
            filter,
            group_by: &[],
            since: since?,
            until: until?,
            every_ms: None,
            measures: &[],
            zone,
            now: now_ms(),
        })
    }
}

/// The flags that name files of finished calls.
#[derive(clap::Args)]
pub struct RecordOptions {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The account of the records that have none
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    account: String,
    #[command(flatten)]
    pub config: ConfigOptions,
    #[command(flatten)]
    input: InputOptions,
}

impl RecordOptions {
    /// Gives `read` the files, and the plan by which to describe their calls.
    pub fn read<T>(
        mut self,
        global: &Global,
        read: impl FnOnce(&Plan, &Records) -> numdip_routing::Result<T>,
    ) -> anyhow::Result<T> {
        let plan = self.config.plan(global)?.reading(&self.input.numbers.options());
        // Otherwise the calls would be stored unrated for good.
        plan.faults().first().map_or(Ok(()), |why| Err(anyhow::anyhow!("{why}")))?;
        self.input.times.zone.get_or_insert_with(|| plan.settings().zone().clone());
        let options = &self.input.records();
        let inputs = &numdip_records::find(&self.paths, options)?;
        anyhow::ensure!(!inputs.is_empty(), "there are no files in {}", self.paths[0].display());
        let bar = Bar::over(global, inputs);
        Ok(read(
            &plan,
            &Records {
                inputs,
                options,
                account: &self.account,
                progress: &|bytes| bar.advance(bytes),
            },
        )?)
    }
}
