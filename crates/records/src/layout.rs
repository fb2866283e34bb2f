//! Layouts: TOML files that say how a switch or a registry writes its records.
//!
//! The built-in ones are in this crate's `layouts` folder, and are read as the user's own are.

use std::collections::BTreeMap;
use std::{fs, io};

use serde::Deserialize;

use crate::same_name;
use crate::{Align, Error, Escape, MAX_COLUMNS, MAX_RECORD_BYTES, Padding, Problem};

const BUILT_IN: [(&str, &str); 8] = [
    ("asterisk", include_str!("../layouts/asterisk.toml")),
    ("broadworks", include_str!("../layouts/broadworks.toml")),
    ("cucm", include_str!("../layouts/cucm.toml")),
    ("freeswitch", include_str!("../layouts/freeswitch.toml")),
    ("kamailio", include_str!("../layouts/kamailio.toml")),
    ("npac", include_str!("../layouts/npac.toml")),
    ("opensips", include_str!("../layouts/opensips.toml")),
    ("ribbon", include_str!("../layouts/ribbon.toml")),
];

/// The names of the built-in layouts.
pub fn built_in_layouts() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, _)| *name)
}

/// A layout file. docs/formats.md describes each key.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Layout {
    delimiter: Option<char>,
    pub(crate) quotes: Option<Quotes>,
    pub(crate) escape: Escape,
    pub(crate) comments: bool,
    pub(crate) header: bool,
    pub(crate) recognise: Vec<String>,
    pub(crate) skip_lines: usize,
    skip: Vec<String>,
    pub(crate) named_only: bool,
    pub(crate) count_characters: bool,
    pub(crate) record_type: Option<Place>,
    columns: BTreeMap<String, Place>,
    records: BTreeMap<String, BTreeMap<String, Place>>,
    aliases: BTreeMap<String, String>,
}

/// How a writer quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Quotes {
    None,
    Doubled,
    /// Every field is in quotes, and a quote inside one is written as it is.
    Unescaped,
}

/// Where a column is. Positions count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a position such as 3, or a span such as { start = 1, width = 10 }"
)]
pub(crate) enum Place {
    Field(usize),
    Span {
        start: usize,
        width: usize,
        #[serde(default)]
        align: Align,
        pad: Option<char>,
    },
}

/// One type of record: the text that marks it, and the place of each of the layout's names.
pub(crate) type Kind = (Vec<u8>, Vec<Option<Place>>);

impl Place {
    /// The 0-based field, or offset in the line.
    pub(crate) fn start(self) -> usize {
        let (Self::Field(start) | Self::Span { start, .. }) = self;
        start - 1
    }

    pub(crate) fn width(self) -> usize {
        match self {
            Self::Field(_) => 0,
            Self::Span { width, .. } => width,
        }
    }

    pub(crate) fn padding(self) -> Padding {
        match self {
            Self::Field(_) => Padding { align: Align::Left, fill: b' ' },
            Self::Span { align, pad, .. } => {
                Padding { align, fill: pad.map_or(b' ', |pad| pad as u8) }
            }
        }
    }

    fn is_sound(self) -> bool {
        match self {
            Self::Field(position) => (1..=MAX_COLUMNS).contains(&position),
            Self::Span { start, width, pad, .. } => {
                [start, width].iter().all(|size| (1..=MAX_RECORD_BYTES).contains(size))
                    && pad.is_none_or(|pad| pad.is_ascii())
            }
        }
    }
}

impl Layout {
    /// Reads a built-in layout by its name, or else a layout file.
    pub(crate) fn load(name: &str) -> Result<Self, Error> {
        let text = match BUILT_IN.iter().find(|(built_in, _)| built_in.eq_ignore_ascii_case(name)) {
            Some((_, text)) => (*text).to_owned(),
            None => fs::read_to_string(name).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => {
                    let names = built_in_layouts().collect::<Vec<_>>().join(", ");
                    Problem::Invalid(format!(
                        "--layout {name:?} is neither a file nor one of {names}"
                    ))
                    .into()
                }
                _ => Problem::Io(error).at(name, None),
            })?,
        };
        let layout: Self = toml::from_str(&text).map_err(|error| {
            let line = error
                .span()
                .map(|span| 1 + crate::lines::count(b'\n', &text.as_bytes()[..span.start]));
            Problem::Invalid(error.message().into()).at(name, line)
        })?;
        layout.check().map_err(|problem| Problem::Invalid(problem).at(name, None))?;
        Ok(layout)
    }

    fn places(&self) -> impl Iterator<Item = (&String, &Place)> {
        self.columns.iter().chain(self.records.values().flatten())
    }

    fn check(&self) -> Result<(), String> {
        let record_type = "record_type".to_owned();
        for (name, place) in
            self.places().chain(self.record_type.iter().map(|place| (&record_type, place)))
        {
            if !place.is_sound() || name.trim().is_empty() {
                return Err(format!(
                    "{name:?} needs a name, a position or width of 1 or more within the limits, and ASCII padding"
                ));
            }
            if (place.width() > 0) != self.is_fixed() {
                return Err(format!(
                    "{name:?}: give every column a position, or every column a start and a width"
                ));
            }
            if self
                .places()
                .any(|(other, elsewhere)| other == name && elsewhere.padding() != place.padding())
            {
                return Err(format!("{name:?} must be padded alike in every type of record"));
            }
            let shares = |(other, same): &(&String, &Place)| *other != name && *same == place;
            if self.columns.contains_key(name)
                && !self.is_fixed()
                && let Some((other, _)) = self.columns.iter().find(shares)
            {
                return Err(format!(
                    "{name:?} and {other:?} have the same position; move one to [aliases]"
                ));
            }
        }
        let refusal = if self.record_type.is_some() == self.records.is_empty() {
            "record_type and [records.TYPE] are used together"
        } else if self.delimiter.is_some_and(|delimiter| {
            !u8::try_from(delimiter).is_ok_and(crate::Dialect::can_delimit)
        }) {
            "the delimiter must be one ASCII character other than a quote, a backslash or a line break"
        } else if self.escape != Escape::None
            && self.quotes.is_some_and(|quotes| quotes != Quotes::None)
        {
            "a layout has either quotes or an escape"
        } else if self.is_fixed() && (self.delimiter.is_some() || self.header) {
            "a fixed-width layout has no delimiter and no header; skip_lines passes over a heading"
        } else if self.skip.iter().any(String::is_empty) {
            "an empty text in skip would skip every line"
        } else {
            return Ok(());
        };
        Err(refusal.into())
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.places().any(|(_, place)| place.width() > 0)
    }

    pub(crate) fn delimiter(&self) -> Option<u8> {
        self.delimiter.map(|delimiter| delimiter as u8)
    }

    /// The beginnings of banners and trailers.
    pub(crate) fn skipped(&self) -> Vec<Vec<u8>> {
        self.skip.iter().map(|text| text.as_bytes().to_vec()).collect()
    }

    /// The reference that `name` stands for.
    pub(crate) fn alias(&self, name: &str) -> Option<&str> {
        self.aliases
            .iter()
            .find(|(alias, _)| same_name(alias, name))
            .map(|(_, target)| target.as_str())
    }

    /// Whether some column's place depends on the record's type.
    pub(crate) fn has_moving_columns(&self) -> bool {
        self.records.values().any(|columns| !columns.is_empty())
    }

    /// The names in the order of their first places, and the types of record. With no
    /// `record_type` there is one type.
    pub(crate) fn kinds(&self) -> (Vec<String>, Vec<Kind>) {
        let mut placed: Vec<_> = self.places().collect();
        placed.sort_by_key(|(_, place)| place.start());
        let mut names: Vec<String> = Vec::new();
        for (name, _) in placed {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        let kind = |(mark, own): (&str, &BTreeMap<String, Place>)| {
            let places = names.iter().map(|name| own.get(name).or(self.columns.get(name)).copied());
            (mark.trim().as_bytes().to_vec(), places.collect())
        };
        let kinds = match self.record_type {
            Some(_) => self.records.iter().map(|(mark, own)| kind((mark, own))).collect(),
            None => vec![kind(("", &self.columns))],
        };
        (names, kinds)
    }
}
