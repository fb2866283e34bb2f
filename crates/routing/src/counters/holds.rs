//! The alerts that rules have raised, and the holds that are in force.

use xxhash_rust::xxh3::xxh3_64;

use super::Counters;
use crate::{Alert, Block, Plan};

impl Counters {
    /// The latest alerts, the newest first.
    pub fn alerts(&self) -> impl Iterator<Item = &Alert> {
        self.alerts.iter()
    }

    /// The alert of each hold, even one that is over, with its counter's key.
    pub(crate) fn holds(&self) -> impl Iterator<Item = (u64, &Alert)> {
        let marks = self
            .tallies
            .iter()
            .flat_map(|(key, it)| it.marks().iter().map(move |mark| (key, &mark.alert)));
        marks.filter(|(_, alert)| alert.until.is_some())
    }

    /// The holds of the plan's rules that are in force, the oldest first.
    pub fn blocks(&self, plan: &Plan, now: i64) -> Vec<Block> {
        let stands = |alert| plan.settings.rules.iter().any(|rule| rule.raised(alert));
        let held = self.holds().filter(|(_, alert)| alert.until > Some(now) && stands(alert));
        let mut blocks =
            Vec::from_iter(held.map(|(key, alert)| Block {
                id: block_id(key, &alert.rule),
                alert: alert.clone(),
            }));
        blocks.sort_by(|a, b| (a.alert.time, &a.id).cmp(&(b.alert.time, &b.id)));
        blocks
    }

    /// The key and the alert of the block that has an id.
    pub(crate) fn block(&self, id: &str, now: i64) -> Option<(u64, &Alert)> {
        let key = u64::from_str_radix(id.get(..16)?, 16).ok()?;
        let mut alerts = self.tally(key)?.marks().iter().map(|mark| &mark.alert);
        alerts
            .find(|alert| alert.until > Some(now) && block_id(key, &alert.rule) == id)
            .map(|alert| (key, alert))
    }
}

fn block_id(key: u64, rule: &str) -> String {
    format!("{key:016x}{:08x}", xxh3_64(rule.as_bytes()) as u32)
}
