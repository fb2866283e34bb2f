//! Call records over four weeks, of which 40% are to a ported number. Every shape has the same calls.

use std::io;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::output;
use crate::ported::Ported;
use crate::random::{Stream, any, skewed};
use crate::text::Text;

/// How many folders the files are spread over.
pub const FOLDERS: u64 = 252;

const COLUMNS: [&str; 11] = [
    "id", "start", "caller", "called", "lrn", "duration", "carrier", "trunk", "status", "cause",
    "cost",
];
const CARRIERS: [&str; 10] =
    ["alpha", "bravo", "cedar", "delta", "ember", "fjord", "globe", "harbor", "indigo", "juniper"];
const FAILURES: [(&str, u64); 3] = [("BUSY", 17), ("NO ANSWER", 19), ("FAILED", 34)];
const SECONDS: u64 = 28 * 86_400;

/// How the calls are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Plain,
    Quoted,
    PlusOne,
    Json,
    Gzip,
}

/// A month of calls.
pub struct Calls {
    stream: Stream,
    rows: u64,
    ported: Ported,
    shape: Shape,
    /// What stands before each field, and after the last.
    joints: [String; COLUMNS.len() + 1],
}

impl Calls {
    pub fn new(seed: u64, rows: u64, ported: Ported, shape: Shape) -> Self {
        let joints = std::array::from_fn(|index| joint(shape, index));
        Self { stream: Stream::new(seed, "cdr"), rows, ported, shape, joints }
    }

    pub fn write_tree(&self, root: &Path, files: u64) -> io::Result<()> {
        let (header, extension) = match self.shape {
            Shape::Json => (String::new(), "jsonl"),
            Shape::Quoted => (format!("\"{}\"\n", COLUMNS.join("\",\"")), "csv"),
            Shape::Gzip => (COLUMNS.join(",") + "\n", "csv.gz"),
            Shape::Plain | Shape::PlusOne => (COLUMNS.join(",") + "\n", "csv"),
        };
        let row = |index, text: &mut Text| self.row(index, text);
        output::files(files, self.rows, |file, indices| {
            let name = format!("{:03}/calls-{file:06}.{extension}", file * FOLDERS / files);
            let mut out = output::open(Some(&root.join(name)))?;
            if self.shape != Shape::Gzip {
                return output::rows(&mut out, &header, indices, row);
            }
            let mut out = GzEncoder::new(out, Compression::default());
            output::rows(&mut out, &header, indices, row)?;
            out.try_finish()
        })
    }

    fn row(&self, index: u64, text: &mut Text) {
        let Self { ported, joints, .. } = self;
        let random = &mut self.stream.row(index);
        let sign = if self.shape == Shape::PlusOne { "+1" } else { ported.sign };
        let start = index * SECONDS / self.rows;
        let to_ported = random.u8(..10) < 4;
        let answered = random.u8(..10) < 7;
        let (status, cause) = if answered { ("ANSWERED", 16) } else { any(random, &FAILURES) };
        let duration = if answered { 1 + (-180.0 * (1.0 - random.f64()).ln()) as u64 } else { 0 };

        text.put(&joints[0]).token(random, 16);
        text.put(&joints[1]).date(2026, 56 + start / 86_400).put(" ").clock(start);
        text.put(&joints[2]).put(sign).number(ported.any_number(random, false));
        text.put(&joints[3]).put(sign).number(ported.any_number(random, to_ported));
        text.put(&joints[4]).number(ported.any_lrn(random));
        text.put(&joints[5]).number(duration);
        text.put(&joints[6]).put(CARRIERS[skewed(random, CARRIERS.len())]);
        text.put(&joints[7]).put("tg-").padded(skewed(random, 400) as u64, 4);
        text.put(&joints[8]).put(status);
        text.put(&joints[9]).number(cause);
        text.put(&joints[10]).decimal(duration * random.u64(20..200) / 60, 4);
        text.put(&joints[11]);
    }
}

fn joint(shape: Shape, index: usize) -> String {
    let quote = |index: usize| match (shape, COLUMNS.get(index)) {
        (Shape::Json, Some(&"duration" | &"cause" | &"cost")) => "",
        (Shape::Json | Shape::Quoted, Some(_)) => "\"",
        _ => "",
    };
    let between = match (shape, COLUMNS.get(index)) {
        (Shape::Json, Some(name)) => format!("{}\"{name}\":", if index == 0 { "{" } else { "," }),
        (Shape::Json, None) => "}\n".to_owned(),
        (_, Some(_)) => if index == 0 { "" } else { "," }.to_owned(),
        (_, None) => "\n".to_owned(),
    };
    format!("{}{between}{}", index.checked_sub(1).map_or("", quote), quote(index))
}
