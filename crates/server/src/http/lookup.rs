//! `/v1/lookup`.

use std::borrow::Cow;

use hyper::StatusCode;
use hyper::header::HeaderMap;
use numdip_batch::answers::{Answers, Asking, Tally};
use numdip_records::time::{TimeReader, now_ms};
use numdip_store::Lookup;
use numdip_wire::resp::MAX_KEYS;
use serde::Deserialize;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;

use super::query::Query;
use super::text::text_of;
use super::{Answer, Failure, JSON, Request, body, tagged, whole};
use crate::snapshot::Snapshot;
use crate::{LARGE_BYTES, MAX_REPLY_BYTES, Protocol, Server};

const BATCH: usize = 256;

fn prepare<'a>(
    snapshot: &'a Snapshot,
    tables: &str,
    query: &str,
) -> Result<(Cow<'a, Lookup>, Asking), Failure> {
    let lookup = snapshot.lookup(tables).map_err(Failure::unavailable)?;
    if query.is_empty() {
        return Ok((lookup, Asking::default()));
    }
    let mut query = Query::new(query);
    let at = query.read("at", |time| TimeReader::default().argument(time, now_ms()))?;
    at.map(|_| lookup.require_dates()).transpose()?;
    let lookup = lookup.into_owned().reading(&query.numbers()?);
    query.finish().map(|()| (Cow::Owned(lookup), Asking { at, all_sources: false }))
}

fn count(server: &Server, Tally { matched, missed, not_numbers }: Tally) {
    server.metrics.count_lookups(
        Protocol::Http,
        matched as usize,
        (matched + missed + not_numbers) as usize,
    );
}

pub(super) fn one(
    server: &Server,
    snapshot: &Snapshot,
    tables: &str,
    key: &str,
    query: &str,
    asked: &HeaderMap,
) -> Answer {
    let (lookup, asking) = prepare(snapshot, tables, query)?;
    let (mut answers, mut json) = (Answers::objects(&lookup, asking), Vec::with_capacity(512));
    answers.answer(&[key.as_bytes()], &mut json)?;
    count(server, answers.tally);
    if answers.tally.matched > 0 {
        return Ok(tagged(json, asked));
    }
    let mut response = whole(JSON, json);
    *response.status_mut() =
        if answers.tally.missed > 0 { StatusCode::NOT_FOUND } else { StatusCode::BAD_REQUEST };
    Ok(response)
}

pub(super) async fn many(
    server: &Server,
    snapshot: &Snapshot,
    tables: &str,
    query: &str,
    request: Request,
) -> Answer {
    let (lookup, asking) = prepare(snapshot, tables, query)?;
    let (Keys(keys), mut large) = body::json(server, request.into_body()).await?;
    let keys = keys.ok_or_else(|| {
        Failure::too_large(format!("the request has more keys than the limit of {MAX_KEYS}"))
    })?;
    let (mut answers, mut json) = (Answers::objects(&lookup, asking), vec![b'[']);
    for (number, keys) in keys.chunks(BATCH).enumerate() {
        if number > 0 {
            tokio::task::yield_now().await;
        }
        answers.answer(&Vec::from_iter(keys.iter().map(String::as_bytes)), &mut json)?;
        if json.len() > MAX_REPLY_BYTES {
            return Err(Failure::too_large(
                "the reply is longer than the limit of 64 MiB; ask for fewer keys",
            ));
        } else if json.len() > 4 * LARGE_BYTES && large.is_none() {
            large = server.large.clone().acquire_owned().await.ok();
        }
    }
    count(server, answers.tally);
    super::join_lines(&mut json);
    json.extend(b"]\n");
    Ok(whole(JSON, bytes::Bytes::from_owner(Held { json, _large: large })))
}

/// A reply that counts as large until it has been sent.
struct Held {
    json: Vec<u8>,
    _large: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

/// An array of keys, or `None` if there are too many.
struct Keys(Option<Vec<String>>);

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_seq(Self(Some(Vec::new())))
    }
}

impl<'de> Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an array of keys")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.0.take_if(|keys| keys.len() == MAX_KEYS);
            let Some(keys) = &mut self.0 else { continue };
            if !matches!(item.get().as_bytes(), [b'"' | b'0'..=b'9', ..]) {
                return Err(A::Error::custom("a key is a string or a number"));
            }
            keys.push(text_of(item)?.into());
        }
        Ok(self)
    }
}
