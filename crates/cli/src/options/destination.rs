//! The flags that say where edited copies of files go.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use numdip_batch::enrich::{AuditFile, Crew, Enricher, Run, Summary, Target, Tree};
use numdip_records::Input;
use numdip_records::time::duration_ms;

use super::Global;
use crate::output::Sink;
use crate::progress::Bar;

/// The flags that say where edited copies of files go.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
#[command(group = clap::ArgGroup::new("destination"))]
pub struct DestinationOptions {
    /// Mirror the tree below PATH in this folder; a rerun skips what is finished
    #[arg(long, value_name = "DIR", group = "destination")]
    pub out: Option<PathBuf>,
    /// Replace each file, atomically
    #[arg(long, group = "destination")]
    in_place: bool,
    /// Write the one input to this file [default: standard output]
    #[arg(long, short, value_name = "FILE", group = "destination")]
    output: Option<PathBuf>,
    /// In place, leave alone a file that was modified more recently than this
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_settle)]
    settle: Duration,
    /// Replace files that numdip did not write, or that were edited since
    #[arg(long)]
    pub force: bool,
    /// Count, and write nothing but the audit
    #[arg(long)]
    pub dry_run: bool,
    /// List each edit in this file, as CSV
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
}

impl DestinationOptions {
    /// Edits the inputs. An audit may not replace any of `feeds`. A `crew` comes with whether it
    /// keeps the outputs itself.
    pub fn write(
        self,
        global: &Global,
        enricher: &Enricher,
        inputs: &[Input],
        feeds: &[PathBuf],
        crew: Option<(&dyn Crew, bool)>,
    ) -> anyhow::Result<Summary> {
        let bar = Bar::over(global, inputs);
        let others = &Vec::from_iter(feeds.iter().chain(&self.output).cloned());
        let run = Run {
            enricher,
            inputs,
            audit: self.audit.as_deref().map(|path| AuditFile { path, force: self.force, others }),
            crew: crew.map(|(crew, _)| crew),
            progress: &|bytes| bar.advance(bytes),
        };
        let target = self
            .out
            .map(Target::Folder)
            .or(self.in_place.then_some(Target::InPlace { settle: self.settle }));
        let summary = match (target, self.output.filter(|path| path.as_os_str() != "-")) {
            _ if crew.is_some_and(|(_, shelves)| shelves) => run.count(self.dry_run)?,
            (Some(target), _) => run.to_tree(&Tree {
                disk: numdip_durable::real(),
                target,
                force: self.force,
                dry_run: self.dry_run,
            })?,
            (None, _) if self.dry_run => run.count(true)?,
            (None, Some(path)) => {
                ensure!(
                    self.force || !path.is_file(),
                    "{} exists; --force replaces it",
                    path.display()
                );
                let mut file = Sink::for_copy_of(&inputs[0].path, &path)?;
                let summary = run.to_stream(&mut file)?;
                file.commit().map(|()| summary)?
            }
            (None, None) => run.to_stream(crate::pipe::stdout())?,
        };
        Ok(summary)
    }
}

fn parse_settle(text: &str) -> Result<Duration, numdip_records::time::NoDuration> {
    Ok(Duration::from_millis(if text == "0" { 0 } else { duration_ms(text)? as u64 }))
}
