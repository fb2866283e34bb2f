//! The images that one log file holds, before and after they are sealed as a segment.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use numdip_durable::Disk;

use crate::builder::Builder;
use crate::columns::{Columns, Int, TextList, full_mask};
use crate::segment::{Facts, Segment};
use crate::{Call, Result, index};

/// A query shares chunks with the writer, who copies the last one if it is still being read.
const CHUNK_IMAGES: usize = 256;

/// Images in memory. A clone is cheap, and never changes.
#[derive(Clone, Default)]
pub(crate) struct Images {
    chunks: Vec<Arc<TextList>>,
    len: usize,
}

impl Images {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn get(&self, position: usize) -> &[u8] {
        self.chunks[position / CHUNK_IMAGES].texts().get(position % CHUNK_IMAGES)
    }

    #[inline]
    pub(crate) fn push(&mut self, image: &[u8]) {
        if self.len.is_multiple_of(CHUNK_IMAGES) {
            let bytes = self.chunks.last().map_or(0, |last| last.texts().bytes.len());
            self.chunks.push(Arc::new(TextList::with_capacity(CHUNK_IMAGES, bytes + bytes / 16)));
        }
        Arc::make_mut(&mut self.chunks[self.len / CHUNK_IMAGES]).push(image);
        self.len += 1;
    }

    pub(crate) fn call(&self, position: usize) -> Call<'_> {
        Call::read(self.get(position)).expect("an image in memory has been written or read by us")
    }
}

/// The positions whose images later ones have replaced.
#[derive(Clone, Default)]
pub(crate) struct Dead {
    positions: Vec<u64>,
    /// The mask of a segment's other rows, once a query has needed it.
    alive: OnceLock<Vec<u64>>,
}

impl Dead {
    #[inline]
    pub(crate) fn has(&self, position: usize) -> bool {
        self.positions.get(position / 64).is_some_and(|word| word >> (position % 64) & 1 == 1)
    }

    #[inline]
    pub(crate) fn add(&mut self, position: usize, held: &Held) {
        self.positions.resize(self.positions.len().max(position / 64 + 1), 0);
        self.positions[position / 64] |= 1 << (position % 64);
        if let (Some(alive), Held::Sealed(segment)) = (self.alive.get_mut(), held) {
            match segment.ints(Int::Position) {
                Ok(positions) => {
                    let [first, end] = [0, 1]
                        .map(|more| positions.lower_bound(segment.rows(), position as i64 + more));
                    (first..end).for_each(|row| alive[row / 64] &= !(1 << (row % 64)));
                }
                // The next query will meet the damage, and report it.
                Err(_) => self.alive = OnceLock::new(),
            }
        }
    }

    /// Those that were not yet dead `earlier`.
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        let known = earlier.positions.iter().chain(std::iter::repeat(&0));
        let mut positions =
            Vec::from_iter(self.positions.iter().zip(known).map(|(all, known)| all & !known));
        positions
            .truncate(positions.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1));
        Self { positions, alive: OnceLock::new() }
    }

    /// Clears the rows of dead images from a mask.
    pub(crate) fn clear_from(&self, mask: &mut [u64], columns: &dyn Columns) -> Result<()> {
        let (positions, mut row) = (columns.ints(Int::Position)?, 0);
        for dead in crate::columns::rows_in(&self.positions).into_iter().map(i64::from) {
            // Dead rows are often close together.
            if row + 8 < columns.rows() && positions.get(row + 8) < dead {
                row = positions.lower_bound(columns.rows(), dead);
            }
            while row < columns.rows() && positions.get(row) <= dead {
                mask[row / 64] &= !(u64::from(positions.get(row) == dead) << (row % 64));
                row += 1;
            }
        }
        Ok(())
    }

    /// The mask of a segment's rows that stand.
    pub(crate) fn alive(&self, segment: &Segment) -> Result<Vec<u64>> {
        let mut mask = self.alive.get().cloned().unwrap_or_else(|| full_mask(segment.rows()));
        if self.alive.get().is_none() && !self.positions.is_empty() {
            self.clear_from(&mut mask, segment)?;
            let _ = self.alive.set(mask.clone());
        }
        Ok(mask)
    }
}

/// Where a generation's calls are.
#[derive(Clone)]
pub(crate) enum Held {
    Open(Images),
    Sealed(Arc<Segment>),
}

/// A generation's calls, as of one moment.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) number: u64,
    pub(crate) held: Held,
    pub(crate) dead: Arc<Dead>,
}

impl Part {
    pub(crate) fn sealed(number: u64, segment: Segment) -> Self {
        Self { number, held: Held::Sealed(Arc::new(segment)), dead: Arc::default() }
    }

    /// Whether both are one segment, with the same rows dead.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.dead, &other.dead)
    }

    pub(crate) fn segment(&self) -> Option<&Segment> {
        if let Held::Sealed(segment) = &self.held { Some(segment) } else { None }
    }

    pub(crate) fn is_rollup(&self) -> bool {
        self.segment().is_some_and(|segment| segment.facts().is_rollup)
    }

    #[inline]
    pub(crate) fn image(&self, position: usize) -> Result<&[u8]> {
        match &self.held {
            Held::Open(images) => Ok(images.get(position)),
            Held::Sealed(segment) => segment.image(position),
        }
    }
}

/// The parts that are sealed, each with its segment.
pub(crate) fn sealed(parts: &[Part]) -> impl Iterator<Item = (&Part, &Segment)> + Clone {
    parts.iter().filter_map(|part| Some((part, part.segment()?)))
}

/// A generation that takes no more images, as it stood then.
pub(crate) struct Closed {
    pub(crate) number: u64,
    pub(crate) images: Images,
    pub(crate) dead: Arc<Dead>,
    pub(crate) supersedes: Vec<u64>,
    pub(crate) facts: Facts,
}

impl Closed {
    pub(crate) fn seal(&self, disk: &Arc<dyn Disk>, path: &Path, seed: u64) -> Result<Segment> {
        let standing = (0..self.images.len()).filter(|&position| !self.dead.has(position));
        let bytes = standing.clone().map(|position| self.images.get(position).len() + 4).sum();
        let (mut columns, mut images, mut hashes, mut leases) = (
            Builder::with_capacity(standing.clone().count()),
            TextList::with_capacity(self.images.len(), bytes),
            Vec::new(),
            Vec::new(),
        );
        for position in 0..self.images.len() {
            if self.dead.has(position) {
                images.push(&[]);
                hashes.push(0);
                continue;
            }
            let call = self.images.call(position);
            columns.push_call(&call, position as u32);
            images.push_checked(self.images.get(position));
            hashes.push(index::hash_of(seed, &call));
            if call.is_live() {
                leases.extend([call.lease_ends() as u64, position as u64]);
            }
        }
        Segment::write(
            disk,
            path,
            self.facts,
            &columns,
            images.texts(),
            [&hashes, &self.supersedes, &leases, &[]],
        )
    }
}
