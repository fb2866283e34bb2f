//! Portability tables: numbers scattered over exchanges of 10,000 lines, each with a random LRN.
//!
//! One shuffle orders every line of every exchange. The first `rows` are the ported ones, so both
//! kinds of number can be drawn without keeping the table.

use std::io::{self, Write};

use fastrand::Rng;

use crate::output;
use crate::random::{Shuffle, Stream, any, scaled};
use crate::text::Text;

const HEADER: &str = "number,lrn\n";
const LINES: u64 = 10_000;

/// How mobile numbers begin in ten countries, and how many exchanges follow from that.
const WORLD: [(u64, u64); 10] = [
    (447, 100_000),
    (4915, 100_000),
    (336, 10_000),
    (2547, 10_000),
    (919, 100_000),
    (55119, 10_000),
    (614, 10_000),
    (2348, 100_000),
    (79, 100_000),
    (12, 100_000),
];

/// A table of ported numbers.
pub struct Ported {
    /// How many numbers are ported.
    pub rows: u64,
    /// What stands before each number: `+`, or nothing.
    pub sign: &'static str,
    exchanges: Vec<u64>,
    lrns: Vec<u64>,
    lines: Shuffle,
    stream: Stream,
}

impl Ported {
    pub fn american(seed: u64, scale: f64) -> Self {
        let [rows, exchanges, lrns] =
            [2_200_000, 16_000, 30_000].map(|count| scaled(count, scale.min(1.0)));
        Self::new(Stream::new(seed, "ported"), rows, american_exchanges(seed, exchanges), lrns)
    }

    pub fn nation(seed: u64, scale: f64) -> Self {
        let exchanges = american_exchanges(seed, scaled(16_000, scale));
        Self::new(Stream::new(seed, "nation"), scaled(65_000_000, scale), exchanges, 60_000)
    }

    pub fn world(seed: u64, scale: f64) -> Self {
        let american = Self::american(seed, scale);
        let orders = WORLD.map(|(start, size)| Shuffle::new(american.stream.branch(start), size));
        let exchange = |index: usize| {
            let (start, size) = WORLD[index % WORLD.len()];
            start * size + orders[index % WORLD.len()].at((index / WORLD.len()) as u64)
        };
        Self {
            sign: "+",
            exchanges: (0..american.exchanges.len()).map(exchange).collect(),
            ..american
        }
    }

    fn new(stream: Stream, rows: u64, exchanges: Vec<u64>, lrns: u64) -> Self {
        let count = exchanges.len() as u64;
        let lrn = |index: u64| {
            exchanges[(index % count) as usize] * LINES + LINES - 1 - index / count % LINES
        };
        let lines = Shuffle::new(stream, count * LINES);
        Self { rows, sign: "", lrns: (0..lrns).map(lrn).collect(), exchanges, lines, stream }
    }

    /// The number at `index`, which is ported if `index` is below `rows`.
    pub fn number(&self, index: u64) -> u64 {
        let line = self.lines.at(index);
        self.exchanges[(line / LINES) as usize] * LINES + line % LINES
    }

    /// The LRN of the number at `index`.
    pub fn lrn(&self, index: u64) -> u64 {
        self.any_lrn(&mut self.stream.row(index))
    }

    pub fn any_lrn(&self, random: &mut Rng) -> u64 {
        any(random, &self.lrns)
    }

    /// A random number, ported or not. Both kinds lie in the same exchanges.
    pub fn any_number(&self, random: &mut Rng, ported: bool) -> u64 {
        let all = self.exchanges.len() as u64 * LINES;
        self.number(random.u64(if ported { 0..self.rows } else { self.rows..all }))
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        output::rows(out, HEADER, 0..self.rows, |index, text| {
            self.row(index, self.lrn(index), text)
        })
    }

    /// Writes `rows` distinct ported numbers, each with a new random LRN.
    pub fn write_delta(&self, out: &mut impl Write, rows: u64, round: u64) -> io::Result<()> {
        let stream = self.stream.branch(round);
        let chosen = Shuffle::new(stream, self.rows);
        output::rows(out, HEADER, 0..rows.min(self.rows), |index, text| {
            self.row(chosen.at(index), self.any_lrn(&mut stream.row(index)), text);
        })
    }

    fn row(&self, index: u64, lrn: u64, text: &mut Text) {
        text.put(self.sign).number(self.number(index)).put(",").number(lrn).put("\n");
    }
}

/// Distinct six-digit NPA-NXX codes, in 400 area codes.
fn american_exchanges(seed: u64, count: u64) -> Vec<u64> {
    let areas = Shuffle::new(Stream::new(seed, "areas"), 800);
    let codes = Shuffle::new(Stream::new(seed, "exchanges"), 400 * 800);
    let exchange = |code: u64| (200 + areas.at(code / 800)) * 1000 + 200 + code % 800;
    (0..count).map(|index| exchange(codes.at(index))).collect()
}
