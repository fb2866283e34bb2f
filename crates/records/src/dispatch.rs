//! Hands each format's files to the module that reads it.

use std::fs::File;

use crate::input::Stream;
use crate::syntax::{Flaw, Head, Syntax};
use crate::{InputFormat, Problem, Reader, delimited, fixed};

/// How to read decoded text, judged from its head. `None` asks for a longer head.
///
/// A workbook comes here as the CSV that [`container`] made of it.
pub(crate) fn text(reader: &Reader, format: InputFormat, head: Head) -> Result<Option<Syntax>, Flaw> {
    match format {
        InputFormat::Xml | InputFormat::Json => Err(unread(format).at_offset(0)),
        _ => match &reader.layout {
            Some(layout) if layout.is_fixed() => fixed::open(reader, layout, head),
            _ => delimited::open(reader, format, head),
        },
    }
}

/// Turns a file that is read from its end into a stream, and says how to read that.
///
/// With no syntax, the stream is comma-separated UTF-8 with a line for each row, and its header is
/// found as in any other table.
pub(crate) fn container(_reader: &Reader, format: InputFormat, _file: File) -> Result<(Stream, Option<Syntax>), Problem> {
    Err(unread(format))
}

fn unread(format: InputFormat) -> Problem {
    Problem::Invalid(format!("{format} cannot be read"))
}
