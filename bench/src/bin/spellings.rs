//! Times number reading, in nanoseconds for each number of the common spellings.

use std::hint::black_box;
use std::time::{Duration, Instant};

use numdip_number::{Options, Reader};

const NUMBERS: usize = 100_000;
const RUNS: usize = 15;

/// A region, and templates in which each `#` becomes a random digit.
const CASES: [(&str, &[&str]); 9] = [
    ("US", &["2#########", "6#########", "9#########"]),
    ("US", &["+12#########", "+16#########"]),
    ("KE", &["07########"]),
    ("KE", &["2547########"]),
    ("", &["+447#########", "+336########", "+2547########", "+919#########", "+12#########"]),
    ("", &["447#########", "336########", "2547########", "919#########", "12#########"]),
    ("US", &["(2##) ###-####"]),
    ("US", &["2##.###.####"]),
    ("US", &["sip:+12#########@pbx.example"]),
];

fn main() {
    let mut random = fastrand::Rng::with_seed(1);
    for (region, templates) in CASES {
        let reader = Reader::new(&Options { region: region.parse().ok(), ..Options::default() });
        let mut number = || -> Vec<u8> {
            let template = templates[random.usize(..templates.len())];
            template
                .bytes()
                .map(|byte| if byte == b'#' { random.u8(b'0'..=b'9') } else { byte })
                .collect()
        };
        let texts: Vec<_> = (0..NUMBERS).map(|_| number()).collect();
        let mut times: Vec<_> = (0..RUNS).map(|_| time(&reader, &texts)).collect();
        times.sort_unstable();
        let nanoseconds = times[RUNS / 2].as_nanos() as f64 / NUMBERS as f64;
        println!("{nanoseconds:6.1} ns  {region:2}  {}", templates.join("  "));
    }
}

fn time(reader: &Reader, texts: &[Vec<u8>]) -> Duration {
    let start = Instant::now();
    let read = texts.iter().filter(|text| black_box(reader.read(text)).is_ok()).count();
    assert_eq!(read, texts.len(), "every text is a number");
    start.elapsed()
}
