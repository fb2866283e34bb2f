//! Sums calls by account, carrier and destination: by the hour once they are old, and over many
//! segments at once to answer quickly.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use numdip_durable::Disk;

use crate::builder::Builder;
use crate::columns::{
    ALL_SUMS, Columns, DIMENSIONS, INTS, Int, ROLLED_UP, SUMS, TextList, full_mask, rows_in,
};
use crate::generation::{Part, sealed};
use crate::segment::{Facts, List, Segment};
use crate::{HOUR_MS, Result};

/// How many segments a summary covers.
const SUMMARY_SEGMENTS: u64 = 32;
/// One with more rows would not be worth its memory.
const MAX_SUMMARY_ROWS: usize = 1 << 15;

/// A time, a role, and the dimensions' values.
type Key<'a> = (i64, i64, [&'a [u8]; ROLLED_UP]);

#[derive(Default)]
struct Totals<'a>(HashMap<Key<'a>, [i64; SUMS]>);

impl<'a> Totals<'a> {
    /// Adds the rows in a mask, each under the time that `time_of` makes of its start.
    fn add(
        &mut self,
        columns: &'a dyn Columns,
        mask: &[u64],
        time_of: impl Fn(i64) -> i64,
    ) -> Result<()> {
        let dimensions = DIMENSIONS[..ROLLED_UP]
            .iter()
            .map(|name| columns.dimension(name))
            .collect::<Result<Vec<_>>>()?;
        let rows = rows_in(mask);
        let mut keys = vec![(0, [0_u32; 1 + ROLLED_UP]); rows.len()];
        columns.ints(Int::Start)?.each(&rows, &mut keys, |key, start| key.0 = time_of(start));
        for (place, ints) in
            dimensions.iter().map(|it| it.0).chain([columns.ints(Int::Role)?]).enumerate()
        {
            ints.each(&rows, &mut keys, |key, code| key.1[place] = code as u32);
        }
        let mut numbers = HashMap::default();
        let groups = Vec::from_iter(keys.into_iter().map(|key| {
            let next = numbers.len();
            *numbers.entry(key).or_insert(next)
        }));
        let mut sums = vec![vec![0_i64; numbers.len()]; SUMS];
        for (column, sums) in ALL_SUMS
            .into_iter()
            .zip(&mut sums)
            .filter(|(column, _)| columns.bounds(*column) != (0, 0))
        {
            columns.ints(column)?.each(&rows, &groups, |&group, value| {
                sums[group] = sums[group].saturating_add(value)
            });
        }
        for ((time, codes), group) in numbers {
            let values =
                std::array::from_fn(|place| dimensions[place].1.get(codes[place] as usize));
            let totals = self.0.entry((time, codes[ROLLED_UP].into(), values)).or_default();
            totals
                .iter_mut()
                .zip(&sums)
                .for_each(|(total, sums)| *total = total.saturating_add(sums[group]));
        }
        Ok(())
    }

    /// No call ended after `last_end`.
    fn into_columns(self, last_end: i64) -> Builder {
        let (mut groups, mut columns) = (Vec::from_iter(self.0), Builder::default());
        groups.sort_by_cached_key(|(key, _)| key.0);
        for ((time, role, values), totals) in groups {
            let mut ints = [0; INTS];
            ints[..SUMS].copy_from_slice(&totals);
            (ints[Int::Role as usize], ints[Int::Start as usize], ints[Int::End as usize]) =
                (role, time, last_end.clamp(time, time + HOUR_MS));
            columns.push(ints, &values);
        }
        columns
    }
}

pub(crate) fn write(disk: &Arc<dyn Disk>, path: &Path, parts: &[Part]) -> Result<Segment> {
    let (mut totals, mut prints, mut last_end) = (Totals::default(), Vec::new(), i64::MIN);
    let mut facts = Facts { is_rollup: true, arrived_ms: i64::MIN, live_from: 0 };
    for (part, segment) in sealed(parts) {
        totals.add(segment, &part.dead.alive(segment)?, |start| {
            start.div_euclid(HOUR_MS) * HOUR_MS
        })?;
        last_end = last_end.max(segment.bounds(Int::End).1);
        // They stay, so that a file which is imported again still counts once.
        prints.extend(segment.list(List::Prints)?);
        facts.arrived_ms = facts.arrived_ms.max(segment.facts().arrived_ms);
    }
    Segment::write(
        disk,
        path,
        facts,
        &totals.into_columns(last_end),
        TextList::default().texts(),
        [&[], &[], &[], &prints],
    )
}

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
