//! Works out a delimited file's dialect, header and columns from its head.

use memchr::memchr;

use super::cutter::Records;
use super::sample::{Line, Sample};
use super::table::{Kind, Table};
use super::{Dialect, Escape, header};
use crate::columns::Columns;
use crate::find_name;
use crate::layout::{Layout, Quotes};
use crate::naming::Found;
use crate::syntax::{Flaw, Head, Syntax};
use crate::{Fault, Framing, InputFormat, MAX_COLUMNS, Problem, Reader, lines};

/// The usual delimiters. Of two that fit equally the later wins, being the rarer inside values.
const DELIMITERS: [u8; 4] = *b",;|\t";

pub(crate) fn open(
    reader: &Reader,
    format: InputFormat,
    head: Head,
) -> Result<Option<Syntax>, Flaw> {
    let plain = Layout::default();
    let layout = reader.layout.as_ref().unwrap_or(&plain);
    let Some((sample, top)) = sample(reader, format, head) else { return Ok(None) };
    if let Some(line) = sample.rows().find(|line| line.fields.len() > MAX_COLUMNS) {
        return Err(Problem::TooManyColumns.at_offset(line.range.start));
    }
    let header = match format {
        InputFormat::Parquet => sample.rows().next(),
        _ => {
            header::find(reader, &sample).map_err(|(offset, problem)| problem.at_offset(offset))?
        }
    };
    let place = header.map_or(top, |line| line.range.start);
    if header.is_some_and(|line| line.faulty) {
        return Err(Problem::Invalid(Fault::UnclosedQuote.to_string()).at_offset(place));
    }
    let names = header.map(|line| header::names(reader, &sample, line));
    let is_garbled = names.iter().flatten().any(|name| name.contains(char::REPLACEMENT_CHARACTER));
    let is_foreign = !layout.recognise.is_empty()
        && names.as_ref().is_some_and(|names| {
            layout.recognise.iter().all(|name| find_name(name, names).is_none())
        });

    // Lines that the layout skips just below the header are more of it, such as a row of types.
    let skipped = layout.skipped();
    let is_skipped = |line: &&Line| {
        skipped.iter().any(|start| head.bytes[line.range.clone()].starts_with(start))
    };
    let below = || sample.rows().filter(|line| header.is_none_or(|header| line.next > header.next));
    let heading: Vec<_> = header
        .into_iter()
        .chain(below().take_while(|line| header.is_some() && is_skipped(line)))
        .collect();
    let fields = |line: &Line| line.fields.len();
    let widest = below().filter(|line| !is_skipped(line)).map(fields).max();
    let widest = widest.or_else(|| sample.marked_rows().map(fields).max()).unwrap_or(0);

    let (mut found, kinds) = arrange(reader, layout, names, widest);
    found.vacant = is_foreign || widest == 0 && sample.rows().next().is_none() && header.is_none();
    let moving = found.moving;
    let columns = match found.resolve(reader) {
        Ok(_) if is_garbled && reader.request.text => Err(Problem::Encoding("UTF-8")),
        Err(Problem::UnknownColumn { .. }) if is_garbled => Err(Problem::Encoding("UTF-8")),
        resolved => resolved,
    };
    let columns = columns.map_err(|problem| problem.at_offset(place))?;
    let spaced = format == InputFormat::Csv && header.is_some_and(|line| sample.is_spaced(line));
    let (dialect, width) = (Dialect { spaced, ..sample.dialect }, header.map_or(widest, fields));
    let table = Table {
        dialect,
        width,
        moving,
        known: columns.names().len() - moving,
        every_field: reader.request.all && !layout.named_only,
        strict: reader.request.text,
        unescaped_quotes: layout.quotes == Some(Quotes::Unescaped),
        doubts_quotes: format == InputFormat::Csv && layout.quotes != Some(Quotes::Doubled),
        header: header.map_or(Vec::new(), |line| head.bytes[line.range.clone()].to_vec()),
        record_type: layout.record_type.map(|place| place.start()),
        kinds: if is_foreign { Vec::new() } else { pick(reader, layout, &columns, moving, kinds) },
        skipped: layout.skipped(),
        usual: Default::default(),
        begins_data: [false; 256],
    };
    Ok(Some(Syntax {
        cutter: Box::new(Records(dialect)),
        parser: Box::new(table.with_shortcuts()),
        columns,
        framing: Framing::Delimited { dialect, width, moving },
        newline: dialect.newline,
        start: heading.last().map_or(top, |line| line.next),
        header: heading.iter().filter(|_| !is_foreign).map(|line| line.range.clone()).collect(),
    }))
}

/// The sample in the dialect that fits best, and where it begins.
fn sample<'a>(reader: &Reader, format: InputFormat, head: Head<'a>) -> Option<(Sample<'a>, usize)> {
    let layout = reader.layout.as_ref();
    let escape = layout.map_or(Escape::None, |layout| layout.escape);
    let mut dialect = Dialect {
        quotes: escape == Escape::None
            && layout.is_none_or(|layout| layout.quotes != Some(Quotes::None)),
        escape,
        comments: layout.is_none_or(|layout| layout.comments),
        ..Dialect::CSV
    };
    if format != InputFormat::Csv {
        return Some((Sample::take(Dialect::CSV, head, 0)?, 0));
    }
    dialect.newline = lines::newline(head.bytes);
    // Excel writes, and obeys, a first line such as `sep=;`.
    let hint = match head.bytes {
        [b's', b'e', b'p', b'=', hint, b'\r' | b'\n', ..] if Dialect::can_delimit(*hint) => {
            Some(*hint)
        }
        _ => None,
    };
    let banner = layout.map_or(0, |layout| layout.skip_lines) + usize::from(hint.is_some());
    let top = lines::skip(dialect.newline, head.bytes, banner)
        .or(head.whole.then_some(head.bytes.len()))?;
    let take = |delimiter| Sample::take(Dialect { delimiter, ..dialect }, head, top);
    if let Some(delimiter) =
        reader.options.delimiter.or(layout.and_then(Layout::delimiter)).or(hint)
    {
        return Some((take(delimiter)?, top));
    }
    let occurs = |&delimiter: &u8| delimiter == b',' || memchr(delimiter, head.bytes).is_some();
    let samples: Vec<_> = DELIMITERS.into_iter().filter(occurs).filter_map(take).collect();
    if samples.len() == 1 {
        return Some((samples.into_iter().next()?, top));
    }
    let best = samples.into_iter().max_by_key(|sample| {
        let (header, held) = header::by_names(reader, sample).unzip();
        // A header of one name says that no delimiter divides the rows below it.
        let is_lone = header.is_some_and(|line| {
            line.fields.len() == 1
                && sample.rows().next().is_some_and(|first| first.next == line.next)
        });
        let support = if is_lone { 0 } else { sample.support };
        let is_named_width = sample.width == reader.options.columns.len() && support > 0;
        let is_default = support == 0 && sample.dialect.delimiter == b',';
        let body = sample.rows().skip_while(|row| sample.is_title(row)).count();
        let share = 100 * support / body.max(support).max(1);
        let has_data = 3 * support > body && sample.rows().any(|row| sample.is_data(row));
        let is_of_most = 2 * support > sample.rows().count();
        let width = if support > 0 { sample.width } else { 0 };
        (held, is_named_width, support.min(2), has_data, share, is_of_most, width, is_default)
    });
    Some((best?, top))
}

/// Each type's mark, and the field that holds each of the layout's names in it.
type Places = Vec<(Vec<u8>, Vec<Option<usize>>)>;

/// Lays the layout's names, or the user's, over the header's.
fn arrange(
    reader: &Reader,
    layout: &Layout,
    header: Option<Vec<String>>,
    widest: usize,
) -> (Found, Places) {
    let (named, kinds) = layout.kinds();
    let fields = |(mark, places): crate::layout::Kind| {
        (mark, places.iter().map(|place| place.map(|place| place.start())).collect())
    };
    let kinds: Places = kinds.into_iter().map(fields).collect();
    let is_bare = header.is_none() && named.is_empty() && reader.options.columns.is_empty();
    let mut names = header.unwrap_or_default();
    if !reader.options.columns.is_empty() {
        names = reader.options.columns.iter().map(|name| name.trim().to_owned()).collect();
    } else if is_bare {
        names.resize(widest, String::new());
    }
    let positions = if reader.layout.is_some() { MAX_COLUMNS } else { widest.max(names.len()) };
    if layout.has_moving_columns() {
        let moving = named.len();
        return (Found { names: [named, names].concat(), moving, positions, vacant: false }, kinds);
    }
    for (name, field) in named.into_iter().zip(&kinds[0].1) {
        if let &Some(field) = field {
            names.resize(names.len().max(field + 1), String::new());
            names[field] = name;
        }
    }
    (Found { names, moving: 0, positions, vacant: false }, kinds)
}

/// For each type of record, the fields to deliver one by one.
fn pick(
    reader: &Reader,
    layout: &Layout,
    columns: &Columns,
    moving: usize,
    kinds: Places,
) -> Vec<Kind> {
    let picks = |fields: &[Option<usize>], all: bool| {
        let picks = (0..columns.names().len()).filter_map(|column| {
            let (field, is_named) = match column.checked_sub(moving) {
                Some(field) => (field, moving == 0 && fields.contains(&Some(field))),
                None => (fields[column]?, true),
            };
            let comes_anyway = all && !layout.named_only && column >= moving;
            let is_wanted = all && is_named || columns.requested().contains(&Some(column));
            (is_wanted && !comes_anyway).then_some((column, field))
        });
        picks.collect()
    };
    let kind = |(mark, fields): (_, Vec<_>)| Kind {
        mark,
        picks: picks(&fields, reader.request.all),
        requested: picks(&fields, false),
    };
    kinds.into_iter().map(kind).collect()
}
