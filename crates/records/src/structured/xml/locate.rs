//! Finds out, from a document's head, which element holds a record.

use super::entities::Entities;
use super::token::{self, Token};
use crate::syntax::{Flaw, Head};
use crate::{MAX_COLUMNS, MAX_DEPTH, Problem, same_name};

/// The distinct places in a document, in the order in which they first occur.
#[derive(Default)]
pub(super) struct Outline {
    places: Vec<Place>,
    pub(super) entities: Entities,
    /// Some place occurs more than once, so the document is no empty delivery.
    pub(super) has_repeats: bool,
}

/// An element or an attribute, under one parent.
struct Place {
    name: String,
    parent: Option<usize>,
    children: Vec<usize>,
    depth: usize,
    count: usize,
}

impl Outline {
    pub(super) fn of(head: Head) -> Result<Self, Flaw> {
        let (mut outline, mut open, mut at) = (Self::default(), Vec::new(), 0);
        while let Some((token, end)) = token::next(head.bytes, at)? {
            match token {
                Token::Open(_) if open.len() == MAX_DEPTH => {
                    return Err(Problem::TooDeep.at_offset(at));
                }
                Token::Open(tag) => {
                    let place = outline.visit(open.last().copied(), token::local(tag.name));
                    for (name, _) in tag.attributes().map_while(Result::ok) {
                        outline.visit(Some(place), name);
                    }
                    open.extend((!tag.empty).then_some(place));
                }
                Token::Close(_) => drop(open.pop()),
                Token::DocType(doctype) => outline.entities = Entities::declared_in(doctype),
                Token::Text(_) | Token::Data(_) | Token::Aside => {}
            }
            if outline.places.len() > 2 * MAX_COLUMNS {
                return Err(Problem::TooManyColumns.at_offset(at));
            }
            at = end;
        }
        outline.has_repeats = outline.places.iter().any(|place| place.count > 1);
        Ok(outline)
    }

    fn visit(&mut self, parent: Option<usize>, name: &[u8]) -> usize {
        let siblings =
            parent.map_or(&[0][..self.places.len().min(1)], |parent| &self.places[parent].children);
        let known =
            siblings.iter().copied().find(|&place| self.places[place].name.as_bytes() == name);
        let place = known.unwrap_or_else(|| {
            let (place, name) = (self.places.len(), String::from_utf8_lossy(name).into_owned());
            let depth = parent.map_or(0, |parent| self.places[parent].depth + 1);
            self.places.push(Place { name, parent, children: Vec::new(), depth, count: 0 });
            parent.inspect(|&parent| self.places[parent].children.push(place));
            place
        });
        self.places[place].count += 1;
        place
    }

    /// The element that holds the first of `paths` that is found. Of several, it is the one that
    /// holds most of the others, and then the commonest.
    pub(super) fn holder_of(&self, paths: &[String]) -> Option<String> {
        let held =
            |place: usize| paths.iter().filter(|path| self.below(place, path).is_some()).count();
        paths.iter().find_map(|path| {
            let found = (0..self.places.len())
                .rev()
                .filter_map(|place| Some((place, self.below(place, path)?)));
            let (holder, field) =
                found.max_by_key(|&(place, field)| (held(place), self.places[field].count))?;
            // A bare list, such as <Numbers><Number>…, has a record for each item.
            let [holder, field] = [holder, field].map(|place| &self.places[place]);
            let is_list = holder.count == 1 && field.count > 1 && !path.contains('.');
            Some(if is_list { field } else { holder }.name.clone())
        })
    }

    /// The names of the attributes and children of the elements that have a name.
    pub(super) fn fields_of(&self, name: &str) -> Vec<Vec<u8>> {
        let children = self.places.iter().filter(|it| it.name == name).flat_map(|it| &it.children);
        let mut fields = Vec::from_iter(children.map(|&it| self.places[it].name.clone().into()));
        fields.sort();
        fields.dedup();
        fields
    }

    /// The shallowest element that repeats, or else the deepest that has most below it.
    pub(super) fn likeliest_record(&self) -> String {
        let repeats = |place: &&Place| {
            place.parent.is_some_and(|parent| place.count > self.places[parent].count)
        };
        let repeated = self
            .places
            .iter()
            .filter(repeats)
            .min_by_key(|place| (place.children.is_empty(), place.depth));
        let widest = || self.places.iter().max_by_key(|place| (place.children.len(), place.depth));
        repeated.or_else(widest).map(|place| place.name.clone()).unwrap_or_default()
    }

    /// The place at a dotted path below another. A name may hold dots itself.
    fn below(&self, place: usize, path: &str) -> Option<usize> {
        self.places[place].children.iter().find_map(|&child| {
            let name = &self.places[child].name;
            match path.split_at_checked(name.len()).filter(|(first, _)| same_name(first, name))? {
                (_, "") => Some(child),
                (_, rest) => self.below(child, rest.strip_prefix('.')?),
            }
        })
    }
}
