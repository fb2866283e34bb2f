//! The sections of the settings file that are about calls.

use std::collections::BTreeMap;

use ipnet::IpNet;
use numdip_events::Retention;
use numdip_number::{Format, Region};
use numdip_records::time::{Zone, duration_ms};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::rules::{Rule, RuleSettings};
use crate::sharing::Shared;

/// The sections, before they have been checked.
#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    portability: Dipped,
    routing: Routing,
    calls: Calls,
    carriers: BTreeMap<String, Carrier>,
    accounts: BTreeMap<String, Account>,
    rules: Vec<Spanned<RuleSettings>>,
    shared: Option<Shared>,
}

/// What is looked up for a number.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dipped {
    /// The tables, of which the first with a hit answers.
    pub tables: Vec<String>,
    /// The column that holds the answer.
    pub column: Option<String>,
}

/// A length of time, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Length(pub(crate) i64);

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        const MAX_MS: i64 = 100 * 366 * 24 * 3600 * 1000;
        let length =
            duration_ms(&String::deserialize(from)?).ok().filter(|ms| (1..MAX_MS).contains(ms));
        length.map(Self).ok_or_else(|| serde::de::Error::custom(numdip_records::time::NoDuration))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Order {
    #[default]
    Cost,
    Quality,
    Blend,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Labelled {
    pub(crate) table: String,
    pub(crate) column: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Emergency {
    pub(crate) numbers: Vec<String>,
    pub(crate) carriers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Routing {
    pub(crate) region: Option<Region>,
    pub(crate) zone: Zone,
    pub(crate) order: Order,
    pub(crate) destinations: Option<Labelled>,
    pub(crate) states: Option<Labelled>,
    pub(crate) emergency: Emergency,
    pub(crate) max_duration: Length,
    pub(crate) max_routes: usize,
    pub(crate) max_counters: usize,
    pub(crate) quality_window: Length,
    pub(crate) quality_samples: i64,
    webhook: Option<String>,
}

impl Default for Routing {
    fn default() -> Self {
        Self {
            region: None,
            zone: Zone::default(),
            order: Order::Cost,
            destinations: None,
            states: None,
            emergency: Emergency::default(),
            max_duration: Length(4 * 3_600_000),
            max_routes: 10,
            max_counters: 1_000_000,
            quality_window: Length(30 * 60_000),
            quality_samples: 30,
            webhook: None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Calls {
    horizon: Option<Length>,
    keep: Option<Length>,
    keep_rollups: Option<Length>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RateBy {
    #[default]
    Lrn,
    Called,
}

/// A supplier of routes.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Carrier {
    pub(crate) deck: Option<String>,
    #[serde(default)]
    pub(crate) rate_by: RateBy,
    /// Its addresses, in the order in which to try them.
    #[serde(default, rename = "host", deserialize_with = "one_or_more")]
    pub hosts: Vec<String>,
    /// What is dialled before the number.
    #[serde(default)]
    pub tech_prefix: String,
    /// How it wants numbers written.
    pub number_format: Option<Format>,
    pub(crate) channels: Option<i64>,
    #[serde(default = "yes")]
    pub(crate) enabled: bool,
}

fn yes() -> bool {
    true
}

pub(crate) fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "an address, or a list of them")]
    enum Either {
        One(String),
        More(Vec<String>),
    }
    Ok(match Either::deserialize(from)? {
        Either::One(one) => vec![one],
        Either::More(more) => more,
    })
}

/// A customer.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Account {
    pub(crate) deck: Option<String>,
    pub(crate) rate_by: RateBy,
    pub(crate) prepaid: bool,
    pub(crate) networks: Vec<IpNet>,
    pub(crate) tech_prefix: String,
    pub(crate) carriers: Option<Vec<String>>,
}

/// The settings about calls, checked.
#[derive(Default)]
pub struct Settings {
    /// Where routing numbers are.
    pub portability: Dipped,
    pub(crate) routing: Routing,
    pub(crate) retention: Retention,
    pub(crate) carriers: BTreeMap<String, Carrier>,
    pub(crate) accounts: foldhash::HashMap<String, Account>,
    /// The accounts of each network, with the longest tech prefix first.
    by_network: foldhash::HashMap<IpNet, Vec<String>>,
    pub(crate) rules: Vec<Rule>,
    shared: Option<Shared>,
}

impl Settings {
    /// Reads our sections of a settings file, and ignores the others. An error says what is wrong, and where.
    pub fn read(text: &str) -> Result<Self, String> {
        let File { portability, routing, calls, carriers, accounts, rules, shared } =
            toml::from_str(text).map_err(|error| error.to_string())?;
        let known = |place: &str, names: &[String]| match names
            .iter()
            .find(|&name| !carriers.contains_key(name))
        {
            Some(name) => Err(format!(
                "{place} names the carrier {name:?}, but there is no [carriers.{name}]"
            )),
            None => Ok(()),
        };
        known("[routing] emergency", &routing.emergency.carriers)?;
        if !routing.emergency.numbers.is_empty() && routing.emergency.carriers.is_empty() {
            return Err("[routing] emergency needs carriers for its numbers".into());
        } else if !(1..=100).contains(&routing.max_routes) || routing.max_duration.0 < 1000 {
            return Err(
                "[routing] max_routes must be from 1 to 100, and max_duration at least 1s".into()
            );
        } else if routing
            .webhook
            .as_ref()
            .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://"))
        {
            return Err("[routing] webhook must begin with https:// or http://".into());
        }
        let mut by_network = foldhash::HashMap::<_, Vec<String>>::default();
        for (name, account) in &accounts {
            known(&format!("[accounts.{name}]"), account.carriers.as_deref().unwrap_or_default())?;
            if account.prepaid && account.deck.is_none() {
                return Err(format!("[accounts.{name}] is prepaid, so it needs a deck"));
            }
            for network in account.networks.iter().map(IpNet::trunc) {
                let sharing = by_network.entry(network).or_default();
                if let Some(other) = sharing.iter().find(|&other| {
                    other != name && accounts[other].tech_prefix == account.tech_prefix
                }) {
                    return Err(format!(
                        "[accounts.{name}] and [accounts.{other}] share {network}, so they need different values of tech_prefix"
                    ));
                }
                sharing.push(name.clone());
                sharing.sort_by_key(|name| std::cmp::Reverse(accounts[name].tech_prefix.len()));
            }
        }
        let mut checked = Vec::<Rule>::new();
        for rule in rules {
            let line = 1 + text[..rule.span().start].matches('\n').count();
            let place = format!("line {line}: rule {:?}", rule.get_ref().name);
            known(&place, &rule.get_ref().carriers)?;
            if checked.iter().any(|earlier| earlier.name == rule.get_ref().name) {
                return Err(format!("{place} has the name of an earlier one"));
            }
            checked.push(
                Rule::new(rule.into_inner(), line, routing.region)
                    .map_err(|why| format!("{place}: {why}"))?,
            );
        }
        let usual = Retention::default();
        let retention = Retention {
            horizon_ms: calls.horizon.map_or(routing.max_duration.0 + 3_600_000, |it| it.0),
            raw_ms: calls.keep.map_or(usual.raw_ms, |it| it.0),
            rollups_ms: calls.keep_rollups.map_or(usual.rollups_ms, |it| it.0),
        };
        Ok(Self {
            portability,
            routing,
            retention,
            carriers,
            accounts: accounts.into_iter().collect(),
            by_network,
            rules: checked,
            shared,
        })
    }

    /// How limits are shared with other sites, if they are.
    pub fn shared(&self) -> Option<&Shared> {
        self.shared.as_ref()
    }

    /// Where alerts are posted.
    pub fn webhook(&self) -> Option<&str> {
        self.routing.webhook.as_deref()
    }

    /// The zone of hours and weekdays, and of times that name none.
    pub fn zone(&self) -> &Zone {
        &self.routing.zone
    }

    /// The carriers, by name.
    pub fn carriers(&self) -> &BTreeMap<String, Carrier> {
        &self.carriers
    }

    /// The most routes in a decision.
    pub fn max_routes(&self) -> usize {
        self.routing.max_routes
    }

    /// Whether an account is prepaid, if there is such an account.
    pub fn is_prepaid(&self, name: &str) -> Option<bool> {
        self.accounts.get(name).map(|account| account.prepaid)
    }

    /// Whether they say anything of accounts, carriers or rules.
    pub fn is_empty(&self) -> bool {
        self.accounts.is_empty()
            && self.carriers.is_empty()
            && self.rules.is_empty()
            && self.shared.is_none()
    }

    /// Whether any limit would leak unless the switch reports hang-ups.
    pub fn needs_events(&self) -> bool {
        self.rules.iter().any(Rule::needs_leases)
            || self.carriers.values().any(|carrier| carrier.channels.is_some())
            || self.accounts.values().any(|account| account.prepaid)
    }

    /// The account that dials something from an address: the one with the narrowest network, and
    /// then the longest tech prefix.
    pub fn account_of(&self, address: std::net::IpAddr, dialled: &[u8]) -> Option<&str> {
        let networks =
            std::iter::successors(Some(IpNet::from(address.to_canonical())), IpNet::supernet);
        let mut names = networks.filter_map(|network| self.by_network.get(&network)).flatten();
        names
            .find(|&name| dialled.starts_with(self.accounts[name].tech_prefix.as_bytes()))
            .map(String::as_str)
    }
}
