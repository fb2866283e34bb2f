//! Refuses deliveries that are probably not what the user meant.

use numdip_store::{Delivered, Match};

use crate::intake::Intake;
use crate::origin::Origins;
use crate::row::Origin;
use crate::{Error, MaxRejects, Result, Settings, Summary};

/// Checks what was read, before it meets the table.
pub(crate) fn check_reading(settings: &Settings, intake: &Intake) -> Result<()> {
    let (doubts, Summary { read, rejected, first_rejects, .. }) = (&intake.doubts, &intake.summary);
    let (bare, unlikely) = (doubts.bare, doubts.unlikely);
    let example = doubts
        .example
        .as_ref()
        .map(|text| format!("such as {text:?}"))
        .or(first_rejects.first().cloned());
    let example = example.unwrap_or_default();
    let allowed = match settings.feed.max_rejects {
        Some(MaxRejects::Rows(rows)) => rows,
        Some(MaxRejects::Percent(share)) => (*read as f64 * share / 100.0) as u64,
        None => (read / 20).max(2).min(read.saturating_sub(1)),
    };
    let refusal = match (intake.sorted.matching, settings.numbers.region) {
        (Match::Prefix, Some(region)) if 2 * unlikely > bare => format!(
            "{unlikely} of {bare} prefixes lie outside {region} ({example}); if they are national, use a \
             template such as --key '{}{{{}}}', and if not, say --numbers international",
            region.country_code(),
            settings.feed.key.as_deref().filter(|key| !key.contains('{')).unwrap_or("COLUMN"),
        ),
        (Match::Exact | Match::Range, None)
            if 20 * unlikely > bare && (doubts.example.is_some() || 2 * bare > *read) =>
        {
            format!(
                "{unlikely} of {bare} numbers without a + are not valid international ones ({example}); name \
             their country with --region, or say --numbers international"
            )
        }
        _ if *rejected > allowed => format!(
            "{rejected} of {read} rows were rejected, which is more than --max-rejects allows; the first are:\n  {}",
            first_rejects.join("\n  ")
        ),
        _ => return Ok(()),
    };
    Err(Error::Refused(refusal))
}

/// Checks that a complete delivery is not a truncated one. The source `had` so many keys.
pub(crate) fn check_shrink(summary: &Summary, files: u64, had: u64, last: Delivered) -> Result<()> {
    let removed = summary.counts.removed;
    // With effective dates it is dates that are counted, of which there were more than keys.
    let had = had.max(removed + summary.counts.changed + summary.unchanged);
    let sign = if summary.read > 0 && summary.skipped == summary.read && summary.keys == 0 {
        let read = summary.read;
        format!("all rows were skipped ({read}), for an empty key or an empty --require column")
    } else if summary.used == 0 && (summary.read == 0 || summary.keys == 0) {
        "the delivery is empty".into()
    } else if removed > 10 && 10 * removed > had {
        format!("the delivery would remove {removed} of {had} keys")
    } else if removed > 0 && files < last.files {
        format!(
            "the delivery would remove {removed} keys, and has {files} files where the last had {}",
            last.files
        )
    } else if removed > 0 && summary.rejected > last.rejected {
        let rejected = summary.rejected;
        format!(
            "the delivery would remove {removed} keys, and has {rejected} rejects where the last had {}",
            last.rejected
        )
    } else {
        return Ok(());
    };
    Err(Error::Refused(format!(
        "{sign}; if that is right, say --allow-shrink, and if it is only a part, --merge"
    )))
}

/// Finds ranges that partly overlap, among ranges that come in key order.
#[derive(Default)]
pub(crate) struct Overlaps {
    /// The ranges around the last, from the widest.
    open: Vec<(u64, u64, Option<Origin>)>,
}

impl Overlaps {
    pub(crate) fn check(
        &mut self,
        ranges: Vec<(u64, u64, Option<Origin>)>,
        origins: &Origins,
    ) -> Result<()> {
        for range @ (first, last, _) in ranges {
            while self.open.pop_if(|(_, end, _)| *end < first).is_some() {}
            if let Some(&outer) = self.open.last().filter(|(_, end, _)| *end < last) {
                let [outer, inner] = [outer, range].map(|(first, last, origin)| {
                    format!(
                        "+{first}..+{last} ({})",
                        origin.map_or("in the table".into(), |it| origins.place(it))
                    )
                });
                return Err(Error::Refused(format!(
                    "{outer} and {inner} partly overlap; correct one, or let the narrower win with --allow-overlap"
                )));
            }
            self.open.push(range);
        }
        Ok(())
    }
}
