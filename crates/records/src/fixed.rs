//! Fixed-width records: a line for each, and a span of it for each column.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use memchr::memchr_iter;

use crate::layout::{Layout, Place};
use crate::lines::Lines;
use crate::naming::Found;
use crate::rows::Rows;
use crate::syntax::{Flaw, Head, Parser, Syntax};
use crate::{Align, Framing, Problem, Reader, lines};

pub(crate) fn open(reader: &Reader, layout: &Layout, head: Head) -> Result<Option<Syntax>, Flaw> {
    let newline = lines::newline(head.bytes);
    let start = lines::skip(newline, head.bytes, layout.skip_lines)
        .or(head.whole.then_some(head.bytes.len()));
    let Some(start) = start else { return Ok(None) };
    let (names, kinds) = layout.kinds();
    let padding =
        |column: usize| kinds.iter().find_map(|(_, places)| places[column]).map(Place::padding);
    let paddings = (0..names.len()).filter_map(padding).collect();
    let unit = Unit::of(reader, layout, head).map_err(|problem| problem.at_offset(start))?;
    let found = Found { positions: names.len(), names, ..Found::default() };
    let columns = found.resolve(reader).map_err(|problem| problem.at_offset(start))?;
    let is_wanted =
        |column: usize| reader.request.all || columns.requested().contains(&Some(column));
    let kinds = kinds.into_iter().map(|(mark, places)| {
        let placed =
            places.into_iter().enumerate().filter_map(|(column, place)| Some((column, place?)));
        (mark, placed.filter(|&(column, _)| is_wanted(column)).collect())
    });
    let parser = Fixed {
        newline,
        comments: layout.comments,
        unit,
        width: columns.names().len(),
        skipped: layout.skipped(),
        record_type: layout.record_type,
        kinds: kinds.collect(),
    };
    let (cutter, parser) = (Box::new(Lines(newline)), Box::new(parser));
    Ok(Some(Syntax {
        cutter,
        parser,
        columns,
        framing: Framing::Fixed { paddings, counts_characters: unit == Unit::Character },
        newline,
        start,
        header: Vec::new(),
    }))
}

/// What widths count, in the text that is parsed.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Byte,
    Character,
    /// A byte of the file, in which one character may have taken several.
    ByteOf(&'static Encoding),
}

impl Unit {
    fn of(reader: &Reader, layout: &Layout, head: Head) -> Result<Self, Problem> {
        let is_wide = |it: &'static Encoding| !it.is_single_byte() && it.output_encoding() != UTF_8;
        Ok(match (head.decoded_from, reader.encoding.filter(|&it| it != UTF_8)) {
            (Some(encoding), _) if is_wide(encoding) && !layout.count_characters => {
                Self::ByteOf(encoding)
            }
            (Some(_), _) => Self::Character,
            (None, None) if layout.count_characters => Self::Character,
            (None, Some(encoding)) if layout.count_characters && is_wide(encoding) => {
                return Err(Problem::Invalid(format!(
                    "widths in characters of {} cannot be edited byte for byte; save the file as UTF-8",
                    encoding.name()
                )));
            }
            (None, _) => Self::Byte,
        })
    }

    /// Where a line's first `count` units end.
    #[inline(always)]
    fn offset(self, text: &[u8], count: usize) -> usize {
        let mut starts = (0..text.len()).filter(|&at| text[at] & 0xc0 != 0x80);
        let found = match self {
            Self::Byte => Some(count).filter(|&count| count < text.len()),
            Self::Character => starts.nth(count),
            Self::ByteOf(encoding) => {
                let (text, mut units) = (str::from_utf8(text).unwrap_or_default(), 0);
                text.char_indices().find_map(|(at, letter)| {
                    let before = units;
                    units += match encoding.encode(&text[at..at + letter.len_utf8()]) {
                        (bytes, _, false) => bytes.len(),
                        _ => 1,
                    };
                    (before >= count).then_some(at)
                })
            }
        };
        found.unwrap_or(text.len())
    }
}

/// The columns to deliver, in order, and their places.
type Picks = Vec<(usize, Place)>;

struct Fixed {
    newline: u8,
    comments: bool,
    unit: Unit,
    width: usize,
    skipped: Vec<Vec<u8>>,
    record_type: Option<Place>,
    kinds: Vec<(Vec<u8>, Picks)>,
}

impl Parser for Fixed {
    fn parse(
        &self,
        chunk: &[u8],
        part: Range<usize>,
        line: u64,
        rows: &mut Rows,
    ) -> Result<(), Flaw> {
        let ends = memchr_iter(self.newline, &chunk[part.clone()]).map(|at| part.start + at);
        let unended = chunk[part.clone()].last().is_some_and(|&byte| byte != self.newline);
        let mut start = part.start;
        for (end, line) in ends.chain(unended.then_some(part.end)).zip(line..) {
            self.record(chunk, start..lines::trim(chunk, start, end), line, rows);
            start = end + 1;
        }
        Ok(())
    }

    fn is_verbatim(&self, _: &[u8], _: &[u8]) -> bool {
        true
    }
}

impl Fixed {
    fn record(&self, chunk: &[u8], raw: Range<usize>, line: u64, rows: &mut Rows) {
        let text = &chunk[raw.clone()];
        if text.trim_ascii_start().is_empty() {
            rows.passed.blank += 1;
            return;
        }
        if self.comments && text[0] == b'#' {
            rows.passed.comments += 1;
            return;
        }
        let unit = if self.unit == Unit::Byte || text.is_ascii() { Unit::Byte } else { self.unit };
        let offset = |count: usize| unit.offset(text, count);
        let span = |place: Place| offset(place.start())..offset(place.start() + place.width());
        let mark = self.record_type.map_or(&[][..], |place| text[span(place)].trim_ascii());
        let kind = self.kinds.iter().find(|(known, _)| known.iter().eq(mark));
        let Some((_, picks)) =
            kind.filter(|_| !self.skipped.iter().any(|start| text.starts_with(start)))
        else {
            rows.passed.other += 1;
            return;
        };
        for &(column, place) in picks {
            let field = span(place);
            if !field.is_empty() {
                let value = unpad(&text[field.clone()], place);
                let field = raw.start + field.start..raw.start + field.end;
                rows.copy(column, Some(field), 0, |out| out.extend_from_slice(value));
            }
        }
        rows.end_row(raw, line, self.width, None);
    }
}

/// A field without its padding and outer spaces. One that is all zeros keeps one.
fn unpad(field: &[u8], place: Place) -> &[u8] {
    let (field, padding) = (field.trim_ascii(), place.padding());
    let is_fill = |byte: &&u8| **byte == padding.fill;
    let most = field.len().saturating_sub(usize::from(padding.fill == b'0'));
    match padding.align {
        Align::Left => {
            &field[..field.len() - field.iter().rev().take_while(is_fill).count().min(most)]
        }
        Align::Right => &field[field.iter().take_while(is_fill).count().min(most)..],
    }
}
