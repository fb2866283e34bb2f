//! `numdip inspect`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use numdip_batch::inspect::{Findings, Holds, Keying, inspect};
use numdip_records::write::{Format, RowWriter};
use numdip_store::Match;
use serde_json::json;

use super::Outcome;
use crate::options::{Global, InputOptions};
use crate::report;

/// Show how a file is read, which columns hold numbers, and a command to start from
#[derive(clap::Args)]
pub struct Args {
    /// A file, a folder, or - for standard input
    path: PathBuf,
    #[command(flatten)]
    input: InputOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let options = self.input.records();
        let inputs = numdip_records::find(&[&self.path], &options)?;
        let first = inputs.iter().find(|input| input.size > 0).or(inputs.first());
        let first =
            first.with_context(|| format!("there are no files in {}", self.path.display()))?;
        let findings = inspect(first, &options, &self.input.numbers.options())?;
        let command = self.command(&findings);
        if global.json {
            let mut summary = json!(findings);
            (summary["files"], summary["command"]) = (inputs.len().into(), command.into());
            return report::summary(global, &summary).map(|()| ExitCode::SUCCESS);
        }
        let mut out = crate::pipe::stdout();
        let others = if inputs.len() > 1 {
            format!(" (the first of {} files)", inputs.len())
        } else {
            String::new()
        };
        writeln!(
            out,
            "file      {}{others}\nformat    {}",
            findings.file.escape_debug(),
            findings.format
        )?;
        writeln!(
            out,
            "header    {}\n",
            findings.header_line.map_or("none".into(), |line| format!("line {line}"))
        )?;
        let mut table =
            RowWriter::new(Format::Table, &["position", "column", "holds", "first rows"], out)?;
        for (position, column) in (1..).zip(&findings.columns) {
            let holds = match &column.holds {
                Some(Holds::Numbers { regions }) if regions.is_empty() => "numbers".into(),
                Some(Holds::Numbers { regions }) => {
                    format!("national numbers ({})", regions.join(" or "))
                }
                Some(Holds::Prefixes) => "prefixes, perhaps".into(),
                Some(Holds::Times) => "times".into(),
                None => String::new(),
            };
            table.text_row(&[
                &position.to_string(),
                &column.name,
                &holds,
                &column.first_values.join(" | "),
            ])?;
        }
        writeln!(table.finish()?, "\nTo start from:\n  {command}")?;
        Ok(ExitCode::SUCCESS)
    }

    /// A command for the file: `enrich` if it looks like call records, and otherwise `load`.
    fn command(&self, findings: &Findings) -> String {
        let path = self.path.to_string_lossy();
        let unknown = Keying { key: "COLUMN".into(), matching: Match::Text, ..Keying::default() };
        let keying = findings.keying.as_ref().unwrap_or(&unknown);
        let name = keying.key.as_str();
        let mut words = match findings.are_calls {
            true => vec![
                "numdip",
                "enrich",
                &path,
                "--from",
                "ported",
                "--by",
                name,
                "--out",
                "corrected",
            ],
            false => vec!["numdip", "load", "numbers", &path, "--key", name],
        };
        let lrn = findings.columns.iter().find(|column| column.name.eq_ignore_ascii_case("lrn"));
        words.extend(
            findings
                .are_calls
                .then(|| lrn.map_or(["--add", "lrn"], |lrn| ["--set", &lrn.name]))
                .into_iter()
                .flatten(),
        );
        let region = match &keying.regions[..] {
            [] => None,
            [only] => Some(only.as_str()),
            _ => Some("CC"),
        };
        let has_match = !findings.are_calls && keying.matching != Match::Exact;
        let options = [
            ("--key-end", keying.key_end.as_deref()),
            ("--match", has_match.then(|| keying.matching.name())),
            ("--effective", keying.effective.as_deref()),
            ("--on-conflict", keying.has_conflicts.then_some("all")),
            ("--region", region),
        ];
        words
            .extend(options.into_iter().filter_map(|(flag, value)| Some([flag, value?])).flatten());
        words.extend(findings.guessed_layout.iter().flat_map(|layout| ["--layout", layout]));
        if name.parse::<usize>().is_ok()
            && findings.guessed_layout.is_none()
            && !self.input.header
            && !self.input.no_header
        {
            words.push(if findings.header_line.is_some() { "--header" } else { "--no-header" });
        }
        let given = self.input.words();
        words.extend(given.iter().map(String::as_str));
        shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
    }
}
