//! A batch of whole numbers, through one source's deltas and base.

use numdip_table::{Key, Result};

use crate::source::Stack;

use super::{Hits, Place, Sieve};
use crate::{Number, Source};

/// Fewer queries than this suggest a single `get`, which should not wait for a sieve to be made.
const QUERIES_FOR_A_SIEVE: usize = 32;

pub fn find<'a>(
    (source, place): (&'a Source, Place<'_>),
    numbers: &[Option<Number>],
    hits: &mut Hits<'a>,
) -> Result<()> {
    if let [number] = numbers {
        // One number has no waits to overlap, and should not pay for a batch's lists.
        let open = number
            .filter(|_| hits.is_open(0))
            .map(|number| source.find(Key::number(number.digits())));
        open.transpose()?.flatten().map(|entry| hits.offer(0, entry, place));
        return Ok(());
    }
    let digits = || (0..).zip(numbers).map(|(query, it)| (query, it.map_or(0, Number::digits)));
    let is_open = |hits: &Hits, &(query, it): &(u32, u64)| (it != 0) & hits.is_open(query);
    let homed = source.shards.as_ref().and_then(|shards| {
        let home = |query: (u32, u64)| Some((shards.of(Key::number(query.1))?, query));
        digits().filter(|query| is_open(hits, query)).map(home).collect::<Option<Vec<_>>>()
    });
    let Some(mut homed) = homed else {
        return source.stacks.iter().try_for_each(|stack| {
            let mut open = std::mem::take(&mut hits.queries[0]);
            keep(&mut open, numbers.len(), digits(), |query| is_open(hits, query));
            find_in((source, place), stack, open, hits)
        });
    };
    homed.sort_unstable_by_key(|&(shard, _)| shard);
    for queries in homed.chunk_by(|a, b| a.0 == b.0) {
        for stack in source.stacks_of(Some(queries[0].0)) {
            let mut open = std::mem::take(&mut hits.queries[0]);
            keep(&mut open, queries.len(), queries.iter().map(|it| it.1), |_| true);
            find_in((source, place), stack, open, hits)?;
        }
    }
    Ok(())
}

fn find_in<'a>(
    (source, place): (&'a Source, Place<'_>),
    stack: &Stack,
    open: Vec<(u32, u64)>,
    hits: &mut Hits<'a>,
) -> Result<()> {
    let Some((base, deltas)) = source.files[stack.files.clone()].split_last() else {
        return Ok(());
    };
    let mut changed = std::mem::take(&mut hits.queries[1]);

    if !deltas.is_empty() {
        if stack.sieve.get().is_none() && open.len() >= QUERIES_FOR_A_SIEVE {
            let _ = stack.sieve.set(Sieve::of(deltas)?);
        }
        let sieve = stack.sieve.get();
        let may_have_changed = |&(_, digits): &_| sieve.is_none_or(|sieve| sieve.may_hold(digits));
        keep(&mut changed, open.len(), open.iter().copied(), may_have_changed);
        for delta in deltas {
            delta.find_numbers(&changed, |query, entry| {
                if hits.is_open(query) && !hits.offer(query, entry, place) {
                    hits.close(query);
                }
            })?;
        }
    }
    base.find_numbers(&open, |query, entry| {
        if hits.is_open(query) {
            hits.offer(query, entry, place);
        }
    })?;
    hits.reopen();
    hits.queries = [open, changed];
    Ok(())
}

/// Replaces `kept` with those of `len` queries that are `wanted`, with no branch on that.
#[inline(always)]
fn keep(
    kept: &mut Vec<(u32, u64)>,
    len: usize,
    queries: impl Iterator<Item = (u32, u64)>,
    wanted: impl Fn(&(u32, u64)) -> bool,
) {
    kept.resize(len, (0, 0));
    let mut count = 0;
    for query in queries {
        kept[count] = query;
        count += usize::from(wanted(&query));
    }
    kept.truncate(count);
}
