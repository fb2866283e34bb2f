//! A table of prefixes, read as a rate deck.

use std::sync::{Arc, OnceLock};

use numdip_filter::{comma_decimal, may_part_thousands};
use numdip_store::{At, Column, Hit, Hits, Lookup, Number, Result, Span};

use crate::Jurisdiction;
use crate::prepared::Prepared;
use crate::{Probe, Rate, Scratch, Tariff, without_currency};

/// The columns of a deck. The first three are in the order of [`Jurisdiction`].
const COLUMNS: [&str; 6] = ["inter", "intra", "indeterminate", "rate", "fee", "increment"];
const RATE: usize = 3;
const FEE: usize = 4;
const INCREMENT: usize = 5;

/// A table of prefixes and their rates.
#[derive(Clone)]
pub struct Deck {
    lookup: Lookup,
    columns: [Option<Column>; COLUMNS.len()],
    /// Some rate has a comma that cannot part thousands.
    has_decimal_commas: OnceLock<bool>,
    prepared: OnceLock<Arc<Prepared>>,
}

/// A cell is empty, or holds a value, or holds something else.
type Read<T> = Option<Option<T>>;

impl Deck {
    /// An error says why the tables are no deck.
    pub fn new(lookup: Lookup) -> std::result::Result<Self, String> {
        let columns = COLUMNS.map(|name| lookup.column(name).ok().cloned());
        if lookup.has_text_keys() || columns[..=RATE].iter().all(Option::is_none) {
            let (name, found) = (lookup.tables()[0].name(), lookup.column_names().join(", "));
            return Err(format!(
                "{name} is no rate deck, which has numbers for keys and a column rate, or inter and intra; \
                 it has {found}, and `load --map rate=COL` renames one"
            ));
        }
        Ok(Self { lookup, columns, has_decimal_commas: OnceLock::new(), prepared: OnceLock::new() })
    }

    /// The tables.
    pub fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    /// Makes look-ups as of `time`, and until the next change of rates, faster. An `earlier` deck's
    /// work is shared, if it has the same rates.
    pub fn prepare(&self, time: i64, earlier: Option<&Self>) -> Result<()> {
        let contents = |deck: &Self| {
            Vec::from_iter(deck.lookup.tables().iter().map(|table| table.content_id()))
        };
        let shared = earlier
            .filter(|it| contents(it) == contents(self) && !it.is_stale(time))
            .and_then(|it| it.prepared.get().cloned());
        if self.prepared.get().is_none() {
            let anew = || {
                Prepared::of(self, time, self.columns[..RATE].iter().any(Option::is_some))
                    .map(|it| it.map(Arc::new))
            };
            shared
                .map_or_else(anew, |shared| Ok(Some(shared)))?
                .map(|prepared| self.prepared.set(prepared));
        }
        Ok(())
    }

    /// Whether it was prepared for other rates than those of `time`.
    pub fn is_stale(&self, time: i64) -> bool {
        self.prepared.get().is_some_and(|prepared| !prepared.times.contains(&time))
    }

    /// Starts to find a tariff, if the deck is prepared for that time.
    #[inline]
    pub fn probe(
        &self,
        number: Number,
        jurisdiction: Option<Jurisdiction>,
        time: i64,
    ) -> Option<Probe<'_>> {
        self.prepared
            .get()
            .filter(|prepared| prepared.times.contains(&time))
            .map(|prepared| prepared.probe(number, jurisdiction))
    }

    /// The tariff of a number's longest prefix.
    #[inline]
    pub fn tariff<'a>(
        &'a self,
        number: Number,
        jurisdiction: Option<Jurisdiction>,
        time: i64,
        scratch: &mut Scratch<'a>,
    ) -> Result<Option<Tariff>> {
        if let Some(probe) = self.probe(number, jurisdiction, time) {
            return Ok(probe.finish());
        }
        let hit = scratch.find(&self.lookup, number, At::Time(time))?;
        hit.map_or(Ok(None), |hit| self.tariff_of(hit, jurisdiction, scratch))
    }

    /// Asks for the memory that [`tariff_of`](Self::tariff_of) will read for some hits.
    pub fn prefetch(&self, hits: &Hits) {
        self.columns.iter().flatten().for_each(|column| hits.prefetch(column));
    }

    /// The tariff in a row. There is none if it has no rate, or a cell that it needs cannot be read.
    #[inline]
    pub fn tariff_of(
        &self,
        hit: Hit,
        jurisdiction: Option<Jurisdiction>,
        scratch: &mut Scratch,
    ) -> Result<Option<Tariff>> {
        let increment = self.read(hit, INCREMENT, scratch, increment)?.unwrap_or(Some((1, 1)));
        let mut amount = |column| self.read(hit, column, scratch, |text| self.amount(text));
        let mut rate = jurisdiction.map_or(Ok(None), |it| amount(it as usize))?;
        if rate.is_none() {
            rate = match (jurisdiction, amount(RATE)?) {
                (None | Some(Jurisdiction::Inter | Jurisdiction::Intra), Some(flat)) => Some(flat),
                (_, flat) => match (amount(0)?, amount(1)?) {
                    (Some(inter), Some(intra)) => Some(inter.zip(intra).map(|(a, b)| a.max(b))),
                    (inter, intra) => flat.or(inter).or(intra),
                },
            };
        }
        let fee = amount(FEE)?.unwrap_or(Some(Rate(0)));
        let parts = rate.flatten().zip(fee).zip(increment);
        Ok(parts.map(|((rate, fee), (least_s, step_s))| Tariff { rate, fee, least_s, step_s }))
    }

    #[inline(always)]
    fn read<T>(
        &self,
        hit: Hit,
        column: usize,
        scratch: &mut Scratch,
        read: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<Read<T>> {
        let Some(column) = &self.columns[column] else { return Ok(None) };
        let cell =
            self.lookup.cell(hit, column, &mut scratch.text)?.filter(|cell| !cell.is_empty());
        Ok(cell.map(|cell| cell.text.trim_ascii()).filter(|text| !text.is_empty()).map(read))
    }

    #[inline(always)]
    fn amount(&self, text: &[u8]) -> Option<Rate> {
        if text.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.') {
            Rate::read(text)
        } else {
            self.unusual_amount(text)
        }
    }

    /// Reads an amount that has a currency's sign, or a decimal comma.
    fn unusual_amount(&self, text: &[u8]) -> Option<Rate> {
        let text = without_currency(str::from_utf8(text).ok()?);
        let is_clear = !may_part_thousands(text.as_bytes())
            || *self.has_decimal_commas.get_or_init(|| self.find_decimal_comma().unwrap_or(false));
        Rate::read(text.replace(',', ".").as_bytes()).filter(|_| is_clear)
    }

    fn find_decimal_comma(&self) -> Result<bool> {
        let mut scratch = Vec::new();
        for (place, table) in self.lookup.tables().iter().enumerate() {
            let mut walk = table.walk(&Span::default())?;
            while let Some((_, _, entry)) = walk.get() {
                for id in
                    self.columns[..=FEE].iter().flatten().filter_map(|it| it.id_in_table(place))
                {
                    for row in entry.rows() {
                        let text = row.cell(id, &mut scratch)?.map_or(&[][..], |cell| cell.text);
                        let text =
                            without_currency(str::from_utf8(text).unwrap_or_default().trim());
                        if comma_decimal(text).is_some() {
                            return Ok(true);
                        }
                    }
                }
                walk.advance()?;
            }
        }
        Ok(false)
    }
}

/// Reads `30/6`, or `30+6`, or `60` for `60/60`.
fn increment(text: &[u8]) -> Option<(u32, u32)> {
    let seconds = |text: &[u8]| str::from_utf8(text.trim_ascii()).ok()?.parse::<u32>().ok();
    let (least, step) = text
        .iter()
        .position(|byte| b"/+".contains(byte))
        .map_or((text, text), |at| (&text[..at], &text[at + 1..]));
    seconds(least).zip(seconds(step).filter(|&step| step > 0))
}
