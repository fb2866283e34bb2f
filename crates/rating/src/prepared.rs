//! A deck's tariffs as of one time, laid out so that a look-up waits for memory only three times.
//!
//! A decision asks every carrier's deck, and those waits can overlap: see [`Probe`]. All of this is
//! derived from the store's own look-up, which answers for any other time.

use std::collections::HashMap;
use std::ops::Range;

use numdip_store::{Match, Number, Result, prefetch_value};

use crate::{Deck, Jurisdiction, Scratch, Tariff};

const ENTRIES_A_BUCKET: u64 = 2;

pub(crate) struct Prepared {
    /// The times for which it holds.
    pub(crate) times: Range<i64>,
    /// The first point of each stretch of numbers, and the place of its tariffs. The first is 0.
    entries: Vec<(u64, u32)>,
    /// For each equal share of the points from `least` on, the entry in which it begins.
    buckets: Vec<u32>,
    least: u64,
    shift: u32,
    /// For each stretch, one with no jurisdiction and then, if the deck tells them apart, one for each.
    tariffs: Vec<Option<Tariff>>,
    has_jurisdictions: bool,
}

impl Prepared {
    /// There is none unless the deck is one table of prefixes.
    pub(crate) fn of(deck: &Deck, time: i64, has_jurisdictions: bool) -> Result<Option<Self>> {
        use Jurisdiction::{Indeterminate, Inter, Intra};
        let kinds = &[None, Some(Inter), Some(Intra), Some(Indeterminate)]
            [..if has_jurisdictions { 4 } else { 1 }];
        let (mut entries, mut tariffs, mut places, mut scratch) =
            (Vec::<(u64, u32)>::new(), Vec::new(), HashMap::new(), Scratch::default());
        let times = deck.lookup().each_stretch(time, |point, hit| {
            let mut found = [None; 4];
            for (tariff, &kind) in found.iter_mut().zip(kinds) {
                *tariff = hit.map_or(Ok(None), |hit| deck.tariff_of(hit, kind, &mut scratch))?;
            }
            let place = *places.entry(found).or_insert_with(|| {
                tariffs.extend(&found[..kinds.len()]);
                (tariffs.len() - kinds.len()) as u32
            });
            entries.extend(
                entries.last().is_none_or(|last| last.1 != place).then_some((point, place)),
            );
            Ok(())
        })?;
        let Some(times) = times else { return Ok(None) };
        entries.shrink_to_fit();
        let least = entries.get(1).map_or(0, |second| second.0);
        let spread = entries[entries.len() - 1].0 - least;
        let shift = (spread / (entries.len() as u64).div_ceil(ENTRIES_A_BUCKET)).max(1).ilog2() + 1;
        let begins_in = |bucket: u64| {
            entries.partition_point(|entry| entry.0 <= least + (bucket << shift)) as u32 - 1
        };
        let buckets = (0..(spread >> shift) + 2).map(begins_in).collect();
        Ok(Some(Self { times, entries, buckets, least, shift, tariffs, has_jurisdictions }))
    }

    #[inline]
    pub(crate) fn probe(&self, number: Number, jurisdiction: Option<Jurisdiction>) -> Probe<'_> {
        let point = Match::Prefix.point(number.digits());
        let bucket =
            ((point.saturating_sub(self.least) >> self.shift) as usize).min(self.buckets.len() - 2);
        prefetch_value(&self.buckets[bucket]);
        let kind = jurisdiction.filter(|_| self.has_jurisdictions).map_or(0, |it| it as usize + 1);
        Probe { prepared: self, point, kind, found: bucket..bucket, step: 0 }
    }
}

/// A look-up in a deck, under way. Each [`advance`](Self::advance) uses the memory that the last one
/// asked for, so advancing many in turn makes their waits overlap.
pub struct Probe<'a> {
    prepared: &'a Prepared,
    point: u64,
    kind: usize,
    /// A bucket, then its entries, and then a tariff.
    found: Range<usize>,
    step: u8,
}

impl Probe<'_> {
    /// How often it is worth advancing.
    pub const STEPS: u8 = 2;

    /// Takes the next step.
    #[inline]
    pub fn advance(&mut self) {
        let (Prepared { entries, buckets, tariffs, least, .. }, at) =
            (self.prepared, self.found.start);
        match self.step {
            0 => {
                self.found = if self.point < *least {
                    0..1
                } else {
                    buckets[at] as usize..buckets[at + 1] as usize + 1
                };
                prefetch_value(&entries[self.found.start]);
                prefetch_value(&entries[self.found.end - 1]);
            }
            1 => {
                let after =
                    at + entries[self.found.clone()].partition_point(|entry| entry.0 <= self.point);
                self.found.start = entries[after - 1].1 as usize + self.kind;
                prefetch_value(&tariffs[self.found.start]);
            }
            _ => return,
        }
        self.step += 1;
    }

    /// The tariff, after any steps that are left.
    #[inline]
    pub fn finish(mut self) -> Option<Tariff> {
        (self.step..Self::STEPS).for_each(|_| self.advance());
        self.prepared.tariffs[self.found.start]
    }
}
