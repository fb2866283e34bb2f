//! `numdip get`.

use std::io::{self, BufRead, BufReader, Read};
use std::process::ExitCode;

use anyhow::ensure;
use numdip_batch::answers::{Answers, Asking};
use numdip_records::MAX_RECORD_BYTES;
use numdip_records::write::Format;

use super::{NOT_FOUND, Outcome};
use crate::options::{Global, NumberOptions, Reach, TimeOptions};
use crate::output::{self, OutputOptions, Rows};
use crate::report;

/// Enough queries at once that their waits for memory overlap.
const BATCH: usize = 512;

/// Look numbers up, in any spelling
///
/// The exit code is 1 if any was missed.
#[derive(clap::Args)]
pub struct Args {
    /// The tables to try, in order
    #[arg(value_name = "TABLE[,TABLE…]")]
    tables: String,
    /// Numbers or ids, or - for one on each line of standard input
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<String>,
    /// Answer as of this date, timestamp or age
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Give each source's row, and not only the preferred one
    #[arg(long)]
    all_sources: bool,
    /// List every key that begins with these digits
    #[arg(long)]
    prefix: bool,
    #[command(flatten)]
    numbers: NumberOptions,
    #[command(flatten)]
    times: TimeOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let lookup = global.lookup(&self.tables)?.reading(&self.numbers.options());
        let at = self.at.as_deref().map(|at| self.times.read(at)).transpose()?;
        at.map(|_| lookup.require_dates()).transpose()?;
        let format = self.output.format();
        let asking = Asking { at, all_sources: self.all_sources };
        let mut answers = Answers::new(&lookup, asking, format);
        let (mut rows, mut encoded) =
            (self.output.open(&Answers::columns(&lookup, asking))?, Vec::new());
        let mut answer = |queries: &[&[u8]], rows: &mut Rows| -> anyhow::Result<()> {
            for batch in queries.chunks(BATCH) {
                encoded.clear();
                match self.prefix {
                    true => batch.iter().try_for_each(|query| answers.list_under(query, rows))?,
                    false => answers.answer(batch, &mut encoded)?,
                }
                rows.write_encoded(&encoded)?;
            }
            Ok(())
        };
        for keys in self.keys.chunk_by(|a, b| a != "-" && b != "-") {
            match keys {
                [dash] if dash == "-" => answer_lines(&mut answer, &mut rows)?,
                _ => answer(&Vec::from_iter(keys.iter().map(String::as_bytes)), &mut rows)?,
            }
        }
        output::finish(rows)?;
        let tally = answers.tally;
        if global.json {
            report::summary(global, &tally)?;
        } else if tally.not_numbers > 0 && format != Format::Jsonl && !self.prefix {
            let refused = self
                .keys
                .iter()
                .filter(|&key| key != "-")
                .find_map(|key| Some((key, lookup.reader().read(key.as_bytes()).err()?)));
            let count = || match tally.not_numbers {
                1 => "1 query is no number; --format jsonl says why".into(),
                count => format!("{count} queries are no numbers; --format jsonl says why"),
            };
            report::notice(
                global,
                refused.map_or_else(count, |(key, why)| format!("{key:?} {why}")),
            );
        }
        Ok(if tally.missed + tally.not_numbers > 0 { NOT_FOUND.into() } else { ExitCode::SUCCESS })
    }
}

/// Answers each line of standard input that is not blank, without waiting for more than has come.
fn answer_lines(
    answer: &mut impl FnMut(&[&[u8]], &mut Rows) -> anyhow::Result<()>,
    rows: &mut Rows,
) -> anyhow::Result<()> {
    let (mut input, mut text) =
        (BufReader::with_capacity(256 << 10, io::stdin().lock()), Vec::new());
    loop {
        text.clear();
        text.extend(input.fill_buf()?);
        input.consume(text.len());
        if text.is_empty() {
            return Ok(());
        } else if !matches!(text.last(), Some(b'\n' | b'\r')) {
            let more = (&mut input).take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut text)?;
            ensure!(
                more < MAX_RECORD_BYTES,
                numdip_records::Problem::RecordTooLong.at("standard input", None)
            );
        }
        let lines = text
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&text)
            .split(|&byte| byte == b'\n' || byte == b'\r');
        answer(&Vec::from_iter(lines.filter(|line| !line.trim_ascii().is_empty())), rows)?;
        if input.buffer().is_empty() {
            rows.flush()?;
        }
    }
}
