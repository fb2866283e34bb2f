//! Turns an unpacked file into a shape, a cutter and the bytes to cut.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::chunk::Document;
use crate::limits::GIVE_UP_BYTES;
use crate::structured::{json, xml};
use crate::syntax::{Cutter, Flaw, Head, Syntax};
use crate::unpack::{Body, Item};
use crate::{Error, InputFormat, Problem, Reader, Shape, container, delimited, fixed, lines};

pub(crate) struct Opened {
    pub(crate) document: Arc<Document>,
    pub(crate) cutter: Box<dyn Cutter>,
    pub(crate) body: Body,
}

pub(crate) fn item(reader: &Reader, item: Item) -> Result<Opened, Error> {
    let container = match item.head.as_slice() {
        // Every other zip file has been unpacked by now.
        [b'P', b'K', 3, 4, ..] => Some(InputFormat::Xlsx),
        // A Thrift structure follows the magic, where a header's next letter would be.
        [b'P', b'A', b'R', b'1', 0..0x20, ..] => Some(InputFormat::Parquet),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            let problem = "this is an old or encrypted Excel workbook; save it as xlsx or CSV";
            return Err(Problem::Invalid(problem.into()).at(item.name, None));
        }
        head if let Some(kind) = foreign_archive(head) => {
            let problem = format!("this is {kind}; unpack it first, or use gzip, zstd or zip");
            return Err(Problem::Invalid(problem).at(item.name, None));
        }
        _ => None,
    };
    match reader.options.input_format.or(container) {
        Some(format @ (InputFormat::Xlsx | InputFormat::Parquet)) => {
            let name = item.name.clone();
            let stream = item.into_file().and_then(|file| container::open(reader, format, file));
            let stream = stream.map_err(|problem| problem.at(&name, None))?;
            text(reader, Item::new(name, Body::Stream(stream))?, Some(format), None)
        }
        format => match decoding(reader, &item.head) {
            Some(encoding) => {
                let name = item.name.clone();
                let mut decoder = DecodeReaderBytesBuilder::new();
                let decoded =
                    decoder.encoding(Some(encoding)).build(item.into_body(0).into_stream());
                text(
                    reader,
                    Item::new(name, Body::Stream(Box::new(decoded)))?,
                    format,
                    Some(encoding),
                )
            }
            None => text(reader, item, format, None),
        },
    }
}

/// The kinds of packing that are not undone here, and whose bytes must not pass for rows.
fn foreign_archive(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "compressed by xz",
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => {
            "compressed by bzip2"
        }
        [4, 0x22, 0x4d, 0x18, ..] => "compressed by lz4",
        [0x1f, 0x9d, ..] => "compressed by compress",
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => "a 7z archive",
        [b'R', b'a', b'r', b'!', 0x1a, 7, ..] => "a RAR archive",
        _ if matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0")) => "a tar archive",
        _ => return None,
    })
}

/// The encoding to decode from: a byte order mark's, or else the user's. UTF-8 needs none.
fn decoding(reader: &Reader, head: &[u8]) -> Option<&'static Encoding> {
    let encoding = Encoding::for_bom(head).map(|(encoding, _)| encoding).or(reader.encoding)?;
    let passes = encoding == UTF_8 || reader.request.raw && encoding.is_ascii_compatible();
    (!passes).then_some(encoding)
}

/// Lengthens the head until its format finds the first record in it.
fn text(
    reader: &Reader,
    mut item: Item,
    format: Option<InputFormat>,
    decoded_from: Option<&'static Encoding>,
) -> Result<Opened, Error> {
    let mark = if item.head.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let is_table = reader.options.layout.is_some() || reader.options.delimiter.is_some();
    let format = format.unwrap_or_else(|| match InputFormat::of_text(&item.head[mark..]) {
        _ if is_table => InputFormat::Csv,
        format => format,
    });
    // Every other byte of Latin text in UTF-16 is zero.
    if matches!(item.head[mark..], [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..]) {
        return Err(Problem::Encoding("UTF-8").at(item.name, Some(1)));
    }
    loop {
        let head = Head { bytes: &item.head[mark..], whole: item.rest.is_none(), decoded_from };
        match syntax(reader, format, head) {
            Ok(Some(syntax)) => {
                return Ok(assemble(reader, item, format, decoded_from, mark, syntax));
            }
            Ok(None) if head.whole => {
                return Err(Problem::Invalid("no record was found".into()).at(item.name, None));
            }
            Ok(None) if item.head.len() > GIVE_UP_BYTES => {
                return Err(Problem::RecordTooLong.at(item.name, None));
            }
            Ok(None) => item.read_up_to((4 * item.head.len()).min(GIVE_UP_BYTES + 1))?,
            Err(Flaw { offset, problem }) => {
                let line = 1 + lines::count(b'\n', &head.bytes[..offset.min(head.bytes.len())]);
                return Err(problem.at(item.name, Some(line)));
            }
        }
    }
}

/// How to read decoded text, judged from its head. `None` asks for a longer head.
fn syntax(reader: &Reader, format: InputFormat, head: Head) -> Result<Option<Syntax>, Flaw> {
    match (format, &reader.layout) {
        (InputFormat::Xml, _) => xml::open(reader, head),
        (InputFormat::Json, _) => json::open(reader, head),
        (InputFormat::Csv, Some(layout)) if layout.is_fixed() => fixed::open(reader, layout, head),
        _ => delimited::open(reader, format, head),
    }
}

fn assemble(
    reader: &Reader,
    item: Item,
    format: InputFormat,
    decoded_from: Option<&'static Encoding>,
    mark: usize,
    syntax: Syntax,
) -> Opened {
    let start = mark + syntax.start;
    let shape = Shape {
        format,
        framing: syntax.framing,
        columns: syntax.columns,
        parser: syntax.parser,
        preamble: item.head[..start].to_vec(),
        header: syntax.header.iter().map(|row| row.start + mark..row.end + mark).collect(),
        decoded_from,
        newline: syntax.newline,
        must_be_text: reader.request.text,
    };
    let document = Arc::new(Document { name: item.name.clone(), shape: Arc::new(shape) });
    Opened { document, cutter: syntax.cutter, body: item.into_body(start) }
}
