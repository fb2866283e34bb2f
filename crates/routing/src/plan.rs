//! The settings, joined to one version of each table that they name.

mod groups;
mod rating;

use std::sync::Arc;

use foldhash::HashMap;
use numdip_events::Retention;
use numdip_filter::Filter;
use numdip_number::Reader;
use numdip_rating::{Deck, Labels};
use numdip_records::time::TimeReader;
use numdip_store::Lookup;

pub(crate) use self::groups::{Group, Placed};
pub(crate) use self::rating::rated_number;
use crate::facts::Dimension;
use crate::settings::Labelled;
use crate::{Carrier, Settings};

/// Opens tables whose names are parted by commas, or says why it cannot. `None` if one is not there.
pub type Tables<'a> = &'a dyn Fn(&str) -> Option<Result<Lookup, String>>;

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
    /// It differs between plans that would count some call differently.
    pub(crate) counting: u64,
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
            counting: 0,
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
}
