//! What can be read of a whole table: its status, its changes and scans of it.

use std::io::Write;
use std::sync::Arc;

use hyper::header::{HeaderMap, HeaderValue};
use numdip_batch::export::{CHANGE_COLUMNS, write_change};
use numdip_batch::scan::{Destination, Scan, Spec};
use numdip_batch::status::TableStatus;
use numdip_records::time::{DateOrder, TimeReader, Zone, now_ms};
use numdip_records::write::{Format, RowWriter};
use numdip_store::Table;
use serde::Deserialize;
use serde_json::json;

use super::query::Query;
use super::{Answer, Failure, Request, Response, body, tagged};
use crate::snapshot::Snapshot;
use crate::{MAX_TERMS, Server};

pub(super) fn status(snapshot: &Snapshot, table: Option<&str>, asked: &HeaderMap) -> Answer {
    let status = |table| json!(TableStatus::of(table, now_ms()));
    let or_fault = |name: &String| {
        snapshot
            .table(name)
            .map_or_else(|why| json!({ "table": name, "error": why.to_string() }), status)
    };
    let json = match table {
        Some(name) => status(snapshot.table(name)?),
        None => json!({ "tables": Vec::from_iter(snapshot.tables.keys().map(or_fault)) }),
    };
    Ok(tagged(format!("{json}\n").into(), asked))
}

/// Says which version a reply holds, which is the `since` of the next request for changes unless a
/// `limit` cut these short.
fn versioned(mut response: Response, version: u64) -> Response {
    response.headers_mut().insert("numdip-version", HeaderValue::from(version));
    response
}

#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error("the limit was reached")]
    AtLimit,
    #[error(transparent)]
    Failed(#[from] numdip_store::Error),
}

pub(super) async fn changes(
    server: &Server,
    snapshot: &Snapshot,
    table: &str,
    query: &str,
) -> Answer {
    let (table, mut query) = (snapshot.table(table)?.clone(), Query::new(query));
    let since = query
        .get("since")?
        .ok_or_else(|| Failure::bad("say which version you have, with since; 0 for none"))?;
    let mut left: u64 = query.get("limit")?.unwrap_or(u64::MAX);
    query.finish()?;
    let version = table.version();
    let changes = move |out| {
        let mut rows = RowWriter::new(Format::Jsonl, &CHANGE_COLUMNS, out)?;
        let listed = table.changes(since, |change| {
            left = left.checked_sub(1).ok_or(Stop::AtLimit)?;
            write_change(&table, change, &mut rows).map_err(Stop::Failed)
        });
        match listed {
            Err(Stop::Failed(error)) => Err(error.into()),
            Ok(()) | Err(Stop::AtLimit) => Ok(rows.finish().map(drop)?),
        }
    };
    Ok(versioned(body::rows(server, Format::Jsonl, changes).await?, version))
}

/// Each field is the `scan` option of the same name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Search {
    r#where: Vec<String>,
    always: Vec<String>,
    ignore_case: bool,
    select: Vec<String>,
    limit: Option<usize>,
    count: bool,
    with_source: bool,
    group_by: Vec<String>,
    agg: Vec<String>,
    sort: Vec<String>,
    region: Option<numdip_number::Region>,
    zone: Zone,
    date_order: Option<DateOrder>,
    format: Option<String>,
}

pub(super) async fn scan(
    server: &Server,
    snapshot: &Arc<Snapshot>,
    table: &str,
    request: Request,
) -> Answer {
    let (table, snapshot, memory) =
        (snapshot.table(table)?.clone(), Arc::clone(snapshot), server.jobs.memory);
    let (search, large): (Search, _) = body::json(server, request.into_body()).await?;
    let Search { r#where, always, select, group_by, agg, sort, .. } = &search;
    if r#where.len() + always.len() > MAX_TERMS
        || [select, group_by, agg, sort].iter().any(|list| list.len() > MAX_TERMS)
    {
        return Err(Failure::too_large(format!(
            "a list has more items than the limit of {MAX_TERMS}"
        )));
    }
    let version = table.version();
    let format =
        search.format.as_deref().filter(|_| !search.count).map_or(Ok(Format::Jsonl), str::parse);
    let format = format.map_err(|why| Failure::bad(format!("format: {why}")))?;
    let searched = body::rows(server, format, move |out| {
        search.run(&snapshot, &table, memory, format, out).inspect(|()| drop(large))
    });
    Ok(versioned(searched.await?, version))
}

impl Search {
    fn run(
        self,
        snapshot: &Snapshot,
        table: &Table,
        memory: usize,
        format: Format,
        out: body::Writer,
    ) -> Result<(), Failure> {
        let numbers = numdip_number::Options {
            region: self.region.or(table.number_options().region),
            ..Default::default()
        };
        let times = TimeReader::new(&self.zone, self.date_order);
        let query = numdip_filter::Query { terms: self.r#where, always: self.always };
        let filter = snapshot
            .filter(&query, &numbers, times.clone(), self.ignore_case)
            .map_err(Failure::bad)?;
        let spec = Spec {
            select: self.select,
            limit: self.limit,
            count_only: self.count,
            with_source: self.with_source,
            group_by: self.group_by,
            aggregates: self
                .agg
                .iter()
                .map(|it| it.parse().map_err(Failure::bad))
                .collect::<Result<_, _>>()?,
            sort: self.sort,
            memory,
        };
        let mut out = Some(out);
        let open = Box::new(|columns: &[String]| {
            RowWriter::new(format, columns, out.take().expect("it is opened once"))
        });
        let (summary, rows) =
            Scan::new(&filter, spec, times)?.table(table, Destination { format, open })?;
        rows.map(RowWriter::finish).transpose()?;
        Ok(out.map_or(Ok(()), |mut out| writeln!(out, "{}", json!({ "count": summary.rows })))?)
    }
}
