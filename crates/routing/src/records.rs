//! Finished calls, from users' files in any format and layout.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use numdip_batch::dates::{self, DateSurvey};
use numdip_events::{Call, Leg, Mark, Party, is_built_in};
use numdip_rating::{Money, Scratch, is_answered, is_unanswered, talk_ms, without_currency};
use numdip_records::time::{Reading, TimeReader};
use numdip_records::{Batch, Chunk, Input, Job, Options, Reader, Request, Row, Source};
use xxhash_rust::xxh3::xxh3_64;

use crate::offer::fault;
use crate::{Error, Plan, Result};

/// The names that each of our fields may have, the best first. Layouts give talk time as `billsec`.
/// The last is no field of ours, and stays a dimension, but says whether a call was answered.
const NAMES: [&[&str]; 16] = [
    &["start"],
    &["id", "uniqueid", "uuid", "call_id"],
    &["account"],
    &["carrier"],
    &["caller"],
    &["called"],
    &["lrn"],
    &["destination"],
    &["cause", "disposition", "hangup_cause"],
    &["billsec", "duration"],
    &["answered", "answer"],
    &["end"],
    &["pdd"],
    &["cost"],
    &["price"],
    &["disposition"],
];

/// Past this, an end stands for "not yet".
const LONGEST_SPAN_MS: i64 = 7 * 24 * 3600 * 1000;

/// Files of finished calls.
pub struct Records<'a> {
    /// The files.
    pub inputs: &'a [Input],
    /// How they are read.
    pub options: &'a Options,
    /// The account of a record that has none.
    pub account: &'a str,
    /// Told how many more bytes of input are done.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

/// The calls of one chunk.
#[derive(Default)]
pub(crate) struct Calls {
    /// Which of the inputs they are from, and the name of its file or member.
    pub(crate) file: (usize, String),
    images: Vec<u8>,
    /// Where each image ends, and what its record is known by.
    ends: Vec<(usize, Mark)>,
    /// The line, the reason and the text of each row that is no call.
    pub(crate) rejects: Vec<(u64, String, Vec<u8>)>,
}

impl Calls {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], Mark)> {
        self.ends.iter().scan(0, |start, &(end, mark)| {
            Some((&self.images[std::mem::replace(start, end)..end], mark))
        })
    }
}

impl Records<'_> {
    /// Gives `take` each chunk's calls, in order, and says why each file that failed did.
    pub(crate) fn read(
        &self,
        plan: &Plan,
        take: &mut (dyn FnMut(&Calls) -> Result<()> + Send),
    ) -> Result<Vec<String>> {
        let mut names = NAMES.concat().into_iter().map(str::to_owned);
        let request = Request {
            columns: names.next().into_iter().collect(),
            also: names.collect(),
            all: true,
            text: true,
            ..Request::default()
        };
        let reader = Reader::new(self.options, &request)
            .map_err(|error| Error::Refused(error.to_string()))?;
        let times = self.options.times();
        let job = Parsing {
            records: self,
            plan,
            reader: &reader,
            times,
            dates: DateSurvey::default(),
            taker: Mutex::new((take, Vec::new(), None)),
        };
        reader.run(self.inputs, &job);
        let (_, failures, error) = job.taker.into_inner().unwrap_or_else(PoisonError::into_inner);
        error.map_or(Ok(failures), Err)
    }
}

/// Who takes the calls, the files that have failed, and the error that stops all.
type Taker<'a> = (&'a mut (dyn FnMut(&Calls) -> Result<()> + Send), Vec<String>, Option<Error>);

struct Parsing<'a> {
    records: &'a Records<'a>,
    plan: &'a Plan,
    reader: &'a Reader,
    times: TimeReader,
    dates: DateSurvey,
    taker: Mutex<Taker<'a>>,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Parsing<'_> {
    fn time(&self, batch: &Batch, text: &str) -> std::result::Result<Option<i64>, Failure> {
        let reading = self.times.read(text.as_bytes());
        let survey = || dates::in_files(self.reader, self.records.inputs, batch, 0, &self.times);
        let order =
            matches!(reading, Ok(Reading::Ambiguous { .. })).then(|| self.dates.order(survey));
        let order = order.transpose().map_err(|why| format!("{}: {why}", batch.file()))?;
        Ok(reading.and_then(|reading| reading.resolve(order)).ok())
    }

    /// The call in a row, or why it holds none.
    fn call<'a>(
        &'a self,
        batch: &Batch<'a>,
        columns: &[Option<usize>; NAMES.len()],
        row: Row<'a>,
    ) -> std::result::Result<std::result::Result<Call<'a>, String>, Failure> {
        let text = |column: Option<usize>| {
            column
                .and_then(|it| row.cell(it))
                .filter(|it| !it.is_empty())
                .map_or("", |it| str::from_utf8(it.text).unwrap_or_default().trim())
        };
        let [
            start,
            id,
            account,
            carrier,
            caller,
            called,
            lrn,
            destination,
            cause,
            duration,
            answered,
            end,
            pdd,
            cost,
            price,
            disposition,
        ] = columns.map(text);
        if let Some(fault) = row.fault() {
            return Ok(Err(fault.to_string()));
        }
        let Some(began) = self.time(batch, start)? else {
            return Ok(Err(format!("start {start:.40?} is not a time")));
        };
        let (Some(talk), Some(pdd_ms)) = (talk_ms(duration.as_bytes()), talk_ms(pdd.as_bytes()))
        else {
            return Ok(Err(format!(
                "duration {duration:.40?} or pdd {pdd:.40?} is not a number of seconds"
            )));
        };
        let ringing = (!pdd.is_empty()).then_some(began + pdd_ms);
        let is_one_of =
            |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(answered));
        // Databases and switches have their own ways to write that there is no time.
        let is_no_time = is_one_of(&["null", "\\N"])
            || ["0000-00-00", "1970-01-01"].iter().any(|it| answered.starts_with(it));
        let answered = if is_no_time { "" } else { answered };
        let outcomes = [cause, disposition].map(str::as_bytes);
        let is_free = outcomes.into_iter().any(is_unanswered);
        let answer = match answered {
            _ if is_one_of(&["true", "1", "yes", "y", "t"]) => Some(ringing.unwrap_or(began)),
            _ if is_one_of(&["false", "0", "no", "n", "f"]) || is_free => None,
            "" => (talk > 0 || outcomes.into_iter().any(is_answered))
                .then(|| ringing.unwrap_or(began)),
            _ => match self.time(batch, answered)? {
                Some(time) => Some(time),
                None => {
                    return Ok(Err(format!(
                        "answered {answered:.40?} is neither true, false nor a time"
                    )));
                }
            },
        };
        let [given_cost, given_price] =
            [cost, price].map(|text| Money::read(without_currency(text).as_bytes()));
        // A word such as NULL says that there is none.
        for (name, text, given) in [("cost", cost, given_cost), ("price", price, given_price)] {
            if given.is_none() && text.contains(char::is_numeric) {
                return Ok(Err(format!(
                    "{name} {text:.40?} is not clearly an amount; write it as 1234.5"
                )));
            }
        }
        let end = self.time(batch, end)?;
        let span =
            answer.zip(end).filter(|_| duration.is_empty()).map(|(answer, end)| end - answer);
        if span > Some(LONGEST_SPAN_MS) {
            return Ok(Err(
                "it has no duration, and its end is over a week after its answer".into()
            ));
        }
        let talk = span.map_or(talk, |span| span.max(0));
        let party = |text| Party::read(text, self.plan.reader());
        Ok(Ok(Call {
            id,
            account: if account.is_empty() { self.records.account } else { account },
            caller: party(caller),
            called: party(called),
            lrn: party(lrn),
            destination: Cow::Borrowed(destination),
            cause,
            start: Some(began),
            end: Some(answer.map_or(end.or(ringing).unwrap_or(began), |answer| answer + talk)),
            duration_ms: answer.map(|_| talk),
            legs: vec![Leg { carrier, ringing, answer, ..Leg::default() }],
            given_cost,
            given_price,
            ..Call::default()
        }))
    }
}

/// A time with the day first and with the month first, if it could be either.
fn both_meanings(times: &TimeReader, text: &[u8]) -> Option<[i64; 2]> {
    // Most begin with their year, and need not be read again.
    if text.get(..4).is_some_and(|it| it.iter().all(u8::is_ascii_digit)) {
        return None;
    }
    let Ok(Reading::Ambiguous { dmy, mdy }) = times.read(text.trim_ascii()) else { return None };
    Some([dmy, mdy])
}

impl<'a> Job for Parsing<'a> {
    type Worker = Scratch<'a>;
    type Plan = ();
    type Sink = ();
    type Output = Calls;
    type Error = Failure;

    const ONE_SEQUENCE: bool = true;

    fn worker(&self) -> Scratch<'a> {
        Scratch::default()
    }

    fn begin(&self, _: &mut Scratch<'a>, _: &Source) -> std::result::Result<((), ()), Failure> {
        Ok(((), ()))
    }

    fn work(
        &self,
        scratch: &mut Scratch<'a>,
        (): &(),
        chunk: &mut Chunk,
        calls: &mut Calls,
    ) -> std::result::Result<usize, Failure> {
        let batch = chunk.parse()?;
        *calls = Calls { file: (batch.input(), batch.file().into()), ..Calls::default() };
        let mut requested = batch.requested().iter().copied();
        let columns =
            NAMES.map(|names| requested.by_ref().take(names.len()).fold(None, Option::or));
        let names = Vec::from_iter(batch.columns().iter().enumerate().map(|(column, name)| {
            let is_extra = !columns[..NAMES.len() - 1].contains(&Some(column))
                && !is_built_in(name)
                && !batch.is_nested(column);
            (xxh3_64(name.trim().to_lowercase().as_bytes()), is_extra.then(|| name.trim()))
        }));
        let in_either_order = self.records.options.times_in_either_order();
        for row in batch.rows() {
            let mut call = match self.call(&batch, &columns, row)? {
                Ok(call) => call,
                Err(why) => {
                    calls.rejects.push((row.line(), why, row.raw().into()));
                    continue;
                }
            };
            // The order of the columns is no part of a record.
            let mut print =
                if row.cell(columns[2].unwrap_or(usize::MAX)).is_none_or(|it| it.is_empty()) {
                    xxh3_64(call.account.as_bytes())
                } else {
                    0
                };
            for (column, cell) in row.cells().filter(|(_, cell)| !cell.is_empty()) {
                print = print
                    .wrapping_add(xxhash_rust::xxh3::xxh3_64_with_seed(cell.text, names[column].0));
                call.extras.extend(names[column].1.zip(str::from_utf8(cell.text).ok()));
            }
            self.plan
                .describe(&mut call, scratch)
                .and_then(|()| self.plan.buy(&mut call, scratch))
                .map_err(fault)?;
            call.write_to(&mut calls.images);
            let start =
                columns[0].and_then(|column| row.cell(column)).map_or(&[][..], |it| it.text);
            let starts = both_meanings(&in_either_order, start).unwrap_or([call.began(); 2]);
            calls.ends.push((calls.images.len(), Mark { print, starts }));
        }
        (self.records.progress)(batch.progress());
        Ok(calls.images.len())
    }

    fn emit(&self, (): &mut (), calls: &mut Calls) -> std::result::Result<(), Failure> {
        let (take, _, error) = &mut *self.taker.lock().unwrap_or_else(PoisonError::into_inner);
        take(calls).map_err(|why| error.insert(why).to_string().into())
    }

    fn end(
        &self,
        _: &mut Scratch<'a>,
        _: usize,
        result: std::result::Result<(), Failure>,
    ) -> ControlFlow<()> {
        let (_, failures, error) = &mut *self.taker.lock().unwrap_or_else(PoisonError::into_inner);
        failures.extend(result.err().map(|why| why.to_string()));
        if error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
