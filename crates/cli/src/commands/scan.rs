//! `numdip scan`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use numdip_batch::scan::{Destination, Scan, Spec};
use numdip_filter::Aggregate;

use super::{FAILED, NOT_FOUND, Outcome};
use crate::options::{FilterOptions, Global, InputOptions};
use crate::output::{self, OutputOptions};
use crate::progress::Bar;
use crate::report;

const TERMS: &str = "\
Terms:
  col=text  col!=text    equal; * and ? are wildcards, and col==text has none; col= is empty or absent
  col~text  col!~text    contains; *~text looks in every column
  col=~regex             matches a regular expression
  col>n  >=  <  <=       as exact decimals or as times, whichever n is
  col is NUMBER          the same number in any spelling; a closing * makes it a prefix
  col in TABLE           has a hit in that table; also `col not in TABLE`

The exit code is 1 if no row was found.";

/// Search files or a table by example, with no index
#[derive(clap::Args)]
#[command(after_help = TERMS)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "table", conflicts_with = "table")]
    paths: Vec<PathBuf>,
    /// Search this stored table
    #[arg(long)]
    table: Option<String>,
    /// The columns to give [default: all]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', conflicts_with_all = ["group_by", "agg"])]
    select: Vec<String>,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print only how many rows there are
    #[arg(long, conflicts_with = "output")]
    count: bool,
    /// Begin each row with its file and line, or its table's source
    #[arg(long, conflicts_with_all = ["group_by", "agg"])]
    with_source: bool,
    /// Give a row for each combination of these columns
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    group_by: Vec<String>,
    /// count, sum:COL, avg:COL, min:COL, max:COL or distinct:COL; repeatable [default: count]
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    agg: Vec<Aggregate>,
    /// Sort by this column, or with a - before it, in reverse; repeatable
    #[arg(long, value_name = "[-]COL", value_delimiter = ',', allow_hyphen_values = true)]
    sort: Vec<String>,
    #[command(flatten)]
    filter: FilterOptions,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let table = self.table.map(|name| global.store().table(&name)).transpose()?;
        let mut numbers = self.input.numbers.options();
        numbers.region =
            numbers.region.or(table.as_ref().and_then(|table| table.number_options().region));
        let filter = self.filter.compile(global, numbers, &self.input.times)?;
        let spec = Spec {
            select: self.select,
            limit: self.limit,
            count_only: self.count,
            with_source: self.with_source,
            group_by: self.group_by,
            aggregates: self.agg,
            sort: self.sort,
            memory: global.memory,
        };
        let scan = Scan::new(&filter, spec, self.input.times.reader())?;
        let destination = Destination {
            format: self.output.format(),
            open: Box::new(|columns| self.output.open(columns)),
        };
        let (summary, rows) = match &table {
            Some(table) => scan.table(table, destination)?,
            None => {
                let options = self.input.records();
                let inputs = numdip_records::find(&self.paths, &options)?;
                // Rows on the terminal would be mixed up with a bar.
                let bar =
                    (self.count || !self.output.is_terminal()).then(|| Bar::over(global, &inputs));
                scan.files(
                    &scan.reader(&options)?,
                    &inputs,
                    &|bytes| bar.iter().for_each(|bar| bar.advance(bytes)),
                    destination,
                )?
            }
        };
        rows.map(output::finish).transpose()?;
        if self.count && !global.json {
            writeln!(io::stdout(), "{}", summary.rows)?;
        }
        summary.failures.iter().for_each(report::warning);
        summary
            .first_malformed
            .iter()
            .for_each(|row| report::notice(global, format!("passed over {row}")));
        summary.advice.iter().for_each(|advice| report::notice(global, advice));
        report::summary(global, &summary)?;
        Ok(match summary.matched {
            _ if !summary.failures.is_empty() => FAILED.into(),
            0 => NOT_FOUND.into(),
            _ => ExitCode::SUCCESS,
        })
    }
}
