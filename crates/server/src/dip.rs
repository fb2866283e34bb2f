//! The look-up that SIP, ENUM and pdb make: one column of some tables.

use numdip_number::Number;
use numdip_store::{At, Column, Hits, Lookup};
use numdip_wire::{Dip, Value};

use crate::catalog::Unavailable;

pub(crate) struct Dipper {
    lookup: Lookup,
    column: Column,
}

/// What one thread reuses while a snapshot lasts.
#[derive(Default)]
pub(crate) struct Scratch<'a> {
    hits: Hits<'a>,
    text: Vec<u8>,
}

impl Dipper {
    /// With no `column` named, it is the `usual` one, or else the only one.
    pub(crate) fn new(
        lookup: Lookup,
        column: Option<&str>,
        usual: &str,
    ) -> Result<Self, Unavailable> {
        let only =
            || lookup.column("1").ok().filter(|_| column.is_none() && lookup.columns().len() == 1);
        let column = lookup.column(column.unwrap_or(usual)).or_else(|error| only().ok_or(error));
        let column = column.map_err(|error| Unavailable::Unfit(error.to_string()))?.clone();
        if lookup.has_text_keys() {
            return Err(Unavailable::Unfit("a table with text keys cannot dip numbers".into()));
        }
        Ok(Self { lookup, column })
    }

    pub(crate) fn home_code(&self) -> Option<u16> {
        self.lookup.reader().options().region.map(|region| region.country_code())
    }

    /// The value for a number in any spelling, as text. An empty one is none.
    pub(crate) fn text<'a: 's, 's>(
        &'a self,
        query: &[u8],
        scratch: &'s mut Scratch<'a>,
    ) -> Dip<'s> {
        let Ok(number) = self.lookup.reader().read(query) else { return Dip::NoNumber };
        let Scratch { hits, text } = scratch;
        let found = self.lookup.find_numbers(&[Some(number)], At::Now, hits);
        match found.and_then(|()| {
            hits.get(0).map_or(Ok(None), |hit| self.lookup.cell(hit, &self.column, text))
        }) {
            Ok(Some(cell)) if !cell.is_empty() => Dip::Found(number, Value::Text(cell.text)),
            Ok(_) => Dip::Missed(number),
            Err(_) => Dip::Failed,
        }
    }

    /// The same, as a routing number.
    pub(crate) fn routing<'a: 's, 's>(
        &'a self,
        query: &[u8],
        scratch: &'s mut Scratch<'a>,
    ) -> Dip<'s> {
        match self.text(query, scratch) {
            Dip::Found(number, Value::Text(text))
                if let Some(routing) = self.as_number(text, number) =>
            {
                Dip::Found(number, Value::Number(routing))
            }
            other => other,
        }
    }

    /// A value is a number only if it is nothing more. With no region, bare digits are one only if
    /// they are in the country of the number that they route.
    fn as_number(&self, text: &[u8], routed: Number) -> Option<Number> {
        let reader = self.lookup.reader();
        let routing = reader.read(text).ok().filter(|_| {
            text.iter().all(|byte| byte.is_ascii_digit() || b"+ ()-.".contains(byte))
        })?;
        let is_clear = reader.options().region.is_some()
            || !reader.is_bare(text)
            || routing.country_code() == routed.country_code();
        is_clear.then_some(routing)
    }
}
