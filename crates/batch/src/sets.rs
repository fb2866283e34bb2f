//! Stored tables, as the filter language's `in` sees them.

use std::sync::Arc;

use numdip_filter::{Error, Result, Set};
use numdip_number::{Number, Options, Reader};
use numdip_store::{At, Hits, Lookup};

struct Tables(Lookup);

/// The set of all that has a hit. Numbers are read by `given`, or else as the tables do.
pub fn of(lookup: Lookup, given: &Options) -> Arc<dyn Set> {
    Arc::new(Tables(lookup.reading(given)))
}

pub(crate) fn unreadable(error: impl Into<numdip_store::Error>) -> Error {
    Error::Data(error.into().to_string())
}

impl Set for Tables {
    fn reader(&self) -> Option<&Reader> {
        (!self.0.has_text_keys()).then(|| self.0.reader())
    }

    fn find_numbers(&self, numbers: &[Option<Number>], found: &mut dyn FnMut(usize)) -> Result<()> {
        let mut hits = Hits::default();
        self.0.find_numbers(numbers, At::Now, &mut hits).map_err(unreadable)?;
        hits.found().iter().for_each(|hit| found(hit.query()));
        Ok(())
    }

    fn has_text(&self, id: &[u8]) -> Result<bool> {
        let mut hits = Hits::default();
        self.0.find_texts(&[id], At::Now, &mut hits).map_err(unreadable)?;
        Ok(hits.has(0))
    }
}
