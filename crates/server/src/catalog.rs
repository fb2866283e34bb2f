//! The tables that are being served, and the watch for new versions of them.
//!
//! A version is verified whole before it is served. It shares its mappings with the one before, so
//! only new files are read, and nothing is held twice.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use numdip_records::time::now_ms;
use numdip_replica::Follower;
use numdip_store::{Lookup, Table};

use crate::Server;
use crate::settings::Settings;
use crate::snapshot::Snapshot;

pub(crate) const POLL: Duration = Duration::from_millis(100);
/// How long a damaged version is left before it is verified again.
const RETRY: Duration = Duration::from_secs(10);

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

    pub(crate) fn log_faults(&self) {
        self.snapshot
            .load()
            .faults()
            .iter()
            .for_each(|fault| (self.log)(&format!("not ready: {fault}")));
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
