//! XML reads alike at any chunk size.

#![no_main]

use numdip_records::{InputFormat, Options};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [chunk_bytes, bytes @ ..] = bytes else { return };
    let record = (chunk_bytes % 2 == 0).then(|| "r".into());
    let options = Options { input_format: Some(InputFormat::Xml), record, ..Options::default() };
    numdip_fuzz::read_alike(bytes, &options, *chunk_bytes);
});
