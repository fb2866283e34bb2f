//! `numdip enrich`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use numdip_batch::enrich::{Enricher, Field, OnMiss, Spec, Summary};
use numdip_load::Delivery;
use numdip_records::Input;
use numdip_store::Lookup;

use super::{FAILED, Outcome};
use crate::options::{
    DestinationOptions, FeedOptions, ForFeed, Global, InputOptions, Reach, one_of,
};
use crate::progress::Bar;
use crate::report;

/// Correct or add fields of call records, leaving every other byte as it is
#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub correction: Correction,
    #[command(flatten)]
    pub destination: DestinationOptions,
}

// The flags that say what is done to each record.
#[derive(clap::Args, Clone, serde::Serialize, serde::Deserialize)]
#[command(group = clap::ArgGroup::new("table").required(true))]
#[command(group = clap::ArgGroup::new("fields").required(true).multiple(true))]
pub struct Correction {
    /// The tables to try, in order
    #[arg(long, value_name = "TABLE[,TABLE…]", group = "table")]
    from: Option<String>,
    /// A feed to use as a throw-away table; --feed-key and the like pass it any option of `load`
    #[arg(long, value_name = "PATH", group = "table")]
    pub feed: Vec<PathBuf>,
    /// The column that holds the number to look up
    #[arg(long, value_name = "COL")]
    by: String,
    /// Replace a field with a table's value; repeatable
    #[arg(long, value_name = "COL[=TABLE_COL]", group = "fields", value_parser = parse_field)]
    set: Vec<Field>,
    /// Append a field that holds a table's value; repeatable
    #[arg(long, value_name = "NAME[=TABLE_COL]", group = "fields", value_parser = parse_field)]
    add: Vec<Field>,
    /// What a number with no hit gets: what is there, nothing, or the number itself
    #[arg(long, value_name = "WHAT", default_value = "keep", value_parser = one_of(&[
        ("keep", OnMiss::Keep), ("empty", OnMiss::Empty), ("number", OnMiss::Number),
    ]))]
    on_miss: OnMiss,
    /// Look each number up as of the time in this column
    #[arg(long, value_name = "COL")]
    at: Option<String>,
    #[command(flatten)]
    pub feed_options: ForFeed<FeedOptions>,
    #[command(flatten)]
    pub input: InputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let (inputs, feeds) = (self.inputs(global)?, self.correction.feed.clone());
        let enricher = self.correction.enricher(global, global)?;
        conclude(
            global,
            &enricher,
            &self.destination.write(global, &enricher, &inputs, &feeds, None)?,
        )
    }

    /// The files to enrich, of which there is at least one.
    pub fn inputs(&self, reach: &dyn Reach) -> anyhow::Result<Vec<Input>> {
        let inputs = reach.find(&self.paths, &self.correction.input.records())?;
        ensure!(!inputs.is_empty(), "there are no files to enrich in {}", self.paths[0].display());
        Ok(inputs)
    }
}

/// Says what a run did, and gives its exit code.
pub fn conclude(global: &Global, enricher: &Enricher, summary: &Summary) -> Outcome {
    let lookup = enricher.lookup();
    explain(global, summary, lookup.reader().options().region.is_some() || lookup.has_text_keys());
    report::summary(global, summary)?;
    Ok(if summary.failures.is_empty() { ExitCode::SUCCESS } else { FAILED.into() })
}

impl Correction {
    /// Joins the flags to their tables, or to their feed.
    pub fn enricher(mut self, global: &Global, reach: &dyn Reach) -> anyhow::Result<Enricher> {
        let lookup = match &self.from {
            Some(tables) => reach.lookup(tables)?,
            None => self.load_feed(global, reach)?,
        };
        let Self { by, at, set, add, on_miss, input, .. } = self;
        let spec = Spec { input: input.records(), by, at, set, add, on_miss };
        Ok(Enricher::new(spec, lookup.reading(&input.numbers.options()))?)
    }

    /// Builds a throw-away table of just the columns that are needed.
    fn load_feed(&mut self, global: &Global, reach: &dyn Reach) -> anyhow::Result<Lookup> {
        let mut settings = std::mem::take(&mut self.feed_options.0).settings();
        let feed = &mut settings.feed;
        ensure!(
            feed.key.is_some(),
            "say which of the feed's columns holds the number, with --feed-key"
        );
        settings.numbers.region = settings.numbers.region.or(self.input.numbers.region);
        if feed.keep.is_empty() {
            for field in self.set.iter_mut().chain(&mut self.add) {
                let place =
                    feed.keep.iter().position(|kept| numdip_records::same_name(kept, &field.from));
                let place = place.unwrap_or_else(|| {
                    feed.keep.push(field.from.clone());
                    feed.keep.len() - 1
                });
                // A position in the feed is another in the table.
                if field.from.parse::<usize>().is_ok() {
                    field.from = (place + 1).to_string();
                }
            }
        }
        let inputs = reach.find(&self.feed, &feed.input)?;
        let bar = Bar::over(global, &inputs);
        let progress = &|bytes| bar.advance(bytes);
        let delivery = Delivery {
            settings,
            needs_a_value: true,
            memory: global.memory,
            progress,
            ..Delivery::default()
        };
        let reword = ForFeed::<FeedOptions>::reword;
        let loaded = delivery.into_temporary_table("the feed", &inputs);
        let (table, mut summary) =
            loaded.map_err(|why| anyhow::anyhow!(reword(&why.to_string())))?;
        summary.first_rejects.iter_mut().for_each(|reject| *reject = reword(reject));
        drop(bar);
        let numdip_load::Summary { read, keys, duplicates, skipped, rejected, .. } = summary;
        report::notice(
            global,
            format!(
                "feed: read {read}, keys {keys}, duplicates {duplicates}, skipped {skipped}, rejected {rejected}"
            ),
        );
        super::load::explain(global, &summary);
        Ok(Lookup::new(vec![table])?)
    }
}

pub(super) fn explain(global: &Global, summary: &Summary, has_region: bool) {
    summary
        .first_malformed
        .iter()
        .for_each(|row| report::notice(global, format!("copied unchanged: {row}")));
    summary.failures.iter().for_each(report::warning);
    if summary.rows > 0 && summary.matched + summary.missed == 0 {
        let example = summary.first_not_numbers.iter().chain(&summary.first_malformed).next();
        let example = example.map(|it| format!(" ({it})")).unwrap_or_default();
        report::warning(format!(
            "WARNING: no row held a number, so nothing was corrected; check --by and --region{example}"
        ));
    } else if summary.matched == 0 && summary.rows > 0 && !has_region {
        report::warning("no number matched; if the records hold national numbers, say --region");
    }
}

fn parse_field(text: &str) -> Result<Field, &'static str> {
    let (name, from) = text.split_once('=').unwrap_or((text, text));
    match (name.trim(), from.trim()) {
        ("", _) | (_, "") => {
            Err("expected a column, or a column, `=` and the table's, such as lrn=LRN")
        }
        (name, _) if !text.contains('=') && name.parse::<usize>().is_ok() => {
            Err("name the table's column too, as in 5=LRN")
        }
        (name, from) => Ok(Field { name: name.into(), from: from.into() }),
    }
}
