//! `numdip calls`.

use std::process::ExitCode;

use numdip_events::{Journal, Moment};
use numdip_records::time::{now_ms, rfc3339};

use super::{FAILED, NOT_FOUND, Outcome};
use crate::options::{Global, PeriodOptions, RecordOptions};
use crate::output::{self, OutputOptions};
use crate::report;

/// Import finished calls, list calls, or try rules on past ones
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add finished calls to the statistics. With --config they are dipped and rated
    Import(RecordOptions),
    /// List the store's calls
    List {
        /// Add the seconds between two of start, ringing, fail, answer and end; repeatable
        #[arg(long, value_name = "EVENT,EVENT", value_parser = Moment::pair)]
        between: Vec<[Moment; 2]>,
        /// Stop after this many calls
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        period: PeriodOptions,
        #[command(flatten)]
        output: OutputOptions,
    },
    /// Show what the rules in --config would have done to past calls. Nothing is stored
    #[command(mut_arg("config", |config| config.required(true)))]
    Replay {
        #[command(flatten)]
        records: RecordOptions,
        #[command(flatten)]
        output: OutputOptions,
    },
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        match self.command {
            Command::Import(records) => import(global, records),
            Command::Replay { records, output } => replay(global, records, &output),
            Command::List { between, limit, period, output } => {
                let listing = period.ask(global, |question| {
                    Ok(Journal::read_calls(&global.store)?.list(&question, &between, limit)?)
                })?;
                let mut rows = output.open(listing.columns())?;
                let count = listing.write(&mut rows)?;
                output::finish(rows)
                    .map(|()| if count > 0 { ExitCode::SUCCESS } else { NOT_FOUND.into() })
            }
        }
    }
}

fn import(global: &Global, records: RecordOptions) -> Outcome {
    let summary = records.read(global, |plan, records| {
        numdip_routing::import(&global.store, numdip_durable::real(), plan, records, now_ms())
    })?;
    summary.first_rejected.iter().for_each(|row| report::notice(global, format!("rejected {row}")));
    if summary.rejected > 0 {
        report::warning(format!("the rejected rows are in {}", summary.rejects.display()));
    }
    summary.failures.iter().for_each(report::warning);
    report::summary(global, &summary)?;
    let has_failed =
        !summary.failures.is_empty() || summary.rejected > 0 && summary.rejected == summary.read;
    Ok(if has_failed { FAILED.into() } else { ExitCode::SUCCESS })
}

fn replay(global: &Global, records: RecordOptions, output: &OutputOptions) -> Outcome {
    let columns =
        ["start", "id", "account", "caller", "called", "rule", "carrier", "result", "reason"];
    // The summary then has standard output to itself.
    let mut rows =
        (!global.json || output.output.is_some()).then(|| output.open(&columns)).transpose()?;
    let summary = records.read(global, |plan, records| {
        output.check_apart_from(records.inputs)?;
        numdip_routing::replay(plan, records, |call, step| {
            let [caller, called] = [&call.caller, &call.called].map(|party| party.to_string());
            let row = [
                &*rfc3339(call.began()),
                call.id,
                call.account,
                &caller,
                &called,
                &step.rule,
                &step.carrier,
                step.result,
                &step.why,
            ];
            rows.as_mut().map_or(Ok(()), |rows| rows.text_row(&row))
        })
    })?;
    rows.map(output::finish).transpose()?;
    summary.failures.iter().for_each(report::warning);
    summary
        .rules
        .iter()
        .filter(|_| !global.json)
        .for_each(|(rule, calls)| report::notice(global, format!("{rule}: acted on {calls}")));
    report::summary(global, &summary)?;
    Ok(if summary.failures.is_empty() { ExitCode::SUCCESS } else { FAILED.into() })
}
