//! Which image of each call is its latest. One thread has it at a time.

mod leases;

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use self::leases::Leases;
use crate::generation::{Closed, Held, Images, Part, sealed};
use crate::index::{self, Index};
use crate::log::{Frame, Kind, Record};
use crate::segment::{Facts, List, Segment};
use crate::{Call, Error, HOUR_MS, Result};

const POSITION_BITS: u32 = 17;
/// The most images that may be added in one turn at the ledger. A generation closes between turns.
const MAX_TURN: usize = 256;
const MAX_IMAGES: usize = (1 << POSITION_BITS) - MAX_TURN;
const MAX_BYTES: usize = 32 << 20;
/// The most names of dimensions that a generation's events may bring.
const MAX_NAMES: usize = 64;

/// Where an image is: its generation, and its position in that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location(pub(crate) u64);

impl Location {
    fn new(generation: u64, position: usize) -> Self {
        Self(generation << POSITION_BITS | position as u64)
    }

    fn generation(self) -> u64 {
        self.0 >> POSITION_BITS
    }

    fn position(self) -> usize {
        (self.0 % (1 << POSITION_BITS)) as usize
    }
}

/// Calls, each with the location of its image, in the order in which we heard of them.
pub type Found<'a> = Vec<(Location, Call<'a>)>;

/// What is known only of the generation that is being added to.
#[derive(Default)]
struct Head {
    supersedes: Vec<u64>,
    names: HashSet<String>,
    bytes: usize,
    /// When its first record arrived.
    opened_ms: Option<i64>,
}

/// The calls of one log.
pub struct Ledger {
    /// Roll-ups, and then every generation with no gap. The last is being added to.
    pub(crate) parts: Vec<Part>,
    /// Those of the generations that have any, in order.
    leases: VecDeque<Leases>,
    head: Head,
    pub(crate) index: Index,
    pub(crate) unwritten: Vec<Frame>,
    /// How many records have been added since the ledger was opened.
    pub(crate) records: u64,
    /// When the last arrived. It never goes back, so generations are in the order of their ages.
    arrived_ms: i64,
    image: Vec<u8>,
}

impl Ledger {
    /// Takes up after some sealed parts, with generation `next`.
    pub(crate) fn new(mut parts: Vec<Part>, next: u64, seed: u64) -> Result<Self> {
        let (earlier, last) = (
            parts.clone(),
            parts.last().and_then(Part::segment).map(Segment::facts).unwrap_or_default(),
        );
        parts.push(Part {
            number: next,
            held: Held::Open(Images::default()),
            dead: Arc::default(),
        });
        let mut ledger = Self {
            parts,
            leases: VecDeque::new(),
            head: Head::default(),
            index: Index::new(seed),
            unwritten: Vec::new(),
            records: 0,
            arrived_ms: last.arrived_ms,
            image: Vec::new(),
        };

        for (&Part { number, .. }, segment) in sealed(&earlier) {
            segment.list(List::Supersedes)?.iter().for_each(|&old| ledger.kill(Location(old)));
            if number >= last.live_from {
                let leases = segment.list(List::Leases)?.as_chunks().0;
                leases.iter().for_each(|&[ends, position]| {
                    ledger.lease(Location::new(number, position as usize), ends as i64)
                });
            }
        }
        Ok(ledger)
    }

    /// Indexes the sealed calls that events may still come for.
    pub(crate) fn index_sealed(&mut self, horizon: i64) -> Result<()> {
        let oldest = self.oldest_wanted(horizon).generation();
        let parts = sealed(&self.parts).filter(|(part, _)| part.number >= oldest);
        self.index.reserve(
            parts.clone().map(|(_, segment)| crate::columns::Columns::rows(segment)).sum(),
        );
        for (part, segment) in parts {
            // A mapping of its own lets go of these pages again.
            for (position, &hash) in
                Segment::open(&segment.path)?.list(List::Hashes)?.iter().enumerate()
            {
                if hash != 0 && !part.dead.has(position) {
                    self.index.put(hash, None, Location::new(part.number, position));
                }
            }
        }
        Ok(())
    }

    /// The first image that arrived after `horizon`, or may be of a live call.
    pub fn oldest_wanted(&self, horizon: i64) -> Location {
        let is_old = |part: &Part| {
            part.segment()
                .map(Segment::facts)
                .is_some_and(|it| it.is_rollup || it.arrived_ms < horizon)
        };
        let recent =
            self.parts[self.parts.partition_point(is_old).min(self.parts.len() - 1)].number;
        Location::new(recent.min(self.live_from()), 0)
    }

    /// Forgets some of the ids that arrived before `horizon`.
    pub(crate) fn sweep(&mut self, horizon: i64) {
        self.index.sweep(self.oldest_wanted(horizon), self.end());
    }

    /// Where the next image will be.
    #[inline]
    pub fn end(&self) -> Location {
        match self.parts.last() {
            Some(Part { number, held: Held::Open(images), .. }) => {
                Location::new(*number, images.len())
            }
            _ => unreachable!("the last generation is open"),
        }
    }

    /// The serial of the next new call.
    pub fn next_serial(&self) -> u64 {
        self.end().0
    }

    #[inline]
    fn place(&self, generation: u64) -> Option<usize> {
        let place = (self.parts.len() - 1)
            .checked_sub(self.end().generation().checked_sub(generation)? as usize)?;
        let part = &self.parts[place];
        (part.number == generation && !part.is_rollup()).then_some(place)
    }

    /// The image at a location, unless it has been rolled up.
    #[inline]
    pub(crate) fn image(&self, location: Location) -> Result<Option<&[u8]>> {
        self.place(location.generation())
            .map(|place| self.parts[place].image(location.position()))
            .transpose()
    }

    /// Offers `visit` the images that stand in the next so many `places` from `from` on, and says
    /// where to go on from.
    pub fn read_on(
        &self,
        from: Location,
        places: usize,
        mut visit: impl FnMut(Location, &[u8]),
    ) -> Result<Location> {
        let (mut at, end) = (from, self.end());
        while at < end {
            let part = self.place(at.generation()).map(|place| &self.parts[place]);
            let (length, hashes) = match part.map(|part| &part.held) {
                Some(Held::Open(images)) => (images.len(), &[][..]),
                Some(Held::Sealed(segment)) => {
                    segment.list(List::Hashes).map(|it| (it.len(), it))?
                }
                None => (0, &[][..]),
            };
            let Some(part) = part.filter(|_| at.position() < length) else {
                at = Location::new(at.generation() + 1, 0);
                continue;
            };
            let positions = at.position()..length.min(at.position() + places);
            for position in
                positions.clone().filter(|&it| !part.dead.has(it) && hashes.get(it) != Some(&0))
            {
                visit(Location::new(part.number, position), part.image(position)?);
            }
            return Ok(Location::new(part.number, positions.end));
        }
        Ok(end)
    }

    /// The calls with an id that are live or changed after `horizon`: those of any account, and all of
    /// `account`'s. They borrow `copies`.
    pub fn find<'a>(
        &self,
        account: &str,
        id: &str,
        horizon: i64,
        copies: &'a mut Vec<u8>,
    ) -> Result<Found<'a>> {
        let (seed, end, mut places) = (self.index.seed, self.end(), SmallVec::<[_; 4]>::new());
        let scoped = self.index.has_scoped.then(|| index::hash(seed, Some(account), id));
        copies.clear();
        for location in [index::hash(seed, None, id)]
            .into_iter()
            .chain(scoped)
            .flat_map(|hash| self.index.find(hash, end))
        {
            let start = copies.len();
            copies.extend_from_slice(self.image(location)?.unwrap_or_default());
            places.push((location, start..copies.len()));
        }
        let mut found = Found::with_capacity(places.len());
        for (location, range) in places {
            if let Some(call) = Call::read(&copies[range])
                && call.id == id
                && (call.is_live() || call.changed_at(i64::MAX) >= horizon)
            {
                found.push((location, call));
            }
        }
        found.sort_by_key(|(_, call)| call.serial);
        Ok(found)
    }

    /// Notes the names of an event's own fields, each of which costs a column, unless there are too many.
    pub fn admit(&mut self, extras: &[(&str, &str)]) -> Result<()> {
        for &(name, _) in extras {
            if self.head.names.contains(name) {
                continue;
            } else if self.head.names.len() == MAX_NAMES {
                return Err(Error::Refused(format!(
                    "events have more fields of their own than the limit of {MAX_NAMES}"
                )));
            }
            self.head.names.insert(name.into());
        }
        Ok(())
    }

    /// Adds a call's new image, in place of its `old` one.
    pub fn put(&mut self, now: i64, old: Option<Location>, call: &Call) {
        let mut image = std::mem::take(&mut self.image);
        image.clear();
        call.write_to(&mut image);
        self.add(old, call, &image, true);
        self.log(&Record { time: now, kind: Kind::Call(old.map(|old| old.0)), bytes: &image });
        self.image = image;
    }

    /// Adds a note to the log, which is given back when the log is replayed.
    pub fn note(&mut self, now: i64, note: &impl serde::Serialize) {
        let mut bytes = Vec::new();
        crate::encode(note, &mut bytes);
        self.log(&Record { time: now, kind: Kind::Note, bytes: &bytes });
    }

    #[inline]
    fn log(&mut self, record: &Record) {
        let generation = self.end().generation();
        if self.unwritten.last().is_none_or(|frame| frame.generation != generation) {
            self.unwritten.push(Frame::new(generation));
        }
        self.unwritten.last_mut().into_iter().for_each(|frame| frame.push(record));
        self.records += 1;
        self.count(record);
    }

    #[inline]
    pub(crate) fn count(&mut self, record: &Record) {
        self.head.bytes += record.bytes.len();
        self.head.opened_ms.get_or_insert(record.time);
        self.arrived_ms = self.arrived_ms.max(record.time);
    }

    #[inline]
    pub(crate) fn add(
        &mut self,
        old: Option<Location>,
        call: &Call,
        image: &[u8],
        is_indexed: bool,
    ) {
        let new = self.end();
        assert!(new.position() + 1 < 1 << POSITION_BITS, "a turn at the ledger was too long");
        if let Some(Part { held: Held::Open(images), .. }) = self.parts.last_mut() {
            images.push(image);
        }
        if let Some(old) = old {
            self.kill(old);
            self.head.supersedes.extend((old.generation() != new.generation()).then_some(old.0));
        }
        if call.is_live() {
            self.lease(new, call.lease_ends());
        }
        if is_indexed {
            self.index.put(index::hash_of(self.index.seed, call), old, new);
        }
    }

    /// Stops finding a call by its id. It still counts, and its lease still runs out.
    pub fn forget(&mut self, location: Location, call: &Call) {
        self.index.remove(index::hash_of(self.index.seed, call), location);
    }

    #[inline]
    fn kill(&mut self, location: Location) {
        if let Some(place) = self.place(location.generation()) {
            let Part { held, dead, .. } = &mut self.parts[place];
            Arc::make_mut(dead).add(location.position(), held);
        }
    }

    pub(crate) fn has_open_records(&self) -> bool {
        self.head.opened_ms.is_some()
    }

    /// Whether the generation that is being added to is full, and whether it is old.
    #[inline]
    pub(crate) fn is_full_or_old(&self, now: i64) -> (bool, bool) {
        let is_full = self.end().position() >= MAX_IMAGES || self.head.bytes >= MAX_BYTES;
        (is_full, self.head.opened_ms.is_some_and(|first| now.abs_diff(first) > HOUR_MS as u64))
    }

    /// Starts the next generation, and gives the last, with the bytes in its log.
    pub(crate) fn close(&mut self) -> (Closed, usize) {
        let (head, live_from) = (std::mem::take(&mut self.head), self.live_from());
        let Some(Part { number, held: Held::Open(images), dead }) = self.parts.last().cloned()
        else {
            unreachable!("the last generation is open")
        };
        self.parts.push(Part {
            number: number + 1,
            held: Held::Open(Images::default()),
            dead: Arc::default(),
        });
        let facts = Facts { arrived_ms: self.arrived_ms, is_rollup: false, live_from };
        (Closed { number, images, dead, supersedes: head.supersedes, facts }, head.bytes)
    }

    /// Puts a generation's segment in the place of its images, which are given back to be dropped.
    pub(crate) fn install(&mut self, closed: &Closed, segment: Segment) -> Option<Part> {
        self.drop_dead_leases(closed.number);
        let place = self.place(closed.number)?;
        let dead = Arc::new(self.parts[place].dead.since(&closed.dead));
        Some(std::mem::replace(
            &mut self.parts[place],
            Part { dead, ..Part::sealed(closed.number, segment) },
        ))
    }
}
