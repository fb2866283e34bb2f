//! What an item wrote, kept until it is whole and its turn has come.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use datafusion::arrow::buffer::Buffer;

/// The first bytes stay in the buffers in which they came, and the rest go to a temporary file.
#[derive(Default)]
pub struct Spool {
    held: Held,
    held_bytes: usize,
    rest: Option<File>,
}

#[derive(Default)]
struct Held(VecDeque<Buffer>);

impl Spool {
    /// Adds bytes, in memory if it `has_room`.
    pub fn add(&mut self, bytes: Buffer, has_room: bool) -> io::Result<()> {
        match &mut self.rest {
            None if has_room => {
                self.held_bytes += bytes.len();
                self.held.0.push_back(bytes);
            }
            None => self.rest.insert(tempfile::tempfile()?).write_all(&bytes)?,
            Some(file) => file.write_all(&bytes)?,
        }
        Ok(())
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.held_bytes
    }

    pub fn into_reader(self) -> io::Result<Box<dyn Read>> {
        let Some(mut rest) = self.rest else { return Ok(Box::new(self.held)) };
        rest.rewind()?;
        Ok(Box::new(self.held.chain(BufReader::new(rest))))
    }
}

impl Read for Held {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.0.pop_front_if(|first| first.is_empty()).is_some() {}
        let Some(first) = self.0.front_mut() else { return Ok(0) };
        let count = first.as_slice().read(out)?;
        first.advance(count);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_keep_their_order_once_there_is_room_again() {
        let mut spool = Spool::default();
        for (bytes, has_room) in [("ab", true), ("", true), ("c", true), ("d", false), ("e", true)]
        {
            spool.add(bytes.as_bytes().into(), has_room).unwrap();
        }
        assert_eq!(spool.bytes_in_memory(), 3);
        assert_eq!(io::read_to_string(spool.into_reader().unwrap()).unwrap(), "abcde");
    }
}
