//! A key made from columns: `Called_Number`, or `+7{1}{2:07}`.

use crate::{Error, Result};

const MAX_WIDTH: usize = 64;

pub(crate) struct Template {
    pub(crate) parts: Vec<Part>,
    /// The key is a text id, in which `1.0` need not be a number.
    is_text: bool,
}

pub(crate) enum Part {
    Text(String),
    /// The column that is requested in this place, with zeros before it up to a width.
    Column {
        request: usize,
        width: usize,
    },
}

impl Template {
    /// Reads a template, and adds the columns that it needs to `request`.
    pub(crate) fn parse(template: &str, is_text: bool, request: &mut Vec<String>) -> Result<Self> {
        let mut column = |name: &str, width| {
            request.push(name.into());
            Part::Column { request: request.len() - 1, width }
        };
        if !template.contains('{') {
            return Ok(Self { parts: vec![column(template, 0)], is_text });
        }
        let (mut parts, mut rest) = (Vec::new(), template);
        while let Some((text, after)) = rest.split_once('{') {
            let unclosed =
                || Error::Options(format!("the key {template:?} has a `{{` with no `}}`"));
            let (inside, after) = after.split_once('}').ok_or_else(unclosed)?;
            let padded = inside
                .rsplit_once(":0")
                .and_then(|(name, width)| Some((name, width.parse().ok()?)));
            let (name, width) =
                padded.filter(|&(_, width)| width <= MAX_WIDTH).unwrap_or((inside, 0));
            parts.extend([Part::Text(text.into()), column(name, width)]);
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Ok(Self { parts, is_text })
    }

    /// The places in the request of the template's columns.
    pub(crate) fn columns(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().filter_map(|part| match part {
            Part::Column { request, .. } => Some(*request),
            Part::Text(_) => None,
        })
    }

    /// The key's text, given each requested column's. `None` if any of those is empty.
    #[inline(always)]
    pub(crate) fn fill<'a>(
        &self,
        cell: impl Fn(usize) -> &'a [u8],
        scratch: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        let cell = |request| Some(cell(request).trim_ascii()).filter(|text| !text.is_empty());
        if let [Part::Column { request, width: 0 }] = self.parts[..] {
            return cell(request);
        }
        scratch.clear();
        for part in &self.parts {
            match *part {
                Part::Text(ref text) => scratch.extend_from_slice(text.as_bytes()),
                Part::Column { request, width } => {
                    push_padded(scratch, cell(request)?, width, !self.is_text || width > 0)
                }
            }
        }
        Some(scratch)
    }
}

/// Appends a part of a key. A spreadsheet may have made `204.0` or `="0204"` of its digits.
pub(crate) fn push_padded(out: &mut Vec<u8>, text: &[u8], width: usize, is_number: bool) {
    let unwrapped = text
        .strip_suffix(b".0")
        .filter(|_| is_number)
        .or_else(|| text.strip_prefix(b"=\"")?.strip_suffix(b"\""));
    let text = unwrapped.filter(|digits| digits.iter().all(u8::is_ascii_digit)).unwrap_or(text);
    out.resize(out.len() + width.saturating_sub(text.len()), b'0');
    out.extend_from_slice(text);
}
