//! Whose leases run out when.

use super::{Ledger, Location, MAX_TURN};
use crate::{Call, Result};

/// When the leases of a generation's images end. Some may be of dead ones.
pub(super) struct Leases {
    number: u64,
    ends: Vec<(i64, u32)>,
    next_due: i64,
}

impl Ledger {
    /// No earlier generation than this has a live call.
    pub(crate) fn live_from(&self) -> u64 {
        self.leases.front().map_or(self.end().generation(), |leases| leases.number)
    }

    #[inline]
    pub(super) fn lease(&mut self, location: Location, ends: i64) {
        if self.leases.back().is_none_or(|last| last.number != location.generation()) {
            self.leases.push_back(Leases {
                number: location.generation(),
                ends: Vec::new(),
                next_due: ends,
            });
        }
        if let Some(leases) = self.leases.back_mut() {
            leases.ends.push((ends, location.position() as u32));
            leases.next_due = leases.next_due.min(ends);
        }
    }

    /// Marks as expired some of the calls whose leases have run out, and shows each to `visit`, before
    /// and after. Says whether there may be more.
    pub fn expire(&mut self, now: i64, mut visit: impl FnMut(&Call, &Call)) -> Result<bool> {
        let Some(at) = self.leases.iter().position(|leases| leases.next_due <= now) else {
            return Ok(false);
        };
        let due = self.prune(at, now);
        for location in due {
            let image = self.image(location)?.unwrap_or_default().to_vec();
            if let Some(before) = Call::read(&image) {
                let after = Call { has_expired: true, ..before.clone() };
                self.put(now, Some(location), &after);
                visit(&before, &after);
            }
        }
        Ok(true)
    }

    /// Drops one generation's leases of dead images, and takes some that are due.
    fn prune(&mut self, at: usize, now: i64) -> Vec<Location> {
        let dead = self.place(self.leases[at].number).map(|place| &self.parts[place].dead);
        let (Leases { number, ends, next_due }, mut due) = (&mut self.leases[at], Vec::new());
        ends.retain(|&(ends, position)| {
            let stands = dead.is_some_and(|dead| !dead.has(position as usize));
            let is_taken = stands && ends <= now && due.len() < MAX_TURN - 1;
            due.extend(is_taken.then(|| Location::new(*number, position as usize)));
            stands && !is_taken
        });
        ends.shrink_to(ends.len() * 2);
        match ends.iter().map(|&(ends, _)| ends).min() {
            Some(next) => *next_due = next,
            None => drop(self.leases.remove(at)),
        }
        due
    }

    pub(super) fn drop_dead_leases(&mut self, generation: u64) {
        self.leases
            .iter()
            .position(|leases| leases.number == generation)
            .map(|at| self.prune(at, i64::MIN));
    }
}
