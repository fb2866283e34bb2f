//! The columns of the output, when files and rows may each have their own.
//!
//! Tables of text say their columns in their first lines, so a quick look at each file settles the
//! output's, and rows can stream. Where only reading everything can tell, rows are held until the end.

use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use numdip_records::write::{Encoder, Format};
use numdip_records::{
    Batch, Chunk, Compression, Error, Framing, Input, InputFormat, Job, Reader, Source,
};
use numdip_store::number_names;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Result, Scan, unknown_column};
use crate::line::distinct_names;

/// Past this many files, looking at each first would cost about as much as the search.
const FILES_LOOKED_AT: usize = 4096;
pub(super) const SOURCE_COLUMNS: [&str; 2] = ["file", "line"];

/// What has been learnt of the inputs' columns, on any thread.
pub(super) struct Columns<'a> {
    scan: &'a Scan<'a>,
    format: Format,
    /// The number of the first input here, among all those of the search.
    pub(super) first_input: usize,
    known: Mutex<Outline>,
    /// By the `columns_id` of their batches.
    layouts: Mutex<HashMap<u64, Held>>,
}

/// What is known of the columns of a search's inputs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outline {
    /// There is only one input.
    is_alone: bool,
    /// The columns of the first file, or of all that were looked at.
    listed: Vec<String>,
    /// `listed` has every column, but for those of rows that are longer than their header.
    is_complete: bool,
    /// Every column that has been met.
    met: Vec<String>,
    answered: Vec<bool>,
}

/// The columns of some held rows.
struct Held {
    hash: u64,
    /// The input and the batch in which they first came.
    first: (usize, u64),
    names: Vec<String>,
}

/// How the rows of batches with one set of columns are written.
pub(super) struct Layout {
    pub(super) columns_id: u64,
    /// The batch's column for each of the output's.
    pub(super) from: Vec<Option<usize>>,
    /// The batch's columns that the output has no name for.
    pub(super) extra: Vec<usize>,
    pub(super) encoder: Encoder,
    /// Set if the rows are held.
    pub(super) held_as: Option<u64>,
    /// Later batches with these columns have nothing to add to what is known.
    pub(super) is_settled: bool,
}

fn says_its_columns(source: &Source) -> bool {
    *source.shape().framing() != Framing::Structured
        && source.compression() != Some(Compression::Zip)
}

impl<'a> Columns<'a> {
    /// Looks at the start of as many files as it takes to settle the columns, and to check them.
    pub(super) fn new(
        scan: &'a Scan,
        format: Format,
        reader: &Reader,
        inputs: &[Input],
    ) -> Result<Self> {
        let (is_alone, answered) = (inputs.len() == 1, vec![false; scan.columns.len()]);
        let columns = Self::from_outline(
            scan,
            format,
            Outline { is_alone, answered, ..Outline::default() },
            0,
        );
        if inputs.len() > 1 && !inputs.iter().any(Input::is_stream) {
            let wants_all = columns.needs_one_list()
                && scan.spec.limit.is_none()
                && inputs.len() <= FILES_LOOKED_AT;
            let look = FirstLook { columns: &columns, wants_all, gave_up: Mutex::new(false) };
            if !columns.is_answered() || wants_all {
                reader.run(inputs, &look);
                if !look.gave_up.into_inner().unwrap_or(true) {
                    columns.known().check(scan)?;
                    columns.known().is_complete = wants_all;
                }
            }
        }
        Ok(columns)
    }

    pub(super) fn from_outline(
        scan: &'a Scan,
        format: Format,
        outline: Outline,
        first_input: usize,
    ) -> Self {
        Self { scan, format, first_input, known: Mutex::new(outline), layouts: Mutex::default() }
    }

    pub(super) fn outline(&self) -> Outline {
        self.known().clone()
    }

    fn known(&self) -> MutexGuard<'_, Outline> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether rows of any columns stream under one header.
    fn needs_one_list(&self) -> bool {
        let spec = &self.scan.spec;
        matches!(self.format, Format::Csv | Format::Table)
            && spec.select.is_empty()
            && !spec.count_only
            && self.scan.keeps_order()
    }

    /// Notes the columns of a file that has been opened to be searched.
    pub(super) fn begin(&self, source: &Source) -> Result<()> {
        let mut known = self.known();
        known
            .note(source.shape().columns(), source.shape().requested().iter().map(Option::is_some));
        if self.first_input + source.index() == 0 && known.listed.is_empty() {
            known.listed = source.shape().columns().into();
        }
        if known.is_alone && says_its_columns(source) {
            known.is_complete = self.needs_one_list();
            known.check(self.scan)?;
        }
        Ok(())
    }

    /// Whether every column that was named has been met.
    pub(super) fn is_answered(&self) -> bool {
        !self.known().answered.contains(&false)
    }

    fn with_source(&self, names: &[String]) -> Vec<String> {
        distinct_names(
            &SOURCE_COLUMNS[..if self.scan.spec.with_source { SOURCE_COLUMNS.len() } else { 0 }],
            names,
        )
    }

    /// The columns that the output has, at the least.
    pub(super) fn listed(&self) -> Vec<String> {
        let select = &self.scan.spec.select;
        if select.is_empty() {
            self.with_source(&self.known().listed)
        } else {
            self.with_source(select)
        }
    }

    pub(super) fn layout(&self, batch: &Batch) -> Layout {
        let (scan, names) = (self.scan, batch.columns());
        let own = Vec::from_iter((0..names.len()).filter(|&column| !batch.is_nested(column)));
        let own_names = Vec::from_iter(own.iter().map(|&column| names[column].clone()));
        let holds = |column: usize| {
            !batch.is_nested(column) || batch.rows().any(|row| row.cell(column).is_some())
        };
        let mut known = self.known();
        known.note(&own_names, batch.requested().iter().map(|column| column.is_some_and(holds)));
        let is_settled = known
            .answered
            .iter()
            .zip(batch.requested())
            .all(|(&answered, column)| answered || column.is_none());
        let (mut from, mut extra) = (Vec::from_iter(own.iter().copied().map(Some)), Vec::new());
        let mut shown = own_names.clone();
        if !scan.spec.select.is_empty() {
            (from, shown) =
                (batch.requested()[scan.select.clone()].into(), scan.spec.select.clone());
        } else if known.is_complete {
            (from, shown) = (vec![None; known.listed.len()], known.listed.clone());
            for (place, column) in number_names(&mut shown.clone(), &own_names).into_iter().zip(own)
            {
                match from.get_mut(place) {
                    Some(from) => *from = Some(column),
                    None => extra.push(column),
                }
            }
        }
        let shown = self.with_source(&shown);
        let streams = scan.keeps_order()
            && (known.is_complete || self.format == Format::Jsonl || !scan.spec.select.is_empty());
        let place = (batch.input(), batch.sequence());
        let held_as = (!streams && !scan.groups() && !scan.spec.count_only).then(|| {
            let hash = shown.iter().fold(0, |hash, name| xxh3_64_with_seed(name.as_bytes(), hash));
            let mut layouts = self.layouts.lock().unwrap_or_else(PoisonError::into_inner);
            let held = layouts.entry(batch.columns_id()).or_insert(Held {
                hash,
                first: place,
                names: shown.clone(),
            });
            held.first = place.min(held.first);
            held.hash
        });
        Layout {
            columns_id: batch.columns_id(),
            from,
            extra,
            encoder: Encoder::new(self.format, &shown),
            held_as,
            is_settled,
        }
    }

    /// The lists of columns that held rows refer to, in input order.
    pub(super) fn into_layouts(self) -> Vec<(u64, Vec<String>)> {
        let mut layouts = Vec::from_iter(
            self.layouts.into_inner().unwrap_or_else(PoisonError::into_inner).into_values(),
        );
        layouts.sort_by_key(|held| held.first);
        layouts.into_iter().map(|held| (held.hash, held.names)).collect()
    }
}

impl Outline {
    /// Fails if there were columns, and one that was named was not among them.
    pub(super) fn check(&self, scan: &Scan) -> Result<()> {
        match self.answered.iter().position(|answered| !answered).filter(|_| !self.met.is_empty()) {
            Some(missing) => Err(unknown_column(&scan.columns[missing], &self.met)),
            None => Ok(()),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.answered.resize(other.answered.len(), false);
        self.note(&other.met, other.answered.into_iter());
    }
    fn note(&mut self, names: &[String], answers: impl Iterator<Item = bool>) {
        if self.met != names {
            number_names(&mut self.met, names);
        }
        self.answered.iter_mut().zip(answers).for_each(|(answered, is)| *answered |= is);
    }
}

/// Opens each file, notes its columns, and reads no further.
struct FirstLook<'a> {
    columns: &'a Columns<'a>,
    /// Go on after every column that was named has been met.
    wants_all: bool,
    gave_up: Mutex<bool>,
}

/// A file's columns, and which of the requested ones it has. `None` if only reading it can tell.
struct Seen(Option<(Vec<String>, Vec<bool>)>);

impl From<Error> for Seen {
    /// The search itself names a file that cannot be read.
    fn from(_: Error) -> Self {
        Self(Some(Default::default()))
    }
}

impl Job for FirstLook<'_> {
    type Worker = ();
    type Plan = ();
    type Sink = ();
    type Output = ();
    type Error = Seen;

    const ONE_SEQUENCE: bool = true;

    fn worker(&self) {}

    fn begin(&self, (): &mut (), source: &Source) -> std::result::Result<((), ()), Seen> {
        let shape = source.shape();
        // A workbook is read whole to be opened, which is too much to do twice.
        let is_quick = says_its_columns(source) && shape.format() != InputFormat::Xlsx;
        Err(Seen(is_quick.then(|| {
            (shape.columns().into(), shape.requested().iter().map(Option::is_some).collect())
        })))
    }

    fn work(
        &self,
        (): &mut (),
        (): &(),
        _: &mut Chunk,
        (): &mut (),
    ) -> std::result::Result<usize, Seen> {
        Ok(0)
    }

    fn emit(&self, (): &mut (), (): &mut ()) -> std::result::Result<(), Seen> {
        Ok(())
    }

    fn end(&self, (): &mut (), _: usize, seen: std::result::Result<(), Seen>) -> ControlFlow<()> {
        let Err(Seen(Some((names, answers)))) = seen else {
            self.gave_up.lock().into_iter().for_each(|mut gave_up| *gave_up = true);
            return ControlFlow::Break(());
        };
        let mut known = self.columns.known();
        known.note(&names, answers.into_iter());
        if self.wants_all && known.listed.len() != known.met.len() {
            known.listed = known.met.clone();
        }
        if self.wants_all || known.answered.contains(&false) {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }
}
