//! Posts alerts, on a thread of its own, so that a dead receiver delays nothing else.

use std::time::Duration;

use crate::Server;
use crate::catalog::POLL;

pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
const TRIES: u32 = 3;

/// Ends once the server has stopped, and all that it raised has had its tries.
pub(crate) fn keep_posting(server: &Server) {
    let settings =
        ureq::Agent::config_builder().timeout_global(Some(PATIENCE)).max_redirects(0).proxy(None);
    let (agent, mut is_failing) = (settings.build().new_agent(), false);
    let mut is_last_turn = false;
    while !is_last_turn {
        std::thread::park_timeout(POLL);
        is_last_turn = server.calls.has_closed();
        for alert in server.calls.opened().map(|desk| desk.take_unsent()).unwrap_or_default() {
            let Some(url) = server.snapshot.load().settings.calls.webhook().map(str::to_owned)
            else {
                continue;
            };
            let is_posted = |tried: u32| {
                std::thread::sleep(Duration::from_secs(tried.into()));
                agent
                    .post(&url)
                    .content_type("application/json")
                    .send(alert.to_json().to_string())
                    .is_ok()
            };
            let has_failed = !(0..if is_failing { 1 } else { TRIES }).any(is_posted);
            // The error could show the URL, which may hold a secret.
            if has_failed && !is_failing {
                (server.log)("the webhook is not taking alerts; they are still in /v1/alerts");
            }
            is_failing = has_failed;
        }
    }
}
