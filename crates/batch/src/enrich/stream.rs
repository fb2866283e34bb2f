//! Enriches one input into a stream, or any number into nothing.

use std::io::{self, Write};
use std::sync::Mutex;

use numdip_durable::Batch;
use numdip_records::Source;

use super::audit::Audit;
use super::job::{Outputs, Shared, Written};
use super::{Error, Order, Result, Run, Summary};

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
        if self.crew.is_some() {
            return Err(Error::Refused(
                "a cluster writes files, so say where they go: --out DIR or --in-place".into(),
            ));
        } else if self.inputs.len() != 1 {
            let count = self.inputs.len();
            return Err(Error::Refused(format!(
                "there are {count} files, so say where they go: --out DIR or --in-place"
            )));
        }
        let (inputs, out) = (self.inputs, One(Mutex::new(Some(out))));
        let mut done =
            self.audited(false, |shared, order, _| shared.enrich(inputs, &order.added, &out))?;
        done.pop().map_or_else(|| Ok(Summary::default()), |done| done.map(|((), summary)| summary))
    }

    /// Enriches every input, and keeps no output here. That is a dry run, unless a crew has a
    /// [`Shelf`](super::Shelf) for them.
    pub fn count(&self, dry_run: bool) -> Result<Summary> {
        let mut summary = Summary::default();
        let filled =
            self.audited(dry_run, |shared, order, batch| shared.fill(self.inputs, order, batch))?;
        filled.into_iter().for_each(|done| summary.add_file(done.map(|(_, summary)| summary)));
        Ok(summary)
    }

    fn audited<T>(
        &self,
        dry_run: bool,
        work: impl FnOnce(&Shared, &Order, &Batch) -> Result<T>,
    ) -> Result<T> {
        let disk = numdip_durable::real();
        let audit =
            self.audit.map(|file| Audit::open(&disk, file, self.inputs, dry_run)).transpose()?;
        let order = Order {
            added: vec![None; self.enricher.spec.add.len()],
            slots: Vec::new(),
            audits: audit.is_some(),
        };
        let (shared, batch) =
            (Shared { run: self, audit, dates: Default::default() }, Batch::new(&disk));
        let done = work(&shared, &order, &batch)?;
        shared.audit.iter().try_for_each(|audit| audit.sync_with(&batch))?;
        Ok(batch.sync().map(|()| done)?)
    }
}
