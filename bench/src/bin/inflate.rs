//! Decompresses gzip and zstd files on all cores, with numdip's own libraries, and keeps nothing.

use std::fs::File;
use std::io::{self, BufReader, Read};

use rayon::prelude::*;

const BUFFER_BYTES: usize = 128 << 10;

fn main() -> io::Result<()> {
    Vec::from_iter(std::env::args().skip(1)).par_iter().try_for_each(|path| {
        let file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
        let mut text: Box<dyn Read> = match path.ends_with(".gz") {
            true => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            false => Box::new(zstd::Decoder::with_buffer(file)?),
        };
        let mut buffer = vec![0; BUFFER_BYTES];
        while text.read(&mut buffer)? > 0 {}
        Ok(())
    })
}
