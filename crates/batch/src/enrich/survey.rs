//! How wide a file's rows get, which only reading it all can tell.

use numdip_records::Input;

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
