//! `numdip rate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Error, ensure};
use numdip_batch::enrich::{Enricher, Rating, Summary};

use numdip_rating::{Deck, Labels};
use numdip_records::{Reader, Request, find_name, same_name};
use serde_json::json;

use super::{FAILED, Outcome};
use crate::options::{DestinationOptions, Global, InputOptions, Reach};
use crate::report;

/// Add each call's billed seconds and cost to call records, leaving every other byte as it is
#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    pub(super) paths: Vec<PathBuf>,
    /// The table of rates
    #[arg(long, value_name = "TABLE")]
    deck: String,
    /// The column of the number called
    #[arg(long, value_name = "COL", default_value = "called")]
    by: String,
    /// The column of talk time [default: billsec, or else duration]
    #[arg(long, value_name = "COL")]
    duration: Option<String>,
    /// The column of the call's time [default: start, if a table has dates]
    #[arg(long, value_name = "COL")]
    at: Option<String>,
    /// The column of the LRN, which picks the rate where a record has one [default: lrn]
    #[arg(long, value_name = "COL", group = "rated_by")]
    lrn: Option<String>,
    /// Find each LRN in these tables instead
    #[arg(long, value_name = "TABLE[,TABLE…]", group = "rated_by")]
    portability: Option<String>,
    /// Rate by the number called, and never by an LRN
    #[arg(long, group = "rated_by")]
    no_lrn: bool,
    /// A table of each prefix's state, for a deck with inter and intra rates
    #[arg(long, value_name = "TABLE")]
    states: Option<String>,
    /// The column of the caller, for --states
    #[arg(long, value_name = "COL", default_value = "caller")]
    caller: String,
    /// The names of the two new columns [default: billed_seconds,cost; rated_cost if that is taken]
    #[arg(long = "as", value_name = "A,B", value_delimiter = ',')]
    names: Vec<String>,
    #[command(flatten)]
    destination: DestinationOptions,
    #[command(flatten)]
    input: InputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let inputs = numdip_records::find(&self.paths, &self.input.records())?;
        ensure!(!inputs.is_empty(), "there are no files to rate in {}", self.paths[0].display());
        let labels = |names: &Option<String>, usual| {
            names
                .as_ref()
                .map(|names| Labels::new(global.lookup(names)?, None, usual).map_err(Error::msg))
                .transpose()
        };
        let (portability, states) =
            (labels(&self.portability, "lrn")?, labels(&self.states, "state")?);
        let (deck, mut numbers) = (global.lookup(&self.deck)?, self.input.numbers.options());
        let lookups = || portability.iter().chain(&states).map(Labels::lookup);
        let region = |lookup: &numdip_store::Lookup| lookup.reader().options().region;
        numbers.region = numbers.region.or(region(&deck)).or(lookups().find_map(region));
        let lookup = deck.reading(&numbers);
        let has_region = lookup.reader().options().region.is_some();
        let has_dates = lookups().chain([&lookup]).any(|it| it.require_dates().is_ok());
        // A stream can be read only once, a quiet hour can leave an empty file, and a file's fault
        // is reported when it is rated.
        let reader =
            Reader::new(&self.input.records(), &Request { all: true, ..Request::default() })?;
        let columns = inputs
            .iter()
            .filter(|input| !input.is_stream())
            .filter_map(|input| reader.declared_columns(input).ok())
            .find(|columns| !columns.is_empty())
            .unwrap_or_default();
        for named in self
            .lrn
            .iter()
            .chain(states.as_ref().map(|_| &self.caller))
            .filter(|it| it.parse::<usize>().is_err())
        {
            ensure!(
                columns.is_empty() || find_name(named, &columns).is_some(),
                "there is no column {named:?}; there are {}",
                columns.join(", ")
            );
        }
        let has = |name| find_name(name, &columns).is_some();
        // A `cost` that comes with billed seconds is that of an earlier run.
        let is_cost_taken = has("rated_cost") || has("cost") && !has("billed_seconds");
        let names = match <[String; 2]>::try_from(self.names) {
            Ok([first, second]) if !same_name(&first, &second) => [first, second],
            Err(names) if names.is_empty() => {
                ["billed_seconds", if is_cost_taken { "rated_cost" } else { "cost" }]
                    .map(str::to_owned)
            }
            _ => anyhow::bail!("--as needs two names, such as seconds,charge"),
        };
        let rating = Rating {
            deck: Deck::new(lookup).map_err(Error::msg)?,
            duration: self.duration,
            needs_lrn: self.lrn.is_some(),
            lrn: self.lrn.or((!self.no_lrn).then(|| "lrn".into())),
            portability,
            states: states.map(|states| (states, self.caller)),
        };
        let enricher = Enricher::rating(
            self.input.records(),
            self.by,
            self.at.or(has_dates.then(|| "start".into())),
            names,
            rating,
        );
        let summary = self.destination.write(global, &enricher, &inputs, &[], None)?;
        super::enrich::explain(global, &summary, has_region);
        let Summary { files, rows, rated, skipped, failures, .. } = summary;
        let totals = json!({
            "files": files, "rows": rows, "rated": rows - rated.unrated, "unrated": rated.unrated,
            "billed_seconds": rated.billed_seconds, "cost": rated.cost.to_string(), "skipped": skipped, "failures": failures,
        });
        report::summary(global, &totals)?;
        Ok(if failures.is_empty() { ExitCode::SUCCESS } else { FAILED.into() })
    }
}
