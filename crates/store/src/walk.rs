//! Goes through a table in key order, with deltas applied and sources settled.

use std::ops::Range;

use numdip_table::{Entry, Group, Key, KeyBuf, Match, Result};

use crate::{Merge, Span, Table};

const MAX_DIGITS: u32 = numdip_number::MAX_DIGITS as u32;

/// A place among the keys of a table's span.
pub struct Walk<'a> {
    merge: Merge<'a>,
    /// The source and the stack of each file.
    homes: Vec<(usize, usize)>,
    span: Span,
}

/// Consecutive keys of one group, all of which answer for the table.
pub struct Segment<'a> {
    /// The group.
    pub group: &'a Group,
    /// The keys' places in the group.
    pub keys: Range<u32>,
    /// The place of the group's source in [`Table::sources`].
    pub source: usize,
}

impl Segment<'_> {
    /// The group's rows that belong to these keys.
    pub fn rows(&self) -> Range<u32> {
        let run = |key: u32| self.group.entry(key as usize).run();
        run(self.keys.start).start..run(self.keys.end - 1).end
    }
}

impl<'a> Walk<'a> {
    /// The current key, or nothing past the span's last.
    #[inline]
    pub fn key(&self) -> Option<Key<'_>> {
        self.merge.key().filter(|&key| self.span.reaches(key))
    }

    /// The current key's rows in each source that has any, from the preferred source on, with
    /// the source's place in [`Table::sources`].
    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (usize, Entry<'a>)> {
        let mut last = None;
        let entries = self.merge.entries().map(|(file, entry)| (self.homes[file], entry));
        let newest = entries.filter(move |&(home, _)| last.replace(home) != Some(home));
        newest.filter(|(_, entry)| !entry.is_deleted()).map(|((source, _), entry)| (source, entry))
    }

    /// The current key with the source and the rows that answer for it, or nothing at the end.
    #[inline]
    pub fn get(&self) -> Option<(Key<'_>, usize, Entry<'a>)> {
        let (key, (source, entry)) = (self.key()?, self.entries().next()?);
        Some((key, source, entry))
    }

    /// Moves to the next key.
    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        self.merge.advance()?;
        self.skip_deleted()
    }

    #[inline]
    fn skip_deleted(&mut self) -> Result<()> {
        while self.key().is_some() && self.entries().next().is_none() {
            self.merge.advance()?;
        }
        Ok(())
    }
}

impl Table {
    /// Spans that cover the table in key order, each of a size for one thread to take at a time.
    pub fn spans(&self) -> Vec<Span> {
        Span::between(Span::cuts(self.files()))
    }

    /// The spans of the keys that begin with a prefix: digits, or the first bytes of a text id.
    /// A range counts by its first number.
    pub fn spans_under(&self, prefix: Key<'_>) -> Vec<Span> {
        let span = |first: Key<'_>, end: KeyBuf| Span { first: first.into(), end: Some(end) };
        let digits = prefix.digits(Match::Prefix);
        match self.matching() {
            // No UTF-8 text holds the byte 0xFF.
            Match::Text => vec![span(prefix, Key::text(&[prefix.tail, &[0xff]].concat()).into())],
            Match::Prefix => {
                vec![span(prefix, Key::number(prefix.interval(Match::Prefix).1).successor())]
            }
            // Numbers are ordered by value, so each length has a span of its own.
            Match::Exact | Match::Range => (0..MAX_DIGITS - digits.max(1).ilog10())
                .map(|more| [digits, digits + 1].map(|it| Key::number(it * 10u64.pow(more))))
                .map(|[first, end]| span(first, end.into()))
                .collect(),
        }
    }

    /// Starts at the first key of a span.
    pub fn walk(&self, span: &Span) -> Result<Walk<'_>> {
        let mut homes = Vec::new();
        for (place, source) in self.sources().iter().enumerate() {
            for stack in &source.stacks {
                homes.extend(stack.files.clone().map(|_| (place, stack.files.start)));
            }
        }
        let merge = Merge::new(self.files(), span)?;
        let mut walk = Walk { merge, homes, span: span.clone() };
        walk.skip_deleted()?;
        Ok(walk)
    }

    /// The keys of a span as stretches of groups, in key order, for work on whole columns.
    pub fn segments(&self, span: &Span) -> Result<Vec<Segment<'_>>> {
        if let Some(whole) = self.whole_group(span)? {
            return Ok(vec![whole]);
        }
        let (mut walk, mut segments) = (self.walk(span)?, Vec::<Segment>::new());
        while let Some((_, source, Entry { group, index })) = walk.get() {
            match segments.last_mut() {
                Some(last) if std::ptr::eq(last.group, group) && last.keys.end == index => {
                    last.keys.end += 1;
                }
                _ => segments.push(Segment { group, keys: index..index + 1, source }),
            }
            walk.advance()?;
        }
        Ok(segments)
    }

    /// In a table of one file, a span is usually just one of its groups.
    fn whole_group(&self, span: &Span) -> Result<Option<Segment<'_>>> {
        let mut files = self.files();
        let (Some(file), None) = (files.next(), files.next()) else { return Ok(None) };
        let after = |group: usize| file.last_key(group).successor();
        let index = file.group_for(span.first.key());
        let is_whole = index < file.group_count()
            && span.first == index.checked_sub(1).map(after).unwrap_or_default()
            && span.end == (index + 1 < file.group_count()).then(|| after(index));
        let source = self.sources().iter().position(|source| !source.files.is_empty());
        let (true, Some(source)) = (is_whole, source) else { return Ok(None) };
        let group = file.group(index)?;
        Ok(Some(Segment { group, keys: 0..group.key_count() as u32, source }))
    }
}
