//! A mobile operator's subscribers, under Kenyan `07…` numbers in random order.

use std::io::{self, Write};

use crate::output;
use crate::random::{Shuffle, Stream, any, skewed};

const HEADER: &str =
    "msisdn,first,last,gender,born,national_id,address,town,plan,status,registered\n";
const STREETS: [&str; 6] = ["Road", "Avenue", "Street", "Lane", "Close", "Crescent"];
const PLANS: [&str; 6] = ["prepaid", "postpaid", "hybrid", "business", "student", "data-only"];
const STATUSES: [&str; 4] = ["active", "dormant", "suspended", "closed"];

pub fn write(out: &mut impl Write, seed: u64, rows: u64) -> io::Result<()> {
    let stream = Stream::new(seed, "subscribers");
    let numbers = Shuffle::new(stream, 100_000_000);
    output::rows(out, HEADER, 0..rows, |index, text| {
        let random = &mut stream.row(index);
        text.put("07").padded(numbers.at(index), 8);
        text.put(",").name(3000 + skewed(random, 2000));
        text.put(",").name(skewed(random, 12_000));
        text.put(",").put(any(random, &["F", "M"]));
        text.put(",").date(1945, random.u64(..60 * 336));
        text.put(",").number(random.u64(10_000_000..42_000_000));
        text.put(",House ").number(random.u64(1..900)).put(" ").name(random.usize(..3000));
        text.put(" ").put(any(random, &STREETS)).put(" Box ").number(random.u64(1..9000));
        text.put(",").name(7000 + skewed(random, 300));
        text.put(",").put(PLANS[skewed(random, PLANS.len())]);
        text.put(",").put(STATUSES[skewed(random, STATUSES.len())]);
        text.put(",").date(2008, random.u64(..18 * 336)).put(" ").clock(random.u64(..));
        text.put("\n");
    })
}
