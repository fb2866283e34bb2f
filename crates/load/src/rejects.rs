//! The rows that a delivery cannot use. They wait in a temporary file, however many they are.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use numdip_store::Reject;
use numdip_table::{put_varint, take_varint};

use crate::Result;

#[derive(Default)]
pub(crate) struct Rejects {
    file: Option<File>,
    len: u64,
    /// Each batch's input and sequence, then where its rejects are in the file.
    batches: Vec<(usize, u64, u64, usize)>,
}

/// Adds a reject to those of one batch.
pub(crate) fn put(out: &mut Vec<u8>, reject: Reject<'_>) {
    for field in reject.fields() {
        put_varint(out, field.len() as u64);
        out.extend_from_slice(field);
    }
}

impl Rejects {
    pub(crate) fn add(
        &mut self,
        folder: &Path,
        input: usize,
        sequence: u64,
        rejects: &[u8],
    ) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(folder)?),
        };
        file.write_all(rejects)?;
        self.batches.push((input, sequence, self.len, rejects.len()));
        self.len += rejects.len() as u64;
        Ok(())
    }

    /// Offers `visit` the first `count` rejects, in the order of the input.
    pub(crate) fn each(
        &mut self,
        mut count: u64,
        mut visit: impl FnMut(Reject<'_>) -> Result<()>,
    ) -> Result<()> {
        self.batches.sort_unstable();
        let mut buffer = Vec::new();
        for (file, &(.., offset, len)) in self.file.iter().cycle().zip(&self.batches) {
            buffer.resize(if count == 0 { 0 } else { len }, 0);
            file.read_exact_at(&mut buffer, offset)?;
            let mut rest = &buffer[..];
            while count > 0 && !rest.is_empty() {
                let [file, line, reason, key, row] = std::array::from_fn(|_| {
                    let len = take_varint(&mut rest).unwrap_or_default() as usize;
                    rest.split_off(..len).unwrap_or_default()
                });
                visit(Reject { file, line, reason, key, row })?;
                count -= 1;
            }
        }
        Ok(())
    }

    /// The first few, as `file:line: reason`.
    pub(crate) fn first(&mut self, count: u64) -> Result<Vec<String>> {
        let mut shown = Vec::new();
        self.each(count, |Reject { file, line, reason, .. }| {
            shown.push(
                String::from_utf8_lossy(&[file, b":", line, b": ", reason].concat()).into_owned(),
            );
            Ok(())
        })?;
        Ok(shown)
    }
}
