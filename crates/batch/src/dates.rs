//! Which way round a column's dates are. That can only be known by reading ahead, so it is found
//! when a date first needs it. A stream can be read only once, and is judged by the rows at hand.

use std::sync::OnceLock;

use numdip_records::time::{DateOrder, OrderTally, TimeReader};
use numdip_records::{Batch, Error, Input, Reader};

/// The order of day and month in one column.
#[derive(Default)]
pub struct DateSurvey(OnceLock<OrderTally>);

impl DateSurvey {
    /// The order, given a way to see each of the column's values. An error says why there is none.
    pub fn order(&self, survey: impl FnOnce() -> OrderTally) -> Result<DateOrder, String> {
        let settled = self.0.get_or_init(survey).settle().map_err(|why| why.to_string())?;
        settled.ok_or_else(|| {
            "a date could be day first or month first; say which with --date-order dmy or mdy"
                .into()
        })
    }
}

/// Notes what one value says.
pub(crate) fn note(tally: &mut OrderTally, times: &TimeReader, text: &[u8]) {
    times.read(text).into_iter().for_each(|reading| tally.note(text, reading));
}

/// What the files among `inputs`, and the rows `here`, say in one of a reader's requested columns.
pub fn in_files(
    reader: &Reader,
    inputs: &[Input],
    here: &Batch,
    request: usize,
    times: &TimeReader,
) -> OrderTally {
    let tally = |tally: &mut OrderTally, batch: &Batch| {
        if let Some(column) = batch.requested()[request] {
            batch.rows().for_each(|row| note(tally, times, row.text(column)));
        }
    };
    let mut all = OrderTally::default();
    tally(&mut all, here);
    for input in inputs.chunks(1).filter(|input| !input[0].is_stream()) {
        // A file that cannot be read fails by itself, when its turn comes.
        let parts = reader.read_all(input, OrderTally::default, |part, batch| {
            tally(part, batch);
            Ok::<_, Error>(())
        });
        parts.into_iter().flatten().for_each(|part| all.merge(part));
    }
    all
}
