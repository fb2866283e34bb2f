//! A first load: what is kept, what is counted, and what is refused.

use serde_json::json;

use crate::support::{Dir, counts};

#[test]
fn every_row_is_accounted_for() {
    let dir = Dir::new();
    dir.write("feed/a.csv", "TN,LRN,note\n2025550143,303,a\n(202) 555-0143,303,b\n2025550144,,c\n,303,d\nUNKNOWN,303,e\n");
    dir.write("feed/deeper/b", "note;lrn;tn\nf;0042;+44 20 7946 0123\n");
    dir.write("feed/.hidden", "junk");
    let summary = dir.summary("load t feed --key tn --keep lrn --require lrn --region US");
    assert_eq!(
        counts(&summary, ["read", "keys", "added", "duplicates", "skipped", "rejected", "version"]),
        [6, 2, 2, 1, 2, 1, 1]
    );
    assert_eq!(summary["countries"], json!({ "+1": 1, "+44": 1 }));
    assert_eq!(
        dir.ok("export t").to_lowercase(),
        "key,lrn\n+12025550143,303\n+442079460123,0042\n"
    );
    let reason = "\"UNKNOWN\" is a withheld number";
    let reject = json!({ "file": "feed/a.csv", "line": 6, "reason": reason, "key": "", "row": "UNKNOWN,303,e", "source": "default" });
    assert_eq!(dir.objects("rejects t"), [reject]);
}

#[test]
fn a_refused_load_leaves_the_old_table() {
    let dir = Dir::with_ported();
    let before = dir.ok("export ported");
    dir.write("renamed.csv", "phone,LRN\n2025550143,1\n");
    dir.run("load ported renamed.csv").fails_with(&["no column \"number\"", "phone, LRN"]);
    dir.write("twice.csv", "number,LRN\n2025550143,1\n2025550144,1\n12025550143,2\n");
    dir.run("load ported twice.csv").fails_with(&["twice.csv:2", "twice.csv:4", "--on-conflict"]);
    dir.write("junk.csv", "number,LRN\nnone,1\n");
    dir.run("load ported junk.csv").fails_with(&["junk.csv:2", "--max-rejects"]);
    dir.run("load ported ported.csv --match text").fails_with(&["--match exact", "drop"]);
    dir.run("load ported ported.csv --ignore tokn").fails_with(&["tokn"]);
    assert_eq!(dir.ok("export ported"), before);
}

#[test]
fn national_numbers_need_a_region() {
    let dir = Dir::new();
    dir.write("ke.csv", "msisdn\n0722000001\n").write("us.csv", "n\n6465550143\n2025550143\n");
    dir.run("load t ke.csv --key msisdn").fails_with(&["--region"]);
    dir.run("load t us.csv --key n").fails_with(&["--region", "--numbers"]);
    dir.write("world.csv", "n\n442079460123\n254722000001\n");
    assert_eq!(dir.summary("load t world.csv --key n")["keys"], 2);
}

#[test]
fn conflicts_are_settled_as_declared() {
    let dir = Dir::new();
    dir.write("a/1.csv", "n,v,at\n+12025550143,b,2025-03-02\n+12025550143,c,2025-03-01\n");
    dir.write("a/2.csv", "n,v,at\n+12025550143,a,2024-12-31\n+12025550143,a,2024-12-31\n");
    for (table, rule, values) in [
        ("f", "--on-conflict first", "b"),
        ("l", "--on-conflict last", "a"),
        ("a", "--on-conflict all", "bca"),
        ("t", "--latest-by at", "b"),
    ] {
        dir.ok(&format!("load {table} a --key n {rule}"));
        let answers = dir.objects(&format!("get {table} +12025550143"));
        assert_eq!(
            answers.iter().map(|it| it["record"]["v"].as_str().unwrap()).collect::<String>(),
            values,
            "{rule}"
        );
    }
}

#[test]
fn a_blank_latest_row_deletes_its_key() {
    let dir = Dir::new();
    dir.write("a.csv", "n,lrn,version\n+12025550143,,10\n+12025550143,303,9\n+12025550144,,1\n+12025550144,304,2\n");
    dir.ok("load t a.csv --key n --keep lrn --require lrn --latest-by version");
    assert_eq!(dir.ok("export t"), "key,lrn\n+12025550144,304\n");
}

#[test]
fn a_few_rejects_pass_and_many_do_not() {
    let dir = Dir::new();
    dir.write("a.csv", "n\n+12025550143\nx\ny\n").write("b.csv", "n\n+12025550143\nx\ny\nz\n");
    dir.ok("load a a.csv --key n");
    dir.run("load b b.csv --key n").fails_with(&["3 of 4"]);
    assert_eq!(dir.objects("rejects b").len(), 3);
    dir.ok("load b b.csv --key n --max-rejects 75%");
    dir.run("load c a.csv --key n --max-rejects 0").exits(2);
}

#[test]
fn little_memory_gives_the_same_table() {
    let (dir, mut random) = (Dir::new(), fastrand::Rng::with_seed(1));
    let rows: String = (0..90_000)
        .map(|_| format!("site-of-the-north-{},{:0100}\n", random.u32(..60_000), random.u64(..)))
        .collect();
    dir.write("big.csv", format!("id,v\n{rows}"));
    dir.ok("load small big.csv --key id --match text --on-conflict last --memory 1M");
    dir.ok("load large big.csv --key id --match text --on-conflict last --threads 3");
    let expected = std::collections::BTreeMap::from_iter(
        rows.lines().map(|line| line.split_once(',').unwrap()),
    );
    let expected: String = expected.iter().map(|(id, value)| format!("{id},{value}\n")).collect();
    for table in ["small", "large"] {
        assert!(dir.ok(&format!("export {table}")) == format!("key,v\n{expected}"), "{table}");
    }
}

#[test]
fn a_delivery_of_skipped_rows_is_not_called_empty() {
    Dir::new()
        .pipe("load t - --key n --require LRN --region US", "n,LRN\n2025550143,\n")
        .fails_with(&["all rows were skipped (1)", "--require"]);
}
