//! One column of some tables: a number's routing number, its state, or the name of its destination.

use numdip_store::{At, Column, Hit, Hits, Lookup, Number, Result};

/// What one thread reuses.
#[derive(Default)]
pub struct Scratch<'a> {
    pub(crate) hits: Hits<'a>,
    pub(crate) text: Vec<u8>,
    pub(crate) other: Vec<u8>,
}

impl<'a> Scratch<'a> {
    #[inline]
    pub(crate) fn find(
        &mut self,
        lookup: &'a Lookup,
        number: Number,
        at: At,
    ) -> Result<Option<Hit<'a>>> {
        lookup.find_numbers(&[Some(number)], at, &mut self.hits).map(|()| self.hits.get(0))
    }
}

/// One column of some tables of numbers.
#[derive(Clone)]
pub struct Labels {
    lookup: Lookup,
    column: Column,
}

impl Labels {
    /// With no `column` named, it is the `usual` one, or else the only one. An error says why not.
    pub fn new(
        lookup: Lookup,
        column: Option<&str>,
        usual: &str,
    ) -> std::result::Result<Self, String> {
        let only =
            || lookup.column("1").ok().filter(|_| column.is_none() && lookup.columns().len() == 1);
        let column = lookup.column(column.unwrap_or(usual)).or_else(|error| only().ok_or(error));
        let column = column.map_err(|error| error.to_string())?.clone();
        if lookup.has_text_keys() {
            return Err("a table with text keys cannot look numbers up".into());
        }
        Ok(Self { lookup, column })
    }

    /// The tables.
    pub fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    /// A number's value. An empty one is none.
    #[inline]
    pub fn of<'a: 's, 's>(
        &'a self,
        number: Number,
        at: At,
        scratch: &'s mut Scratch<'a>,
    ) -> Result<Option<&'s [u8]>> {
        let Some(hit) = scratch.find(&self.lookup, number, at)? else { return Ok(None) };
        let cell = self.lookup.cell(hit, &self.column, &mut scratch.text)?;
        Ok(cell.filter(|cell| !cell.is_empty()).map(|cell| cell.text))
    }

    /// The phone number that picks the rate of a call to `routed`, if its value is nothing more.
    pub fn routing_number(&self, text: &[u8], routed: Number) -> Option<Number> {
        self.lookup.reader().read_beside(routed, text).ok().filter(|_| is_plain(text))
    }

    /// The same, for a switch, to which digits go on as they are unless their country is clear: from
    /// the tables' region, a `+`, or the code of the number that they route.
    pub fn as_number(&self, text: &[u8], routed: Number) -> Option<Number> {
        let reader = self.lookup.reader();
        let routing = reader.read(text).ok().filter(|_| is_plain(text))?;
        let is_clear = reader.options().region.is_some()
            || !reader.is_bare(text)
            || routing.country_code() == routed.country_code();
        is_clear.then_some(routing)
    }
}

fn is_plain(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_digit() || b"+ ()-.".contains(byte))
}
