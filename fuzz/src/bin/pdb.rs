//! A pdb reply of version 1 states its own length, and echoes the id.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let ([choice, request @ ..], mut out) = (bytes, Vec::new()) else { return };
    let is_answered =
        numdip_wire::pdb::answer(request, |_| numdip_fuzz::dip(*choice, b"12"), &mut out);
    if is_answered && request[0] == 1 {
        assert!(usize::from(out[3]) == out.len() && out[4..6] == request[4..6]);
    }
});
