//! The tables that are being served, and the watch for new versions of them.
//!
//! A version is verified whole before it is served. It shares its mappings with the one before, so
//! only new files are read, and nothing is held twice.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use numdip_filter::{Context, Filter, Query};
use numdip_records::time::{TimeReader, now_ms};
use numdip_replica::Follower;
use numdip_routing::Plan;
use numdip_store::{Lookup, Table};
use numdip_wire::sip::Redirector;

use crate::dip::Dipper;
use crate::settings::Settings;
use crate::{Protocol, Server};

pub(crate) const POLL: Duration = Duration::from_millis(100);
/// How long a damaged version is left before it is verified again.
const RETRY: Duration = Duration::from_secs(10);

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

/// The tables whose latest version was refused. Holding it is the right to swap the snapshot.
#[derive(Default)]
pub(crate) struct Catalog(Mutex<BTreeMap<String, Refusal>>);

struct Refusal {
    /// The version, if it could be opened at all, and when it failed to verify.
    verified: Option<(u128, Instant)>,
    why: String,
}

impl Catalog {
    pub(crate) fn refused(&self) -> Option<usize> {
        self.0.try_lock().ok().map(|refused| refused.len())
    }
}

impl Server {
    pub(crate) fn keep_following(&self, mut follower: Follower) {
        crate::background::give_way();
        loop {
            let turn = follower.turn(self.log);
            if turn.is_ok() {
                self.metrics.followed_ms.store(now_ms() as u64, Ordering::Relaxed);
            }
            std::thread::sleep(turn.unwrap_or_else(|wait| wait));
        }
    }

    /// Serves the latest sound version of each table, under new settings if there are any.
    pub(crate) fn refresh(&self, settings: Option<Settings>) {
        let mut refused = self.catalog.0.lock().unwrap_or_else(PoisonError::into_inner);
        let old = self.snapshot.load_full();
        let names =
            self.store.table_names().unwrap_or_else(|_| old.tables.keys().cloned().collect());
        refused.retain(|name, _| names.contains(name));
        let (mut tables, mut is_new) = (
            BTreeMap::new(),
            settings.is_some() || old.plan.is_stale(now_ms()) || !old.tables.keys().eq(&names),
        );
        for name in names {
            let newer = self.newer(&name, old.table(&name).ok(), &mut refused);
            is_new |= newer.is_some();
            let lookup = newer.or_else(|| old.tables.get(&name).cloned().flatten());
            tables.insert(name, lookup);
        }
        if is_new {
            let settings = settings.map_or_else(|| Arc::clone(&old.settings), Arc::new);
            let snapshot = Snapshot::new(settings, tables);
            snapshot.plan.prepare(now_ms(), Some(&old.plan));
            let snapshot = Arc::new(snapshot);
            self.snapshot.store(Arc::clone(&snapshot));
            let was_served =
                |it: &Table| old.table(it.name()).is_ok_and(|old| old.stamp() == it.stamp());
            for table in snapshot.sound_tables().filter(|table| !was_served(table)) {
                (self.log)(&format!("serving version {} of {}", table.version(), table.name()));
            }
        }
    }

    fn newer(
        &self,
        name: &str,
        served: Option<&Table>,
        refused: &mut BTreeMap<String, Refusal>,
    ) -> Option<Lookup> {
        let latest =
            served.map_or_else(|| self.store.table(name), |served| self.store.refresh(served));
        let version = latest.as_ref().ok().map(Table::content_id);
        let failed = refused.get(name).and_then(|refusal| refusal.verified);
        if failed.is_some_and(|(failed, when)| Some(failed) == version && when.elapsed() < RETRY) {
            return None;
        }
        let is_served = |latest: &Table| served.is_some_and(|served| served.is_same_as(latest));
        let sound = latest.and_then(|latest| {
            (!is_served(&latest))
                .then(|| latest.verify().and_then(|()| Lookup::new(vec![latest])))
                .transpose()
        });
        match sound {
            Ok(lookup) => {
                refused.remove(name);
                lookup
            }
            Err(error) => {
                let refusal = Refusal {
                    verified: version.map(|version| (version, Instant::now())),
                    why: error.to_string(),
                };
                if refused.get(name).is_none_or(|earlier| earlier.why != refusal.why) {
                    (self.log)(&format!("refused the latest version of {name}: {}", refusal.why));
                }
                refused.insert(name.into(), refusal);
                None
            }
        }
    }
}
