//! The pairs of records that are within some distance of each other.
//!
//! Space is cut into cubes a few times that distance across, so a record's partners are in its own
//! cube or, if it is close to a side, in the next.

use std::io::Write;
use std::ops::Range;

use foldhash::HashMap;
use numdip_records::write::RowWriter;
use numdip_store::{Lookup, Reader, Span, Table, map_in_order};
use numdip_table::{KeyList, Row};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::point::Vector;
use super::{Error, Metres, Placed, Placer, Reference, Result, Scratch, Summary, push_distance};
use crate::line::{Line, distinct_names};

const CUBE_IN_DISTANCES: f64 = 4.0;
/// About a centimetre. It keeps a cube's numbers within 32 bits, and is far above rounding errors.
const SLACK: f64 = 1e-9;
/// One thread takes records until they have this many possible partners, which bounds its output.
const CANDIDATES_A_TURN: usize = 1 << 16;

struct Site<'a> {
    placed: Placed<'a>,
    vector: Vector,
    /// Stands for its values in the columns that must be the same.
    kind: u64,
}

type Cube = (u64, [i32; 3]);

struct Grid {
    reach: f64,
    cubes: HashMap<Cube, Range<usize>>,
    /// The sites' numbers, by cube and then in order.
    members: Vec<(Cube, usize)>,
}

impl Grid {
    fn new(sites: &[Site], within: Metres) -> Self {
        let mut grid =
            Self { reach: within.chord() + SLACK, cubes: HashMap::default(), members: Vec::new() };
        let cube = |site: &Site| (site.kind, site.vector.0.map(|it| grid.step(it)));
        grid.members = sites.iter().map(cube).zip(0..).collect();
        grid.members.par_sort_unstable();
        let mut start = 0;
        for members in grid.members.chunk_by(|a, b| a.0 == b.0) {
            grid.cubes.insert(members[0].0, start..start + members.len());
            start += members.len();
        }
        grid
    }

    fn step(&self, coordinate: f64) -> i32 {
        (coordinate / (CUBE_IN_DISTANCES * self.reach)).floor() as i32
    }

    /// The later sites in each cube that site `number` can reach.
    fn around(&self, number: usize, site: &Site) -> impl Iterator<Item = &[(Cube, usize)]> {
        let steps = |axis: usize| {
            let at = site.vector.0[axis];
            self.step(at - self.reach)..self.step(at + self.reach) + 1
        };
        let cubes = steps(0)
            .flat_map(move |x| steps(1).flat_map(move |y| steps(2).map(move |z| [x, y, z])));
        cubes.filter_map(|cube| self.cubes.get(&(site.kind, cube))).map(move |range| {
            let members = &self.members[range.clone()];
            &members[members.partition_point(|&(_, other)| other <= number)..]
        })
    }
}

/// The columns of [`write_duplicates`].
pub fn duplicate_columns(table: &Table) -> Vec<String> {
    let own = distinct_names(
        &["key", "other_key", "distance_m", "source", "other_source"],
        table.columns(),
    );
    let others = Vec::from_iter(table.columns().iter().map(|name| format!("other_{name}")));
    distinct_names(&Vec::from_iter(own.iter().map(String::as_str)), &others)
}

/// Stands for a row's values in some columns, unless one is empty. Letter case, outer spaces and the
/// spelling of a number make no difference.
fn kind_of(
    row: Row<'_>,
    same: &[Reference],
    reader: &Reader,
    scratch: &mut Scratch,
) -> Result<Option<u64>> {
    let mut kind = 0;
    for column in same {
        let Some(cell) = column.cell(row, scratch)?.filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let text = match reader.read(cell.text) {
            Ok(number) => format!("+{}", number.digits()),
            Err(_) => String::from_utf8_lossy(cell.text).trim().to_lowercase(),
        };
        kind = xxh3_64_with_seed(text.as_bytes(), kind);
    }
    Ok(Some(kind))
}

/// Writes each pair of keys whose records are `within` reach of each other, and alike in the `same`
/// columns. Pairs are in key order, and so are the two keys of each.
pub fn write_duplicates<W: Write + Send>(
    table: &Table,
    within: Metres,
    same: &[String],
    rows: &mut RowWriter<W>,
) -> Result<Summary> {
    table.require_whole()?;
    let (placer, lookup) = (Placer::new(table)?, Lookup::new(vec![table.clone()])?);
    let by_position = |name| {
        lookup
            .column(name)
            .map(|it| Reference { id: it.id_in_table(0).unwrap_or_default(), within: None })
    };
    let same =
        same.iter().map(|name| Reference::new(table, name).map_or_else(|| by_position(name), Ok));
    let same = same.collect::<numdip_store::Result<Vec<_>>>()?;
    let gather = |span: &Span| {
        let (mut keys, mut sites, mut scratch) =
            (KeyList::default(), Vec::new(), Scratch::default());
        let no_place = placer.each_in(table, span, |key, placed| {
            if let Some(kind) = kind_of(placed.row, &same, lookup.reader(), &mut scratch)? {
                keys.push(key);
                sites.push(Site { vector: placed.point.vector(), placed, kind });
            }
            Ok(())
        })?;
        Ok::<_, Error>((keys, sites, no_place))
    };
    let (mut keys, mut sites, mut summary) = (KeyList::default(), Vec::new(), Summary::default());
    map_in_order(&table.spans(), gather, |(more_keys, more_sites, no_place)| {
        more_keys.iter().for_each(|key| keys.push(key));
        sites.extend(more_sites);
        summary.no_place += no_place;
        Ok(())
    })?;

    let (grid, encoder) = (Grid::new(&sites, within), rows.encoder().clone());
    let count = |(number, site)| (number, grid.around(number, site).map(<[_]>::len).sum::<usize>());
    let crowded: Vec<_> =
        sites.par_iter().enumerate().map(count).filter(|&(_, count)| count > 0).collect();
    let mut taken = 0;
    let turns = Vec::from_iter(crowded.chunk_by(|&(_, count), _| {
        taken = if taken < CANDIDATES_A_TURN { taken + count } else { 0 };
        taken > 0
    }));
    let pair_up = |turn: &&[(usize, usize)]| {
        let (mut out, mut line, mut partners, mut pairs) =
            (Vec::new(), Line::default(), Vec::new(), 0);
        for &(number, _) in *turn {
            let site = &sites[number];
            let is_close = |&other: &usize| {
                site.vector.chord_squared(sites[other].vector) <= grid.reach.powi(2)
            };
            partners.extend(
                grid.around(number, site).flatten().map(|&(_, other)| other).filter(is_close),
            );
            partners.sort_unstable();
            for other in partners.drain(..).filter(|&other| keys.get(other) != keys.get(number)) {
                let (both, distance) =
                    ([site, &sites[other]], site.vector.distance(sites[other].vector));
                // One spot, spelt with longitudes of 180 and -180, is a few nanometres from itself.
                if distance.0 > within.0 + 1e-6 {
                    continue;
                }
                for key in [number, other] {
                    line.push_text(|out| keys.get(key).write(table.matching(), out));
                }
                push_distance(&mut line, distance);
                both.iter().for_each(|site| site.placed.push_source(table, &mut line));
                both.iter().try_for_each(|site| site.placed.push_record(table, &mut line))?;
                line.end(&encoder, &mut out)?;
                pairs += 1;
            }
        }
        Ok::<_, Error>((out, pairs))
    };
    map_in_order(&turns, pair_up, |(out, pairs)| {
        summary.rows += pairs;
        Ok(rows.write_encoded(&out)?)
    })?;
    Ok(summary)
}
