//! Sums old calls by their hour, account, carrier and destination.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use numdip_durable::Disk;

use crate::builder::Builder;
use crate::columns::{
    ALL_SUMS, Columns, DIMENSIONS, INTS, Int, ROLLED_UP, SUMS, TextList, rows_in,
};
use crate::generation::Part;
use crate::segment::{Facts, List, Segment};
use crate::{HOUR_MS, Result};

pub(crate) fn write(disk: &Arc<dyn Disk>, path: &Path, parts: &[Part]) -> Result<Segment> {
    let (mut groups, mut prints) = (BTreeMap::new(), Vec::new());
    let mut facts = Facts { is_rollup: true, arrived_ms: i64::MIN, live_from: 0 };
    for (part, segment) in parts.iter().filter_map(|part| Some((part, part.segment()?))) {
        let dimensions = DIMENSIONS[..ROLLED_UP]
            .iter()
            .map(|name| segment.dimension(name))
            .collect::<Result<Vec<_>>>()?;
        let sums =
            ALL_SUMS.into_iter().map(|column| segment.ints(column)).collect::<Result<Vec<_>>>()?;
        let (starts, roles) = (segment.ints(Int::Start)?, segment.ints(Int::Role)?);
        for row in rows_in(&part.dead.alive(segment)?).into_iter().map(|row| row as usize) {
            let values: [_; ROLLED_UP] =
                std::array::from_fn(|at| dimensions[at].1.get(dimensions[at].0.get(row) as usize));
            let key = (starts.get(row).div_euclid(HOUR_MS) * HOUR_MS, roles.get(row), values);
            let totals: &mut [i64; SUMS] = groups.entry(key).or_default();
            totals
                .iter_mut()
                .zip(&sums)
                .for_each(|(total, column)| *total = total.saturating_add(column.get(row)));
        }
        // They stay, so that a file which is imported again still counts once.
        prints.extend(segment.list(List::Prints)?);
        facts.arrived_ms = facts.arrived_ms.max(segment.facts().arrived_ms);
    }
    let mut columns = Builder::default();
    for ((hour, role, values), totals) in groups {
        let mut ints = [0; INTS];
        ints[..SUMS].copy_from_slice(&totals);
        (ints[Int::Role as usize], ints[Int::Start as usize], ints[Int::End as usize]) =
            (role, hour, hour + HOUR_MS);
        columns.push(ints, &values);
    }
    Segment::write(
        disk,
        path,
        facts,
        &columns,
        TextList::default().texts(),
        [&[], &[], &[], &prints],
    )
}
