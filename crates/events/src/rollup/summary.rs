//! Sums of a run of segments, kept in memory, which stand in for them where they can.

use std::sync::Arc;

use super::Totals;
use crate::Result;
use crate::builder::Builder;
use crate::columns::{Columns, Int, full_mask};
use crate::generation::{Part, sealed};
use crate::segment::Segment;

/// How many segments a summary covers.
const SUMMARY_SEGMENTS: u64 = 32;

/// One with more rows would not be worth its memory.
const MAX_SUMMARY_ROWS: usize = 1 << 15;

/// The sums of some neighbouring segments. It is kept only in memory, and stands in for them only
/// while they are just as they were.
pub(crate) struct Summary {
    pub(crate) parts: Vec<Part>,
    /// The first and the last of their calls' starts.
    pub(crate) starts: (i64, i64),
    /// There are none if there would be too many.
    pub(crate) columns: Option<Builder>,
}

impl Summary {
    /// Whether some parts begin with its own.
    pub(crate) fn begins(&self, parts: &[Part]) -> bool {
        self.parts.len() <= parts.len()
            && self.parts.iter().zip(parts).all(|(ours, theirs)| ours.is_same_as(theirs))
    }

    fn of(parts: &[Part], earlier: Option<&Self>) -> Result<Self> {
        let bounds = sealed(parts)
            .filter(|(_, segment)| segment.rows() > 0)
            .map(|(_, segment)| segment.bounds(Int::Start));
        let starts = bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let (mut totals, mut fits) =
            (Totals::default(), earlier.is_none_or(|earlier| earlier.columns.is_some()));
        if let Some(columns) = earlier.and_then(|earlier| earlier.columns.as_ref()) {
            totals.add(columns, &full_mask(columns.rows()), |_| starts.0)?;
        }
        // A mapping of its own lets go of the pages again.
        let fresh = sealed(&parts[earlier.map_or(0, |it| it.parts.len())..])
            .map(|(part, segment)| Ok((part, Segment::open(&segment.path)?)));
        let fresh = fresh.collect::<Result<Vec<_>>>()?;
        for (part, segment) in &fresh {
            if fits {
                totals.add(segment, &part.dead.alive(segment)?, |_| starts.0)?;
                fits = totals.0.len() <= MAX_SUMMARY_ROWS;
            }
        }
        let mut columns = fits.then(|| totals.into_columns(i64::MAX));
        columns.as_mut().map(Builder::index);
        Ok(Self { parts: parts.into(), starts, columns })
    }

    /// The summaries of some folders' settled parts. Those that are `known` are kept, and one more
    /// is brought up to date.
    pub(crate) fn renew(folders: [&[Part]; 2], known: &[Arc<Self>]) -> Result<Vec<Arc<Self>>> {
        let is_raw = |part: &Part| part.segment().is_some_and(|segment| !segment.facts().is_rollup);
        let are_together = |a: &Part, b: &Part| {
            is_raw(a) && is_raw(b) && a.number / SUMMARY_SEGMENTS == b.number / SUMMARY_SEGMENTS
        };
        let (mut renewed, mut has_worked) = (Vec::new(), false);
        for parts in folders
            .into_iter()
            .flat_map(|parts| parts.chunk_by(are_together))
            .filter(|parts| parts.len() > 1)
            .rev()
        {
            match known.iter().find(|summary| summary.begins(parts)) {
                earlier
                    if has_worked || earlier.is_some_and(|it| it.parts.len() == parts.len()) =>
                {
                    renewed.extend(earlier.cloned())
                }
                earlier => {
                    renewed.push(Arc::new(Self::of(parts, earlier.map(|it| &**it))?));
                    has_worked = true;
                }
            }
        }
        Ok(renewed)
    }
}
