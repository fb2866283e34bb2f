//! A file's column names, and where the requested columns are among them.

use std::sync::Arc;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{MAX_COLUMNS, Options, Problem, Request, same_name};

/// Column names. Cloning is cheap, so each chunk starts from its file's and may add its own.
#[derive(Clone, Default)]
pub(crate) struct Columns(Arc<Inner>);

#[derive(Clone, Default)]
struct Inner {
    names: Vec<String>,
    /// By the name in the file, which `--map` may have replaced in `names`.
    by_name: HashMap<String, usize>,
    renames: Vec<(String, String)>,
    references: Vec<String>,
    requested: Vec<Option<usize>>,
    /// The columns that only show a part of another.
    nested: Vec<usize>,
    id: u64,
}

/// The 0-based index that a reference such as `3` stands for.
pub(crate) fn position(reference: &str) -> Option<usize> {
    let digits = reference.trim();
    let number: usize = digits.parse().ok().filter(|_| !digits.starts_with('+'))?;
    (1..=MAX_COLUMNS).contains(&number).then(|| number - 1)
}

impl Columns {
    /// No columns yet.
    pub(crate) fn new(options: &Options, request: &Request) -> Self {
        Self(Arc::new(Inner {
            renames: options.map.clone(),
            references: [&request.columns[..], &request.also].concat(),
            requested: vec![None; request.columns.len() + request.also.len()],
            ..Inner::default()
        }))
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.0.names
    }

    pub(crate) fn requested(&self) -> &[Option<usize>] {
        &self.0.requested
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    /// The column that the file calls `name`, which is added if it is new. `--map` is applied, and
    /// a request for it is noted.
    pub(crate) fn index(&mut self, name: &str) -> Result<usize, Problem> {
        if let Some(&column) = self.0.by_name.get(name) {
            return Ok(column);
        }
        let renamed = self.0.renames.iter().find(|(_, old)| same_name(old, name));
        let shown = renamed.map_or(name, |(new, _)| new).to_owned();
        let column = self.push(name, shown)?;
        let inner = Arc::make_mut(&mut self.0);
        for (reference, found) in inner.references.iter().zip(&mut inner.requested) {
            let shown = &inner.names[column];
            let displaces = |old: usize| shown == reference && inner.names[old] != *reference;
            if same_name(reference, shown) && found.is_none_or(displaces) {
                *found = Some(column);
            }
        }
        Ok(column)
    }

    /// Adds a column at the end. If its name is taken, it gets `_2`, `_3` and so on.
    pub(crate) fn append(&mut self, name: &str) -> Result<usize, Problem> {
        let mut unique = name.to_owned();
        let mut count = 1;
        while self.0.by_name.contains_key(&unique) {
            count += 1;
            unique = format!("{name}_{count}");
        }
        self.push(&unique, unique.clone())
    }

    fn push(&mut self, name: &str, shown: String) -> Result<usize, Problem> {
        let column = self.0.names.len();
        if column == MAX_COLUMNS {
            return Err(Problem::TooManyColumns);
        }
        let inner = Arc::make_mut(&mut self.0);
        inner.id = xxh3_64_with_seed(shown.as_bytes(), inner.id);
        inner.by_name.insert(name.to_owned(), column);
        inner.names.push(shown);
        Ok(column)
    }

    pub(crate) fn is_nested(&self, column: usize) -> bool {
        self.0.nested.contains(&column)
    }

    pub(crate) fn set_nested(&mut self, column: usize, nested: bool) {
        if self.is_nested(column) != nested {
            let inner = Arc::make_mut(&mut self.0);
            inner.nested.retain(|&other| other != column);
            inner.nested.extend(nested.then_some(column));
            inner.id = xxh3_64_with_seed(&column.to_le_bytes(), inner.id);
        }
    }

    /// Records where request number `request` is.
    pub(crate) fn answer(&mut self, request: usize, column: usize) {
        let inner = Arc::make_mut(&mut self.0);
        inner.requested[request] = Some(column);
        inner.id = xxh3_64_with_seed(&[request, column].map(usize::to_le_bytes).concat(), inner.id);
    }

    /// Where request number `request` is, or the error that lists the columns.
    pub(crate) fn require(&self, request: usize) -> Result<usize, Problem> {
        self.0.requested[request].ok_or_else(|| Problem::UnknownColumn {
            wanted: self.0.references[request].clone(),
            found: self.0.names.clone(),
        })
    }
}
