//! Text ids: the ids as a column, and an open-addressed hash table of their places.
//!
//! A slot is 32 bits: the low 16 bits of the id's hash, above its place plus one. Zero is empty.

use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::bytes::{Decoder, put_bytes};
use crate::column::{Codebook, CodebookDraft, Column, ColumnDraft};
use crate::{Key, KeyList, Result, TextsBuf};

pub struct Hashed {
    ids: Column,
    slots: Bytes,
}

/// The tag of `id`, and the slots that it may be in, nearest first.
fn probe(id: &[u8], slots: usize) -> (u32, impl Iterator<Item = usize> + use<>) {
    let hash = xxh3_64(id);
    let home = (((hash >> 32) * slots as u64) >> 32) as usize;
    (u32::from(hash as u16), (home..slots).chain(0..home))
}

impl Hashed {
    pub fn write(out: &mut Vec<u8>, ids: &TextsBuf, codebook: &CodebookDraft) {
        let mut slots = vec![[0; 4]; ids.len() + ids.len() / 4 + 1];
        for (place, id) in (1..).zip(ids.iter()) {
            let (tag, mut nearby) = probe(id, slots.len());
            let free = nearby.find(|&slot| slots[slot] == [0; 4]).expect("slots outnumber ids");
            slots[free] = u32::to_le_bytes(tag << 16 | place);
        }
        ColumnDraft::write_texts(out, ids, codebook);
        put_bytes(out, slots.as_flattened());
    }

    pub fn read(from: &mut Decoder, codebook: Arc<Codebook>) -> Result<Self> {
        Ok(Self { ids: Column::read(from, codebook)?, slots: from.bytes()? })
    }

    pub fn find(&self, id: &[u8]) -> Option<usize> {
        let slots = self.slots.as_chunks().0;
        let (tag, nearby) = probe(id, slots.len());
        let taken = nearby.map(|slot| u32::from_le_bytes(slots[slot])).take_while(|&it| it != 0);
        let mut scratch = Vec::new();
        taken
            .filter(|slot| slot >> 16 == tag)
            .map(|slot| usize::from((slot as u16).wrapping_sub(1)))
            .find(|&place| self.ids.value(place, &mut scratch) == id)
    }

    pub fn list(&self, len: usize, keys: &mut KeyList) {
        let mut scratch = Vec::new();
        (0..len).for_each(|place| keys.push(Key::text(self.ids.value(place, &mut scratch))));
    }
}
