//! What is kept in Valkey, and the commands that read and write it.

use numdip_events::SETUP_MS;
use numdip_routing::sharing::{CLAIMS_KEPT_MS, Denial, Reservation, Round};
use redis::cmd;
use xxhash_rust::xxh3::xxh3_64;

use crate::connection::{Connection, Failure};

/// How long a site's entries outlast it.
const ENTRIES_LAPSE_MS: i64 = 3_600_000;
const ENTRIES_A_READ: usize = 64;
const READ_WAITS_MS: u64 = 1000;

/// A connection, with the site that uses it.
#[derive(Clone)]
pub(crate) struct Commands<'a> {
    pub(crate) connection: Connection,
    pub(crate) prefix: &'a str,
    pub(crate) site: u64,
}

fn member(site: u64, ticket: u64) -> Vec<u8> {
    [site.to_be_bytes(), ticket.to_be_bytes()].concat()
}

impl Commands<'_> {
    fn sites(&self) -> String {
        format!("{}:sites", self.prefix)
    }

    fn entries(&self, site: u64) -> String {
        format!("{}:entries:{site:016x}", self.prefix)
    }

    /// Says that this site is there, and gives all the sites, once every node has answered.
    pub(crate) async fn greet(&self) -> Result<Vec<u64>, Failure> {
        let ask = |command| self.connection.clone().ask::<()>(command);
        let (_, _, _, sites) = futures_util::try_join!(
            ask(cmd("PING")),
            ask(cmd("PEXPIRE").arg(self.entries(self.site)).arg(ENTRIES_LAPSE_MS).take()),
            ask(cmd("SADD").arg(self.sites()).arg(self.site).take()),
            self.connection.clone().ask(cmd("SMEMBERS").arg(self.sites()).take()),
        )?;
        Ok(sites)
    }

    /// Notes which `process` is this site, and gives the one that last said so.
    pub(crate) async fn sign_in(&self, process: u64) -> Result<Option<u64>, Failure> {
        let key = format!("{}:process:{:016x}", self.prefix, self.site);
        let command =
            cmd("SET").arg(key).arg(process).arg("PX").arg(ENTRIES_LAPSE_MS).arg("GET").take();
        self.connection.clone().ask(command).await
    }

    pub(crate) async fn strike_off(&self, site: u64) -> Result<(), Failure> {
        self.connection.clone().ask(cmd("SREM").arg(self.sites()).arg(site).take()).await
    }

    /// Adds an entry, and lets go of old ones. `last_ms` is Valkey's time of the one before, and this gives its own.
    pub(crate) async fn append(&self, entry: &[u8], last_ms: i64) -> Result<i64, Failure> {
        let oldest = (last_ms - CLAIMS_KEPT_MS).max(0);
        let command = cmd("XADD")
            .arg(self.entries(self.site))
            .arg("MINID")
            .arg(oldest)
            .arg("*")
            .arg("entry")
            .arg(entry)
            .take();
        let id: String = self.connection.clone().ask(command).await?;
        Ok(id.split('-').next().and_then(|ms| ms.parse().ok()).unwrap_or(0))
    }

    /// A peer's entries after the one with some id, each with its own. It waits a while for the first.
    pub(crate) async fn read(
        &self,
        peer: u64,
        after: &str,
    ) -> Result<Vec<(String, Vec<u8>)>, Failure> {
        type Stream = (String, Vec<(String, (String, Vec<u8>))>);
        let mut command =
            cmd("XREAD").arg("COUNT").arg(ENTRIES_A_READ).arg("BLOCK").arg(READ_WAITS_MS).take();
        command.arg("STREAMS").arg(self.entries(peer)).arg(after);
        let streams: Option<Vec<Stream>> = self.connection.clone().ask(command).await?;
        Ok(streams
            .into_iter()
            .flatten()
            .flat_map(|(_, entries)| entries)
            .map(|(id, (_, entry))| (id, entry))
            .collect())
    }

    /// Whether the last of a peer's entries has some id.
    pub(crate) async fn ends_at(&self, peer: u64, id: &str) -> Result<bool, Failure> {
        let command =
            cmd("XREVRANGE").arg(self.entries(peer)).arg("+").arg("-").arg("COUNT").arg(1).take();
        let last: Vec<(String, redis::Value)> = self.connection.clone().ask(command).await?;
        Ok(last.iter().any(|(last, _)| last == id))
    }

    /// Makes all of a round's reservations at once.
    pub(crate) async fn reserve<R>(&self, round: &Round<R>) -> Result<Vec<Vec<Denial>>, Failure> {
        // Claims of a site that we have never heard of lie between those of the ones that we have.
        let mut seen =
            Vec::from_iter(round.seen.iter().copied().chain([(self.site, u64::MAX - 1)]));
        seen.sort_unstable();
        let around = |&(site, ticket): &(u64, u64)| {
            [
                [&b"("[..], &member(site, 0)].concat(),
                [&b"["[..], &member(site, ticket + 1)].concat(),
            ]
        };
        let bounds = Vec::from_iter(
            [b"-".to_vec()].into_iter().chain(seen.iter().flat_map(around)).chain([b"+".to_vec()]),
        );
        futures_util::future::try_join_all(
            round.reservations.iter().map(|it| self.reserve_one(round, it, &bounds)),
        )
        .await
    }

    async fn reserve_one<R>(
        &self,
        round: &Round<R>,
        reservation: &Reservation,
        bounds: &[Vec<u8>],
    ) -> Result<Vec<Denial>, Failure> {
        let scope = reservation
            .account
            .as_ref()
            .map_or_else(|| "all".into(), |it| format!("{:016x}", xxh3_64(it.as_bytes())));
        let mut calls = Vec::new();
        for claims in &reservation.calls {
            calls.extend((claims.len() as u16).to_le_bytes());
            for claim in claims {
                calls.extend(
                    [
                        claim.counter.to_le_bytes(),
                        (claim.amount as f64).to_le_bytes(),
                        (claim.room as f64).to_le_bytes(),
                    ]
                    .as_flattened(),
                );
            }
        }
        // The script goes whole each time, so a node that has just started needs no second trip.
        let mut command = cmd("EVAL")
            .arg(include_str!("reserve.lua"))
            .arg(1)
            .arg(format!("{}:claims:{{{scope}}}", self.prefix))
            .take();
        command
            .arg(member(self.site, round.ticket))
            .arg(member(self.site, round.oldest_ticket))
            .arg(SETUP_MS)
            .arg(calls)
            .arg(bounds);
        let denials: Vec<(usize, usize, i64)> = self.connection.clone().ask(command).await?;
        Ok(denials
            .into_iter()
            .map(|(call, claim, unseen)| Denial { place: [call, claim], unseen })
            .collect())
    }
}
