//! Neither a request nor a table's value can end a SIP reply's headers early, or add one.

#![no_main]

use numdip_wire::sip::{Invite, Redirector, answer, frame};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, message @ ..] = bytes else { return };
    assert!(
        frame(message).ok().flatten().is_none_or(|length| (1..=message.len()).contains(&length))
    );
    let (value, mut out) = (&message[message.len().saturating_sub(20)..], Vec::new());
    let dip = Some(|invite: Invite, out: &mut Vec<u8>| {
        Redirector::default().push_dip(out, invite.uri, numdip_fuzz::dip(*choice, value))
    });
    if answer(message, ([192, 0, 2, 1], 5060).into(), dip, &mut out).is_some() {
        let count = |part: &[u8]| out.windows(part.len()).filter(|it| *it == part).count();
        assert!(out.ends_with(b"\r\n\r\n") && count(b"\n\r\n") == 1 && count(b"\n\n") == 0);
        assert_eq!(count(b"\nContact:"), usize::from(out.starts_with(b"SIP/2.0 302")));
    }
});
