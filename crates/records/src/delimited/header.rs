//! Decides which line of a sample, if any, is the header.

use super::sample::{Line, Sample};
use crate::same_name;
use crate::{Problem, Reader, naming};

/// The header and how many of the requested names it holds, among the lines that hold any.
///
/// It is the first line that holds most. A row is preferred to a comment, and either to a title.
pub(super) fn by_names<'s>(reader: &Reader, sample: &'s Sample) -> Option<(&'s Line, usize)> {
    let wanted = naming::names_wanted(reader);
    if wanted.is_empty()
        || !reader.options.columns.is_empty()
        || reader.options.header == Some(false)
    {
        return None;
    }
    let mut data_rows = 0;
    let candidates = sample.lines.iter().take_while(|line| {
        data_rows += usize::from(!line.comment && sample.is_data(line) && !sample.is_title(line));
        data_rows <= 3
    });
    let (mut best, mut best_rank) = (None, (0, true, true));
    for line in candidates.filter(|line| !line.faulty) {
        let names = names(reader, sample, line);
        let holds = |spellings: &&Vec<&str>| {
            spellings.iter().any(|one| names.iter().any(|name| same_name(one, name)))
        };
        let rank = (wanted.iter().filter(holds).count(), !sample.is_title(line), !line.comment);
        if rank > best_rank {
            (best, best_rank) = (Some((line, rank.0)), rank);
        }
        if rank == (wanted.len(), true, true) {
            break;
        }
    }
    best
}

/// The header of a file, given its sample. An error if only the user can tell.
pub(super) fn find<'s>(
    reader: &Reader,
    sample: &'s Sample,
) -> Result<Option<&'s Line>, (usize, Problem)> {
    let (options, request) = (&reader.options, &reader.request);
    let Some(first) = sample.rows().next() else {
        return Ok(by_names(reader, sample).map(|(line, _)| line));
    };
    let declared = options.header.or(reader.layout.as_ref().map(|layout| layout.header));
    if declared == Some(false) {
        return Ok(None);
    }
    if let Some((line, _)) = by_names(reader, sample) {
        return Ok(Some(line));
    }
    if declared == Some(true)
        || !naming::names_wanted(reader).is_empty() && options.columns.is_empty()
    {
        return Ok(Some(likeliest(sample).unwrap_or(first)));
    }
    if !options.columns.is_empty() {
        let names = names(reader, sample, first);
        let repeats_them = names.len() >= options.columns.len()
            && options.columns.iter().zip(&names).all(|(given, name)| same_name(given, name));
        return Ok(repeats_them.then_some(first));
    }
    if request.columns.is_empty() {
        return Ok(likeliest(sample).filter(|line| !sample.is_data(line)));
    }
    let texts = sample.texts(first);
    let at = |reference: &String| {
        naming::position_wanted(reader, reference).and_then(|at| texts.get(at))
    };
    let cells: Vec<&[u8]> = request
        .columns
        .iter()
        .map(|reference| at(reference).map_or(&[][..], Vec::as_slice))
        .collect();
    if first.faulty
        || request.is_key.as_ref().map_or_else(|| sample.is_data(first), |is_key| is_key(&cells))
    {
        return Ok(None);
    }
    let found: String = String::from_utf8_lossy(cells[0]).chars().take(60).collect();
    let problem = format!(
        "the first row has {found:?} in column {}, so it may be a header; say which with --header or --no-header",
        request.columns[0]
    );
    Err((first.range.start, Problem::Invalid(problem)))
}

/// The first row that is no title, or the comment just before it if the row is plainly data and
/// the comment has as many fields.
fn likeliest<'s>(sample: &'s Sample) -> Option<&'s Line> {
    let is_below_titles = |line: &Line| !line.comment && (!sample.is_title(line) || line.faulty);
    let index = sample.lines.iter().position(is_below_titles)?;
    let row = &sample.lines[index];
    if !sample.is_data(row) {
        return Some(row);
    }
    let fits = |above: &&Line| {
        let may_be_short =
            !above.comment && above.filled > 1 && 2 * above.filled > row.fields.len();
        (above.fields.len() == row.fields.len() || may_be_short) && !sample.is_data(above)
    };
    let above = sample.lines[..index].last().filter(fits);
    above.filter(|above| !above.comment || row.fields.len() > 1).or(Some(row))
}

/// A header's names, without the empty ones at its end. Bytes that are not text become U+FFFD.
pub(super) fn names(reader: &Reader, sample: &Sample, line: &Line) -> Vec<String> {
    let decode = |text: &Vec<u8>| match reader.encoding {
        Some(encoding) if std::str::from_utf8(text).is_err() => {
            encoding.decode(text).0.trim().to_owned()
        }
        _ => String::from_utf8_lossy(text).trim().to_owned(),
    };
    let mut names: Vec<_> = sample.texts(line).iter().map(decode).collect();
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    if let Some(first) = names.first_mut().filter(|first| line.comment && first.is_empty()) {
        *first = "#".into();
    }
    names
}
