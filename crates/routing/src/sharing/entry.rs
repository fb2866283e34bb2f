//! What a site writes for the others: the next images of its log, and how it stands.
//!
//! An entry is never sent twice. A reader that finds one missing asks for all that follows what it has,
//! and the writer goes back in its log. That one step mends a lost entry, a restart on either side, a
//! reserver that came back empty, and a site that is new.

use numdip_events::{Call, Location};
use serde::{Deserialize, Serialize};

use super::{HEARTBEAT_MS, News, Site, Standing};
use crate::{Plan, Result};

/// The most places of the log that one entry covers.
pub(super) const CALLS: usize = 1024;
/// An entry's first byte.
pub(super) const FORMAT: u8 = 1;

/// It is followed by images, each with its location and its length.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) run: u64,
    pub(super) number: u64,
    /// Where the writer's log ended as this run began, and how far the entries now reach.
    pub(super) start: Location,
    pub(super) reach: Location,
    /// That is the end of the log.
    pub(super) is_whole: bool,
    pub(super) settled: u64,
    pub(super) sent_at: i64,
    pub(super) is_cut_off: bool,
    pub(super) wants_reply: bool,
    pub(super) receipts: Vec<Receipt>,
    /// The requests that the entries from this one on answer.
    pub(super) answers: Vec<u64>,
    pub(super) news: Vec<News>,
    /// Each prepaid account's balance, when all the news is sent.
    pub(super) balances: Vec<(String, i64)>,
}

/// What the writer has had from one other site.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) site: u64,
    /// How far into that site's log it has everything.
    pub(super) has: Option<Location>,
    /// The `sent_at` of the last entry that it read.
    pub(super) echo: i64,
    /// If it has missed something, a number that stands for its request for the rest.
    pub(super) request: Option<u64>,
}

pub(super) struct Writer {
    pub(super) start: Location,
    pub(super) started_at: i64,
    pub(super) next: Location,
    number: u64,
    written_at: i64,
    said_settled: u64,
    pub(super) answers: Vec<u64>,
    /// The next whole entry must have all the news.
    owes_all_news: bool,
    pub(super) owes_reply: bool,
    pub(super) wants_reply: bool,
}

impl Writer {
    pub(super) fn new(start: Location, now: i64) -> Self {
        Self {
            start,
            started_at: now,
            next: start,
            number: 0,
            written_at: 0,
            said_settled: 0,
            answers: Vec::new(),
            owes_all_news: false,
            owes_reply: false,
            wants_reply: true,
        }
    }
}

fn put(value: &impl Serialize, out: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, out).expect("a vector takes every write")
}

impl Site<'_> {
    /// The next entry, if one is due, and whether more of the log waits behind it.
    pub fn write(&mut self, plan: &Plan, now: i64) -> Result<Option<(Vec<u8>, bool)>> {
        let (writer, mut images) = (&mut self.writer, Vec::new());
        writer.owes_all_news |= !writer.answers.is_empty();
        let (is_whole, mut news, counters) =
            self.desk.journal().with(now, |ledger, counters| {
                writer.next = ledger.read_on(writer.next, CALLS, |at, image| {
                    if Call::read(image).is_some_and(|call| !call.is_relayed) {
                        images = put(&(at, image.len()), std::mem::take(&mut images));
                        images.extend_from_slice(image);
                    }
                })?;
                let (is_whole, mut own) = (
                    writer.next == ledger.end(),
                    counters.own().expect("a site's counters have their own"),
                );
                writer.owes_all_news |= std::mem::take(&mut own.has_lost_news);
                let sends_all = is_whole && std::mem::take(&mut writer.owes_all_news);
                Result::Ok((
                    is_whole,
                    std::mem::take(&mut own.news),
                    sends_all.then(|| counters.clone()),
                ))
            })?;
        let is_due = writer.owes_reply
            || writer.wants_reply
            || writer.said_settled != self.settled
            || now - writer.written_at >= HEARTBEAT_MS;
        if !is_due && is_whole && images.is_empty() && news.is_empty() && counters.is_none() {
            return Ok(None);
        }
        let mut balances = Vec::new();
        if let Some(counters) = counters {
            news.extend(News::all(plan, &counters, now));
            balances.extend(
                plan.settings
                    .accounts
                    .keys()
                    .filter_map(|name| Some((name.clone(), counters.purse(name)?.balance))),
            );
        }
        (writer.number, writer.written_at, writer.said_settled, writer.owes_reply) =
            (writer.number + 1, now, self.settled, false);
        let head = Head {
            run: self.memory.run,
            number: writer.number,
            start: writer.start,
            reach: writer.next,
            is_whole,
            settled: self.settled,
            sent_at: now,
            is_cut_off: self.standing == Standing::CutOff,
            wants_reply: std::mem::take(&mut writer.wants_reply),
            receipts: self.peers.iter().map(|(&site, peer)| peer.receipt(site)).collect(),
            answers: std::mem::take(&mut writer.answers),
            news,
            balances,
        };
        // What it acknowledges must outlive this process.
        self.desk.journal().flush()?;
        Ok(Some(([put(&head, vec![FORMAT]), images].concat(), !is_whole)))
    }
}
