//! An output whose reader may leave early, as `head` does. That ends a command quietly, which no
//! other broken pipe may.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

static HAS_CLOSED: AtomicBool = AtomicBool::new(false);

pub struct Pipe<W>(pub W);

pub fn stdout() -> Pipe<io::Stdout> {
    Pipe(io::stdout())
}

/// Whether the reader of some output has left.
pub fn has_closed() -> bool {
    HAS_CLOSED.load(Ordering::Relaxed)
}

fn note(error: &io::Error) {
    HAS_CLOSED.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
}

impl<W: Write> Write for Pipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect_err(note)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().inspect_err(note)
    }
}
