//! One term, compiled.

use std::sync::Arc;

use memchr::memmem::Finder;
use numdip_number::{Number, Prefix, Reader};
use numdip_records::time::TimeReader;
use regex::bytes::{Regex, RegexBuilder};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::syntax::{Operator, Parts};
use crate::{Result, decimal};

/// A table, as `in` sees it.
pub trait Set: Send + Sync {
    /// How its numbers are read, or `None` if its keys are text.
    fn reader(&self) -> Option<&Reader>;
    /// Calls `found` with the place of each number that has a hit.
    fn find_numbers(&self, numbers: &[Option<Number>], found: &mut dyn FnMut(usize)) -> Result<()>;
    /// Whether an id has a hit.
    fn has_text(&self, id: &[u8]) -> Result<bool>;
}

/// A table, or why it cannot be opened.
pub type OpenedSet = std::result::Result<Arc<dyn Set>, String>;

/// What terms are compiled against.
pub struct Context<'a> {
    /// How numbers are read.
    pub numbers: numdip_number::Options,
    /// How times are read.
    pub times: TimeReader,
    /// The time from which ages count back, in milliseconds since 1970.
    pub now_ms: i64,
    /// Letter case does not matter.
    pub ignore_case: bool,
    /// Opens the tables that `in` names.
    pub sets: &'a dyn Fn(&str) -> OpenedSet,
}

/// One test of one column.
pub struct Term {
    pub(crate) text: String,
    pub(crate) id: usize,
    pub(crate) column: Option<usize>,
    pub(crate) test: Test,
    pub(crate) negated: bool,
    /// Text that every field which passes holds, in some letter case if that is ignored.
    pub(crate) literal: Option<String>,
}

pub(crate) enum Test {
    Equal(Vec<u8>),
    Starts(Vec<u8>),
    Contains(Box<Finder<'static>>),
    Regex(Regex),
    Compare(Bound, [bool; 3]),
    Is(Box<Reader>, Number),
    IsUnder(Box<Reader>, Prefix),
    In(Arc<dyn Set>),
}

/// What a field is compared with. A test passes by whether the field is less, equal or more.
pub(crate) enum Bound {
    /// With the number as an integer too, if it is one.
    Number(Decimal, Option<u64>),
    Time(TimeReader, i64),
}

/// The one key, or the start of the keys, that a term lets through.
#[derive(Clone, Copy, Debug)]
pub enum Wanted<'a> {
    /// This text.
    Text(&'a [u8]),
    /// Text that begins with this.
    TextUnder(&'a [u8]),
    /// This number.
    Number(Number),
    /// Numbers that begin with this.
    NumberUnder(Prefix),
}

impl Term {
    /// Compiles the `id`th term, and adds its column to `columns` if it is new.
    pub(crate) fn new(
        text: &str,
        id: usize,
        columns: &mut Vec<String>,
        context: &Context,
    ) -> Result<Self> {
        let parts = Parts::of(text)?;
        let (value, fold) = (parts.value, context.ignore_case);
        let regex = |pattern: &str| {
            let built = RegexBuilder::new(pattern).case_insensitive(fold).build();
            built.map(Test::Regex).map_err(|error| regex_error(&parts, &error))
        };
        let is_wild = parts.operator == Operator::Like && value.contains(['*', '?']);
        let start = value.strip_suffix('*').filter(|start| !start.contains(['*', '?']));
        let test = match parts.operator {
            Operator::Like if let Some(start) = start.filter(|_| !fold) => {
                Test::Starts(start.into())
            }
            Operator::Like if is_wild => {
                let escaped = regex::escape(value)
                    .replace(r"\*", "(?s-u:.)*")
                    .replace(r"\?", r"(?:(?s:.)|(?-u:[\x80-\xff]))");
                regex(&format!("^{escaped}$"))?
            }
            Operator::Like | Operator::Equal if fold => {
                regex(&format!("^{}$", regex::escape(value)))?
            }
            Operator::Like | Operator::Equal => Test::Equal(value.into()),
            Operator::Contains if fold => regex(&regex::escape(value))?,
            Operator::Contains => Test::Contains(Box::new(Finder::new(value).into_owned())),
            Operator::Regex => regex(value)?,
            Operator::Less => Test::Compare(bound(&parts, context)?, [true, false, false]),
            Operator::AtMost => Test::Compare(bound(&parts, context)?, [true, true, false]),
            Operator::More => Test::Compare(bound(&parts, context)?, [false, false, true]),
            Operator::AtLeast => Test::Compare(bound(&parts, context)?, [false, true, true]),
            Operator::Is => number_test(&parts, context)?,
            Operator::In => Test::In((context.sets)(value.trim()).map_err(|why| parts.error(why))?),
        };
        let literal = match parts.operator {
            Operator::Like => value.split(['*', '?']).max_by_key(|piece| piece.len()),
            Operator::Equal | Operator::Contains => Some(value),
            _ => None,
        };
        let column = (parts.column != "*").then(|| {
            columns.iter().position(|known| known == parts.column).unwrap_or_else(|| {
                columns.push(parts.column.into());
                columns.len() - 1
            })
        });
        let literal =
            literal.filter(|literal| !literal.is_empty() && !parts.negated).map(str::to_owned);
        Ok(Self { text: text.into(), id, column, test, negated: parts.negated, literal })
    }

    /// The term's place among its filter's.
    pub fn id(&self) -> usize {
        self.id
    }

    /// The place of its column among the filter's, or `None` for any column.
    pub fn column(&self) -> Option<usize> {
        self.column
    }

    /// What an index could look for, to find every field that passes.
    pub fn wanted(&self) -> Option<Wanted<'_>> {
        match &self.test {
            _ if self.negated => None,
            Test::Equal(text) => Some(Wanted::Text(text)),
            Test::Starts(text) => Some(Wanted::TextUnder(text)),
            Test::Is(_, number) => Some(Wanted::Number(*number)),
            Test::IsUnder(_, prefix) => Some(Wanted::NumberUnder(*prefix)),
            _ => None,
        }
    }

    /// The likely reason, if fields could not be compared, and what to do about it.
    pub fn advice(&self) -> Option<String> {
        let advice = match &self.test {
            Test::In(set) if self.negated && set.reader().is_some_and(is_undeclared) => {
                "digits with no + may be a national number, so they do not pass; name their \
                 country with --region, or say --numbers international"
            }
            Test::Compare(Bound::Number(_, Some(10_000_000..)), _) => {
                "bare digits are taken as a number; write a date as 2025-03-31"
            }
            _ => return None,
        };
        Some(format!("{}: {advice}", self.text))
    }

    /// Whether a field can fail to be what the term needs, which is counted.
    pub(crate) fn compares(&self) -> bool {
        matches!(self.test, Test::Compare(..) | Test::In(_))
    }
}

fn bound(parts: &Parts, context: &Context) -> Result<Bound> {
    let value = parts.value.trim();
    if let Some(number) = decimal(value.as_bytes()) {
        return Ok(Bound::Number(number, number.to_u64().filter(|_| number.is_integer())));
    }
    match context.times.argument(value, context.now_ms) {
        Ok(time) => Ok(Bound::Time(context.times.clone(), time)),
        Err(why) => Err(parts.error(format!("expected a number or a time, but {value:?} {why}"))),
    }
}

/// With no region given, fields are read as they would be dialled where the number itself is.
fn number_test(parts: &Parts, context: &Context) -> Result<Test> {
    let (value, reader) = (parts.value.trim(), Reader::new(&context.numbers));
    let refuse = |why| parts.error(format!("{value:?} {why}"));
    let at_home = |code: Option<u16>, region| {
        let main =
            || Number::from_digits(u64::from(code?) * 10_u64.pow(9)).and_then(Number::region);
        let region = context.numbers.region.or(region).or_else(main);
        Box::new(Reader::new(&numdip_number::Options { region, ..context.numbers.clone() }))
    };
    if let Some(start) = value.strip_suffix('*') {
        let prefix = reader.read_start(start.as_bytes()).map_err(refuse)?;
        return Ok(Test::IsUnder(at_home(prefix.country_code(), None), prefix));
    }
    match reader.read(value.as_bytes()).map_err(refuse)? {
        number if is_in_doubt(&reader, value.as_bytes(), number) => {
            Err(refuse(numdip_number::NoNumber::NeedsRegion))
        }
        number => Ok(Test::Is(at_home(None, number.region()), number)),
    }
}

/// Whether bare digits, read with no region, may well be a national number and not this one.
pub(crate) fn is_in_doubt(reader: &Reader, text: &[u8], number: Number) -> bool {
    may_be_national(reader, text) && !number.is_valid()
}

/// Whether a number is bare digits, and nothing says how those are read.
pub(crate) fn may_be_national(reader: &Reader, text: &[u8]) -> bool {
    is_undeclared(reader) && !text.starts_with(b"+") && reader.is_bare(text)
}

fn is_undeclared(reader: &Reader) -> bool {
    reader.options().region.is_none() && reader.options().numbers.is_none()
}

/// The library shows the pattern with a mark under the fault, and ends with the reason.
fn regex_error(parts: &Parts, error: &regex::Error) -> crate::Error {
    let message = error.to_string();
    let column = message.lines().nth(2).and_then(|marks| marks.find('^')?.checked_sub(4));
    let offset = column
        .and_then(|column| parts.value.char_indices().nth(column))
        .map_or(0, |(offset, _)| offset);
    parts.error_at(offset, message.lines().last().unwrap_or_default().trim_start_matches("error: "))
}
