//! Decides which of a key's delivered rows stand.

use std::collections::HashSet;

use numdip_records::time::DateOrder;

use crate::compare::Comparer;
use crate::origin::Origins;
use crate::row::{Action, Origin, Row};
use crate::{OnConflict, Summary};

/// The rules for rows that share a key and a date.
pub(crate) struct Settler<'a> {
    pub(crate) on_conflict: OnConflict,
    pub(crate) orders: [Option<DateOrder>; 2],
    pub(crate) origins: &'a Origins,
    pub(crate) comparer: &'a Comparer,
}

/// Two rows that differ, and may not.
pub(crate) struct Conflict(pub(crate) Origin, pub(crate) Origin);

impl Settler<'_> {
    /// When a row comes into force. `None` in a table with no dates, or for a deletion of them all.
    #[inline(always)]
    pub(crate) fn date(&self, row: &Row) -> Option<i64> {
        row.effective.map(|date| date.milliseconds(self.orders[0]))
    }

    pub(crate) fn rank(&self, row: &Row) -> Option<i128> {
        row.rank.map(|rank| rank.value(self.orders[1]))
    }

    /// Leaves, in the order of dates, either the rows that stand for each date or one that deletes it.
    #[inline(always)]
    pub(crate) fn settle(
        &self,
        rows: &mut Vec<Row>,
        summary: &mut Summary,
    ) -> Result<(), Conflict> {
        let delivered = rows.len();
        let blanks = rows.iter().filter(|row| row.action == Action::Blank).count();
        if delivered > 1 {
            self.settle_several(rows)?;
        }
        let used = rows.iter().filter(|row| row.action != Action::Blank).count();
        summary.used += used as u64;
        summary.skipped += blanks as u64;
        summary.duplicates += (delivered - blanks - used) as u64;
        Ok(())
    }

    fn settle_several(&self, rows: &mut Vec<Row>) -> Result<(), Conflict> {
        let order = |row: &Row| (self.rank(row), self.origins.order(row.origin));
        rows.sort_unstable_by_key(|row| (self.date(row), order(row)));
        // In a table with dates, a deletion that names none undoes all that came before it.
        let undated = rows.iter().rfind(|row| row.effective.is_none() && row.action != Action::Put);
        if let Some(deletion) = undated.map(order) {
            rows.retain(|row| order(row) >= deletion);
        }
        let (mut kept, mut start) = (0, 0);
        while start < rows.len() {
            let date = self.date(&rows[start]);
            let end = start + rows[start..].iter().take_while(|row| self.date(row) == date).count();
            let latest = self.rank(&rows[end - 1]);
            let stands = |row: &&Row| row.action == Action::Put && self.rank(row) == latest;
            let first = end - rows[start..end].iter().rev().take_while(stands).count().max(1);
            let mut digests = HashSet::new();
            for place in first..end {
                let row = rows[place];
                let is_kept = match self.on_conflict {
                    OnConflict::Fail if !self.comparer.are_same(&rows[first], &row) => {
                        return Err(Conflict(rows[first].origin, row.origin));
                    }
                    OnConflict::Fail | OnConflict::First => place == first,
                    OnConflict::Last => place == end - 1,
                    OnConflict::All => digests.insert(self.comparer.digest(&row)),
                };
                if is_kept {
                    rows[kept] = row;
                    kept += 1;
                }
            }
            start = end;
        }
        rows.truncate(kept);
        Ok(())
    }
}
