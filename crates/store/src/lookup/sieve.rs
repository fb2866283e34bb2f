//! A Bloom filter over the numbers in a source's deltas, which lets most queries skip them.

use std::sync::Arc;

use numdip_table::{File, KeyList, Result};

const KEYS_A_WORD: u64 = 4;

/// Each key sets three bits of one word.
pub struct Sieve {
    words: Vec<u64>,
}

impl Sieve {
    pub fn of(deltas: &[Arc<File>]) -> Result<Self> {
        let count: u64 = deltas.iter().map(|file| file.key_count()).sum();
        let mut sieve = Self { words: vec![0; (count / KEYS_A_WORD + 1) as usize] };
        let mut keys = KeyList::default();
        for file in deltas {
            for group in 0..file.group_count() {
                file.group(group)?.list_keys(&mut keys);
                for key in keys.iter() {
                    let (word, bits) = sieve.place(key.head);
                    sieve.words[word] |= bits;
                }
            }
        }
        Ok(sieve)
    }

    #[inline(always)]
    fn place(&self, number: u64) -> (usize, u64) {
        let hash = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let word = (u128::from(hash) * self.words.len() as u128) >> 64;
        let bit = |shift: u32| 1 << (hash >> shift & 63);
        (word as usize, bit(18) | bit(24) | bit(30))
    }

    #[inline(always)]
    pub fn may_hold(&self, number: u64) -> bool {
        let (word, bits) = self.place(number);
        self.words[word] & bits == bits
    }
}
