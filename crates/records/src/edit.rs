//! Changes some fields of a record, and leaves every other byte as it is.

mod value;

use std::borrow::Cow;

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use self::value::{escape, is_plain, is_xml_name, push_delimited, push_padded, unfit, utf8};
use crate::write::push_json_string;
use crate::{Dialect, Framing, InputFormat, Padding, Problem, Reader, Row, Shape};

/// A copy of a chunk, in the making. Edits must come in the order of their places.
pub struct Splice<'a> {
    source: &'a [u8],
    copied: usize,
    out: &'a mut Vec<u8>,
}

impl<'a> Splice<'a> {
    /// Starts to append an edited copy of `source` to `out`.
    pub fn new(source: &'a [u8], out: &'a mut Vec<u8>) -> Self {
        out.reserve(source.len() + source.len() / 4);
        Self { source, copied: 0, out }
    }

    /// Copies up to `range` and leaves it out. What is appended next takes its place.
    #[inline(always)]
    fn replace(&mut self, range: Range<usize>) -> &mut Vec<u8> {
        self.out.extend_from_slice(&self.source[self.copied..range.start]);
        self.copied = range.end;
        self.out
    }

    /// Puts `value` in place of the text in `range`, if they differ, and says whether they did. The
    /// file's editor must [take it as it is](Editor::takes_as_it_is).
    #[inline(always)]
    pub fn set(&mut self, range: Range<usize>, value: &[u8]) -> bool {
        let differs = range.len() != value.len()
            || !crate::simd::starts_with(&self.source[range.start..], value);
        if differs {
            self.replace(range).extend_from_slice(value);
        }
        differs
    }

    /// Copies the rest.
    pub fn finish(mut self) {
        self.replace(self.source.len()..self.source.len());
    }
}

/// A new value for one field of a row.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    /// The column to replace, or `None` for the next of the added ones.
    pub column: Option<usize>,
    /// The column's name.
    pub name: &'a str,
    /// The value, in UTF-8.
    pub value: &'a [u8],
}

/// Writes values into the records of one file.
pub struct Editor {
    syntax: Syntax,
    /// The file's encoding, unless that is UTF-8.
    encoding: Option<&'static Encoding>,
}

enum Syntax {
    Delimited { dialect: Dialect, width: usize, moving: usize },
    Fixed { paddings: Vec<Padding>, counts_characters: bool },
    Json,
    Xml,
}

impl Editor {
    /// An editor for a file of this shape, if its bytes can be kept.
    pub fn new(reader: &Reader, shape: &Shape) -> Result<Self, Problem> {
        let refuse = |kind: &str| {
            let advice = "make CSV of it first, with `numdip scan FILE --output FILE.csv`";
            Err(Problem::Invalid(format!("{kind} cannot be edited byte for byte; {advice}")))
        };
        let syntax = match (shape.format, &shape.framing) {
            _ if let Some(encoding) = shape.decoded_from() => return refuse(encoding),
            (InputFormat::Xlsx, _) => return refuse("a workbook"),
            (InputFormat::Parquet, _) => return refuse("Parquet"),
            (_, &Framing::Delimited { dialect, width, moving }) => {
                Syntax::Delimited { dialect, width, moving }
            }
            (_, &Framing::Fixed { ref paddings, counts_characters }) => {
                Syntax::Fixed { paddings: paddings.clone(), counts_characters }
            }
            (InputFormat::Xml, Framing::Structured) => Syntax::Xml,
            (_, Framing::Structured) => Syntax::Json,
        };
        let has_mark = Encoding::for_bom(shape.preamble()).is_some();
        Ok(Self {
            syntax,
            encoding: reader.encoding.filter(|&encoding| encoding != UTF_8 && !has_mark),
        })
    }

    /// Puts added columns after this many fields, in a file with no header to say how many it has.
    pub fn widen(&mut self, fields: usize) {
        if let Syntax::Delimited { width, .. } = &mut self.syntax {
            *width = fields;
        }
    }

    /// How many fields come before added columns, if the file is delimited.
    pub fn width(&self) -> Option<usize> {
        if let Syntax::Delimited { width, .. } = self.syntax { Some(width) } else { None }
    }

    /// Appends the file's preamble, with the names of `added` columns in its header.
    pub fn preamble(
        &self,
        shape: &Shape,
        added: &[&str],
        out: &mut Vec<u8>,
    ) -> Result<(), Problem> {
        let mut splice = Splice::new(shape.preamble(), out);
        match &self.syntax {
            Syntax::Fixed { .. } if !added.is_empty() => {
                return Err(Problem::Invalid(
                    "a fixed-width record has no room for a new column; use --set".into(),
                ));
            }
            Syntax::Delimited { dialect, .. } => {
                for (number, row) in shape.header().iter().enumerate() {
                    let quoted = shape.preamble()[row.clone()].ends_with(b"\"");
                    let out = splice.replace(row.end..row.end);
                    for name in added {
                        out.push(dialect.delimiter);
                        out.extend(dialect.spaced.then_some(b' '));
                        let name = if number == 0 { name.as_bytes() } else { &[] };
                        push_delimited(out, dialect, &self.encode(name)?, quoted)?;
                    }
                }
            }
            _ => {}
        }
        splice.finish();
        Ok(())
    }

    /// Whether any part of `values` can stand in a field, quoted or not, just as it is.
    pub fn takes_as_it_is(&self, values: &[u8]) -> bool {
        matches!(&self.syntax, Syntax::Delimited { dialect, .. } if is_plain(dialect, values))
            && (self.encoding.is_none() || values.is_ascii())
    }

    /// Makes some edits to one row. It may reorder them.
    #[inline(always)]
    pub fn row(&self, splice: &mut Splice, row: Row, edits: &mut [Edit]) -> Result<(), Problem> {
        let span = |edit: &Edit| edit.column.and_then(|column| row.span(column));
        if edits.len() > 1 {
            let end = self.end_of(row);
            edits.sort_by_key(|edit| {
                (span(edit).map_or(end, |it| it.range.start), edit.column.unwrap_or(usize::MAX))
            });
        }
        let mut fields = row.fields().min(self.width().unwrap_or(usize::MAX));
        for edit in &*edits {
            match span(edit) {
                Some(span) if span.range.start < splice.copied => return Err(overlap(edit)),
                Some(span) => self.replace(splice, span.range, span.quoted, edit)?,
                None => self.append(splice, row, &mut fields, edit)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn replace(
        &self,
        splice: &mut Splice,
        range: Range<usize>,
        quoted: bool,
        edit: &Edit,
    ) -> Result<(), Problem> {
        let (old, value) = (&splice.source[range.clone()], edit.value);
        let out = splice.replace(range);
        let text = match &self.syntax {
            Syntax::Delimited { dialect, .. } => {
                return push_delimited(out, dialect, &self.encode(value)?, quoted);
            }
            &Syntax::Fixed { ref paddings, counts_characters } => {
                let padding = edit.column.and_then(|column| paddings.get(column));
                let value = self.encode(value)?;
                return push_padded(out, (padding, counts_characters), old, edit.name, &value);
            }
            // A number stays a number, if the new value is one.
            Syntax::Json
                if old[0].is_ascii_digit()
                    && matches!(value, [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit)) =>
            {
                utf8(value)?.into()
            }
            Syntax::Json => return self.push_json(out, utf8(value)?),
            Syntax::Xml if quoted => format!("\"{}\"", escape(value)?).into(),
            Syntax::Xml if old == b"/>" => {
                let tag = out.rsplit(|&byte| byte == b'<').next().unwrap_or_default();
                let name = tag.split(u8::is_ascii_whitespace).next().unwrap_or_default();
                format!(">{}</{}>", escape(value)?, utf8(name)?).into()
            }
            Syntax::Xml => escape(value)?,
        };
        out.extend_from_slice(&self.encode(text.as_bytes())?);
        Ok(())
    }

    #[inline]
    fn push_json(&self, out: &mut Vec<u8>, text: &str) -> Result<(), Problem> {
        let start = out.len();
        push_json_string(out, text);
        if self.encoding.is_some() {
            let written = out.split_off(start);
            out.extend_from_slice(&self.encode(&written)?);
        }
        Ok(())
    }

    /// Where new fields go. In a row that is longer than its header, that is before the extra ones.
    #[inline(always)]
    fn end_of(&self, row: Row) -> usize {
        match self.syntax {
            Syntax::Delimited { dialect, width, .. } if row.fields() > width => {
                row.range().start + crate::delimited::end_of_fields(&dialect, row.raw(), width)
            }
            _ => row.range().end,
        }
    }

    /// Adds a field to a row that has `fields` so far.
    fn append(
        &self,
        splice: &mut Splice,
        row: Row,
        fields: &mut usize,
        edit: &Edit,
    ) -> Result<(), Problem> {
        let (raw, end, Edit { name, value, .. }) = (row.raw(), self.end_of(row), *edit);
        let is_new =
            edit.column.is_none_or(|column| row.cell(column).is_none() && !name.contains('.'));
        let (dialect, place) = match (&self.syntax, edit.column) {
            (Syntax::Delimited { dialect, width, .. }, None) => (dialect, *width.max(fields)),
            (Syntax::Delimited { dialect, moving, .. }, Some(column))
                if column >= moving + *fields =>
            {
                (dialect, column - moving)
            }
            (Syntax::Json, _) if is_new && raw.ends_with(b"}") => {
                let last = end - raw.len() + raw[..raw.len() - 1].trim_ascii_end().len();
                let out = splice.replace(last..last);
                out.extend((std::mem::replace(fields, 1) > 0).then_some(b','));
                self.push_json(out, name)?;
                out.push(b':');
                return self.push_json(out, utf8(value)?);
            }
            (Syntax::Xml, _) if is_new && is_xml_name(name) => {
                let (value, close) = (escape(value)?, memchr::memrchr(b'<', raw).unwrap_or(0));
                let (at, text) = match raw.ends_with(b"/>") {
                    true => (end - 2, format!(" {name}=\"{value}\"")),
                    false => (end - raw.len() + close, format!("<{name}>{value}</{name}>")),
                };
                splice.replace(at..at).extend_from_slice(&self.encode(text.as_bytes())?);
                return Ok(());
            }
            _ => return Err(Problem::Invalid(format!("the record has no place for {name:?}"))),
        };
        let out = splice.replace(end..end);
        out.extend(std::iter::repeat_n(dialect.delimiter, place + 1 - *fields));
        out.extend(dialect.spaced.then_some(b' '));
        *fields = place + 1;
        push_delimited(out, dialect, &self.encode(value)?, false)
    }

    #[inline(always)]
    fn encode<'v>(&self, value: &'v [u8]) -> Result<Cow<'v, [u8]>, Problem> {
        let Some(encoding) = self.encoding.filter(|_| !value.is_ascii()) else {
            return Ok(value.into());
        };
        match encoding.encode(utf8(value)?) {
            (bytes, _, false) => Ok(bytes),
            _ => Err(unfit(value, &format!("cannot be written in {}", encoding.name()))),
        }
    }
}

#[cold]
fn overlap(edit: &Edit) -> Problem {
    Problem::Invalid(format!("{:?} overlaps another column that is set; set only one", edit.name))
}
