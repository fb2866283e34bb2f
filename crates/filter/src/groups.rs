//! Groups rows and aggregates them, in bounded memory.
//!
//! Groups gather in a hash table. When that is full, and at the end, it is emptied into a
//! [`Sorter`], which brings each group's partial results together, from every thread. A value that
//! `distinct` has seen is an entry of its own, which sorts just after its group.

use std::hash::BuildHasher;
use std::ops::ControlFlow;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use numdip_records::{Cell, json_any_item};

use crate::aggregate::{Kind, State};
use crate::decimal::short_decimal;
use crate::ordering::put_text;
use crate::{Aggregate, Error, Ordering, Result, Sorter, decimal, put_cell, take_cell};

/// A group, until [`Groups::make_room`] next makes room.
#[derive(Clone, Copy, Debug)]
pub struct GroupId(u32);

/// Byte strings, each kept once and known by its number.
#[derive(Default)]
struct Interner {
    hasher: RandomState,
    table: HashTable<u32>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Interner {
    #[inline(always)]
    fn number(&mut self, text: &[u8]) -> u32 {
        let Self { hasher, table, bytes, ends } = self;
        let hash = hasher.hash_one(text);
        if let Some(&number) = table.find(hash, |&number| nth(bytes, ends, number) == text) {
            return number;
        }
        bytes.extend_from_slice(text);
        ends.push(bytes.len());
        *table
            .insert_unique(hash, ends.len() as u32 - 1, |&number| {
                hasher.hash_one(nth(bytes, ends, number))
            })
            .get()
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ends.len() as u32).map(|number| nth(&self.bytes, &self.ends, number))
    }

    fn memory(&self) -> usize {
        self.bytes.len() + self.ends.len() * 2 * size_of::<usize>()
    }
}

#[inline(always)]
fn nth<'a>(bytes: &'a [u8], ends: &[usize], number: u32) -> &'a [u8] {
    &bytes[number.checked_sub(1).map_or(0, |before| ends[before as usize])..ends[number as usize]]
}

/// One thread's groups.
pub struct Groups<'a> {
    aggregates: &'a [Aggregate],
    memory: usize,
    keys: Interner,
    /// Each group's number, an aggregate's place and a value.
    seen: Interner,
    /// For each group, one for each aggregate.
    states: Vec<State>,
    extremes_bytes: usize,
    scratch: Vec<u8>,
    sorter: Sorter,
    /// For each aggregate, how many fields were numbers, and how many were something else.
    tallies: Vec<[u64; 2]>,
}

impl<'a> Groups<'a> {
    /// No groups yet. There must be at least one aggregate.
    pub fn new(aggregates: &'a [Aggregate], memory: usize) -> Self {
        Self {
            aggregates,
            memory: memory / 4,
            keys: Interner::default(),
            seen: Interner::default(),
            states: Vec::new(),
            extremes_bytes: 0,
            scratch: Vec::new(),
            sorter: Sorter::new(memory / 2, None),
            tallies: vec![[0; 2]; aggregates.len()],
        }
    }

    /// The group of the rows that have these cells. An absent cell and an empty one are alike.
    #[inline(always)]
    pub fn group<'c>(&mut self, cells: impl IntoIterator<Item = Option<Cell<'c>>>) -> GroupId {
        self.scratch.clear();
        for cell in cells {
            put_cell(
                &mut self.scratch,
                Some(cell.filter(|cell| !cell.is_empty()).unwrap_or(Cell::plain(&[]))),
            );
        }
        let number = self.keys.number(&self.scratch);
        if self.states.len() == number as usize * self.aggregates.len() {
            self.states.resize(self.states.len() + self.aggregates.len(), State::default());
        }
        GroupId(number)
    }

    /// Gives some rows to a group's aggregate that reads no column.
    #[inline(always)]
    pub fn count(&mut self, group: GroupId, aggregate: usize, rows: u64) {
        self.states[group.0 as usize * self.aggregates.len() + aggregate].count += rows;
    }

    /// Gives a row's field in `column` to a group's aggregate. An array gives each of its items.
    #[inline(always)]
    pub fn add(
        &mut self,
        group: GroupId,
        aggregate: usize,
        column: usize,
        cell: Option<Cell<'_>>,
        ordering: Ordering,
    ) -> Result<()> {
        match cell {
            Some(Cell { text: text @ [b'[', ..], json: true }) => {
                let mut added = Ok(());
                json_any_item(text, |item| {
                    added = self.add_one(group, aggregate, column, item, ordering);
                    added.is_err()
                });
                added
            }
            Some(cell) => self.add_one(group, aggregate, column, cell, ordering),
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn add_one(
        &mut self,
        group: GroupId,
        aggregate: usize,
        column: usize,
        cell: Cell<'_>,
        ordering: Ordering,
    ) -> Result<()> {
        let state = &mut self.states[group.0 as usize * self.aggregates.len() + aggregate];
        self.scratch.clear();
        match self.aggregates[aggregate].kind {
            _ if cell.is_empty() => {}
            Kind::Sum | Kind::Mean => {
                let number = decimal(cell.text);
                self.tallies[aggregate][usize::from(number.is_none())] += 1;
                return number
                    .map_or(Ok(()), |number| state.add(number.mantissa(), number.scale()));
            }
            kind @ (Kind::Least | Kind::Most) => {
                ordering.put(&mut self.scratch, column, cell.text, false)?;
                if kind == Kind::Most {
                    // The first byte is the kind of value. Numbers come before stray text either way.
                    self.scratch[1..].iter_mut().for_each(|byte| *byte = !*byte);
                }
                self.extremes_bytes += state.offer(&self.scratch, cell);
            }
            Kind::Distinct => {
                self.scratch
                    .extend([group.0, aggregate as u32].map(u32::to_be_bytes).as_flattened());
                self.scratch.extend_from_slice(cell.text);
                self.seen.number(&self.scratch);
            }
            Kind::Count => state.count += 1,
        }
        Ok(())
    }

    /// Gives some rows' fields, each its first eight bytes and its length, to their groups' sum or mean.
    /// Returns the places of the rows that [`add`](Self::add) must take, which are no short plain numbers.
    #[inline(always)]
    pub fn add_shorts(
        &mut self,
        aggregate: usize,
        groups: &[GroupId],
        fields: impl Iterator<Item = Option<(u64, usize)>>,
    ) -> Result<Vec<usize>> {
        if !matches!(self.aggregates[aggregate].kind, Kind::Sum | Kind::Mean) {
            return Ok(Vec::from_iter(0..groups.len()));
        }
        let (states, stride, mut others) =
            (&mut self.states[..], self.aggregates.len(), Vec::new());
        for (place, (group, field)) in groups.iter().zip(fields).enumerate() {
            match field.and_then(|(word, len)| short_decimal(word, len)) {
                Some((units, scale)) => {
                    states[group.0 as usize * stride + aggregate].add(units.into(), scale)?
                }
                None => others.push(place),
            }
        }
        self.tallies[aggregate][0] += (groups.len() - others.len()) as u64;
        Ok(others)
    }

    /// Moves the groups out of the way if they have outgrown their memory, and says whether it did.
    pub fn make_room(&mut self) -> Result<bool> {
        let held = self.keys.memory()
            + self.seen.memory()
            + size_of_val(&self.states[..])
            + self.extremes_bytes;
        if held > self.memory { self.flush().map(|()| true) } else { Ok(false) }
    }

    fn flush(&mut self) -> Result<()> {
        let (keys, seen) = (std::mem::take(&mut self.keys), std::mem::take(&mut self.seen));
        let (mut key, mut value) = (Vec::new(), Vec::new());
        let start_key = |key: &mut Vec<u8>, mut cells: &[u8]| {
            key.clear();
            std::iter::from_fn(|| take_cell(&mut cells)).for_each(|cell| put_text(key, cell.text));
        };
        for (cells, states) in keys.iter().zip(self.states.chunks(self.aggregates.len())) {
            start_key(&mut key, cells);
            value.clear();
            put_cell(&mut value, Some(Cell::plain(cells)));
            states.iter().for_each(|state| state.put(&mut value));
            self.sorter.push(&key, &value)?;
        }
        for (group, rest) in seen.iter().filter_map(<[u8]>::split_first_chunk) {
            start_key(&mut key, nth(&keys.bytes, &keys.ends, u32::from_be_bytes(*group)));
            key.extend_from_slice(rest);
            self.sorter.push(&key, &[])?;
        }
        (self.states, self.extremes_bytes) = Default::default();
        Ok(())
    }

    /// Takes over another's partial results.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let (records, tallies) = other.into_parts()?;
        self.add_tallies(tallies);
        Ok(self.sorter.merge(records)?)
    }

    /// The partial results, for another process to [`add_record`](Self::add_record) and
    /// [`add_tallies`](Self::add_tallies).
    pub fn into_parts(mut self) -> Result<(Sorter, Vec<[u64; 2]>)> {
        self.flush().map(|()| (self.sorter, self.tallies))
    }

    /// Takes over one of another's records.
    pub fn add_record(&mut self, key: &[u8], value: &[u8]) -> std::io::Result<()> {
        self.sorter.push(key, value)
    }

    /// Takes over another's counts of the fields that were numbers, and of those that were not.
    pub fn add_tallies(&mut self, tallies: Vec<[u64; 2]>) {
        let pairs = self.tallies.iter_mut().flatten().zip(tallies.into_iter().flatten());
        pairs.for_each(|(ours, theirs)| *ours += theirs);
    }

    /// How many fields a sum or a mean passed over for being no number. It is an error if all were.
    pub fn not_numbers(&self) -> Result<u64> {
        match self
            .aggregates
            .iter()
            .zip(&self.tallies)
            .find(|&(_, &[numbers, others])| numbers == 0 && others > 0)
        {
            Some((aggregate, [_, others])) => {
                Err(Error::Data(format!("{aggregate}: none of {others} fields is a number")))
            }
            None => Ok(self.tallies.iter().map(|[_, others]| others).sum()),
        }
    }

    /// Offers `visit` each group, in the order of their text: its cells and then its aggregates',
    /// as [`take_cell`] reads them.
    pub fn finish<E: From<Error> + From<std::io::Error>>(
        mut self,
        mut visit: impl FnMut(&[u8]) -> std::result::Result<ControlFlow<()>, E>,
    ) -> std::result::Result<(), E> {
        self.flush()?;
        let (mut states, mut row) = (Vec::new(), Vec::new());
        let (mut group, mut last) = (Vec::new(), Vec::new());
        let mut end_group =
            |row: &mut Vec<u8>, states: &mut Vec<State>| -> std::result::Result<_, E> {
                states
                    .iter()
                    .zip(self.aggregates)
                    .try_for_each(|(state, it)| state.put_result(it.kind, row))?;
                if std::mem::take(states).is_empty() {
                    Ok(ControlFlow::Continue(()))
                } else {
                    visit(row)
                }
            };
        self.sorter.finish(|key, mut value| -> std::result::Result<_, E> {
            if let Some(cells) = take_cell(&mut value) {
                if states.is_empty() || key != group {
                    if end_group(&mut row, &mut states)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                    states.resize(self.aggregates.len(), State::default());
                    key.clone_into(&mut group);
                    cells.text.clone_into(&mut row);
                }
                states.iter_mut().try_for_each(|state| state.absorb(&mut value))?;
            } else if let Some(aggregate) = key[group.len()..].first_chunk().filter(|_| key != last)
            {
                states[u32::from_be_bytes(*aggregate) as usize].count += 1;
                key.clone_into(&mut last);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        end_group(&mut row, &mut states).map(drop)
    }
}
