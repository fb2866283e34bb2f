//! Turns XML records into rows.
//!
//! The places met so far form a tree, in which each remembers what followed it last time. Records
//! are mostly alike, so the next `<name>text</name>` is usually recognised without being tokenised.

use std::ops::Range;

use memchr::memchr;

use super::broken;
use super::entities::{Entities, Room};
use super::strays::Strays;
use super::token::{self, Tag, Token};
use crate::rows::{Rows, Slot};
use crate::simd::{first_of, starts_with};
use crate::syntax::{Flaw, Parser};
use crate::write::push_json_string;
use crate::{MAX_COLUMNS, MAX_DEPTH, Problem, lines};

pub(super) struct Records {
    pub(super) names: super::Names,
    /// The records' fields in the file's head, sorted, unless the user has said what is a record.
    pub(super) fields: Vec<Vec<u8>>,
    /// Deliver every cell, and not only the requested ones.
    pub(super) all: bool,
    pub(super) entities: Entities,
}

/// An element or an attribute, at one path below the record.
#[derive(Default)]
struct Place {
    path: String,
    /// `name>`, as it was written.
    spelling: Vec<u8>,
    children: Vec<usize>,
    /// The first element inside it, and the element after it, when it was last met.
    first: usize,
    next: usize,
    /// Known once it has had a value: its column, if that is to be delivered.
    column: Option<Option<usize>>,
}

/// The record itself, which also stands for "no guess".
const RECORD: usize = 0;

struct Reading<'a> {
    records: &'a Records,
    bytes: &'a [u8],
    rows: &'a mut Rows,
    places: Vec<Place>,
    room: Room,
}

impl Parser for Records {
    fn parse(
        &self,
        chunk: &[u8],
        _: Range<usize>,
        mut line: u64,
        rows: &mut Rows,
    ) -> Result<(), Flaw> {
        let places = vec![Place { path: self.names.0[0].clone(), ..Place::default() }];
        let mut reading =
            Reading { records: self, bytes: chunk, rows, places, room: Room::default() };
        let (mut at, mut counted, mut strays) = (0, 0, Strays::default());
        while let Some((token, mut end)) = token::next(chunk, at)? {
            if let Token::Open(tag) = &token
                && self.names.include(tag.name)
            {
                end = reading.element(RECORD, tag, end, 0)?;
                line += lines::count(b'\n', &chunk[std::mem::replace(&mut counted, at)..at]);
                reading.rows.order_cells(|cells, copies| gather(cells, chunk, copies));
                let fields = reading.rows.open_slots().len();
                reading.rows.end_row(at..end, line, fields, None);
            } else {
                strays.note(self, &token).map_err(|problem| problem.at_offset(at))?;
            }
            at = end;
        }
        Ok(())
    }
}

impl Reading<'_> {
    /// Reads an element whose opening tag ends at `start`, and gives the element's end.
    fn element(
        &mut self,
        place: usize,
        tag: &Tag,
        start: usize,
        depth: usize,
    ) -> Result<usize, Flaw> {
        let here = |problem: Problem| problem.at_offset(start);
        if depth == MAX_DEPTH {
            return Err(here(Problem::TooDeep));
        }
        let mut is_leaf = place != RECORD;
        for attribute in tag.attributes() {
            let (name, value) = attribute.map_err(here)?;
            let offset = value.as_ptr().addr() - self.bytes.as_ptr().addr();
            let attribute = self.child(place, name).map_err(here)?;
            self.text(attribute, offset..offset + value.len(), Slot::QUOTED)?;
        }
        if tag.empty {
            if is_leaf && let Some(column) = self.column(place).map_err(here)? {
                self.rows.copy(column, Some(start - "/>".len()..start), 0, |_| ());
            }
            return Ok(start);
        }
        let (mut at, mut text, mut previous) = (start, Vec::new(), None);
        loop {
            if text.is_empty() {
                at = self.expected_leaves(place, &mut previous, at)?;
            }
            let cut_short = || broken("an element is never closed").at_offset(at);
            let (token, end) = token::next(self.bytes, at)?.ok_or_else(cut_short)?;
            at = match token {
                Token::Open(inner) => {
                    let child = self.child(place, inner.name).map_err(here)?;
                    *self.guess(place, previous.replace(child)) = child;
                    self.element(child, &inner, end, depth + 1)?
                }
                Token::Text(raw) if text.is_empty() && raw.trim_ascii().is_empty() => end,
                Token::Text(raw) => {
                    let expanded = self.records.entities.expand(raw, &mut self.room, &mut text);
                    expanded.map(|()| end).map_err(|problem| problem.at_offset(at))?
                }
                Token::Data(data) => {
                    text.extend_from_slice(data);
                    end
                }
                Token::Close(name) => {
                    token::check_close(Some(tag.name), name)
                        .map_err(|problem| problem.at_offset(at))?;
                    is_leaf &= previous.is_none();
                    if (is_leaf || !text.is_empty())
                        && let Some(column) = self.column(place).map_err(here)?
                    {
                        let field = previous.is_none().then_some(start..at);
                        self.rows
                            .copy(column, field, 0, |out| out.extend_from_slice(text.trim_ascii()));
                    }
                    return Ok(end);
                }
                Token::DocType(_) | Token::Aside => end,
            };
        }
    }

    /// Takes each `<name>text</name>` that comes where it did last time, and gives where they end.
    #[inline(always)]
    fn expected_leaves(
        &mut self,
        parent: usize,
        previous: &mut Option<usize>,
        mut at: usize,
    ) -> Result<usize, Flaw> {
        let bytes = self.bytes;
        loop {
            let place = *self.guess(parent, *previous);
            let spelling = &self.places[place].spelling[..];
            let open =
                at + bytes[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            if place == RECORD
                || bytes.get(open) != Some(&b'<')
                || !starts_with(&bytes[open + 1..], spelling)
            {
                return Ok(at);
            }
            let start = open + 1 + spelling.len();
            let end = start + first_of(b'<', &bytes[start..]);
            if !bytes[end..].strip_prefix(b"</").is_some_and(|name| starts_with(name, spelling)) {
                return Ok(at);
            }
            (at, *previous) = (end + "</".len() + spelling.len(), Some(place));
            if self.places[place].column != Some(None) {
                self.text(place, start..end, 0)?;
            }
        }
    }

    /// The guess at which element comes after `previous`, or first in `parent`.
    #[inline(always)]
    fn guess(&mut self, parent: usize, previous: Option<usize>) -> &mut usize {
        match previous {
            Some(previous) => &mut self.places[previous].next,
            None => &mut self.places[parent].first,
        }
    }

    /// Gives a place the text that is written in `raw`.
    fn text(&mut self, place: usize, raw: Range<usize>, flags: u16) -> Result<(), Flaw> {
        let here = |problem: Problem| problem.at_offset(raw.start);
        let Some(column) = self.column(place).map_err(here)? else { return Ok(()) };
        let text = self.bytes[raw.clone()].trim_ascii();
        if text.len() == raw.len() && memchr(b'&', text).is_none() {
            self.rows.point(column, raw, flags);
            return Ok(());
        }
        let quotes = usize::from(flags == Slot::QUOTED);
        let (field, entities) = (raw.start - quotes..raw.end + quotes, &self.records.entities);
        self.rows
            .copy(column, Some(field), flags, |out| entities.expand(text, &mut self.room, out))
            .map_err(here)
    }

    fn column(&mut self, place: usize) -> Result<Option<usize>, Problem> {
        let (place, columns) = (&mut self.places[place], &mut self.rows.columns);
        if place.column.is_none() {
            let column = columns.index(&place.path)?;
            place.column = Some(
                Some(column)
                    .filter(|&it| self.records.all || columns.requested().contains(&Some(it))),
            );
        }
        Ok(place.column.flatten())
    }

    fn child(&mut self, parent: usize, name: &[u8]) -> Result<usize, Problem> {
        let is_it = |child: &usize| self.places[*child].spelling.strip_suffix(b">") == Some(name);
        if let Some(child) = self.places[parent].children.iter().copied().find(is_it) {
            return Ok(child);
        }
        let local = str::from_utf8(token::local(name)).map_err(|_| Problem::Encoding("UTF-8"))?;
        let path = if parent == RECORD {
            local.into()
        } else {
            format!("{}.{local}", self.places[parent].path)
        };
        let child = self.places.len();
        if child > 2 * MAX_COLUMNS {
            return Err(Problem::TooManyColumns);
        }
        self.places.push(Place { path, spelling: [name, b">"].concat(), ..Place::default() });
        self.places[parent].children.push(child);
        Ok(child)
    }
}

/// Makes one JSON array of the cells that a row has in one column.
fn gather(cells: &[Slot], chunk: &[u8], copies: &mut Vec<u8>) -> Slot {
    let mut array = Vec::new();
    for cell in cells {
        array.push(if array.is_empty() { b'[' } else { b',' });
        match str::from_utf8(cell.text(chunk, copies)) {
            Ok(text) => push_json_string(&mut array, text),
            // Left as it is, so that whoever needs UTF-8 refuses it.
            Err(_) => return *cell,
        }
    }
    let start = copies.len() as u32;
    copies.extend(array.into_iter().chain([b']']));
    Slot {
        start,
        end: copies.len() as u32,
        column: cells[0].column,
        flags: Slot::COPIED | Slot::JSON,
    }
}
