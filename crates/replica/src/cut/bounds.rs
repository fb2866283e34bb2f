//! Where one shard ends and the next begins.

use numdip_batch::places::Scratch;
use numdip_store::{Shards, Span, map_in_order};

use super::Locator;
use crate::{Result, Sharding};

/// With this many sampled keys for each shard, shards are sized to within a few hundredths.
const SAMPLES_A_SHARD: u64 = 8192;
/// A bound may move by this share of a shard, to lie between large cells or whole blocks.
const LEEWAY: f64 = 0.02;
/// Bounds stay until a shard is this many times the mean, since moving them moves keys between replicas.
const MOST_UNEVEN: f64 = 1.15;
/// One digit of an H3 cell.
const DIGIT_BITS: usize = 3;

pub(super) fn choose(
    locator: &Locator,
    Sharding { by, count }: Sharding,
    old: Option<&Shards>,
) -> Result<Shards> {
    let (table, mut sample) = (locator.table, Vec::new());
    let one_in = (table.key_count() / (SAMPLES_A_SHARD * count as u64)).max(1);
    let draw = |span: &Span| {
        let (mut walk, mut positions, mut scratch) =
            (table.walk(span)?, Vec::new(), Scratch::default());
        let mut random = fastrand::Rng::with_seed(span.first.key().head);
        while let Some((key, source, entry)) = walk.get() {
            if random.u64(..one_in) == 0 {
                locator.positions(key, source, entry, &mut scratch, |it| positions.push(it))?;
            }
            walk.advance()?;
        }
        Result::Ok(positions)
    };
    map_in_order(&table.spans(), draw, |positions| {
        sample.extend(positions);
        Ok(())
    })?;
    sample.sort_unstable();
    let mean = sample.len() as f64 / count as f64;
    let is_fair = |old: &&Shards| {
        sample
            .chunk_by(|&a, &b| old.at(a) == old.at(b))
            .all(|it| it.len() as f64 <= MOST_UNEVEN * mean)
    };
    if let Some(old) = old.filter(|old| old.by == by && old.count() == count).filter(is_fair) {
        return Ok(old.clone());
    }
    let at = |shards: f64| sample.get((shards * mean) as usize).copied().unwrap_or(u64::MAX);
    let start = |shard: usize| roundest(at(shard as f64 - LEEWAY), at(shard as f64 + LEEWAY));
    Ok(Shards { by, starts: (1..count).map(start).collect(), held: (0..count).collect() })
}

/// The position from `low` to `high` that begins the largest cell.
fn roundest(low: u64, high: u64) -> u64 {
    let rounded = (0..u64::BITS).step_by(DIGIT_BITS).map(|bits| high >> bits << bits);
    rounded.take_while(|&it| it >= low).last().unwrap_or(high)
}
