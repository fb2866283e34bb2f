//! Finds the narrowest prefix or range around a number that has a row in force.
//!
//! Each file offers the intervals around the number. The narrowest of them all is settled as an
//! exact key would be; if it is deleted or not yet in force, the next narrowest gets its turn.

use numdip_table::{Entry, Match, Result};

use super::{Hits, Place};
use crate::{Number, Source, Table};

/// Numbers whose memory is asked for at once.
const BATCH: usize = 64;
/// An index of fewer keys stays in a core's own cache.
const CACHED_KEYS: u64 = 30_000;

/// An interval's width and first point, then its source and file in order of precedence.
type Rank = ((u64, u64), u16, usize);

pub fn find<'a, 'b>(
    table: &Table,
    sources: impl Iterator<Item = (&'a Source, Place<'b>)> + Clone,
    numbers: &[Option<Number>],
    hits: &mut Hits<'a>,
) -> Result<()> {
    let point_of = |number: Number| table.matching().point(number.digits());
    for (first, numbers) in (0..).step_by(BATCH).zip(numbers.chunks(BATCH)) {
        if numbers.len() > 1 {
            let points = Vec::from_iter(numbers.iter().flatten().copied().map(point_of));
            let large = sources.clone().filter(|(source, _)| source.key_count() > CACHED_KEYS);
            large
                .flat_map(|(source, _)| source.files().last())
                .for_each(|base| base.prefetch_around(&points));
        }
        for (query, number) in (first..).zip(numbers) {
            let Some(number) = number.filter(|_| hits.is_open(query)) else { continue };
            settle(table, sources.clone(), point_of(number), |entry, place| {
                hits.offer(query, entry, place)
            })?;
        }
    }
    Ok(())
}

/// Offers `take` the entries around a point, the best first, until it takes one.
#[inline(always)]
pub fn settle<'a, 'b>(
    table: &Table,
    sources: impl Iterator<Item = (&'a Source, Place<'b>)> + Clone,
    point: u64,
    mut take: impl FnMut(Entry<'a>, Place<'b>) -> bool,
) -> Result<()> {
    let mut tried = None;
    while let Some((rank, entry, place)) = next_best(table, sources.clone(), point, tried)? {
        if take(entry, place) {
            break;
        }
        // The newest entry speaks for its source, so pass over the source's older files.
        tried = Some((rank.0, rank.1, usize::MAX));
    }
    Ok(())
}

#[inline(always)]
fn next_best<'a, 'b>(
    table: &Table,
    sources: impl Iterator<Item = (&'a Source, Place<'b>)>,
    point: u64,
    tried: Option<Rank>,
) -> Result<Option<(Rank, Entry<'a>, Place<'b>)>> {
    // Prefixes nest, so a file offers its narrowest first. Ranges may overlap.
    let may_overlap = table.matching() == Match::Range;
    let mut best: Option<(Rank, Entry<'a>, Place<'b>)> = None;
    for (source, place) in sources {
        for (age, file) in source.files().enumerate() {
            file.find_around(point, |interval, entry| {
                let rank = (interval, place.source, age);
                let is_untried = Some(rank) > tried;
                if is_untried && best.is_none_or(|(best, ..)| rank < best) {
                    best = Some((rank, entry, place));
                }
                may_overlap || !is_untried
            })?;
        }
    }
    Ok(best)
}
