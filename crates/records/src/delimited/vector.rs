//! Finds the records that are plainly one line each, 64 bytes at a time.
//!
//! Counting quotes tells which bytes are inside them. That count agrees with [`super::record`] for
//! as long as every quote opens a field, closes one or is doubled, and no line ends inside quotes.
//! The first record that breaks this stops the search.

use super::{Dialect, Escape};
use crate::simd::{self, BLOCK, Kernel, Simd};

/// How much is indexed at once, so that the index stays in the first-level cache.
const WINDOW_BYTES: usize = 16 << 10;

/// The field ends of a run of plain records.
#[derive(Default)]
pub(crate) struct Index {
    /// The offset of the byte before the first record, and then of each delimiter and line ending.
    /// Only the start is in use.
    ends: Vec<u32>,
    /// How many of `ends` come before each record, and then before the rest.
    firsts: Vec<u32>,
    records: usize,
    scratch: Vec<u32>,
    /// Some record may hold a quote.
    pub(super) quoted: bool,
    /// Some record may hold an escape, a doubled quote, or a space before a quote.
    pub(super) escaped: bool,
    /// The next record is not plain.
    pub(super) stopped: bool,
}

impl Index {
    /// For each record, the offset of the byte before it, and of the byte after each of its fields.
    #[inline(always)]
    pub(super) fn records(&self) -> impl Iterator<Item = &[u32]> {
        let firsts = self.firsts[..=self.records].windows(2);
        firsts.map(|pair| &self.ends[pair[0] as usize..pair[1] as usize + 1])
    }

    pub(super) fn scratch(&mut self) -> &mut Vec<u32> {
        self.scratch.clear();
        &mut self.scratch
    }
}

/// Indexes some of the plain records from `start` on.
pub(super) fn index(dialect: &Dialect, bytes: &[u8], start: usize, index: &mut Index) {
    simd::run(Indexing { dialect: *dialect, bytes, start, index });
}

/// Where the plain records from `start` on end, and how many they are.
pub(super) fn skim(dialect: &Dialect, bytes: &[u8], start: usize) -> (usize, u64) {
    simd::run(Skimming { dialect: *dialect, bytes, start })
}

struct Indexing<'a> {
    dialect: Dialect,
    bytes: &'a [u8],
    start: usize,
    index: &'a mut Index,
}

impl Kernel for Indexing<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, simd: impl Simd) {
        let Self { dialect, bytes, start, index } = self;
        let window = &bytes[start..bytes.len().min(start + WINDOW_BYTES)];
        for list in [&mut index.ends, &mut index.firsts] {
            list.resize(list.len().max(window.len() + BLOCK + 2), 0);
        }
        index.ends[0] = (start as u32).wrapping_sub(1);
        let (all_ends, firsts) = (&mut index.ends[1..], &mut index.firsts[1..]);
        let (mut ends, mut records) = (0, 0);
        let scanner = Scanner::scan(
            simd,
            dialect,
            window,
            #[inline(always)]
            |at, separators, mut newlines| {
                let room = all_ends[ends..].first_chunk_mut().expect("there is a block to spare");
                simd.list(separators, (start + at) as u32, room);
                let mut next = records;
                records += newlines.count_ones() as usize;
                // Two at a time, wanted or not, which spares a branch that could not be predicted.
                loop {
                    for first in &mut firsts[next..next + 2] {
                        let up_to_here = separators & (newlines ^ newlines.wrapping_sub(1));
                        *first = ends as u32 + up_to_here.count_ones();
                        newlines &= newlines.wrapping_sub(1);
                    }
                    if newlines == 0 {
                        break;
                    }
                    next += 2;
                }
                ends += separators.count_ones() as usize;
            },
        );
        (index.records, index.quoted, index.escaped) = (records, scanner.quoted, scanner.escaped);
        index.stopped = scanner.stopped || records == 0;
    }
}

struct Skimming<'a> {
    dialect: Dialect,
    bytes: &'a [u8],
    start: usize,
}

impl Kernel for Skimming<'_> {
    type Output = (usize, u64);

    #[inline(always)]
    fn run(self, simd: impl Simd) -> (usize, u64) {
        let Self { dialect, bytes, start } = self;
        let (mut end, mut lines) = (start, 0);
        Scanner::scan(
            simd,
            dialect,
            &bytes[start..],
            #[inline(always)]
            |at, _, newlines| {
                lines += u64::from(newlines.count_ones());
                let after_last = start + at + BLOCK - newlines.leading_zeros() as usize;
                end = std::hint::select_unpredictable(newlines == 0, end, after_last);
            },
        );
        (end, lines)
    }
}

/// What one block passes to the next. Each mask but `inside` is about the next block's first bit.
#[derive(Default)]
struct Scanner {
    /// All ones if a quote is open.
    inside: u64,
    field_starts: u64,
    after_space: u64,
    after_close: u64,
    after_return: u64,
    after_backslash: u64,
    quoted: bool,
    escaped: bool,
    stopped: bool,
}

impl Scanner {
    /// Gives `visit` each block's offset, its separators of both kinds, and its line endings.
    #[inline(always)]
    fn scan(
        simd: impl Simd,
        dialect: Dialect,
        bytes: &[u8],
        mut visit: impl FnMut(usize, u64, u64),
    ) -> Self {
        let mut scanner = Self { field_starts: 1, ..Self::default() };
        let (blocks, rest) = bytes.as_chunks::<BLOCK>();
        let mut last = [0; BLOCK];
        last[..rest.len()].copy_from_slice(rest);
        // Each loop is compiled without the other's tests.
        let has = |byte: Option<u8>| byte.is_some_and(|byte| memchr::memchr(byte, bytes).is_some());
        scanner.quoted = has(dialect.quotes.then_some(b'"'));
        scanner.escaped = has(dialect.escape_byte());
        let blocks = (0..).step_by(BLOCK).zip(blocks.iter().chain([&last]));
        if scanner.quoted {
            for (at, block) in blocks {
                let (separators, newlines) = scanner.quoted_block(simd, dialect, block);
                visit(at, separators, newlines);
                if scanner.stopped {
                    break;
                }
            }
        } else if scanner.escaped && dialect.escape == Escape::Backslash {
            for (at, block) in blocks {
                let delimiters = simd.equal(block, dialect.delimiter)
                    & !scanner.escaped_by(simd.equal(block, b'\\'));
                let newlines = simd.equal(block, dialect.newline);
                visit(at, delimiters | newlines, newlines);
            }
        } else {
            for (at, block) in blocks {
                let newlines = simd.equal(block, dialect.newline);
                visit(at, simd.equal(block, dialect.delimiter) | newlines, newlines);
            }
        }
        scanner
    }

    #[inline(always)]
    fn quoted_block(
        &mut self,
        simd: impl Simd,
        dialect: Dialect,
        block: &[u8; BLOCK],
    ) -> (u64, u64) {
        let newlines = simd.equal(block, dialect.newline);
        let mut separators = simd.equal(block, dialect.delimiter) | newlines;
        let quotes = simd.equal(block, b'"');
        if quotes | self.inside | self.after_close | self.after_return == 0 {
            (self.field_starts, self.after_space) = (separators >> 63, 0);
            return (separators, newlines);
        }
        let inside = simd.parity(quotes) ^ self.inside;
        self.inside = 0u64.wrapping_sub(inside >> 63);
        separators &= !inside;
        let (opens, closes) = (quotes & inside, quotes & !inside);
        let field_starts = shift(separators, &mut self.field_starts);
        let after_space = shift(field_starts & simd.equal(block, b' '), &mut self.after_space);
        let after_close = shift(closes, &mut self.after_close);
        let returns = after_close & simd.equal(block, b'\r') & !newlines;
        let after_return = shift(returns, &mut self.after_return);
        self.escaped |= opens & !field_starts != 0;
        let irregular = opens & !(field_starts | after_space | after_close)
            | after_close & !(separators | opens | returns)
            | after_return & !newlines
            | newlines & inside;
        if irregular == 0 {
            return (separators, newlines);
        }
        self.stopped = true;
        let before = irregular.wrapping_sub(1) & !irregular;
        (separators & before, newlines & before)
    }

    /// The bytes that follow a backslash which is not itself escaped.
    #[inline(always)]
    fn escaped_by(&mut self, mut backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.after_backslash);
        backslashes &= !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            escaped |= first << 1;
            self.after_backslash = first >> 63;
            backslashes &= !(first | first << 1);
        }
        escaped
    }
}

/// Moves each bit to the next byte, across blocks.
#[inline(always)]
fn shift(bits: u64, carry: &mut u64) -> u64 {
    bits << 1 | std::mem::replace(carry, bits >> 63)
}

#[cfg(test)]
mod tests {
    use super::super::record;
    use super::*;

    /// Indexes with its own memory, so that each instruction set's result can be kept.
    struct Records<'a>(Dialect, &'a [u8]);

    impl Kernel for Records<'_> {
        type Output = (Vec<Vec<u32>>, (usize, u64));

        #[inline(always)]
        fn run(self, simd: impl Simd) -> Self::Output {
            let (Self(dialect, bytes), mut index) = (self, Index::default());
            Indexing { dialect, bytes, start: 0, index: &mut index }.run(simd);
            let skimmed = Skimming { dialect, bytes, start: 0 }.run(simd);
            (index.records().map(|ends| ends[1..].to_vec()).collect(), skimmed)
        }
    }

    #[test]
    fn every_instruction_set_agrees_with_the_plain_reader() {
        let usual =
            ["a", "1234567", ",", ",", "\n", "\r\n", ",\"x,y\",", ",\"a\"\"b\"\r\n", ", \"\","];
        let odd =
            ["\"", " ", "\r", "\\", "\\,", "\\\\", ",,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,"];
        let (mut random, mut compared) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..5000 {
            let escape = [Escape::None, Escape::None, Escape::Backslash][random.usize(..3)];
            let newline = [b'\n', b'\n', b'\r'][random.usize(..3)];
            let dialect =
                Dialect { quotes: escape == Escape::None, escape, newline, ..Dialect::CSV };
            let piece = |_| {
                let pieces = if random.u8(..20) == 0 { &odd[..] } else { &usual };
                pieces[random.usize(..pieces.len())]
            };
            let text: String = (0..120).map(piece).collect();
            for (records, skimmed) in simd::run_each(|| Records(dialect, text.as_bytes())) {
                let mut at = 0;
                for ends in &records {
                    let mut expected = Vec::new();
                    let found =
                        record::read(&dialect, text.as_bytes(), at, true, &mut expected).unwrap();
                    assert_eq!((ends, found.breaks, found.fault), (&expected, 0, None), "{text:?}");
                    at = found.next;
                }
                assert_eq!(skimmed, (at, records.len() as u64));
                compared += records.len();
            }
        }
        assert!(compared > 50_000, "only {compared} records were plain");
    }
}
