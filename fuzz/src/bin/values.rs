//! Numbers, times, decimals and filter terms. What we write of a valid number or a time reads as the same.

#![no_main]

use numdip_filter::{Context, Filter, Query};
use numdip_number::{Options, Reader};
use numdip_records::time::{TimeReader, rfc3339};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, bytes @ ..] = bytes else { return };
    let region =
        ["", "US", "DE", "AR", "BR", "IT", "KE", "MX"][usize::from(choice % 8)].parse().ok();
    let (numbers, times) = (Options { region, ..Options::default() }, TimeReader::default());
    let reader = Reader::new(&numbers);
    if let Ok(number) = reader.read(bytes) {
        assert!((7..=15).contains(&(number.to_string().len() - 1)));
        // Junk with a trunk prefix twice over loses one each time, as it does in libphonenumber.
        assert!(!number.is_valid() || reader.read(number.to_string().as_bytes()) == Ok(number));
    }
    if let Ok(time) = times.read_alone(bytes) {
        assert_eq!(times.read_alone(rfc3339(time).as_bytes()).ok(), Some(time));
    }
    numdip_filter::decimal(bytes);
    let sets = &|_: &str| Err("there are no tables".into());
    let context = Context { numbers, times, now_ms: 0, ignore_case: *choice > 127, sets };
    let terms = vec![String::from_utf8_lossy(bytes).into()];
    let _ = Filter::new(&Query { terms, always: Vec::new() }, &context);
});
