//! Routes, statistics, alerts, blocks and balances.

use std::sync::Arc;

use hyper::StatusCode;
use numdip_events::{Call, Journal};
use numdip_rating::Money;
use numdip_records::time::now_ms;
use numdip_routing::{Balance, Scratch};
use serde::Deserialize;
use serde_json::{Value, json};

use super::query::Query;
use super::text::Text;
use super::{Answer, Failure, JSON, Request, body, check_token, whole};
use crate::Server;
use crate::access::Right;
use crate::questions::Sent;
use crate::snapshot::Snapshot;

fn reply(json: Value) -> Answer {
    Ok(whole(JSON, format!("{json}\n")))
}

pub(super) async fn route(server: &Server, snapshot: &Snapshot, request: Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Asked {
        #[serde(default)]
        id: Text,
        #[serde(default)]
        account: Text,
        #[serde(default)]
        caller: Text,
        called: Text,
        #[serde(default)]
        dry_run: bool,
        #[serde(default)]
        explain: bool,
    }
    let may_write = check_token(&snapshot.settings.access, request.headers(), Right::Write);
    let (Asked { id, account, caller, called, dry_run, explain }, _) =
        body::json(server, request.into_body()).await?;
    may_write.or_else(|refusal| if dry_run { Ok(()) } else { Err(refusal) })?;
    let (request, mut out) = (
        numdip_routing::Request {
            id: &id.0,
            account: &account.0,
            caller: &caller.0,
            called: &called.0,
            dry_run,
        },
        Vec::with_capacity(1024),
    );
    if explain {
        if !dry_run {
            return Err(Failure::bad("only a dry run can be explained"));
        }
        let (plan, desk) = (&snapshot.plan, server.desk(snapshot)?);
        return reply(desk.explain(plan, now_ms(), &request)?);
    }
    let write = |call: &Call, out: &mut Vec<u8>| snapshot.plan.write_json(call, out);
    match server.ask_others(snapshot, &request) {
        Some(ticket) => server.tell(ticket.decided().await, |call, is_degraded| {
            write(call, &mut out);
            out.splice(
                out.len() - "}\n".len()..,
                format!(",\"degraded\":{is_degraded}}}\n").bytes(),
            );
        }),
        None => server.route(snapshot, &request, &mut Scratch::default(), true, &mut out, write),
    }?;
    Ok(whole(JSON, out))
}

/// Statistics or, if it `lists`, the calls themselves.
pub(super) async fn ask(server: &Arc<Server>, lists: bool, query: &str) -> Answer {
    let mut sent = if lists { Sent::of_calls() } else { Sent::default() };
    for (name, value) in Query::new(query).into_pairs() {
        sent.set(&name, &value)?
            .then_some(())
            .ok_or_else(|| Failure::bad(format!("this route has no parameter {name:.80?}")))?;
    }
    let wrap = |mut lines: Vec<u8>| {
        super::join_lines(&mut lines);
        [br#"{"rows":["#, &lines[..], b"]}\n"].concat()
    };
    Ok(whole(JSON, sent.answer(server, wrap).await?))
}

/// The alerts, or else the blocks.
pub(super) async fn list(server: &Server, snapshot: &Snapshot, of_blocks: bool) -> Answer {
    if !Journal::exists(server.store.path()) {
        return reply(json!({ "rows": [] }));
    }
    let counters = server.desk(snapshot)?.counters(now_ms());
    let snapshot = server.snapshot.load_full();
    let rows = move || match of_blocks {
        true => Vec::from_iter(
            counters.blocks(&snapshot.plan, now_ms()).iter().map(|block| block.to_json()),
        ),
        false => counters.alerts().map(|alert| alert.to_json()).collect(),
    };
    reply(json!({ "rows": server.jobs.answer(rows).await? }))
}

/// Shows or lifts a block. With no id, it lifts them all.
pub(super) async fn block(
    server: &Server,
    snapshot: &Snapshot,
    id: Option<&str>,
    lifts: bool,
) -> Answer {
    let (desk, now) = (server.desk(snapshot)?, now_ms());
    let one = |id: &str| desk.block(&snapshot.plan, now, id, lifts).map(|block| block.to_json());
    let json = match id {
        Some(id) => {
            one(id).ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "there is no such block"))?
        }
        None => {
            let blocks = desk.counters(now).blocks(&snapshot.plan, now);
            json!({ "rows": Vec::from_iter(blocks.iter().filter_map(|block| one(&block.id))) })
        }
    };
    server.calls.durable().await?;
    reply(json)
}

fn money_of(server: &Server, snapshot: &Snapshot, name: &str) -> Result<Value, Failure> {
    let is_prepaid =
        snapshot.settings.calls.is_prepaid(name).ok_or_else(|| {
            Failure::new(StatusCode::NOT_FOUND, "the account is not in the settings")
        })?;
    let Balance { balance, reserved } = server.desk(snapshot)?.balance(now_ms(), name);
    let [balance, reserved, available] =
        [balance.0, reserved.0, balance.0.saturating_sub(reserved.0)]
            .map(|it| Money(it).to_string());
    Ok(
        json!({ "account": name, "prepaid": is_prepaid, "balance": balance, "reserved": reserved, "available": available }),
    )
}

pub(super) fn account(server: &Server, snapshot: &Snapshot, name: &str) -> Answer {
    reply(money_of(server, snapshot, name)?)
}

pub(super) async fn credit(
    server: &Server,
    snapshot: &Snapshot,
    name: &str,
    request: Request,
) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct TopUp {
        id: Text,
        amount: Text,
    }
    let (TopUp { id: Text(id), amount: Text(amount) }, _) =
        body::json(server, request.into_body()).await?;
    let amount = Money::exactly(amount.as_bytes())
        .ok_or_else(|| Failure::bad("amount must be a decimal of up to six places"))?;
    if money_of(server, snapshot, name)?["prepaid"] == false {
        return Err(Failure::bad("the account is not prepaid"));
    } else if !(1..=numdip_events::MAX_TEXT_BYTES).contains(&id.len()) {
        return Err(Failure::bad(
            "a top-up needs an id of up to 256 bytes, so that sending it again adds nothing",
        ));
    }
    let credited = server.desk(snapshot)?.credit(&snapshot.plan, now_ms(), name, &id, amount);
    let is_new = credited.map_err(|why| Failure::new(StatusCode::CONFLICT, why))?;
    server.calls.durable().await?;
    let mut json = money_of(server, snapshot, name)?;
    json["applied"] = is_new.into();
    reply(json)
}
