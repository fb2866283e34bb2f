//! All that a request needs, as of one moment: the settings, the tables and the plan.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use numdip_filter::{Context, Filter, Query};
use numdip_records::time::{TimeReader, now_ms};
use numdip_routing::Plan;
use numdip_store::{Lookup, Table};
use numdip_wire::sip::Redirector;

use crate::Protocol;
use crate::dip::Dipper;
use crate::settings::Settings;

/// Why a table cannot answer.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Unavailable {
    #[error("no table {0:.80?}")]
    Missing(String),
    #[error("table {0} is damaged")]
    Damaged(String),
    #[error("{0}")]
    Unfit(String),
}

/// All that a request needs, as of one moment.
pub(crate) struct Snapshot {
    pub(crate) settings: Arc<Settings>,
    /// A table that has no sound version is there, with nothing.
    pub(crate) tables: BTreeMap<String, Option<Lookup>>,
    pub(crate) portability: Result<Dipper, Unavailable>,
    pub(crate) pdb: Result<Dipper, Unavailable>,
    pub(crate) redirector: Redirector,
    pub(crate) plan: Plan,
}

impl Snapshot {
    pub(crate) fn new(settings: Arc<Settings>, tables: BTreeMap<String, Option<Lookup>>) -> Self {
        let [portability, pdb] = [(&settings.portability, "lrn"), (&settings.pdb, "carrier_id")]
            .map(|(dipped, usual)| {
                Dipper::new(
                    layered(&tables, dipped.tables.iter().map(String::as_str))?,
                    dipped.column.as_deref(),
                    usual,
                )
            });
        let plan = Plan::new(Arc::clone(&settings.calls), &|names| match layered(
            &tables,
            names.split(',').map(str::trim),
        ) {
            Err(Unavailable::Missing(_)) => None,
            other => Some(other.map_err(|why| why.to_string())),
        });
        let region =
            portability.as_ref().ok().and_then(Dipper::region).or(plan.reader().options().region);
        let home_code = region.map(|region| region.country_code());
        Self {
            plan,
            redirector: Redirector { home_code, ..settings.redirector.clone() },
            settings,
            tables,
            portability,
            pdb,
        }
    }

    /// A look-up in one table, or in several whose names are parted by commas.
    pub(crate) fn lookup(&self, names: &str) -> Result<Cow<'_, Lookup>, Unavailable> {
        match self.tables.get(names) {
            Some(Some(lookup)) => Ok(Cow::Borrowed(lookup)),
            _ => layered(&self.tables, names.split(',').map(str::trim)).map(Cow::Owned),
        }
    }

    /// Compiles a filter, whose `in` looks in these tables.
    pub(crate) fn filter(
        &self,
        query: &Query,
        numbers: &numdip_number::Options,
        times: TimeReader,
        ignore_case: bool,
    ) -> numdip_filter::Result<Filter> {
        let sets = &|names: &str| {
            Ok(numdip_batch::sets::of(
                self.lookup(names).map_err(|why| why.to_string())?.into_owned(),
                numbers,
            ))
        };
        Filter::new(
            query,
            &Context { numbers: numbers.clone(), times, now_ms: now_ms(), ignore_case, sets },
        )
    }

    pub(crate) fn table(&self, name: &str) -> Result<&Table, Unavailable> {
        table(&self.tables, name)
    }

    pub(crate) fn sound_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.values().flatten().flat_map(Lookup::tables)
    }

    /// What some request would fail for.
    pub(crate) fn faults(&self) -> Vec<Unavailable> {
        let dippers = [
            (Protocol::Sip, &self.portability),
            (Protocol::Enum, &self.portability),
            (Protocol::Pdb, &self.pdb),
        ];
        let dipped = dippers
            .into_iter()
            .filter(|&(protocol, _)| {
                self.settings.serves(protocol)
                    && !(protocol == Protocol::Sip && self.settings.routes_invites)
            })
            .filter_map(|(_, it)| it.as_ref().err().cloned());
        let routed = self.plan.faults().iter().cloned().map(Unavailable::Unfit);
        self.tables
            .keys()
            .filter_map(|name| self.table(name).err())
            .chain(dipped)
            .chain(routed)
            .collect()
    }
}

fn table<'a>(
    tables: &'a BTreeMap<String, Option<Lookup>>,
    name: &str,
) -> Result<&'a Table, Unavailable> {
    let found = tables.get(name).ok_or_else(|| Unavailable::Missing(name.into()))?;
    found
        .as_ref()
        .map(|lookup| &lookup.tables()[0])
        .ok_or_else(|| Unavailable::Damaged(name.into()))
}

fn layered<'a>(
    tables: &BTreeMap<String, Option<Lookup>>,
    names: impl Iterator<Item = &'a str>,
) -> Result<Lookup, Unavailable> {
    let mut layers = Vec::<Table>::new();
    for name in names {
        if layers.iter().all(|earlier| earlier.name() != name) {
            layers.push(table(tables, name)?.clone());
        }
    }
    Lookup::new(layers).map_err(|error| Unavailable::Unfit(error.to_string()))
}
