//! A Redis request is whole at exactly one length, and its words survive being written and read.

#![no_main]

use numdip_wire::resp::{Replies, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut words, mut out, mut again) = (Vec::new(), Vec::new(), Vec::new());
    let Ok(Some(length)) = parse(bytes, &mut words) else { return };
    assert_eq!(parse(&bytes[..length - 1], &mut Vec::new()), Ok(None));
    let mut replies = Replies { out: &mut out, is_resp3: false };
    replies.array(words.len());
    words.iter().for_each(|word| replies.bulk(Some(word)));
    assert_eq!((parse(&out, &mut again), again), (Ok(Some(out.len())), words));
});
