//! `near` and `duplicates`, on whole tables and on shards, held to a search of every pair.

use numdip_batch::places::{
    Metres, Point, duplicate_columns, near_columns, write_duplicates, write_near,
};

use super::*;

/// Cities, the poles, the date line, and one of H3's pentagons.
const CENTRES: [[f64; 2]; 6] =
    [[51.5, -0.1], [-1.29, 36.82], [90.0, 0.0], [-90.0, 0.0], [-16.8, 180.0], [64.7, 10.536]];

fn haversine([lat, lon]: [f64; 2], [other_lat, other_lon]: [f64; 2]) -> f64 {
    let half = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let across = lat.to_radians().cos() * other_lat.to_radians().cos() * half(lon - other_lon);
    2.0 * 6_371_007.18 * (half(lat - other_lat) + across).sqrt().asin()
}

fn sites(count: usize) -> (Site, Vec<[f64; 2]>) {
    let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(7));
    let mut place = |_| {
        let [lat, lon] = CENTRES[random.usize(..6).min(random.usize(..6))];
        let [north, east] = [(); 2].map(|()| (random.f64() - 0.5).powi(3) / 5.0);
        match lat.abs() {
            90.0 => [lat - north.abs().copysign(lat), 360.0 * random.f64() - 180.0],
            _ => [lat + north, (lon + east + 180.0) % 360.0 - 180.0],
        }
    };
    let places = Vec::from_iter((0..count).map(&mut place));
    for (source, remainder) in [("a", 0), ("b", 1)] {
        let own = places.iter().enumerate().filter(|(key, _)| key % 2 == remainder);
        let rows = String::from_iter(
            own.map(|(key, [lat, lon])| format!("{key:05},{lat},{lon},{}\n", key % 3)),
        );
        deliver(
            &site.store,
            source,
            Match::Text,
            Mode::Complete,
            &format!("key,lat,lon,kind\n{rows}none{source},,,\n"),
        );
    }
    (site, places)
}

fn first_columns(printed: &str, count: usize) -> Vec<Vec<usize>> {
    printed
        .lines()
        .skip(1)
        .map(|line| line.split(',').take(count).map(|it| it.parse().unwrap()).collect())
        .collect()
}

#[test]
fn searches_by_place_agree_with_brute_force() {
    let (site, places) = sites(1500);
    site.publish(Some(ShardBy::Place), 12).unwrap();
    let tables = [site.store.table("t").unwrap(), site.replica("whole", None)];
    for (within, same) in [(1.0, false), (40.0, true), (150.0, false)] {
        let pairs = (0..places.len()).flat_map(|a| (a + 1..places.len()).map(move |b| vec![a, b]));
        let is_pair = |it: &Vec<usize>| {
            (!same || it[0] % 3 == it[1] % 3) && haversine(places[it[0]], places[it[1]]) <= within
        };
        let (expected, same) =
            (Vec::from_iter(pairs.filter(is_pair)), Vec::from_iter(same.then(|| "kind".into())));
        assert!(expected.len() > 20);
        for table in &tables {
            let found = printed(&duplicate_columns(table), |rows| {
                assert_eq!(
                    write_duplicates(table, Metres(within), &same, rows).unwrap().no_place,
                    2
                );
            });
            assert!(first_columns(&found, 2) == expected, "within {within}");
        }
    }
    let (half, mut answered) = (site.replica("half", Some((0..6).collect())), [0, 0]);
    let queries =
        CENTRES.iter().chain(&places[..40]).zip([30.0, 500.0, 2e3, 2e4, 3e7].into_iter().cycle());
    for (&centre, within) in queries {
        let mut expected = Vec::from_iter(
            (0..places.len()).filter(|&key| haversine(centre, places[key]) <= within),
        );
        let query = (Point::new(centre[0], centre[1]).unwrap(), Metres(within));
        for (place, table) in tables.iter().chain([&half]).enumerate() {
            let mut result = None;
            let found = printed(&near_columns(table), |rows| {
                result = write_near(table, query, usize::MAX, rows).ok()
            });
            answered[usize::from(result.is_some())] += usize::from(place == 2);
            if place < 2 || result.is_some() {
                let mut found = first_columns(&found, 1).concat();
                assert!(found.is_sorted_by(|&a, &b| haversine(centre, places[a])
                    <= haversine(centre, places[b]) + 1e-6 * within));
                [&mut found, &mut expected].into_iter().for_each(|keys| keys.sort_unstable());
                assert!(found == expected, "{centre:?} {within}");
            }
        }
    }
    assert!(answered.iter().all(|&count| count > 5), "{answered:?}");
}

#[test]
fn shards_are_even_however_records_cluster() {
    let (site, _) = sites(6000);
    // A geocoder that fails gives a town's centre, again and again.
    let crowd = String::from_iter((0..3000).map(|key| format!("crowd{key},51.5,-0.1,0\n")));
    deliver(&site.store, "c", Match::Text, Mode::Complete, &format!("key,lat,lon,kind\n{crowd}"));
    for by in [ShardBy::Place, ShardBy::Key] {
        site.publish(Some(by), 16).unwrap();
        let table = site.replica("replica", None);
        let sizes = Vec::from_iter(
            (0..16)
                .map(|shard| exported(&table.only_shards(&[shard]).unwrap()).lines().count() - 1),
        );
        assert_eq!(sizes.iter().sum::<usize>(), 9002);
        assert!(sizes.iter().all(|&size| size < 9002 / 16 * 11 / 10), "{sizes:?}");
    }
}
