//! The settings, joined to one version of each table that they name.

use std::sync::Arc;

use foldhash::HashMap;
use numdip_events::{Call, Party, Retention};
use numdip_filter::Filter;
use numdip_number::{Number, Reader};
use numdip_rating::{Deck, Jurisdiction, Labels, Scratch, Tariff};
use numdip_records::time::TimeReader;
use numdip_store::{At, Lookup};
use xxhash_rust::xxh3::xxh3_64;

use crate::facts::Dimension;
use crate::rules::{self, Measure, Rule, Test};
use crate::settings::{Labelled, Order, RateBy};
use crate::tally::Shape;
use crate::{Account, Carrier, Settings};

/// Opens tables whose names are parted by commas, or says why it cannot. `None` if one is not there.
pub type Tables<'a> = &'a dyn Fn(&str) -> Option<Result<Lookup, String>>;

/// The rules that count the same calls by the same dimensions. They share one counter for each key.
pub(crate) struct Group {
    /// It follows from what the group counts, so counters outlive a change of the settings.
    pub(crate) id: u64,
    pub(crate) filter: Option<usize>,
    pub(crate) per: Vec<Dimension>,
    pub(crate) is_of_legs: bool,
    pub(crate) shape: Shape,
}

/// A rule's place in the settings, beside all that is needed to see that it does not act.
pub(crate) struct Placed {
    pub(crate) rule: usize,
    pub(crate) group: usize,
    /// 0 if it has none.
    pub(crate) window_ms: i64,
    pub(crate) first_test: Option<Test>,
}

/// A carrier, with its deck if that can be had.
pub(crate) struct Supplier {
    pub(crate) name: String,
    pub(crate) carrier: Carrier,
    pub(crate) deck: Option<Arc<Deck>>,
}

/// All that is needed to describe, rate and route calls.
pub struct Plan {
    pub(crate) settings: Arc<Settings>,
    pub(crate) reader: Reader,
    times: TimeReader,
    pub(crate) portability: Option<Labels>,
    destinations: Option<Labels>,
    states: Option<Labels>,
    decks: HashMap<String, Option<Arc<Deck>>>,
    pub(crate) suppliers: Vec<Supplier>,
    /// The place of each, by its name.
    places: HashMap<String, usize>,
    pub(crate) filters: Vec<(Filter, Vec<Dimension>)>,
    pub(crate) filters_on_carriers: Vec<usize>,
    pub(crate) groups: Vec<Group>,
    /// First the rules on calls, and then those on carriers.
    pub(crate) rules: [Vec<Placed>; 2],
    /// The groups of each carrier's channels, and of its quality for one account and for all.
    pub(crate) channels: Option<usize>,
    pub(crate) quality: Vec<usize>,
    faults: Vec<String>,
    /// Why no call can be decided, but those to emergency numbers.
    pub(crate) halted: Option<String>,
    broken_rule: Option<String>,
}

impl Plan {
    /// Joins settings to their tables. What is missing is among the [`faults`](Self::faults).
    pub fn new(settings: Arc<Settings>, tables: Tables) -> Self {
        let (routing, mut faults) = (&settings.routing, Vec::new());
        let open = |names: &str| {
            tables(names).unwrap_or_else(|| Err(format!("there is no table {names}")))
        };
        let (dipped, column) =
            (settings.portability.tables.join(","), &settings.portability.column);
        // With no tables named, `ported` is dipped if it has routing numbers.
        let usual = dipped.is_empty().then(|| tables("ported")).flatten().and_then(|lookup| {
            Labels::new(lookup.map_err(|why| faults.push(why)).ok()?, column.as_deref(), "lrn").ok()
        });
        let mut labels = |names: Option<(&str, &Option<String>)>, usual| {
            let (names, column) = names?;
            open(names)
                .and_then(|lookup| Labels::new(lookup, column.as_deref(), usual))
                .map_err(|why| faults.push(why))
                .ok()
        };
        let portability =
            usual.or(labels((!dipped.is_empty()).then_some((&dipped, column)), "lrn"));
        let [destinations, states] = [(&routing.destinations, "name"), (&routing.states, "state")]
            .map(|(named, usual)| {
                labels(named.as_ref().map(|Labelled { table, column }| (&**table, column)), usual)
            });
        let halted = faults.first().cloned();

        let mut decks = HashMap::default();
        for name in settings
            .carriers
            .values()
            .map(|it| &it.deck)
            .chain(settings.accounts.values().map(|it| &it.deck))
            .flatten()
        {
            let deck = || {
                open(name).and_then(Deck::new).map(Arc::new).map_err(|why| faults.push(why)).ok()
            };
            decks.entry(name.clone()).or_insert_with(deck);
        }
        let supplier = |(name, carrier): (&String, &Carrier)| Supplier {
            name: name.clone(),
            carrier: carrier.clone(),
            deck: carrier.deck.as_ref().and_then(|deck| decks[deck].clone()),
        };
        let region =
            routing.region.or_else(|| portability.as_ref()?.lookup().reader().options().region);
        let mut plan = Self {
            reader: Reader::new(&numdip_number::Options { region, ..Default::default() }),
            times: TimeReader::new(&routing.zone, None),
            suppliers: settings.carriers.iter().map(supplier).collect(),
            places: settings.carriers.keys().cloned().zip(0..).collect(),
            settings: Arc::clone(&settings),
            portability,
            destinations,
            states,
            decks,
            filters: Vec::new(),
            filters_on_carriers: Vec::new(),
            groups: Vec::new(),
            rules: Default::default(),
            channels: None,
            quality: Vec::new(),
            faults,
            halted,
            broken_rule: None,
        };
        plan.add_groups(&settings, &open);
        plan
    }

    fn add_groups(&mut self, settings: &Settings, open: &dyn Fn(&str) -> Result<Lookup, String>) {
        let (numbers, mut filters) = (self.reader.options().clone(), HashMap::default());
        let sets = &|names: &str| Ok(numdip_batch::sets::of(open(names)?, &numbers));
        for (place, rule) in settings.rules.iter().enumerate() {
            if !rule.when.is_empty() && !filters.contains_key(&rule.when) {
                match rules::compile(&rule.when, numbers.region, sets) {
                    Ok(compiled) => {
                        self.filters_on_carriers.extend(
                            compiled.1.contains(&Dimension::Carrier).then_some(self.filters.len()),
                        );
                        filters.insert(&rule.when, self.filters.len());
                        self.filters.push(compiled);
                    }
                    Err(why) => {
                        self.broken_rule.get_or_insert(format!(
                            "line {}: rule {:?}: {why}",
                            rule.line, rule.name
                        ));
                        continue;
                    }
                }
            }
            let group = self.group(
                &rule.when,
                filters.get(&rule.when).copied(),
                &rule.per,
                rule.is_of_legs,
            );
            widen(&mut self.groups[group].shape, rule);
            self.rules[usize::from(rule.is_of_carriers)].push(Placed {
                rule: place,
                group,
                window_ms: rule.window_ms.unwrap_or(0),
                first_test: rule.tests.first().copied(),
            });
        }
        self.faults.extend(self.broken_rule.clone());
        self.halted = self.halted.take().or(self.broken_rule.clone());
        if settings.carriers.values().any(|carrier| carrier.channels.is_some()) {
            let group = self.group(&[], None, &[Dimension::Carrier], true);
            (self.channels, self.groups[group].shape.has_leases) = (Some(group), true);
        }
        let per = [Dimension::Account, Dimension::Destination, Dimension::Carrier];
        for per in
            [&per[..], &per[1..]].into_iter().filter(|_| settings.routing.order != Order::Cost)
        {
            let group = self.group(&[], None, per, true);
            self.groups[group].shape.add_window(settings.routing.quality_window.0, false);
            self.quality.push(group);
        }
    }

    fn group(
        &mut self,
        when: &[String],
        filter: Option<usize>,
        per: &[Dimension],
        is_of_legs: bool,
    ) -> usize {
        let id = xxh3_64(
            [Vec::from_iter(per.iter().map(|it| it.name())).join(","), when.join("\n")]
                .join("\n")
                .as_bytes(),
        );
        self.groups.iter().position(|group| group.id == id).unwrap_or_else(|| {
            self.groups.push(Group {
                id,
                filter,
                per: per.into(),
                is_of_legs,
                shape: Shape::default(),
            });
            self.groups.len() - 1
        })
    }

    /// Prepares the carriers' decks for deciding now, sharing what an `earlier` plan has. A deck that
    /// cannot be read is left as it is, and fails when it is asked.
    pub fn prepare(&self, now: i64, earlier: Option<&Self>) {
        for name in self.settings.carriers.values().filter_map(|carrier| carrier.deck.as_ref()) {
            let earlier = earlier.and_then(|plan| plan.decks.get(name)?.as_deref());
            let _ = self.decks[name].as_ref().map(|deck| deck.prepare(now, earlier));
        }
    }

    /// Whether new rates have come into force since it was prepared.
    pub fn is_stale(&self, now: i64) -> bool {
        self.suppliers.iter().filter_map(|it| it.deck.as_ref()).any(|deck| deck.is_stale(now))
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How calls' numbers are read.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Reads numbers by `given` instead, in our region unless that has its own.
    pub fn reading(self, given: &numdip_number::Options) -> Self {
        let region = given.region.or(self.reader.options().region);
        Self { reader: Reader::new(&numdip_number::Options { region, ..given.clone() }), ..self }
    }

    /// How events' times are read.
    pub fn times(&self) -> &TimeReader {
        &self.times
    }

    /// How long calls are kept.
    pub fn retention(&self) -> Retention {
        self.settings.retention
    }

    /// The time since which events and requests can find their calls.
    #[inline]
    pub(crate) fn horizon(&self, now: i64) -> i64 {
        now - self.settings.retention.horizon_ms
    }

    /// The tables that are missing or unfit.
    pub fn faults(&self) -> &[String] {
        &self.faults
    }

    /// The first rule whose tables cannot be had, with its line.
    pub fn broken_rule(&self) -> Option<&str> {
        self.broken_rule.as_deref()
    }

    pub(crate) fn max_seconds(&self) -> u32 {
        (self.settings.routing.max_duration.0 / 1000) as u32
    }

    #[inline]
    pub(crate) fn supplier(&self, name: &str) -> Option<&Supplier> {
        self.places.get(name).map(|&place| &self.suppliers[place])
    }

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
        if let (Party::Unknown, Some(portability)) = (&call.lrn, &self.portability)
            && let Some(text) = portability.of(called, at, scratch)?
        {
            let as_it_is = || Party::Text(String::from_utf8_lossy(text).into_owned().into());
            call.lrn = portability
                .as_number(text, called)
                .map_or_else(as_it_is, |lrn| Party::Number(lrn.digits()));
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
        call.buying = match self.supplier(name).filter(|_| quoted.is_none()) {
            Some(supplier) => {
                tariff(supplier.deck.as_deref(), supplier.carrier.rate_by, call, scratch)?
            }
            None => quoted,
        };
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

/// Makes a group's counters keep what one more rule needs.
fn widen(shape: &mut Shape, rule: &Rule) {
    shape.has_leases |= rule.needs_leases();
    for test in &rule.tests {
        rule.window_ms.inspect(|&window_ms| shape.add_window(window_ms, test.is_weekly));
        shape.has_runs |= test.measure == Measure::Sequential;
        if test.measure == Measure::DistinctCalled {
            shape.most_called = shape.most_called.max(test.limit as usize + 1);
        }
    }
}
