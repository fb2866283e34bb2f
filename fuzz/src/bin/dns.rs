//! An ENUM reply has its request's id, is marked as a reply, and fits a datagram.

#![no_main]

use numdip_wire::dns::{Settings, Zone};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, request @ ..] = bytes else { return };
    let (zone, mut out) = (Zone::new(&Settings::default()).unwrap(), Vec::new());
    if zone.answer(request, true, Some(|_: &[u8]| numdip_fuzz::dip(*choice, request)), &mut out) {
        assert!(out[..2] == request[..2] && out[2] >= 0x80 && out.len() <= 1232);
    }
});
