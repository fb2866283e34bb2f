//! What can only be known by reading ahead: how wide a file's rows get, and which way round its
//! dates are. A stream can be read only once, so it is judged by what has been seen of it.

use std::sync::OnceLock;

use numdip_records::time::{DateOrder, OrderTally};
use numdip_records::{Batch, Input, Reader};

use super::{Enricher, Error, Result};

/// Below this, starting threads costs more than they save.
const SMALL_FILE_BYTES: u64 = 16 << 20;

/// The most fields that any row of a file has.
pub(super) fn widest_row(enricher: &Enricher, input: &Input) -> Result<Option<usize>> {
    let reader = enricher.reader(Vec::new())?;
    let reader = if input.size < SMALL_FILE_BYTES { reader.threads(1) } else { reader };
    let widest = reader.read_all(
        std::slice::from_ref(input),
        || None,
        |widest, batch| {
            *widest = batch
                .rows()
                .filter(|row| row.fault().is_none())
                .map(|row| row.fields())
                .max()
                .max(*widest);
            Ok::<_, Error>(())
        },
    )?;
    Ok(widest.into_iter().flatten().max())
}

/// The order of day and month in the `--at` column of all inputs, which is found at most once.
#[derive(Default)]
pub(super) struct DateSurvey(OnceLock<OrderTally>);

impl DateSurvey {
    pub(super) fn order(
        &self,
        enricher: &Enricher,
        reader: &Reader,
        inputs: &[Input],
        here: &Batch,
    ) -> Result<Option<DateOrder>> {
        let tally = |tally: &mut OrderTally, batch: &Batch| {
            for text in batch.requested()[1]
                .into_iter()
                .flat_map(|column| batch.rows().map(move |row| row.text(column)))
            {
                enricher.times.read(text).into_iter().for_each(|reading| tally.note(text, reading));
            }
            Ok::<_, Error>(())
        };
        let survey = || {
            let mut all = OrderTally::default();
            for input in inputs.iter().filter(|input| !input.is_stream()) {
                // A file that cannot be read fails by itself, when its turn comes.
                let parts =
                    reader.read_all(std::slice::from_ref(input), OrderTally::default, tally);
                parts.into_iter().flatten().for_each(|part| all.merge(part));
            }
            let _ = tally(&mut all, here);
            all
        };
        self.0
            .get_or_init(survey)
            .settle()
            .map_err(|why| Error::Refused(format!("{}: {why}", here.file())))
    }
}
