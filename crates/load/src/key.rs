//! Reads a row's keys.

use numdip_number::{NoNumber, Number, Numbers, Reader};
use numdip_table::{Key, KeyBuf, Match};

use crate::template::Template;
use crate::{Codes, Error, Result, Settings, codes};

/// How a feed is keyed.
pub(crate) struct Keying {
    pub(crate) matching: Match,
    first: Template,
    last: Option<Template>,
    codes: Option<Codes>,
    reader: Reader,
}

/// What bare digits turned out to be, where the options leave that open.
#[derive(Clone, Default)]
pub(crate) struct Doubts {
    /// Keys with no `+` or exit code.
    pub(crate) bare: u64,
    /// Those that are no valid number, or that as prefixes lie outside the region.
    pub(crate) unlikely: u64,
    /// One of those that was accepted.
    pub(crate) example: Option<String>,
}

/// What one thread keeps from row to row.
#[derive(Default)]
pub(crate) struct Keys {
    /// The last row's keys are the first `count`.
    found: Vec<KeyBuf>,
    count: usize,
    texts: [Vec<u8>; 2],
    pub(crate) doubts: Doubts,
}

impl Keys {
    pub(crate) fn clear(&mut self) {
        self.count = 0;
    }

    #[inline(always)]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = Key<'_>> {
        self.found[..self.count].iter().map(KeyBuf::key)
    }
}

impl Keying {
    /// Adds the columns that keys are made from to `request`.
    pub(crate) fn new(settings: &Settings, request: &mut Vec<String>) -> Result<Self> {
        let feed = &settings.feed;
        let missing =
            "say which column holds the key with --key; `numdip inspect PATH` shows the columns";
        let matching = feed.matching.unwrap_or_default();
        let mut parse = |key: &String| Template::parse(key, matching == Match::Text, request);
        let first = parse(feed.key.as_ref().ok_or_else(|| Error::Options(missing.into()))?)?;
        let last = feed.key_end.as_ref().map(parse).transpose()?;
        let is_listed = matches!(feed.codes, Some(Codes::List | Codes::Stem));
        if last.is_some() && matching != Match::Range {
            return Err(Error::Options("--key-end needs --match range".into()));
        } else if is_listed && matches!(matching, Match::Range | Match::Text) {
            return Err(Error::Options("--codes needs --match prefix or exact".into()));
        }
        Ok(Self {
            matching,
            first,
            last,
            codes: feed.codes,
            reader: Reader::new(&settings.numbers),
        })
    }

    /// Reads the keys of a row, given its text in each requested column. It has none if a part is
    /// empty. An error is the reason to reject the row.
    #[inline(always)]
    pub(crate) fn read<'a>(
        &self,
        cell: impl Fn(usize) -> &'a [u8],
        keys: &mut Keys,
    ) -> std::result::Result<(), String> {
        let Keys { found, count, texts: [first, last], doubts } = keys;
        *count = 0;
        let Some(text) = self.first.fill(|request| cell(request), first) else { return Ok(()) };
        let mut push = |key: Key<'_>| {
            found.resize_with(found.len().max(*count + 1), KeyBuf::default);
            found[*count].set(key);
            *count += 1;
        };
        match (self.matching, self.codes) {
            (Match::Text, _) => push(Key::text(text)),
            (Match::Range, _) => {
                let ends = match &self.last {
                    Some(template) => {
                        template.fill(|request| cell(request), last).map(|last| (text, last))
                    }
                    None => Some(split_range(text)?),
                };
                if let Some((first, last)) = ends {
                    push(range(self.number(first, doubts)?, self.number(last, doubts)?)?.key());
                }
            }
            (_, Some(rule @ (Codes::List | Codes::Stem))) => {
                let unclear = || {
                    reason(text, "is not a list of up to 10,000 codes, or of ranges such as 38-39")
                };
                for code in codes::expand(&self.first, rule, &cell).ok_or_else(unclear)? {
                    push(self.one(&code, doubts)?);
                }
            }
            (Match::Prefix, None)
                if let Some(list) =
                    self.first.columns().map(&cell).find(|it| codes::may_be_several(it)) =>
            {
                return Err(reason(
                    list,
                    "may be several codes; say how to read it with --codes list, stem or one",
                ));
            }
            _ => push(self.one(text, doubts)?),
        }
        Ok(())
    }

    #[inline(always)]
    fn one(&self, text: &[u8], doubts: &mut Doubts) -> std::result::Result<Key<'static>, String> {
        if self.matching == Match::Exact {
            return self.number(text, doubts).map(|number| Key::number(number.digits()));
        }
        let (prefix, options) = (
            self.reader.read_prefix(text).map_err(|why| reason(text, why))?,
            self.reader.options(),
        );
        if let Some(region) =
            options.region.filter(|_| options.numbers != Some(Numbers::International))
            && self.reader.is_bare(text)
        {
            doubts.note(text, prefix.country_code() == Some(region.country_code()), true);
        }
        Ok(Key::prefix(prefix.digits()))
    }

    #[inline(always)]
    fn number(&self, text: &[u8], doubts: &mut Doubts) -> std::result::Result<Number, String> {
        let (read, options) = (self.reader.read(text), self.reader.options());
        if options.region.is_none()
            && options.numbers.is_none()
            && matches!(read, Ok(_) | Err(NoNumber::NeedsRegion))
            && !text.starts_with(b"+")
            && self.reader.is_bare(text)
        {
            doubts.note(text, read.is_ok_and(Number::is_valid), read.is_ok());
        }
        read.map_err(|why| reason(text, why))
    }
}

impl Doubts {
    fn note(&mut self, text: &[u8], is_likely: bool, is_accepted: bool) {
        self.bare += 1;
        self.unlikely += u64::from(!is_likely);
        if !is_likely && is_accepted && self.example.is_none() {
            self.example = Some(String::from_utf8_lossy(text).into_owned());
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.bare += other.bare;
        self.unlikely += other.unlikely;
        self.example = self.example.take().or(other.example);
    }
}

/// Reads a key as a user names it: a number, a prefix, `FIRST..LAST`, or an id.
pub fn read_key(
    matching: Match,
    reader: &Reader,
    text: &str,
) -> std::result::Result<KeyBuf, String> {
    let text = text.trim().as_bytes();
    let number = |text: &[u8]| reader.read(text).map_err(|why| reason(text, why));
    Ok(match matching {
        Match::Exact => Key::number(number(text)?.digits()).into(),
        Match::Prefix => {
            Key::prefix(reader.read_prefix(text).map_err(|why| reason(text, why))?.digits()).into()
        }
        Match::Range => {
            split_range(text).and_then(|(first, last)| range(number(first)?, number(last)?))?
        }
        Match::Text if text.is_empty() => return Err(reason(text, NoNumber::Empty)),
        Match::Text => Key::text(text).into(),
    })
}

fn split_range(text: &[u8]) -> std::result::Result<(&[u8], &[u8]), String> {
    let dots = text.windows(2).position(|pair| pair == b"..");
    let ends = dots.map(|dots| (&text[..dots], &text[dots + 2..]));
    ends.ok_or_else(|| {
        reason(
            text,
            "is not FIRST..LAST; if a feed has another column for LAST, load it with --key-end",
        )
    })
}

fn range(first: Number, last: Number) -> std::result::Result<KeyBuf, String> {
    if first.len() != last.len() {
        return Err(format!(
            "the ends of {first}..{last} differ in length; pad them, as in {{COLUMN:07}}"
        ));
    } else if first > last {
        return Err(format!("{first}..{last} ends before it begins"));
    }
    Ok(KeyBuf::range(first.digits(), last.digits()))
}

/// Why a value cannot be used, with the start of the value.
#[cold]
pub(crate) fn reason(text: &[u8], why: impl std::fmt::Display) -> String {
    format!("{:?} {why}", String::from_utf8_lossy(&text[..text.len().min(80)]))
}
