//! JSON reads alike at any chunk size, and as `serde_json` reads it.

#![no_main]

use numdip_records::{InputFormat, Options, json_any_item, json_fingerprint};
use serde_json::{Map, Value};

/// Too short to pass the limit on columns or on a record's size. The oracle limits nesting itself.
const WITHIN_LIMITS_BYTES: usize = 16 << 10;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [chunk_bytes, bytes @ ..] = bytes else { return };
    let options = Options { input_format: Some(InputFormat::Json), ..Options::default() };
    let rows = numdip_fuzz::read_alike(bytes, &options, *chunk_bytes);
    json_fingerprint(bytes, chunk_bytes % 2 == 0, true);
    json_any_item(bytes, &mut |_: numdip_records::Cell| false);

    let Ok(records) = serde_json::from_slice::<Vec<Map<_, _>>>(bytes) else { return };
    let Some(rows) = rows else {
        assert!(bytes.len() > WITHIN_LIMITS_BYTES, "valid JSON was refused");
        return;
    };
    assert_eq!(rows.len(), records.len());
    for (row, record) in rows.iter().zip(&records) {
        // Members that repeat a name are kept, under other names, where the oracle has only the last.
        for (name, text, is_json) in row.iter().filter(|_| row.len() == record.len()) {
            let value = match is_json {
                true => serde_json::from_slice(text).unwrap(),
                false => Value::from(str::from_utf8(text).unwrap()),
            };
            assert_eq!(record.get(name), Some(&value));
        }
    }
});
