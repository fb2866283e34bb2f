//! A call as bytes, which is how the log, the ledger and segments hold it.
//!
//! ```text
//! image = length of the text (4)  all of its texts, end to end  its numbers and lengths, as varints
//! ```
//!
//! Every event reads one image and writes another, so this is written for speed: the text is checked
//! once, and is borrowed. Times are distances from when we first heard of the call.

use numdip_rating::{Jurisdiction, Money, Rate, Tariff};
use numdip_table::{put_varint, take_varint};

use crate::{Call, Decision, Leg, Party, Refusal, Route};

/// Takes a call's fields in order. One pass keeps only its texts, and the next all else.
struct Writer<'o, const TEXTS: bool>(&'o mut Vec<u8>);

impl<const TEXTS: bool> Writer<'_, TEXTS> {
    #[inline(always)]
    fn count(&mut self, count: u64) {
        if !TEXTS {
            put_varint(self.0, count);
        }
    }

    /// 0 is none.
    #[inline(always)]
    fn signed(&mut self, value: Option<i64>, from: i64) {
        self.count(
            value
                .map(|it| it.wrapping_sub(from))
                .map_or(0, |it| ((it << 1 ^ it >> 63) as u64).wrapping_add(1)),
        );
    }

    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.count(text.len() as u64);
        if TEXTS && !text.is_empty() {
            self.0.extend_from_slice(text.as_bytes());
        }
    }

    #[inline(always)]
    fn tariff(&mut self, tariff: Option<Tariff>) {
        self.count(tariff.map_or(0, |it| it.step_s.into()));
        if let Some(Tariff { rate, fee, least_s, .. }) = tariff {
            self.count(least_s.into());
            self.signed(Some(rate.0), 0);
            self.signed(Some(fee.0), 0);
        }
    }

    #[inline(always)]
    fn call(&mut self, call: &Call) {
        let (heard, refusal) = (call.heard_at, call.refusal());
        self.signed(Some(heard), 0);
        let flags = [
            call.is_scoped,
            call.has_expired,
            call.needs_price,
            call.is_prepaid,
            call.decision.is_some(),
            refusal.is_some(),
            call.is_relayed,
        ];
        self.count(flags.into_iter().rev().fold(0, |all, flag| all << 1 | u64::from(flag)));
        self.text(call.id);
        self.text(call.account);
        for party in [&call.caller, &call.called, &call.lrn] {
            match party {
                Party::Unknown => self.count(0),
                Party::Number(digits) => self.count(*digits),
                Party::Text(text) => {
                    self.count(1);
                    self.text(text);
                }
            }
        }
        self.text(&call.destination);
        self.count(call.jurisdiction.map_or(0, |it| it as u64 + 1));
        self.text(call.cause);
        self.count(call.extras.len() as u64);
        for (name, value) in &call.extras {
            self.text(name);
            self.text(value);
        }
        self.signed(call.start, heard);
        let began = call.start.unwrap_or(heard);
        self.signed(call.end, began);
        self.signed(call.duration_ms, 0);
        self.count(call.legs.len() as u64);
        for leg in &call.legs {
            [leg.label, leg.carrier, leg.cause].into_iter().for_each(|text| self.text(text));
            [leg.start, leg.ringing, leg.answer, leg.failed]
                .into_iter()
                .for_each(|time| self.signed(time, began));
        }
        self.count(call.serial);
        self.signed(call.heard_answer_at, heard);
        self.count(call.max_seconds.into());
        if let Some(Refusal { rule, reason }) = refusal {
            self.text(rule);
            self.text(reason);
        }
        self.count(call.routes().len() as u64);
        for route in call.routes() {
            self.text(route.carrier);
            self.tariff(route.tariff);
        }
        self.tariff(call.buying);
        self.tariff(call.selling);
        self.signed(call.given_cost.map(|it| it.0), 0);
        self.signed(call.given_price.map(|it| it.0), 0);
    }
}

/// What is left of an image. After anything that does not fit, it gives zeros and is unsound.
struct Reader<'a> {
    texts: &'a str,
    numbers: &'a [u8],
    is_sound: bool,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn count(&mut self) -> u64 {
        if let [small @ ..0x80, rest @ ..] = self.numbers {
            self.numbers = rest;
            return (*small).into();
        }
        take_varint(&mut self.numbers).unwrap_or_else(|| self.fail())
    }

    #[cold]
    fn fail<T: Default>(&mut self) -> T {
        self.is_sound = false;
        T::default()
    }

    #[inline(always)]
    fn signed(&mut self, from: i64) -> Option<i64> {
        self.count()
            .checked_sub(1)
            .map(|it| ((it >> 1) as i64 ^ -((it & 1) as i64)).wrapping_add(from))
    }

    #[inline(always)]
    fn text(&mut self) -> &'a str {
        let length = self.count() as usize;
        let Some((text, rest)) = self.texts.split_at_checked(length) else { return self.fail() };
        self.texts = rest;
        text
    }

    #[inline(always)]
    fn party(&mut self) -> Party<'a> {
        match self.count() {
            0 => Party::Unknown,
            1 => Party::Text(self.text().into()),
            digits => Party::Number(digits),
        }
    }

    #[inline(always)]
    fn tariff(&mut self) -> Option<Tariff> {
        let step_s = Some(self.count() as u32).filter(|&step| step > 0)?;
        Some(Tariff {
            step_s,
            least_s: self.count() as u32,
            rate: Rate(self.signed(0)?),
            fee: Rate(self.signed(0)?),
        })
    }

    #[inline(always)]
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        match (self.count() as usize).min(self.numbers.len()) {
            0 => Vec::new(),
            count => (0..count).map(|_| item(self)).collect(),
        }
    }
}

impl<'a> Call<'a> {
    /// Appends the call's image.
    pub fn write_to(&self, out: &mut Vec<u8>) {
        let start = out.len() + 4;
        out.resize(start, 0);
        Writer::<true>(out).call(self);
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_le_bytes());
        Writer::<false>(out).call(self);
    }

    /// Reads the image that some bytes begin with.
    pub fn read(image: &'a [u8]) -> Option<Self> {
        use Jurisdiction::{Indeterminate, Inter, Intra};
        let (length, rest) = image.split_first_chunk()?;
        let (texts, numbers) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let from = &mut Reader { texts: str::from_utf8(texts).ok()?, numbers, is_sound: true };
        let (heard_at, flags) = (from.signed(0)?, from.count());
        let [is_scoped, has_expired, needs_price, is_prepaid, is_decided, is_refused, is_relayed] =
            std::array::from_fn(|bit| flags >> bit & 1 == 1);
        let began;
        let call = Self {
            id: from.text(),
            account: from.text(),
            caller: from.party(),
            called: from.party(),
            lrn: from.party(),
            destination: from.text().into(),
            jurisdiction: *[None, Some(Inter), Some(Intra), Some(Indeterminate)]
                .get(from.count() as usize)?,
            cause: from.text(),
            extras: from.list(|from| (from.text(), from.text())),
            start: {
                let start = from.signed(heard_at);
                began = start.unwrap_or(heard_at);
                start
            },
            end: from.signed(began),
            duration_ms: from.signed(0),
            legs: from.list(|from| Leg {
                label: from.text(),
                carrier: from.text(),
                cause: from.text(),
                start: from.signed(began),
                ringing: from.signed(began),
                answer: from.signed(began),
                failed: from.signed(began),
            }),
            serial: from.count(),
            heard_answer_at: from.signed(heard_at),
            max_seconds: from.count() as u32,
            decision: Some(Decision {
                refusal: is_refused
                    .then(|| Refusal { rule: from.text(), reason: from.text().into() }),
                routes: from.list(|from| Route { carrier: from.text(), tariff: from.tariff() }),
            })
            .filter(|_| is_decided),
            buying: from.tariff(),
            selling: from.tariff(),
            given_cost: from.signed(0).map(Money),
            given_price: from.signed(0).map(Money),
            heard_at,
            is_scoped,
            has_expired,
            is_relayed,
            needs_price,
            is_prepaid,
        };
        from.is_sound.then_some(call)
    }
}
