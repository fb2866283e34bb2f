//! Puts rules that count the same calls into groups, which share their counters.

use std::cell::Cell;

use foldhash::HashMap;
use numdip_store::Lookup;
use xxhash_rust::xxh3::xxh3_64;

use super::Plan;
use crate::Settings;
use crate::facts::{Dimension, mix};
use crate::rules::{self, Measure, Rule, Test};
use crate::settings::Order;
use crate::tally::Shape;

/// The rules that count the same calls by the same dimensions. They share one counter for each key.
pub(crate) struct Group {
    /// It follows from what the group counts, so counters outlive a change of the settings.
    pub(crate) id: u64,
    pub(crate) filter: Option<usize>,
    pub(crate) per: Vec<Dimension>,
    pub(crate) is_of_legs: bool,
    pub(crate) shape: Shape,
}

/// A rule's place in the settings, beside all that is needed to see that it does not act.
pub(crate) struct Placed {
    pub(crate) rule: usize,
    pub(crate) group: usize,
    /// 0 if it has none.
    pub(crate) window_ms: i64,
    pub(crate) first_test: Option<Test>,
}

impl Plan {
    pub(super) fn add_groups(
        &mut self,
        settings: &Settings,
        open: &dyn Fn(&str) -> Result<Lookup, String>,
    ) {
        let (numbers, mut filters) = (self.reader.options().clone(), HashMap::default());
        let lists = Cell::new(0);
        let sets = &|names: &str| {
            let lookup = open(names)?;
            let versions = lookup.tables().iter().map(|table| table.content_id() as u64);
            lists.set(versions.fold(lists.get(), mix));
            Ok(numdip_batch::sets::of(lookup, &numbers))
        };
        for (place, rule) in settings.rules.iter().enumerate() {
            if !rule.when.is_empty() && !filters.contains_key(&rule.when) {
                match rules::compile(&rule.when, numbers.region, sets) {
                    Ok(compiled) => {
                        self.filters_on_carriers.extend(
                            compiled.1.contains(&Dimension::Carrier).then_some(self.filters.len()),
                        );
                        filters.insert(&rule.when, self.filters.len());
                        self.filters.push(compiled);
                    }
                    Err(why) => {
                        self.broken_rule.get_or_insert(format!(
                            "line {}: rule {:?}: {why}",
                            rule.line, rule.name
                        ));
                        continue;
                    }
                }
            }
            let group = self.group(
                &rule.when,
                filters.get(&rule.when).copied(),
                &rule.per,
                rule.is_of_legs,
            );
            widen(&mut self.groups[group].shape, rule);
            self.rules[usize::from(rule.is_of_carriers)].push(Placed {
                rule: place,
                group,
                window_ms: rule.window_ms.unwrap_or(0),
                first_test: rule.tests.first().copied(),
            });
        }
        self.faults.extend(self.broken_rule.clone());
        self.halted = self.halted.take().or(self.broken_rule.clone());
        if settings.carriers.values().any(|carrier| carrier.channels.is_some()) {
            let group = self.group(&[], None, &[Dimension::Carrier], true);
            (self.channels, self.groups[group].shape.has_leases) = (Some(group), true);
        }
        let per = [Dimension::Account, Dimension::Destination, Dimension::Carrier];
        for per in
            [&per[..], &per[1..]].into_iter().filter(|_| settings.routing.order != Order::Cost)
        {
            let group = self.group(&[], None, per, true);
            self.groups[group].shape.add_window(settings.routing.quality_window.0, false);
            self.quality.push(group);
        }
        self.counting = self.groups.iter().map(|group| group.id).fold(lists.get(), mix);
    }

    fn group(
        &mut self,
        when: &[String],
        filter: Option<usize>,
        per: &[Dimension],
        is_of_legs: bool,
    ) -> usize {
        let id = xxh3_64(
            [Vec::from_iter(per.iter().map(|it| it.name())).join(","), when.join("\n")]
                .join("\n")
                .as_bytes(),
        );
        self.groups.iter().position(|group| group.id == id).unwrap_or_else(|| {
            self.groups.push(Group {
                id,
                filter,
                per: per.into(),
                is_of_legs,
                shape: Shape::default(),
            });
            self.groups.len() - 1
        })
    }
}

/// Makes a group's counters keep what one more rule needs.
fn widen(shape: &mut Shape, rule: &Rule) {
    shape.has_leases |= rule.needs_leases();
    for test in &rule.tests {
        rule.window_ms.inspect(|&window_ms| shape.add_window(window_ms, test.is_weekly));
        shape.has_runs |= test.measure == Measure::Sequential;
        if test.measure == Measure::DistinctCalled {
            shape.most_called = shape.most_called.max(test.limit as usize + 1);
        }
    }
}
