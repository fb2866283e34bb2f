//! Makes the benchmarks' workloads. All of their data is invented.
//!
//! Every row is a function of its index alone, so any size takes all cores and constant memory,
//! and the same arguments always give the same bytes.

mod calls;
mod cdr;
mod feed;
mod output;
mod ported;
mod random;
mod scrape;
mod subscribers;
mod text;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use cdr::Shape;
use clap::{Parser, ValueEnum};
use ported::Ported;

/// Makes one benchmark workload.
#[derive(Parser)]
struct Args {
    workload: Workload,
    /// The file or folder to write; a single file goes to standard output by default
    out: Option<PathBuf>,
    /// A multiple of the standard size; 10 is the full size
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Gives other data of the same shape
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// ported, nation: instead of the table, this many of its numbers with new LRNs
    #[arg(long, value_name = "ROWS")]
    delta: Option<u64>,
    /// scrape, --delta: how many times the data has changed, for scrape by 1%; deck, calls: which one
    #[arg(long, default_value_t = 0)]
    round: u64,
    /// scrape: another fetch of the same round, with a new order and new tokens
    #[arg(long, default_value_t = 0)]
    fetch: u64,
    /// scrape: whose records these are
    #[arg(long, default_value = "north")]
    source: String,
    /// calls: how many accounts there are
    #[arg(long, default_value_t = 50)]
    accounts: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    /// 2.2 M ten-digit numbers and their LRNs; it stops growing at scale 1
    Ported,
    /// As ported, in ten countries
    PortedWorld,
    /// 65 M numbers and their LRNs
    Nation,
    /// 800,000 portability records in 40 XML files
    FeedXml,
    /// 8.5 M call records in 252 folders
    Cdr,
    /// As cdr, with every field quoted
    CdrQuoted,
    /// As cdr, with +1 before each number
    CdrPlus,
    /// As cdr, with the numbers of ported-world
    CdrWorld,
    /// As cdr, in one file
    CdrHuge,
    /// As cdr, in 100,000 files
    CdrSmall,
    /// As cdr, in JSON Lines
    CdrJsonl,
    /// As cdr, compressed with gzip
    CdrGzip,
    /// 3.2 M Kenyan subscribers
    Subscribers,
    /// 1 M JSON records of fuel stations
    Scrape,
    /// 3 M calls in a day
    Calls,
    /// As calls, in EVENT commands
    CallEvents,
    /// As calls, in one EVENT each
    CallEnds,
    /// As calls, in ZADD commands
    CallSets,
    /// 100,000 ROUTE commands
    CallRoutes,
    /// A rate deck of 200,000 prefixes, at any scale
    Deck,
}

fn main() -> ExitCode {
    match generate(&Args::parse()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("generate: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn generate(args: &Args) -> io::Result<()> {
    let Args { scale, seed, .. } = *args;
    let scaled = |standard: u64| random::scaled(standard, scale);
    let file = || output::open(args.out.as_deref());
    let folder = || args.out.as_deref().ok_or_else(|| io::Error::other("name a folder to write"));
    let table = |table: Ported| match args.delta {
        Some(rows) => table.write_delta(&mut file()?, rows, args.round),
        None => table.write(&mut file()?),
    };
    let american = || Ported::american(seed, scale);
    let calls = |ported, shape| cdr::Calls::new(seed, scaled(8_500_000), ported, shape);
    let round = |purpose| random::Stream::new(seed, purpose).branch(args.round);
    let day = |shape, rows| {
        calls::Calls { stream: round("calls"), ported: american(), accounts: args.accounts, shape }
            .write(&mut file()?, rows)
    };
    match args.workload {
        Workload::Calls => day(calls::Shape::Records, scaled(3_000_000)),
        Workload::CallEvents => day(calls::Shape::Events, scaled(3_000_000)),
        Workload::CallEnds => day(calls::Shape::Ends, scaled(3_000_000)),
        Workload::CallSets => day(calls::Shape::SortedSets, scaled(3_000_000)),
        Workload::CallRoutes => day(calls::Shape::Routes, scaled(100_000)),
        Workload::Deck => calls::write_deck(&mut file()?, round("deck"), 200_000),
        Workload::Ported => table(american()),
        Workload::PortedWorld => table(Ported::world(seed, scale)),
        Workload::Nation => table(Ported::nation(seed, scale)),
        Workload::FeedXml => feed::write(folder()?, seed, scaled(800_000), &american()),
        Workload::Cdr => calls(american(), Shape::Plain).write_tree(folder()?, cdr::FOLDERS),
        Workload::CdrQuoted => calls(american(), Shape::Quoted).write_tree(folder()?, cdr::FOLDERS),
        Workload::CdrPlus => calls(american(), Shape::PlusOne).write_tree(folder()?, cdr::FOLDERS),
        Workload::CdrWorld => {
            calls(Ported::world(seed, scale), Shape::Plain).write_tree(folder()?, cdr::FOLDERS)
        }
        Workload::CdrHuge => calls(american(), Shape::Plain).write_tree(folder()?, 1),
        Workload::CdrSmall => {
            calls(american(), Shape::Plain).write_tree(folder()?, scaled(100_000))
        }
        Workload::CdrJsonl => calls(american(), Shape::Json).write_tree(folder()?, cdr::FOLDERS),
        Workload::CdrGzip => calls(american(), Shape::Gzip).write_tree(folder()?, cdr::FOLDERS),
        Workload::Subscribers => subscribers::write(&mut file()?, seed, scaled(3_200_000)),
        Workload::Scrape => {
            let delivery =
                scrape::Delivery { source: &args.source, round: args.round, fetch: args.fetch };
            delivery.write(&mut file()?, seed, scaled(1_000_000))
        }
    }
}
