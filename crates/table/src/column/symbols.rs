//! FSST compression, which replaces common strings of up to eight bytes with one-byte codes, and
//! so lets each value be expanded alone.

use std::sync::OnceLock;

use fsst::{Compressor, Decompressor, ESCAPE_CODE, Symbol};

use crate::bytes::{Decoder, put_bytes};
use crate::{Error, Result, TextsBuf};

/// Less text than this does not repay a symbol table.
const MIN_BYTES: usize = 16 << 10;
const MAX_SYMBOLS: usize = ESCAPE_CODE as usize;
const SYMBOL_BYTES: usize = size_of::<Symbol>();

/// Symbols that are learnt from the first group to need them.
#[derive(Default)]
pub struct SymbolsDraft(OnceLock<Compressor>);

impl SymbolsDraft {
    /// The codes for each text, unless they would be no shorter.
    #[allow(unsafe_code)]
    pub fn compress(&self, texts: &TextsBuf) -> Option<TextsBuf> {
        if texts.bytes().len() < MIN_BYTES && self.0.get().is_none() {
            return None;
        }
        let compressor = self.0.get_or_init(|| Compressor::train(&texts.iter().collect()));
        let mut compressed = TextsBuf::default();
        for text in texts.iter() {
            compressed.push_with(|out| {
                out.reserve(text.len() * 2);
                // SAFETY: there is room for the worst case, in which every byte is escaped, and
                // the library returns how many bytes it has initialised.
                unsafe {
                    let len = compressor.compress_into(text, out.spare_capacity_mut());
                    out.set_len(out.len() + len);
                }
            });
        }
        (compressed.bytes().len() < texts.bytes().len()).then_some(compressed)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let compressor = self.0.get();
        put_bytes(out, compressor.map_or(&[], Compressor::symbol_lengths));
        for symbol in compressor.map_or(&[][..], Compressor::symbol_table) {
            out.extend_from_slice(&symbol.to_u64().to_le_bytes());
        }
    }
}

pub struct Symbols {
    symbols: [Symbol; MAX_SYMBOLS],
    lengths: [u8; MAX_SYMBOLS],
}

impl Symbols {
    pub fn read(from: &mut Decoder) -> Result<Self> {
        let lengths = from.bytes()?;
        // The library trusts these lengths when it writes through a raw pointer.
        if lengths.len() > MAX_SYMBOLS || lengths.iter().any(|&len| len as usize > SYMBOL_BYTES) {
            return Err(Error::Damaged);
        }
        let mut table = Self { symbols: [Symbol::ZERO; MAX_SYMBOLS], lengths: [0; MAX_SYMBOLS] };
        table.lengths[..lengths.len()].copy_from_slice(&lengths);
        let symbols = from.take(lengths.len() * SYMBOL_BYTES, 0)?;
        for (symbol, bytes) in table.symbols.iter_mut().zip(symbols.as_chunks().0) {
            *symbol = Symbol::from_slice(bytes);
        }
        Ok(table)
    }

    /// Appends the text that `codes` stand for.
    #[allow(unsafe_code)]
    #[inline]
    pub fn expand(&self, codes: &[u8], out: &mut Vec<u8>) {
        let decompressor = Decompressor::new(&self.symbols, &self.lengths);
        out.reserve(decompressor.max_decompression_capacity(codes));
        let len = decompressor.decompress_into(codes, out.spare_capacity_mut());
        // SAFETY: the library returns how many bytes of the spare capacity it has initialised.
        unsafe { out.set_len(out.len() + len) };
    }
}
