//! Where records are on the Earth, and which are near a point or near each other.
//!
//! Distances are along a sphere, and are worked out from points in space, so the poles and the date
//! line are like anywhere else.

mod cells;
mod duplicates;
mod near;
mod point;

use numdip_records::time::now_ms;
use numdip_records::{Cell, json_field};
use numdip_store::{Key, Source, Span, Table};
use numdip_table::{Entry, Row};
use serde::Serialize;

pub use cells::position;
pub use duplicates::{duplicate_columns, write_duplicates};
pub use near::{near_columns, write_near};
pub use point::{Metres, Point};

use crate::line::Line;

/// The result of a search by place.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a search by place failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The table does not say where its records are.
    #[error("table {0} has no places; load it with --place LAT,LON")]
    NoPlaces(String),
    /// The table cannot be read.
    #[error("{0}")]
    Store(#[from] numdip_store::Error),
    /// The rows cannot be written.
    #[error("{0}")]
    Output(#[from] std::io::Error),
}

impl From<numdip_table::Error> for Error {
    fn from(error: numdip_table::Error) -> Self {
        Self::Store(error.into())
    }
}

/// What a search by place found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// Rows given: records, or pairs of them.
    pub rows: u64,
    /// Records that were passed over, because they have no latitude and longitude that can be read.
    pub no_place: u64,
}

/// A stored column, or a member within one that holds JSON.
#[derive(Clone, Debug)]
struct Reference {
    id: usize,
    within: Option<String>,
}

/// What one thread reuses.
#[derive(Default)]
pub struct Scratch([Vec<u8>; 2]);

impl Reference {
    fn new(table: &Table, name: &str) -> Option<Self> {
        let nested = |(dot, _): (usize, _)| {
            Some(Self { id: table.column_id(&name[..dot])?, within: Some(name[dot + 1..].into()) })
        };
        let own = table.column_id(name).map(|id| Self { id, within: None });
        own.or_else(|| name.rmatch_indices('.').find_map(nested))
    }

    #[inline]
    fn cell<'a>(
        &self,
        row: Row<'a>,
        scratch: &'a mut Scratch,
    ) -> numdip_table::Result<Option<Cell<'a>>> {
        let [outer, inner] = &mut scratch.0;
        let cell = row.cell(self.id, outer)?;
        Ok(match &self.within {
            Some(path) => cell.filter(|it| it.json).and_then(|it| json_field(it.text, path, inner)),
            None => cell,
        })
    }
}

/// Reads the places of a table's rows.
#[derive(Debug)]
pub struct Placer {
    /// Each source's latitude and longitude.
    by_source: Vec<Option<[Reference; 2]>>,
}

/// A row that is in force, and has a place.
struct Placed<'a> {
    source: usize,
    row: Row<'a>,
    point: Point,
}

impl Placer {
    /// A source that was loaded with no `--place` is read as the first that has one.
    pub fn new(table: &Table) -> Result<Self> {
        let named = |source: &Source| {
            let name = |place: usize| source.settings().feed["place"][place].as_str();
            Some([Reference::new(table, name(0)?)?, Reference::new(table, name(1)?)?])
        };
        let usual = table.sources().iter().find_map(named);
        let by_source =
            table.sources().iter().map(|it| named(it).or_else(|| usual.clone())).collect();
        usual.map(|_| Self { by_source }).ok_or_else(|| Error::NoPlaces(table.name().into()))
    }

    /// The place of one of a source's rows.
    #[inline]
    pub fn of(
        &self,
        source: usize,
        row: Row<'_>,
        scratch: &mut Scratch,
    ) -> numdip_table::Result<Option<Point>> {
        let Some([latitude, longitude]) = &self.by_source[source] else { return Ok(None) };
        let mut degrees =
            |it: &Reference| Ok(it.cell(row, scratch)?.and_then(|it| point::degrees(it.text)));
        Ok(degrees(latitude)?.zip(degrees(longitude)?).and_then(|(lat, lon)| Point::new(lat, lon)))
    }

    /// Offers `visit` each row of a span that answers now, and counts those that have no place.
    fn each_in<'a>(
        &self,
        table: &'a Table,
        span: &Span,
        mut visit: impl FnMut(Key<'_>, Placed<'a>) -> Result<()>,
    ) -> Result<u64> {
        let (mut walk, mut scratch, mut no_place, now) =
            (table.walk(span)?, Scratch::default(), 0, now_ms());
        while let Some((key, source, entry @ Entry { group, .. })) = walk.get() {
            for index in table.rows_in_force(entry, now) {
                let row = Row { group, index };
                match self.of(source, row, &mut scratch)? {
                    Some(point) => visit(key, Placed { source, row, point })?,
                    None => no_place += 1,
                }
            }
            walk.advance()?;
        }
        Ok(no_place)
    }
}

impl Placed<'_> {
    fn push_source(&self, table: &Table, line: &mut Line) {
        line.push_text(|out| out.extend_from_slice(table.sources()[self.source].name().as_bytes()));
    }

    fn push_record(&self, table: &Table, line: &mut Line) -> numdip_store::Result<()> {
        table.column_ids().iter().try_for_each(|&id| line.push_stored(self.row, Some(id)))
    }
}

fn push_distance(line: &mut Line, Metres(metres): Metres) {
    line.push_with(|out| {
        std::io::Write::write_fmt(out, format_args!("{metres:.1}")).ok().map(|()| true)
    });
}
