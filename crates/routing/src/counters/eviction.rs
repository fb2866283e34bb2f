//! Keeps the number of counters within its limit.

use numdip_store::prefetch_value;

use super::shards::Shard;
use crate::tally::Tally;

/// Drops the counters that have lapsed. If the shard is still full, it drops the stalest of whoever
/// has the most, so that one account's flood washes out only its own.
#[cold]
pub(super) fn make_room(shard: &mut Shard<Tally>, most: usize, now: i64) {
    shard.values().for_each(|tally| prefetch_value(&tally.lapses_at));
    shard.retain(|_, tally| tally.lapses_at > now || tally.gauge.channels > 0);
    // Sizes double, so a shard that is past half of its most must not grow.
    let excess =
        if shard.len() * 2 > most { shard.len() - (shard.len().min(most) * 3 / 4) } else { 0 };
    let idle = shard.iter().filter(|(_, tally)| excess > 0 && tally.gauge.channels == 0);
    let mut idle = Vec::from_iter(idle.map(|(&key, tally)| (tally.owner, -tally.lapses_at, key)));
    idle.sort_unstable();
    // An owner's freshest counter has rank 0.
    let mut ranked = Vec::from_iter(
        idle.chunk_by(|a, b| a.0 == b.0).flat_map(|owned| owned.iter().map(|it| it.2).enumerate()),
    );
    ranked.sort_unstable();
    ranked.into_iter().rev().take(excess).for_each(|(_, key)| drop(shard.remove(&key)));
    // A new table has no tombstones, and room enough that the next sweep is a while off.
    let old = std::mem::replace(
        shard,
        Shard::with_capacity_and_hasher(shard.len() + shard.len() / 4 + 1, Default::default()),
    );
    shard.extend(old);
}
