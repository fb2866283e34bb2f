//! The records within some distance of a point.

use std::io::Write;

use numdip_records::write::RowWriter;
use numdip_store::{KeyBuf, ShardBy, Span, Table, map_in_order};

use super::{Error, Metres, Placer, Point, Result, Summary, cells, push_distance};
use crate::line::{Line, distinct_names};

/// The columns of [`write_near`].
pub fn near_columns(table: &Table) -> Vec<String> {
    distinct_names(&["key", "distance_m", "source"], table.columns())
}

/// Writes the first `limit` records that are `within` reach of `centre`, the nearest first.
pub fn write_near<W: Write + Send>(
    table: &Table,
    (centre, within): (Point, Metres),
    limit: usize,
    rows: &mut RowWriter<W>,
) -> Result<Summary> {
    let table = &match table.shards().filter(|shards| shards.by == ShardBy::Place) {
        Some(shards) => {
            table.only_shards(&Vec::from_iter(cells::shards_near(shards, centre, within)))?
        }
        None => table.require_whole().map(|()| table.clone())?,
    };
    let (placer, middle, band) = (Placer::new(table)?, centre.vector(), 1.001 * within.degrees());
    let search = |span: &Span| {
        let mut found = Vec::new();
        let no_place = placer.each_in(table, span, |key, placed| {
            if (placed.point.latitude - centre.latitude).abs() <= band {
                let distance = placed.point.vector().distance(middle);
                found.extend((distance <= within).then(|| (distance, KeyBuf::from(key), placed)));
            }
            Ok(())
        })?;
        Ok::<_, Error>((found, no_place))
    };
    let (mut found, mut summary, mut line) = (Vec::new(), Summary::default(), Line::default());
    map_in_order(&table.spans(), search, |(more, no_place)| {
        found.extend(more);
        if found.len() / 2 > limit {
            keep_nearest(&mut found, limit);
        }
        summary.no_place += no_place;
        Ok(())
    })?;
    keep_nearest(&mut found, limit);
    for (distance, key, placed) in &found {
        line.push_text(|out| key.key().write(table.matching(), out));
        push_distance(&mut line, *distance);
        placed.push_source(table, &mut line);
        placed.push_record(table, &mut line)?;
        rows.row(line.cells())?;
        line.clear();
        summary.rows += 1;
    }
    Ok(summary)
}

fn keep_nearest<T>(found: &mut Vec<(Metres, KeyBuf, T)>, limit: usize) {
    found.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
    found.truncate(limit);
}
