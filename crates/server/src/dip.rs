//! The look-up that SIP, ENUM and pdb make: one column of some tables.

use numdip_number::Region;
use numdip_rating::{Labels, Scratch};
use numdip_store::{At, Lookup};
use numdip_wire::{Dip, Value};

use crate::snapshot::Unavailable;

pub(crate) struct Dipper(Labels);

impl Dipper {
    /// With no `column` named, it is the `usual` one, or else the only one.
    pub(crate) fn new(
        lookup: Lookup,
        column: Option<&str>,
        usual: &str,
    ) -> Result<Self, Unavailable> {
        Labels::new(lookup, column, usual).map(Self).map_err(Unavailable::Unfit)
    }

    pub(crate) fn region(&self) -> Option<Region> {
        self.0.lookup().reader().options().region
    }

    /// The value for a number in any spelling, as text.
    pub(crate) fn text<'a: 's, 's>(
        &'a self,
        query: &[u8],
        scratch: &'s mut Scratch<'a>,
    ) -> Dip<'s> {
        let Ok(number) = self.0.lookup().reader().read(query) else { return Dip::NoNumber };
        match self.0.of(number, At::Now, scratch) {
            Ok(Some(text)) => Dip::Found(number, Value::Text(text)),
            Ok(None) => Dip::Missed(number),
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
                if let Some(routing) = self.0.as_number(text, number) =>
            {
                Dip::Found(number, Value::Number(routing))
            }
            other => other,
        }
    }
}
