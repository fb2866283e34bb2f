//! What follows from a call's numbers: its LRN, its destination and its tariffs.

use numdip_events::{Call, Party};
use numdip_number::Number;
use numdip_rating::{Deck, Jurisdiction, Scratch, Tariff};
use numdip_store::At;

use super::Plan;
use crate::Account;
use crate::settings::RateBy;

impl Plan {
    pub(crate) fn deck_of(&self, account: &Account) -> Option<&Deck> {
        self.decks[account.deck.as_ref()?].as_deref()
    }

    /// Works out what follows from a call's numbers and account, as of its start.
    pub(crate) fn describe<'p>(
        &'p self,
        call: &mut Call,
        scratch: &mut Scratch<'p>,
    ) -> numdip_store::Result<()> {
        let (account, at) = (self.settings.accounts.get(call.account), At::Time(call.began()));
        call.needs_price = account.is_some_and(|account| account.deck.is_some());
        call.is_prepaid = account.is_some_and(|account| account.prepaid);
        let Some(called) = call.called.number() else { return Ok(()) };
        if let (Party::Unknown, Some(portability)) = (&call.lrn, &self.portability) {
            if let Some(text) = portability.of(called, at, scratch)? {
                let as_it_is = || Party::Text(String::from_utf8_lossy(text).into_owned().into());
                call.lrn = portability
                    .routing_number(text, called)
                    .map_or_else(as_it_is, |lrn| Party::Number(lrn.digits()));
            }
        } else if let Some(lrn) = self.national_lrn(&call.lrn, called) {
            call.lrn = Party::Number(lrn.digits());
        }
        if call.destination.is_empty() {
            let named = self
                .destinations
                .as_ref()
                .map(|labels| labels.of(called, at, scratch))
                .transpose()?
                .flatten();
            call.destination = match named {
                Some(name) => String::from_utf8_lossy(name).into_owned().into(),
                None => called.region().map_or("", |region| region.name()).into(),
            };
        }
        if let Some(states) = &self.states {
            call.jurisdiction =
                Jurisdiction::of(states, call.caller.number(), called, at, scratch)?;
        }
        if let Some(account) = account {
            call.selling = tariff(self.deck_of(account), account.rate_by, call, scratch)?;
        }
        Ok(())
    }

    /// With no region, an LRN's national digits have been read as a number abroad, or as none.
    fn national_lrn(&self, lrn: &Party, called: Number) -> Option<Number> {
        let is_at_home = lrn.number().is_some_and(|it| it.country_code() == called.country_code());
        if *lrn == Party::Unknown || is_at_home || self.reader.options().region.is_some() {
            return None;
        }
        self.reader.read_beside(called, lrn.to_string().trim_start_matches('+').as_bytes()).ok()
    }

    /// What a carrier charges for a call, if it has a deck.
    pub(crate) fn quote<'p>(
        &'p self,
        carrier: &str,
        call: &Call,
        scratch: &mut Scratch<'p>,
    ) -> numdip_store::Result<Option<Tariff>> {
        let Some(supplier) = self.supplier(carrier) else { return Ok(None) };
        tariff(supplier.deck.as_deref(), supplier.carrier.rate_by, call, scratch)
    }

    /// Finds what the carrier that answered a call charges for it.
    pub(crate) fn buy<'p>(
        &'p self,
        call: &mut Call,
        scratch: &mut Scratch<'p>,
    ) -> numdip_store::Result<()> {
        if call.answered_at().is_none() || self.suppliers.is_empty() && call.decision.is_none() {
            return Ok(());
        }
        let name = call.tried().last().map_or("", |leg| leg.carrier);
        let quoted =
            call.routes().iter().find(|route| route.carrier == name).and_then(|route| route.tariff);
        call.buying = if quoted.is_some() { quoted } else { self.quote(name, call, scratch)? };
        Ok(())
    }
}

/// The number that picks a call's rate.
#[inline]
pub(crate) fn rated_number(call: &Call, rate_by: RateBy) -> Option<Number> {
    call.lrn.number().filter(|_| rate_by == RateBy::Lrn).or(call.called.number())
}

fn tariff<'p>(
    deck: Option<&'p Deck>,
    rate_by: RateBy,
    call: &Call,
    scratch: &mut Scratch<'p>,
) -> numdip_store::Result<Option<Tariff>> {
    let Some((deck, number)) = deck.zip(rated_number(call, rate_by)) else { return Ok(None) };
    deck.tariff(number, call.jurisdiction, call.began(), scratch)
}
