//! Starts the link to other sites, and says how it stands.

use std::sync::Arc;
use std::time::{Duration, Instant};

use numdip_routing::sharing::Standing;
use numdip_routing::{Plan, Request};
use numdip_store::Store;
use numdip_valkey::{Host, Link, Ticket};

use crate::Server;
use crate::snapshot::Snapshot;

/// How long a server that is starting waits to join, so that its first calls need not keep to a share.
const FIRST_WAIT: Duration = Duration::from_millis(1500);

impl Host for Server {
    fn store(&self) -> &Store {
        &self.store
    }

    fn with_plan<T>(&self, work: impl FnOnce(&Plan) -> T) -> T {
        work(&self.snapshot.load().plan)
    }

    fn log(&self, line: &str) {
        (self.log)(line);
    }
}

impl Server {
    pub(crate) fn start_sharing(self: &Arc<Self>) {
        let (settings, server) = (Arc::clone(&self.snapshot.load().settings), Arc::clone(self));
        let Some((shared, address)) = settings.calls.shared().zip(settings.valkey.clone()) else {
            return;
        };
        let ((link, work), started) = (Link::new(shared, address), Instant::now());
        let link = self.calls.link.get_or_init(|| link);
        std::thread::spawn(move || {
            let error = server.calls.opened().map(|desk| work.run(&*server, desk));
            error.inspect(|error| (server.log)(&format!("cannot record calls: {error}")));
            server.calls.fail();
        });
        while link.health().standing != Standing::Joined && started.elapsed() < FIRST_WAIT {
            std::thread::sleep(FIRST_WAIT / 300);
        }
    }

    /// Starts a decision that must be made with other sites, if this is one.
    #[inline]
    pub(crate) fn ask_others(&self, snapshot: &Snapshot, request: &Request) -> Option<Ticket> {
        let link = self.calls.link.get()?;
        (!request.dry_run && snapshot.plan.emergency(request, 0).is_none())
            .then(|| link.ask(request))
    }

    /// Whether it refuses every call, for being cut off.
    pub(crate) fn refuses_for_others(&self, snapshot: &Snapshot) -> bool {
        let is_cut_off =
            self.calls.link.get().is_some_and(|link| link.health().standing == Standing::CutOff);
        is_cut_off && snapshot.settings.calls.shared().is_some_and(|shared| shared.refuses())
    }

    /// What `/healthz` says.
    pub(crate) fn health(&self) -> serde_json::Value {
        match self.calls.link.get().map(Link::health) {
            Some(health) => {
                let is_well = health.standing == Standing::Joined && health.silent == 0;
                serde_json::json!({ "status": if is_well { "ok" } else { "degraded" }, "shared": health })
            }
            None => serde_json::json!({ "status": "ok" }),
        }
    }
}
