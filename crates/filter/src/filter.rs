//! Examples made of terms, and how they narrow a list of rows.

use std::ops::AddAssign;

use numdip_records::Batch;

use crate::{Context, Dates, Error, Literals, Result, Scratch, Term, Verdict, Wanted};

/// A filter as it is written.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Query {
    /// Terms that must all hold, until an item that is just `or` starts another example.
    pub terms: Vec<String>,
    /// Terms that are part of every example.
    pub always: Vec<String>,
}

/// A compiled [`Query`].
pub struct Filter {
    terms: Vec<Term>,
    /// The terms of each example. There is at least one, and those that compare come last.
    examples: Vec<Vec<usize>>,
    columns: Vec<String>,
    ignore_case: bool,
}

/// Rows that a filter can narrow.
pub trait Records {
    /// Appends a verdict for each of `rows`, which ascend.
    fn judge(
        &mut self,
        term: &Term,
        rows: &[u32],
        scratch: &mut Scratch,
        verdicts: &mut Vec<Verdict>,
    ) -> Result<()>;

    /// Whether a term costs so little here that it should come before the others.
    fn is_cheap(&self, _term: &Term) -> bool {
        false
    }
}

/// The rows of a batch, whose request has the filter's columns from `first` on.
pub struct BatchRecords<'a> {
    /// The rows.
    pub batch: Batch<'a>,
    /// The place in the request of the filter's first column.
    pub first: usize,
    /// Finds the order of day and month.
    pub dates: Dates<'a>,
}

impl Records for BatchRecords<'_> {
    fn judge(
        &mut self,
        term: &Term,
        rows: &[u32],
        scratch: &mut Scratch,
        verdicts: &mut Vec<Verdict>,
    ) -> Result<()> {
        let (batch, mut judge) = (self.batch, term.judge(scratch, verdicts, self.dates));
        let rows = rows.iter().map(|&row| row as usize);
        match term.column.map(|column| batch.column(batch.requested()[self.first + column])) {
            Some(column) => rows.for_each(|row| judge.push(column.cell(row))),
            None => {
                rows.for_each(|row| judge.push_any(batch.row(row).cells().map(|(_, cell)| cell)))
            }
        }
        judge.finish()
    }
}

/// The rows that pass, and what one thread keeps from one set of rows to the next. Only its counts
/// are serialised.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Selection {
    /// The rows to test, in ascending order, and then those that passed.
    #[serde(skip)]
    pub rows: Vec<u32>,
    #[serde(skip)]
    passing: Vec<u32>,
    #[serde(skip)]
    passed: Vec<u32>,
    #[serde(skip)]
    verdicts: Vec<Verdict>,
    #[serde(skip)]
    scratch: Scratch,
    /// For each term, how often it gave each verdict.
    counts: Vec<[u64; 4]>,
}

impl Selection {
    /// How many fields were not the number or the time that their term needed.
    pub fn not_compared(&self) -> u64 {
        self.counts.iter().map(|[blank, unfit, ..]| blank + unfit).sum()
    }
}

impl AddAssign for Selection {
    fn add_assign(&mut self, other: Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), [0; 4]);
        let pairs = self.counts.iter_mut().flatten().zip(other.counts.into_iter().flatten());
        pairs.for_each(|(ours, theirs)| *ours += theirs);
    }
}

impl Filter {
    /// Compiles a query. With no terms, every row passes.
    pub fn new(query: &Query, context: &Context) -> Result<Self> {
        let (mut terms, mut columns) = (Vec::new(), Vec::new());
        let mut compile = |texts: &[String]| -> Result<Vec<usize>> {
            let first = terms.len();
            for text in texts {
                terms.push(Term::new(text, terms.len(), &mut columns, context)?);
            }
            Ok((first..terms.len()).collect())
        };
        let always = compile(&query.always)?;
        let examples =
            query.terms.split(|item| item.trim().eq_ignore_ascii_case("or")).map(|example| {
                if example.is_empty() && !query.terms.is_empty() {
                    return Err(Error::Data("`or` needs a term on each side of it".into()));
                }
                Ok([always.clone(), compile(example)?].concat())
            });
        let mut examples = examples.collect::<Result<Vec<_>>>()?;
        examples.iter_mut().for_each(|example| example.sort_by_key(|&term| terms[term].compares()));
        Ok(Self { terms, examples, columns, ignore_case: context.ignore_case })
    }

    /// The columns that the terms name.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The terms of all examples.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The terms of each example. A row passes if it meets all of any one's.
    pub fn examples(&self) -> impl Iterator<Item = impl Iterator<Item = &Term>> {
        self.examples.iter().map(|example| example.iter().map(|&term| &self.terms[term]))
    }

    /// What every example wants of one column, if each wants something.
    pub fn wanted_of(&self, is_it: impl Fn(usize) -> bool) -> Option<Vec<Wanted<'_>>> {
        self.examples()
            .map(|example| {
                example.filter(|term| term.column.is_some_and(&is_it)).find_map(Term::wanted)
            })
            .collect()
    }

    /// Text of which every row that passes holds some: for each example, what is rarest in `sample`.
    pub fn literals(&self, sample: &[u8]) -> Option<Literals> {
        let rarity = |literal: &&str| {
            (memchr::memmem::find_iter(sample, literal).count(), std::cmp::Reverse(literal.len()))
        };
        let rarest = self
            .examples()
            .map(|example| example.filter_map(|term| term.literal.as_deref()).min_by_key(rarity));
        Literals::new(rarest.collect::<Option<_>>()?, self.ignore_case)
    }

    /// Leaves in the selection the rows that pass.
    pub fn narrow(&self, records: &mut impl Records, selection: &mut Selection) -> Result<()> {
        let Selection { rows, passing, passed, verdicts, scratch, counts } = selection;
        if self.terms.is_empty() {
            return Ok(());
        }
        counts.resize(self.terms.len(), [0; 4]);
        passed.clear();
        for (number, example) in self.examples().enumerate() {
            let mut example = Vec::from_iter(example);
            // What is counted must not depend on where the rows are, so terms that compare stay last.
            example
                .sort_by_key(|term| (term.compares(), !term.compares() && !records.is_cheap(term)));
            passing.clone_from(rows);
            for term in example {
                if passing.is_empty() {
                    break;
                }
                verdicts.clear();
                records.judge(term, passing, scratch, verdicts)?;
                if term.compares() {
                    for (verdict, count) in (0..).zip(&mut counts[term.id]) {
                        *count += verdicts.iter().filter(|&&it| it as u8 == verdict).count() as u64;
                    }
                }
                let mut kept = 0;
                for (place, &verdict) in verdicts.iter().enumerate() {
                    passing[kept] = passing[place];
                    kept += usize::from(verdict == Verdict::Yes);
                }
                passing.truncate(kept);
            }
            passed.extend(&*passing);
            if number + 1 < self.examples.len() {
                let mut taken = passing.iter().peekable();
                rows.retain(|row| taken.next_if_eq(&row).is_none());
            }
        }
        passed.sort();
        std::mem::swap(rows, passed);
        Ok(())
    }

    /// Fails if some comparison met fields, and could compare none of them.
    pub fn check_compared(&self, selection: &Selection) -> Result<()> {
        for (term, &[blank, unfit, no, yes]) in self.terms.iter().zip(&selection.counts) {
            // Other terms may have left only rows in which the column is rightly empty.
            if no + yes == 0 && (unfit > 0 || blank > 0 && self.terms.len() == 1) {
                let (text, count) = (&term.text, blank + unfit);
                return Err(Error::Data(match term.test {
                    crate::term::Test::In(_) => format!(
                        "{text}: none of {count} fields is a number; check the column, and --region"
                    ),
                    _ => format!(
                        "{text}: none of {count} fields could be compared with that value; check the column"
                    ),
                }));
            }
        }
        Ok(())
    }
}
