//! Cells that hold several codes, as rate decks have them. They are expanded only by a declared rule.

use crate::Codes;
use crate::template::{Part, Template, push_padded};

/// The most keys that one row may stand for.
const MAX_CODES: usize = 10_000;
const MAX_DIGITS: usize = 15;
const SEPARATORS: [u8; 5] = *b",;/\n\r";

/// Whether a cell could be read as more than one code.
pub(crate) fn may_be_several(cell: &[u8]) -> bool {
    if cell.iter().all(u8::is_ascii_digit) {
        return false;
    }
    let groups =
        Vec::from_iter(cell.split(|byte| !byte.is_ascii_digit()).filter(|group| !group.is_empty()));
    // `38-39` and `6138 6139` count up, as `1-202` and `44 20` do not.
    let counts_up = matches!(groups[..], [.., before, last]
        if before.len() == last.len() && before < last && (cell.contains(&b'-') || before[0] == last[0]));
    groups.len() > 1 && (counts_up || cell.iter().any(|byte| SEPARATORS.contains(byte)))
}

/// Every key that a template stands for. `None` if they are too many, or a range is not one.
pub(crate) fn expand<'a>(
    template: &Template,
    rule: Codes,
    cell: impl Fn(usize) -> &'a [u8],
) -> Option<Vec<Vec<u8>>> {
    template.parts.iter().try_fold(vec![Vec::new()], |keys, part| {
        let (codes, width) = match *part {
            Part::Text(ref text) => (vec![text.as_bytes().to_vec()], 0),
            Part::Column { request, width } => (codes(cell(request).trim_ascii(), rule)?, width),
        };
        let longer = keys.iter().flat_map(|key| codes.iter().map(move |code| (key, code))).map(
            |(key, code)| {
                let mut key = key.clone();
                push_padded(&mut key, code, width, true);
                key
            },
        );
        (keys.len() * codes.len() <= MAX_CODES).then(|| longer.collect())
    })
}

fn codes(cell: &[u8], rule: Codes) -> Option<Vec<Vec<u8>>> {
    let first =
        cell.split(|byte| SEPARATORS.contains(byte) || *byte == b'-').next()?.trim_ascii_end();
    let stem = first.iter().rposition(|&byte| byte == b' ').filter(|_| rule == Codes::Stem);
    let (stem, list) = cell.split_at(stem.unwrap_or(0));
    let mut codes = Vec::new();
    for item in list.split(|byte| SEPARATORS.contains(byte)) {
        let item = str::from_utf8(item).ok()?.trim();
        match item.split_once('-').map(|(first, last)| (first.trim(), last.trim())) {
            Some((first, last)) => {
                let [first, last] = [first, last].map(|end| end.strip_prefix('+').unwrap_or(end));
                let read =
                    |end: &str| end.parse::<usize>().ok().filter(|_| end.len() <= MAX_DIGITS);
                let (from, to) = (read(first)?, read(last)?);
                let is_range =
                    first.len() == last.len() && from <= to && to - from + codes.len() < MAX_CODES;
                codes.extend(
                    is_range.then_some(from..=to)?.map(|code| format!("{code:00$}", first.len())),
                );
            }
            None => codes.extend(item.split_whitespace().take(MAX_CODES).map(str::to_owned)),
        }
    }
    (!codes.is_empty()).then(|| codes.iter().map(|code| [stem, code.as_bytes()].concat()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lists_and_counts_look_like_several() {
        for several in ["61 38,39", "6138;6139", "38-39", "6138 6139", "44/45"] {
            assert!(may_be_several(several.as_bytes()), "{several}");
        }
        for one in ["6138", "1-202", "44 20", "+49 89", "44.0", "(1) 876"] {
            assert!(!may_be_several(one.as_bytes()), "{one}");
        }
    }

    #[test]
    fn rules_expand_lists_and_ranges() {
        let expanded = |cell: &str, rule| {
            Some(String::from_utf8(codes(cell.as_bytes(), rule)?.join(&b'|')).unwrap())
        };
        assert_eq!(expanded("61 38, 39", Codes::Stem).unwrap(), "6138|6139");
        assert_eq!(expanded("61 08 - 10;2", Codes::Stem).unwrap(), "6108|6109|6110|612");
        assert_eq!(expanded("6138 6139,7", Codes::List).unwrap(), "6138|6139|7");
        assert_eq!(expanded("+6138-+6139", Codes::List).unwrap(), "6138|6139");
        assert_eq!(expanded("1,00000000000000000000-18446744073709551615", Codes::List), None);
        assert_eq!(expanded("1-202", Codes::List), None);
        assert_eq!(expanded("100000-999999", Codes::List), None);
    }
}
