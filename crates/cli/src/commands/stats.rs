//! `numdip stats`.

use std::process::ExitCode;

use numdip_events::{Journal, Measure, Question};
use numdip_records::time::duration_ms;

use super::Outcome;
use crate::options::{Global, PeriodOptions};
use crate::output::{self, OutputOptions};

/// Give statistics of the store's calls, as of the last event
#[derive(clap::Args)]
pub struct Args {
    /// Give a row for each combination of these dimensions
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    group_by: Vec<String>,
    /// Give a row for each interval of this length, such as 5m
    #[arg(long, value_name = "LENGTH", value_parser = duration_ms)]
    every: Option<i64>,
    /// Work out only these, such as attempts,asr [default: all]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    measures: Vec<Measure>,
    #[command(flatten)]
    period: PeriodOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let report = self.period.ask(global, |question| {
            let question = Question {
                group_by: &self.group_by,
                every_ms: self.every,
                measures: &self.measures,
                ..question
            };
            Ok(Journal::read_calls(&global.store)?.stats(&question)?)
        })?;
        let mut rows = self.output.open(report.columns())?;
        report.write(&mut rows)?;
        output::finish(rows).map(|()| ExitCode::SUCCESS)
    }
}
