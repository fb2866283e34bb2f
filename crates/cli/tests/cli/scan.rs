//! `scan`, over a file and over the same rows as a table.

use serde_json::json;

use crate::support::{Dir, counts};

const CALLS: &str = "\
id,called,carrier,duration,cost,start
a,2025550143,alpha,900,0.10,2025-03-01 10:00:00
b,+1 (202) 555-0144,Beta,30,0.2,2025-03-02 10:00:00
c,anonymous,alpha,n/a,,2025-03-03 10:00:00
d,3035551200,\"al,\"\"pha\",100,0.0125,
";

fn with_calls() -> Dir {
    let dir = Dir::with_ported();
    dir.write("calls.csv", CALLS).ok("load calls calls.csv --key id --match text");
    dir
}

/// The rows after the header, which must be the same for the file and for the table.
#[track_caller]
fn rows(dir: &Dir, options: &str) -> String {
    let [file, table] =
        ["calls.csv", "--table calls"].map(|source| dir.run(&format!("scan {source} {options}")));
    assert!(file.code == table.code && file.code < 2, "{options}: {file:?} {table:?}");
    let [file, table] = [file, table].map(|ran| {
        String::from_utf8(ran.stdout).unwrap().lines().skip(1).collect::<Vec<_>>().join(" ")
    });
    assert_eq!(file, table, "{options}");
    file
}

#[test]
fn each_kind_of_term() {
    let dir = with_calls();
    for (options, ids) in [
        ("--where carrier=alpha", "a c"),
        ("--where 'carrier!=al*'", "b"),
        ("--where 'carrier=?e*a'", "b"),
        ("--where 'carrier==al*'", ""),
        ("--where 'carrier=al,\"pha'", "d"),
        ("--where carrier=BETA --ignore-case", "b"),
        ("--where cost=", "c"),
        ("--where called~555 --where 'called!~+'", "a d"),
        ("--where '*~03-02'", "b"),
        ("--where '*!~alpha'", "b d"),
        ("--where 'called=~^[23]0.*0$'", "d"),
        ("--where 'duration>=100'", "a d"),
        ("--where 'cost<=0.1'", "a d"),
        ("--where 'start>2025-03-02T09:00:00Z'", "b c"),
        ("--where 'called is +12025550144' --or --where 'called is tel:+1-202-555-0143'", "a b"),
        ("--where 'called is 303*' --region US", "d"),
        ("--where 'called in ported'", "a b"),
        ("--where 'called not in ported'", "d"),
        ("--where 'id in calls' --limit 2", "a b"),
        ("--where id=d --or --where 'id=b*' --or --where id=c --always 'duration>0'", "b d"),
        ("--sort -duration", "c a d b"),
        ("--sort cost --limit 3", "d a b"),
    ] {
        assert_eq!(rows(&dir, &format!("--select id {options}")), ids, "{options}");
    }
    assert_eq!(dir.ok("scan calls.csv"), CALLS);
    assert_eq!(dir.run("scan calls.csv --where id=z --count").exits(1), "0\n");
    assert_eq!(
        dir.ok("scan --table ported --where 'number is 2025550144' --with-source"),
        "source,key,LRN\ndefault,+12025550144,3035550101\n"
    );
}

#[test]
fn groups_have_exact_sums() {
    let dir = with_calls();
    assert_eq!(rows(&dir, "--group-by carrier --sort -count --limit 2"), "alpha,2 Beta,1");
    assert_eq!(
        rows(
            &dir,
            "--agg count,sum:cost,avg:cost,min:duration,max:duration,max:start,distinct:carrier"
        ),
        "4,0.3125,0.1041666667,30,900,2025-03-03 10:00:00,3"
    );
    assert_eq!(rows(&dir, "--where id=z --agg count --agg sum:cost"), "0,");
    assert_eq!(
        dir.objects("scan calls.csv --where id=a --group-by id --agg sum:cost"),
        [json!({ "id": "a", "sum:cost": 0.10 })]
    );
}

#[test]
fn files_and_rows_may_have_different_fields() {
    let dir = Dir::new();
    dir.write("in/1.csv", "id,a\n1,x\n").write("in/2.csv", "b;ID\ny;2;extra\n");
    assert_eq!(dir.ok("scan in"), "id,a,b\n1,x,\n2,,y,extra\n");
    dir.write("in/3.jsonl", "{\"id\":3}\n{\"id\":4,\"p\":[{\"v\":1},{\"v\":\"t\\u0065n\"}]}\n");
    assert_eq!(
        dir.ok("scan in --where 'id!=2' --with-source"),
        "file,line,id,a,b,p\nin/1.csv,2,1,x,,\nin/3.jsonl,1,3,,,\nin/3.jsonl,2,4,,,\"[{\"\"v\"\":1},{\"\"v\"\":\"\"t\\u0065n\"\"}]\"\n"
    );
    assert_eq!(
        dir.objects("scan in --where a=x --or --where p.v=ten --select id"),
        [json!({ "id": "1" }), json!({ "id": 4 })]
    );
}

#[test]
fn mistakes_are_errors_and_not_empty_results() {
    let dir = with_calls();
    for source in ["calls.csv", "--table calls", "calls.csv ported.csv"] {
        let scan = |options: &str| dir.run(&format!("scan {source} {options}"));
        scan("--where carier!=alpha").fails_with(&["did you mean \"carrier\""]);
        scan("--where 'duration 800'").fails_with(&["duration 800\n          ^"]);
        scan("--where 'called=~5(5'").fails_with(&["called=~5(5\n           ^"]);
        scan("--where 'carrier>5'").fails_with(&["carrier>5", "could be compared"]);
        scan("--where 'called is 0722000000'").fails_with(&["--region"]);
        scan("--agg sum:carrier").fails_with(&["sum:carrier"]);
    }
    assert_eq!(
        counts(
            &dir.summary("scan calls.csv --where 'duration>50' --count"),
            ["matched", "not_compared"]
        ),
        [2, 1]
    );
    let ran =
        dir.write("cut.gz", [0x1f, 0x8b, 8]).run("scan cut.gz calls.csv --select id --limit 1");
    ran.fails_with(&["cut.gz"]);
    assert_eq!(ran.stdout, b"id\na\n");
}

#[test]
fn a_scrub_fails_closed() {
    let dir = Dir::new();
    dir.write("dnc", "n\n+12025550143\n").ok("load dnc dnc --key n");
    dir.write("list", "phone\n2025550143\n+12025550144\nunknown\n");
    assert_eq!(dir.ok("scan list --where 'phone not in dnc'"), "phone\n+12025550144\n");
}

#[test]
fn slashed_dates_are_settled_by_their_column() {
    let dir = Dir::new();
    dir.write("a", "id,on\n1,02/04/2025\n").write("b", "id,on\n2,31/01/2025\n");
    assert_eq!(dir.ok("scan a b --where 'on>2025-03-01' --select id"), "id\n1\n");
    dir.run("scan a --where 'on>2025-03-01'").fails_with(&["--date-order"]);
}

#[test]
fn a_scrub_with_no_region_passes_no_bare_digits() {
    let dir = Dir::new();
    dir.write("dnc", "n\n+16464123456\n+441149601234\n").ok("load dnc dnc --key n");
    // The first is a valid number in New Zealand too, and the second begins like an exit code.
    let scrub = "scan - --where 'phone not in dnc'";
    dir.pipe(scrub, "phone\n6464123456\n01149601234\n").fails_with(&["--region", "--numbers"]);
    let list = "phone\n442079460123\n+12025550144\n";
    let ran = dir.pipe(scrub, list);
    assert_eq!(ran.exits(0), "phone\n+12025550144\n");
    assert!(ran.stderr.contains("--numbers international"), "{ran:?}");
    assert_eq!(dir.pipe(&format!("{scrub} --numbers international"), list).exits(0), list);
}

#[test]
fn a_date_of_bare_digits_is_explained() {
    with_calls().run("scan calls.csv --where 'start>20250302'").fails_with(&["taken as a number"]);
}

#[test]
fn a_broken_json_line_adds_no_column() {
    let ran = Dir::new().pipe("scan -", "{\"a\":1}\nbroken\n{\"z\":1,\n{\"b\":2,\"a\":3}\n");
    assert_eq!(ran.exits(0), "a,b\n1,\n3,2\n");
}

#[test]
fn decimal_commas_are_numbers_unless_they_may_part_thousands() {
    let dir = Dir::new();
    dir.write("calls.csv", "id;cost\na;0,0589\nb;12,5\nc;1,234\nd;-0,125\n")
        .ok("load calls calls.csv --key id --match text");
    assert_eq!(rows(&dir, "--agg sum:cost"), "12.4339");
    assert_eq!(rows(&dir, "--where 'cost>0.05' --sort -cost --select id"), "b a");
    assert_eq!(dir.ok("get calls b"), "query,key,cost\nb,b,\"12,5\"\n");
}

#[test]
fn a_space_after_every_separator_of_the_header_is_part_of_it() {
    let dir = Dir::with_ported();
    dir.write("calls.csv", "id, called, carrier\na, 2025550143, alpha\nb,2025550144,  beta\n")
        .ok("load calls calls.csv --key id --match text");
    assert_eq!(rows(&dir, "--where carrier=alpha"), "a,2025550143,alpha");
    assert_eq!(rows(&dir, "--where id=b"), "b,2025550144, beta");
    assert_eq!(
        dir.ok("enrich calls.csv --from ported --by called --set carrier=LRN --add lrn"),
        "id, called, carrier, lrn\na, 2025550143, 3035550100, 3035550100\nb,2025550144, 3035550101, 3035550101\n"
    );
    assert_eq!(dir.pipe("scan -", "a,b, c\nx, y, z\n").exits(0), "a,b,c\nx, y, z\n");
}

#[test]
fn a_date_in_any_column_needs_its_order_only_if_that_matters() {
    let dir = Dir::new();
    dir.write("d.csv", "id,when\na,04/03/2025\nb,25/03/2025\n");
    dir.run("scan d.csv -w '*>2025-03-20'").fails_with(&["--date-order"]);
    assert_eq!(dir.ok("scan d.csv -w '*>2025-03-20' --date-order dmy --select id"), "id\nb\n");
    assert_eq!(dir.ok("scan d.csv -w '*>2025-01-20' --count"), "2\n");
}

#[test]
fn a_column_that_is_selected_twice_is_sorted_whole() {
    let ran = Dir::new().pipe("scan - --select a,a --sort a", "a,b\n2,x\n1,y\n");
    assert_eq!(ran.exits(0), "a,a\n1,1\n2,2\n");
}

#[test]
fn the_output_may_not_be_an_input() {
    let dir = Dir::new();
    dir.write("calls/a.csv", "a\n1\n")
        .run("scan calls -w a=2 -o calls/a.csv")
        .fails_with(&["inputs"]);
    assert_eq!(dir.read("calls/a.csv"), "a\n1\n");
}

#[test]
fn the_start_of_a_number_is_read_alike_with_a_region_and_without() {
    for region in ["", "--region US"] {
        let line = format!("scan - -w 'n is +52155*' --count {region}");
        assert_eq!(Dir::new().pipe(&line, "n\n+5215512345678\n").exits(0), "1\n");
    }
}

#[test]
fn a_value_that_holds_another_delimiter_changes_nothing() {
    let dir = Dir::new();
    for odd in ["Bob; Cy", "Bob|2025550100", "Bob\tCy"] {
        for (rows, place) in [(2, 1), (3, 1), (3, 2), (60, 50), (200, 98)] {
            let name = |row| if row == place { odd } else { "Ann" };
            let text = String::from_iter((0..rows).map(|row| format!("Easton,{}\n", name(row))));
            dir.write("people", format!("town,name\n{text}"));
            assert_eq!(dir.ok("scan people --count"), format!("{rows}\n"), "{odd} {place}");
        }
    }
    dir.write("names", "name\nAnn\nBob; Cy\nDi\n");
    assert_eq!(dir.ok("scan names --count"), "3\n");
    dir.write("names", format!("name\n{}", "Ann\nBob; Cy\nDi\nEd\n".repeat(5)));
    assert_eq!(dir.ok("scan names --count"), "20\n");
}

#[test]
fn a_prefix_finds_the_prefixes_under_it() {
    let dir = Dir::new();
    dir.write("deck", "p,count\n1202555,1\n1303,1\n").ok("load t deck --key p --match prefix");
    let mut scan = dir.command("scan --table t --group-by count --where");
    assert_eq!(scan.arg("key is +1202*").output().unwrap().stdout, b"count,count_2\n1,1\n");
}
