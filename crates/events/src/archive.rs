//! A folder of numbered files: logs, segments, and roll-ups that each replace all segments up to
//! their own number.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use numdip_durable::Disk;

use crate::generation::Part;
use crate::segment::Segment;
use crate::{DAY_MS, Error, HOUR_MS, Result, rollup};

pub(crate) const LOG: &str = "log";
pub(crate) const SEGMENT: &str = "calls";
pub(crate) const ROLLUP: &str = "rollup";
/// The most segments that one roll-up replaces, which bounds its memory.
const SEGMENTS_AT_ONCE: usize = 32;

/// How long things are kept. Each counts from arrival.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// For how long a repeated or late event still finds its call.
    pub horizon_ms: i64,
    /// Calls.
    pub raw_ms: i64,
    /// Their sums by hour, account, carrier and destination.
    pub rollups_ms: i64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { horizon_ms: 5 * HOUR_MS, raw_ms: 35 * DAY_MS, rollups_ms: 400 * DAY_MS }
    }
}

pub(crate) fn path_of(folder: &Path, number: u64, kind: &str) -> PathBuf {
    folder.join(format!("{number:010}.{kind}"))
}

/// The numbers of a folder's files, in order.
#[derive(Default)]
pub(crate) struct Files {
    pub(crate) rollups: Vec<u64>,
    pub(crate) segments: Vec<u64>,
    pub(crate) logs: Vec<u64>,
    /// Segments that a roll-up has replaced, which a crash left behind.
    replaced: Vec<u64>,
}

impl Files {
    pub(crate) fn of(folder: &Path) -> Result<Self> {
        let mut files = Self::default();
        let entries = match std::fs::read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(files),
            other => other?,
        };
        for entry in entries {
            let name = entry?.file_name();
            let parts = name.to_str().and_then(|name| name.split_once('.'));
            match parts.and_then(|(number, kind)| Some((number.parse().ok()?, kind))) {
                Some((number, ROLLUP)) => files.rollups.push(number),
                Some((number, SEGMENT)) => files.segments.push(number),
                Some((number, LOG)) => files.logs.push(number),
                _ => {}
            }
        }
        [&mut files.rollups, &mut files.segments, &mut files.logs]
            .into_iter()
            .for_each(|numbers| numbers.sort());
        files.replaced = files
            .segments
            .extract_if(.., |number| Some(&*number) <= files.rollups.last())
            .collect();
        Ok(files)
    }

    /// The number after all that there are.
    pub(crate) fn next(&self) -> u64 {
        [&self.rollups, &self.segments, &self.logs]
            .into_iter()
            .flatten()
            .max()
            .map_or(0, |last| last + 1)
    }

    /// Opens the roll-ups, and the segments before `end`. Those among `known` are shared.
    pub(crate) fn open(&self, folder: &Path, end: u64, known: &[Part]) -> Result<Vec<Part>> {
        let segments =
            self.segments.iter().filter(|&&number| number < end).map(|&number| (number, SEGMENT));
        let open = |(number, kind)| {
            let path = path_of(folder, number, kind);
            let same = known
                .binary_search_by_key(&number, |part| part.number)
                .ok()
                .map(|place| &known[place]);
            let same =
                same.filter(|part| part.segment().is_some_and(|segment| segment.path == path));
            same.cloned().map_or_else(|| Ok(Part::sealed(number, Segment::open(&path)?)), Ok)
        };
        self.rollups.iter().map(|&number| (number, ROLLUP)).chain(segments).map(open).collect()
    }

    /// Removes what a crash left behind. The caller holds the folder's lock.
    pub(crate) fn tidy(&self, folder: &Path, disk: &Arc<dyn Disk>) -> Result<()> {
        self.replaced.iter().try_for_each(|&number| {
            numdip_durable::remove(disk, &path_of(folder, number, SEGMENT))
        })?;
        Ok(numdip_durable::clear_temporaries(disk, folder)?)
    }
}

/// Reads a folder that a writer may be tidying, and so tries again if a file has gone.
pub(crate) fn steadily<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    const TRIES: usize = 5;
    let is_race = |error: &Error| {
        matches!(error, Error::Damaged(_))
            || matches!(error, Error::Io(it) if it.kind() == ErrorKind::NotFound)
    };
    (1..TRIES)
        .find_map(|_| Some(read()).filter(|result| !result.as_ref().is_err_and(is_race)))
        .unwrap_or_else(read)
}

/// What has outlived its time: some of the first parts of a folder, and what takes their place.
pub(crate) struct Aged {
    pub(crate) range: std::ops::Range<usize>,
    pub(crate) rollup: Option<Part>,
}

/// Removes the oldest roll-up, or rolls up the oldest segments, if it is time to.
pub(crate) fn age(
    folder: &Path,
    disk: &Arc<dyn Disk>,
    parts: &[Part],
    retention: Retention,
    now: i64,
) -> Result<Option<Aged>> {
    let facts = |part: &Part| part.segment().map(Segment::facts);
    let is_older =
        |part: &Part, age_ms: i64| facts(part).is_some_and(|facts| now - facts.arrived_ms > age_ms);
    let first = parts.partition_point(Part::is_rollup);
    let raw = &parts[first..];
    let aged = if first > 0 && is_older(&parts[0], retention.rollups_ms) {
        Aged { range: 0..1, rollup: None }
    // Waiting a little lets one roll-up replace many segments.
    } else if raw
        .first()
        .is_some_and(|oldest| is_older(oldest, retention.raw_ms + retention.raw_ms / 35))
    {
        let old = &raw[..raw
            .iter()
            .take(SEGMENTS_AT_ONCE)
            .take_while(|part| is_older(part, retention.raw_ms))
            .count()];
        let number = old[old.len() - 1].number;
        let rollup = rollup::write(disk, &path_of(folder, number, ROLLUP), old)?;
        Aged { range: first..first + old.len(), rollup: Some(Part::sealed(number, rollup)) }
    } else {
        return Ok(None);
    };
    parts[aged.range.clone()]
        .iter()
        .filter_map(Part::segment)
        .try_for_each(|it| numdip_durable::remove(disk, &it.path))?;
    numdip_durable::sync_folder(disk, folder)?;
    Ok(Some(aged))
}
