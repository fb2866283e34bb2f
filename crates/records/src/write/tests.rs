use ::parquet::file::reader::{FileReader, SerializedFileReader};
use calamine::{Data, Reader};

use super::*;

const COLUMNS: [&str; 3] = ["key", "name", "prices"];

fn text(text: &str) -> Option<Cell<'_>> {
    Some(Cell { text: text.as_bytes(), json: false })
}

fn json(text: &str) -> Option<Cell<'_>> {
    Some(Cell { text: text.as_bytes(), json: true })
}

fn written(format: Format) -> Vec<u8> {
    let mut writer = RowWriter::new(format, &COLUMNS, Vec::new()).unwrap();
    writer.row([text("+12025550143"), text("東京 \"A\""), json("[1.50,2]")]).unwrap();
    let mut encoded = Vec::new();
    writer.encoder().row(&mut encoded, [text("0042"), None, json("null")]).unwrap();
    writer.write_encoded(&encoded).unwrap();
    writer.row([text("=1+1"), text("a\n\x1b[2J")]).unwrap();
    writer.finish().unwrap()
}

#[test]
fn csv_is_exact() {
    assert_eq!(
        str::from_utf8(&written(Format::Csv)).unwrap(),
        "key,name,prices\n+12025550143,\"東京 \"\"A\"\"\",\"[1.50,2]\"\n0042,,\n=1+1,\"a\n\x1b[2J\",\n"
    );
}

#[test]
fn csv_agrees_with_the_csv_crate() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let value =
            |_| (0..random.usize(..4)).map(|_| b"a ,\"\r\n\xe9"[random.usize(..7)]).collect();
        let row: Vec<Vec<u8>> = (0..3).map(value).collect();
        let row = &row[..random.usize(1..=3)];
        let mut oracle = csv::Writer::from_writer(Vec::new());
        oracle.write_record(row).unwrap();
        let mut ours = Vec::new();
        Encoder::new(Format::Csv, &COLUMNS[..row.len()]).text_row(&mut ours, row).unwrap();
        assert_eq!(ours, oracle.into_inner().unwrap());
    }
}

#[test]
fn json_lines_keep_types_and_leave_out_absent_cells() {
    let expected = r#"{"key":"+12025550143","name":"東京 \"A\"","prices":[1.50,2]}
{"key":"0042","prices":null}
{"key":"=1+1","name":"a\n\u001b[2J"}
"#;
    assert_eq!(str::from_utf8(&written(Format::Jsonl)).unwrap(), expected);
}

#[test]
fn a_table_is_aligned_and_cannot_drive_the_terminal() {
    let expected = r#"key           name          prices
+12025550143  東京 "A"      [1.50,2]
0042
=1+1          a\n\u{1b}[2J
"#;
    assert_eq!(str::from_utf8(&written(Format::Table)).unwrap(), expected);
}

#[test]
fn parquet_holds_strings_and_nulls() {
    let reader = SerializedFileReader::new(bytes::Bytes::from(written(Format::Parquet))).unwrap();
    let rows: Vec<_> =
        reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect();
    assert_eq!(rows.len(), 3);
    assert_eq!(rows[0], r#"{key: "+12025550143", name: "東京 "A"", prices: "[1.50,2]"}"#);
    assert_eq!(rows[1], r#"{key: "0042", name: null, prices: null}"#);
}

#[test]
fn xlsx_holds_only_text_cells() {
    let mut workbook = calamine::Xlsx::new(io::Cursor::new(written(Format::Xlsx))).unwrap();
    let sheet = workbook.worksheet_range("Sheet1").unwrap();
    let keys: Vec<_> = sheet.rows().map(|row| row[0].clone()).collect();
    assert_eq!(keys, ["key", "+12025550143", "0042", "=1+1"].map(|key| Data::String(key.into())));
}

#[test]
fn xlsx_refuses_a_value_that_it_would_cut() {
    let mut writer = RowWriter::new(Format::Xlsx, &COLUMNS, Vec::new()).unwrap();
    writer.text_row(&["1", &"x".repeat(32_768)]).unwrap();
    let message = writer.finish().unwrap_err().to_string();
    assert!(message.contains("\"name\" is longer than the 32767"), "{message}");
}

#[test]
fn unicode_formats_name_the_encoding_flag() {
    for format in [Format::Jsonl, Format::Parquet, Format::Xlsx] {
        let mut out = Vec::new();
        let error = Encoder::new(format, &COLUMNS).text_row(&mut out, &[b"1234", b"caf\xe9"]);
        assert!(error.unwrap_err().to_string().contains("--encoding"));
        assert_eq!(out, b"");
    }
}
