//! What all groups of a file share for one column: its dictionary and its FSST symbols.

use super::dictionary::Dictionary;
use super::symbols::{Symbols, SymbolsDraft};
use crate::bytes::Decoder;
use crate::{Result, Texts};

/// A codebook that grows as groups are encoded, on any thread.
pub struct CodebookDraft {
    pub(super) dictionary: Dictionary,
    pub(super) symbols: SymbolsDraft,
}

impl CodebookDraft {
    /// A codebook for a file of about `rows` rows.
    pub fn new(rows: u64) -> Self {
        Self { dictionary: Dictionary::new(rows), symbols: SymbolsDraft::default() }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.dictionary.write(out);
        self.symbols.write(out);
    }
}

pub struct Codebook {
    pub(super) dictionary: Texts,
    pub(super) symbols: Symbols,
}

impl Codebook {
    pub fn read(from: &mut Decoder) -> Result<Self> {
        Ok(Self { dictionary: Texts::read(from)?, symbols: Symbols::read(from)? })
    }
}
