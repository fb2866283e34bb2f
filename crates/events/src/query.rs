//! Questions about calls.
//!
//! ```text
//! each part:  mask of rows that stand ─filter→ mask ─► rows ─number→ groups ─add→ sums
//!                                                        └► starts and ends ─sweep→ channels
//! ```
//!
//! A filter tests each value of a dimension once, and then works on bitmaps. Parts that lie outside
//! the period are never touched.

mod channels;
mod fields;
mod groups;
mod heads;
mod intervals;
mod listing;
mod measures;
mod report;
mod select;

use std::sync::{Arc, MutexGuard};

use numdip_filter::Filter;
use numdip_records::time::Zone;
use rayon::prelude::*;

use self::fields::Field;
pub use self::fields::{WEEKDAYS, hour_of, is_built_in, weekday_of};
use self::groups::Groups;
pub(crate) use self::heads::Heads;
pub use self::listing::{Listing, Moment};
pub use self::measures::Measure;
pub use self::report::Report;
use crate::columns::{CALL, Columns, Int, LEG, full_mask};
use crate::generation::Part;
use crate::rollup::Summary;
use crate::segment::Segment;
use crate::{Error, Result};

/// Fewer parts than this are not worth waking other threads for.
const PARTS_FOR_THREADS: usize = 4;
/// A quick question looks at the bounds of no more parts than this, and reads no more new images.
const QUICK_PARTS: usize = 1024;
const QUICK_IMAGES: usize = 256;

/// Which calls, and what to say of them. Times are milliseconds since 1970.
#[derive(Clone)]
pub struct Question<'a> {
    /// The calls that count.
    pub filter: &'a Filter,
    /// The dimensions that make a row.
    pub group_by: &'a [String],
    /// The calls that started at or after this.
    pub since: Option<i64>,
    /// The calls that started before this.
    pub until: Option<i64>,
    /// A row for each so many milliseconds.
    pub every_ms: Option<i64>,
    /// What to work out; all, if there are none.
    pub measures: &'a [Measure],
    /// The zone of `hour` and `weekday`, and of the midnight from which `every_ms` counts.
    pub zone: &'a Zone,
    /// The present, up to which live calls hold their channels.
    pub now: i64,
}

/// A question, with its names resolved.
struct Asked<'a> {
    question: &'a Question<'a>,
    filtered: Vec<Field>,
    grouped: Vec<Field>,
    measures: &'a [Measure],
    /// The rows that count: calls or, once carriers are told apart, legs.
    role: i64,
}

impl Asked<'_> {
    fn period(&self) -> std::ops::Range<i64> {
        self.question.since.unwrap_or(i64::MIN)..self.question.until.unwrap_or(i64::MAX)
    }

    fn wants_channels(&self) -> bool {
        self.measures.iter().any(|measure| measure.is_of_channels())
    }

    /// Whether sums that have no times will do in place of some segments.
    fn can_use(&self, summary: &Summary) -> bool {
        let (first, last) = summary.starts;
        [first, last].iter().all(|start| self.period().contains(start)) && self.is_of_sums()
    }

    fn is_of_sums(&self) -> bool {
        let is_summed =
            |field: &Field| field.is_rolled_up() && matches!(field, Field::Dimension(_));
        self.question.every_ms.is_none()
            && !self.wants_channels()
            && self.filtered.iter().chain(&self.grouped).all(is_summed)
    }

    /// Whether any of a part's calls started in the period or, if that matters, lasted into it.
    fn touches(&self, columns: &dyn Columns) -> bool {
        let last = columns.bounds(if self.wants_channels() { Int::End } else { Int::Start }).1;
        columns.rows() > 0
            && last >= self.period().start
            && columns.bounds(Int::Start).0 < self.period().end
    }
}

/// A part, as a query reads it.
struct Source<'a> {
    part: &'a Part,
    columns: &'a dyn Columns,
    alive: Vec<u64>,
}

impl<'a> Source<'a> {
    fn sealed(part: &'a Part, segment: &'a Segment) -> Result<Self> {
        Ok(Self { part, columns: segment, alive: part.dead.alive(segment)? })
    }
}

/// All of a store's calls, as of one moment.
pub(crate) struct Sources<'a> {
    pub(crate) imported: Vec<Part>,
    pub(crate) logged: Vec<Part>,
    pub(crate) summaries: Vec<Arc<Summary>>,
    /// It was taken before `logged` was, so it is never ahead of that.
    pub(crate) heads: MutexGuard<'a, Heads>,
}

impl Sources<'_> {
    fn ask<'q>(&mut self, question: &'q Question) -> Result<Asked<'q>> {
        self.heads.follow(&self.logged)?;
        let names = || {
            let sealed = self
                .imported
                .iter()
                .chain(&self.logged)
                .filter_map(Part::segment)
                .flat_map(Segment::dimension_names);
            sealed
                .chain(self.heads.0.iter().flat_map(|head| head.columns.dimension_names()))
                .collect()
        };
        let resolve = |wanted: &[String]| {
            wanted.iter().map(|name| Field::named(name, names)).collect::<Result<Vec<_>>>()
        };
        let (filtered, grouped) =
            (resolve(question.filter.columns())?, resolve(question.group_by)?);
        if question.filter.terms().iter().any(|term| term.column().is_none()) {
            return Err(Error::Refused("a term on calls must name its dimension".into()));
        } else if question.every_ms.is_some_and(|every| every <= 0) {
            return Err(Error::Refused("`every` must be longer than nothing".into()));
        }
        let role = if filtered.iter().chain(&grouped).any(Field::is_carrier) { LEG } else { CALL };
        let measures =
            if question.measures.is_empty() { &Measure::ALL[..] } else { question.measures };
        Ok(Asked { question, filtered, grouped, measures, role })
    }

    fn open(&self, asked: &Asked) -> impl Iterator<Item = Source<'_>> {
        let parts = self.logged.iter().filter(|part| part.segment().is_none()).zip(&self.heads.0);
        let touched = Vec::from_iter(parts.filter(|(_, head)| asked.touches(&head.columns)));
        touched.into_iter().map(|(part, head)| Source {
            part,
            columns: &head.columns,
            alive: head.alive.clone(),
        })
    }

    /// Lets go of the heads, and gives the sealed parts that a question touches.
    fn into_sealed(self, asked: &Asked) -> Vec<Part> {
        let parts = self.imported.into_iter().chain(self.logged);
        // A roll-up's calls are filed under the start of their hour, and may have begun later in it.
        let is_touched = |segment: &Segment| {
            let ((first, _), (_, last)) = (segment.bounds(Int::Start), segment.bounds(Int::End));
            let may_hold_some = first < asked.period().end && last > asked.period().start;
            asked.touches(segment) || segment.facts().is_rollup && may_hold_some
        };
        parts.filter(|part| part.segment().is_some_and(is_touched)).collect()
    }

    /// Gives nothing if the question `must_be_quick`, and there is much to read.
    pub(crate) fn stats(
        mut self,
        question: &Question,
        must_be_quick: bool,
    ) -> Result<Option<Report>> {
        if must_be_quick
            && (self.imported.len() + self.logged.len() > QUICK_PARTS
                || self.heads.unseen(&self.logged) > QUICK_IMAGES)
        {
            return Ok(None);
        }
        let asked = &self.ask(question)?;
        if must_be_quick && !asked.is_of_sums() {
            return Ok(None);
        }
        let add = |mut groups: Groups, source: Source| groups.add(asked, &source).map(|()| groups);
        let add_sealed = |groups, part: &Part| {
            add(groups, Source::sealed(part, part.segment().expect("it is sealed"))?)
        };
        let mut groups = self.open(asked).try_fold(Groups::default(), add)?;
        for summary in std::mem::take(&mut self.summaries).iter().filter(|it| asked.can_use(it)) {
            for parts in [&mut self.imported, &mut self.logged] {
                let first = parts.partition_point(|part| part.number < summary.parts[0].number);
                if let Some(columns) =
                    summary.columns.as_ref().filter(|_| summary.begins(&parts[first..]))
                {
                    groups = add(
                        groups,
                        Source {
                            part: &summary.parts[0],
                            columns,
                            alive: full_mask(columns.rows()),
                        },
                    )?;
                    parts.drain(first..first + summary.parts.len());
                }
            }
        }
        let sealed = self.into_sealed(asked);
        let groups = if sealed.len() < PARTS_FOR_THREADS {
            sealed.iter().try_fold(groups, add_sealed)?
        } else if must_be_quick {
            return Ok(None);
        } else {
            let shares = sealed
                .par_iter()
                .with_min_len(sealed.len().div_ceil(4 * rayon::current_num_threads()));
            shares
                .try_fold(Groups::default, add_sealed)
                .try_reduce(Groups::default, Groups::merged)?
                .merged(groups)?
        };
        Report::new(asked, groups).map(Some)
    }
}
