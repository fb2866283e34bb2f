//! Changes which source is preferred. No row changes, but answers do, so history records them.

use numdip_table::Rows;

use super::Update;
use crate::history::StepRecord;
use crate::{Error, Result, Span, map_in_order};

impl Update {
    /// Puts the named sources first, in this order. The others keep their order after them.
    pub fn prefer(&mut self, names: &[String]) -> Result<()> {
        self.edit(|manifest| manifest.prefer = names.into())?;
        let table = self.table.clone();
        let rank = |name: &str| names.iter().position(|it| it == name).unwrap_or(names.len());
        let ranks: Vec<_> = table.sources().iter().map(|source| rank(source.name())).collect();
        if ranks.is_sorted() {
            return Ok(());
        }
        self.edit(|manifest| manifest.sources.sort_by_key(|source| rank(&source.name)))?;
        if self.lock.is_none() {
            return Ok(());
        }
        let compare_span = |span: &Span| {
            let (mut walk, mut before, mut after) =
                (table.walk(span)?, Rows::default(), Rows::default());
            while let Some((key, source, old)) = walk.get() {
                let winner = walk.entries().min_by_key(|&(source, _)| ranks[source]);
                if let Some((_, new)) = winner.filter(|&(winner, _)| winner != source)
                    && !new.is_same_as(old)?
                {
                    before.copy(key, Some(old))?;
                    after.copy(key, Some(new))?;
                }
                walk.advance()?;
            }
            Ok::<_, Error>((before, after))
        };
        let [mut before, mut after] = ["before", "after"].map(|it| self.new_output(it));
        map_in_order(&table.spans(), compare_span, |(old, new)| {
            before.append(&table, 0, old)?;
            after.append(&table, 0, new)
        })?;
        if let (Some(before), Some(after)) = (before.commit()?, after.commit()?) {
            self.steps.push(StepRecord::Reorder { before: before.name, after: after.name });
        }
        Ok(())
    }
}
