//! Looks at the start of a file, and says how it is read and what its columns hold.

mod keying;

use std::fs::File;
use std::io::Read;
use std::sync::Mutex;

use numdip_number::{Reader as NumberReader, Region};
use numdip_records::time::TimeReader;
use numdip_records::{
    Batch, Compression, Error, Framing, Input, Options, Reader, Request, built_in_layouts,
};
use serde::Serialize;

pub use keying::Keying;

const SAMPLE_ROWS: usize = 200;
const ROWS_SHOWN: usize = 3;
const REGIONS_SHOWN: usize = 5;

/// How a file is read.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    /// Its name, and that of the member if it is an archive.
    pub file: String,
    /// Its format, in words.
    pub format: String,
    /// The line that names the columns.
    pub header_line: Option<usize>,
    /// A built-in layout that was not asked for, and that the file fits. It was read by that.
    pub guessed_layout: Option<&'static str>,
    /// Its columns.
    pub columns: Vec<Column>,
    /// How it is likeliest to be looked up.
    #[serde(skip)]
    pub keying: Option<Keying>,
    /// It looks like call records, and not like a feed.
    pub are_calls: bool,
}

/// One column.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Column {
    /// Its name, or else its position.
    pub name: String,
    /// What nearly all of its first values are.
    pub holds: Option<Holds>,
    /// Its values in the first rows.
    pub first_values: Vec<String>,
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Holds {
    /// Phone numbers.
    Numbers {
        /// The regions in which most of them are valid, if they need one and none was given.
        regions: Vec<String>,
    },
    /// Short digits, under a name such as `prefix`, or first in a file with no header.
    Prefixes,
    /// Dates or times.
    Times,
}

/// Ends the reading: with an error, or because one batch is enough.
struct Stop(Option<Error>);

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self(Some(error))
    }
}

/// Inspects the first rows of an input.
pub fn inspect(
    input: &Input,
    options: &Options,
    numbers: &numdip_number::Options,
) -> Result<Findings, Error> {
    let plain = sample(input, options, numbers, Vec::new())?;
    if options.layout.is_some() || input.is_stream() || plain.format.starts_with(['X', 'J']) {
        return Ok(plain);
    }
    let fitting = built_in_layouts().find_map(|layout| {
        let options = Options { layout: Some(layout.into()), ..options.clone() };
        let found = sample(input, &options, numbers, vec!["called".into(), "start".into()]).ok()?;
        let is_named_alike = plain.header_line.is_none() || found.header_line.is_some();
        (is_named_alike && found.are_calls)
            .then_some(Findings { guessed_layout: Some(layout), ..found })
    });
    Ok(fitting.unwrap_or(plain))
}

/// With `columns`, the file counts as call records only if the first is there and the second holds times.
fn sample(
    input: &Input,
    options: &Options,
    numbers: &numdip_number::Options,
    columns: Vec<String>,
) -> Result<Findings, Error> {
    let request = Request { columns, all: true, optional: true, ..Request::default() };
    let found = Mutex::new(Findings {
        file: input.name(),
        format: "no rows".into(),
        ..Findings::default()
    });
    let read = Reader::new(options, &request)?.threads(1).read_all(
        std::slice::from_ref(input),
        || (),
        |(), batch| {
            if batch.is_empty() {
                return Ok(());
            }
            let findings = describe(batch, &options.times(), numbers);
            found.lock().into_iter().for_each(|mut found| *found = findings.clone());
            Err(Stop(None))
        },
    );
    match read {
        Err(Stop(Some(error))) => Err(error),
        _ => {
            let mut found: Findings = found.into_inner().unwrap_or_default();
            let is_workbook = found.format == "xlsx" && found.file == input.name();
            let packing = compression(input).filter(|&it| it != Compression::Zip || !is_workbook);
            found.format.extend(packing.map(|it| format!(", packed in {}", it.name())));
            Ok(found)
        }
    }
}

/// What a file is packed in. The start of a stream or a pipe cannot be read again.
fn compression(input: &Input) -> Option<Compression> {
    let mut head = [0; 4];
    (!input.is_stream() && input.path.is_file()).then_some(())?;
    File::open(&input.path).and_then(|mut file| file.read_exact(&mut head)).ok()?;
    Compression::of(&head)
}

fn describe(batch: &Batch, times: &TimeReader, numbers: &numdip_number::Options) -> Findings {
    let shape = batch.shape();
    let values = |column: usize| batch.rows().take(SAMPLE_ROWS).map(move |row| row.text(column));
    let columns = Vec::from_iter(batch.columns().iter().enumerate().map(|(column, name)| {
        Column {
            name: name.clone(),
            holds: holds(
                name,
                &Vec::from_iter(values(column).filter(|text| !text.trim_ascii().is_empty())),
                times,
                numbers,
            ),
            first_values: values(column)
                .take(ROWS_SHOWN)
                .map(|text| String::from_utf8_lossy(text).chars().take(32).collect())
                .collect(),
        }
    }));
    let has_times = |column: &Column| column.holds == Some(Holds::Times);
    let named = |words: &[&str]| {
        columns.iter().position(|it| words.iter().any(|word| it.name.to_lowercase().contains(word)))
    };
    let called = named(&["finalcalled"]).or(named(&[
        "called",
        "dialed",
        "dialled",
        "dst",
        "destination_n",
        "b_n",
    ]));
    let are_calls = match batch.requested() {
        [Some(_), Some(start)] => has_times(&columns[*start]),
        [] => {
            called.is_some()
                && named(&["duration", "billsec", "caller", "calling", "start"]).is_some()
        }
        _ => false,
    };
    let called = batch.requested().first().copied().unwrap_or(called).filter(|_| are_calls);
    let rows = Vec::from_iter(
        (batch.rows().take(SAMPLE_ROWS))
            .map(|row| Vec::from_iter((0..columns.len()).map(|it| row.text(it).trim_ascii()))),
    );
    let keying = match called {
        Some(called) => Some(Keying::by(&columns[called])),
        None => Keying::of_feed(&columns, &rows, |values| holds("", values, times, numbers)),
    };
    let mut format = match shape.framing() {
        Framing::Fixed { .. } => "fixed width".into(),
        Framing::Delimited { dialect, .. }
            if shape.format() == numdip_records::InputFormat::Csv =>
        {
            format!("csv, delimited by {:?}", char::from(dialect.delimiter))
        }
        Framing::Delimited { .. } => shape.format().to_string(),
        Framing::Structured => shape.format().to_string().to_uppercase(),
    };
    format.extend(shape.decoded_from().map(|encoding| format!(", in {encoding}")));
    if str::from_utf8(batch.bytes()).is_err() {
        format += ", not in UTF-8 (name the encoding with --encoding)";
    }
    let header_line = shape
        .header()
        .first()
        .map(|row| 1 + shape.preamble()[..row.start].iter().filter(|&&byte| byte == b'\n').count());
    Findings {
        file: batch.file().into(),
        format,
        header_line,
        guessed_layout: None,
        keying,
        columns,
        are_calls,
    }
}

fn holds(
    name: &str,
    values: &[&[u8]],
    times: &TimeReader,
    options: &numdip_number::Options,
) -> Option<Holds> {
    let is_most = |count: usize| count > 0 && 10 * count >= 7 * values.len();
    let count = |test: &dyn Fn(&[u8]) -> bool| values.iter().filter(|text| test(text)).count();
    let valid = |region: Option<Region>| {
        let reader = NumberReader::new(&numdip_number::Options { region, ..options.clone() });
        let is_home =
            |number: &numdip_number::Number| region == options.region || number.region() == region;
        count(&|text| {
            reader.read(text).ok().filter(is_home).is_some_and(|number| number.is_valid())
        })
    };
    let name = name.to_lowercase();
    let is_time_by_name = ["time", "date", "start"].iter().any(|word| name.contains(word));
    let is_digits =
        |text: &[u8]| text.strip_prefix(b"+").unwrap_or(text).iter().all(u8::is_ascii_digit);
    if is_most(count(&|text| times.read(text).is_ok() && (is_time_by_name || !is_digits(text)))) {
        return Some(Holds::Times);
    } else if (name == "1" || ["prefix", "code", "npa"].iter().any(|word| name.contains(word)))
        && is_most(count(&|text| is_digits(text) && text.len() < if name == "1" { 8 } else { 10 }))
    {
        return Some(Holds::Prefixes);
    } else if !is_most(count(&|text| {
        (8..=16).contains(&text.iter().filter(|byte| byte.is_ascii_digit()).count())
            && !text.contains(&b'.')
    })) {
        return None;
    } else if valid(options.region) == values.len()
        || is_most(valid(options.region))
            && (options.region.is_some() || is_most(count(&|text| text.len() > 10)))
    {
        return Some(Holds::Numbers { regions: Vec::new() });
    }
    // Ten digits with no trunk zero fit the lax plans of many countries, and are seldom theirs.
    let digits = |text: &[u8]| Vec::from_iter(text.iter().copied().filter(u8::is_ascii_digit));
    let is_american = |text: &[u8]| {
        matches!(digits(text)[..], [b'2'..=b'9', _, _, b'2'..=b'9', _, _, _, _, _, _])
    };
    if options.region.is_none()
        && is_most(count(&is_american))
        && valid("IN".parse().ok()) <= valid("US".parse().ok()).max(values.len() * 7 / 10)
    {
        return Some(Holds::Numbers { regions: vec!["US".into()] });
    }
    let scores = Vec::from_iter(
        Region::all()
            .filter(|_| options.region.is_none())
            .map(|region| (valid(Some(region)), region)),
    );
    let best = scores.iter().map(|&(valid, _)| valid).max().filter(|&best| is_most(best))?;
    let mut regions = Vec::from_iter(scores.iter().filter(|&&(valid, _)| is_most(valid)));
    regions.sort_by_key(|&&(valid, region)| (best - valid, region.country_code()));
    Some(Holds::Numbers {
        regions: regions.iter().take(REGIONS_SHOWN).map(|(_, region)| region.to_string()).collect(),
    })
}
