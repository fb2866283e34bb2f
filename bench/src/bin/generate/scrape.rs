//! A scraper's deliveries: the same fuel stations each time, in a new order and with new tokens.

use std::io::{self, Write};

use crate::output;
use crate::random::{Shuffle, Stream};

/// One fetch from one source.
pub struct Delivery<'a> {
    pub source: &'a str,
    /// Each round changes a price in another hundredth of the records.
    pub round: u64,
    /// Fetches of one round differ only in order and tokens.
    pub fetch: u64,
}

impl Delivery<'_> {
    pub fn write(&self, out: &mut impl Write, seed: u64, rows: u64) -> io::Result<()> {
        let stations = Stream::new(seed, self.source);
        let fetch = stations.branch(self.round).branch(self.fetch);
        let order = Shuffle::new(fetch, rows);
        output::rows(out, "", 0..rows, |position, text| {
            let index = order.at(position);
            let random = &mut stations.row(index);
            let changes = (self.round + 99 - index % 100) / 100;
            text.put("{\"id\":\"").put(self.source).put("-").padded(index, 8);
            text.put("\",\"name\":\"").name(random.usize(..13_824));
            text.put("\",\"lat\":").decimal(random.u64(4_700_000..5_500_000), 5);
            text.put(",\"lon\":").decimal(random.u64(600_000..1_500_000), 5);
            text.put(if random.u8(..20) == 0 { ",\"open\":false" } else { ",\"open\":true" });
            text.put(",\"prices\":[{\"fuel\":\"diesel\",\"price\":")
                .decimal(random.u64(1400..1900) + changes, 3);
            text.put("},{\"fuel\":\"e10\",\"price\":").decimal(random.u64(1500..2000), 3);
            text.put("}],\"psi\":\"").token(&mut fetch.row(position), 16).put("\"}\n");
        })
    }
}
