//! The index for numbers that cluster, as real ones do, in blocks of 10,000 lines.
//!
//! ```text
//! directory   a ranked bitmap: which blocks, from the group's first, hold any key
//! blocks      for each such block, its first key's place and where its lines start
//! lines       a sorted u16 array, or a ranked bitmap if that is smaller
//! ```
//!
//! A word of a ranked bitmap has 48 bits of the set and, above them, the count of all set bits
//! in earlier words, so one load answers both "is it there" and "which one is it".

use std::hint::select_unpredictable;

use bytes::Bytes;

use crate::bytes::{Decoder, put_bytes, put_varint, word_at};
use crate::packed::partition_point;
use crate::vector::{WINDOW, equal_lines};
use crate::{Result, prefetch};

const LINES: u64 = 10_000;
const WORD_BITS: u64 = 48;
const BITMAP_BYTES: usize = LINES.div_ceil(WORD_BITS) as usize * 8;
/// With more lines than this, a bitmap is smaller than an array.
const MAX_ARRAY: u32 = BITMAP_BYTES as u32 / 2;

pub struct Blocks {
    first: u64,
    directory: Bytes,
    blocks: Bytes,
    lines: Bytes,
}

/// The block in which a number would be.
#[derive(Clone, Copy, Default)]
pub struct Block<'a> {
    /// The lines of this block and of those after it.
    lines: &'a [u8],
    first_key: u16,
    len: u16,
    line: u16,
    /// For an array, the first line to compare.
    window: u16,
}

fn in_blocks(numbers: &[u64]) -> impl Iterator<Item = &[u64]> + Clone {
    numbers.chunk_by(|a, b| a / LINES == b / LINES)
}

impl Blocks {
    /// Whether the directory for these ascending numbers would cost at most three bytes a key.
    pub fn suit(numbers: &[u64]) -> bool {
        let span = numbers[numbers.len() - 1] / LINES - numbers[0] / LINES;
        let words = span / WORD_BITS + in_blocks(numbers).count() as u64;
        words * 8 <= numbers.len() as u64 * 3
    }

    pub fn write(out: &mut Vec<u8>, numbers: &[u64]) {
        let first = numbers[0] / LINES;
        let (mut directory, mut blocks, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        let span = numbers[numbers.len() - 1] / LINES - first + 1;
        write_bitmap(&mut directory, span, in_blocks(numbers).map(|it| it[0] / LINES - first));
        let mut first_key = 0;
        // The empty block at the end tells where the last real one ends.
        for block in in_blocks(numbers).chain([&[][..]]) {
            blocks.extend((first_key | (lines.len() as u64) << 32).to_le_bytes());
            first_key += block.len() as u64;
            let members = block.iter().map(|number| number % LINES);
            if block.len() as u32 > MAX_ARRAY {
                write_bitmap(&mut lines, LINES, members);
            } else {
                lines.extend(members.flat_map(|line| (line as u16).to_le_bytes()));
            }
        }
        lines.extend([0; WINDOW * 2]);
        put_varint(out, first);
        [directory, blocks, lines].iter().for_each(|part| put_bytes(out, part));
    }

    pub fn read(from: &mut Decoder) -> Result<Self> {
        let (first, directory) = (from.varint()?, from.bytes()?);
        Ok(Self { first, directory, blocks: from.bytes()?, lines: from.bytes()? })
    }

    /// Whether any key shares the block of `number` and, if so, which block that is. It does not
    /// branch on the answer, which is seldom predictable.
    #[inline(always)]
    pub fn rank(&self, number: u64) -> (bool, usize) {
        let (found, rank) = rank(&self.directory, (number / LINES).wrapping_sub(self.first));
        prefetch(&self.blocks, rank * 8);
        (found, rank)
    }

    /// The block of `number`, whose lines start on their way into the cache.
    #[inline(always)]
    pub fn block(&self, rank: usize, number: u64) -> Block<'_> {
        let mut block = self.nth(rank);
        let (line, len) = ((number % LINES) as u32, u32::from(block.len));
        // Lines are usually spread evenly, so a line's value tells about where it is.
        let window = (line * len / LINES as u32).saturating_sub(WINDOW as u32 / 2);
        let window = window.min(len.saturating_sub(WINDOW as u32));
        (block.line, block.window) = (line as u16, window as u16);
        if len > MAX_ARRAY {
            prefetch(block.lines, (line / WORD_BITS as u32) as usize * 8);
        } else {
            prefetch(block.lines, window as usize * 2);
            prefetch(block.lines, (window as usize + WINDOW) * 2 - 1);
        }
        block
    }

    #[inline(always)]
    fn nth(&self, rank: usize) -> Block<'_> {
        let (this, next) = (word_at(&self.blocks, rank * 8), word_at(&self.blocks, rank * 8 + 8));
        let lines = self.lines.get((this >> 32) as usize..).unwrap_or_default();
        let len = (next as u16).wrapping_sub(this as u16);
        Block { lines, first_key: this as u16, len, line: 0, window: 0 }
    }

    /// Appends every number, in order.
    pub fn list(&self, numbers: &mut Vec<u64>) {
        for (rank, offset) in members(&self.directory).enumerate() {
            let (block, base) = (self.nth(rank), (self.first + offset) * LINES);
            if u32::from(block.len) > MAX_ARRAY {
                numbers.extend(members(block.lines).take(block.len.into()).map(|line| base + line));
            } else {
                numbers.extend((0..block.len.into()).map(|at| base + u64::from(block.line_at(at))));
            }
        }
    }
}

impl Block<'_> {
    /// Whether the number is a key and, if so, its place in the group.
    #[inline(always)]
    pub fn find(&self) -> (bool, usize) {
        let (found, index) = if u32::from(self.len) > MAX_ARRAY {
            rank(self.lines, self.line.into())
        } else {
            self.find_in_window().unwrap_or_else(|| self.find_by_halves())
        };
        (found, usize::from(self.first_key) + index)
    }

    /// The answer, unless the line may lie outside the window.
    #[inline(always)]
    fn find_in_window(&self) -> Option<(bool, usize)> {
        let (start, len) = (usize::from(self.window), usize::from(self.len));
        let window = self.lines.get(start * 2..)?.first_chunk::<{ WINDOW * 2 }>()?;
        let [first, .., last] = *window.as_chunks::<2>().0 else { return None };
        let may_be_before = (start > 0) & (self.line < u16::from_le_bytes(first));
        let may_be_after = (start + WINDOW < len) & (self.line > u16::from_le_bytes(last));
        let index = start + equal_lines(window, self.line).trailing_zeros() as usize;
        (!(may_be_before | may_be_after)).then_some((index < len.min(start + WINDOW), index))
    }

    #[inline(never)]
    fn find_by_halves(&self) -> (bool, usize) {
        let index = partition_point(0..self.len.into(), |at| self.line_at(at) < self.line);
        (index < self.len.into() && self.line_at(index) == self.line, index)
    }

    #[inline(always)]
    fn line_at(&self, index: usize) -> u16 {
        word_at(self.lines, index * 2) as u16
    }
}

fn write_bitmap(out: &mut Vec<u8>, bits: u64, members: impl Iterator<Item = u64>) {
    let mut words = vec![0u64; bits.div_ceil(WORD_BITS) as usize];
    members.for_each(|member| words[(member / WORD_BITS) as usize] |= 1 << (member % WORD_BITS));
    let mut before = 0;
    for word in words {
        out.extend((word | before << WORD_BITS).to_le_bytes());
        before += u64::from(word.count_ones());
    }
}

/// Whether `member` is in a ranked bitmap, and how many members are less.
#[inline(always)]
fn rank(bitmap: &[u8], member: u64) -> (bool, usize) {
    let words = bitmap.as_chunks().0;
    let (index, bit) = ((member / WORD_BITS) as usize, member % WORD_BITS);
    let word = select_unpredictable(index < words.len(), words.get(index), None);
    let word = u64::from_le_bytes(*word.unwrap_or(&[0; 8]));
    let less = (word >> WORD_BITS) as u32 + (word & ((1 << bit) - 1)).count_ones();
    (word >> bit & 1 == 1, less as usize)
}

fn members(bitmap: &[u8]) -> impl Iterator<Item = u64> {
    (0..).zip(bitmap.as_chunks().0).flat_map(|(index, word)| {
        let mut bits = u64::from_le_bytes(*word) & ((1 << WORD_BITS) - 1);
        (0..bits.count_ones()).map(move |_| {
            let bit = bits.trailing_zeros();
            bits &= bits - 1;
            index * WORD_BITS + u64::from(bit)
        })
    })
}
