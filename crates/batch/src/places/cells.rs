//! Places as positions among shards, by way of H3's cells.
//!
//! A cell's index is its base cell and then a digit for each finer resolution. So the positions in
//! any cell are one stretch, and a shard is some whole cells, which are small where records are dense.

use std::collections::BTreeSet;

use h3o::{CellIndex, LatLng, Resolution};
use numdip_store::{Key, Shards};

use super::{Metres, Point};

/// Below the cell is a hash of the key, which lets a crowd of records at one spot be parted.
const KEY_BITS: u32 = 12;
const KEY_MASK: u64 = (1 << KEY_BITS) - 1;
const DIGIT_BITS: u32 = 3;
/// No finer cell of a cell is further from its centre than this many mean edges. Finer cells spill
/// over by a twentieth, and cells vary in size by a fifth.
const REACH_IN_EDGES: f64 = 1.5;

/// The position of a key whose record is at `point`. Records that have no place go by their hash.
pub fn position(key: Key<'_>, point: Option<Point>) -> u64 {
    let hash = Shards::position(key);
    let place = point.and_then(|it| LatLng::new(it.latitude, it.longitude).ok());
    place
        .map_or(hash, |it| u64::from(it.to_cell(Resolution::Fifteen)) << KEY_BITS | hash & KEY_MASK)
}

/// Every shard that can hold a record within `radius` of `centre`, and few others.
pub(super) fn shards_near(shards: &Shards, centre: Point, radius: Metres) -> BTreeSet<usize> {
    let (mut found, mut cells) = (BTreeSet::new(), Vec::from_iter(CellIndex::base_cells()));
    while let Some(cell) = cells.pop() {
        let (middle, resolution) = (LatLng::from(cell), cell.resolution());
        let middle = Point { latitude: middle.lat(), longitude: middle.lng() };
        let reach = REACH_IN_EDGES * resolution.edge_length_m();
        // The digits that a cell does not use are all ones.
        let last = u64::from(cell) << KEY_BITS | KEY_MASK;
        let first =
            last & u64::MAX << (KEY_BITS + DIGIT_BITS * (15 - u32::from(u8::from(resolution))));
        let own = shards.at(first)..=shards.at(last);
        if middle.vector().distance(centre.vector()).0 > radius.0 + reach
            || own.clone().all(|it| found.contains(&it))
        {
            continue;
        }
        match resolution.succ().filter(|_| reach > radius.0 / 4.0) {
            Some(finer) => cells.extend(cell.children(finer)),
            None => found.extend(own),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_point_is_beyond_the_reach_of_a_cell_that_holds_it() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..20_000 {
            let (latitude, longitude) =
                ((2.0 * random.f64() - 1.0).asin().to_degrees(), 360.0 * random.f64() - 180.0);
            let point = LatLng::new(latitude, longitude).unwrap();
            let finest = point.to_cell(Resolution::Fifteen);
            for resolution in Resolution::range(Resolution::Zero, Resolution::Fifteen) {
                let apart = point.distance_m(finest.parent(resolution).unwrap().into());
                assert!(
                    apart < 0.9 * REACH_IN_EDGES * resolution.edge_length_m(),
                    "{point} {resolution}"
                );
            }
        }
    }
}
