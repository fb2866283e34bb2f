//! Changes some fields of a record, and leaves every other byte as it is.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use crate::write::{push_json_string, push_quoted};
use crate::{Align, Dialect, Escape, Framing, InputFormat, Padding, Problem, Reader, Row, Shape};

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
    Fixed(Vec<Padding>),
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
            (_, Framing::Fixed(paddings)) => Syntax::Fixed(paddings.clone()),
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
            Syntax::Fixed(_) if !added.is_empty() => {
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
            let value = &*self.encode(edit.value)?;
            match span(edit) {
                Some(span) => self.replace(splice, span.range, span.quoted, edit, value)?,
                None => self.append(splice, row, &mut fields, edit, value)?,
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
        value: &[u8],
    ) -> Result<(), Problem> {
        let old = &splice.source[range.clone()];
        let out = splice.replace(range);
        match &self.syntax {
            Syntax::Delimited { dialect, .. } => {
                return push_delimited(out, dialect, value, quoted);
            }
            Syntax::Fixed(paddings) => {
                let padding = edit.column.and_then(|column| paddings.get(column));
                return push_padded(out, padding, old.len(), edit.name, value);
            }
            // A number stays a number, if the new value is one.
            Syntax::Json
                if old[0].is_ascii_digit()
                    && matches!(value, [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit)) =>
            {
                out.extend_from_slice(value);
            }
            Syntax::Json => push_json_string(out, utf8(value)?),
            Syntax::Xml if quoted => write!(out, "\"{}\"", escape(value)?)?,
            Syntax::Xml if old == b"/>" => {
                let tag = out.rsplit(|&byte| byte == b'<').next().unwrap_or_default();
                let name = tag.split(u8::is_ascii_whitespace).next().unwrap_or_default().to_vec();
                write!(out, ">{}</{}>", escape(value)?, utf8(&name)?)?;
            }
            Syntax::Xml => out.extend_from_slice(escape(value)?.as_bytes()),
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
        value: &[u8],
    ) -> Result<(), Problem> {
        let (raw, end) = (row.raw(), self.end_of(row));
        let is_new =
            edit.column.is_none_or(|column| row.cell(column).is_none() && !edit.name.contains('.'));
        let place = match (&self.syntax, edit.column) {
            (&Syntax::Delimited { width, .. }, None) => width.max(*fields),
            (&Syntax::Delimited { moving, .. }, Some(column)) if column >= moving + *fields => {
                column - moving
            }
            (Syntax::Json, _) if is_new && raw.ends_with(b"}") => {
                let last = end - raw.len() + raw[..raw.len() - 1].trim_ascii_end().len();
                let out = splice.replace(last..last);
                out.extend((std::mem::replace(fields, 1) > 0).then_some(b','));
                push_json_string(out, edit.name);
                out.push(b':');
                push_json_string(out, utf8(value)?);
                return Ok(());
            }
            (Syntax::Xml, _) if is_new && is_xml_name(edit.name) => {
                let (name, value) = (edit.name, escape(value)?);
                let close = end - raw.len() + memchr::memrchr(b'<', raw).unwrap_or(0);
                return Ok(match raw.ends_with(b"/>") {
                    true => write!(splice.replace(end - 2..end - 2), " {name}=\"{value}\""),
                    false => write!(splice.replace(close..close), "<{name}>{value}</{name}>"),
                }?);
            }
            _ => {
                return Err(Problem::Invalid(format!(
                    "the record has no place for {:?}",
                    edit.name
                )));
            }
        };
        let Syntax::Delimited { dialect, .. } = &self.syntax else {
            unreachable!("the others have returned")
        };
        let out = splice.replace(end..end);
        out.extend(std::iter::repeat_n(dialect.delimiter, place + 1 - *fields));
        out.extend(dialect.spaced.then_some(b' '));
        *fields = place + 1;
        push_delimited(out, dialect, value, false)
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

#[inline(always)]
fn push_delimited(
    out: &mut Vec<u8>,
    dialect: &Dialect,
    value: &[u8],
    quoted: bool,
) -> Result<(), Problem> {
    if !is_plain(dialect, value) {
        return push_special(out, dialect, value, quoted);
    }
    out.extend(quoted.then_some(b'"'));
    out.extend_from_slice(value);
    out.extend(quoted.then_some(b'"'));
    Ok(())
}

#[inline(always)]
fn is_plain(dialect: &Dialect, value: &[u8]) -> bool {
    let is_plain =
        |byte: u8| ((byte > b'#') | (byte == b' ')) & (byte != dialect.delimiter) & (byte != b'\\');
    value.iter().fold(true, |plain, &byte| plain & is_plain(byte))
}

fn push_special(
    out: &mut Vec<u8>,
    dialect: &Dialect,
    value: &[u8],
    quoted: bool,
) -> Result<(), Problem> {
    if dialect.quotes {
        let begins_comment = dialect.comments && value.starts_with(b"#");
        if quoted
            || begins_comment
            || value.iter().any(|byte| [dialect.delimiter, b'"', b'\r', b'\n'].contains(byte))
        {
            push_quoted(out, value);
        } else {
            out.extend_from_slice(value);
        }
        return Ok(());
    }
    for &byte in value {
        match (dialect.escape, byte == dialect.delimiter) {
            _ if byte == b'\r' || byte == b'\n' => {
                return Err(unfit(value, "holds a line break, which this layout cannot"));
            }
            (Escape::None, true) => {
                return Err(unfit(value, "holds the delimiter, which this layout cannot escape"));
            }
            (Escape::Backslash, is_delimiter) if is_delimiter || byte == b'\\' => {
                out.extend([b'\\', byte])
            }
            (Escape::Percent, true) => write!(out, "%{byte:02X}")?,
            (Escape::Hex, true) => write!(out, "\\x{byte:02x}")?,
            _ => out.push(byte),
        }
    }
    Ok(())
}

fn push_padded(
    out: &mut Vec<u8>,
    padding: Option<&Padding>,
    width: usize,
    name: &str,
    value: &[u8],
) -> Result<(), Problem> {
    let room = width.checked_sub(value.len()).filter(|_| !value.iter().any(u8::is_ascii_control));
    let (Some(room), Some(&Padding { align, fill })) = (room, padding) else {
        return Err(unfit(value, &format!("does not fit in the {width} bytes of {name}")));
    };
    let (before, after) = if align == Align::Right { (room, 0) } else { (0, room) };
    out.extend(
        std::iter::repeat_n(fill, before)
            .chain(value.iter().copied())
            .chain(std::iter::repeat_n(fill, after)),
    );
    Ok(())
}

fn escape(value: &[u8]) -> Result<Cow<'_, str>, Problem> {
    Ok(quick_xml::escape::escape(utf8(value)?))
}

fn is_xml_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
}

fn utf8(value: &[u8]) -> Result<&str, Problem> {
    str::from_utf8(value).map_err(|_| unfit(value, "is not UTF-8"))
}

#[cold]
fn unfit(value: &[u8], why: &str) -> Problem {
    Problem::Invalid(format!("{:?} {why}", String::from_utf8_lossy(&value[..value.len().min(80)])))
}
