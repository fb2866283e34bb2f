//! Enriches one input into a stream, or any number into nothing.

use std::io::{self, Write};
use std::sync::Mutex;

use numdip_durable::Batch;
use numdip_records::Source;

use super::audit::Audit;
use super::job::{Outputs, Shared, Written};
use super::{Error, Result, Run, Summary};

/// Gives its writer to the first input.
struct One<W>(Mutex<Option<W>>);

impl<W: Write + Send> Outputs for One<W> {
    type Output = W;
    type Finished = ();

    fn create(&self, _: &Source) -> Result<W> {
        Ok(self.0.lock().ok().and_then(|mut out| out.take()).expect("there is one input"))
    }

    fn finish(&self, _: usize, _: W, _: Written) -> Result<()> {
        Ok(())
    }
}

/// Throws every output away.
pub(super) struct Nowhere;

impl Outputs for Nowhere {
    type Output = io::Sink;
    type Finished = ();

    const IS_KEPT: bool = false;

    fn create(&self, _: &Source) -> Result<io::Sink> {
        Ok(io::sink())
    }

    fn finish(&self, _: usize, _: io::Sink, _: Written) -> Result<()> {
        Ok(())
    }
}

impl Run<'_> {
    /// Enriches the one input into `out`.
    pub fn to_stream(&self, out: impl Write + Send) -> Result<Summary> {
        if self.inputs.len() != 1 {
            let count = self.inputs.len();
            return Err(Error::Refused(format!(
                "there are {count} files, so say where they go: --out DIR or --in-place"
            )));
        }
        self.each_into(&One(Mutex::new(Some(out))), false)?
            .pop()
            .unwrap_or_else(|| Ok(Summary::default()))
    }

    /// Counts what enriching would do.
    pub fn count(&self) -> Result<Summary> {
        let mut summary = Summary::default();
        self.each_into(&Nowhere, true)?.into_iter().for_each(|result| summary.add_file(result));
        Ok(summary)
    }

    fn each_into(&self, outputs: &impl Outputs, dry_run: bool) -> Result<Vec<Result<Summary>>> {
        let disk = numdip_durable::real();
        let audit =
            self.audit.map(|file| Audit::open(&disk, file, self.inputs, dry_run)).transpose()?;
        let shared = Shared { run: self, audit, dates: Default::default() };
        let results =
            shared.enrich(self.inputs, &vec![None; self.enricher.spec.add.len()], outputs)?;
        if let Some(audit) = shared.audit {
            let batch = Batch::new(&disk);
            audit.sync_with(&batch).and_then(|()| batch.sync())?;
        }
        Ok(results.into_iter().map(|result| result.map(|(_, summary)| summary)).collect())
    }
}
