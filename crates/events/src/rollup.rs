//! Sums calls by account, carrier and destination: by the hour once they are old, and over many
//! segments at once to answer quickly.

mod summary;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use numdip_durable::Disk;

pub(crate) use self::summary::Summary;
use crate::builder::Builder;
use crate::columns::{
    ALL_SUMS, Columns, DIMENSIONS, INTS, Int, ROLLED_UP, SUMS, TextList, rows_in,
};
use crate::generation::{Part, sealed};
use crate::segment::{Facts, List, Segment};
use crate::{HOUR_MS, Result};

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
