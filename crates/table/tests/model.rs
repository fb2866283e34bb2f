//! Holds table files to a sorted map of the rows that went in.

use std::collections::BTreeMap;

use fastrand::Rng;
use numdip_table::{Builder, Cell, File, Key, KeyBuf, Marks, Match, Result, Rows};

type Record = (Marks, Vec<(usize, bool, Vec<u8>)>);
type Draw = fn(&mut Rng) -> u64;
type Model = BTreeMap<KeyBuf, Vec<Record>>;

/// Builds a file from stretches of random length, as threads would deliver them.
fn build(matching: Match, model: &Model, random: &mut Rng) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new(), matching, model.len() as u64).unwrap();
    let mut rows = Rows::default();
    for (key, records) in model {
        rows.key(key.key());
        for (marks, cells) in records {
            rows.row(*marks);
            for (column, json, text) in cells {
                rows.cell(*column, Cell { text, json: *json });
            }
        }
        if random.u32(..model.len() as u32) < 3 {
            builder.append(std::mem::take(&mut rows)).unwrap();
        }
    }
    builder.append(rows).unwrap();
    builder.finish().unwrap().0
}

fn read(bytes: Vec<u8>) -> Result<Model> {
    let file = File::open(bytes.into())?;
    let (mut model, mut scratch) = (Model::new(), Vec::new());
    let mut cursor = file.cursor(Key::FIRST, None)?;
    while let Some((key, entry)) = cursor.get() {
        assert_eq!(file.find(key)?.map(|found| found.run()), Some(entry.run()));
        let records = model.entry(key.into()).or_default();
        for row in entry.rows() {
            let mut cells = Vec::new();
            for column in row.group.columns() {
                let (id, column) = column?;
                let cell = column.cell(row.index, &mut scratch);
                cells.extend(cell.map(|cell| (id, cell.json, cell.text.to_vec())));
            }
            records.push((row.marks()?, cells));
        }
        cursor.advance()?;
    }
    Ok(model)
}

/// A record with a column for each encoding, and for each degree of raggedness.
fn record(random: &mut Rng) -> Record {
    let words = ["north", "Straße", "", "of the", "0042"];
    let sentence = |random: &mut Rng| {
        let words = (0..random.u8(..9)).map(|_| random.choice(words).unwrap());
        words.collect::<Vec<_>>().join(" ")
    };
    let cells = [
        (0, 1, false, random.choice(words).unwrap().to_owned()),
        (1, 1, false, format!("D{:07}.{}", random.u32(..9_999_999), random.u8(..))),
        (2, 2, false, sentence(random)),
        (4, 40, true, format!("[{}]", random.u128(..))),
        (5, 1, random.bool(), format!("{:019}", random.u64(..) / 2)),
    ];
    let cells = cells.into_iter().filter(|(_, one_in, ..)| random.u8(..one_in) == 0);
    let cells = cells.map(|(id, _, json, text)| (id, json, text.into_bytes())).collect();
    let (changed_at, effective) = (random.i64(5..8), random.i64(..));
    (Marks { changed_at, effective, fingerprint: random.u64(..) }, cells)
}

fn random_key(matching: Match, random: &mut Rng) -> KeyBuf {
    match matching {
        Match::Exact => Key::number(12_020_000_000 + random.u64(..3_000_000)).into(),
        Match::Prefix => {
            Key::prefix(random.u64(100_000..999_999) / 10u64.pow(random.u32(..5))).into()
        }
        Match::Range => {
            let first = random.u64(1_000_000..9_999_999);
            KeyBuf::range(first, first + (random.u64(..100_000) >> random.u32(..16)))
        }
        Match::Text => {
            Key::text(format!("site-é-{:x}", random.u32(..) >> random.u32(..32)).as_bytes()).into()
        }
    }
}

fn random_model(matching: Match, keys: usize, random: &mut Rng) -> Model {
    let most_rows = random.usize(1..4);
    let entry = |random: &mut Rng| {
        let rows = if most_rows == 1 { 1 } else { random.usize(..=most_rows) };
        (random_key(matching, random), (0..rows).map(|_| record(random)).collect())
    };
    (0..keys).map(|_| entry(random)).collect()
}

#[test]
fn every_kind_of_table_returns_what_went_in() {
    let random = &mut Rng::with_seed(1);
    for matching in Match::ALL {
        for keys in [0, 1, 2, 50, 3000] {
            let model = random_model(matching, keys, random);
            assert!(read(build(matching, &model, random)).unwrap() == model, "{matching:?} {keys}");
        }
    }
}

#[test]
fn batches_find_numbers_at_every_density() {
    let random = &mut Rng::with_seed(2);
    // Sparse and full blocks, lines that bunch at one end, and numbers all over the world.
    let shapes: [(usize, Draw); 4] = [
        (70_000, |random| 12_020_000_000 + random.u64(..5_000_000)),
        (9_000, |random| 12_020_000_000 + random.u64(..30_000)),
        (9_000, |random| 12_020_000_000 + random.u64(..40) * 30_000 + random.u64(9_500..10_000)),
        (9_000, |random| random.u64(1..10u64.pow(15)) >> random.u32(..26)),
    ];
    for (count, draw) in shapes {
        let keys = (0..count).map(|_| Key::number(draw(random)).into());
        let model: Model = keys.map(|key| (key, Vec::new())).collect();
        let file = File::open(build(Match::Exact, &model, random).into()).unwrap();
        let numbers: Vec<u64> = model.keys().map(|key| key.key().head).collect();
        let mut queries: Vec<u64> = (0..5000).map(|_| draw(random)).collect();
        queries.extend(numbers.iter().step_by(7).chain(&[1, 999_999_999_999_999]));
        let tagged: Vec<_> = (0..).zip(queries.iter().copied()).collect();
        let mut places = vec![None; queries.len()];
        let first_group = file.group(0).unwrap();
        file.find_numbers(&tagged, |tag, entry| {
            let before =
                if std::ptr::eq(entry.group, first_group) { 0 } else { first_group.key_count() };
            places[tag as usize] = Some(before + entry.index as usize);
        })
        .unwrap();
        assert!(file.group_count() <= 2);
        assert!(
            places.into_iter().eq(queries.iter().map(|query| numbers.binary_search(query).ok()))
        );
    }
}

#[test]
fn every_interval_around_a_number_is_found() {
    let random = &mut Rng::with_seed(3);
    for matching in [Match::Prefix, Match::Range] {
        // Wide rows make several groups, so that links cross between them.
        let wide = vec![(Marks::default(), vec![(0, false, vec![b'x'; 4000])])];
        let model: Model =
            (0..1500).map(|_| (random_key(matching, random), wide.clone())).collect();
        let file = File::open(build(matching, &model, random).into()).unwrap();
        assert!(file.group_count() > 1);
        for _ in 0..300 {
            let number = random.u64(1_000_000..9_999_999);
            let holds = |key: &&KeyBuf| match matching {
                Match::Prefix => format!("+{number}").starts_with(&key.key().display(matching)),
                _ => (key.key().head..=key.key().interval(matching).1).contains(&number),
            };
            let mut found = Vec::new();
            let visit = |_, entry: numdip_table::Entry| {
                found.insert(0, entry.interval_key().unwrap());
                true
            };
            file.find_around(matching.point(number), visit).unwrap();
            assert_eq!(found, model.keys().filter(holds).cloned().collect::<Vec<_>>());
        }
    }
}

#[test]
fn any_flipped_or_missing_byte_is_found_and_gives_no_wrong_value() {
    let random = &mut Rng::with_seed(4);
    for matching in Match::ALL {
        let model = random_model(matching, 6, random);
        let bytes = build(matching, &model, random);
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [flipped, bytes[..at].to_vec()] {
                assert!(File::open(damaged.clone().into()).and_then(|file| file.verify()).is_err());
                assert!(read(damaged).ok().is_none_or(|read| read == model));
            }
        }
    }
}
