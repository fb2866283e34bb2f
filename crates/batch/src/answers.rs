//! Answers to queries, as `get` prints them and the server sends them.

use std::io::Write;

use numdip_number::{NoNumber, Number};
use numdip_records::time::{now_ms, push_rfc3339};
use numdip_records::write::{Encoder, Format, RowWriter, push_json_string};
use numdip_store::{At, Hit, Hits, Key, Lookup, Match, Result, Source, Table};
use numdip_table::Row;

use crate::line::{Line, distinct_names, push_record};

/// How a [`Lookup`] is asked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Asking {
    /// The time as of which to answer, if not now.
    pub at: Option<i64>,
    /// Give each source's rows, and not only the preferred one's.
    pub all_sources: bool,
}

/// How some queries fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tally {
    /// Queries with a hit.
    pub matched: u64,
    /// Keys with none.
    pub missed: u64,
    /// Queries that are no number.
    pub not_numbers: u64,
}

/// Encodes answers. Reuse it, so that answering does not allocate.
pub struct Answers<'a> {
    lookup: &'a Lookup,
    asking: Asking,
    form: Form,
    /// The sources that are asked in turn, or `None` for all at once.
    sources: Vec<Option<&'a str>>,
    hits: Vec<Hits<'a>>,
    readings: Vec<std::result::Result<Number, NoNumber>>,
    numbers: Vec<Option<Number>>,
    line: Line,
    scratch: Vec<u8>,
    /// The last two times that were written, with their text. Most rows share them.
    times: [(i64, Vec<u8>); 2],
    /// How the queries so far have fared.
    pub tally: Tally,
}

/// What an answer is written as.
enum Form {
    /// A row of these columns for each of its rows.
    Rows(Encoder),
    /// A line of JSON for each of its rows, with the record inside it.
    Lines,
    /// One such line, which has `records` too if there are several.
    Object,
}

/// One row that answers a query.
struct Found<'a> {
    /// Its table's place in the look-up.
    table: usize,
    source: &'a Source,
    row: Row<'a>,
    matched: Option<Key<'a>>,
    /// The hit, if this row is to speak for all of its rows.
    whole: Option<Hit<'a>>,
}

/// A query's key, and the kind of key that it is.
type Read<'a> = std::result::Result<(Key<'a>, Match), NoNumber>;

impl<'a> Answers<'a> {
    /// The columns of answers as rows.
    pub fn columns(lookup: &Lookup, asking: Asking) -> Vec<String> {
        distinct_names(
            &["query", "key", "source"][..2 + usize::from(asking.all_sources)],
            lookup.column_names(),
        )
    }

    /// Answers for rows in this format. In JSON Lines each is an object with the record inside it.
    pub fn new(lookup: &'a Lookup, asking: Asking, format: Format) -> Self {
        let rows = || Form::Rows(Encoder::new(format, &Self::columns(lookup, asking)));
        Self::in_form(lookup, asking, if format == Format::Jsonl { Form::Lines } else { rows() })
    }

    /// Answers of which each is one line of JSON, however many rows its key has.
    pub fn objects(lookup: &'a Lookup, asking: Asking) -> Self {
        Self::in_form(lookup, asking, Form::Object)
    }

    fn in_form(lookup: &'a Lookup, asking: Asking, form: Form) -> Self {
        let mut sources = Vec::new();
        for source in lookup.tables().iter().flat_map(Table::sources) {
            let name = asking.all_sources.then(|| source.name());
            sources.extend((!sources.contains(&name)).then_some(name));
        }
        Self {
            lookup,
            asking,
            form,
            hits: sources.iter().map(|_| Hits::default()).collect(),
            sources,
            readings: Vec::new(),
            numbers: Vec::new(),
            line: Line::default(),
            scratch: Vec::new(),
            times: Default::default(),
            tally: Tally::default(),
        }
    }

    /// Appends a row for each miss, and for each row of each hit.
    pub fn answer(&mut self, queries: &[&[u8]], out: &mut Vec<u8>) -> Result<()> {
        let (lookup, at) = (self.lookup, self.asking.at.map_or(At::Now, At::Time));
        let has_text_keys = lookup.has_text_keys();
        self.readings.clear();
        self.readings.extend(
            queries.iter().filter(|_| !has_text_keys).map(|query| lookup.reader().read(query)),
        );
        self.numbers.clear();
        self.numbers.extend(self.readings.iter().map(|reading| reading.ok()));
        for (&source, hits) in self.sources.iter().zip(&mut self.hits) {
            match has_text_keys {
                true => lookup.find_texts_in(source, queries, at, hits)?,
                false => lookup.find_numbers_in(source, &self.numbers, at, hits)?,
            }
        }
        for (index, &query) in queries.iter().enumerate() {
            let key = match self.readings.get(index) {
                Some(reading) => reading.map(|number| (Key::number(number.digits()), Match::Exact)),
                None => Ok((Key::text(query.trim_ascii()), Match::Text)),
            };
            let mut is_found = false;
            for source in 0..self.hits.len() {
                let Some(hit) = self.hits[source].get(index) else { continue };
                let (table, source, matched) = (hit.table(), lookup.source_of(hit), hit.matched());
                let whole = Some(hit)
                    .filter(|hit| matches!(self.form, Form::Object) && hit.rows().len() > 1);
                for row in hit.rows().take(if whole.is_some() { 1 } else { usize::MAX }) {
                    self.row(
                        query,
                        key,
                        Some(Found {
                            table,
                            source,
                            row,
                            matched: matched.as_ref().map(|it| it.key()),
                            whole,
                        }),
                        out,
                    )?;
                }
                is_found = true;
            }
            self.conclude(query, key, is_found, out)?;
        }
        Ok(())
    }

    /// Writes the rows of every key that begins with `query`, or else a miss.
    pub fn list_under<W: Write + Send>(
        &mut self,
        query: &[u8],
        rows: &mut RowWriter<W>,
    ) -> Result<()> {
        let (tables, now) = (self.lookup.tables(), self.asking.at.unwrap_or_else(now_ms));
        tables.iter().try_for_each(Table::require_whole)?;
        let start = match self.lookup.has_text_keys() {
            true => Ok((Key::text(query.trim_ascii()), Match::Text)),
            false => self
                .lookup
                .reader()
                .read_start(query)
                .map(|prefix| (Key::prefix(prefix.digits()), Match::Prefix)),
        };
        let (mut out, mut is_found) = (Vec::new(), false);
        for (place, table) in tables.iter().enumerate() {
            let earlier = tables[..place]
                .iter()
                .filter(|it| it.matching() == table.matching())
                .flat_map(Table::sources);
            for span in start.iter().flat_map(|(prefix, _)| table.spans_under(*prefix)) {
                let mut walk = table.walk(&span)?;
                while let Some(key) = walk.key() {
                    let mut is_hidden = earlier.clone().try_fold(false, |is, source| {
                        source.find(key).map(|it| is || it.is_some())
                    })?;
                    for (source, entry) in walk.entries() {
                        let run = if is_hidden { 0..0 } else { table.rows_in_force(entry, now) };
                        is_found |= !run.is_empty();
                        is_hidden |= !run.is_empty() && !self.asking.all_sources;
                        for row in run.map(|index| Row { group: entry.group, index }) {
                            let found = Found {
                                table: place,
                                source: &table.sources()[source],
                                row,
                                matched: None,
                                whole: None,
                            };
                            self.row(query, Ok((key, table.matching())), Some(found), &mut out)?;
                        }
                    }
                    rows.write_encoded(&out)?;
                    out.clear();
                    walk.advance()?;
                }
            }
        }
        self.conclude(query, start, is_found, &mut out)?;
        Ok(rows.write_encoded(&out)?)
    }

    /// Counts a query, and gives it a row if it has none.
    fn conclude(
        &mut self,
        query: &[u8],
        key: Read,
        is_found: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        *match key {
            _ if is_found => &mut self.tally.matched,
            Ok(_) => &mut self.tally.missed,
            Err(_) => &mut self.tally.not_numbers,
        } += 1;
        if is_found { Ok(()) } else { self.row(query, key, None, out) }
    }

    #[inline]
    fn row(
        &mut self,
        query: &[u8],
        key: Read,
        found: Option<Found>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let query = String::from_utf8_lossy(query);
        let Form::Rows(encoder) = &self.form else { return self.object(&query, key, found, out) };
        self.line.push_text(|out| out.extend_from_slice(query.as_bytes()));
        self.line.push_with(|out| {
            key.ok().map(|(key, matching)| key.write(matching, out)).map(|()| false)
        });
        if let Some(found) = found {
            if self.asking.all_sources {
                self.line.push_text(|out| out.extend_from_slice(found.source.name().as_bytes()));
            }
            for column in self.lookup.columns() {
                self.line.push_stored(found.row, column.id_in_table(found.table))?;
            }
        }
        Ok(self.line.end(encoder, out)?)
    }

    fn object(
        &mut self,
        query: &str,
        key: Read,
        found: Option<Found>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let text = |out: &mut Vec<u8>, before: &str, text: &str| {
            out.extend_from_slice(before.as_bytes());
            push_json_string(out, text);
        };
        let mut key_text = |out: &mut Vec<u8>, before: &str, key: Key<'_>, matching| {
            self.scratch.clear();
            key.write(matching, &mut self.scratch);
            text(out, before, &String::from_utf8_lossy(&self.scratch));
        };
        text(out, r#"{"query":"#, query);
        match key {
            Ok((key, matching)) => key_text(out, r#","key":"#, key, matching),
            Err(_) => out.extend_from_slice(br#","key":null"#),
        }
        if let Some(Found { table, source, row, matched, whole }) = found {
            let table = &self.lookup.tables()[table];
            text(out, r#","table":"#, table.name());
            if self.asking.all_sources || table.sources().len() > 1 {
                text(out, r#","source":"#, source.name());
            }
            matched.inspect(|&matched| key_text(out, r#","matched":"#, matched, table.matching()));
            out.extend_from_slice(br#","record":"#);
            push_record(out, table, row, &mut self.scratch)?;
            for (place, row) in whole.into_iter().flat_map(Hit::rows).enumerate() {
                out.extend_from_slice(if place == 0 { br#","records":["# } else { b"," });
                push_record(out, table, row, &mut self.scratch)?;
            }
            out.extend(whole.map(|_| b']'));
            let times = [
                (r#","changed_at":""#, row.changed_at()),
                (r#","checked_at":""#, source.checked_at(row.changed_at())),
            ];
            for ((before, time), (known, text)) in times.into_iter().zip(&mut self.times) {
                if std::mem::replace(known, time) != time || text.is_empty() {
                    text.clear();
                    push_rfc3339(text, time);
                }
                [before.as_bytes(), text, b"\""]
                    .iter()
                    .for_each(|part| out.extend_from_slice(part));
            }
        } else {
            out.extend_from_slice(br#","table":null,"record":null"#);
            key.err().inspect(|why| text(out, r#","error":"#, &format!("{query:.80?} {why}")));
        }
        out.extend_from_slice(b"}\n");
        Ok(())
    }
}
