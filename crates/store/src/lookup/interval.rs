//! Finds the narrowest prefix or range around a number that has a row in force.
//!
//! Each file offers the intervals around the number. The narrowest of them all is settled as an
//! exact key would be; if it is deleted or not yet in force, the next narrowest gets its turn.

use numdip_table::{Entry, Match, Result};

use super::{Hits, Place};
use crate::{Number, Source, Table};

/// An interval's width and first point, then its source and file in order of precedence.
type Rank = ((u64, u64), u16, usize);

pub fn find<'a, 'b>(
    table: &Table,
    sources: impl Iterator<Item = (&'a Source, Place<'b>)> + Clone,
    numbers: &[Option<Number>],
    hits: &mut Hits<'a>,
) -> Result<()> {
    for (query, number) in (0..).zip(numbers) {
        let Some(number) = number.filter(|_| hits.is_open(query)) else { continue };
        let point = table.matching().point(number.digits());
        settle(table, sources.clone(), point, |entry, place| hits.offer(query, entry, place))?;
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
