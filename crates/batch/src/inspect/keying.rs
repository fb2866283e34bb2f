//! Guesses how a file is keyed, from its columns' names and its first rows.

use std::collections::{HashMap, HashSet};

use numdip_store::Match;

use super::{Column, Holds};

const RANGE_STARTS: [&str; 5] = ["from", "first", "start", "low", "от"];
const RANGE_ENDS: [&str; 5] = ["to", "last", "end", "high", "до"];
/// The ends of a wider range are more likely a caller and a called number.
const WIDEST_RANGE: u64 = 10_000_000;

/// The options of `load` that a file probably needs.
#[derive(Clone, Debug, Default)]
pub struct Keying {
    /// A column or a template.
    pub key: String,
    /// Likewise, the end of a range.
    pub key_end: Option<String>,
    /// The kind of key.
    pub matching: Match,
    /// The regions that the keys may be national numbers of.
    pub regions: Vec<String>,
    /// The column of dates that tells a key's rows apart.
    pub effective: Option<String>,
    /// A key has different rows, and no date tells them apart.
    pub has_conflicts: bool,
}

/// Each row's text in each column.
type Rows<'a> = [Vec<&'a [u8]>];

impl Keying {
    /// Keyed by one column, as what it holds.
    pub(super) fn by(column: &Column) -> Self {
        let (matching, regions) = match &column.holds {
            Some(Holds::Numbers { regions }) => (Match::Exact, regions.clone()),
            Some(Holds::Prefixes) => (Match::Prefix, Vec::new()),
            Some(Holds::Times) | None => (Match::Text, Vec::new()),
        };
        Self { key: column.name.clone(), matching, regions, ..Self::default() }
    }

    /// The keying of a feed. `holds` says what some values are.
    pub(super) fn of_feed(
        columns: &[Column],
        rows: &Rows,
        holds: impl Fn(&[&[u8]]) -> Option<Holds>,
    ) -> Option<Self> {
        let (mut keying, parts) = (1..columns.len())
            .find_map(|end| range(columns, rows, end, &holds))
            .or_else(|| exchange(columns))
            .or_else(|| lone(columns, rows))?;
        if has_conflicts(rows, &parts) {
            let settles = |&column: &usize| {
                columns[column].holds == Some(Holds::Times)
                    && !has_conflicts(rows, &[&parts[..], &[column]].concat())
            };
            keying.effective = (0..columns.len()).find(settles).map(|it| columns[it].name.clone());
            keying.has_conflicts = keying.effective.is_none();
        }
        Some(keying)
    }
}

/// Ranges that end in column `end`. Their first digits may be in a column before their start.
fn range(
    columns: &[Column],
    rows: &Rows,
    end: usize,
    holds: impl Fn(&[&[u8]]) -> Option<Holds>,
) -> Option<(Keying, Vec<usize>)> {
    let start = end - 1;
    let is_named = |column: &Column, words: &[&str]| {
        let name = column.name.to_lowercase();
        column.holds != Some(Holds::Times)
            && name.split(|it: char| !it.is_alphabetic()).any(|word| words.contains(&word))
    };
    let value = |text: &[u8]| str::from_utf8(text).ok()?.parse::<u64>().ok();
    let width = |row: &Vec<&[u8]>| value(row[end])?.checked_sub(value(row[start])?);
    let are_ranges = is_named(&columns[start], &RANGE_STARTS)
        && is_named(&columns[end], &RANGE_ENDS)
        && rows.iter().all(|row| width(row).is_some_and(|width| width < WIDEST_RANGE));
    if !are_ranges {
        return None;
    }
    let whole = Keying::by(&columns[start]);
    if whole.matching == Match::Exact {
        let key_end = Some(columns[end].name.clone());
        return Some((Keying { key_end, matching: Match::Range, ..whole }, vec![start, end]));
    }
    let (stem, digits) = (start.checked_sub(1)?, rows.iter().map(|row| row[end].len()).max()?);
    let joined = rows.iter().filter_map(|row| {
        Some([row[stem], format!("{:0digits$}", value(row[end])?).as_bytes()].concat())
    });
    let joined = Vec::from_iter(joined);
    let Holds::Numbers { regions } = holds(&Vec::from_iter(joined.iter().map(Vec::as_slice)))?
    else {
        return None;
    };
    let template =
        |line: usize| format!("{{{}}}{{{}:0{digits}}}", columns[stem].name, columns[line].name);
    let (key, key_end) = (template(start), Some(template(end)));
    let keying = Keying { key, key_end, matching: Match::Range, regions, ..Keying::default() };
    Some((keying, vec![stem, start, end]))
}

/// North American area codes and exchanges, which lack their country code.
fn exchange(columns: &[Column]) -> Option<(Keying, Vec<usize>)> {
    let named = |word: &str| columns.iter().position(|it| it.name.to_lowercase().contains(word));
    let area = named("npa").filter(|&area| columns[area].holds == Some(Holds::Prefixes))?;
    if columns[..area].iter().any(has_numbers) {
        return None;
    }
    let parts = Vec::from_iter([area].into_iter().chain(named("nxx").filter(|&it| it != area)));
    let key =
        parts.iter().fold("1".into(), |key: String, &it| format!("{key}{{{}}}", columns[it].name));
    Some((Keying { key, matching: Match::Prefix, ..Keying::default() }, parts))
}

/// One column: of numbers that seldom repeat, or else of prefixes, of any numbers, or the first.
fn lone(columns: &[Column], rows: &Rows) -> Option<(Keying, Vec<usize>)> {
    let rank = |&column: &usize| {
        let distinct = || HashSet::<_>::from_iter(rows.iter().map(|row| row[column])).len();
        match columns[column].holds {
            Some(Holds::Numbers { .. }) if 2 * distinct() >= rows.len() => 0,
            Some(Holds::Prefixes) => 1,
            Some(Holds::Numbers { .. }) => 2,
            Some(Holds::Times) | None => 3,
        }
    };
    let column = (0..columns.len()).min_by_key(rank)?;
    Some((Keying::by(&columns[column]), vec![column]))
}

fn has_numbers(column: &Column) -> bool {
    matches!(column.holds, Some(Holds::Numbers { .. }))
}

/// Whether two different rows are alike in the columns `parts`, of which none is empty.
fn has_conflicts(rows: &Rows, parts: &[usize]) -> bool {
    let mut seen = HashMap::new();
    rows.iter().any(|row| {
        let key = Vec::from_iter(parts.iter().map(|&part| row[part]));
        key.iter().all(|part| !part.is_empty()) && *seen.entry(key).or_insert(row) != row
    })
}
