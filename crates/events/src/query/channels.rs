//! How many calls were in progress at once. Peaks do not add up, so each series is swept by itself.

use std::ops::Range;

use super::groups::Series;
use super::intervals::Intervals;
use crate::Result;

/// The channels in use over one interval.
#[derive(Clone, Copy, Default)]
pub(super) struct Channels {
    pub(super) least: i64,
    pub(super) mean: f64,
    pub(super) most: i64,
}

/// Gives `visit` the number and the channels of each interval of `period` in which any was in use.
/// The series must be sorted. With no `intervals` there is one.
pub(super) fn sweep(
    series: &Series,
    period: Range<i64>,
    intervals: Option<Intervals>,
    mut visit: impl FnMut(i64, Channels) -> Result<()>,
) -> Result<()> {
    let (Series { starts, ends }, mut from) = (series, period.start);
    let (mut started, mut ended) = (0, 0);
    while from < period.end && ended < ends.len() {
        let (number, to) = intervals.map_or((0, period.end), |intervals| {
            // Idle intervals are passed over.
            let busy = if started == ended { from.max(starts[started]) } else { from };
            let (number, times) = intervals.around(busy);
            from = from.max(times.start);
            (number, period.end.min(times.end))
        });
        let (mut time, mut least, mut most, mut area) = (from, i64::MAX, 0, 0_i128);
        while time < to {
            let [start, end] =
                [starts.get(started), ends.get(ended)].map(|next| next.map_or(i64::MAX, |&it| it));
            let (next, level) = (start.min(end).min(to), started as i64 - ended as i64);
            if next > time {
                (least, most) = (least.min(level), most.max(level));
                area += i128::from(level) * i128::from(next - time);
                time = next;
            }
            started += usize::from(start <= time);
            ended += usize::from(end <= time);
        }
        if most > 0 {
            visit(number, Channels { least, mean: area as f64 / (to - from) as f64, most })?;
        }
        from = to;
    }
    Ok(())
}
