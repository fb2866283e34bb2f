//! Finds the rows of one part that a question is about.

use numdip_filter::{Term, Wanted};
use numdip_records::time::rfc3339;

use super::fields::Field;
use super::{Asked, Source};
use crate::columns::{CALL, Int, Ints, LEG, rows_in};
use crate::{Error, HOUR_MS, Result};

/// Clears from a mask those of its `rows` whose value does not pass.
#[inline(always)]
fn keep(mask: &mut [u64], rows: &[u32], ints: Ints, mut passes: impl FnMut(i64) -> bool) {
    ints.each(rows, rows, |&row, value| {
        mask[row as usize / 64] &= !(u64::from(!passes(value)) << (row % 64))
    });
}

impl Asked<'_> {
    /// The rows that pass the filter, whenever they started.
    pub(super) fn select(&self, source: &Source) -> Result<Vec<u32>> {
        if source.part.is_rollup() {
            self.check_rollup(source)?;
        }
        let mut passed = Vec::new();
        for example in self.question.filter.examples() {
            let mut terms = Vec::from_iter(
                example.map(|term| (term, &self.filtered[term.column().unwrap_or(0)])),
            );
            terms.sort_by_key(|(_, field)| {
                (matches!(field, Field::Id), !matches!(field, Field::Dimension(_)))
            });
            let mut mask = source.alive.clone();
            for (term, field) in terms {
                if !self.narrow(source, term, field, &mut mask)? {
                    mask.fill(0);
                    break;
                }
            }
            mask.iter_mut().zip(&passed).for_each(|(mask, earlier)| *mask |= earlier);
            passed = mask;
        }
        let mut rows = rows_in(&passed);
        if source.columns.bounds(Int::Role) != (CALL | LEG, CALL | LEG) {
            retain(&mut rows, source.columns.ints(Int::Role)?, |role| role & self.role != 0);
        }
        Ok(rows)
    }

    /// Leaves the rows that started in the period.
    pub(super) fn started(&self, source: &Source, rows: &mut Vec<u32>) -> Result<()> {
        let ((first, last), period) = (source.columns.bounds(Int::Start), self.period());
        if !period.contains(&first) || !period.contains(&last) {
            retain(rows, source.columns.ints(Int::Start)?, |start| period.contains(&start));
        }
        Ok(())
    }

    /// Applies a term to a mask, unless it can say at once that no row passes.
    fn narrow(
        &self,
        source: &Source,
        term: &Term,
        field: &Field,
        mask: &mut [u64],
    ) -> Result<bool> {
        let (view, mut scratch) = (field.view(self, source)?, Vec::new());
        let mut passes = |value: i64| Ok::<_, Error>(term.passes(view.text(value, &mut scratch)?)?);
        match (field, view.stored(), term.wanted()) {
            (Field::Party(_), Some(ints), Some(Wanted::Number(number))) if ints.least >= 0 => {
                keep(mask, &rows_in(mask), ints, |digits| digits == number.digits() as i64);
                return Ok(true);
            }
            (Field::Dimension(name), Some(codes), _)
                if codes.greatest < 256 || codes.greatest < count(mask) =>
            {
                let mut verdicts = Vec::with_capacity(codes.greatest as usize + 1);
                for code in 0..=codes.greatest {
                    verdicts.push(passes(code)?);
                }
                if verdicts.contains(&true) && verdicts.contains(&false) {
                    match source.columns.bitmaps(name)? {
                        Some(bitmaps) => bitmaps.keep(&verdicts, mask),
                        None => keep(mask, &rows_in(mask), codes, |code| verdicts[code as usize]),
                    }
                }
                return Ok(verdicts.contains(&true));
            }
            _ => {}
        }
        let rows = rows_in(mask);
        // Amounts, hours and flags repeat, so recent verdicts are remembered.
        let mut recent = vec![None; rows.len().next_power_of_two().min(4096)];
        for (&row, value) in rows.iter().zip(view.gather(&rows)) {
            let place = ((value as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
                & (recent.len() - 1);
            let verdict = match recent[place] {
                Some((known, verdict)) if known == value => verdict,
                _ => recent[place].insert((value, passes(value)?)).1,
            };
            mask[row as usize / 64] &= !(u64::from(!verdict) << (row % 64));
        }
        Ok(true)
    }

    /// Fails if a roll-up cannot answer, since leaving it out would give too few calls.
    fn check_rollup(&self, source: &Source) -> Result<()> {
        let is_hourly = self.question.every_ms.is_none_or(|every| every % HOUR_MS == 0);
        if is_hourly && self.filtered.iter().chain(&self.grouped).all(Field::is_rolled_up) {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "some calls up to {} are kept only as sums by hour, account, carrier and destination; ask about those, or since then",
            rfc3339(source.columns.bounds(Int::End).1)
        )))
    }
}

fn count(mask: &[u64]) -> i64 {
    mask.iter().map(|word| i64::from(word.count_ones())).sum()
}

/// Leaves the rows whose value passes, with no branch on that.
#[inline(always)]
fn retain(rows: &mut Vec<u32>, ints: Ints, passes: impl Fn(i64) -> bool) {
    let (mut kept, mut count) = (vec![0; rows.len()], 0);
    ints.each(rows, rows.iter(), |&row, value| {
        kept[count] = row;
        count += usize::from(passes(value));
    });
    kept.truncate(count);
    *rows = kept;
}
