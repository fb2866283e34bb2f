//! Names a table's columns, and finds the requested ones among them.
//!
//! A reference is a column's name, or else an alias in the layout, or else a position.

use crate::columns::{Columns, position};
use crate::{Problem, Reader};
use crate::{find_name, same_name};

/// What is known of a table's columns before `--map`.
#[derive(Default)]
pub(crate) struct Found {
    /// An empty name is replaced by the column's position.
    pub(crate) names: Vec<String>,
    /// How many of the first names have no one position.
    pub(crate) moving: usize,
    /// How many positions may be referred to, named or not.
    pub(crate) positions: usize,
    /// There are no rows to read, so no column can be missing.
    pub(crate) vacant: bool,
}

/// The spellings under which a header may hold each column that is requested by name.
pub(crate) fn names_wanted(reader: &Reader) -> Vec<Vec<&str>> {
    let by_name = reader
        .request
        .columns
        .iter()
        .filter(|reference| position_wanted(reader, reference).is_none());
    let spellings = by_name.map(|reference| {
        let aliased = reader.layout.as_ref().and_then(|layout| layout.alias(reference));
        [reference.as_str()]
            .into_iter()
            .chain(mapped_from(reader, reference))
            .chain(aliased)
            .collect()
    });
    spellings.collect()
}

/// The 0-based position that a reference stands for, itself or through `--map`.
pub(crate) fn position_wanted(reader: &Reader, reference: &str) -> Option<usize> {
    position(reference).or_else(|| mapped_from(reader, reference).find_map(position))
}

fn mapped_from<'a>(reader: &'a Reader, name: &'a str) -> impl Iterator<Item = &'a str> {
    reader
        .options
        .map
        .iter()
        .filter(move |(new, _)| same_name(new, name))
        .map(|(_, old)| old.as_str())
}

impl Found {
    /// Applies `--map`, and answers the request.
    pub(crate) fn resolve(mut self, reader: &Reader) -> Result<Columns, Problem> {
        let (options, request) = (&reader.options, &reader.request);
        self.names = self.unique(reader)?.names().to_vec();
        let mut renamed = Vec::new();
        for (new, old) in &options.map {
            renamed.extend(self.column(reader, old).map(|column| (column, new)));
        }
        let is_settled = |new: &String| {
            renamed.iter().any(|(_, name)| *name == new) || find_name(new, &self.names).is_some()
        };
        if let Some((_, old)) =
            options.map.iter().find(|(new, _)| !request.optional && !is_settled(new))
        {
            return Err(Problem::UnknownColumn { wanted: old.clone(), found: self.names });
        }
        for (column, new) in renamed {
            for name in self.names.iter_mut().filter(|name| *name == new) {
                name.push_str("_2");
            }
            self.names[column].clone_from(new);
        }
        let mut answers: Vec<_> =
            request.columns.iter().map(|reference| self.column(reader, reference)).collect();
        self.vacant = false;
        answers.extend(request.also.iter().map(|reference| self.column(reader, reference)));
        let mut columns = self.unique(reader)?;
        for (index, answer) in answers.into_iter().enumerate() {
            match answer {
                Some(column) => columns.answer(index, column),
                None if request.optional || index >= request.columns.len() => {}
                None => drop(columns.require(index)?),
            }
        }
        Ok(columns)
    }

    fn unique(&self, reader: &Reader) -> Result<Columns, Problem> {
        let mut columns = Columns::new(&reader.options, &reader.request);
        for (column, name) in self.names.iter().enumerate() {
            match name.as_str() {
                "" => columns.append(&(column + 1 - self.moving).to_string())?,
                name => columns.append(name)?,
            };
        }
        Ok(columns)
    }

    fn column(&mut self, reader: &Reader, reference: &str) -> Option<usize> {
        let aliased = reader.layout.as_ref().and_then(|layout| layout.alias(reference));
        let spellings = || [reference].into_iter().chain(aliased);
        if let Some(column) = spellings().find_map(|name| find_name(name, &self.names)) {
            return Some(column);
        }
        if let Some(position) =
            spellings().find_map(position).filter(|&position| position < self.positions)
        {
            let column = self.moving + position;
            self.names.resize(self.names.len().max(column + 1), String::new());
            return Some(column);
        }
        (self.vacant && !reader.request.optional).then(|| {
            self.names.push(reference.trim().into());
            self.names.len() - 1
        })
    }
}
