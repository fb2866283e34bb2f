//! How a part of a job reports to the machine that gathers it: frames, each of JSON and raw bytes.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A stream of bytes is cut into frames of about this size.
pub(crate) const FRAME_BYTES: usize = 256 << 10;

pub(crate) fn write(out: &mut impl Write, head: &impl Serialize, body: &[&[u8]]) -> io::Result<()> {
    let head = serde_json::to_vec(head)?;
    let lengths =
        [head.len(), body.iter().map(|part| part.len()).sum()].map(|it| (it as u64).to_le_bytes());
    [lengths.as_flattened(), &head].iter().chain(body).try_for_each(|part| out.write_all(part))
}

/// Gives the next frame's head, and leaves its bytes in `body`.
pub(crate) fn read<H: DeserializeOwned>(from: &mut dyn Read, body: &mut Vec<u8>) -> io::Result<H> {
    let (mut lengths, mut head) = ([[0; size_of::<u64>()]; 2], Vec::new());
    from.read_exact(lengths.as_flattened_mut())?;
    for (part, length) in [&mut head, body].into_iter().zip(lengths) {
        part.resize(u64::from_le_bytes(length) as usize, 0);
        from.read_exact(part)?;
    }
    Ok(serde_json::from_slice(&head)?)
}
