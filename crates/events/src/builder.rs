//! Turns calls into columns.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use numdip_records::same_name;

use crate::columns::{
    Bitmaps, CALL, Columns, DIMENSIONS, INTS, Int, Ints, LEG, PARTIES, TextList, Texts, Values,
};
use crate::{Call, Leg, Party, Result, is_effective};

/// One dimension's values, and each row's code.
struct Dimension {
    name: String,
    codes: Vec<u32>,
    values: TextList,
    known: HashTable<u32>,
    /// As of the last [`Builder::index`].
    bitmaps: Option<Bitmaps>,
}

impl Dimension {
    fn new(name: &str, rows: usize) -> Self {
        let mut values = TextList::default();
        values.push(b"");
        Self {
            name: name.into(),
            codes: vec![0; rows],
            values,
            known: HashTable::new(),
            bitmaps: None,
        }
    }

    fn ints(&self) -> Ints<'_> {
        Ints {
            greatest: self.values.len() as i64 - 1,
            values: Values::U32(&self.codes),
            ..Ints::ZEROS
        }
    }

    #[inline]
    fn code(&mut self, value: &[u8], hasher: &RandomState) -> u32 {
        if value.is_empty() {
            return 0;
        }
        let text = |code: &u32| self.values.texts().get(*code as usize);
        let entry = self.known.entry(
            hasher.hash_one(value),
            |code| text(code) == value,
            |code| hasher.hash_one(text(code)),
        );
        let code = *entry.or_insert(self.values.len() as u32).get();
        if code as usize == self.values.len() {
            self.values.push(value);
        }
        code
    }
}

/// Columns in memory, to which rows can be added.
pub(crate) struct Builder {
    ints: [Vec<i64>; INTS],
    bounds: [(i64, i64); INTS],
    /// The [`DIMENSIONS`], and then any others.
    dimensions: Vec<Dimension>,
    parties: Dimension,
    hasher: RandomState,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            ints: Default::default(),
            bounds: [(i64::MAX, i64::MIN); INTS],
            dimensions: DIMENSIONS.map(|name| Dimension::new(name, 0)).into(),
            parties: Dimension::new(PARTIES, 0),
            hasher: RandomState::default(),
        }
    }
}

impl Builder {
    pub(crate) fn with_capacity(rows: usize) -> Self {
        let mut builder = Self::default();
        builder.ints.iter_mut().for_each(|column| column.reserve(rows));
        builder.dimensions.iter_mut().for_each(|dimension| dimension.codes.reserve(rows));
        builder
    }

    /// Brings the bitmaps up to date, as a query needs them to be.
    pub(crate) fn index(&mut self) {
        for dimension in &mut self.dimensions {
            let mut bitmaps = (dimension.ints().greatest < Bitmaps::MAX_CODES)
                .then(|| dimension.bitmaps.take().unwrap_or_default());
            if let Some(bitmaps) = &mut bitmaps {
                bitmaps.follow(dimension.ints(), dimension.codes.len());
            }
            dimension.bitmaps = bitmaps;
        }
    }

    /// Adds the rows of a call whose image is at `position`.
    pub(crate) fn push_call(&mut self, call: &Call, position: u32) {
        let legs = call.tried();
        let (last, before) = legs.split_last().expect("a call has a leg");
        let whole = call.whole(last);
        if call.refusal().is_some() {
            return self.push_leg(call, &whole, true, CALL, position);
        } else if before.is_empty()
            && (whole.start, whole.ringing, whole.cause) == (last.start, last.ringing, last.cause)
        {
            return self.push_leg(call, &whole, true, CALL | LEG, position);
        }
        self.push_leg(call, &whole, true, CALL, position);
        before.iter().for_each(|leg| self.push_leg(call, leg, false, LEG, position));
        self.push_leg(call, last, true, LEG, position);
    }

    fn push_leg(&mut self, call: &Call, leg: &Leg, is_last: bool, role: i64, position: u32) {
        let (refusal, start) = (call.refusal(), leg.start.unwrap_or_default());
        let talk_ms = call.talk_ms().filter(|_| is_last);
        let (cost, price) = (call.cost().filter(|_| is_last), call.price().filter(|_| is_last));
        let margin = call.margin().filter(|_| is_last);
        let failed = leg.failed.filter(|_| role == LEG && leg.has_failed());
        let mut ints = [0; INTS];
        let mut set = |column: Int, value: i64| ints[column as usize] = value;
        for (count, sum, value) in [
            (Int::Timed, Int::TalkMs, talk_ms),
            (Int::Rang, Int::PddMs, leg.ringing.map(|ringing| (ringing - start).max(0))),
            (Int::Costed, Int::Cost, cost.map(|it| it.0)),
            (Int::Priced, Int::Price, price.map(|it| it.0)),
            (Int::Margined, Int::Margin, margin.map(|it| it.0)),
        ] {
            set(count, value.is_some().into());
            set(sum, value.unwrap_or(0));
        }
        set(if refusal.is_some() { Int::Refused } else { Int::Attempts }, 1);
        if refusal.is_none() {
            set(Int::Answered, leg.answer.is_some().into());
            set(Int::Effective, (leg.answer.is_some() || is_effective(leg.cause)).into());
        }
        set(
            Int::Unrated,
            (talk_ms.is_some() && (cost.is_none() || call.needs_price && price.is_none())).into(),
        );
        set(Int::Expired, (is_last && call.has_expired && !leg.has_failed()).into());
        set(Int::Role, role);
        set(Int::Start, start);
        set(Int::End, failed.unwrap_or_else(|| call.released_at()).max(start));
        set(Int::Live, (call.is_live() && failed.is_none()).into());
        set(Int::Position, position.into());
        for (column, party) in
            [(Int::Caller, &call.caller), (Int::Called, &call.called), (Int::Lrn, &call.lrn)]
        {
            set(
                column,
                match party {
                    Party::Unknown => 0,
                    Party::Number(digits) => *digits as i64,
                    Party::Text(text) => {
                        -i64::from(self.parties.code(text.as_bytes(), &self.hasher))
                    }
                },
            );
        }
        let jurisdiction = call.jurisdiction.map_or("", |it| it.name());
        let values = [
            call.account,
            leg.carrier,
            &call.destination,
            jurisdiction,
            leg.cause,
            refusal.map_or("", |it| it.rule),
        ];
        self.push(ints, &values.map(str::as_bytes));
        for &(name, value) in &call.extras {
            let mut own = DIMENSIONS.len()..self.dimensions.len();
            let place =
                own.find(|&it| same_name(&self.dimensions[it].name, name)).unwrap_or_else(|| {
                    self.dimensions.push(Dimension::new(name, self.ints[0].len()));
                    self.dimensions.len() - 1
                });
            let dimension = &mut self.dimensions[place];
            let code = dimension.code(value.as_bytes(), &self.hasher);
            dimension.codes.pop();
            dimension.codes.push(code);
        }
    }

    /// Adds a row that has `values` in the first of the [`DIMENSIONS`].
    #[inline]
    pub(crate) fn push(&mut self, ints: [i64; INTS], values: &[&[u8]]) {
        for ((column, (least, greatest)), value) in
            self.ints.iter_mut().zip(&mut self.bounds).zip(ints)
        {
            column.push(value);
            (*least, *greatest) = (value.min(*least), value.max(*greatest));
        }
        for (place, dimension) in self.dimensions.iter_mut().enumerate() {
            let code = values.get(place).map_or(0, |value| dimension.code(value, &self.hasher));
            dimension.codes.push(code);
        }
    }

    /// How many codes it holds.
    pub(crate) fn cells(&self) -> usize {
        self.rows() * self.dimensions.len()
    }

    pub(crate) fn all_ints(&self) -> impl Iterator<Item = Ints<'_>> {
        self.ints.iter().zip(self.bounds).map(|(values, bounds)| Ints::between(bounds, values))
    }
}

impl Columns for Builder {
    fn rows(&self) -> usize {
        self.ints[0].len()
    }

    fn bounds(&self, column: Int) -> (i64, i64) {
        self.bounds[column as usize]
    }

    fn ints(&self, column: Int) -> Result<Ints<'_>> {
        Ok(Ints::between(self.bounds(column), &self.ints[column as usize]))
    }

    fn dimension(&self, name: &str) -> Result<(Ints<'_>, Texts<'_>)> {
        let found =
            self.dimensions.iter().chain([&self.parties]).find(|it| same_name(&it.name, name));
        Ok(found.map_or((Ints::ZEROS, Texts::BLANK), |it| (it.ints(), it.values.texts())))
    }

    fn bitmaps(&self, name: &str) -> Result<Option<&Bitmaps>> {
        Ok(self
            .dimensions
            .iter()
            .find(|it| same_name(&it.name, name))
            .and_then(|it| it.bitmaps.as_ref()))
    }

    fn dimension_names(&self) -> Vec<&str> {
        self.dimensions.iter().map(|it| &*it.name).collect()
    }
}
