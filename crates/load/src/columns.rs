//! A delivery's columns: which of each file's are stored, and the numbers that they go by.

use std::sync::{Mutex, PoisonError};

use numdip_records::{Batch, Problem, find_name, position};
use numdip_store::number_names;

use crate::compare::{Rule, covers, path_within};
use crate::{Error, Feed, Result};

/// The columns met so far, on any thread.
#[derive(Default)]
pub(crate) struct Registry(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The stored columns, by the delivery's numbers.
    names: Vec<String>,
    /// For each, the first input, batch and position at which it occurs.
    firsts: Vec<(usize, u64, usize)>,
    /// Every column, stored or not.
    all: Vec<String>,
    answered: Vec<bool>,
    rank: Option<String>,
}

/// How to store the rows of batches that have one set of columns.
pub(crate) struct Plan {
    pub(crate) columns_id: u64,
    /// Later batches with these columns have nothing to add to what is known.
    pub(crate) is_settled: bool,
    /// For each of the batch's columns that is stored, the delivery's number for it and its rule.
    pub(crate) stored: Vec<Option<(usize, Rule)>>,
}

/// Where in the request the columns that have a part to play are.
pub(crate) struct Roles {
    pub(crate) key: std::ops::Range<usize>,
    pub(crate) keep: std::ops::Range<usize>,
    /// The columns that have no part to play are stored.
    pub(crate) keeps_all: bool,
    /// Those of `--delete-when`.
    pub(crate) tested: std::ops::Range<usize>,
    pub(crate) latest_by: Option<usize>,
    /// The columns that the source stores already.
    pub(crate) stored: Vec<String>,
}

impl Registry {
    pub(crate) fn plan(&self, feed: &Feed, roles: &Roles, batch: &Batch) -> Result<Plan> {
        let (names, requested) = (batch.columns(), batch.requested());
        let is_ignored = |column: usize| {
            feed.ignore.iter().any(|it| covers(it, &names[column]) || position(it) == Some(column))
        };
        let mut columns = Vec::new();
        for column in requested[roles.keep.clone()].iter().flatten() {
            columns.extend((!columns.contains(column)).then_some(*column));
        }
        if roles.keeps_all {
            let is_key = |column: usize| requested[roles.key.clone()].contains(&Some(column));
            let is_only_tested = |column: usize| {
                let mut uses = (0..requested.len()).filter(|&it| requested[it] == Some(column));
                uses.clone().next().is_some()
                    && uses.all(|request| roles.tested.contains(&request))
                    && find_name(&names[column], &roles.stored).is_none()
            };
            columns.extend((0..names.len()).filter(|&column| {
                !is_key(column) && !is_only_tested(column) && !batch.is_nested(column)
            }));
        }
        columns.retain(|&column| !is_ignored(column));

        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Known { names: numbered, firsts, all, answered, rank } = &mut *known;
        if let Some(column) = roles.latest_by.and_then(|request| requested[request]) {
            *rank = Some(names[column].clone());
        }
        let ids = number_names(
            numbered,
            &Vec::from_iter(columns.iter().map(|&column| names[column].clone())),
        );
        if numbered.len() > numdip_records::MAX_COLUMNS {
            return Err(Problem::TooManyColumns.at(batch.file(), None).into());
        }
        firsts.resize(numbered.len(), (usize::MAX, 0, 0));
        for (place, &id) in ids.iter().enumerate() {
            firsts[id] = firsts[id].min((batch.input(), batch.sequence(), place));
        }
        let own = (0..names.len()).filter(|&column| !batch.is_nested(column));
        number_names(all, &Vec::from_iter(own.map(|column| names[column].clone())));
        answered.resize(requested.len(), false);
        for (answered, column) in answered.iter_mut().zip(requested) {
            *answered |= column.is_some_and(|column| {
                !batch.is_nested(column) || batch.rows().any(|row| row.cell(column).is_some())
            });
        }
        let (mut stored, feed) = (vec![None; names.len()], &feed.by_name(names));
        for (column, id) in columns.into_iter().zip(ids) {
            stored[column] = Some((id, Rule::new(feed, &numbered[id])));
        }
        let is_settled =
            answered.iter().zip(requested).all(|(&answered, column)| answered || column.is_none());
        Ok(Plan { columns_id: batch.columns_id(), is_settled, stored })
    }

    pub(crate) fn finish(self) -> Columns {
        let Known { names, firsts, all, answered, rank } =
            self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut order: Vec<_> = (0..names.len()).collect();
        order.sort_by_key(|&id| firsts[id]);
        Columns { names, order, rank, all, answered }
    }
}

/// The columns of a whole delivery.
pub(crate) struct Columns {
    /// The stored ones, by the delivery's numbers.
    pub(crate) names: Vec<String>,
    /// Those numbers, in the order of the feed.
    pub(crate) order: Vec<usize>,
    /// The name of the `--latest-by` column, which may have been given by position.
    pub(crate) rank: Option<String>,
    /// Every column, stored or not.
    pub(crate) all: Vec<String>,
    answered: Vec<bool>,
}

impl Columns {
    /// Whether some record had a requested column.
    pub(crate) fn has(&self, request: usize) -> bool {
        self.answered.get(request) == Some(&true)
    }

    /// The names by which the table will know the columns of a place, which must be stored.
    pub(crate) fn place(&self, given: &[String]) -> Result<Vec<String>> {
        let name = |reference: &String| {
            let name = position(reference).and_then(|it| self.all.get(it)).unwrap_or(reference);
            let is_stored = |stored: &String| path_within(stored, name).is_some();
            if self.all.is_empty() || self.names.iter().any(is_stored) {
                return Ok(name.clone());
            }
            let stored = self.names.join(", ");
            Err(Error::Options(format!(
                "--place names {name:?}, and the columns that are stored are {stored}"
            )))
        };
        match given {
            [] | [_, _] => given.iter().map(name).collect(),
            _ => Err(Error::Options(
                "--place needs two columns, the latitude's and the longitude's".into(),
            )),
        }
    }

    /// Fails if no record had a `requested` column that is needed, or one of the `mentioned` ones.
    pub(crate) fn check<'a>(
        &self,
        requested: &'a [String],
        is_needed: impl Fn(usize) -> bool,
        mentioned: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        let unanswered = requested
            .iter()
            .zip(0..self.answered.len())
            .filter(|&(_, request)| is_needed(request) && !self.has(request));
        let is_known = |reference: &String| {
            let names_it = |column: &String| {
                covers(reference, column) || path_within(column, reference).is_some()
            };
            self.all.is_empty() || self.all.iter().any(names_it) || position(reference).is_some()
        };
        match unanswered
            .map(|(reference, _)| reference)
            .chain(mentioned.filter(|it| !is_known(it)))
            .next()
        {
            Some(wanted) => Err(Error::Input(
                Problem::UnknownColumn { wanted: wanted.clone(), found: self.all.clone() }.into(),
            )),
            None => Ok(()),
        }
    }
}
