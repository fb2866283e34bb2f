//! Corrects fields of call records from tables, and leaves every other byte alone.
//!
//! ```text
//! chunk ─split→ rows ─read→ numbers ─look up→ values ─splice→ a copy of the chunk ─→ its file
//! ```
//!
//! An [`Enricher`] says what to do to a chunk. [`Run`] takes it over a list of inputs, into one
//! stream or into a [`Tree`] of files that can be resumed.

mod audit;
mod error;
mod job;
mod order;
mod rating;
mod rows;
mod slot;
mod stream;
mod summary;
mod survey;
mod tree;

use std::sync::Arc;

use numdip_records::time::{TimeReader, now_ms};
use numdip_records::{Input, Options, Reader, Request};
use numdip_store::{Column, Lookup};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub use audit::AuditFile;
pub use error::{Error, Result};
pub use order::{Crew, Order, Shelf};
pub use rating::{Rated, Rating};
pub use summary::Summary;
pub use tree::{Target, Tree};

/// It goes up when the same records and tables would be rated otherwise, so that a rerun does that.
const RATING_RULES: u32 = 2;

/// What to write where a number has no hit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnMiss {
    /// What is there.
    #[default]
    Keep,
    /// Nothing.
    Empty,
    /// The number, as the record has it.
    Number,
}

/// A field of the records that takes a table's value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    /// The records' column.
    pub name: String,
    /// The table's column.
    pub from: String,
}

/// What to correct.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    /// How the records are read.
    pub input: Options,
    /// The column that holds the number to look up.
    pub by: String,
    /// The column that holds the time as of which to look it up.
    pub at: Option<String>,
    /// The columns to replace.
    pub set: Vec<Field>,
    /// The columns to append.
    pub add: Vec<Field>,
    /// What to write where a number has no hit.
    pub on_miss: OnMiss,
}

/// A [`Spec`], joined to its tables.
pub struct Enricher {
    spec: Spec,
    lookup: Lookup,
    /// The tables' column for each field that is set, and then for each that is added.
    columns: Vec<Column>,
    /// What gives the added fields their values, if the tables' columns do not.
    rating: Option<Rating>,
    times: TimeReader,
    chunk_bytes: Option<usize>,
}

/// An [`Enricher`] and its inputs.
pub struct Run<'a> {
    /// What to do.
    pub enricher: &'a Enricher,
    /// The call records.
    pub inputs: &'a [Input],
    /// Where to list each edit.
    pub audit: Option<AuditFile<'a>>,
    /// The machines that do the work, if this one does not.
    pub crew: Option<&'a dyn Crew>,
    /// Told how many more bytes of input are done.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl Enricher {
    /// Checks a spec against its tables.
    pub fn new(spec: Spec, lookup: Lookup) -> Result<Self> {
        if spec.at.is_some() {
            lookup.require_dates()?;
        }
        let fields = Vec::from_iter(spec.set.iter().chain(&spec.add));
        for (place, field) in fields.iter().enumerate() {
            if fields[..place]
                .iter()
                .any(|earlier| numdip_records::same_name(&earlier.name, &field.name))
            {
                return Err(Error::Refused(format!("{} is given a value twice", field.name)));
            }
        }
        let columns = fields
            .iter()
            .map(|field| lookup.column(&field.from).cloned())
            .collect::<numdip_store::Result<_>>()?;
        let times = spec.input.times();
        Ok(Self { spec, lookup, columns, rating: None, times, chunk_bytes: None })
    }

    /// One that adds each call's billed seconds and cost, as columns of these names.
    pub fn rating(
        input: Options,
        by: String,
        at: Option<String>,
        names: [String; 2],
        rating: Rating,
    ) -> Self {
        let (lookup, times) = (rating.deck.lookup().clone(), input.times());
        let add = names.map(|name| Field { name, from: String::new() }).into();
        let spec = Spec { input, by, at, add, ..Spec::default() };
        Self { spec, lookup, columns: Vec::new(), rating: Some(rating), times, chunk_bytes: None }
    }

    /// The tables that it looks in.
    pub fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    /// Reads this many bytes at a time. No result depends on it, which is what tests use it for.
    pub fn chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: Some(bytes), ..self }
    }

    /// A reader that asks for `by`, `at` and the set columns, and looks for the added ones at `added`.
    fn reader(&self, mut added: Vec<String>) -> Result<Reader> {
        added.extend(self.rating.iter().flat_map(Rating::columns).map(str::to_owned));
        let set = self.spec.set.iter().map(|field| &field.name);
        let columns =
            [&self.spec.by].into_iter().chain(&self.spec.at).chain(set).cloned().collect();
        let (numbers, has_numbers) = (self.lookup.reader().clone(), !self.lookup.has_text_keys());
        let is_key = Arc::new(move |cells: &[&[u8]]| has_numbers && numbers.read(cells[0]).is_ok());
        let request =
            Request { columns, also: added, raw: true, is_key: Some(is_key), ..Request::default() };
        let reader = Reader::new(&self.spec.input, &request)?;
        Ok(if let Some(bytes) = self.chunk_bytes { reader.chunk_bytes(bytes) } else { reader })
    }

    /// Where the first of the set columns is in the request. The added ones follow them.
    fn first_field(&self) -> usize {
        1 + usize::from(self.spec.at.is_some())
    }

    fn added_names(&self) -> Vec<String> {
        self.spec.add.iter().map(|field| field.name.clone()).collect()
    }

    /// Equal for two enrichers only if they make the same output of the same input.
    pub fn identity(&self) -> Result<u64> {
        let Spec { by, at, set, add, on_miss, .. } = &self.spec;
        let labels =
            self.rating.iter().flat_map(Rating::labels).flat_map(|it| it.lookup().tables());
        let tables = Vec::from_iter(self.lookup.tables().iter().chain(labels));
        let contents = Vec::from_iter(tables.iter().map(|table| table.content_id()));
        let rated = self
            .rating
            .as_ref()
            .map(|it| format!("{:?}", (RATING_RULES, it.columns(), it.portability.is_some())))
            .unwrap_or_default();
        // With no time to go by, dated rows come into force as time passes.
        let dated = tables.iter().filter(|table| at.is_none() && table.has_dates());
        let dates = dated.map(|table| table.latest_date(now_ms()));
        let date = dates.collect::<numdip_store::Result<Vec<_>>>()?.into_iter().max().flatten();
        let (reading, numbers) =
            (self.reader(Vec::new())?.identity(), self.lookup.reader().options());
        Ok(xxh3_64(
            format!("{:?}{rated}", (by, at, set, add, on_miss, contents, date, reading, numbers))
                .as_bytes(),
        ))
    }
}
