//! Cuts a comparison into spans, runs them on all threads, and adds up what they gave.

use std::collections::BTreeSet;

use numdip_store::{Changes, KeyBuf, Span, map_in_order};

use crate::diff::{Differ, Part};
use crate::guards::Overlaps;
use crate::{Result, Settings, Summary};

/// What the spans of a delivery gave together.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) summary: Summary,
    pub(crate) growth: i64,
    pub(crate) keeps_old_rows: bool,
    pub(crate) reordered: BTreeSet<usize>,
}

/// Spans that are small both in the delivery and in the table.
pub(crate) fn spans(differ: &Differ) -> Vec<Span> {
    /// A merge's time goes on checking the groups that its keys fall in, so threads share those.
    const GROUPS_A_MERGED_SPAN: usize = 128;

    let mut cuts = differ.sorted.cuts();
    let Some(source) = differ.recorder.source() else { return Span::between(cuts) };
    let stored = Span::cuts(source.files());
    if differ.walks() {
        // A delivery much like the table is cut at the ends of the table's groups, and nowhere else.
        let between = |cut: &KeyBuf| stored.partition_point(|it| it < cut);
        let crowded =
            cuts.chunk_by(|a, b| between(a) == between(b)).flat_map(|cuts| cuts.iter().skip(2));
        cuts = crowded.chain(&stored).cloned().collect();
    } else {
        cuts.extend(stored.into_iter().step_by(GROUPS_A_MERGED_SPAN).skip(1));
    }
    Span::between(cuts)
}

/// Compares every span, and hands the changes to `take` in key order.
pub(crate) fn diff(
    differ: &Differ,
    settings: &Settings,
    spans: &[Span],
    mut take: impl FnMut(Changes) -> numdip_store::Result<()> + Send,
) -> Result<Outcome> {
    let (mut outcome, mut overlaps) = (Outcome::default(), Overlaps::default());
    map_in_order(
        spans,
        |span| differ.span(span),
        |part: Part| {
            outcome.summary += part.summary;
            outcome.growth += part.growth;
            outcome.keeps_old_rows |= part.keeps_old_rows;
            outcome.reordered.extend(part.reordered);
            if !settings.feed.allow_overlap {
                overlaps.check(part.ranges, differ.settler.origins)?;
            }
            Ok(take(part.changes)?)
        },
    )?;
    Ok(outcome)
}
