//! Where a command's rows go, and in which format.

mod sink;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use numdip_records::write::{Format, RowWriter};
use numdip_records::{Cell, Input, is_among};
use serde::Serialize;
use serde_json::Value;

pub use self::sink::Sink;

/// The flags of every command that prints rows.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    /// Write the rows to this file, which appears only once it is whole; .gz and .zst compress it
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How to write them [default: by the extension of --output; table on a terminal; else csv]
    #[arg(long, value_parser = PossibleValuesParser::new(["table", "csv", "jsonl", "parquet", "xlsx"])
        .try_map(|name| name.parse::<Format>()))]
    pub format: Option<Format>,
}

/// A command's rows. They must be ended with [`finish`], or no file appears.
pub type Rows = RowWriter<Sink>;

impl OutputOptions {
    /// The format that the rows will have.
    pub fn format(&self) -> Format {
        self.format.unwrap_or_else(|| match self.path() {
            Some(path) => Format::of_path(path).unwrap_or(Format::Csv),
            None if self.is_terminal() => Format::Table,
            None => Format::Csv,
        })
    }

    /// Whether the rows will be shown on a terminal.
    pub fn is_terminal(&self) -> bool {
        self.path().is_none() && io::stdout().is_terminal()
    }

    /// Fails if the rows would replace one of the files that they come from.
    pub fn check_apart_from(&self, inputs: &[Input]) -> io::Result<()> {
        let Some(path) = self.path().filter(|path| is_among(path, inputs)) else { return Ok(()) };
        Err(io::Error::other(format!(
            "{} is one of the inputs; give --output another file",
            path.display()
        )))
    }

    /// Opens the output for rows with these columns.
    pub fn open(&self, columns: &[impl AsRef<str>]) -> io::Result<Rows> {
        let format = self.format();
        let destination = match self.path() {
            Some(path) => Sink::packed_by_name(path)?,
            None if format.is_binary() && self.is_terminal() => {
                return Err(io::Error::other(
                    "that --format is not text; name a file for it with --output",
                ));
            }
            None => Sink::Standard(crate::pipe::stdout()),
        };
        RowWriter::new(format, columns, destination)
    }

    /// Writes a row for each item, whose fields are named by `columns`.
    pub fn write_all(
        &self,
        columns: &[&str],
        items: impl IntoIterator<Item = impl Serialize>,
    ) -> anyhow::Result<()> {
        let mut rows = self.open(columns)?;
        for item in items {
            let item = serde_json::to_value(item)?;
            let text = |value: &Value| {
                value
                    .as_str()
                    .map_or_else(|| (value.to_string(), true), |text| (text.into(), false))
            };
            let texts = Vec::from_iter(columns.iter().map(|&column| text(&item[column])));
            rows.row(
                texts.iter().map(|(text, json)| Some(Cell { text: text.as_bytes(), json: *json })),
            )?;
        }
        finish(rows)
    }

    fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != Path::new("-"))
    }
}

/// Ends the rows and, if they go to a file, gives it its name.
pub fn finish(rows: Rows) -> anyhow::Result<()> {
    Ok(rows.finish()?.commit()?)
}
