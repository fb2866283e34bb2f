//! Where a command's rows go, and in which format.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use numdip_durable::{AtomicFile, PRIVATE_FILE};
use numdip_records::write::{Format, RowWriter};
use numdip_records::{Cell, Compression, Input, Packer, Piece};
use serde::Serialize;
use serde_json::Value;

use crate::pipe::Pipe;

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
pub type Rows = RowWriter<Destination>;

/// Where the bytes go.
pub enum Destination {
    /// Standard output.
    Standard(Pipe<io::Stdout>),
    /// A device or a pipe, such as `/dev/null`, which a rename would replace.
    Stream(Pipe<File>),
    /// A file, private to its owner.
    File(AtomicFile),
    /// One of those, compressed.
    Packed(Box<Packer<Destination>>, Compression),
}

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
    pub fn check_apart_from(&self, inputs: &[Input]) -> anyhow::Result<()> {
        let identity = |path: &Path| {
            fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|it| (it.dev(), it.ino()))
        };
        let Some((path, output)) = self.path().and_then(|it| Some((it, identity(it)?))) else {
            return Ok(());
        };
        let is_input = inputs.iter().any(|input| identity(&input.path) == Some(output));
        anyhow::ensure!(
            !is_input,
            "{} is one of the inputs; give --output another file",
            path.display()
        );
        Ok(())
    }

    /// Opens the output for rows with these columns.
    pub fn open(&self, columns: &[impl AsRef<str>]) -> io::Result<Rows> {
        let format = self.format();
        let destination = match self.path() {
            Some(path) => Destination::packed_by_name(path)?,
            None if format.is_binary() && self.is_terminal() => {
                return Err(io::Error::other(
                    "that --format is not text; name a file for it with --output",
                ));
            }
            None => Destination::Standard(crate::pipe::stdout()),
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

impl Destination {
    /// Gives a file its name.
    pub fn commit(self) -> io::Result<()> {
        match self {
            Self::File(file) => file.commit(),
            Self::Packed(packer, _) => packer.finish()?.0.commit(),
            Self::Standard(_) | Self::Stream(_) => Ok(()),
        }
    }

    /// Starts a file for bytes that come compressed as `input` is.
    pub fn for_copy_of(input: &Path, path: &Path) -> io::Result<Self> {
        match Compression::of_path(path) {
            Some(asked) if Compression::of_path(input) != Some(asked) => {
                Err(io::Error::other(format!(
                    "{} is named as {}, and the input is not; the output keeps the input's compression",
                    path.display(),
                    asked.name()
                )))
            }
            _ => Self::create(path),
        }
    }

    /// Starts a file that is compressed as its extension says.
    fn packed_by_name(path: &Path) -> io::Result<Self> {
        match Compression::of_path(path) {
            None => Self::create(path),
            Some(Compression::Zip) => Err(io::Error::other(
                "a zip archive cannot be written; end the name in .gz or .zst",
            )),
            Some(compression) => {
                let packer = Packer::new(Self::create(path)?, Some(compression))?;
                Ok(Self::Packed(Box::new(packer), compression))
            }
        }
    }

    /// Starts a file, or opens a device.
    fn create(path: &Path) -> io::Result<Self> {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
            };
            return File::options()
                .write(true)
                .open(path)
                .map(Pipe)
                .map(Self::Stream)
                .map_err(named);
        }
        // Through a link, it is the target that is replaced.
        let path = if path.is_symlink() { &fs::canonicalize(path)? } else { path };
        AtomicFile::create(&numdip_durable::real(), path, PRIVATE_FILE).map(Self::File)
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Standard(out) => out.write(bytes),
            Self::Stream(out) => out.write(bytes),
            Self::File(out) => out.write(bytes),
            Self::Packed(packer, compression) => {
                let mut piece = Piece::default();
                piece.bytes = bytes.into();
                piece.pack(Some(*compression))?;
                packer.write(&piece).map(|()| bytes.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Standard(out) => out.flush(),
            Self::Stream(out) => out.flush(),
            Self::File(out) => out.flush(),
            Self::Packed(..) => Ok(()),
        }
    }
}
