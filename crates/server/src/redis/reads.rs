//! The commands that look keys up.
//!
//! `GET` and `MGET` wait until the pipeline has no more of them, and are then looked up together.

use std::borrow::Cow;

use numdip_number::Number;
use numdip_store::{At, Cells, Hits, Lookup};
use numdip_wire::resp::Replies;

use super::greeting::WRONG_COUNT;
use crate::metrics::Outcome;
use crate::snapshot::Snapshot;
use crate::{MAX_REPLY_BYTES, Protocol, Server};

const BATCH: usize = 512;

pub(super) struct Reads<'a> {
    server: &'a Server,
    snapshot: &'a Snapshot,
    /// Each `TABLE:` that keys have begun with, and its look-up.
    lookups: Vec<(&'a [u8], Cow<'a, Lookup>)>,
    /// The keys that wait, and the place in `lookups` of each one's table.
    queries: Vec<&'a [u8]>,
    tables: Vec<usize>,
    /// For each `MGET` that waits, the place of its first key, and how many it has.
    arrays: Vec<(usize, usize)>,
}

type Answered = Result<(), String>;

impl<'a> Reads<'a> {
    pub(super) fn new(server: &'a Server, snapshot: &'a Snapshot) -> Self {
        Self {
            server,
            snapshot,
            lookups: Vec::new(),
            queries: Vec::new(),
            tables: Vec::new(),
            arrays: Vec::new(),
        }
    }

    /// Takes a request to answer later, if it is one that can wait.
    #[inline(always)]
    pub(super) fn defer(&mut self, name: &[u8], keys: &[&'a [u8]], replies: &mut Replies) -> bool {
        let start = self.queries.len();
        match (name, keys) {
            (b"GET", [_]) | (b"MGET", [_, ..]) => {}
            _ => return false,
        }
        match self.add(keys) {
            Ok(()) if name == b"MGET" => self.arrays.push((start, keys.len())),
            Ok(()) => {}
            Err(why) => {
                self.queries.truncate(start);
                self.tables.truncate(start);
                self.flush(replies);
                self.fail(&why, replies);
            }
        }
        if self.queries.len() >= BATCH {
            self.flush(replies);
        }
        true
    }

    #[inline(always)]
    fn add(&mut self, keys: &[&'a [u8]]) -> Answered {
        self.queries.reserve(keys.len());
        self.tables.reserve(keys.len());
        for &key in keys {
            let known = self.lookups.iter().position(|(start, _)| key.starts_with(start));
            let table = known.map_or_else(|| self.open(key), Ok)?;
            self.queries.push(&key[self.lookups[table].0.len()..]);
            self.tables.push(table);
        }
        Ok(())
    }

    fn open(&mut self, key: &'a [u8]) -> Result<usize, String> {
        const MAX_LOOKUPS: usize = 256;
        let colon = memchr::memchr(b':', key).ok_or("a key is TABLE:NUMBER")?;
        if self.lookups.len() == MAX_LOOKUPS {
            return Err(format!("a pipeline names more tables than the limit of {MAX_LOOKUPS}"));
        }
        let lookup = self
            .snapshot
            .lookup(&String::from_utf8_lossy(&key[..colon]))
            .map_err(|why| why.to_string())?;
        self.lookups.push((&key[..=colon], lookup));
        Ok(self.lookups.len() - 1)
    }

    fn fail(&self, why: &str, replies: &mut Replies) {
        self.server.metrics.count(Protocol::Redis, Outcome::Error, 1);
        replies.error(&format!("ERR {why}"));
    }

    /// Looks up the keys that wait, and offers `visit` each batch with the place of its first.
    fn each_batch(
        &self,
        mut visit: impl FnMut(usize, usize, &Lookup, numdip_store::Result<&Hits>),
    ) {
        let (mut hits, mut numbers, mut start) = (Hits::default(), Vec::<Option<Number>>::new(), 0);
        // A key in a shard that is not here must fail alone.
        let most = |table: usize| if self.lookups[table].1.is_partial() { 1 } else { BATCH };
        for tables in self.tables.chunk_by(usize::eq).flat_map(|it| it.chunks(most(it[0]))) {
            let (lookup, queries) =
                (&*self.lookups[tables[0]].1, &self.queries[start..start + tables.len()]);
            let found = if lookup.has_text_keys() {
                lookup.find_texts(queries, At::Now, &mut hits)
            } else {
                numbers.clear();
                numbers.extend(queries.iter().map(|query| lookup.reader().read(query).ok()));
                lookup.find_numbers(&numbers, At::Now, &mut hits)
            };
            if found.is_ok() {
                self.server.metrics.count_lookups(
                    Protocol::Redis,
                    hits.found().len(),
                    queries.len(),
                );
            }
            visit(start, queries.len(), lookup, found.map(|()| &hits));
            start += queries.len();
        }
    }

    /// Answers the requests that wait, each key with its first column. A hit is never null.
    pub(super) fn flush(&mut self, replies: &mut Replies) {
        if self.queries.is_empty() {
            return;
        }
        let (mut cells, mut arrays) = (Cells::default(), self.arrays.iter().peekable());
        self.each_batch(|start, count, lookup, hits| {
            let column = lookup.columns().first();
            let hits = hits.and_then(|hits| {
                column.map_or(Ok(()), |column| hits.read(column, &mut cells)).map(|()| hits)
            });
            for index in 0..count {
                arrays
                    .next_if(|(first, _)| *first == start + index)
                    .inspect(|(_, keys)| replies.array(*keys));
                match &hits {
                    Ok(_) if replies.out.len() > MAX_REPLY_BYTES => self.fail(TOO_LONG, replies),
                    Ok(hits) => replies.bulk(hits.has(index).then(|| {
                        column.and_then(|_| cells.get(index)).map_or(&[][..], |cell| cell.text)
                    })),
                    Err(error) => self.fail(&error.to_string(), replies),
                }
            }
        });
        self.arrays.clear();
        self.queries.clear();
        self.tables.clear();
    }

    /// Answers `EXISTS`, or a command on one row. Nothing may be waiting.
    pub(super) fn answer_now(
        &mut self,
        name: &[u8],
        arguments: &[&'a [u8]],
        replies: &mut Replies,
    ) {
        let (start, keys) =
            (replies.out.len(), if name == b"EXISTS" { arguments.len() } else { 1 });
        let fits = matches!(
            (name, arguments),
            (b"EXISTS", [_, ..]) | (b"HGET", [_, _]) | (b"HMGET", [_, _, ..]) | (b"HGETALL", [_])
        );
        if !fits {
            return replies.error(WRONG_COUNT);
        }
        let (mut answered, mut found) = (self.add(&arguments[..keys]), 0);
        self.each_batch(|_, _, lookup, hits| match hits.map_err(|error| error.to_string()) {
            Ok(hits) if name == b"EXISTS" => found += hits.found().len(),
            Ok(hits) => answered = row(name, &arguments[1..], lookup, hits, replies),
            Err(why) => answered = Err(why),
        });
        self.queries.clear();
        self.tables.clear();
        match answered {
            Ok(()) if name == b"EXISTS" => replies.integer(found),
            Ok(()) => {}
            Err(why) => {
                replies.out.truncate(start);
                self.fail(&why, replies);
            }
        }
    }
}

const TOO_LONG: &str = "the reply is longer than the limit of 64 MiB";

fn row(
    name: &[u8],
    fields: &[&[u8]],
    lookup: &Lookup,
    hits: &Hits,
    replies: &mut Replies,
) -> Answered {
    let mut scratch = Vec::new();
    let mut value = |column| {
        let cell = hits.get(0).map_or(Ok(None), |hit| lookup.cell(hit, column, &mut scratch));
        cell.map(|cell| cell.map(|cell| cell.text.to_vec())).map_err(|error| error.to_string())
    };
    if name == b"HGETALL" {
        let values = lookup.columns().iter().map(value).collect::<Result<Vec<_>, _>>()?;
        replies.map(values.iter().flatten().count());
        for (name, value) in
            lookup.column_names().iter().zip(&values).filter(|(_, value)| value.is_some())
        {
            replies.text(name);
            replies.bulk(value.as_deref());
        }
        return Ok(());
    }
    (name == b"HMGET").then(|| replies.array(fields.len()));
    for field in fields {
        let column =
            numdip_store::find_name(&String::from_utf8_lossy(field), lookup.column_names());
        replies.bulk(
            column.map(|column| value(&lookup.columns()[column])).transpose()?.flatten().as_deref(),
        );
        if replies.out.len() > MAX_REPLY_BYTES {
            return Err(TOO_LONG.into());
        }
    }
    Ok(())
}
