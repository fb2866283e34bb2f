//! Finished calls from files. They have a folder of their own, so importing never waits for a server.
//!
//! A record is known by a fingerprint of its fields, and of how many identical records came before
//! it in its file. So a file that has grown, or been copied or compressed, adds only what is new,
//! and an import that was cut short is finished by running it again.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::{HashMap, HashSet};
use numdip_durable::{Disk, Lock};

use crate::archive::{self, Files, SEGMENT, path_of};
use crate::builder::Builder;
use crate::columns::{Columns, Int, TextList};
use crate::generation::Part;
use crate::journal::FOLDER;
use crate::segment::{Facts, List, Segment};
use crate::{Call, HOUR_MS, Result, Retention};

const SEGMENT_ROWS: usize = 1 << 16;
const SEGMENT_CELLS: usize = 1 << 22;
const SEGMENT_BYTES: usize = 64 << 20;
/// How far a record's start moves, at most, if its file is read again in another zone.
const ZONES_MS: i64 = 26 * HOUR_MS;
/// A folder's time of change may be this coarse.
const TICK: Duration = Duration::from_millis(50);

/// The imported segments, as they were last seen.
#[derive(Clone)]
pub(crate) struct Imported {
    folder: PathBuf,
    parts: Arc<[Part]>,
    /// When the folder had last changed, if that was long enough before it was listed.
    changed: Option<SystemTime>,
}

impl Imported {
    pub(crate) fn new(store: &Path) -> Self {
        Self { folder: store.join(FOLDER).join("imported"), parts: Arc::default(), changed: None }
    }

    pub(crate) fn refreshed(&mut self) -> Result<&[Part]> {
        let Ok(changed) = self.folder.metadata().and_then(|it| it.modified()) else {
            return Ok(&[]);
        };
        if self.changed != Some(changed) {
            self.changed = Some(changed).filter(|it| it.elapsed().is_ok_and(|age| age > TICK));
            let opened = archive::steadily(|| {
                Files::of(&self.folder)?.open(&self.folder, u64::MAX, &self.parts)
            });
            self.parts = opened.inspect_err(|_| self.changed = None)?.into();
        }
        Ok(&self.parts)
    }

    /// Applies the retention, unless an import is running.
    pub(crate) fn age(
        mut self,
        disk: &Arc<dyn Disk>,
        retention: Retention,
        now: i64,
    ) -> Result<()> {
        if self.refreshed()?.is_empty() {
            return Ok(());
        }
        Lock::try_take(&self.folder)?.map_or(Ok(()), |_lock| self.age_locked(disk, retention, now))
    }

    fn age_locked(&mut self, disk: &Arc<dyn Disk>, retention: Retention, now: i64) -> Result<()> {
        while archive::age(&self.folder.clone(), disk, self.refreshed()?, retention, now)?.is_some()
        {
            self.changed = None;
        }
        Ok(())
    }
}

/// What a record is known by.
#[derive(Clone, Copy)]
pub struct Mark {
    /// The fingerprint of its fields.
    pub print: u64,
    /// Its start with the day first and with the month first, since it may have been read either way.
    pub starts: [i64; 2],
}

/// Adds finished calls to a store.
pub struct Importer {
    folder: PathBuf,
    disk: Arc<dyn Disk>,
    now: i64,
    next: u64,
    /// The stored parts whose fingerprints no call has needed yet, and the times that they cover.
    unread: Vec<((i64, i64), Part)>,
    /// Times for which there are none, around each of the last call's starts.
    covered: [(i64, i64); 2],
    known: HashSet<u64>,
    /// How often this file has had each record.
    in_file: HashMap<u64, u32>,
    columns: Builder,
    images: TextList,
    prints: Vec<u64>,
    _lock: Lock,
}

impl Importer {
    /// Waits for any other import, and applies the retention.
    pub fn new(store: &Path, disk: Arc<dyn Disk>, retention: Retention, now: i64) -> Result<Self> {
        let mut imported = Imported::new(store);
        numdip_durable::private_folder(&disk, &imported.folder)?;
        let lock = Lock::wait(&imported.folder)?;
        Files::of(&imported.folder)?.tidy(&imported.folder, &disk)?;
        imported.age_locked(&disk, retention, now)?;
        let covering = |part: &Part| {
            part.segment()
                .map(|it| it.bounds(Int::Start))
                .map(|(first, last)| ((first - ZONES_MS, last + HOUR_MS + ZONES_MS), part.clone()))
        };
        Ok(Self {
            unread: imported.parts.iter().filter_map(covering).collect(),
            next: Files::of(&imported.folder)?.next(),
            folder: imported.folder,
            covered: [(0, -1); 2],
            known: HashSet::default(),
            in_file: HashMap::default(),
            columns: Builder::default(),
            images: TextList::default(),
            prints: Vec::new(),
            _lock: lock,
            disk,
            now,
        })
    }

    /// The folder, which is private.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts on another file.
    pub fn next_file(&mut self) {
        self.in_file.clear();
    }

    /// Adds a call unless its record is known, and says whether it did.
    pub fn push(&mut self, image: &[u8], Mark { print, starts }: Mark) -> Result<bool> {
        let call = Call::read(image).expect("the image is one that a call wrote");
        for (order, start) in starts.into_iter().enumerate() {
            if !(self.covered[order].0..=self.covered[order].1).contains(&start) {
                self.covered[order] = self.read_prints_at(start)?;
            }
        }
        let occurrence = self.in_file.entry(print).and_modify(|count| *count += 1).or_default();
        let print = print.wrapping_add(u64::from(*occurrence).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        if !self.known.insert(print) {
            return Ok(false);
        }
        self.columns.push_call(&call, self.images.len() as u32);
        self.images.push_checked(image);
        self.prints.push(print);
        if self.columns.rows() >= SEGMENT_ROWS
            || self.columns.cells() >= SEGMENT_CELLS
            || self.images.texts().bytes.len() >= SEGMENT_BYTES
        {
            self.publish()?;
        }
        Ok(true)
    }

    /// Reads the fingerprints that a call at `time` needs, and gives the times that need no more.
    fn read_prints_at(&mut self, time: i64) -> Result<(i64, i64)> {
        for (_, part) in
            self.unread.extract_if(.., |((first, last), _)| (*first..=*last).contains(&time))
        {
            self.known
                .extend(part.segment().map_or(Ok(&[][..]), |segment| segment.list(List::Prints))?);
        }
        Ok(self.unread.iter().fold((i64::MIN, i64::MAX), |(from, to), &((first, last), _)| {
            if last < time { (from.max(last + 1), to) } else { (from, to.min(first - 1)) }
        }))
    }

    /// Publishes the calls that wait. Those that are dropped unpublished are not imported.
    pub fn publish(&mut self) -> Result<()> {
        use std::mem::take;
        let (columns, images, prints) =
            (take(&mut self.columns), take(&mut self.images), take(&mut self.prints));
        if !prints.is_empty() {
            let (path, facts) = (
                path_of(&self.folder, self.next, SEGMENT),
                Facts { arrived_ms: self.now, ..Facts::default() },
            );
            Segment::write(
                &self.disk,
                &path,
                facts,
                &columns,
                images.texts(),
                [&[], &[], &[], &prints],
            )?;
            self.next += 1;
        }
        Ok(())
    }
}
