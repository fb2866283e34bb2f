//! The one look-up that every command and protocol calls.
//!
//! Tables are tried in order. Within a table, the narrowest key that has a row in force wins;
//! among sources that have that key, the preferred; and within a source, the newest file.

mod exact;
mod hits;
mod interval;
mod record;
mod sieve;

use numdip_table::{Cell, Key, Match};

pub use hits::{Cells, Hit, Hits};
pub use record::Record;
pub use sieve::Sieve;

use crate::{
    Error, Number, NumberOptions, Reader, Result, Shards, Source, Table, find_name, number_names,
};

/// The time as of which to answer. It matters only to tables that have effective dates.
#[derive(Clone, Copy, Debug)]
pub enum At<'a> {
    /// The present.
    Now,
    /// One time for every query, in milliseconds since 1970.
    Time(i64),
    /// A time for each query.
    Each(&'a [i64]),
}

impl At<'_> {
    #[inline(always)]
    fn of(self, query: u32) -> i64 {
        match self {
            Self::Each(times) => times[query as usize],
            Self::Time(time) => time,
            Self::Now => jiff::Timestamp::now().as_millisecond(),
        }
    }
}

/// Looks keys up in a list of tables.
#[derive(Clone)]
pub struct Lookup {
    tables: Vec<Table>,
    names: Vec<String>,
    columns: Vec<Column>,
    reader: Reader,
}

/// A column of a [`Lookup`], in each of its tables that has it.
#[derive(Clone, Debug)]
pub struct Column {
    ids: Vec<Option<usize>>,
}

/// Whose rows a search is going through, and as of when.
#[derive(Clone, Copy)]
struct Place<'a> {
    table: u16,
    source: u16,
    /// Absent for a table with no dates.
    at: Option<At<'a>>,
}

impl Lookup {
    /// A look-up that tries `tables` in order. Their keys must all be numbers, or all be text.
    pub fn new(tables: Vec<Table>) -> Result<Self> {
        let with_text = |is: bool| tables.iter().find(|it| (it.matching() == Match::Text) == is);
        if let (Some(text), Some(numbers)) = (with_text(true), with_text(false)) {
            return Err(Error::MixedKeys {
                text: text.name().into(),
                numbers: numbers.name().into(),
            });
        }
        let (mut names, mut columns) = (Vec::new(), Vec::<Column>::new());
        for (place, table) in tables.iter().enumerate() {
            let places = number_names(&mut names, table.columns());
            columns.resize(names.len(), Column { ids: vec![None; tables.len()] });
            for (at, &id) in places.into_iter().zip(table.column_ids()) {
                columns[at].ids[place] = Some(id);
            }
        }
        let mut options = tables.iter().map(Table::number_options);
        let chosen = options.clone().find(|options| options.region.is_some());
        let reader = Reader::new(&chosen.or(options.next()).unwrap_or_default());
        Ok(Self { tables, names, columns, reader })
    }

    /// The tables, in the order in which they are tried.
    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    /// Whether the keys are text ids, and not numbers.
    pub fn has_text_keys(&self) -> bool {
        self.tables.iter().any(|table| table.matching() == Match::Text)
    }

    /// Whether one key can fail a batch, by being in a shard that is not at hand.
    pub fn is_partial(&self) -> bool {
        self.tables.iter().filter_map(Table::shards).any(Shards::is_partial)
    }

    /// Fails unless some table has effective dates, since any time would get today's answer.
    pub fn require_dates(&self) -> Result<()> {
        let has_dates = self.tables.iter().any(Table::has_dates);
        if has_dates { Ok(()) } else { Err(Error::NoDates(self.table_names())) }
    }

    fn table_names(&self) -> String {
        self.tables.iter().map(Table::name).collect::<Vec<_>>().join(",")
    }

    /// Reads queries as the first table that has a region does.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Reads queries by `given` wherever it says something, and as the tables do otherwise.
    pub fn reading(mut self, given: &NumberOptions) -> Self {
        let ours = self.reader.options();
        let renumber = if given.renumber.is_empty() { &ours.renumber } else { &given.renumber };
        self.reader = Reader::new(&NumberOptions {
            region: given.region.or(ours.region),
            any_length: given.any_length || ours.any_length,
            renumber: renumber.clone(),
            ..given.clone()
        });
        self
    }

    /// The names of all the tables' columns.
    pub fn column_names(&self) -> &[String] {
        &self.names
    }

    /// The columns, in the order of their [names](Self::column_names).
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// A column, by name or by its position from 1.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let found = find_name(name, &self.names).or_else(|| numdip_field::position(name));
        found.and_then(|at| self.columns.get(at)).ok_or_else(|| Error::NoColumn {
            name: name.into(),
            tables: self.table_names(),
            known: self.names.clone(),
        })
    }

    /// Looks up a batch of numbers; a few hundred at a time is fastest. `None` is a miss.
    pub fn find_numbers<'a>(
        &'a self,
        numbers: &[Option<Number>],
        at: At<'_>,
        hits: &mut Hits<'a>,
    ) -> Result<()> {
        self.find_numbers_in(None, numbers, at, hits)
    }

    /// Looks up a batch of text ids. Spaces around an id are ignored.
    pub fn find_texts<'a>(&'a self, ids: &[&[u8]], at: At<'_>, hits: &mut Hits<'a>) -> Result<()> {
        self.find_texts_in(None, ids, at, hits)
    }

    /// As [`find_numbers`](Self::find_numbers), in the sources of one name or else in all.
    pub fn find_numbers_in<'a>(
        &'a self,
        only: Option<&str>,
        numbers: &[Option<Number>],
        at: At<'_>,
        hits: &mut Hits<'a>,
    ) -> Result<()> {
        hits.reset(numbers.len());
        for (index, table) in self.tables.iter().enumerate() {
            let mut sources = places(index, table, only, at);
            match table.matching() {
                Match::Exact => sources.try_for_each(|it| exact::find(it, numbers, hits))?,
                Match::Prefix | Match::Range => interval::find(table, sources, numbers, hits)?,
                Match::Text => {}
            }
            check_misses(
                table,
                hits,
                numbers.iter().map(|it| it.map(|it| Key::number(it.digits()))),
            )?;
        }
        Ok(())
    }

    /// As [`find_texts`](Self::find_texts), in the sources of one name or else in all.
    pub fn find_texts_in<'a>(
        &'a self,
        only: Option<&str>,
        ids: &[&[u8]],
        at: At<'_>,
        hits: &mut Hits<'a>,
    ) -> Result<()> {
        hits.reset(ids.len());
        let keys = || ids.iter().map(|id| Key::text(id.trim_ascii()));
        for (index, table) in self.tables.iter().enumerate().filter(|_| self.has_text_keys()) {
            for (source, place) in places(index, table, only, at) {
                for (query, key) in (0..).zip(keys()) {
                    if hits.is_open(query)
                        && let Some(entry) = source.find(key)?
                    {
                        hits.offer(query, entry, place);
                    }
                }
            }
            check_misses(
                table,
                hits,
                keys().map(|key| Some(key).filter(|it| !it.tail.is_empty())),
            )?;
        }
        Ok(())
    }

    /// Shows `visit` the answer at `time` for every number at once, if this is one table of prefixes.
    /// It gets the first [point](Match::point) of each stretch that has one answer, in order from 0.
    /// Gives the times for which those answers hold.
    pub fn each_stretch<'a>(
        &'a self,
        time: i64,
        mut visit: impl FnMut(u64, Option<Hit<'a>>) -> Result<()>,
    ) -> Result<Option<std::ops::Range<i64>>> {
        let [table] = &self.tables[..] else { return Ok(None) };
        if table.matching() != Match::Prefix {
            return Ok(None);
        }
        let (mut points, mut times) = (vec![0], i64::MIN..i64::MAX);
        for file in table.sources().iter().flat_map(Source::files) {
            for group in (0..file.group_count()).map(|group| file.group(group)) {
                let group = group?;
                for entry in (0..group.key_count()).map(|index| group.entry(index)) {
                    let interval =
                        entry.interval_key().map(|key| key.key().interval(Match::Prefix));
                    points.extend(interval.into_iter().flat_map(|(first, last)| [first, last + 1]));
                    for date in
                        entry.rows().map(|row| row.effective()).filter(|_| table.has_dates())
                    {
                        times = if date <= time {
                            times.start.max(date)..times.end
                        } else {
                            times.start..times.end.min(date)
                        };
                    }
                }
            }
        }
        points.sort_unstable();
        points.dedup();
        for point in points {
            let mut hit = None;
            interval::settle(
                table,
                places(0, table, None, At::Time(time)),
                point,
                |entry, place| {
                    hit = Hit::new(0, entry, place);
                    hit.is_some()
                },
            )?;
            visit(point, hit)?;
        }
        Ok(Some(times))
    }

    /// The table that a hit came from.
    pub fn table_of(&self, hit: Hit<'_>) -> &Table {
        &self.tables[usize::from(hit.table)]
    }

    /// The source that a hit came from.
    pub fn source_of(&self, hit: Hit<'_>) -> &Source {
        &self.table_of(hit).sources()[usize::from(hit.source)]
    }

    /// A cell of a hit's first row. Text that must be decoded is put in `scratch`.
    #[inline(always)]
    pub fn cell<'a>(
        &self,
        hit: Hit<'a>,
        column: &Column,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Cell<'a>>> {
        let Some(id) = column.id_in(hit) else { return Ok(None) };
        Ok(hit.first_row().cell(id, scratch)?)
    }
}

impl Column {
    /// The column's number in the table that a hit came from.
    #[inline(always)]
    pub fn id_in(&self, hit: Hit<'_>) -> Option<usize> {
        self.id_in_table(hit.table())
    }

    /// The column's number in one of the look-up's tables.
    #[inline(always)]
    pub fn id_in_table(&self, table: usize) -> Option<usize> {
        self.ids[table]
    }
}

/// Fails if a key that has no hit may be in a shard that is not at hand.
#[inline]
fn check_misses<'k>(
    table: &Table,
    hits: &Hits,
    keys: impl Iterator<Item = Option<Key<'k>>>,
) -> Result<()> {
    let Some(shards) = table.shards().filter(|shards| shards.is_partial()) else { return Ok(()) };
    let mut missed = (0..).zip(keys).filter_map(|(query, key)| key.filter(|_| hits.is_open(query)));
    missed.try_for_each(|key| {
        shards.of(key).map_or_else(|| table.require_whole(), |shard| table.require_shards([shard]))
    })
}

fn places<'a, 'b>(
    index: usize,
    table: &'a Table,
    only: Option<&'b str>,
    at: At<'b>,
) -> impl Iterator<Item = (&'a Source, Place<'b>)> + Clone {
    // The clock is read once for a batch, and only if it matters.
    let at = table.has_dates().then(|| if let At::Now = at { At::Time(at.of(0)) } else { at });
    let sources = (0..).zip(table.sources());
    let sources = sources.filter(move |(_, source)| only.is_none_or(|name| source.name() == name));
    sources.map(move |(place, source)| (source, Place { table: index as u16, source: place, at }))
}
