//! Tests fields against one term.

use std::cmp::Ordering;

use numdip_number::Number;
use numdip_records::time::{DateOrder, Reading};
use numdip_records::{Cell, json_any_item};

use crate::decimal::small_integer;
use crate::term::{Bound, Test, is_in_doubt, may_be_national};
use crate::{Error, Result, Term, decimal};

/// Finds the order of day and month in one of the filter's columns, once a date needs it.
pub type Dates<'a> = &'a dyn Fn(usize) -> Result<DateOrder>;

/// What a term makes of a field. Of an array's items, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It is empty, where a number or a time is needed.
    Blank,
    /// It is not the number or the time that is needed.
    Unfit,
    /// It does not pass.
    No,
    /// It passes.
    Yes,
}

/// What one thread reuses.
#[derive(Default)]
pub struct Scratch {
    numbers: Vec<Option<Number>>,
    /// The verdict that each of `numbers` is for.
    places: Vec<u32>,
}

/// Gives a verdict for each field that it is shown.
pub struct Judge<'a> {
    term: &'a Term,
    scratch: &'a mut Scratch,
    verdicts: &'a mut Vec<Verdict>,
    dates: Dates<'a>,
    order: Option<DateOrder>,
    failure: Option<Error>,
}

/// Daylight saving can put local times out of order by this much.
const CLOCK_CHANGE_MS: i64 = 2 * 3600 * 1000;

impl Term {
    /// Starts to append to `verdicts`. They are right only once the judge has finished.
    pub fn judge<'a>(
        &'a self,
        scratch: &'a mut Scratch,
        verdicts: &'a mut Vec<Verdict>,
        dates: Dates<'a>,
    ) -> Judge<'a> {
        Judge { term: self, scratch, verdicts, dates, order: None, failure: None }
    }

    /// Whether one field of plain text passes. A date that could be either way round fails.
    #[inline]
    pub fn passes(&self, text: &[u8]) -> Result<bool> {
        let (mut scratch, mut verdicts) = (Scratch::default(), Vec::new());
        let dates = &|_| Err(Error::Data("a date could be day first or month first".into()));
        let mut judge = self.judge(&mut scratch, &mut verdicts, dates);
        let verdict = judge.text(text);
        if judge.scratch.numbers.is_empty() {
            return judge.failure.map_or(Ok(verdict == Verdict::Yes), Err);
        }
        judge.verdicts.push(verdict);
        judge.finish().map(|()| verdicts[0] == Verdict::Yes)
    }

    /// The verdict of a term on any column, on a row that has no fields.
    pub fn verdict_on_nothing(&self) -> Verdict {
        verdict(self.negated && !self.compares())
    }

    /// Joins its verdicts on two of a row's fields. `*!~text` passes only if no field holds the text.
    pub fn join(&self, a: Verdict, b: Verdict) -> Verdict {
        if self.verdict_on_nothing() == Verdict::Yes { a.min(b) } else { a.max(b) }
    }

    /// Whether no field passes that differs from `low` and `high` only in its digits, and whose
    /// digits lie between theirs.
    pub fn rules_out(&self, low: &[u8], high: &[u8]) -> bool {
        let is_plain = |text: &[u8]| text.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
        let is_iso = |text: &[u8]| {
            text.get(4) == Some(&b'-') && !text.iter().skip(10).any(|byte| b"+-M".contains(byte))
        };
        let none_pass = |passes: &[bool; 3], low: Ordering, high: Ordering| {
            !passes[slot(low)..=slot(high)].contains(&true)
        };
        match &self.test {
            Test::Equal(text) => !self.negated && !(low..=high).contains(&&text[..]),
            Test::Compare(Bound::Number(bound, _), passes) if is_plain(low) => decimal(low)
                .zip(decimal(high))
                .is_some_and(|(low, high)| none_pass(passes, low.cmp(bound), high.cmp(bound))),
            Test::Compare(Bound::Time(times, bound), passes) if is_iso(low) => {
                match [low, high].map(|it| times.read(it)) {
                    [Ok(Reading::Certain(low)), Ok(Reading::Certain(high))] if low <= high => {
                        none_pass(
                            passes,
                            (low - CLOCK_CHANGE_MS).cmp(bound),
                            (high + CLOCK_CHANGE_MS).cmp(bound),
                        )
                    }
                    _ => false,
                }
            }
            _ => false,
        }
    }
}

#[inline(always)]
fn slot(ordering: Ordering) -> usize {
    (ordering as i8 + 1) as usize
}

#[inline(always)]
fn verdict(passes: bool) -> Verdict {
    if passes { Verdict::Yes } else { Verdict::No }
}

impl Judge<'_> {
    /// Judges the next field.
    #[inline(always)]
    pub fn push(&mut self, cell: Option<Cell<'_>>) {
        let verdict = self.cell(cell);
        self.verdicts.push(verdict);
    }

    /// Judges the next row by all of its fields.
    pub fn push_any<'c>(&mut self, cells: impl Iterator<Item = Cell<'c>>) {
        let term = self.term;
        let verdict = cells
            .fold(term.verdict_on_nothing(), |all, cell| term.join(all, self.cell(Some(cell))));
        self.verdicts.push(verdict);
    }

    /// Makes the look-ups that were left to be made together.
    pub fn finish(self) -> Result<()> {
        if let (Test::In(set), Scratch { numbers, places }) = (&self.term.test, self.scratch) {
            let mut passes = vec![self.term.negated; numbers.len()];
            let found =
                set.find_numbers(numbers, &mut |number| passes[number] = !self.term.negated);
            for (place, passes) in places.drain(..).zip(passes) {
                self.verdicts[place as usize] = self.verdicts[place as usize].max(verdict(passes));
            }
            numbers.clear();
            found?;
        }
        self.failure.map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn cell(&mut self, cell: Option<Cell<'_>>) -> Verdict {
        match cell {
            Some(Cell { text, json: false }) => self.text(text),
            Some(Cell { text, json: true }) => self.json(text),
            None => self.text(&[]),
        }
    }

    fn json(&mut self, text: &[u8]) -> Verdict {
        let mut best = None;
        let mut item = |item: Cell| {
            best = best.max(Some(self.text(if item.is_empty() { &[] } else { item.text })));
            best == Some(Verdict::Yes)
        };
        json_any_item(text, &mut item).unwrap_or_else(|| item(Cell { text, json: true }));
        best.unwrap_or_else(|| self.text(&[]))
    }

    #[inline(always)]
    fn text(&mut self, text: &[u8]) -> Verdict {
        let term = self.term;
        let unfit = || if text.trim_ascii().is_empty() { Verdict::Blank } else { Verdict::Unfit };
        let holds = match &term.test {
            Test::Equal(wanted) => text == wanted,
            Test::Starts(start) => text.starts_with(start),
            Test::Contains(finder) => finder.find(text).is_some(),
            Test::Regex(regex) => regex.is_match(text),
            Test::Is(reader, number) => reader.read(text) == Ok(*number),
            Test::IsUnder(reader, prefix) => {
                // The key of a table of prefixes or ranges is no number.
                let begins_so =
                    |_| text.starts_with(b"+") && text.starts_with(prefix.to_string().as_bytes());
                reader.read(text).map_or_else(begins_so, |number| prefix.covers(number))
            }
            Test::Compare(Bound::Number(_, Some(bound)), passes)
                if let Some(number) = small_integer(text) =>
            {
                passes[slot(number.cmp(bound))]
            }
            Test::Compare(Bound::Number(bound, _), passes) => {
                let Some(number) = decimal(text) else { return unfit() };
                passes[slot(number.cmp(bound))]
            }
            Test::Compare(Bound::Time(times, bound), passes) => {
                let Ok(reading) = times.read(text) else { return unfit() };
                self.in_order(reading, |time| passes[slot(time.cmp(bound))])
            }
            Test::In(set) => match set.reader().map(|reader| (reader, reader.read(text))) {
                // A listed national number may also be a valid one abroad, which is not listed.
                Some((reader, _)) if term.negated && may_be_national(reader, text) => {
                    return unfit();
                }
                Some((reader, Ok(number))) if !is_in_doubt(reader, text, number) => {
                    self.scratch.numbers.push(Some(number));
                    self.scratch.places.push(self.verdicts.len() as u32);
                    return Verdict::No;
                }
                None if !text.trim_ascii().is_empty() => {
                    set.has_text(text).unwrap_or_else(|error| self.fail(error))
                }
                _ => return unfit(),
            },
        };
        verdict(holds != term.negated)
    }

    /// Tests a time, asking which way round its date is only if that matters.
    #[inline(always)]
    fn in_order(&mut self, reading: Reading, test: impl Fn(i64) -> bool) -> bool {
        match reading {
            Reading::Certain(time) | Reading::Deciding(_, time) => test(time),
            Reading::Ambiguous { dmy, mdy } => {
                if self.order.is_none() && self.failure.is_none() && test(dmy) != test(mdy) {
                    let unnamed = "a date could be day first or month first; name its column in the term, \
                                   or say which with --date-order dmy or mdy";
                    let order = self
                        .term
                        .column
                        .map_or_else(|| Err(Error::Data(unnamed.into())), self.dates);
                    self.order = order.map_err(|error| self.fail(error)).ok();
                }
                test(if self.order == Some(DateOrder::Mdy) { mdy } else { dmy })
            }
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) -> bool {
        self.failure.get_or_insert(error);
        false
    }
}
