//! What `rate` adds to each record in place of a table's values: billed seconds, and a cost.

use numdip_number::Number;
use numdip_rating::{
    Deck, Jurisdiction, Labels, Money, Scratch, is_answered, is_unanswered, push_decimal, talk_ms,
};
use numdip_records::Batch;
use numdip_store::{At, Cells, Hits};

use super::{Error, Result, Summary};

/// How records are rated.
pub struct Rating {
    /// The rates.
    pub deck: Deck,
    /// The column of talk time. By default it is `billsec`, or else `duration`.
    pub duration: Option<String>,
    /// The column of the routing number, if that picks the rate where a record has one.
    pub lrn: Option<String>,
    /// A file that lacks that column is refused.
    pub needs_lrn: bool,
    /// The tables in which to dip the numbers called, in place of that.
    pub portability: Option<Labels>,
    /// The states, and the column of the caller.
    pub states: Option<(Labels, String)>,
}

/// What one thread reuses.
#[derive(Default)]
pub(super) struct Rater<'a> {
    scratch: Scratch<'a>,
    called: Vec<Option<Number>>,
    /// For each row that could be rated, its billed seconds and its cost.
    charges: Vec<Option<(i64, Money)>>,
}

/// Some of a batch's rows, from `first` on.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub(super) batch: Batch<'a>,
    pub(super) first: usize,
    pub(super) at: At<'a>,
}

impl Rating {
    /// The columns that it reads. They are the last of a request.
    pub(super) fn columns(&self) -> [&str; 5] {
        let [best, other] =
            self.duration.as_deref().map_or(["billsec", "duration"], |named| [named; 2]);
        [
            best,
            other,
            "disposition",
            self.lrn.as_deref().unwrap_or(best),
            self.states.as_ref().map_or(best, |it| &it.1),
        ]
    }

    /// The first column that it cannot do without, and that was not among those found for a request.
    pub(super) fn lacking(&self, requested: &[Option<usize>]) -> Option<&str> {
        let [.., lrn, caller] = *requested else { return None };
        let lrn = self.lrn.as_deref().filter(|_| self.needs_lrn && lrn.is_none());
        lrn.or(self.states.as_ref().map(|it| &*it.1).filter(|_| caller.is_none()))
    }

    /// The tables besides the deck.
    pub(super) fn labels(&self) -> impl Iterator<Item = &Labels> {
        self.portability.iter().chain(self.states.as_ref().map(|(states, _)| states))
    }
}

impl Rows<'_> {
    fn requested(&self) -> [Option<usize>; 5] {
        *self.batch.requested().last_chunk().expect("the rating's columns were requested")
    }

    fn at(&self, row: usize) -> At<'static> {
        match self.at {
            At::Each(times) => At::Time(times[row]),
            At::Time(time) => At::Time(time),
            At::Now => At::Now,
        }
    }
}

impl<'a> Rater<'a> {
    /// Replaces each number called with the one that picks its rate.
    pub(super) fn dip(
        &mut self,
        rating: &'a Rating,
        rows: Rows,
        numbers: &mut [Option<Number>],
    ) -> Result<()> {
        let (lrns, reader) =
            (rows.batch.column(rows.requested()[3]), rating.deck.lookup().reader());
        numbers.clone_into(&mut self.called);
        for (row, number) in numbers.iter_mut().enumerate() {
            let Some(called) = *number else { continue };
            let lrn = match &rating.portability {
                Some(ported) => ported
                    .of(called, rows.at(row), &mut self.scratch)?
                    .and_then(|text| ported.routing_number(text, called)),
                None if rating.lrn.is_some() => lrns
                    .cell(rows.first + row)
                    .and_then(|cell| reader.read_beside(called, cell.text).ok()),
                None => None,
            };
            *number = lrn.or(*number);
        }
        Ok(())
    }

    /// Works out each row's two values from its hit in the deck.
    pub(super) fn rate(
        &mut self,
        rating: &'a Rating,
        rows: Rows,
        hits: &Hits,
        values: &mut [Cells],
        summary: &mut Summary,
    ) -> Result<()> {
        let (batch, [best, other, disposition, _, caller]) = (rows.batch, rows.requested());
        if best.or(other).is_none() {
            let (file, name) = (batch.file(), rating.columns()[1]);
            return Err(Error::Refused(format!(
                "{file}: there is no column {name:?}; name the one that has the talk time with --duration"
            )));
        }
        let [durations, dispositions, callers] =
            [best.or(other), disposition, caller].map(|column| batch.column(column));
        rating.deck.prefetch(hits);
        self.charges.clear();
        for (row, &called) in self.called.iter().enumerate() {
            let outcome = disposition.and_then(|_| dispositions.cell(rows.first + row));
            let outcome = outcome.map_or(&[][..], |cell| cell.text);
            let talk = durations.cell(rows.first + row).and_then(|cell| match cell {
                _ if is_unanswered(outcome) => Some(0),
                _ if cell.is_empty() => (!is_answered(outcome)).then_some(0),
                _ => talk_ms(cell.text),
            });
            let charge = match (talk, called.zip(hits.get(row))) {
                (Some(0), _) => Some((0, Money(0))),
                (Some(talk), Some((called, hit))) => {
                    let caller = || {
                        callers
                            .cell(rows.first + row)
                            .and_then(|cell| rating.deck.lookup().reader().read(cell.text).ok())
                    };
                    let place = |(states, _): &'a (Labels, _)| {
                        Jurisdiction::of(states, caller(), called, rows.at(row), &mut self.scratch)
                    };
                    let jurisdiction = rating.states.as_ref().map(place).transpose()?.flatten();
                    rating
                        .deck
                        .tariff_of(hit, jurisdiction, &mut self.scratch)?
                        .map(|tariff| (tariff.billed_s(talk), tariff.charge(talk)))
                }
                _ => None,
            };
            let (seconds, cost) = charge.unwrap_or_default();
            summary.rated.add(u64::from(charge.is_none()), seconds, cost);
            self.charges.push(charge);
        }
        let charges = &self.charges;
        values[0].fill(charges.len(), |row, out| {
            charges[row].map(|(seconds, _)| push_decimal(out, seconds, 0)).is_some()
        });
        values[1].fill(charges.len(), |row, out| {
            charges[row].map(|(_, cost)| cost.write_to(out)).is_some()
        });
        Ok(())
    }
}

/// The totals of the records that were rated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rated {
    /// Rows with talk, or with no readable duration, that have no cost.
    pub unrated: u64,
    /// The seconds billed.
    pub billed_seconds: i64,
    /// What they cost.
    pub cost: Money,
}

impl Rated {
    #[inline]
    pub(super) fn add(&mut self, unrated: u64, billed_seconds: i64, cost: Money) {
        self.unrated += unrated;
        self.billed_seconds += billed_seconds;
        self.cost.0 = self.cost.0.saturating_add(cost.0);
    }
}
