//! Times decisions one by one in the library, each with its write to the log, and prints JSON.
//!
//! `decisions STORE SETTINGS` reads `ROUTE` commands from standard input.

use std::io::Read;
use std::time::Instant;

use numdip_records::time::now_ms;
use numdip_routing::{Desk, Plan, Request, Scratch, Settings};
use numdip_store::{Lookup, Store};

/// As in the `numdip` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, store, settings] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: decisions STORE SETTINGS".into());
    };
    let (store, settings) =
        (Store::open(store), Settings::read(&std::fs::read_to_string(settings)?)?);
    let open = |name: &str| {
        store.table(name).and_then(|table| table.verify().and_then(|()| Lookup::new(vec![table])))
    };
    let plan =
        &Plan::new(settings.into(), &|name| Some(open(name).map_err(|error| error.to_string())));
    plan.prepare(now_ms(), None);
    let desk = &Desk::open(store.path(), numdip_durable::real(), plan, now_ms())?;
    let mut commands = String::new();
    std::io::stdin().read_to_string(&mut commands)?;
    let words = Vec::from_iter(commands.lines().filter(|line| !line.starts_with(['*', '$'])));

    let (mut scratch, mut waits, mut json) = (Scratch::default(), Vec::new(), Vec::new());
    let mut decide = || {
        for &[_, id, account, caller, called] in words.as_chunks().0 {
            let (request, start) =
                (Request { id, account, caller, called, dry_run: false }, Instant::now());
            json.clear();
            desk.route(plan, now_ms(), &request, &mut scratch, |call| {
                plan.write_json(call, &mut json)
            })?;
            desk.journal().flush()?;
            waits.push(start.elapsed().as_secs_f32() * 1e6);
            assert!(json.starts_with(br#"{"allow":true"#), "{}", json.escape_ascii());
        }
        numdip_routing::Result::Ok(())
    };
    std::thread::scope(|scope| {
        let deciding = scope.spawn(&mut decide);
        while !deciding.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(100));
            desk.expire(plan, now_ms())
                .and(desk.journal().sync())
                .and(desk.journal().maintain(now_ms(), plan.retention()))?;
        }
        deciding.join().expect("every call is allowed")
    })?;
    waits.sort_by(f32::total_cmp);
    println!(
        "{}",
        serde_json::json!({ "median_us": waits[waits.len() / 2], "p99_us": waits[waits.len() * 99 / 100] })
    );
    Ok(())
}
