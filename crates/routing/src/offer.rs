//! The part of a decision that needs no counters: whose call it is, and what each carrier would charge.

use std::sync::LazyLock;

use numdip_events::{Call, Decision, MAX_TEXT_BYTES, Party, Refusal, Route};
use numdip_rating::{Probe, Scratch, Tariff};

use crate::decide::{Step, Trace};
use crate::plan::rated_number;
use crate::rules::Action;
use crate::{Account, Carrier, Error, Plan, Result, check};

/// An emergency call is not to be cut off.
const EMERGENCY_SECONDS: u32 = 24 * 3600;

/// A request for routes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The call's id.
    pub id: &'a str,
    /// Whose call it is.
    pub account: &'a str,
    /// The caller, in any spelling.
    pub caller: &'a str,
    /// The number called, in any spelling, perhaps behind the account's tech prefix.
    pub called: &'a str,
    /// Decide, but reserve and record nothing.
    pub dry_run: bool,
}

/// A carrier that has a rate for a call.
pub(crate) struct Candidate<'a> {
    pub(crate) name: &'a str,
    pub(crate) carrier: &'a Carrier,
    /// Only the carrier of a call that is replayed may have none.
    pub(crate) tariff: Option<Tariff>,
    /// The account may use it without a rule's say.
    pub(crate) is_allowed: bool,
    pub(crate) is_demoted: bool,
}

impl<'a> Candidate<'a> {
    /// The carrier that a record names, which took its call whatever the settings say.
    fn taken(name: &'a str, tariff: Option<Tariff>) -> Self {
        static ANY: LazyLock<Carrier> = LazyLock::new(Carrier::default);
        Self { name, carrier: &ANY, tariff, is_allowed: true, is_demoted: false }
    }
}

pub(crate) struct Offer<'a> {
    /// It has its decision already, if no counter could change that.
    pub(crate) call: Call<'a>,
    /// The cheapest first.
    pub(crate) candidates: Vec<Candidate<'a>>,
}

pub(crate) fn refusal<'a>(
    rule: &'a str,
    reason: impl Into<std::borrow::Cow<'a, str>>,
) -> Option<Decision<'a>> {
    Some(Decision { refusal: Some(Refusal { rule, reason: reason.into() }), routes: Vec::new() })
}

pub(crate) fn fault(why: impl ToString) -> Error {
    std::io::Error::other(why.to_string()).into()
}

impl Plan {
    /// Reads the number called, without the account's tech prefix.
    fn called<'a>(&self, request: &Request<'a>) -> Party<'a> {
        let prefix =
            self.settings.accounts.get(request.account).map_or("", |account| &account.tech_prefix);
        let dialled =
            str::from_utf8(numdip_number::dialled(request.called.as_bytes())).unwrap_or_default();
        match dialled.strip_prefix(prefix).filter(|_| !prefix.is_empty()) {
            Some(rest) if !self.is_emergency(&Party::Text(dialled.into())) => Party::read(
                rest.trim_start_matches("%23").trim_start_matches(['#', '*']),
                &self.reader,
            ),
            _ => Party::read(request.called, &self.reader),
        }
    }

    fn is_emergency(&self, called: &Party) -> bool {
        let digits = |text: &str| {
            String::from_iter(
                text.replace("%2B", "")
                    .replace("%2b", "")
                    .chars()
                    .filter(|it| !"+-() .".contains(*it)),
            )
        };
        let home = self.reader.options().region.map(|region| region.country_code());
        self.settings.routing.emergency.numbers.iter().any(|number| match called {
            // Some switches put the country code before anything that is dialled.
            Party::Text(text) => {
                let (text, number) = (digits(text), digits(number));
                text.strip_suffix(&number).is_some_and(|before| {
                    before.is_empty() || before.parse().ok() == home && home.is_some()
                })
            }
            _ => number.len() > 6 && Party::read(number, &self.reader) == *called,
        })
    }

    /// The answer to a call to an emergency number, which needs no table, account or counter.
    pub fn emergency<'a>(&'a self, request: &Request<'a>, now: i64) -> Option<Call<'a>> {
        let call = self.call_of(request, now);
        self.is_emergency(&call.called).then(|| self.with_emergency_routes(call))
    }

    fn with_emergency_routes<'a>(&'a self, call: Call<'a>) -> Call<'a> {
        let routes = self
            .settings
            .routing
            .emergency
            .carriers
            .iter()
            .map(|carrier| Route { carrier, tariff: None })
            .collect();
        Call {
            decision: Some(Decision { refusal: None, routes }),
            max_seconds: EMERGENCY_SECONDS,
            destination: "emergency".into(),
            ..call
        }
    }

    fn call_of<'a>(&self, request: &Request<'a>, now: i64) -> Call<'a> {
        Call {
            id: request.id,
            account: request.account,
            caller: Party::read(request.caller, &self.reader),
            called: self.called(request),
            start: Some(now),
            heard_at: now,
            max_seconds: self.max_seconds(),
            ..Call::default()
        }
    }

    /// A call that was `recorded` keeps what its record says, and is offered to the rules even if it
    /// has no account or route.
    pub(crate) fn offer<'p: 'a, 'a>(
        &'p self,
        request: &Request<'a>,
        now: i64,
        recorded: Option<&Call<'a>>,
        scratch: &mut Scratch<'p>,
        trace: &mut Trace,
    ) -> Result<Offer<'a>> {
        let Request { id, account, caller, called, dry_run } = *request;
        if id.is_empty() && !dry_run
            || [id, account, caller, called].iter().any(|it| it.len() > MAX_TEXT_BYTES)
        {
            return Err(Error::Refused(format!(
                "a call needs an id, and no field may be longer than {MAX_TEXT_BYTES} bytes"
            )));
        }
        let mut offer = Offer { call: self.call_of(request, now), candidates: Vec::new() };
        if self.is_emergency(&offer.call.called) {
            return Ok(Offer { call: self.with_emergency_routes(offer.call), ..offer });
        }
        self.halted.as_ref().map_or(Ok(()), |why| Err(fault(why)))?;
        let is_lenient = recorded.is_some();
        if let Some(Call { lrn, destination, given_cost, given_price, .. }) = recorded.cloned() {
            offer.call = Call { lrn, destination, given_cost, given_price, ..offer.call };
        }
        self.describe(&mut offer.call, scratch).map_err(fault)?;
        let (call, anyone) = (&mut offer.call, Account::default());
        call.decision = match self.settings.accounts.get(account).or(is_lenient.then_some(&anyone))
        {
            None => refusal(check::UNKNOWN_ACCOUNT, "the account is not in the settings"),
            Some(account) if call.needs_price && self.deck_of(account).is_none() => {
                return Err(fault("the account's deck is missing or damaged"));
            }
            Some(_) if call.called.number().is_none() => {
                refusal(check::NO_ROUTE, "what was called is no phone number")
            }
            Some(_) if call.needs_price && call.selling.is_none() => {
                refusal(check::NO_ROUTE, "the account's deck has no price for the number")
            }
            Some(account) => {
                offer.candidates = self.candidates(account, call, scratch, trace)?;
                None
            }
        }
        .filter(|_| !is_lenient);
        if let Some(leg) =
            recorded.and_then(|call| call.legs.last()).filter(|leg| !leg.carrier.is_empty())
        {
            let tariff = self.quote(leg.carrier, call, scratch).map_err(fault)?;
            offer.candidates = vec![Candidate::taken(leg.carrier, tariff)];
        }
        Ok(offer)
    }

    fn candidates<'p>(
        &'p self,
        account: &Account,
        call: &Call,
        scratch: &mut Scratch<'p>,
        trace: &mut Trace,
    ) -> Result<Vec<Candidate<'p>>> {
        let (mut candidates, mut lacks_deck) = (Vec::with_capacity(self.suppliers.len()), false);
        let is_rerouted_to = |name| {
            self.settings
                .rules
                .iter()
                .any(|rule| rule.action == Action::Route && rule.carriers.contains(name))
        };
        let carriers = self.suppliers.iter().map(|supplier| (supplier, &supplier.carrier));
        let mut probes = Vec::from_iter(carriers.clone().map(|(supplier, carrier)| {
            supplier.deck.as_ref()?.probe(
                rated_number(call, carrier.rate_by)?,
                call.jurisdiction,
                call.heard_at,
            )
        }));
        (0..Probe::STEPS).for_each(|_| probes.iter_mut().flatten().for_each(Probe::advance));
        for ((supplier, carrier), probe) in carriers.zip(probes) {
            let name = &supplier.name;
            let is_allowed = account.carriers.as_ref().is_none_or(|allowed| allowed.contains(name));
            let why = match (&supplier.deck, rated_number(call, carrier.rate_by)) {
                _ if !carrier.enabled => "it is disabled",
                _ if !is_allowed && !is_rerouted_to(name) => "the account may not use it",
                (Some(deck), Some(number)) => match probe
                    .map_or_else(
                        || deck.tariff(number, call.jurisdiction, call.heard_at, scratch),
                        |it| Ok(it.finish()),
                    )
                    .map_err(fault)?
                {
                    None => "its deck has no rate for the number",
                    Some(tariff)
                        if call.selling.is_some_and(|selling| selling.rate < tariff.rate) =>
                    {
                        "its rate is above the account's, so the call would make a loss"
                    }
                    Some(tariff) => {
                        candidates.push(Candidate {
                            name,
                            carrier,
                            tariff: Some(tariff),
                            is_allowed,
                            is_demoted: false,
                        });
                        continue;
                    }
                },
                _ => {
                    lacks_deck |= carrier.deck.is_some();
                    "it has no deck"
                }
            };
            trace.all(|| Step::carrier(name, "dropped", why));
        }
        if candidates.is_empty() && lacks_deck {
            return Err(fault("a carrier's deck is missing or damaged"));
        }
        candidates.sort_by_key(|it| it.tariff.map(|tariff| (tariff.rate, tariff.fee)));
        Ok(candidates)
    }
}
