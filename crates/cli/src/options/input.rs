//! The flags that say how input files and the numbers in them are read.

use numdip_number::{Numbers, Region, Renumbering};
use numdip_records::time::{DateOrder, TimeReader, Zone, now_ms};
use numdip_records::{InputFormat, built_in_layouts, parse_delimiter, parse_rename};

/// The flags that say how input files and the numbers in them are read.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Input")]
pub struct InputOptions {
    /// csv, xml, json, jsonl, xlsx or parquet [default: told from the content]
    #[arg(long, value_name = "FORMAT")]
    pub input_format: Option<InputFormat>,
    /// asterisk, broadworks, cucm, freeswitch, kamailio, npac, opensips, ribbon, or a TOML file
    #[arg(long, value_name = "NAME|FILE")]
    pub layout: Option<String>,
    /// One character, or `tab` [default: told from the first rows]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    pub delimiter: Option<u8>,
    /// Such as windows-1252 [default: a byte order mark's, or else UTF-8]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The sheet of a workbook, by name or position
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The XML element or JSON member that holds one record
    #[arg(long, value_name = "TAG")]
    pub record: Option<String>,
    /// In folders, read only the files that match, such as 'cdr_*'; repeatable
    #[arg(long, value_name = "PATTERN")]
    pub glob: Vec<String>,
    /// Give column COL the name NAME; repeatable
    #[arg(long, value_name = "NAME=COL", value_parser = parse_rename)]
    pub map: Vec<(String, String)>,
    /// Row 1 is a header
    #[arg(long, conflicts_with = "no_header")]
    pub header: bool,
    /// Row 1 is data
    #[arg(long)]
    pub no_header: bool,
    /// Name the columns of a file that has no header
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub columns: Vec<String>,
    #[command(flatten)]
    pub numbers: NumberOptions,
    #[command(flatten)]
    pub times: TimeOptions,
}

/// The flags that say how numbers are read.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Numbers and times")]
pub struct NumberOptions {
    /// The country of national numbers, such as US
    #[arg(long, value_name = "CC")]
    pub region: Option<Region>,
    /// What bare digits are: national or international
    #[arg(long, value_name = "KIND")]
    pub numbers: Option<Numbers>,
    /// A tech prefix that may stand before numbers
    #[arg(long, value_name = "PREFIX")]
    pub strip_prefix: Option<String>,
    /// Accept 7 to 15 digits, whatever lengths the country's plan has
    #[arg(long)]
    pub any_length: bool,
    /// Add brazil's ninth digit, or argentina's mobile 9, to numbers that lack it
    #[arg(long, value_name = "COUNTRY", value_delimiter = ',')]
    pub renumber: Vec<Renumbering>,
}

/// The flags that say how times are read.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Numbers and times")]
pub struct TimeOptions {
    /// The zone of times that name none, such as America/Chicago [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    pub zone: Option<Zone>,
    /// The order in dates such as 3/4/25: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
}

impl InputOptions {
    /// These flags as they were typed, to be given to another command.
    pub fn words(&self) -> Vec<String> {
        let command = <Self as clap::Args>::augment_args(clap::Command::new("input"));
        let (mut typed, mut words) =
            (std::env::args_os().map(|word| word.to_string_lossy().into_owned()), Vec::new());
        while let Some(word) = typed.next() {
            let name = word.strip_prefix("--").and_then(|flag| flag.split('=').next());
            if let Some(flag) =
                command.get_arguments().find(|flag| name.is_some() && flag.get_long() == name)
            {
                let value =
                    (flag.get_action().takes_values() && !word.contains('=')).then(|| typed.next());
                words.extend([word].into_iter().chain(value.flatten()));
            }
        }
        words
    }

    /// How to read the files.
    pub fn records(&self) -> numdip_records::Options {
        // A table remembers its layout file, and may be reloaded from another folder.
        let is_built_in = |name: &str| built_in_layouts().any(|it| it.eq_ignore_ascii_case(name));
        let layout = self.layout.as_ref().map(|name| match std::fs::canonicalize(name) {
            Ok(path) if !is_built_in(name) => path.to_string_lossy().into_owned(),
            _ => name.clone(),
        });
        numdip_records::Options {
            input_format: self.input_format,
            layout,
            delimiter: self.delimiter,
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
            record: self.record.clone(),
            glob: self.glob.clone(),
            map: self.map.clone(),
            header: (self.header || self.no_header).then_some(self.header),
            columns: self.columns.clone(),
            zone: self.times.zone.clone(),
            date_order: self.times.date_order,
        }
    }
}

impl NumberOptions {
    /// How to read the numbers.
    pub fn options(&self) -> numdip_number::Options {
        numdip_number::Options {
            region: self.region,
            numbers: self.numbers,
            strip_prefix: self.strip_prefix.clone(),
            any_length: self.any_length,
            renumber: self.renumber.clone(),
        }
    }
}

impl TimeOptions {
    /// A reader of times.
    pub fn reader(&self) -> TimeReader {
        TimeReader::new(&self.zone.clone().unwrap_or_default(), self.date_order)
    }

    /// Reads a TIME argument.
    pub fn read(&self, text: &str) -> anyhow::Result<i64> {
        self.reader().argument(text, now_ms()).map_err(|why| anyhow::anyhow!("{text:?} {why}"))
    }
}
