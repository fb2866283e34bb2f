//! Delimited text reads alike at any chunk size, and as the `csv` crate wrote it.

#![no_main]

use numdip_fuzz::{read, read_alike};
use numdip_records::{InputFormat, Options, built_in_layouts};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, chunk_bytes, bytes @ ..] = bytes else { return };
    let layout = built_in_layouts().nth(usize::from(choice % 16)).map(str::to_owned);
    let input_format = layout.is_none().then_some(InputFormat::Csv);
    read_alike(bytes, &Options { layout, input_format, ..Options::default() }, *chunk_bytes);

    let Ok(text) = str::from_utf8(bytes) else { return };
    let (delimiter, values) =
        (b",;|\t"[usize::from(choice >> 6)], Vec::from_iter(text.split('\0')));
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(["a", "b", "c"]).unwrap();
    values.iter().for_each(|value| writer.write_record(["row", value, "end"]).unwrap());
    let options = Options {
        delimiter: Some(delimiter),
        header: Some(true),
        input_format,
        ..Options::default()
    };
    match read(&writer.into_inner().unwrap(), &options, usize::from(*chunk_bytes)) {
        Some(rows) => {
            assert!(rows.iter().map(|row| &row[1].1).eq(values.iter().map(|it| it.as_bytes())))
        }
        // A value whose lines each look like a row is taken for an unclosed quote.
        None => assert!(text.contains(['\n', '\r']) && bytes.contains(&delimiter)),
    }
});
