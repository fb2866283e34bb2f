//! Groups of flags that several commands share. Each flag is defined once.

mod calls;
mod destination;
mod feed;
mod filter;
mod global;
mod input;
mod prefixed;
mod reach;
mod shards;

use clap::builder::{PossibleValuesParser, TypedValueParser};

pub use calls::{ConfigOptions, PeriodOptions, RecordOptions};
pub use destination::DestinationOptions;
pub use feed::FeedOptions;
pub use filter::FilterOptions;
pub use global::Global;
pub use input::{InputOptions, NumberOptions, TimeOptions};
pub use prefixed::ForFeed;
pub use reach::Reach;
pub use shards::{FollowOptions, ShardList};

/// A flag's parser that takes one of a few words.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    words: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let meaning = |word: String| {
        words.iter().find(|(known, _)| *known == word).map(|&(_, it)| it).ok_or("unknown")
    };
    PossibleValuesParser::new(words.iter().map(|&(word, _)| word)).try_map(meaning)
}
