//! The calls that a question is about, one by one.

use std::io::Write;
use std::str::FromStr;

use numdip_rating::push_decimal;
use numdip_records::time::push_rfc3339;
use numdip_records::write::RowWriter;
use numdip_records::{Cell, same_name};

use super::{Asked, Question, Source, Sources};
use crate::columns::{DIMENSIONS, Int};
use crate::generation::{Part, sealed};
use crate::{Call, Error, Result};

/// One of the events in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment(usize);

const MOMENTS: [&str; 5] = ["start", "ringing", "fail", "answer", "end"];

impl Moment {
    fn of(self, call: &Call) -> Option<i64> {
        let failed = call.legs.iter().filter_map(|leg| leg.failed).max();
        [
            Some(call.began()),
            call.rang_at(),
            failed,
            call.answered_at(),
            call.end.map(|_| call.released_at()),
        ][self.0]
    }

    /// Reads two events, such as `ringing,answer`.
    pub fn pair(text: &str) -> std::result::Result<[Self; 2], String> {
        let (from, to) =
            text.split_once([',', ':']).ok_or("expected two events, such as ringing,answer")?;
        Ok([from.parse()?, to.parse()?])
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let found = MOMENTS.iter().position(|own| own.eq_ignore_ascii_case(name.trim()));
        found.map(Self).ok_or_else(|| format!("{name:.40?} is not one of {}", MOMENTS.join(", ")))
    }
}

const COLUMNS: [&str; 22] = [
    "id",
    "account",
    "carrier",
    "caller",
    "called",
    "lrn",
    "destination",
    "jurisdiction",
    "cause",
    "rule",
    "state",
    "legs",
    "start",
    "ringing",
    "fail",
    "answer",
    "end",
    "pdd",
    "duration",
    "cost",
    "price",
    "margin",
];

/// Calls, in the order in which they were last heard of. Imported ones come first.
pub struct Listing {
    columns: Vec<String>,
    between: Vec<[Moment; 2]>,
    /// The calls' own fields, which are the last of the columns.
    extras: Vec<String>,
    /// The positions of the calls in each part.
    found: Vec<(Part, Vec<u32>)>,
}

fn positions(asked: &Asked, source: &Source) -> Result<(Part, Vec<u32>)> {
    let mut rows = asked.select(source)?;
    asked.started(source, &mut rows)?;
    let mut positions = Vec::from_iter(
        source.columns.ints(Int::Position)?.gather(&rows).into_iter().map(|it| it as u32),
    );
    positions.dedup();
    Ok((source.part.clone(), positions))
}

impl Sources<'_> {
    pub(crate) fn list(
        mut self,
        question: &Question,
        between: &[[Moment; 2]],
        limit: Option<usize>,
    ) -> Result<Listing> {
        let (asked, mut extras) = (&self.ask(question)?, Vec::<String>::new());
        let mut find = |source: Source| {
            let found = positions(asked, &source)?;
            extras.extend(
                source
                    .columns
                    .dimension_names()
                    .into_iter()
                    .filter(|name| !found.1.is_empty() && !DIMENSIONS.contains(name))
                    .map(str::to_owned),
            );
            Ok::<_, Error>(found)
        };
        let open = self.open(asked).map(&mut find).collect::<Result<Vec<_>>>()?;
        let (mut found, mut wanted) = (Vec::new(), limit.unwrap_or(usize::MAX));
        let parts = self.into_sealed(asked);
        let raw = sealed(&parts).filter(|(part, _)| !part.is_rollup());
        for next in raw
            .map(|(part, segment)| find(Source::sealed(part, segment)?))
            .chain(open.into_iter().map(Ok))
        {
            let (part, mut positions) = next?;
            positions.truncate(wanted);
            wanted -= positions.len();
            found.push((part, positions));
            if wanted == 0 {
                break;
            }
        }
        extras.sort_by_cached_key(|name| name.to_lowercase());
        extras.dedup_by(|a, b| same_name(a, b));
        let spans =
            between.iter().map(|[from, to]| format!("{}_to_{}", MOMENTS[from.0], MOMENTS[to.0]));
        let mut columns = Vec::from_iter(COLUMNS.map(str::to_owned).into_iter().chain(spans));
        for name in &extras {
            let is_taken = columns.iter().any(|own| same_name(own, name));
            columns.push(if is_taken { format!("{name}_2") } else { name.clone() });
        }
        Ok(Listing { columns, extras, between: between.into(), found })
    }
}

impl Listing {
    /// The names of the columns: ours, the times between events, and then the calls' own.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Writes the rows, and says how many there were.
    pub fn write(&self, out: &mut RowWriter<impl Write + Send>) -> Result<usize> {
        let mut texts = vec![(Vec::new(), false); self.columns.len()];
        for (part, position) in self
            .found
            .iter()
            .flat_map(|(part, positions)| positions.iter().map(move |&it| (part, it)))
        {
            let call = Call::read(part.image(position as usize)?)
                .ok_or_else(|| Error::Refused("a call cannot be read".into()))?;
            self.describe(&call, &mut texts);
            out.row(
                texts
                    .iter()
                    .map(|(text, json)| (!text.is_empty()).then_some(Cell { text, json: *json })),
            )?;
        }
        Ok(self.found.iter().map(|(_, positions)| positions.len()).sum())
    }

    /// Gives each column's text, and whether that is a JSON number.
    fn describe(&self, call: &Call, texts: &mut [(Vec<u8>, bool)]) {
        let mut texts = texts.iter_mut();
        let mut put = |is_number: bool, write: &dyn Fn(&mut Vec<u8>)| {
            let (text, json) = texts.next().expect("each value has a column");
            text.clear();
            write(text);
            *json = is_number;
        };
        let legs = call.tried();
        let last = legs[legs.len() - 1];
        let state = match (call.refusal(), call.is_live(), call.has_expired) {
            (Some(_), ..) => "refused",
            (_, true, _) => "live",
            (.., true) => "expired",
            _ => "ended",
        };
        [call.id, call.account, last.carrier]
            .into_iter()
            .for_each(|text| put(false, &|out| out.extend(text.bytes())));
        [&call.caller, &call.called, &call.lrn]
            .into_iter()
            .for_each(|party| put(false, &|out| party.write_to(out)));
        let (cause, rule) = (call.whole(&last).cause, call.refusal().map_or("", |it| it.rule));
        for text in
            [&*call.destination, call.jurisdiction.map_or("", |it| it.name()), cause, rule, state]
        {
            put(false, &|out| out.extend(text.bytes()));
        }
        put(true, &|out| push_decimal(out, legs.len() as i64, 0));
        (0..MOMENTS.len()).for_each(|moment| {
            put(false, &|out| {
                Moment(moment).of(call).into_iter().for_each(|time| push_rfc3339(out, time))
            })
        });
        let span = |&[from, to]: &[Moment; 2]| Some(to.of(call)? - from.of(call)?);
        let seconds = |out: &mut Vec<u8>, span: Option<i64>| {
            span.into_iter().for_each(|ms| push_decimal(out, ms, 3))
        };
        [span(&[Moment(0), Moment(1)]), call.talk_ms()]
            .into_iter()
            .for_each(|span| put(true, &|out| seconds(out, span)));
        [call.cost(), call.price(), call.margin()]
            .into_iter()
            .for_each(|money| put(false, &|out| money.into_iter().for_each(|it| it.write_to(out))));
        self.between.iter().for_each(|pair| put(true, &|out| seconds(out, span(pair))));
        for name in &self.extras {
            put(false, &|out| {
                out.extend(
                    call.extras
                        .iter()
                        .find(|(own, _)| same_name(own, name))
                        .map_or("", |(_, value)| value)
                        .bytes(),
                )
            });
        }
    }
}
