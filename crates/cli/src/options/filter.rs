//! The flags that make a filter.

use clap::{ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};
use numdip_filter::{Context, Filter, Query};

use super::{Reach, TimeOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Filter")]
struct Flags {
    /// A term that must hold, such as 'duration>800'; repeatable
    #[arg(long = "where", short = 'w', value_name = "TERM")]
    terms: Vec<String>,
    /// Start another example; a row passes if it fits any
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = "or")]
    or: Vec<String>,
    /// A term that is part of every example; repeatable
    #[arg(long, value_name = "TERM")]
    always: Vec<String>,
    /// Letter case does not matter
    #[arg(long, short)]
    ignore_case: bool,
}

/// The flags that make a filter. Where `--or` stands among the terms matters.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct FilterOptions {
    pub query: Query,
    pub ignore_case: bool,
}

impl FilterOptions {
    /// Compiles the filter. `in` looks in the store.
    pub fn compile(
        &self,
        reach: &dyn Reach,
        now_ms: i64,
        numbers: numdip_number::Options,
        times: &TimeOptions,
    ) -> anyhow::Result<Filter> {
        let sets = &|names: &str| {
            Ok(numdip_batch::sets::of(
                reach.lookup(names).map_err(|why| why.to_string())?,
                &numbers,
            ))
        };
        let context = Context {
            numbers: numbers.clone(),
            times: times.reader(),
            now_ms,
            ignore_case: self.ignore_case,
            sets,
        };
        Ok(Filter::new(&self.query, &context)?)
    }
}

impl Args for FilterOptions {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}

impl FromArgMatches for FilterOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let Flags { terms, or, always, ignore_case } = Flags::from_arg_matches(matches)?;
        let placed =
            |id, items: Vec<String>| matches.indices_of(id).into_iter().flatten().zip(items);
        let mut terms = Vec::from_iter(placed("terms", terms).chain(placed("or", or)));
        terms.sort();
        Ok(Self {
            query: Query { terms: terms.into_iter().map(|(_, term)| term).collect(), always },
            ignore_case,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
