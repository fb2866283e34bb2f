//! `numdip rate`.

use serde_json::json;

use crate::support::Dir;

fn with_deck(deck: &str, options: &str) -> Dir {
    let dir = Dir::with_ported();
    dir.write("deck", deck).ok(&format!("load deck deck --key prefix --match prefix {options}"));
    dir
}

#[test]
fn each_call_gets_its_billed_seconds_and_cost_and_none_is_free_for_lack_of_a_rate() {
    let dir = with_deck(
        "prefix,rate,increment,fee\n1,0.012,30/6,\n1876,0.19,60,0.01\n1303,0.07,,\n1212,n/a,,\n",
        "",
    );
    let rows = [
        ("2025550100,,44", "48,0.0096"),
        ("8765550100,,61", "120,0.39"),
        ("2025550143,3035550100,1:30", "90,0.105"),
        ("+442079460000,,0", "0,0"),
        ("+442079460000,,60", ","),
        ("2125550100,,60", ","),
        ("2025550100,,soon", ","),
    ];
    dir.write(
        "calls",
        rows.iter().fold("called,lrn,duration\n".to_owned(), |all, row| all + row.0 + "\n"),
    );
    let rated =
        rows.iter().fold("called,lrn,duration,billed_seconds,cost\n".to_owned(), |all, row| {
            all + &format!("{},{}\n", row.0, row.1)
        });
    assert_eq!(dir.ok("rate calls --deck deck --region US"), rated);
    for (options, cost) in
        [("", "0.5046"), ("--no-lrn", "0.4176"), ("--portability ported", "0.5046")]
    {
        let summary =
            dir.summary(&format!("rate calls --deck deck --region US --dry-run {options}"));
        assert_eq!([&summary["cost"], &summary["unrated"]], [&json!(cost), &json!(3)]);
    }
    dir.run("rate calls --deck deck --duration talk").fails_with(&["talk", "--duration"]);
    dir.run("rate calls --deck deck --lrn rn").fails_with(&["rn", "called"]);
    dir.run("rate calls --deck ported").fails_with(&["no rate deck", "LRN"]);
}

#[test]
fn a_call_is_rated_as_of_its_start_beside_the_suppliers_own_cost() {
    let dir =
        with_deck("prefix;rate;from\n44;0,6;2025-01-01\n44;1,200;2025-03-15\n", "--effective from");
    dir.write("calls", "start,called,billsec,duration,cost\n2025-03-01,+442079460000,10,99,x\n2025-03-20,+442079460000,10,99,y\n");
    assert_eq!(
        dir.ok("rate calls --deck deck"),
        "start,called,billsec,duration,cost,billed_seconds,rated_cost\n2025-03-01,+442079460000,10,99,x,10,0.1\n2025-03-20,+442079460000,10,99,y,10,0.2\n"
    );
}

#[test]
fn the_two_ends_states_choose_the_rate() {
    let dir = with_deck("prefix,inter,intra,indeterminate\n1202,0.6,1.2,\n1303,0.6,1.2,1.8\n", "");
    dir.write("states", "prefix,state\n1202,DC\n1303,CO\n")
        .ok("load states states --key prefix --match prefix");
    dir.write("calls", "caller,called,duration\n3035550100,2025550100,1\n2025550101,2025550100,1\nanonymous,2025550100,1\n,3035550100,1\n");
    let rated = dir.ok("rate calls --deck deck --states states --region US");
    assert_eq!(
        Vec::from_iter(rated.lines().skip(1).map(|row| row.rsplit(',').next().unwrap())),
        ["0.01", "0.02", "0.02", "0.03"]
    );
}

#[test]
fn files_with_no_rows_get_the_same_new_columns_as_the_others() {
    let (dir, header) = (with_deck("prefix,rate\n1,0.6\n", ""), "called,duration,cost");
    dir.write("calls/0.csv", "")
        .write("calls/1.csv", format!("{header}\n"))
        .write("calls/2.csv", format!("{header}\n+12025550100,10,9\n"))
        .ok("rate calls --deck deck --out out");
    let rated = format!("{header},billed_seconds,rated_cost\n");
    assert_eq!(dir.read("out/2.csv"), format!("{rated}+12025550100,10,9,10,0.1\n"));
    assert_eq!(dir.read("out/1.csv"), rated);
    assert_eq!(dir.ok("rate calls/1.csv --deck deck"), rated);
}

fn cost(dir: &Dir, options: &str, call: &str) -> serde_json::Value {
    dir.write("calls", format!("start,caller,called,duration\n2022-01-01,{call},60\n"));
    dir.summary(&format!("rate calls --deck deck --dry-run {options}"))["cost"].clone()
}

#[test]
fn a_comma_after_a_currencys_sign_may_still_part_thousands() {
    let dir = with_deck("prefix,rate\n44,\"$1,234\"\n", "");
    assert_eq!(cost(&dir, "", ",+442079460000"), "0");
}

#[test]
fn states_go_by_their_dates_and_lend_their_region() {
    let dir = with_deck("prefix,inter,intra\n1,0.1,0.01\n", "");
    let states = "p,state,from\n1202,DC,2020-01-01\n1303,DC,2020-01-01\n1303,CO,2024-01-01\n";
    dir.pipe("load states - --key p --match prefix --effective from --region US", states).exits(0);
    assert_eq!(cost(&dir, "--states states", "2025550143,3035550100"), "0.01");
}

#[test]
fn a_bare_lrn_is_in_the_country_of_the_number_called() {
    let dir = with_deck("prefix,rate\n1,0.01\n1646,0.02\n64,0.5\n", "");
    dir.write("calls", "called,lrn,duration\n+12025550143,6465550100,60\n");
    dir.write("lrns", "n,lrn\n+12025550143,6465550100\n").ok("load lrns lrns --key n");
    for options in ["", "--portability lrns", "--region GB"] {
        let line = format!("rate calls --deck deck --dry-run {options}");
        assert_eq!(dir.summary(&line)["cost"], "0.02", "{options}");
    }
}

#[test]
fn a_routing_code_is_no_number() {
    let dir = with_deck("prefix,rate\n49,0.01\n49176,0.3\n", "");
    dir.write("calls", "called,lrn,duration\n+491761234567,26201,60\n");
    assert_eq!(dir.summary("rate calls --deck deck --dry-run")["cost"], "0.3");
}

#[test]
fn nothing_is_rated_by_a_column_that_is_missing_or_empty() {
    let dir = with_deck("prefix,rate\n1,0.6\n", "");
    let calls = "called,duration,disposition\n+12025550143,,ANSWERED\n+12025550143,,BUSY\n";
    dir.pipe("rate - --deck deck --lrn rn", calls).fails_with(&["\"rn\""]);
    assert!(
        dir.pipe("rate - --deck deck", calls).exits(0).ends_with("ED,,\n+12025550143,,BUSY,0,0\n")
    );
}

#[test]
fn rating_again_in_place_replaces_our_own_cost() {
    let dir = with_deck("prefix,rate\n1,1\n", "");
    dir.write("calls", "called,duration\n+12025550143,60\n");
    dir.ok("rate calls --deck deck --in-place --settle 0");
    dir.write("deck", "prefix,rate\n1,2\n").ok("load deck deck");
    dir.ok("rate calls --deck deck --in-place --settle 0");
    assert_eq!(dir.read("calls"), "called,duration,billed_seconds,cost\n+12025550143,60,60,2\n");
}
