//! Later deliveries: differences, guards, sources and history.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Dir, counts};

const CHANGES: [&str; 5] = ["added", "changed", "removed", "unchanged", "version"];

fn numbers(count: u32) -> String {
    (0..count).fold("number,LRN\n".into(), |rows, line| rows + &format!("202555{line:04},1\n"))
}

#[test]
fn spelling_is_no_change_and_only_moves_checked_at() {
    let dir = Dir::with_ported();
    let before = dir.objects("get ported 2025550143").remove(0);
    dir.write("again.csv", "lrn;Number\n\"3035550101\";+1 202 555 0144\n3035550100;12025550143\n");
    assert_eq!(counts(&dir.summary("load ported again.csv"), CHANGES), [0, 0, 0, 2, 1]);
    let after = dir.objects("get ported 2025550143").remove(0);
    assert_eq!(after["changed_at"], before["changed_at"]);
    assert!(after["checked_at"].as_str() > before["checked_at"].as_str());
    dir.write("empty.csv", "number,LRN\n")
        .run("load ported empty.csv")
        .fails_with(&["empty", "--allow-shrink"]);
    dir.write("part.csv", "number,LRN\n2025550144,1\n").ok("load ported part.csv --merge");
    assert_eq!(dir.objects("get ported 2025550143")[0], after);
}

#[test]
fn records_are_compared_by_meaning() {
    let dir = Dir::new();
    let deliver = |record: &str, options: &str| {
        dir.write("a.jsonl", format!("{record}\n")).summary(&format!("load t a.jsonl {options}"))
    };
    deliver(
        r#"{"id":"a","psi":1,"name":"Al","at":{"x":1,"y":2,"t":1},"prices":[1,1,2]}"#,
        "--key id --match text --ignore psi,at.t",
    );
    let moved = r#"{"prices":[2,1,1],"at":{"y":2,"t":2,"x":1},"name":"Al","psi":2,"id":"a"}"#;
    let summary = deliver(moved, "--dry-run");
    assert!(
        summary["changed"] == 1
            && summary["suggestions"][0].as_str().unwrap().contains("--unordered prices")
    );
    assert_eq!(deliver(moved, "--unordered prices --fold-case name")["unchanged"], 1);
    assert_eq!(deliver(&moved.replace("Al", "AL"), "")["unchanged"], 1);
    for changed in [
        moved.replace("2,1,1", "2,2,1"),
        moved.replace(r#""y":2,"t":2,"x":1"#, r#""y":1,"x":2"#),
        moved.replace(r#""name":"Al","#, ""),
    ] {
        assert_eq!(deliver(&changed, "--dry-run")["changed"], 1, "{changed}");
    }
    assert_eq!(
        dir.objects("export t"),
        [json!({ "key": "a", "name": "Al", "at": { "x": 1, "y": 2 }, "prices": [1, 1, 2] })]
    );
}

#[test]
fn a_delivery_that_looks_truncated_is_refused() {
    let dir = Dir::new();
    dir.write("feed/a", numbers(200))
        .write("feed/b", "number,LRN\n3035550100,1\n")
        .ok("load t feed --key number --region US");
    dir.write("feed/a", numbers(170))
        .run("load t feed")
        .fails_with(&["30 of 201", "--allow-shrink"]);
    dir.write("feed/a", numbers(199) + "20255\n").run("load t feed").fails_with(&["rejects"]);
    dir.write("feed/a", numbers(200)).run("load t feed/a").fails_with(&["files"]);
    assert_eq!(
        counts(&dir.write("feed/a", numbers(190)).summary("load t feed"), CHANGES),
        [0, 0, 10, 191, 2]
    );
    assert_eq!(dir.write("none", "").summary("load t none --allow-shrink")["keys"], 0);
    dir.run("load t none").fails_with(&["--allow-shrink"]);
}

#[test]
fn a_rejected_row_keeps_its_keys_record() {
    let dir = Dir::new();
    dir.write("a", "n,v,at\n+12025550143,1,2025-01-01\n+12025550144,1,2025-01-01\n")
        .ok("load t a --key n --latest-by at");
    let summary = dir
        .write("a", "n,v,at\n+12025550143,2,soon\n+12025550144,2,2025-01-02\n")
        .summary("load t a");
    assert_eq!(counts(&summary, ["rejected", "removed", "changed", "keys"]), [1, 0, 1, 2]);
    dir.write("late", "n,v,at\n+12025550144,0,2024-01-01\n").ok("load t late --merge");
    assert_eq!(
        dir.ok("export t"),
        "key,v,at\n+12025550143,1,2025-01-01\n+12025550144,2,2025-01-02\n"
    );
}

#[test]
fn partial_deliveries_apply_in_order() {
    let dir = Dir::new();
    dir.write("a", numbers(4)).ok("load t a --key number --keep LRN --require LRN --region US");
    dir.write("delta", "op,number,LRN\nD,2025550000,\nA,2025550000,5\nA,2025550001,6\nD,2025550001,\nA,2025550002,\nA,2025550009,7\nA,2025550009,8\n");
    assert_eq!(counts(&dir.summary("load t delta --delete-when op=D"), CHANGES), [1, 1, 2, 0, 2]);
    assert_eq!(
        dir.write("gone", "2025550003\n2025550077\n").summary("load t gone --delete --key 1")["removed"],
        1
    );
    assert_eq!(dir.ok("export t"), "key,LRN\n+12025550000,5\n+12025550009,8\n");
    assert_eq!(counts(&dir.summary("load t a"), CHANGES), [3, 1, 1, 0, 4]);
}

#[test]
fn sources_replace_only_their_own_rows() {
    let dir = Dir::new();
    dir.write("north", "n,v\n+12025550143,n\n+12025550144,n\n")
        .write("south", "tn,v\n+12025550143,s\n");
    let loads = [
        "load t north --key n --source north --prefer north --every 1ms",
        "load t south --key tn --source south --every 1h",
    ];
    let children = loads.map(|line| dir.command(line).stderr(Stdio::null()).spawn().unwrap());
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    dir.run("load t north").fails_with(&["--source", "north, south"]);
    assert_eq!(
        dir.ok("get t +12025550143 --all-sources"),
        "query,key,source,v\n+12025550143,+12025550143,north,n\n+12025550143,+12025550143,south,s\n"
    );
    dir.ok("load t south --source south --prefer south");
    assert_eq!(dir.ok("export t"), "key,v\n+12025550143,s\n+12025550144,n\n");
    assert_eq!(
        Vec::from_iter(dir.objects("tables").iter().map(|row| row["status"].clone())),
        ["ok", "overdue"]
    );
}

#[test]
fn history_can_be_read_undone_and_erased() {
    let dir = Dir::with_ported();
    let first = dir.ok("export ported");
    dir.write("b", "number,LRN\n2025550143,secret\n2025550145,5\n").ok("load ported b");
    let brief = |since: u64| {
        Vec::from_iter(
            dir.objects(&format!("changes ported --since {since}"))
                .iter()
                .map(|it| json!([it["op"], it["key"], it["version"], it["before"], it["after"]])),
        )
    };
    assert_eq!(
        brief(1),
        [
            json!(["changed", "+12025550143", 2, { "LRN": "3035550100" }, { "LRN": "secret" }]),
            json!(["removed", "+12025550144", 2, { "LRN": "3035550101" }, null]),
            json!(["added", "+12025550145", 2, null, { "LRN": "5" }]),
        ]
    );
    assert_eq!(dir.summary("rollback ported 1")["version"], 3);
    assert_eq!(dir.ok("export ported"), first);
    dir.ok("purge ported '(202) 555-0143'");
    assert_eq!(
        Vec::from_iter(dir.objects("history ported").iter().map(|it| it["action"].clone())),
        ["load", "load", "rollback to 1", "purge"]
    );
    assert!(!dir.ok("changes ported --since 0").contains("0143"));
    for file in fs::read_dir(dir.path("numdip-store/ported")).unwrap() {
        assert!(
            !String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).contains("secret")
        );
    }
    dir.ok("load ported b --history 0s --history-versions 1");
    dir.run("changes ported --since 1").fails_with(&["older than the history", "export"]);
}

#[test]
fn changes_can_be_followed() {
    let dir = Dir::with_ported();
    let mut child = dir
        .command("changes ported --since 1 --follow --format jsonl")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    dir.write("b", "number,LRN\n2025550145,5\n").ok("load ported b --merge");
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(
        line.unwrap().unwrap().starts_with(r#"{"op":"added","key":"+12025550145","version":2"#)
    );
}

#[test]
fn a_partial_delivery_needs_the_columns_that_decide_what_it_does() {
    let dir = Dir::new();
    dir.write("a", numbers(2)).ok("load t a --key number --require LRN --region US");
    let before = dir.ok("export t");
    let deletion = r#"{"number":"2025550000","action":"delete"}"#;
    dir.pipe("load t - --delete-when acton=delete", deletion).fails_with(&["acton"]);
    let xml = "<a><r><number>2025550000</number><action>delete</action><LRN>2</LRN></r></a>";
    dir.pipe("load t - --delete-when acton=delete", xml).fails_with(&["acton"]);
    dir.pipe("load t - --merge", r#"{"number":"2025550000","lrn_new":"2"}"#).fails_with(&["LRN"]);
    assert_eq!(dir.ok("export t"), before);
    dir.pipe("load t - --delete-when action=delete", deletion).exits(0);
    assert_eq!(dir.ok("export t"), "key,LRN\n+12025550001,1\n");
}

#[test]
fn an_older_row_never_wins_a_merge() {
    let dir = Dir::new();
    dir.write("new", "n,v,t\n+12025550143,new,2025-01-02\n")
        .write("old", "n,v,t\n+12025550143,old,2020-01-01\n")
        .ok("load t new --key n --latest-by t --keep v");
    dir.run("load t old --merge").fails_with(&["--latest-by", "--keep"]);
    dir.ok("load t new --keep v,t --latest-by 3");
    dir.ok("load t old --merge");
    assert_eq!(dir.ok("export t"), "key,v,t\n+12025550143,new,2025-01-02\n");
}

#[test]
fn a_delta_leaves_no_trace_but_its_rows() {
    let dir = Dir::with_ported();
    dir.write("delta", "tn,op,LRN\n2025550143,D,\n2025550145,A,5\n2025550146,A,0\n")
        .ok("load ported delta --key tn --delete-when op=D");
    dir.ok("load ported delta --key tn --ignore op --delete-when 'LRN<1'");
    assert_eq!(
        dir.ok("export ported"),
        "key,LRN\n+12025550143,\n+12025550144,3035550101\n+12025550145,5\n"
    );
    assert_eq!(counts(&dir.summary("load ported ported.csv"), CHANGES), [0, 1, 1, 1, 4]);
}

#[test]
fn a_new_source_is_announced_once() {
    let dir = Dir::with_ported();
    let load = || dir.summary("load ported ported.csv --source suoth")["suggestions"].clone();
    assert_eq!(load(), json!(["suoth is a new source, beside default"]));
    assert_eq!(load(), json!([]));
}

#[test]
fn history_lists_every_version_that_a_rollback_reaches() {
    let dir = Dir::with_ported();
    for count in 3..6 {
        dir.write("a", numbers(count)).ok("load ported a --history 0s --history-versions 1");
    }
    let history = dir.objects("history ported");
    assert_eq!(
        Vec::from_iter(history.iter().map(|it| counts(it, ["version", "keys"]))),
        [[3, 4], [4, 5]]
    );
    dir.ok("verify");
    dir.run("rollback ported 2").exits(2);
    dir.ok("rollback ported 3");
}

#[test]
fn a_merge_reads_stored_dates_as_their_own_delivery_did() {
    let dir = Dir::new();
    let rows = "n,v,t\n+12025550143,old,03/04/2025\n+12025550144,x,12/25/2024\n";
    dir.pipe("load t - --key n --latest-by t", rows).exits(0);
    for (time, value) in [("2025-03-01", "old"), ("", "old"), ("2025-03-20", "new")] {
        dir.pipe("load t - --merge", format!("n,v,t\n+12025550143,new,{time}\n")).exits(0);
        assert_eq!(dir.objects("get t +12025550143")[0]["record"]["v"], value, "{time}");
    }
}

#[test]
fn merges_remember_their_order_of_dates_and_ask_once_there_are_two() {
    let dir = Dir::new();
    let merge = |rows: &str, options: &str| {
        dir.pipe(
            &format!("load t - --merge --key n --latest-by t {options}"),
            format!("n,t\n{rows}\n"),
        )
    };
    merge("+12025550143,03/04/2025\n+12025550144,12/25/2024", "").exits(0);
    merge("+12025550143,2025-03-20", "").exits(0);
    merge("+12025550143,05/04/2025", "--date-order dmy").exits(0);
    merge("+12025550143,2025-04-20", "").fails_with(&["05/04/2025", "--date-order"]);
}

#[test]
fn a_column_can_be_compared_by_its_position() {
    let dir = Dir::new();
    dir.write("t.csv", "n,v\n+12025550143,a\n").ok("load t t.csv --key n --fold-case 2");
    assert_eq!(dir.write("t.csv", "n,v\n+12025550143,A\n").summary("load t t.csv")["unchanged"], 1);
}

#[test]
fn a_rollback_keeps_a_preference_for_a_source_that_is_still_to_come() {
    let dir = Dir::new();
    let load = |options: &str, value: &str| {
        dir.pipe(&format!("load t - --key n {options}"), format!("n,v\n+12025550143,{value}\n"))
            .exits(0)
    };
    load("--source north --prefer south,north", "a");
    load("--source north", "b");
    dir.ok("rollback t 1");
    load("--source south", "c");
    assert_eq!(dir.objects("get t +12025550143")[0]["record"]["v"], "c");
}

#[test]
fn a_purge_finds_a_number_in_the_rejects_however_it_is_spaced() {
    let dir = Dir::with_ported();
    let rows = "number,LRN\n(202) 555-0143 or 0199,secret\njunk,kept\n2025550150,1\n";
    dir.pipe("load ported - --merge --max-rejects 9", rows).exits(0);
    dir.ok("purge ported 2025550143");
    let rejects = dir.objects("rejects ported");
    assert_eq!(Vec::from_iter(rejects.iter().map(|it| &it["row"])), ["junk,kept"]);
}

#[test]
fn utc_replaces_a_remembered_zone() {
    let dir = Dir::new();
    dir.write("deck", "p,rate,from\n44,1,2025-01-01\n");
    dir.ok("load t deck --key p --match prefix --effective from --zone -06:00");
    assert_eq!(counts(&dir.summary("load t deck --zone UTC"), ["added", "removed"]), [1, 1]);
}

#[test]
fn a_file_with_nothing_in_it_counts_as_missing() {
    let dir = Dir::new();
    dir.write("feed/1", "n,v\n+12025550143,a\n").write("feed/2", "n,v\n+12025550144,b\n");
    dir.ok("load t feed --key n");
    dir.write("feed/2", "").run("load t feed").fails_with(&["has 1 files where the last had 2"]);
}

#[test]
fn a_list_of_deletions_adds_no_columns() {
    let dir = Dir::new();
    dir.write("feed", "n,v\n+12025550143,a\n+12025550144,b\n").ok("load t feed --key n");
    dir.write("gone", "n,reason\n+12025550143,x\n").ok("load t gone --delete");
    assert_eq!(dir.ok("export t"), "key,v\n+12025550144,b\n");
}
