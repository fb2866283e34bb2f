//! Searches files and tables, with no index.
//!
//! ```text
//! chunks of files ─┐                       ┌─► encoded, and written in input order
//!                  ├─ filter ─► the rows ──┼─► held, to be sorted or given their columns ─┐
//! spans of a table ┘            that pass  └─► grouped ───────────────────────────────────┴─► written
//! ```
//!
//! Each thread works on its own chunks and spans, and keeps a partial result. These are merged
//! at the end. So are those of the parts of a search that several machines share.

mod columns;
mod files;
mod grouping;
mod output;
mod parts;
mod stored;
mod table;

use std::io::{self, Write};
use std::ops::Range;

use numdip_filter::{Aggregate, Filter, Groups, Selection, Sorter};
use numdip_records::time::TimeReader;
use numdip_records::write::{Format, RowWriter};
use serde::{Deserialize, Serialize};

pub use columns::Outline;
pub use parts::Gathering;

/// The result of a search.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a search failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The question is not one that the data can answer.
    #[error(transparent)]
    Filter(#[from] numdip_filter::Error),
    /// A file cannot be read, or a column is nowhere.
    #[error(transparent)]
    Records(#[from] numdip_records::Error),
    /// A table cannot be read.
    #[error("{0}")]
    Store(#[from] numdip_store::Error),
    /// The rows cannot be written.
    #[error("{0}")]
    Output(#[from] io::Error),
}

/// What to make of the rows that pass.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    /// The columns to give; none for all.
    pub select: Vec<String>,
    /// Give the first rows only.
    pub limit: Option<usize>,
    /// Count the rows, and write none.
    pub count_only: bool,
    /// Begin each row with its file and line, or its table's source.
    pub with_source: bool,
    /// The columns to group by.
    pub group_by: Vec<String>,
    /// What to work out for each group.
    pub aggregates: Vec<Aggregate>,
    /// The columns to sort by. A `-` before one reverses it.
    pub sort: Vec<String>,
    /// About how many bytes sorting and grouping may hold.
    pub memory: usize,
}

/// What a search found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// Rows that passed, as far as the search went.
    pub matched: u64,
    /// Rows given: those, or their groups.
    pub rows: u64,
    /// Fields that were not the number or the time that a term or a sum needed.
    pub not_compared: u64,
    /// Rows that could not be read.
    pub malformed: u64,
    /// Comment lines among those that were split.
    #[serde(skip_serializing_if = "crate::is_zero")]
    pub comments: u64,
    /// What may be done about the fields that were not compared.
    #[serde(skip)]
    pub advice: Vec<String>,
    /// The first malformed row, as `file:line: reason`.
    #[serde(skip)]
    pub first_malformed: Option<String>,
    /// Why each file that could not be read was not.
    pub failures: Vec<String>,
}

/// Where rows go. It is opened once their columns are known.
pub struct Destination<'a, W: Write + Send> {
    /// The format that it will have.
    pub format: Format,
    /// Opens it.
    pub open: Box<Open<'a, W>>,
}

/// Opens the output for rows with these columns.
pub type Open<'a, W> = dyn FnMut(&[String]) -> io::Result<RowWriter<W>> + Send + 'a;

/// A search, ready to be run.
pub struct Scan<'a> {
    filter: &'a Filter,
    spec: Spec,
    times: TimeReader,
    /// Every column that is named: the filter's, and then the others.
    columns: Vec<String>,
    select: Range<usize>,
    group_by: Range<usize>,
    aggregated: Vec<Option<usize>>,
    /// Each column to sort by, and whether it descends. With groups, it is one of their columns.
    sort: Vec<(usize, bool)>,
    over_shards: bool,
}

/// What one thread has found, and has not yet written.
struct Partial<'a> {
    selection: Selection,
    groups: Option<Groups<'a>>,
    recent: grouping::Recent,
    sorter: Sorter,
    summary: Summary,
}

impl<'a> Scan<'a> {
    /// Joins a filter to what is to be made of its rows.
    pub fn new(filter: &'a Filter, mut spec: Spec, times: TimeReader) -> Result<Self> {
        if spec.aggregates.is_empty() && !spec.group_by.is_empty() {
            spec.aggregates.push(Aggregate::COUNT);
        }
        let mut columns = filter.columns().to_vec();
        let mut ask = |names: &[String]| {
            columns.extend_from_slice(names);
            columns.len() - names.len()..columns.len()
        };
        let (select, group_by) = (ask(&spec.select), ask(&spec.group_by));
        let aggregated = spec
            .aggregates
            .iter()
            .map(|it| it.column().map(|name| ask(&[name.into()]).start))
            .collect();
        let found = spec.group_columns();
        let sort = spec.sort.iter().map(|name| {
            let (name, descends) =
                name.strip_prefix('-').map_or((&**name, false), |name| (name, true));
            let column = if found.is_empty() {
                Some(ask(&[name.into()]).start)
            } else {
                numdip_records::find_name(name, &found)
            };
            Ok((column.ok_or_else(|| unknown_column(name, &found))?, descends))
        });
        let sort = sort.collect::<Result<_>>()?;
        Ok(Self {
            filter,
            spec,
            times,
            columns,
            select,
            group_by,
            aggregated,
            sort,
            over_shards: false,
        })
    }

    fn groups(&self) -> bool {
        !self.spec.aggregates.is_empty()
    }

    /// Whether rows go on in input order, so that the search can stop at its limit.
    fn keeps_order(&self) -> bool {
        !self.groups() && (self.sort.is_empty() && !self.over_shards || self.spec.count_only)
    }

    /// Whether a row must be split whole to be tested.
    fn tests_any_column(&self) -> bool {
        self.filter.terms().iter().any(|term| term.column().is_none())
    }

    fn merged<'s>(
        &'s self,
        partials: impl IntoIterator<Item = Partial<'s>>,
    ) -> Result<Partial<'s>> {
        let mut all = self.partial();
        partials.into_iter().try_for_each(|partial| all.merge(partial)).map(|()| all)
    }

    fn partial(&self) -> Partial<'_> {
        let memory = self.spec.memory / rayon::current_num_threads();
        Partial {
            selection: Selection::default(),
            groups: self.groups().then(|| Groups::new(&self.spec.aggregates, memory)),
            recent: Default::default(),
            sorter: Sorter::new(memory, self.spec.limit),
            summary: Summary::default(),
        }
    }
}

impl Spec {
    /// The columns of the groups' rows; none if there are no groups.
    fn group_columns(&self) -> Vec<String> {
        let groups = Vec::from_iter(self.group_by.iter().map(String::as_str));
        crate::line::distinct_names(
            &groups,
            &Vec::from_iter(self.aggregates.iter().map(Aggregate::to_string)),
        )
    }
}

impl Partial<'_> {
    fn count(&mut self, selection: Selection, more: Summary) {
        self.selection += selection;
        self.summary.matched += more.matched;
        self.summary.malformed += more.malformed;
        self.summary.comments += more.comments;
        self.summary.first_malformed = self.summary.first_malformed.take().or(more.first_malformed);
        self.summary.failures.extend(more.failures);
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.count(other.selection, other.summary);
        self.groups
            .as_mut()
            .zip(other.groups)
            .map(|(ours, theirs)| ours.merge(theirs))
            .transpose()?;
        Ok(self.sorter.merge(other.sorter)?)
    }
}

fn unknown_column(wanted: &str, found: &[String]) -> Error {
    Error::Records(
        numdip_records::Problem::UnknownColumn { wanted: wanted.into(), found: found.into() }
            .into(),
    )
}
