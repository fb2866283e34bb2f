//! Puts the carriers that are left in order.

use numdip_events::Route;
use numdip_rating::Rate;

use super::{Judging, Step};
use crate::offer::Candidate;
use crate::settings::Order;

/// One in so many of the calls whose order of routes was changed for quality goes by cost instead,
/// so that a carrier that has sunk can show that it has recovered.
const TRIAL_EVERY: u32 = 20;

impl<'a> Judging<'a, '_> {
    /// The routes, of candidates that come cheapest first.
    pub(super) fn order(
        &mut self,
        candidates: &[Candidate<'a>],
        scores: &[(f64, bool)],
    ) -> Vec<Route<'a>> {
        let (routing, mut places) =
            (&self.plan.settings.routing, Vec::from_iter(0..candidates.len()));
        let order = if scores.iter().any(|&(_, is_judged)| is_judged) {
            routing.order
        } else {
            Order::Cost
        };
        let rate = |place: usize| candidates[place].tariff.map_or(Rate(0), |it| it.rate);
        let rank = |place: usize| match order {
            Order::Cost => 0.0,
            Order::Quality => -scores[place].0,
            Order::Blend => rate(place).to_f64().max(1e-9) / scores[place].0,
        };
        places.sort_by(|&a, &b| {
            candidates[a]
                .is_demoted
                .cmp(&candidates[b].is_demoted)
                .then(rank(a).total_cmp(&rank(b)))
        });
        if let Some(reordered) =
            self.reordered.as_mut().filter(|_| places.first().is_some_and(|&first| first != 0))
        {
            *reordered = (*reordered + 1) % TRIAL_EVERY;
            if *reordered == 0 {
                places.sort();
            }
        }
        for (rank, &place) in places.iter().enumerate() {
            self.trace.all(|| {
                let Candidate { name, is_demoted, .. } = candidates[place];
                let score = scores
                    .get(place)
                    .map(|(score, _)| format!(", quality {score:.3}"))
                    .unwrap_or_default();
                let why = format!(
                    "number {} in the order: rate {}{score}{}",
                    rank + 1,
                    rate(place),
                    if is_demoted { ", demoted" } else { "" }
                );
                Step::carrier(
                    name,
                    if rank < routing.max_routes { "route" } else { "dropped" },
                    why,
                )
            });
        }
        let route = |&place: &usize| Route {
            carrier: candidates[place].name,
            tariff: candidates[place].tariff,
        };
        places.iter().take(routing.max_routes).map(route).collect()
    }
}
