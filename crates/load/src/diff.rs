//! Compares one span of a delivery with its source, and records what changed.

mod spans;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use numdip_number::Prefix;
use numdip_records::time::{DateOrder, TimeReader};
use numdip_store::{Changes, Merge, Recorder, Span};
use numdip_table::{Entry, Key, Marks, Match, Rows};

pub(crate) use self::spans::{diff, spans};
use crate::row::{Action, Moment, Origin, Row};
use crate::settle::{Conflict, Settler};
use crate::sort::{AHEAD, Sorted};
use crate::{Error, Result, Summary};

/// How many changed rows of a span are examined for arrays that only moved.
const EXAMINED: u64 = 16;

/// What all spans share.
pub(crate) struct Differ<'a> {
    pub(crate) sorted: &'a Sorted,
    pub(crate) settler: Settler<'a>,
    pub(crate) recorder: Recorder<'a>,
    /// Keys that the delivery lacks are removed.
    pub(crate) is_complete: bool,
    /// Set if a stored row can outrank a delivered one.
    pub(crate) stored_rank: Option<StoredRank>,
    pub(crate) now: i64,
}

/// How to read the table's own `--latest-by` values.
pub(crate) struct StoredRank {
    pub(crate) column: usize,
    pub(crate) times: TimeReader,
    pub(crate) order: Option<DateOrder>,
}

/// What one span gave.
#[derive(Default)]
pub(crate) struct Part {
    pub(crate) changes: Changes,
    pub(crate) summary: Summary,
    /// How many more keys the source has.
    pub(crate) growth: i64,
    /// Some row stays that the delivery did not bring.
    pub(crate) keeps_old_rows: bool,
    /// The columns in which an array only moved.
    pub(crate) reordered: BTreeSet<usize>,
    /// Each range that stands, with its row if it was delivered.
    pub(crate) ranges: Vec<(u64, u64, Option<Origin>)>,
    scratch: Vec<u8>,
}

/// Where the rows of one date come from.
enum Piece {
    Stored(Range<u32>),
    Delivered(Range<usize>),
}

impl Differ<'_> {
    /// Whether every stored key must be visited, and not only the delivered ones.
    pub(crate) fn walks(&self) -> bool {
        self.is_complete || self.sorted.matching == Match::Range
    }

    pub(crate) fn span(&self, span: &Span) -> Result<Part> {
        let (matching, source) = (self.sorted.matching, self.recorder.source());
        let (mut part, mut buffer, mut countries) =
            (Part::default(), Vec::new(), Countries::default());
        let items = self.sorted.gather(span, &mut buffer)?;
        let files = source.into_iter().flat_map(|source| source.files()).filter(|_| self.walks());
        let mut stored = Merge::new(files, span)?;
        let (mut rows, mut pieces, mut at) = (Vec::new(), Vec::new(), 0);
        loop {
            let key = items.get(at).map(|item| item.key(matching));
            let comes_first =
                |old: &Key<'_>| key.map_or_else(|| span.reaches(*old), |key| *old < key);
            while let Some(old) = stored.key().filter(comes_first) {
                self.key(old, stored.live(), &[], false, &mut pieces, &mut part)?;
                stored.advance()?;
            }
            let Some(key) = key else { break };
            let mut was_rejected = false;
            rows.clear();
            loop {
                items.get(at + AHEAD).inspect(|later| {
                    [0, 64, 128]
                        .into_iter()
                        .for_each(|line| numdip_table::prefetch(later.bytes, line))
                });
                match Row::read(items[at].bytes) {
                    Row { action: Action::Keep, .. } => was_rejected = true,
                    row => rows.push(row),
                }
                at += 1;
                if items.get(at).is_none_or(|item| item.key(matching) != key) {
                    break;
                }
            }
            self.settler
                .settle(&mut rows, &mut part.summary)
                .map_err(|conflict| self.conflict(key, conflict))?;
            let mut old = None;
            if stored.key() == Some(key) {
                old = stored.live();
                stored.advance()?;
            } else if let Some(source) = source.filter(|_| !self.walks()) {
                old = source.find(key)?;
            }
            self.key(key, old, &rows, was_rejected, &mut pieces, &mut part)?;
            if matching != Match::Text && rows.last().is_some_and(|row| row.action == Action::Put) {
                countries.count(key.digits(matching));
            }
        }
        part.summary.countries = countries.finish();
        Ok(part)
    }

    /// Settles one key, given what is stored for it and the delivered rows that stand.
    #[inline(always)]
    fn key(
        &self,
        key: Key<'_>,
        old: Option<Entry<'_>>,
        rows: &[Row],
        was_rejected: bool,
        pieces: &mut Vec<Piece>,
        part: &mut Part,
    ) -> Result<()> {
        pieces.clear();
        let is_changed = match (old, rows) {
            (None, [Row { action: Action::Put, .. }]) => {
                pieces.push(Piece::Delivered(0..1));
                part.summary.counts.added += 1;
                true
            }
            (Some(old), [row @ Row { action: Action::Put, effective: None, .. }])
                if old.run().len() == 1
                    && self.settler.comparer.is_stored(
                        row,
                        numdip_table::Row { group: old.group, index: old.run().start },
                        &mut part.scratch,
                    )? =>
            {
                pieces.push(Piece::Stored(old.run()));
                part.summary.unchanged += 1;
                false
            }
            _ => self.compare(old, rows, was_rejected || !self.is_complete, pieces, part)?,
        };
        if self.sorted.matching == Match::Range && !pieces.is_empty() {
            let (first, last) = key.interval(Match::Range);
            part.ranges.push((first, last, rows.last().map(|row| row.origin)));
        }
        if is_changed {
            part.growth += i64::from(!pieces.is_empty()) - i64::from(old.is_some());
            let out = self.recorder.record(&mut part.changes, key, old, !pieces.is_empty())?;
            for piece in &*pieces {
                self.write(piece, old, rows, out)?;
            }
        }
        Ok(())
    }

    /// Goes through the stored and the delivered dates together, and says whether any changed.
    #[inline(never)]
    fn compare(
        &self,
        old: Option<Entry<'_>>,
        rows: &[Row],
        keeps: bool,
        pieces: &mut Vec<Piece>,
        part: &mut Part,
    ) -> Result<bool> {
        let stored_row = |index| old.map(|old| numdip_table::Row { group: old.group, index });
        let (mut run, mut at, before) = (old.map_or(0..0, Entry::run), 0, part.summary.counts);
        let clears =
            rows.first().filter(|row| row.effective.is_none() && row.action != Action::Put);
        at += usize::from(clears.is_some());
        while !run.is_empty() || at < rows.len() {
            let stored_date = |index| stored_row(index).map(|row| row.effective());
            let delivered_date = |row: &Row| self.settler.date(row).unwrap_or(0);
            let dates = run
                .clone()
                .next()
                .and_then(stored_date)
                .into_iter()
                .chain(rows.get(at).map(delivered_date));
            let date = dates.min();
            let stored = run.start
                ..run.start
                    + run.clone().take_while(|&index| stored_date(index) == date).count() as u32;
            let delivered = at..at
                + rows[at..].iter().take_while(|row| Some(delivered_date(row)) == date).count();
            (run.start, at) = (stored.end, delivered.end);
            let (new, first_stored) =
                (&rows[delivered.clone()], stored.clone().next().and_then(stored_row));
            match (first_stored, new.first().or(clears)) {
                (None, Some(Row { action: Action::Put, .. })) => {
                    part.summary.counts.added += 1;
                    pieces.push(Piece::Delivered(delivered));
                }
                (None, _) => {}
                (Some(_), None) if keeps => {
                    part.keeps_old_rows = true;
                    pieces.push(Piece::Stored(stored));
                }
                (Some(first), Some(row)) if self.outranks(first, row, &mut part.scratch)? => {
                    part.summary.unchanged += 1;
                    pieces.push(Piece::Stored(stored));
                }
                (Some(first), Some(row @ Row { action: Action::Put, .. })) => {
                    if self.are_stored(new, first, stored.len(), &mut part.scratch)? {
                        part.summary.unchanged += 1;
                        pieces.push(Piece::Stored(stored));
                        continue;
                    } else if row.fingerprint != 0 && part.summary.counts.changed < EXAMINED {
                        part.reordered.extend(self.settler.comparer.reordered(
                            row,
                            first,
                            &mut part.scratch,
                        )?);
                    }
                    part.summary.counts.changed += 1;
                    pieces.push(Piece::Delivered(delivered));
                }
                (Some(_), _) => part.summary.counts.removed += 1,
            }
        }
        Ok(part.summary.counts != before)
    }

    /// Whether a stored row is later, by `--latest-by`, than a delivered one.
    #[inline(always)]
    fn outranks(
        &self,
        stored: numdip_table::Row<'_>,
        row: &Row,
        scratch: &mut Vec<u8>,
    ) -> Result<bool> {
        let Some(StoredRank { column, times, order }) = &self.stored_rank else { return Ok(false) };
        let rank = self.settler.rank(row);
        // A deletion often has nothing but its key.
        if rank.is_none() && row.action != Action::Put {
            return Ok(false);
        }
        let text = stored.cell(*column, scratch)?.map_or(&[][..], |cell| cell.text);
        let is_later = |order| Moment::of_stored(text, times).map(|it| it.value(order)) > rank;
        if order.is_none() && is_later(Some(DateOrder::Dmy)) != is_later(Some(DateOrder::Mdy)) {
            return Err(Error::Refused(format!(
                "the table has {:?}, which could be day first or month first; \
                 say which with --date-order dmy or mdy",
                String::from_utf8_lossy(text)
            )));
        }
        Ok(is_later(*order))
    }

    /// Whether `rows` are the `count` stored ones from `first` on, in any order.
    #[inline(always)]
    fn are_stored(
        &self,
        rows: &[Row],
        first: numdip_table::Row<'_>,
        count: usize,
        scratch: &mut Vec<u8>,
    ) -> Result<bool> {
        let comparer = self.settler.comparer;
        match rows {
            _ if rows.len() != count => Ok(false),
            [row] => Ok(comparer.is_stored(row, first, scratch)?),
            _ => {
                let stored = (first.index..).take(count).map(|index| {
                    comparer.stored_digest(numdip_table::Row { index, ..first }, scratch)
                });
                let stored: BTreeSet<_> = stored.collect::<numdip_table::Result<_>>()?;
                Ok(stored == rows.iter().map(|row| comparer.digest(row)).collect())
            }
        }
    }

    #[inline(always)]
    fn write(
        &self,
        piece: &Piece,
        old: Option<Entry<'_>>,
        rows: &[Row],
        out: &mut Rows,
    ) -> Result<()> {
        match piece {
            Piece::Stored(run) => {
                for row in old.into_iter().flat_map(|old| {
                    run.clone().map(move |index| numdip_table::Row { group: old.group, index })
                }) {
                    out.copy_row(row, row.marks()?)?;
                }
            }
            Piece::Delivered(places) => {
                for row in &rows[places.clone()] {
                    let effective = self.settler.date(row).unwrap_or(0);
                    out.row(Marks {
                        changed_at: self.now,
                        effective,
                        fingerprint: row.fingerprint,
                    });
                    for (column, cell) in row.cells() {
                        out.cell(self.settler.comparer.ids[column], cell);
                    }
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn conflict(&self, key: Key<'_>, Conflict(first, second): Conflict) -> Error {
        let [first, second] = [first, second].map(|origin| self.settler.origins.place(origin));
        Error::Refused(format!(
            "{first} and {second} give {} different values; choose with --on-conflict first, last or all, \
             or with --latest-by COL",
            key.display(self.sorted.matching)
        ))
    }
}

/// Counts keys by country code. They come in order, so most are in the same one as the last.
#[derive(Default)]
struct Countries {
    /// Digits that all begin with the same three.
    alike: Range<u64>,
    keys: u64,
    by_code: BTreeMap<Option<u16>, u64>,
}

impl Countries {
    #[inline(always)]
    fn count(&mut self, digits: u64) {
        if !self.alike.contains(&digits) {
            self.flush();
            let scale = 10_u64.pow(digits.max(1).ilog10().saturating_sub(2));
            self.alike = digits / scale * scale..(digits / scale + 1) * scale;
        }
        self.keys += 1;
    }

    fn flush(&mut self) {
        if let Some(prefix) = Prefix::from_digits(self.alike.start) {
            *self.by_code.entry(prefix.country_code()).or_default() +=
                std::mem::take(&mut self.keys);
        }
    }

    fn finish(mut self) -> BTreeMap<String, u64> {
        self.flush();
        let name = |code: Option<u16>| code.map_or("none".into(), |code| format!("+{code}"));
        self.by_code.into_iter().map(|(code, keys)| (name(code), keys)).collect()
    }
}
