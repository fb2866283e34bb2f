//! A day of a wholesale carrier's calls, as records or as commands of the Redis protocol, and its decks.

use std::io::{self, Write};

use fastrand::Rng;

use crate::output;
use crate::ported::Ported;
use crate::random::{Shuffle, Stream, any, skewed};
use crate::text::Text;

/// The first of March 2026.
const START_MS: u64 = 1_772_323_200_000;
const CALLS_A_DAY: u64 = 3_000_000;
/// A destination is the area codes that begin with the same two digits.
const DESTINATIONS: usize = 20;

/// How the calls are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Records,
    /// `EVENT`s: a start, an answer if there is one, and an end.
    Events,
    /// One `EVENT`, an end that says all.
    Ends,
    /// Four `ZADD`s.
    SortedSets,
    /// A `ROUTE`.
    Routes,
}

pub struct Calls {
    pub stream: Stream,
    pub ported: Ported,
    pub accounts: usize,
    pub shape: Shape,
}

fn command(text: &mut Text, words: &[&str]) {
    text.put("*").number(words.len() as u64).put("\r\n");
    words.iter().for_each(|word| {
        _ = text.put("$").number(word.len() as u64).put("\r\n").put(word).put("\r\n")
    });
}

impl Calls {
    pub fn write(&self, out: &mut impl Write, rows: u64) -> io::Result<()> {
        let header = "id,start,account,carrier,destination,caller,called,cause,duration\n";
        output::rows(
            out,
            if self.shape == Shape::Records { header } else { "" },
            0..rows,
            |index, text| self.row(index, text),
        )
    }

    fn row(&self, index: u64, text: &mut Text) {
        let random: &mut Rng = &mut self.stream.row(index);
        let id = format!(
            "{:08x}-{:04x}-{:04x}-{:04x}-{index:012x}",
            random.u32(..),
            random.u16(..),
            random.u16(..),
            random.u16(..)
        );
        let [account, carrier, destination] =
            [self.accounts, 10, DESTINATIONS].map(|count| skewed(random, count));
        let caller = self.ported.any_number(random, false).to_string();
        let called = match self.shape {
            Shape::Routes => {
                let is_ported = random.u8(..10) < 4;
                self.ported.any_number(random, is_ported)
            }
            _ => (20 + destination as u64) * 100_000_000 + 2_000_000 + random.u64(..8_000_000),
        };
        let talk_s =
            if random.u8(..10) < 7 { 1 + (-180.0 * (1.0 - random.f64()).ln()) as u64 } else { 0 };
        let cause = if talk_s > 0 { "16" } else { any(random, &["17", "19", "34"]) };
        let start_ms = START_MS + index * 86_400_000 / CALLS_A_DAY;
        let [start, end, called, duration] =
            [start_ms, start_ms + talk_s * 1000, called, talk_s].map(|it| it.to_string());
        let [account, carrier, destination] = [("a", account), ("c", carrier), ("d", destination)]
            .map(|(kind, number)| format!("{kind}{number}"));
        match self.shape {
            Shape::Records => {
                _ = text
                    .put(
                        &[
                            &*id,
                            &start,
                            &account,
                            &carrier,
                            &destination,
                            &caller,
                            &called,
                            cause,
                            &duration,
                        ]
                        .join(","),
                    )
                    .put("\n")
            }
            Shape::Routes => command(text, &["ROUTE", &id, &account, &caller, &called]),
            Shape::SortedSets => ["all", &account, &carrier, &destination]
                .into_iter()
                .for_each(|set| command(text, &["ZADD", set, &start, &id])),
            Shape::Ends => command(
                text,
                &[
                    "EVENT", &id, "end", "time", &end, "account", &account, "carrier", &carrier,
                    "caller", &caller, "called", &called, "cause", cause, "duration", &duration,
                ],
            ),
            Shape::Events => {
                command(
                    text,
                    &[
                        "EVENT", &id, "start", "time", &start, "account", &account, "carrier",
                        &carrier, "caller", &caller, "called", &called,
                    ],
                );
                (talk_s > 0).then(|| command(text, &["EVENT", &id, "answer", "time", &start]));
                command(text, &["EVENT", &id, "end", "time", &end, "cause", cause]);
            }
        }
    }
}

/// Writes a deck of North American prefixes: the country's, and exchanges that differ from deck to deck.
pub fn write_deck(out: &mut impl Write, stream: Stream, rows: u64) -> io::Result<()> {
    let exchanges = Shuffle::new(stream, 800 * 800);
    output::rows(
        out,
        "prefix,rate,increment\n1,0.02,60/60\n",
        0..rows.min(800 * 800),
        |index, text| {
            let (code, random) = (exchanges.at(index), &mut stream.row(index));
            text.put("1")
                .number(200 + code / 800)
                .number(200 + code % 800)
                .put(",")
                .decimal(random.u64(100..1900), 5);
            text.put(any(random, &[",6/6\n", ",1/1\n", ",30/6\n"]));
        },
    )
}
