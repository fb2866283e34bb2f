//! `PUT` and `PATCH /v1/tables/{table}`: a delivery, whose parameters are `load`'s options.

use std::sync::Arc;

use hyper::{Method, StatusCode};
use numdip_load::{Delivery, Feed, Mode, Settings, Summary};
use numdip_records::time::duration_ms;
use numdip_records::{Input, built_in_layouts, parse_delimiter, parse_rename};

use super::query::Query;
use super::{Answer, Failure, JSON, Request, body, whole};
use crate::Server;

pub(super) async fn deliver(
    server: &Arc<Server>,
    table: &str,
    query: &str,
    request: Request,
) -> Answer {
    if server.follows {
        let why = "this server follows a publication; deliver to the store that is published";
        return Err(Failure::new(StatusCode::CONFLICT, why));
    }
    let mut query = Query::new(query);
    let (is_partial, deletes, delete_when) =
        (request.method() == Method::PATCH, query.flag("delete")?, query.all("delete_when"));
    let mode = match (is_partial, deletes, delete_when.is_empty()) {
        (false, false, true) => Mode::Complete,
        (true, false, _) => Mode::Merge,
        (true, true, true) => Mode::Delete,
        _ => return Err(Failure::bad("only PATCH deletes, with either delete or delete_when")),
    };
    let delivery = Delivery {
        settings: settings(&mut query)?,
        forget: query.flag("forget")?,
        source: query.get("source")?,
        prefer: query.list("prefer"),
        mode,
        allow_shrink: query.flag("allow_shrink")?,
        dry_run: query.flag("dry_run")?,
        history_ms: query.read("history", duration_ms)?,
        history_versions: query.get("history_versions")?,
        memory: server.jobs.memory,
        ..Delivery::default()
    };
    query.finish()?;
    let (worker, table, input) = (
        Arc::clone(server),
        table.to_owned(),
        Input::from_reader("delivery", body::Reader::new(request.into_body())),
    );
    let loading = server
        .jobs
        .start(&server.jobs.writers, move || load(&worker, &table, delivery, delete_when, input))
        .await?;
    let summary = loading.await.map_err(std::io::Error::other)??;
    Ok(whole(JSON, format!("{}\n", serde_json::json!(summary))))
}

fn load(
    server: &Server,
    table: &str,
    delivery: Delivery,
    terms: Vec<String>,
    input: Input,
) -> Result<Summary, Failure> {
    let (Settings { feed, numbers, .. }, snapshot) =
        (delivery.resolve(&server.store, table)?.1, server.snapshot.load_full());
    let times = feed.input.times();
    let query = numdip_filter::Query { terms, always: Vec::new() };
    let filter = snapshot.filter(&query, &numbers, times, false).map_err(Failure::bad)?;
    let delete_when = Some(&filter).filter(|filter| !filter.terms().is_empty());
    let summary = Delivery { delete_when, ..delivery }.load(&server.store, table, &[input])?;
    // Whoever delivered can then read what they wrote.
    server.refresh(None);
    Ok(summary)
}

fn settings(query: &mut Query) -> Result<Settings, Failure> {
    // A request may not name a file on the server.
    let layout = |name: &str| {
        built_in_layouts()
            .find(|&it| it == name)
            .map(str::to_owned)
            .ok_or("expected a built-in layout")
    };
    let renames = query.all("map").iter().map(|pair| parse_rename(pair)).collect::<Result<_, _>>();
    let input = numdip_records::Options {
        map: renames.map_err(|why| Failure::bad(format!("map: {why}")))?,
        input_format: query.get("input_format")?,
        layout: query.read("layout", layout)?,
        delimiter: query.read("delimiter", parse_delimiter)?,
        encoding: query.get("encoding")?,
        sheet: query.get("sheet")?,
        record: query.get("record")?,
        glob: Vec::new(),
        header: query.get("header")?,
        columns: query.list("columns"),
        zone: query.get("zone")?,
        date_order: query.get("date_order")?,
    };
    let feed = Feed {
        input,
        key: query.get("key")?,
        key_end: query.get("key_end")?,
        matching: query.word("match")?,
        codes: query.word("codes")?,
        allow_overlap: query.flag("allow_overlap")?,
        keep: query.list("keep"),
        ignore: query.list("ignore"),
        require: query.list("require"),
        on_conflict: query.word("on_conflict")?,
        latest_by: query.get("latest_by")?,
        latest_orders: Vec::new(),
        effective: query.get("effective")?,
        unordered: query.list("unordered"),
        fold_case: query.list("fold_case"),
        max_rejects: query.get("max_rejects")?,
        place: query.list("place"),
    };
    Ok(Settings { feed, numbers: query.numbers()?, every_ms: query.read("every", duration_ms)? })
}
