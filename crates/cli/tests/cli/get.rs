//! `get`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::Dir;

#[test]
fn hits_misses_and_non_numbers_each_get_a_line() {
    let dir = Dir::with_ported();
    let ran = dir.run("get ported '(202) 555-0143' 12025550188 anonymous --format jsonl").exits(1);
    let mut answers = Vec::from_iter(
        ran.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()),
    );
    let times = ["changed_at", "checked_at"]
        .map(|name| answers[0].as_object_mut().unwrap().shift_remove(name).unwrap());
    assert_eq!(times[0], times[1]);
    assert_eq!(
        answers,
        [
            json!({ "query": "(202) 555-0143", "key": "+12025550143", "table": "ported", "record": { "LRN": "3035550100" } }),
            json!({ "query": "12025550188", "key": "+12025550188", "table": null, "record": null }),
            json!({ "query": "anonymous", "key": null, "table": null, "record": null, "error": "\"anonymous\" is a withheld number" }),
        ]
    );
    let piped = dir.pipe("get ported -", "\u{feff}sip:2025550144@x\r\n\r\n2025550199").exits(1);
    assert_eq!(
        piped,
        "query,key,LRN\nsip:2025550144@x,+12025550144,3035550101\n2025550199,+12025550199,\n"
    );
}

#[test]
fn tables_are_tried_in_order() {
    let dir = Dir::with_ported();
    dir.write("blocks.csv", "block,lrn,holder\n1202555,999,Acme\n");
    dir.ok("load blocks blocks.csv --key block --match prefix");
    let rows = dir.ok("get ported,blocks 2025550143 2025559999");
    assert_eq!(
        rows,
        "query,key,LRN,holder\n2025550143,+12025550143,3035550100,\n2025559999,+12025559999,999,Acme\n"
    );
    assert!(dir.run("get ported '020 7946 0123' --region GB").exits(1).contains("+442079460123"));
}

#[test]
fn a_prefix_lists_the_keys_under_it() {
    let dir = Dir::with_ported();
    for prefix in ["202555", "+1202", "1202555014"] {
        assert_eq!(dir.objects(&format!("get ported --prefix {prefix}")).len(), 2, "{prefix}");
    }
    assert_eq!(dir.run("get ported --prefix 303").exits(1), "query,key,LRN\n303,+1303,\n");
}

#[test]
fn a_stream_is_answered_line_by_line() {
    let dir = Dir::with_ported();
    let mut child = dir
        .command("get ported - --format jsonl")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut questions, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (number, lrn) in [("2025550143", "3035550100"), ("2025550144", "3035550101")] {
        writeln!(questions, "{number}").unwrap();
        assert!(answers.next().unwrap().unwrap().contains(lrn));
    }
    drop(questions);
    assert!(child.wait().unwrap().success());
}

#[test]
fn one_query_that_is_no_number_is_counted_in_the_singular() {
    assert!(
        Dir::with_ported().pipe("get ported -", "911\n").stderr.contains("1 query is no number")
    );
}
