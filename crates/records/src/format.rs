//! Tells formats and compression apart by content, whatever a file's name.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A format that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum InputFormat {
    /// Lines of text: delimited, or fixed width under a layout.
    Csv,
    /// XML.
    Xml,
    /// JSON or JSON Lines.
    Json,
    /// An Excel workbook.
    Xlsx,
    /// Apache Parquet.
    Parquet,
}

/// What a file's content is packed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// One or more gzip members.
    Gzip,
    /// One or more Zstandard frames.
    Zstd,
    /// A zip archive, of which every member is read.
    Zip,
}

impl InputFormat {
    /// The format of decoded text that begins with `head`.
    pub(crate) fn of_text(head: &[u8]) -> Self {
        let head = head.trim_ascii_start();
        let second = head.get(1..).and_then(|rest| rest.trim_ascii_start().first());
        match (head.first(), second) {
            (Some(b'<'), _) if opens_markup(head) => Self::Xml,
            (Some(b'{'), Some(b'"' | b'}') | None) => Self::Json,
            (Some(b'['), Some(b'{' | b'[' | b']' | b'"') | None) => Self::Json,
            _ => Self::Csv,
        }
    }
}

/// Tells `<calls>` and `<ns:calls …>` from a first field such as `<sip:100@host>`.
fn opens_markup(head: &[u8]) -> bool {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(byte) || *byte > 127;
    let name = head[1..].iter().take_while(|byte| in_name(byte)).count();
    match &head[1 + name..] {
        [b'?' | b'!', ..] => name == 0,
        [b'>', b',' | b';' | b'|', ..] => false,
        [next, ..] => name > 0 && (next.is_ascii_whitespace() || b">/".contains(next)),
        [] => false,
    }
}

impl Compression {
    /// The compression of content that begins with `head`.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second form is a skippable frame, with which `pzstd` begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            _ => None,
        }
    }

    /// The compression that an output's extension asks for.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstd),
            "zip" => Some(Self::Zip),
            _ => None,
        }
    }

    /// `gzip`, `zstd` or `zip`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Zip => "zip",
        }
    }
}

impl FromStr for InputFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "csv" | "tsv" => Ok(Self::Csv),
            "xml" => Ok(Self::Xml),
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "xlsx" => Ok(Self::Xlsx),
            "parquet" => Ok(Self::Parquet),
            _ => Err("expected csv, xml, json, jsonl, xlsx or parquet"),
        }
    }
}

impl fmt::Display for InputFormat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Csv => "csv",
            Self::Xml => "xml",
            Self::Json => "json",
            Self::Xlsx => "xlsx",
            Self::Parquet => "parquet",
        })
    }
}
