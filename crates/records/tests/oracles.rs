//! Holds our readers to the `csv` and `serde_json` crates, and to themselves at any chunk size.

use numdip_records::{Error, Input, InputFormat, Options, Reader, Request};
use serde_json::{Value, json};

/// Each row's line, and its cells by name. A JSON cell is parsed.
fn read(bytes: &[u8], options: &Options, chunk_bytes: usize) -> Result<Vec<(u64, Value)>, Error> {
    let reader = Reader::new(options, &Request { all: true, text: true, ..Request::default() })?
        .chunk_bytes(chunk_bytes);
    let parts = reader.threads(2).read_all(
        &[Input::from_bytes("input", bytes)],
        Vec::new,
        |rows, batch| {
            rows.extend(batch.rows().map(|row| {
                let cells = row.cells().map(|(column, cell)| {
                    let value = if cell.json {
                        serde_json::from_slice(cell.text).unwrap()
                    } else {
                        json!(str::from_utf8(cell.text).unwrap())
                    };
                    (batch.columns()[column].clone(), value)
                });
                ((batch.sequence(), row.range().start), (row.line(), Value::from_iter(cells)))
            }));
            Ok::<_, Error>(())
        },
    )?;
    let mut rows = parts.concat();
    rows.sort_by_key(|(place, _)| *place);
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

fn text(random: &mut fastrand::Rng) -> String {
    (0..random.usize(..6))
        .map(|_| {
            random
                .choice([
                    "a", "é", " ", ",", ";", "\"", "\n", "\r\n", "\\", "<", "&", "]]>", "x y z w",
                ])
                .unwrap()
        })
        .collect()
}

#[test]
fn csv_reads_as_the_csv_crate_wrote_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let delimiter = random.choice(*b",;|\t").unwrap();
        let mut builder = csv::WriterBuilder::new();
        builder.delimiter(delimiter).quote_style(
            random.choice([csv::QuoteStyle::Always, csv::QuoteStyle::Necessary]).unwrap(),
        );
        let mut writer = builder
            .terminator(
                random.choice([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')]).unwrap(),
            )
            .from_writer(Vec::new());
        writer.write_record(["id", "a", "b"]).unwrap();
        let rows = Vec::from_iter(
            (0..random.usize(..60))
                .map(|id| [format!("r{id}"), text(&mut random), text(&mut random)]),
        );
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let options =
            Options { delimiter: Some(delimiter), header: Some(true), ..Options::default() };
        let found = read(&writer.into_inner().unwrap(), &options, random.usize(1..500)).unwrap();
        let lines = rows.iter().scan(2, |line, row| {
            Some(std::mem::replace(line, *line + 1 + row.concat().matches('\n').count() as u64))
        });
        assert_eq!(
            found,
            Vec::from_iter(
                lines.zip(rows.iter().map(|[id, a, b]| json!({ "id": id, "a": a, "b": b })))
            )
        );
    }
}

fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
    match random.u8(..if depth < 3 { 7 } else { 5 }) {
        0 => Value::Null,
        1 => json!(random.bool()),
        2 => json!(random.i32(..)),
        3 | 4 => json!(text(random)),
        5 => (0..random.usize(..3)).map(|_| value(random, depth + 1)).collect(),
        _ => object(random, depth + 1),
    }
}

fn object(random: &mut fastrand::Rng, depth: u8) -> Value {
    Value::from_iter((0..random.usize(..4)).map(|_| (text(random), value(random, depth))))
}

#[test]
fn json_reads_as_serde_json_does() {
    let mut random = fastrand::Rng::with_seed(2);
    let options = Options { input_format: Some(InputFormat::Json), ..Options::default() };
    for _ in 0..400 {
        let records = Vec::from_iter((0..random.usize(2..20)).map(|_| object(&mut random, 0)));
        let array = json!(records).to_string();
        let lines = records.iter().map(|record| format!("{record}\n")).collect();
        for text in [lines, array.clone(), format!("{:#}", json!(records))] {
            let found = read(text.as_bytes(), &options, random.usize(1..300)).unwrap();
            assert!(found.iter().map(|(_, record)| record).eq(&records), "{text}");
        }
        let cut = &array.as_bytes()[..random.usize(2..array.len())];
        assert!(
            read(cut, &options, random.usize(1..300)).is_err(),
            "{}",
            String::from_utf8_lossy(cut)
        );
    }
}

#[test]
fn xml_reads_alike_at_any_chunk_size() {
    let mut random = fastrand::Rng::with_seed(3);
    let options = Options { record: Some("r".into()), ..Options::default() };
    for _ in 0..300 {
        let (mut document, mut expected) = ("<?xml version=\"1.0\"?><all>".to_owned(), Vec::new());
        for _ in 0..random.usize(1..20) {
            let [a, b] = [(); 2].map(|()| format!("({})", text(&mut random)));
            let [escaped_a, escaped_b] =
                [&a, &b].map(|text| quick_xml::escape::escape(text).into_owned());
            let inside = random
                .choice([escaped_b, format!("<![CDATA[{}]]>", b.replace("]]>", "]]]]><![CDATA[>"))])
                .unwrap();
            let [before, within] = [(); 2]
                .map(|()| random.choice(["", "\n ", "<!-- <r> </r> -->", "<?r </r> ?>"]).unwrap());
            document +=
                &format!("{before}<r a=\"{escaped_a}\">{within}<rr>{inside}</rr><r>nested</r></r>");
            expected.push(json!({ "a": a, "rr": b, "r": "nested" }));
        }
        let cut = document.len();
        document += "</all>";
        let found = read(document.as_bytes(), &options, random.usize(1..300)).unwrap();
        assert!(found.iter().map(|(_, record)| record).eq(&expected), "{document}");
        assert!(
            read(&document.as_bytes()[..random.usize(27..=cut)], &options, random.usize(1..300))
                .is_err()
        );
    }
}

#[test]
fn line_breaks_in_quotes_do_not_decide_how_lines_end() {
    for (end, inside) in [("\n", "a\rb\rc\rd"), ("\r", "a\nb\nc\nd")] {
        let text = format!("id,note{end}1,\"{inside}\"{end}");
        let found = read(text.as_bytes(), &Options::default(), 100).unwrap();
        assert_eq!(found, [(2, json!({ "id": "1", "note": inside }))]);
    }
}
