//! An invented network: its tables, its customers' calls, and its past. Every number is from a range
//! that is kept for fiction.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use fastrand::Rng;
use numdip_records::time::now_ms;
use numdip_store::Store;

use crate::Cli;

const DECKS: [(&str, &str); 4] = [
    ("alpha", "1,0.004\n1876,0.19\n44,0.014\n61,0.031"),
    ("beta", "1,0.006\n1876,0.21\n44,0.011\n61,0.024"),
    ("gamma", "1,0.007\n1876,0.24\n44,0.016\n61,0.018"),
    ("retail", "1,0.012\n1876,0.45\n44,0.03\n61,0.04"),
];
const AREAS: [u32; 10] = [202, 212, 303, 305, 312, 404, 415, 503, 617, 646];
const ACCOUNTS: [&str; 6] = ["helpdesk", "helpdesk", "helpdesk", "clinic", "clinic", "hotel"];
/// The time between one call and the next.
pub(super) const GAP_MS: i64 = 25;
const PAST_MS: i64 = 15 * 60_000;

/// A call that is about to be made.
pub(super) struct Call {
    pub(super) account: &'static str,
    pub(super) caller: String,
    pub(super) called: String,
    /// The carrier that is cheapest for it.
    cheapest: &'static str,
    /// How long they will talk, if it is answered.
    pub(super) talk_ms: Option<i64>,
}

pub(super) struct Network<'f> {
    folder: &'f Path,
    pub(super) random: Rng,
}

impl<'f> Network<'f> {
    /// Fills a folder with the settings, the tables and a quarter of an hour's calls.
    pub(super) fn create(folder: &'f Path) -> Result<Self> {
        let mut network = Self { folder, random: Rng::with_seed(555) };
        std::fs::write(network.settings(), include_str!("settings.toml"))?;
        for (name, rates) in DECKS {
            let rows = format!("prefix,rate,increment\n{},1/1\n", rates.replace('\n', ",1/1\n"));
            network.run(&format!("load {name} --key prefix --match prefix"), &rows, &[])?;
        }
        let hot_spots = "prefix,name\n1876,Jamaica\n252,Somalia\n882,International networks\n";
        network.run("load hotspots --key prefix --match prefix", hot_spots, &[])?;
        network.deliver(900, "")?;
        network.port()?;
        let mut past = String::from("start,account,carrier,caller,called,duration,cause\n");
        for start in (now_ms() - PAST_MS..now_ms()).step_by(GAP_MS as usize) {
            let Call { account, caller, called, cheapest, talk_ms } = network.call();
            let (talk, cause) = talk_ms.map_or((0.0, 486), |ms| (ms as f64 / 1000.0, 200));
            writeln!(past, "{start},{account},{cheapest},{caller},{called},{talk},{cause}")?;
        }
        network.run("calls import", &past, &["--config".as_ref(), network.settings().as_ref()])?;
        Ok(network)
    }

    pub(super) fn settings(&self) -> PathBuf {
        self.folder.join("numdip.toml")
    }

    pub(super) fn store(&self) -> Store {
        Store::open(self.folder.join("store"))
    }

    /// Runs one of our own commands on some rows.
    fn run(&self, command: &str, rows: &str, more: &[&OsStr]) -> Result<()> {
        let (file, store) = (self.folder.join("rows.csv"), self.store());
        std::fs::write(&file, rows)?;
        let words = ["numdip", "--quiet"].into_iter().chain(command.split(' ')).map(OsStr::new);
        let paths = [file.as_ref(), "--store".as_ref(), store.path().as_ref()];
        let Cli { command, global } =
            Cli::try_parse_from(words.chain(paths).chain(more.iter().copied()))?;
        command.run(global).map(drop)
    }

    /// Moves some numbers to other operators.
    pub(super) fn port(&mut self) -> Result<()> {
        self.deliver(5, " --merge")
    }

    fn deliver(&mut self, count: usize, how: &str) -> Result<()> {
        let numbers = BTreeSet::from_iter(
            (0..count).map(|_| self.home_number()).chain(["+12025550143".into()]),
        );
        let mut rows = String::from("number,lrn,operator,line\n");
        for number in numbers {
            let operator = self.pick(&["Example North", "Example South", "Example Mobile"]);
            let (area, line) = (self.pick(&AREAS), self.pick(&["fixed", "mobile", "voip"]));
            writeln!(rows, "{number},+1{area}5550100,{operator},{line}")?;
        }
        self.run(&format!("load ported --key number --region US{how}"), &rows, &[])
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn home_number(&mut self) -> String {
        format!("+1{}55501{:02}", self.pick(&AREAS), self.random.u8(..100))
    }

    /// An ordinary call.
    pub(super) fn call(&mut self) -> Call {
        let (called, cheapest) = match self.random.u8(..10) {
            0..5 => (self.home_number(), "alpha"),
            5..8 => (format!("+442079460{:03}", self.random.u16(..1000)), "beta"),
            _ => (format!("+6125550{:04}", self.random.u16(..10_000)), "gamma"),
        };
        let talk_ms = (self.random.u8(..100) < 65).then(|| self.random.i64(4_000..20_000));
        Call {
            account: self.pick(&ACCOUNTS),
            caller: self.home_number(),
            called,
            cheapest,
            talk_ms,
        }
    }

    /// A call from whoever has broken into the hotel's PBX.
    pub(super) fn fraud(&mut self) -> Call {
        let called = format!("+187655501{:02}", self.random.u8(..100));
        Call { account: "hotel", called, talk_ms: Some(30_000), ..self.call() }
    }
}
