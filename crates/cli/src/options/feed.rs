//! The flags that say how a feed is keyed and compared.

use numdip_load::{Codes, Feed, MaxRejects, OnConflict, Settings};
use numdip_store::Match;

use super::{InputOptions, one_of};

/// The flags that a table remembers for each source.
#[derive(clap::Args, Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Keys and columns")]
pub struct FeedOptions {
    /// The column that holds the key, or a template such as '1{NPA}{NXX}' or '+7{1}{2:07}'
    #[arg(long, value_name = "COL|TEMPLATE")]
    key: Option<String>,
    /// The last number of a range, likewise
    #[arg(long, value_name = "COL|TEMPLATE")]
    key_end: Option<String>,
    /// How keys answer a query [default: exact]
    #[arg(long = "match", value_name = "KIND", value_parser = one_of(&[
        ("exact", Match::Exact), ("prefix", Match::Prefix), ("range", Match::Range), ("text", Match::Text),
    ]))]
    matching: Option<Match>,
    /// How a cell holds several codes: a list (6138,6139), after a stem (61 38,39), or never
    #[arg(long, value_name = "RULE", value_parser = one_of(&[("list", Codes::List), ("stem", Codes::Stem), ("one", Codes::One)]))]
    codes: Option<Codes>,
    /// Accept ranges that partly overlap, and let the narrower win
    #[arg(long)]
    allow_overlap: bool,
    /// The columns to store [default: all but the key's]
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    keep: Vec<String>,
    /// Columns that are neither compared nor stored
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Skip a row in which this is empty; as a key's latest row, it deletes the key
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    require: Vec<String>,
    /// What to do with different rows for one key [default: fail; in a partial delivery, last]
    #[arg(long, value_name = "RULE", value_parser = one_of(&[
        ("fail", OnConflict::Fail), ("first", OnConflict::First), ("last", OnConflict::Last), ("all", OnConflict::All),
    ]))]
    on_conflict: Option<OnConflict>,
    /// Of a key's rows, keep the one with the latest time or highest number here
    #[arg(long, value_name = "COL")]
    latest_by: Option<String>,
    /// Keep a row for each date in this column; look-ups take the one in force
    #[arg(long, value_name = "COL")]
    effective: Option<String>,
    /// Arrays whose order is no change
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    unordered: Vec<String>,
    /// Columns whose letter case is no change
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    fold_case: Vec<String>,
    /// Fail past this many rejected rows [default: 2 rows or 5%, whichever is more, but not all]
    #[arg(long, value_name = "N|N%")]
    max_rejects: Option<MaxRejects>,
    /// The columns of each record's latitude and longitude, for `near` and `duplicates`
    #[arg(long, value_name = "LAT,LON", value_delimiter = ',')]
    place: Vec<String>,
    #[command(flatten)]
    pub input: InputOptions,
}

impl FeedOptions {
    /// The settings that the flags give.
    pub fn settings(self) -> Settings {
        let feed = Feed {
            input: self.input.records(),
            key: self.key,
            key_end: self.key_end,
            matching: self.matching,
            codes: self.codes,
            allow_overlap: self.allow_overlap,
            keep: self.keep,
            ignore: self.ignore,
            require: self.require,
            on_conflict: self.on_conflict,
            latest_by: self.latest_by,
            latest_orders: Vec::new(),
            effective: self.effective,
            unordered: self.unordered,
            fold_case: self.fold_case,
            max_rejects: self.max_rejects,
            place: self.place,
        };
        Settings { feed, numbers: self.input.numbers.options(), every_ms: None }
    }
}
