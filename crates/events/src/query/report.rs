//! The answer to a question: its groups in order, and their measures as text.

use std::io::{self, Write};

use foldhash::HashMap;
use numdip_records::Cell;
use numdip_records::time::push_rfc3339;
use numdip_records::write::RowWriter;
use rayon::prelude::*;

use super::channels::{self, Channels};
use super::groups::{Groups, Series, Sums};
use super::intervals::Intervals;
use super::{Asked, Measure, Question};
use crate::Result;
use crate::columns::{ALL_SUMS, Int, TextList};

/// Fewer calls than this are sorted faster than other threads wake.
const CALLS_FOR_THREADS: usize = 20_000;

impl Asked<'_> {
    /// The sums that the measures need.
    pub(super) fn sums(&self) -> impl Iterator<Item = Int> {
        ALL_SUMS.into_iter().filter(|&sum| self.measures.iter().any(|measure| measure.needs(sum)))
    }

    pub(super) fn intervals(&self) -> Option<Intervals<'_>> {
        let Question { every_ms, zone, since, now, .. } = *self.question;
        Some(Intervals::new(every_ms?, zone, since.unwrap_or(now)))
    }
}

/// Statistics: a row for each group and interval that had any call.
pub struct Report {
    columns: Vec<String>,
    measures: Vec<Measure>,
    values: Vec<TextList>,
    rows: Vec<Row>,
}

struct Row {
    time: Option<i64>,
    series: usize,
    sums: Sums,
    channels: Option<Channels>,
}

impl Report {
    pub(super) fn new(asked: &Asked, mut groups: Groups) -> Result<Self> {
        let (question, intervals, mut channels) =
            (asked.question, asked.intervals(), HashMap::default());
        if asked.grouped.is_empty() && intervals.is_none() {
            let place = groups.place_of(&[])?;
            groups.add_sums((place, 0), Sums::default())?;
        }
        let has_channels = asked.wants_channels() && !groups.has_rollups;
        if has_channels {
            let mut all = std::mem::take(&mut groups.series);
            if all.iter().map(|series| series.starts.len()).sum::<usize>() < CALLS_FOR_THREADS {
                all.iter_mut()
                    .flat_map(|Series { starts, ends }| [starts, ends])
                    .for_each(|times| times.sort_unstable());
            } else {
                all.par_iter_mut()
                    .flat_map(|Series { starts, ends }| [starts, ends])
                    .for_each(|times| times.par_sort_unstable());
            }
            // With no period given, it is as long as the calls make it.
            let first =
                all.iter().filter_map(|series| series.starts.first().copied()).min().unwrap_or(0);
            let last = all
                .iter()
                .filter_map(|series| series.ends.last().copied())
                .chain(question.since.and(Some(question.now)))
                .max();
            let period = question.since.unwrap_or(first)..question.until.or(last).unwrap_or(0);
            for (place, series) in (0..).zip(&all) {
                channels::sweep(series, period.clone(), intervals, |interval, found| {
                    channels.insert((place, interval), found);
                    groups.add_sums((place, interval), Sums::default())
                })?;
            }
            groups.series = all;
        }

        let values = groups.values();
        // Shorter numbers come first, so hours and causes are in their natural order.
        let order = |series: usize| {
            let texts = (0..values[series].len()).map(|place| values[series].texts().get(place));
            Vec::from_iter(texts.map(|text| {
                (if text.iter().all(u8::is_ascii_digit) { text.len() } else { usize::MAX }, text)
            }))
        };
        let (mut sorted, mut ranks) = (Vec::from_iter(0..values.len()), vec![0; values.len()]);
        sorted.sort_by_cached_key(|&series| order(series));
        sorted.into_iter().enumerate().for_each(|(rank, series)| ranks[series] = rank);
        let mut rows =
            Vec::from_iter(groups.sums.into_iter().map(|(group @ (series, interval), sums)| Row {
                time: intervals.map(|intervals| intervals.start_of(interval)),
                series: series as usize,
                sums,
                channels: has_channels.then(|| channels.get(&group).copied().unwrap_or_default()),
            }));
        rows.sort_by_cached_key(|row| (row.time, ranks[row.series]));
        let names = intervals
            .map(|_| "time")
            .into_iter()
            .chain(question.group_by.iter().map(|name| name.trim()));
        let columns =
            names.chain(asked.measures.iter().map(|it| it.name())).map(str::to_owned).collect();
        Ok(Self { columns, measures: asked.measures.into(), values, rows })
    }

    /// The names of the columns: the time, the groups and the measures.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Writes the rows. A measure that has no value is JSON's null.
    pub fn write(&self, out: &mut RowWriter<impl Write + Send>) -> io::Result<()> {
        let (mut time, mut texts) = (Vec::new(), vec![Vec::new(); self.measures.len()]);
        for row in &self.rows {
            time.clear();
            row.time.inspect(|&start| push_rfc3339(&mut time, start));
            for (text, measure) in texts.iter_mut().zip(&self.measures) {
                text.clear();
                measure.write(&row.sums, row.channels, text);
            }
            let values = (0..self.values[row.series].len())
                .map(|place| self.values[row.series].texts().get(place));
            let measures =
                texts.iter().zip(&self.measures).map(|(text, measure)| match &text[..] {
                    [] => Cell { text: b"null", json: true },
                    text => Cell { text, json: !measure.is_text() },
                });
            out.row(
                row.time
                    .map(|_| &time[..])
                    .into_iter()
                    .chain(values)
                    .map(Cell::plain)
                    .chain(measures)
                    .map(Some),
            )?;
        }
        Ok(())
    }
}
