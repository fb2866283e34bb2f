//! One set of limits for several sites. There is no socket here, and time is an argument.
//!
//! ```text
//!           its log, as entries ─────────────► each other site merges them, and so has all the counters
//! a site ──
//!           claims, for each new call ───────► the reserver, which adds up what the site has not seen
//! ```
//!
//! Every site judges by its own copy of the counters, which is behind by a moment. The reserver closes
//! that gap: it holds each site's latest claims under a ticket, and grants a claim only if the claims
//! that the asker has not yet seen as calls leave room for it. Nothing is ever given back there. A
//! site's entries say which tickets it has settled, and a claim under a settled ticket is either a
//! call in those entries or was given up.
//!
//! So the reserver holds nothing that the sites' logs do not, and may lose it all.

mod entry;
mod news;
mod own;
mod peers;
mod round;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use numdip_events::Location;
use serde::{Deserialize, Serialize};

pub(crate) use self::news::News;
pub(crate) use self::own::{Own, Stance};
use self::peers::{Acquaintance, Peer};
pub use self::round::{Asked, Decided, Denial, Pending, Reservation, Round};
pub use crate::decide::Claim;
use crate::settings::{Length, one_or_more};
use crate::{Desk, Plan, Result};

/// A site writes an entry at least this often.
pub const HEARTBEAT_MS: i64 = 250;
/// A site that has not been heard for this long is out of touch.
const SILENCE_MS: i64 = 3_000;
/// Claims must be kept for longer than a site that is in touch can be behind.
pub const CLAIMS_KEPT_MS: i64 = 10_000;

/// The `[shared]` section of the settings.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shared {
    /// The URL of the server, or those of some nodes of its cluster.
    #[serde(deserialize_with = "one_or_more")]
    pub valkey: Vec<String>,
    /// A file that holds its password.
    pub password_file: Option<std::path::PathBuf>,
    /// What our keys there begin with.
    pub prefix: Option<String>,
    timeout: Option<Length>,
    #[serde(default)]
    when_down: WhenDown,
    forget_after: Option<Length>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum WhenDown {
    #[default]
    Share,
    Refuse,
}

impl Shared {
    /// The longest that a decision may wait for others.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout.map_or(200, |it| it.0 as u64))
    }

    /// Whether a site that is cut off refuses calls.
    pub fn refuses(&self) -> bool {
        self.when_down == WhenDown::Refuse
    }

    fn forget_after_ms(&self) -> i64 {
        self.forget_after.map_or(24 * 3_600_000, |it| it.0)
    }
}

/// How well a site knows what the others are doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It reserves, and may use the whole of each limit.
    Joined,
    /// It reserves, but keeps to its share, since it has yet to hear all that some site has done.
    Joining,
    /// It cannot reserve.
    CutOff,
}

/// What a site must know again after a restart.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Stands for the store's folder, so that a copy of the store is another site.
    home: u64,
    id: u64,
    /// Counts its starts.
    run: u64,
    /// It has read the list of sites.
    has_met: bool,
    peers: BTreeMap<u64, Acquaintance>,
}

impl Memory {
    /// The memory for one more run of the site whose store is at `home`. Save it before using it.
    pub fn next_run(mut self, home: u64) -> Self {
        if self.run == 0 || self.home != home {
            // A copy has what its original had. What was acknowledged to that is in both logs.
            self.peers.extend((self.run > 0).then(|| (self.id, Acquaintance::default())));
            (self.home, self.id) = (home, fastrand::u64(1..u64::MAX));
        }
        Self { run: self.run + 1, ..self }
    }

    /// The memory of a store that is a copy of another site's, though its `home` does not show that.
    pub fn of_a_copy(self) -> Self {
        Self { home: !self.home, ..self }
    }
}

/// One site's dealings with the others.
pub struct Site<'d> {
    desk: &'d Desk,
    shared: Shared,
    /// Its peers are left out, and are in `peers`.
    memory: Memory,
    peers: BTreeMap<u64, Peer>,
    writer: entry::Writer,
    standing: Standing,
    /// Since when it has been able to reserve, if it is, and when that was last shown.
    up_since: Option<i64>,
    reached_at: i64,
    /// The last ticket that it took, and the last that it has settled.
    ticket: u64,
    settled: u64,
}

impl<'d> Site<'d> {
    /// Starts a run, cut off. Only one may be made of a desk.
    pub fn new(
        desk: &'d Desk,
        plan: &Plan,
        shared: Shared,
        mut memory: Memory,
        now: i64,
    ) -> Result<Self> {
        let peers = std::mem::take(&mut memory.peers)
            .into_iter()
            .map(|(id, known)| (id, Peer::new(known, now)))
            .collect();
        let start = desk.journal().with(now, |ledger, counters| {
            counters.own = Some(Arc::new(Mutex::default()));
            ledger.end()
        });
        let (writer, ticket) = (entry::Writer::new(start, now), now as u64 * 1000);
        let (standing, up_since) = (Standing::CutOff, None);
        let site = Self {
            desk,
            shared,
            memory,
            peers,
            writer,
            standing,
            up_since,
            reached_at: now,
            ticket,
            settled: ticket,
        };
        site.keep_apart(plan, now, site.acknowledged(|_| true).unwrap_or(start), true)
            .map(|()| site)
    }

    /// The site's id.
    pub fn id(&self) -> u64 {
        self.memory.id
    }

    /// The others' ids.
    pub fn peers(&self) -> impl Iterator<Item = u64> {
        self.peers.keys().copied()
    }

    /// What to save, once the journal has been synced.
    pub fn memory(&self) -> Memory {
        Memory {
            peers: self.peers.iter().map(|(&id, peer)| (id, peer.known)).collect(),
            ..self.memory.clone()
        }
    }

    /// How many sites share each limit. One that has never read the list takes it that it is not alone.
    pub fn count(&self) -> usize {
        (self.peers.len() + 1).max(if self.memory.has_met { 1 } else { 2 })
    }

    /// How many of the others it has not heard from lately.
    pub fn silent(&self, now: i64) -> usize {
        self.peers.values().filter(|peer| self.is_silent(peer, now)).count()
    }

    /// Notes that every node of the reserver has answered, with this list of sites. Gives those that
    /// have been silent for so long that they should be struck off it.
    pub fn reached(&mut self, now: i64, sites: &[u64]) -> Vec<u64> {
        self.writer.wants_reply |= self.up_since.is_none();
        let up_since = *self.up_since.get_or_insert(now);
        (self.reached_at, self.memory.has_met) = (now, true);
        for &id in sites.iter().filter(|&&id| id != self.memory.id) {
            self.peers.entry(id).or_insert_with(|| Peer::new(Acquaintance::default(), now));
        }
        let is_gone = |_: &u64, peer: &mut Peer| {
            now - peer.heard_at.max(up_since) > self.shared.forget_after_ms()
        };
        self.peers.extract_if(.., is_gone).map(|(id, _)| id).collect()
    }

    /// Notes that the reserver has failed, or has not answered in time.
    pub fn lost(&mut self) {
        self.up_since = None;
    }

    /// Whether it can reserve, as far as it knows.
    pub fn is_up(&self) -> bool {
        self.up_since.is_some()
    }

    fn is_silent(&self, peer: &Peer, now: i64) -> bool {
        self.up_since.is_none_or(|since| now - peer.heard_at.max(since) > SILENCE_MS)
    }

    /// How far into our log every one of some peers has everything, if there are any.
    fn acknowledged(&self, counts: impl Fn(&Peer) -> bool) -> Option<Location> {
        let peers = self.peers.values().filter(|peer| counts(peer));
        peers.map(|peer| peer.known.acknowledged.unwrap_or(self.writer.start)).min()
    }

    /// Works out how it stands now.
    pub fn review(&mut self, plan: &Plan, now: i64) -> Result<Standing> {
        if now - self.reached_at > SILENCE_MS {
            self.lost();
        }
        let standing = match self.up_since {
            None => Standing::CutOff,
            Some(since)
                if self
                    .peers
                    .values()
                    .all(|it| self.is_silent(it, now) || it.is_in_touch(since, now)) =>
            {
                Standing::Joined
            }
            Some(_) => Standing::Joining,
        };
        let (before, end) = (
            std::mem::replace(&mut self.standing, standing),
            self.desk.journal().with(now, |ledger, _| ledger.end()),
        );
        if before == Standing::Joined && standing != before {
            let from = self.acknowledged(|peer| {
                peer.known.acknowledged.is_some() && now - peer.heard_at <= 2 * SILENCE_MS
            });
            self.keep_apart(plan, now, from.unwrap_or(end), false)?;
        }
        let alone = (self.memory.has_met && self.peers.is_empty()).then_some(end);
        let confirmed = self.acknowledged(|_| true).or(alone).unwrap_or_default();
        self.with_own(now, |own| own.confirm(confirmed, standing == Standing::Joined));
        Ok(standing)
    }

    fn with_own<T>(&self, now: i64, work: impl FnOnce(&mut Own) -> T) -> T {
        self.desk.journal().with(now, |_, counters| {
            work(&mut counters.own().expect("a site's counters have their own"))
        })
    }

    /// Starts to count this site's calls apart, with those that it has logged since `from`.
    fn keep_apart(
        &self,
        plan: &Plan,
        now: i64,
        mut from: Location,
        with_money: bool,
    ) -> Result<()> {
        let journal = self.desk.journal();
        let end = journal.with(now, |ledger, counters| {
            counters.own().into_iter().for_each(|mut own| own.start_apart(counters));
            ledger.end()
        });
        while from < end {
            from = journal.with(now, |ledger, counters| {
                let mut own = counters.own().expect("a site's counters have their own");
                ledger.read_on(from, entry::CALLS, |at, image| {
                    own.recall(plan, with_money.then_some(at), image)
                })
            })?;
        }
        Ok(())
    }
}
