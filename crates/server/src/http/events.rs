//! `POST /v1/events`: JSON Lines, of any length, taken as they come.

use std::borrow::Cow;

use hyper::StatusCode;
use numdip_events::{Error, Event};
use numdip_records::time::now_ms;
use numdip_routing::Scratch;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::json;

use super::text::text_of;
use super::{Answer, Failure, JSON, Request, body, whole};
use crate::{LARGE_BYTES, Server};

/// How many of the bad lines are described.
const MAX_ERRORS: usize = 1000;

/// A stream of events, and what has come of it so far.
#[derive(Default)]
struct Intake {
    /// The start of a line whose end has not come. Of one that is too long, only enough to know that.
    partial: Vec<u8>,
    lines: u64,
    accepted: u64,
    duplicates: u64,
    rejected: u64,
    errors: Vec<serde_json::Value>,
}

pub(super) async fn take(server: &Server, request: Request) -> Answer {
    let (mut body, mut intake) = (request.into_body(), Intake::default());
    while let Some(bytes) = body::next(&mut body).await.map_err(Failure::bad)? {
        intake.take(server, &bytes)?;
        server.calls.flush()?;
        tokio::task::yield_now().await;
    }
    intake.take(server, b"\n")?;
    server.calls.durable().await?;
    let Intake { accepted, duplicates, rejected, errors, .. } = intake;
    let mut response = whole(
        JSON,
        format!(
            "{}\n",
            json!({ "accepted": accepted, "duplicates": duplicates, "rejected": rejected, "errors": errors })
        ),
    );
    if rejected > 0 && accepted + duplicates == 0 {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    Ok(response)
}

impl Intake {
    fn take(&mut self, server: &Server, bytes: &[u8]) -> Result<(), Failure> {
        let (snapshot, now, mut start) = (server.snapshot.load_full(), now_ms(), 0);
        let (plan, mut scratch, mut first) =
            (&snapshot.plan, Scratch::default(), std::mem::take(&mut self.partial));
        let mut ends = memchr::memchr_iter(b'\n', bytes).peekable();
        first.extend(
            bytes[..ends.peek().copied().unwrap_or(bytes.len())]
                .iter()
                .take((LARGE_BYTES + 1).saturating_sub(first.len())),
        );
        let mut fields = Vec::new();
        for end in ends {
            let line = if start == 0 {
                first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&first)
            } else {
                &bytes[start..end]
            };
            (start, self.lines) = (end + 1, self.lines + 1);
            if line.trim_ascii().is_empty() {
                continue;
            }
            let event = parse(line, &mut fields).and_then(|()| {
                let mut event = Event::default();
                fields
                    .iter()
                    .try_for_each(|[name, value]| {
                        event.set(name, value, plan.reader(), plan.times())
                    })
                    .map(|()| event)
            });
            match server.event(&snapshot, now, event, &mut scratch) {
                Ok(true) => self.accepted += 1,
                Ok(false) => self.duplicates += 1,
                Err(Error::Refused(why)) => {
                    self.rejected += 1;
                    let has_room = self.errors.len() < MAX_ERRORS;
                    self.errors
                        .extend(has_room.then(|| json!({ "line": self.lines, "error": why })));
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.partial = if start == 0 { first } else { bytes[start..].into() };
        Ok(())
    }
}

/// Each field's name and value. A number is its text, and null is nothing.
type Fields<'a> = Vec<[Cow<'a, str>; 2]>;

fn parse<'a>(line: &'a [u8], fields: &mut Fields<'a>) -> Result<(), Error> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::Refused(format!("expected one JSON object on each line: {why}"))
    };
    fields.clear();
    let text = str::from_utf8(line).map_err(|why| refuse(&why))?;
    if text.len() > LARGE_BYTES {
        return Err(refuse(&"the line is longer than the limit of 64 KiB"));
    }
    let mut json = serde_json::Deserializer::from_str(text);
    json.deserialize_map(Object(fields))
        .and_then(|()| json.end())
        .map_err(|why| refuse(&why.to_string().replace("line 1 ", "")))
}

struct Object<'f, 'a>(&'f mut Fields<'a>);

impl<'a> Visitor<'a> for Object<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an event")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some((name, value)) = members.next_entry()? {
            self.0.push([text_of(name)?, text_of(value)?]);
        }
        Ok(())
    }
}
