//! Adds the rows of parts into groups.
//!
//! Within a part a group is a small number, made from its rows' codes, and each sum is one pass over
//! one column. Only then is each group's text looked up, once.

use foldhash::HashMap;

use super::fields::View;
use super::{Asked, Source};
use crate::columns::{Int, Ints, SUMS, TextList};
use crate::{Error, Result};

/// The most rows that an answer may have.
const MAX_GROUPS: usize = 1_000_000;
/// The most numbers that a part's groups may be spread over.
const MAX_NUMBERS: u64 = 1 << 15;

/// Runs of rows in one interval that are this long, on average, are each added by themselves.
const LONG_RUN: usize = 256;

pub(super) type Sums = [i64; SUMS];

/// The groups with the same values, one for each interval of time.
#[derive(Default)]
pub(super) struct Series {
    /// When each of its calls took a channel, and when each gave it up.
    pub(super) starts: Vec<i64>,
    pub(super) ends: Vec<i64>,
}

#[derive(Default)]
pub(super) struct Groups {
    /// The place of each series, by its values, each of which follows its length.
    pub(super) places: HashMap<Vec<u8>, u32>,
    pub(super) series: Vec<Series>,
    /// By the place of the series, and the number of the interval.
    pub(super) sums: HashMap<(u32, i64), Sums>,
    /// Some calls are only in roll-ups, which say nothing of channels.
    pub(super) has_rollups: bool,
}

/// Each row's group in its part, of which there are up to `count`.
struct Numbered {
    numbers: Vec<u32>,
    count: usize,
}

impl Numbered {
    /// Tells apart the rows that differ in one more column.
    fn divide(&mut self, ints: Ints, rows: &[u32]) {
        let width = ints.spread().saturating_add(1);
        if width == 1 {
        } else if width.saturating_mul(self.count as u64) <= MAX_NUMBERS.min(4 * rows.len() as u64)
        {
            ints.each(rows, &mut self.numbers, |number, value| {
                *number = *number * width as u32 + (value - ints.least) as u32
            });
            self.count *= width as usize;
        } else {
            let mut known = HashMap::default();
            ints.each(rows, &mut self.numbers, |number, value| {
                let next = known.len() as u32;
                *number = *known.entry((*number, value)).or_insert(next);
            });
            self.count = known.len();
        }
    }

    fn divide_by_values(&mut self, values: &[i64]) {
        self.divide(Ints::of(values), &Vec::from_iter(0..values.len() as u32));
    }

    /// For each number that some row has, the place of one such row, in the order of those places.
    fn examples(&self) -> Vec<(usize, usize)> {
        let mut places = vec![u32::MAX; self.count];
        let numbers = if self.count == 1 {
            &self.numbers[..self.numbers.len().min(1)]
        } else {
            &self.numbers
        };
        numbers.iter().zip(0..).for_each(|(&number, place)| places[number as usize] = place);
        let mut examples: Vec<_> = places
            .into_iter()
            .enumerate()
            .filter(|&(_, place)| place != u32::MAX)
            .map(|(number, place)| (number, place as usize))
            .collect();
        examples.sort_unstable_by_key(|&(_, place)| place);
        examples
    }
}

impl Groups {
    pub(super) fn add(&mut self, asked: &Asked, source: &Source) -> Result<()> {
        let mut rows = asked.select(source)?;
        if rows.is_empty() {
            return Ok(());
        }
        let views = asked
            .grouped
            .iter()
            .map(|field| field.view(asked, source))
            .collect::<Result<Vec<_>>>()?;
        self.has_rollups |= source.part.is_rollup();
        if asked.wants_channels() && !self.has_rollups {
            self.add_channels(asked, source, &views, &rows)?;
        }
        asked.started(source, &mut rows)?;
        let Some(series) = asked.intervals() else {
            return self.add_rows(asked, source, &views, &rows, &[0]);
        };
        let starts = source.columns.ints(Int::Start)?;
        let [first, last] = [starts.least, starts.greatest].map(|start| series.around(start).0);
        if first == last {
            return self.add_rows(asked, source, &views, &rows, &[first]);
        }
        let mut intervals = starts.gather(&rows);
        series.replace(&mut intervals, |number| number);
        let (runs, mut rest) = (intervals.chunk_by(i64::eq), &rows[..]);
        if runs.clone().nth(rows.len() / LONG_RUN).is_some() {
            return self.add_rows(asked, source, &views, &rows, &intervals);
        }
        runs.into_iter().try_for_each(|run| {
            self.add_rows(
                asked,
                source,
                &views,
                rest.split_off(..run.len()).unwrap_or_default(),
                &run[..1],
            )
        })
    }

    /// `intervals` has each row's, or else the one of them all.
    fn add_rows(
        &mut self,
        asked: &Asked,
        source: &Source,
        views: &[View],
        rows: &[u32],
        intervals: &[i64],
    ) -> Result<()> {
        let mut numbered = number(views, rows);
        if intervals.len() > 1 {
            numbered.divide_by_values(intervals);
        }
        let examples = numbered.examples();
        let mut totals = vec![Sums::default(); examples.len()];
        for column in asked.sums().filter(|&column| source.columns.bounds(column) != (0, 0)) {
            let (ints, mut sums) = (source.columns.ints(column)?, vec![0_i64; numbered.count]);
            let largest = ints.least.unsigned_abs().max(ints.greatest.unsigned_abs());
            match &mut sums[..] {
                sums if largest.saturating_mul(rows.len() as u64) > i64::MAX as u64 => {
                    for (&number, value) in numbered.numbers.iter().zip(ints.gather(rows)) {
                        let sum = &mut sums[number as usize];
                        *sum = sum.checked_add(value).ok_or_else(too_large)?;
                    }
                }
                [sum] => *sum = ints.sum(rows),
                sums => add_each(ints, rows, &numbered.numbers, sums),
            }
            totals
                .iter_mut()
                .zip(&examples)
                .for_each(|(totals, &(number, _))| totals[column as usize] = sums[number]);
        }
        let places = self.places_of(views, rows, &examples)?;
        for ((place, totals), (_, example)) in places.into_iter().zip(totals).zip(examples) {
            self.add_sums((place, intervals[example.min(intervals.len() - 1)]), totals)?;
        }
        Ok(())
    }

    fn add_channels(
        &mut self,
        asked: &Asked,
        source: &Source,
        views: &[View],
        rows: &[u32],
    ) -> Result<()> {
        let (numbered, period, now) = (number(views, rows), asked.period(), asked.question.now);
        let [starts, ends] = [Int::Start, Int::End]
            .map(|column| source.columns.ints(column).map(|ints| ints.gather(rows)));
        let (starts, mut ends) = (starts?, ends?);
        source.columns.ints(Int::Live)?.each(
            rows,
            ends.iter_mut().zip(&starts),
            |(end, &start), is_live| {
                *end = if is_live > 0 { (*end).min(now.max(start) + 1) } else { *end };
            },
        );
        let (examples, mut places) = (numbered.examples(), vec![0; numbered.count]);
        examples
            .iter()
            .zip(self.places_of(views, rows, &examples)?)
            .for_each(|(&(number, _), place)| places[number] = place);
        for ((number, start), end) in numbered.numbers.into_iter().zip(starts).zip(ends) {
            if start < end && start < period.end && end > period.start {
                let series = &mut self.series[places[number as usize] as usize];
                series.starts.push(start);
                series.ends.push(end);
            }
        }
        Ok(())
    }

    /// The place of the series of each example.
    fn places_of(
        &mut self,
        views: &[View],
        rows: &[u32],
        examples: &[(usize, usize)],
    ) -> Result<Vec<u32>> {
        let rows = Vec::from_iter(examples.iter().map(|&(_, place)| rows[place]));
        let values = Vec::from_iter(views.iter().map(|view| view.gather(&rows)));
        let (mut key, mut scratch) = (Vec::new(), Vec::new());
        let place = |example: usize| {
            key.clear();
            for (view, values) in views.iter().zip(&values) {
                let text = view.text(values[example], &mut scratch)?;
                key.extend((text.len() as u32).to_le_bytes());
                key.extend_from_slice(text);
            }
            self.place_of(&key)
        };
        (0..rows.len()).map(place).collect()
    }

    pub(super) fn place_of(&mut self, key: &[u8]) -> Result<u32> {
        if let Some(&place) = self.places.get(key) {
            return Ok(place);
        }
        check_count(self.series.len())?;
        self.places.insert(key.into(), self.series.len() as u32);
        self.series.push(Series::default());
        Ok(self.series.len() as u32 - 1)
    }

    pub(super) fn add_sums(&mut self, group: (u32, i64), more: Sums) -> Result<()> {
        for (sum, more) in self.sums.entry(group).or_default().iter_mut().zip(more) {
            *sum = sum.checked_add(more).ok_or_else(too_large)?;
        }
        check_count(self.sums.len() - 1)
    }

    pub(super) fn merged(mut self, mut other: Self) -> Result<Self> {
        let mut places = vec![0; other.series.len()];
        for (key, theirs) in other.places {
            let (place, series) = (self.place_of(&key)?, &mut other.series[theirs as usize]);
            self.series[place as usize].starts.append(&mut series.starts);
            self.series[place as usize].ends.append(&mut series.ends);
            places[theirs as usize] = place;
        }
        other.sums.into_iter().try_for_each(|((theirs, interval), sums)| {
            self.add_sums((places[theirs as usize], interval), sums)
        })?;
        Ok(Self { has_rollups: self.has_rollups || other.has_rollups, ..self })
    }

    /// The values of each series, by its place.
    pub(super) fn values(&self) -> Vec<TextList> {
        let mut all = vec![TextList::default(); self.series.len()];
        for (key, &place) in &self.places {
            let mut rest = &key[..];
            while let Some((length, after)) = rest.split_first_chunk() {
                let value;
                (value, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
                all[place as usize].push(value);
            }
        }
        all
    }
}

#[inline(never)]
fn add_each(ints: Ints, rows: &[u32], numbers: &[u32], sums: &mut [i64]) {
    ints.each(rows, numbers, |&number, value| sums[number as usize] += value);
}

fn number(views: &[View], rows: &[u32]) -> Numbered {
    let mut numbered = Numbered { numbers: vec![0; rows.len()], count: 1 };
    for view in views {
        match view.stored() {
            Some(ints) => numbered.divide(ints, rows),
            None => numbered.divide_by_values(&view.gather(rows)),
        }
    }
    numbered
}

fn check_count(groups: usize) -> Result<()> {
    let refusal = || {
        Error::Refused(format!(
            "the answer has more rows than the limit of {MAX_GROUPS}; narrow the filter, the groups or the period"
        ))
    };
    if groups < MAX_GROUPS { Ok(()) } else { Err(refusal()) }
}

fn too_large() -> Error {
    Error::Refused("a sum is too large to be exact".into())
}
