//! Keys of every kind, in one form that sorts by comparing a word and then some bytes.
//!
//! | Match | `head` | `tail` |
//! | --- | --- | --- |
//! | exact | the number's digits | empty |
//! | prefix | the digits, filled to 15 with zeros, times 16, plus their count | empty |
//! | range | the first number | the last number, inverted, so that wider ranges come first |
//! | text | the first eight bytes | the whole text |

use serde::{Deserialize, Serialize};

use crate::TextsBuf;

const MAX_DIGITS: u32 = 15;

/// How a table's keys answer a query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Match {
    /// The same number.
    #[default]
    Exact,
    /// The longest prefix of the number.
    Prefix,
    /// The narrowest range that holds the number.
    Range,
    /// The same text.
    Text,
}

impl Match {
    /// Every kind, in the order of their codes in a file.
    pub const ALL: [Self; 4] = [Self::Exact, Self::Prefix, Self::Range, Self::Text];

    /// The word that `--match` takes.
    pub fn name(self) -> &'static str {
        ["exact", "prefix", "range", "text"][self as usize]
    }

    /// Whether a key stands for an interval of numbers.
    pub fn is_interval(self) -> bool {
        matches!(self, Self::Prefix | Self::Range)
    }

    /// Where a number lies among the [intervals](Key::interval) of this kind.
    #[inline]
    pub fn point(self, number: u64) -> u64 {
        match self {
            Self::Prefix => Key::prefix(number).head,
            _ => number,
        }
    }
}

/// A borrowed key. Keys of one kind are ordered as their table stores them.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Key<'a> {
    /// Decides most comparisons.
    pub head: u64,
    /// Decides between equal heads.
    pub tail: &'a [u8],
}

impl Ord for Key<'_> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.head.cmp(&other.head).then_with(|| match (self.tail, other.tail) {
            // Numbers have no tail, and should not pay for a call to compare none.
            ([], []) => std::cmp::Ordering::Equal,
            (ours, theirs) => ours.cmp(theirs),
        })
    }
}

impl PartialOrd for Key<'_> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<'a> Key<'a> {
    /// Sorts before every other key.
    pub const FIRST: Key<'static> = Key::number(0);

    /// The key of a whole number, given as its E.164 digits.
    #[inline]
    pub const fn number(digits: u64) -> Self {
        Self { head: digits, tail: &[] }
    }

    /// The key of a prefix of up to 15 digits. No country code starts with a zero.
    #[inline]
    pub fn prefix(digits: u64) -> Self {
        let len = digits.checked_ilog10().map_or(0, |log| log + 1).min(MAX_DIGITS);
        Self::number(digits * 10u64.pow(MAX_DIGITS - len) * 16 + u64::from(len))
    }

    /// The key of a text id.
    #[inline(always)]
    pub fn text(text: &'a [u8]) -> Self {
        let head = text.first_chunk().copied().unwrap_or_else(|| {
            let mut head = [0; 8];
            head[..text.len()].copy_from_slice(text);
            head
        });
        Self { head: u64::from_be_bytes(head), tail: text }
    }

    /// The least key that sorts after this one.
    pub fn successor(self) -> KeyBuf {
        match self.tail {
            [] => Key::number(self.head + 1).into(),
            tail => KeyBuf { head: self.head, tail: [tail, &[0]].concat() },
        }
    }

    /// The first and last [point](Match::point) that a key of numbers covers.
    #[inline]
    pub fn interval(self, matching: Match) -> (u64, u64) {
        match (matching, self.tail.first_chunk()) {
            (Match::Prefix, _) => (self.head, (self.head | 15) + (self.prefix_scale() - 1) * 16),
            (Match::Range, Some(last)) => (self.head, !u64::from_be_bytes(*last)),
            _ => (self.head, self.head),
        }
    }

    /// The digits of a number, of a prefix, or of a range's first number.
    #[inline]
    pub fn digits(self, matching: Match) -> u64 {
        match matching {
            Match::Prefix => self.head / 16 / self.prefix_scale(),
            _ => self.head,
        }
    }

    #[inline(always)]
    fn prefix_scale(self) -> u64 {
        10u64.pow(MAX_DIGITS - (self.head % 16) as u32)
    }

    /// Appends the key as users see it: `+12025550143`, `+1202`, `+7900000..+7900999` or the id.
    pub fn write(self, matching: Match, out: &mut Vec<u8>) {
        let mut number = |before: &[u8], digits: u64| {
            out.extend_from_slice(before);
            out.extend_from_slice(itoa::Buffer::new().format(digits).as_bytes());
        };
        match matching {
            Match::Exact | Match::Prefix => number(b"+", self.digits(matching)),
            Match::Range => {
                number(b"+", self.head);
                number(b"..+", self.interval(matching).1);
            }
            Match::Text => out.extend_from_slice(self.tail),
        }
    }

    /// The key as users see it.
    pub fn display(self, matching: Match) -> String {
        let mut text = Vec::new();
        self.write(matching, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}

/// An owned [`Key`].
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyBuf {
    head: u64,
    tail: Vec<u8>,
}

impl KeyBuf {
    /// The key of the numbers from `first` to `last`.
    pub fn range(first: u64, last: u64) -> Self {
        Self { head: first, tail: (!last).to_be_bytes().into() }
    }

    /// Borrows the key.
    #[inline]
    pub fn key(&self) -> Key<'_> {
        Key { head: self.head, tail: &self.tail }
    }

    /// Becomes `key`, reusing memory.
    #[inline]
    pub fn set(&mut self, key: Key<'_>) {
        self.head = key.head;
        key.tail.clone_into(&mut self.tail);
    }
}

impl From<Key<'_>> for KeyBuf {
    fn from(key: Key<'_>) -> Self {
        Self { head: key.head, tail: key.tail.into() }
    }
}

/// A list of keys of one kind.
#[derive(Clone, Default)]
pub struct KeyList {
    pub(crate) heads: Vec<u64>,
    /// Left empty while no key has a tail.
    pub(crate) tails: TextsBuf,
}

impl KeyList {
    /// Adds a key.
    #[inline]
    pub fn push(&mut self, key: Key<'_>) {
        self.heads.push(key.head);
        if !key.tail.is_empty() {
            self.tails.push(key.tail);
        }
    }

    /// The key at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Key<'_> {
        let tail = if self.tails.is_empty() { &[] } else { self.tails.get(index) };
        Key { head: self.heads[index], tail }
    }

    /// How many keys there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    /// Every key, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Key<'_>> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// How many keys pass `test`, given that those come first.
    pub fn partition_point(&self, test: impl Fn(Key<'_>) -> bool) -> usize {
        crate::packed::partition_point(0..self.len(), |index| test(self.get(index)))
    }

    /// Empties the list and keeps its memory.
    pub fn clear(&mut self) {
        self.heads.clear();
        self.tails.clear();
    }
}
