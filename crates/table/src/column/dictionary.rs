//! A column's distinct values, gathered for a whole file.
//!
//! One dictionary for the file, and not one for each group, is what makes 30,000 routing numbers
//! cost two bytes a row: a single group holds too few rows to repay them.

use std::hash::BuildHasher;
use std::sync::{PoisonError, RwLock};

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};

use crate::TextsBuf;

/// A look-up verifies the whole dictionary, so it stays small.
const MAX_BYTES: usize = 4 << 20;
/// About what an entry costs beside its text.
const ENTRY_BYTES: usize = 3;
/// A dictionary pays once each value is used this often.
const MIN_USES: u64 = 4;
const SAMPLE: usize = 2048;
const UNKNOWN: u32 = u32::MAX;

pub struct Dictionary {
    file_rows: u64,
    hasher: RandomState,
    entries: RwLock<Entries>,
}

#[derive(Default)]
struct Entries {
    texts: TextsBuf,
    codes: HashTable<u32>,
}

impl Entries {
    #[inline]
    fn code(&self, hash: u64, text: &[u8]) -> Option<u32> {
        self.codes.find(hash, |&code| self.texts.get(code as usize) == text).copied()
    }
}

impl Dictionary {
    pub fn new(file_rows: u64) -> Self {
        Self { file_rows, hasher: RandomState::default(), entries: RwLock::default() }
    }

    /// The code of each text, unless they repeat too little or the dictionary is full.
    pub fn encode(&self, texts: &TextsBuf) -> Option<Vec<u32>> {
        let distinct = estimate_distinct(texts);
        let entry_bytes = texts.bytes().len() / texts.len().max(1) + ENTRY_BYTES;
        if distinct as u64 * MIN_USES > self.file_rows || distinct * entry_bytes > MAX_BYTES {
            return None;
        }
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        let known = |text| entries.code(self.hasher.hash_one(text), text).unwrap_or(UNKNOWN);
        let mut codes: Vec<u32> = texts.iter().map(known).collect();
        drop(entries);
        if codes.contains(&UNKNOWN) {
            let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
            for (code, text) in codes.iter_mut().zip(texts.iter()) {
                if *code == UNKNOWN {
                    *code = self.add(&mut entries, text)?;
                }
            }
        }
        Some(codes)
    }

    fn add(&self, entries: &mut Entries, text: &[u8]) -> Option<u32> {
        let hash = self.hasher.hash_one(text);
        if let Some(code) = entries.code(hash, text) {
            return Some(code);
        }
        let Entries { texts, codes } = entries;
        if texts.bytes().len() + text.len() + texts.len() * ENTRY_BYTES > MAX_BYTES {
            return None;
        }
        let code = texts.len() as u32;
        texts.push(text);
        codes.insert_unique(hash, code, |&code| self.hasher.hash_one(texts.get(code as usize)));
        Some(code)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).texts.write(out);
    }
}

/// How many distinct values the whole column is likely to have, by Chao's estimator: the more of
/// a sample's values occur once, and the fewer twice, the more remain unseen.
fn estimate_distinct(texts: &TextsBuf) -> usize {
    let mut counts: HashMap<&[u8], u32, RandomState> = HashMap::default();
    let sample = texts.len().min(SAMPLE);
    counts.reserve(sample);
    for index in 0..sample {
        *counts.entry(texts.get(index * texts.len() / sample)).or_default() += 1;
    }
    let seen = |times| counts.values().filter(|&&count| count == times).count();
    let (once, twice) = (seen(1), seen(2));
    counts.len() + once * once.saturating_sub(1) / (2 * (twice + 1))
}
