//! Each tuned path of `scan` gives what a naive filter does.

use std::collections::{BTreeMap, BTreeSet};

use numdip_batch::scan::{Destination, Scan, Spec};
use numdip_filter::{Context, Filter, Query};
use numdip_records::time::TimeReader;
use numdip_records::write::{Format, RowWriter};
use numdip_records::{Input, Options};
use numdip_store::{Match, Table};

use crate::{on_threads, table};

const COLUMNS: [&str; 4] = ["key", "few", "many", "n"];
const WORDS: [&str; 10] = ["ab", "Ab", "b", "", "a,b", "a\"b", "é", "É/", "a\nb", "7"];

type Row = [String; 4];
type Test = Box<dyn Fn(&Row) -> bool>;

struct Data {
    rows: Vec<Row>,
    files: [String; 2],
    table: Table,
}

fn csv(rows: &[Row], quotes_all: bool) -> String {
    let field = |text: &String| {
        if quotes_all || text.contains([',', '"', '\n']) {
            format!("\"{}\"", text.replace('"', "\"\""))
        } else {
            text.clone()
        }
    };
    rows.iter().fold(COLUMNS.join(",") + "\n", |text, row| {
        text + &row.each_ref().map(field).join(",") + "\n"
    })
}

fn data(random: &mut fastrand::Rng, count: usize) -> Data {
    // Most rows are plain, so that most chunks take the quickest path.
    let word = |random: &mut fastrand::Rng| {
        WORDS[if random.u8(..30) == 0 { random.usize(..10) } else { random.usize(..4) }]
    };
    let row = |key| {
        [
            format!("k{key:05}"),
            word(random).into(),
            format!("{}{}", word(random), random.u32(..5000)),
            random.u32(100..1000).to_string(),
        ]
    };
    let rows = Vec::from_iter((0..count).map(row));
    let object = |row: &Row| {
        serde_json::Value::from_iter(COLUMNS.into_iter().zip(row.clone())).to_string() + "\n"
    };
    let escapes = |(place, line): (usize, String)| {
        if place % 97 == 0 { line.replace("Ab", "\\u0041b") } else { line.replace('/', "\\/") }
    };
    let files =
        [csv(&rows, random.bool()), rows.iter().map(object).enumerate().map(escapes).collect()];
    Data { table: table(&files[0], Match::Text), rows, files }
}

fn term(random: &mut fastrand::Rng, fold: bool) -> (String, Test) {
    let case = move |text: &str| if fold { text.to_lowercase() } else { text.into() };
    let (column, word) = (random.usize(1..3), random.choice(WORDS).unwrap());
    let (name, wanted, bound) = (COLUMNS[column], case(word), random.u32(50..1050));
    match random.u8(..9) {
        0 => (format!("{name}=={word}"), Box::new(move |row| case(&row[column]) == wanted)),
        1 => (format!("{name}!={word}"), Box::new(move |row| case(&row[column]) != wanted)),
        2 => (format!("{name}~{word}"), Box::new(move |row| case(&row[column]).contains(&wanted))),
        3 => (
            format!("{name}={word}*"),
            Box::new(move |row| case(&row[column]).starts_with(&wanted)),
        ),
        4 => (
            format!("*~{word}"),
            Box::new(move |row| row.iter().any(|field| case(field).contains(&wanted))),
        ),
        5 => (format!("many~{bound}"), Box::new(move |row| row[2].contains(&bound.to_string()))),
        6 => (
            format!("key=k00{}*", bound / 10),
            Box::new(move |row| row[0].starts_with(&format!("k00{}", bound / 10))),
        ),
        7 => (format!("n<{bound}"), Box::new(move |row| row[3].parse::<u32>().unwrap() < bound)),
        _ => (format!("n={bound}"), Box::new(move |row| row[3] == bound.to_string())),
    }
}

/// What the search prints for the CSV file, for the JSON one, for the table, and for the rows in three parts.
fn printed(data: &Data, filter: &Filter, spec: &Spec, random: &mut fastrand::Rng) -> Vec<String> {
    let (chunk_bytes, threads) = (random.usize(200..20_000), random.usize(1..4));
    let print = |source: usize| {
        let scan = Scan::new(filter, spec.clone(), TimeReader::default()).unwrap();
        let destination = Destination {
            format: Format::Csv,
            open: Box::new(|columns| RowWriter::new(Format::Csv, columns, Vec::new())),
        };
        let reader = scan.reader(&Options::default()).unwrap().chunk_bytes(chunk_bytes);
        let found = match data.files.get(source) {
            Some(text) => scan.files(
                &reader,
                &[Input::from_bytes("rows", text.clone())],
                &|_| (),
                destination,
            ),
            None if source == 2 => scan.table(&data.table, destination),
            None => {
                let thirds = data.rows.chunks(data.rows.len() / 3 + 1);
                let inputs =
                    Vec::from_iter(thirds.map(|rows| Input::from_bytes("rows", csv(rows, false))));
                let (outline, mut gathering) = (
                    scan.outline(&reader, &inputs, Format::Csv).unwrap(),
                    scan.gather(destination),
                );
                let _ = inputs.chunks(1).enumerate().try_for_each(|part| {
                    let mut sent = Vec::new();
                    scan.files_part(&reader, part, (outline.clone(), Format::Csv), &mut sent)
                        .unwrap();
                    gathering.take(&mut &sent[..]).unwrap()
                });
                gathering.finish()
            }
        };
        String::from_utf8(found.unwrap().1.unwrap().finish().unwrap()).unwrap()
    };
    on_threads(threads, || (0..4).map(print).collect())
}

fn filter(terms: Vec<String>, ignore_case: bool) -> Filter {
    let context = Context {
        numbers: Default::default(),
        times: TimeReader::default(),
        now_ms: 0,
        ignore_case,
        sets: &|_| unreachable!(),
    };
    Filter::new(&Query { terms, always: Vec::new() }, &context).unwrap()
}

#[test]
fn filters_agree_with_a_naive_one() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5 {
        let data = data(&mut random, 1000);
        for _ in 0..40 {
            let fold = random.u8(..4) == 0;
            let examples =
                Vec::from_iter((0..random.usize(1..3)).map(|_| {
                    Vec::from_iter((0..random.usize(1..3)).map(|_| term(&mut random, fold)))
                }));
            let terms = Vec::from_iter(
                examples
                    .iter()
                    .map(|terms| Vec::from_iter(terms.iter().map(|(text, _)| text.clone()))),
            )
            .join(&"or".to_owned());
            let limit = random.bool().then(|| random.usize(1..500));
            let passes =
                |row: &&Row| examples.iter().any(|terms| terms.iter().all(|(_, test)| test(row)));
            let expected = csv(
                &Vec::from_iter(
                    data.rows.iter().filter(passes).take(limit.unwrap_or(usize::MAX)).cloned(),
                ),
                false,
            );
            for (source, printed) in printed(
                &data,
                &filter(terms.clone(), fold),
                &Spec { limit, ..Spec::default() },
                &mut random,
            )
            .iter()
            .enumerate()
            {
                assert!(*printed == expected, "source {source}: {terms:?}, folding {fold}");
            }
        }
    }
}

#[test]
fn groups_and_sorting_agree_with_naive_ones_in_no_memory() {
    let mut random = fastrand::Rng::with_seed(2);
    let (data, all) = (data(&mut random, 12_000), filter(Vec::new(), false));
    for column in [1, 3] {
        let mut groups = BTreeMap::<&str, (u32, u32, BTreeSet<&str>)>::new();
        for row in &data.rows {
            let (count, sum, seen) = groups.entry(&row[column]).or_default();
            (*count, *sum) = (*count + 1, *sum + row[3].parse::<u32>().unwrap());
            seen.insert(&row[2]);
        }
        let rows = groups.iter().map(|(key, (count, sum, seen))| {
            [key.to_string(), count.to_string(), sum.to_string(), seen.len().to_string()]
        });
        let expected = csv(&Vec::from_iter(rows), false);
        let aggregates = ["count", "sum:n", "distinct:many"].map(|it| it.parse().unwrap()).into();
        for printed in printed(
            &data,
            &all,
            &Spec { group_by: vec![COLUMNS[column].into()], aggregates, ..Spec::default() },
            &mut random,
        ) {
            assert!(printed.split_once('\n').unwrap().1 == expected.split_once('\n').unwrap().1);
        }
    }
    let mut sorted = data.rows.clone();
    sorted.sort_by_key(|row| std::cmp::Reverse(row[3].clone()));
    for printed in
        printed(&data, &all, &Spec { sort: vec!["-n".into()], ..Spec::default() }, &mut random)
    {
        assert!(printed == csv(&sorted, false));
    }
}
