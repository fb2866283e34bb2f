//! The loops of the one thread that deals with other sites.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use numdip_records::time::now_ms;
use numdip_routing::sharing::{Asked, HEARTBEAT_MS, Memory, Pending, Shared, Site, Standing};
use numdip_routing::{Desk, Error, Plan, Result};
use numdip_store::Store;
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};

use crate::commands::Commands;
use crate::connection::{Address, Connection, Failure, PATIENCE, within};
use crate::twins::Twins;
use crate::{Health, Reply, Signals};

const HEARTBEAT: Duration = Duration::from_millis(HEARTBEAT_MS as u64);
/// The most new requests in one round.
const ROUND_CALLS: usize = 256;
/// The rest between entries while going over old calls, so that readers can keep up.
const PACE: Duration = Duration::from_millis(2);
const SAVE_EVERY: Duration = Duration::from_secs(1);
/// The store's note that holds the site's [`Memory`].
const NOTE: &str = "shared";

/// The server that a link works for.
pub trait Host: Sync {
    /// Its store.
    fn store(&self) -> &Store;
    /// Does some work with its current plan.
    fn with_plan<T>(&self, work: impl FnOnce(&Plan) -> T) -> T;
    /// Says something to the operator.
    fn log(&self, line: &str);
}

/// All that the link's thread does.
pub struct Work {
    pub(crate) shared: Shared,
    pub(crate) address: Address,
    pub(crate) waiting: mpsc::UnboundedReceiver<Asked<Reply>>,
    pub(crate) signals: Arc<Signals>,
}

struct Loops<'a, H> {
    host: &'a H,
    desk: &'a Desk,
    address: &'a Address,
    signals: &'a Signals,
    site: RefCell<Site<'a>>,
    pending: RefCell<Pending<Reply>>,
    connection: RefCell<Option<Connection>>,
    /// The last failure, until the site has joined again.
    failure: RefCell<Option<Failure>>,
    /// The first call that waits to be heard of may have changed.
    unheard: Notify,
    twins: RefCell<Twins>,
}

fn save(store: &Store, edit: impl FnOnce(Memory) -> Memory) -> Result<Memory> {
    let saved = store.edit_note(NOTE, |memory: &mut Memory| {
        *memory = edit(std::mem::take(memory));
        memory.clone()
    });
    saved.map_err(|why| std::io::Error::other(why).into())
}

fn until(deadline: i64) -> Duration {
    Duration::from_millis((deadline - now_ms()).max(0) as u64)
}

impl Work {
    /// Runs until the journal fails, or the store turns out to be a copy of another site's.
    pub fn run(mut self, host: &impl Host, desk: &Desk) -> Error {
        let mut run = || {
            let home = std::fs::metadata(host.store().path())?.ino();
            let memory = save(host.store(), |memory| memory.next_run(home))?;
            let site = host
                .with_plan(|plan| Site::new(desk, plan, self.shared.clone(), memory, now_ms()))?
                .into();
            let (address, signals, unheard) = (&self.address, &*self.signals, Notify::new());
            let (pending, connection, failure) = Default::default();
            let twins = Twins::new(now_ms()).into();
            let loops = Loops {
                host,
                desk,
                address,
                signals,
                site,
                pending,
                connection,
                failure,
                unheard,
                twins,
            };
            let (to_save, memories) = std::sync::mpsc::sync_channel::<Memory>(0);
            let ended = std::thread::scope(|scope| {
                // A failure to save costs only that more is sent again after a restart.
                scope.spawn(move || {
                    memories.iter().for_each(|it| {
                        drop(desk.journal().sync().and_then(|_| save(host.store(), |_| it)))
                    })
                });
                tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(
                    async {
                        tokio::select! {
                            biased;
                            ended = loops.write() => ended,
                            ended = loops.decide(&mut self.waiting) => ended,
                            ended = loops.wait_to_be_heard() => ended,
                            ended = loops.keep_in_touch() => ended,
                            ended = loops.remember(to_save) => ended,
                        }
                    },
                )
            });
            if loops.twins.borrow().is_copy() {
                save(host.store(), Memory::of_a_copy)?;
            }
            ended
        };
        let Err(error): Result<Never> = run();
        error
    }
}

enum Never {}

impl<'a, H: Host> Loops<'a, H> {
    fn commands(&self, connection: Connection) -> Commands<'a> {
        Commands { connection, prefix: &self.address.prefix, site: self.site.borrow().id() }
    }

    /// The shared connection, if the site is not cut off.
    fn connected(&self) -> Option<Commands<'a>> {
        self.connection
            .borrow()
            .clone()
            .filter(|_| self.site.borrow().is_up())
            .map(|it| self.commands(it))
    }

    fn fail(&self, why: Failure) -> Result<()> {
        self.site.borrow_mut().lost();
        self.failure.borrow_mut().get_or_insert(why);
        self.review()
    }

    /// Works out how the site stands, and settles what that lets it.
    fn review(&self) -> Result<()> {
        let (site, now) = (&mut *self.site.borrow_mut(), now_ms());
        let standing = self.host.with_plan(|plan| {
            site.review(plan, now)
                .inspect(|_| site.settle(plan, now, &mut self.pending.borrow_mut()))
        })?;
        let health = Health { standing, sites: site.count(), silent: site.silent(now) };
        let before = std::mem::replace(
            &mut *self.signals.health.lock().unwrap_or_else(PoisonError::into_inner),
            health,
        );
        if standing == Standing::Joined && health != before {
            self.failure.take();
            self.host.log(&format!(
                "sharing limits among {} sites, of which {} are silent",
                health.sites, health.silent
            ));
        } else if let (Standing::CutOff, Some(why)) = (standing, &mut *self.failure.borrow_mut())
            && !why.is_empty()
        {
            self.host.log(&format!("cut off from Valkey: {}", std::mem::take(why)));
        }
        Ok(())
    }

    /// Gives the answers that are ready. Their calls are first put on their way to the other sites.
    async fn answer(&self) -> Result<()> {
        self.signals.logged.notify_one();
        let answers = std::mem::take(&mut self.pending.borrow_mut().answers);
        if !answers.is_empty() {
            self.desk.journal().flush()?;
            tokio::task::yield_now().await;
            answers.into_iter().for_each(|(reply, decided)| drop(reply.send(decided)));
        }
        Ok(())
    }

    async fn decide(&self, waiting: &mut mpsc::UnboundedReceiver<Asked<Reply>>) -> Result<Never> {
        loop {
            let mut asked = Vec::new();
            if self.pending.borrow().asked.is_empty() {
                waiting.recv_many(&mut asked, ROUND_CALLS).await;
            }
            asked.extend(
                std::iter::from_fn(|| waiting.try_recv().ok()).take(ROUND_CALLS - asked.len()),
            );
            self.pending.borrow_mut().asked.extend(asked);
            self.review()?;
            let round = self.host.with_plan(|plan| {
                self.site.borrow_mut().begin(plan, now_ms(), &mut self.pending.borrow_mut())
            });
            if let Some(round) = round {
                let reserve = async {
                    self.connected().ok_or("there is no connection")?.reserve(&round).await
                };
                let (denials, answered) =
                    tokio::join!(within(until(round.deadline()), reserve), self.answer());
                let denials =
                    denials.map_or_else(|why| self.fail(why).map(|()| None), |it| Ok(Some(it)))?;
                self.host.with_plan(|plan| {
                    self.site.borrow_mut().finish(
                        plan,
                        now_ms(),
                        round,
                        denials,
                        &mut self.pending.borrow_mut(),
                    )
                });
                answered?;
            }
            self.pending.borrow().deadline().inspect(|_| self.unheard.notify_one());
            self.answer().await?;
        }
    }

    async fn wait_to_be_heard(&self) -> Result<Never> {
        loop {
            let wait = self.pending.borrow().deadline().map_or(HEARTBEAT, until);
            let _ = timeout(wait, self.unheard.notified()).await;
            self.review()?;
            self.answer().await?;
        }
    }

    async fn write(&self) -> Result<Never> {
        let mut last_ms = 0;
        loop {
            self.signals.logged.notified().await;
            let Some(commands) = self.connected() else { continue };
            let Some((entry, has_more)) =
                self.host.with_plan(|plan| self.site.borrow_mut().write(plan, now_ms()))?
            else {
                continue;
            };
            match within(PATIENCE, commands.append(&entry, last_ms)).await {
                Ok(ms) => last_ms = ms,
                Err(why) => self.fail(why)?,
            }
            if has_more {
                sleep(PACE).await;
                self.signals.logged.notify_one();
            }
        }
    }

    /// Greets Valkey at each heartbeat, and has a reader for each site that it lists.
    async fn keep_in_touch(&self) -> Result<Never> {
        let peers = Vec::from_iter(self.site.borrow().peers());
        let mut readers = FuturesUnordered::from_iter(peers.iter().map(|&peer| self.read(peer)));
        let mut read = BTreeSet::from_iter(peers);
        loop {
            let mut greeting = std::pin::pin!(async {
                sleep(if self.site.borrow().is_up() { HEARTBEAT } else { HEARTBEAT / 5 }).await;
                self.greet().await
            });
            let greeted = loop {
                tokio::select! {
                    greeted = &mut greeting => break greeted,
                    Some(ended) = readers.next() => { read.remove(&ended?); }
                }
            };
            if self.twins.borrow().is_copy() {
                let why = "another server runs on a copy of this store's disk; \
                           restart this one, and it will be a site of its own";
                return Err(Error::Refused(why.into()));
            }
            greeted.map_or_else(|why| self.fail(why), |()| self.review())?;
            self.site
                .borrow()
                .peers()
                .filter(|&peer| read.insert(peer))
                .for_each(|peer| readers.push(self.read(peer)));
            self.answer().await?;
        }
    }

    async fn greet(&self) -> std::result::Result<(), Failure> {
        let known = self.connection.borrow().clone();
        let commands = self.commands(if let Some(known) = known {
            known
        } else {
            self.address.connect().await?
        });
        let process = self.twins.borrow().process;
        let greeted =
            async { futures_util::try_join!(commands.greet(), commands.sign_in(process)) };
        let sites = within(PATIENCE, greeted).await.map(|(sites, last)| {
            self.twins.borrow_mut().saw(last);
            sites
        });
        self.connection.replace(sites.is_ok().then(|| commands.connection.clone()));
        let gone = self.site.borrow_mut().reached(now_ms(), &sites?);
        for site in gone {
            within(PATIENCE, commands.strike_off(site)).await?;
        }
        Ok(())
    }

    /// Reads a peer's entries, on a connection of its own, until it is forgotten.
    async fn read(&self, peer: u64) -> Result<u64> {
        let (mut after, mut connection, mut complaint) = (String::from("0"), None, None);
        while self.site.borrow().peers().any(|known| known == peer) {
            let entries = async {
                let known = if let Some(known) = connection.take() {
                    known
                } else {
                    self.address.connect().await?
                };
                let commands = self.commands(known.clone());
                let entries = within(PATIENCE, commands.read(peer, &after)).await?;
                // A node that has taken over may have an earlier clock, and so give earlier ids.
                if entries.is_empty() && !within(PATIENCE, commands.ends_at(peer, &after)).await? {
                    after = "0".into();
                }
                connection = Some(known);
                Ok(entries)
            };
            let entries = match entries.await {
                Ok(entries) => entries,
                Err(why) => {
                    self.fail(why)?;
                    sleep(HEARTBEAT / 5).await;
                    continue;
                }
            };

            for (id, entry) in entries {
                match self
                    .host
                    .with_plan(|plan| self.site.borrow_mut().read(plan, now_ms(), peer, &entry))
                {
                    Err(why) if complaint.replace(why.to_string()).is_none() => {
                        self.host.log(&format!("cannot take in another site's calls: {why}"))
                    }
                    _ => {}
                }
                after = id;
                self.review()?;
                self.answer().await?;
                tokio::task::consume_budget().await;
            }
        }
        Ok(peer)
    }

    async fn remember(&self, to_save: std::sync::mpsc::SyncSender<Memory>) -> Result<Never> {
        let mut saved = self.site.borrow().memory();
        loop {
            sleep(SAVE_EVERY).await;
            let memory = self.site.borrow().memory();
            if memory != saved && to_save.try_send(memory.clone()).is_ok() {
                saved = memory;
            }
        }
    }
}
