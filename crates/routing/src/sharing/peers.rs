//! What a site has had from each of the others, and how it reads their entries.

use foldhash::HashSet;
use numdip_events::{Call, Location};
use serde::{Deserialize, Serialize};

use super::entry::{FORMAT, Head, Receipt};
use super::{News, SILENCE_MS, Site};
use crate::{Counters, Error, Plan, Result, Scratch};

/// What is remembered of a peer from one run to the next.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Acquaintance {
    run: u64,
    /// How far into its log we have everything, once we have caught up with it for the first time.
    has: Option<Location>,
    /// Its clock at that point.
    has_until: i64,
    /// How far into ours it has everything.
    pub(super) acknowledged: Option<Location>,
}

pub(super) struct Peer {
    pub(super) known: Acquaintance,
    /// The number of its last entry, in its latest run.
    last: Option<u64>,
    /// Our request, for as long as we have missed something and it has not begun to answer.
    request: Option<u64>,
    /// Its last request that we have answered.
    answered: Option<u64>,
    /// Every claim of its under this ticket or an earlier one is among our calls, or was given up.
    pub(super) seen: u64,
    /// When we last read an entry of its, and that entry's time by its clock.
    pub(super) heard_at: i64,
    sent_at: i64,
    /// We have all that it did up to when it read an entry that we wrote at this time, and it could reserve then.
    in_touch_at: i64,
    /// Our counters as they were when we first met it, until we have caught up.
    before_meeting: Option<Counters>,
}

impl Peer {
    pub(super) fn new(known: Acquaintance, now: i64) -> Self {
        let request = Some(fastrand::u64(..));
        Self {
            known,
            last: None,
            request,
            answered: None,
            seen: 0,
            heard_at: now,
            sent_at: 0,
            in_touch_at: 0,
            before_meeting: None,
        }
    }

    pub(super) fn is_in_touch(&self, since: i64, now: i64) -> bool {
        self.in_touch_at >= since.max(now - SILENCE_MS)
    }

    pub(super) fn receipt(&self, site: u64) -> Receipt {
        Receipt { site, has: self.known.has, echo: self.sent_at, request: self.request }
    }

    /// Takes an entry's place in its run. Says whether the entry is new, and whether we must now ask for more.
    fn place(&mut self, head: &Head) -> (bool, bool) {
        if (head.run, Some(head.number)) <= (self.known.run, self.last) {
            return (false, false);
        } else if head.run > self.known.run {
            // A power cut may have taken the end of its log, whose places are then used again.
            (self.known.run, self.last, self.known.has) =
                (head.run, None, self.known.has.min(Some(head.start)));
        }
        let last = self.last.replace(head.number);
        let is_answer = self.request.is_some_and(|request| head.answers.contains(&request));
        let is_gap = !is_answer && last != Some(head.number - 1);
        if is_answer || is_gap {
            (self.request, self.in_touch_at) = (is_gap.then(|| fastrand::u64(..)), 0);
        }
        (true, is_gap)
    }
}

fn unreadable() -> Error {
    Error::Refused("another site's entry cannot be read; it may run a newer numdip".into())
}

impl Site<'_> {
    /// Takes in one of a peer's entries. They must come in order, and any may be missing or repeated.
    pub fn read(&mut self, plan: &Plan, now: i64, from: u64, entry: &[u8]) -> Result<()> {
        let Some(peer) = self.peers.get_mut(&from) else { return Ok(()) };
        let entry = entry.strip_prefix(&[FORMAT]).ok_or_else(unreadable)?;
        let (head, mut images): (Head, _) =
            postcard::take_from_bytes(entry).map_err(|_| unreadable())?;
        let (desk, writer, (is_new, is_gap)) = (self.desk, &mut self.writer, peer.place(&head));
        if !is_new {
            return Ok(());
        } else if peer.known.has.is_none() && peer.before_meeting.is_none() {
            peer.before_meeting = Some(desk.counters(now));
        }
        (peer.heard_at, peer.sent_at) = (now, head.sent_at);
        writer.wants_reply |= is_gap;
        writer.owes_reply |= head.wants_reply;

        // Until it has all been taken in, the entry counts as missed.
        let (last, mut scratch) = (peer.last.take(), Scratch::default());
        while !images.is_empty() {
            let ((at, length), rest): ((Location, usize), _) =
                postcard::take_from_bytes(images).map_err(|_| unreadable())?;
            let call = rest.get(..length).and_then(Call::read).ok_or_else(unreadable)?;
            if Some(at) >= peer.known.has {
                desk.absorb(plan, now, &call, peer.known.has_until, &mut scratch)?;
            }
            images = &rest[length..];
        }
        let mut topped_up = HashSet::default();
        for news in head.news {
            let account =
                if let News::Credit(account, ..) = &news { Some(account.clone()) } else { None };
            topped_up.extend(desk.hear(plan, now, news).then_some(account).flatten());
        }
        // It has told us of all its top-ups, but of only its recent calls.
        let first_met = peer
            .before_meeting
            .iter()
            .flat_map(|before| head.balances.iter().map(move |it| (before, it)));
        for (before, (account, theirs)) in
            first_met.filter(|(_, (account, _))| topped_up.contains(account))
        {
            desk.cap_balance(
                plan,
                now,
                account,
                before.purse(account).map_or(0, |it| it.balance) + theirs,
            );
        }
        peer.last = last;

        let receipt = head
            .receipts
            .iter()
            .find(|it| it.site == self.memory.id && it.echo >= writer.started_at);
        if peer.request.is_none() && (head.is_whole || peer.known.has.is_some()) {
            peer.before_meeting = None;
            if peer.known.has < Some(head.reach) {
                let until = if head.is_whole { head.sent_at } else { peer.known.has_until };
                (peer.known.has, peer.known.has_until) = (Some(head.reach), until);
            }
        }
        if peer.request.is_none() && head.is_whole {
            peer.seen = head.settled;
            peer.in_touch_at = receipt.filter(|_| !head.is_cut_off).map_or(0, |it| it.echo);
            // What it has acknowledged counts only once we have all that it did before.
            peer.known.acknowledged = receipt.and_then(|it| it.has).or(peer.known.acknowledged);
        }
        if let Some((request, has)) = receipt
            .and_then(|it| Some((it.request?, it.has)))
            .filter(|it| Some(it.0) != peer.answered)
        {
            let recent =
                || desk.journal().with(now, |ledger, _| ledger.oldest_wanted(plan.horizon(now)));
            (peer.answered, writer.next) =
                (Some(request), writer.next.min(has.unwrap_or_else(recent)));
            writer.answers.push(request);
            writer.wants_reply = true;
        }
        Ok(())
    }
}
