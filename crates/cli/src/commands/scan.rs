//! `numdip scan`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use numdip_batch::scan::{Destination, Scan, Spec, Summary};
use numdip_filter::{Aggregate, Filter};
use numdip_records::time::now_ms;
use numdip_store::Table;

use super::{FAILED, NOT_FOUND, Outcome};
use crate::options::{FilterOptions, Global, InputOptions, Reach, ShardList};
use crate::output::{self, OutputOptions, Rows};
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
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub search: Search,
    #[command(flatten)]
    pub output: OutputOptions,
}

// The flags that say what is searched for, and what is made of it.
#[derive(clap::Args, Clone, serde::Serialize, serde::Deserialize)]
pub struct Search {
    /// Search this stored table
    #[arg(long)]
    pub table: Option<String>,
    /// Search only these of its shards, such as 0,2 or 4-7
    #[arg(long, value_name = "LIST", requires = "table")]
    pub shards: Option<ShardList>,
    /// The columns to give [default: all]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', conflicts_with_all = ["group_by", "agg"])]
    select: Vec<String>,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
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
    pub input: InputOptions,
}

impl Search {
    /// Compiles the filter, which reads numbers as the `table` does unless it is told otherwise.
    pub fn filter(
        &self,
        reach: &dyn Reach,
        now_ms: i64,
        table: Option<&Table>,
    ) -> anyhow::Result<Filter> {
        let mut numbers = self.input.numbers.options();
        numbers.region = numbers.region.or(table.and_then(|table| table.number_options().region));
        self.filter.compile(reach, now_ms, numbers, &self.input.times)
    }

    /// Joins the filter to what is to be made of its rows.
    pub fn scan<'a>(&self, filter: &'a Filter, memory: usize) -> anyhow::Result<Scan<'a>> {
        let Self { select, limit, count, with_source, group_by, agg, sort, input, .. } =
            self.clone();
        let spec = Spec {
            select,
            limit,
            count_only: count,
            with_source,
            group_by,
            aggregates: agg,
            sort,
            memory,
        };
        Ok(Scan::new(filter, spec, input.times.reader())?)
    }
}

impl Args {
    /// Where the rows go.
    pub fn destination(&self) -> Destination<'_, output::Sink> {
        Destination {
            format: self.output.format(),
            open: Box::new(|columns| self.output.open(columns)),
        }
    }

    /// A bar over the inputs, unless rows on the terminal would be mixed up with it.
    pub fn bar(&self, global: &Global, inputs: &[numdip_records::Input]) -> Option<Bar> {
        (self.search.count || !self.output.is_terminal()).then(|| Bar::over(global, inputs))
    }

    pub fn run(self, global: &Global) -> Outcome {
        let table = self.search.table.as_ref().map(|name| global.table(name)).transpose()?;
        let table = match (table, &self.search.shards) {
            (Some(table), Some(ShardList(shards))) => Some(table.only_shards(shards)?),
            (table, _) => table,
        };
        let filter = self.search.filter(global, now_ms(), table.as_ref())?;
        let (scan, destination) = (self.search.scan(&filter, global.memory)?, self.destination());
        let found = match &table {
            Some(table) => scan.table(table, destination)?,
            None => {
                let options = self.search.input.records();
                let inputs = global.find(&self.paths, &options)?;
                self.output.check_apart_from(&inputs)?;
                let bar = self.bar(global, &inputs);
                scan.files(
                    &scan.reader(&options)?,
                    &inputs,
                    &|bytes| bar.iter().for_each(|bar| bar.advance(bytes)),
                    destination,
                )?
            }
        };
        self.conclude(global, found)
    }

    /// Ends the rows, says what was found, and gives the exit code.
    pub fn conclude(&self, global: &Global, (summary, rows): (Summary, Option<Rows>)) -> Outcome {
        rows.map(output::finish).transpose()?;
        if self.search.count && !global.json {
            writeln!(crate::pipe::stdout(), "{}", summary.rows)?;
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
