//! Searches raw bytes for the text that a row must hold to pass.

use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};

/// Texts, of which a row that passes holds at least one.
#[derive(Clone)]
pub struct Literals {
    texts: Vec<String>,
    search: Search,
}

#[derive(Clone)]
enum Search {
    One(Box<Finder<'static>>),
    Several(Regex),
}

impl Literals {
    pub(crate) fn new(mut texts: Vec<&str>, ignore_case: bool) -> Option<Self> {
        texts.sort_unstable();
        texts.dedup();
        let search = match texts[..] {
            [one] if !ignore_case => Search::One(Box::new(Finder::new(one).into_owned())),
            _ => {
                let pattern =
                    Vec::from_iter(texts.iter().map(|text| regex::escape(text))).join("|");
                Search::Several(
                    RegexBuilder::new(&pattern).case_insensitive(ignore_case).build().ok()?,
                )
            }
        };
        Some(Self { texts: texts.into_iter().map(str::to_owned).collect(), search })
    }

    /// The texts.
    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.texts.iter().map(String::as_bytes)
    }

    /// Where the first of them is.
    #[inline]
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        match &self.search {
            Search::One(finder) => finder.find(bytes),
            Search::Several(regex) => regex.find(bytes).map(|found| found.start()),
        }
    }
}
