//! Splits a term into its column, operator and value.

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    /// With wildcards.
    Like,
    Equal,
    Contains,
    Regex,
    Less,
    AtMost,
    More,
    AtLeast,
    Is,
    In,
}

/// Each spelling, its operator, and whether it is negated. Longer ones come first.
const SYMBOLS: [(&str, Operator, bool); 12] = [
    ("!==", Operator::Equal, true),
    ("!=~", Operator::Regex, true),
    ("!=", Operator::Like, true),
    ("!~", Operator::Contains, true),
    ("==", Operator::Equal, false),
    ("=~", Operator::Regex, false),
    ("=", Operator::Like, false),
    ("~", Operator::Contains, false),
    ("<=", Operator::AtMost, false),
    (">=", Operator::AtLeast, false),
    ("<", Operator::Less, false),
    (">", Operator::More, false),
];

const WORDS: [(&str, Operator, bool); 4] = [
    (" is not ", Operator::Is, true),
    (" is ", Operator::Is, false),
    (" not in ", Operator::In, true),
    (" in ", Operator::In, false),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Parts<'a> {
    term: &'a str,
    pub(crate) column: &'a str,
    pub(crate) operator: Operator,
    pub(crate) negated: bool,
    pub(crate) value: &'a str,
}

impl<'a> Parts<'a> {
    pub(crate) fn of(term: &'a str) -> Result<Self> {
        let error = |at: usize, why: &str| Error::Term { term: term.into(), at, why: why.into() };
        let lower = term.to_ascii_lowercase() + " ";
        let symbol = term.char_indices().find_map(|(at, _)| {
            Some((at, SYMBOLS.iter().find(|it| term[at..].starts_with(it.0))?))
        });
        let word = WORDS.iter().find_map(|word| Some((lower.rfind(word.0)?, word)));
        // Symbols win over words, which names and values may hold, unless they are part of a URI.
        let is_uri =
            |at: usize| ["sip:", "sips:", "tel:"].iter().any(|scheme| lower[at..].contains(scheme));
        let found = match (symbol, word) {
            (Some((at, _)), Some(word @ (before, (_, Operator::Is, _))))
                if before < at && is_uri(before) =>
            {
                Some(word)
            }
            _ => symbol.or(word),
        };
        let Some((at, &(spelling, operator, negated))) = found else {
            let at = term.find([' ', '!', ':']).unwrap_or(term.len());
            return Err(error(at, "expected one of = != == ~ !~ =~ > >= < <= is in"));
        };
        let (column, value) =
            (&term[..at], term.get(at + spelling.len()..).unwrap_or(&term[term.len()..]));
        if column.trim().is_empty() {
            return Err(error(0, "expected a column's name"));
        }
        // `a = b` is spaced out, but `a= b` is looking for a space.
        let is_spaced = column.ends_with(' ') || spelling.starts_with(' ');
        let value = if is_spaced { value.trim_start() } else { value };
        Ok(Self { term, column: column.trim(), operator, negated, value })
    }

    /// An error that points at the value.
    pub(crate) fn error(&self, why: impl ToString) -> Error {
        self.error_at(0, why)
    }

    pub(crate) fn error_at(&self, offset: usize, why: impl ToString) -> Error {
        Error::Term {
            term: self.term.into(),
            at: self.term.len() - self.value.len() + offset,
            why: why.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_symbol_or_else_a_word_divides_a_term() {
        for (term, column, operator, negated, value) in [
            ("a=b=c", "a", Operator::Like, false, "b=c"),
            ("a= b", "a", Operator::Like, false, " b"),
            ("Time in queue >= 5", "Time in queue", Operator::AtLeast, false, "5"),
            ("note!~ported in May", "note", Operator::Contains, true, "ported in May"),
            ("called NOT IN dnc", "called", Operator::In, true, "dnc"),
            ("to is <sip:1@x;user=phone>", "to", Operator::Is, false, "<sip:1@x;user=phone>"),
        ] {
            assert_eq!(Parts::of(term).unwrap(), Parts { term, column, operator, negated, value });
        }
    }

    #[test]
    fn an_error_points_at_its_place() {
        let error = Parts::of("café 800").unwrap_err().to_string();
        assert!(error.ends_with("\n  café 800\n      ^"), "{error}");
    }
}
