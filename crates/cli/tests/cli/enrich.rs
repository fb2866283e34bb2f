//! `enrich` of one input: the bytes that change, and those that do not.

use std::io::Read;

use crate::support::{Dir, counts, gzip, zip};

fn enriched(calls: &str, options: &str) -> String {
    Dir::with_ported()
        .pipe(&format!("enrich - --from ported --by called {options}"), calls)
        .exits(0)
}

#[test]
fn only_the_named_field_changes() {
    let calls = "\u{feff}id; Called ;lrn\r\n# note\r\n1;\"+1 202 555 0143\"; \"old\" \r\n\r\n2;2025550199;old\r\n3;2025550144;";
    assert_eq!(
        enriched(calls, "--set lrn"),
        calls.replace("\"old\"", "\"3035550100\"") + "3035550101"
    );
}

#[test]
fn misses_follow_on_miss_and_non_numbers_stay() {
    let calls = "called,lrn\n2025550199,old\n911,old\n";
    assert_eq!(enriched(calls, "--set lrn --on-miss empty"), "called,lrn\n2025550199,\n911,old\n");
    assert_eq!(
        enriched(calls, "--set lrn --on-miss number"),
        "called,lrn\n2025550199,2025550199\n911,old\n"
    );
}

#[test]
fn an_added_field_lands_in_one_column() {
    let calls = "called,a,b\n2025550143\n911,1,2\n2025550144,1,2,extra\n";
    let expected = "called,a,b,lrn,again\n2025550143,,,3035550100,3035550100\n911,1,2,,\n2025550144,1,2,3035550101,3035550101,extra\n";
    assert_eq!(enriched(calls, "--add lrn --add again=LRN"), expected);
    Dir::with_ported()
        .pipe("enrich - --from ported --by called --add lrn", "called,lrn\n")
        .fails_with(&["already", "--set"]);
}

#[test]
fn values_are_quoted_and_encoded_as_the_file_needs() {
    let dir = Dir::new();
    dir.write("feed.csv", "n,v\n2025550143,\"Zoë; \"\"Z\"\"\"\n2025550144,\n2025550145,東\n");
    let command = "enrich - --feed feed.csv --feed-key n --region US --by called --set v --encoding windows-1252";
    let ran = dir.pipe(command, b"v;called;x\nold;2025550143;\xe9\nold;2025550144;\n");
    assert_eq!(ran.stdout, b"v;called;x\n\"Zo\xeb; \"\"Z\"\"\";2025550143;\xe9\nold;2025550144;\n");
    dir.pipe(command, "v;called\n;2025550145\n").fails_with(&["standard input:2", "windows-1252"]);
}

#[test]
fn a_feed_takes_any_option_of_load() {
    let dir = Dir::new();
    dir.write("feed", "2025550143|1\n2025550143|2\n")
        .write("calls.csv", "called,lrn\n2025550143,\n");
    let command = "enrich calls.csv --feed feed --feed-key 1 --region US --by called --set lrn=2";
    dir.run(command).fails_with(&["feed:1", "feed:2", "--feed-on-conflict", "--feed-latest-by"]);
    assert_eq!(
        dir.ok(&format!("{command} --feed-on-conflict last --feed-no-header")),
        "called,lrn\n2025550143,2\n"
    );
    assert!(!dir.path("numdip-store").exists());
}

#[test]
fn unreadable_rows_are_copied_counted_and_shown() {
    let dir = Dir::with_ported();
    let calls = "called,lrn\n\"2025550143,a\n2025550143\n2025550143,b\n2025550199,c\nanonymous,d\n";
    let ran = dir
        .write("calls.csv", calls)
        .run("enrich calls.csv --from ported --by called --set lrn --audit audit.csv");
    assert_eq!(ran.exits(0), calls.replace(",b", ",3035550100"));
    assert!(
        ran.stderr.contains("calls.csv:2: a quote") && ran.stderr.contains("calls.csv:3: "),
        "{}",
        ran.stderr
    );
    assert_eq!(
        dir.read("audit.csv"),
        "file,line,number,column,before,after\ncalls.csv,4,2025550143,lrn,b,3035550100\n"
    );
    let summary = dir.summary("enrich calls.csv --from ported --by called --set lrn --dry-run");
    assert_eq!(
        counts(
            &summary,
            ["files", "rows", "matched", "missed", "not_numbers", "malformed", "changed"]
        ),
        [1, 5, 1, 1, 1, 2, 1]
    );
    let wrong = dir.run("enrich calls.csv --from ported --by lrn --set called=LRN --quiet");
    assert!(wrong.stderr.contains("no row held a number"), "{}", wrong.stderr);
}

#[test]
fn json_and_xml_keep_their_spelling() {
    let json = "{ \"called\": \"2025550143\", \"lrn\": null }\n{\"lrn\":1,\"called\":2025550144}\n{\"called\":\"2025550144\" }\n{broken\n";
    let expected = "{ \"called\": \"2025550143\", \"lrn\": \"3035550100\" }\n{\"lrn\":3035550101,\"called\":2025550144}\n{\"called\":\"2025550144\",\"lrn\":\"3035550101\" }\n{broken\n";
    assert_eq!(enriched(json, "--set lrn"), expected);
    let xml = "<a><c called='2025550143' lrn='1'/><c called='2025550144'><x:lrn /></c><c called='2025550144'/></a>";
    let expected = "<a><c called='2025550143' lrn=\"3035550100\"/><c called='2025550144'><x:lrn >3035550101</x:lrn></c><c called='2025550144' lrn=\"3035550101\"/></a>";
    assert_eq!(enriched(xml, "--set lrn"), expected);
}

#[test]
fn compression_is_written_back_as_it_was_found() {
    let (dir, calls) =
        (Dir::with_ported(), format!("called,lrn\n{}", "2025550143,x\n".repeat(50_000)));
    let (command, expected) =
        ("enrich - --from ported --by called --set lrn", calls.replace('x', "3035550100"));
    let mut unpacked = String::new();
    flate2::read::GzDecoder::new(&dir.pipe(command, gzip(&calls)).stdout[..])
        .read_to_string(&mut unpacked)
        .unwrap();
    assert!(unpacked == expected);
    let packed = dir.pipe(command, zstd::encode_all(calls.as_bytes(), 0).unwrap()).stdout;
    assert!(zstd::decode_all(&packed[..]).unwrap() == expected.as_bytes());
    dir.pipe(command, zip(&[("a", calls.as_bytes())])).fails_with(&["zip", "unpack"]);
}

#[test]
fn an_audit_replaces_nothing_of_value() {
    let dir = Dir::with_ported();
    dir.write("calls", "called,lrn\n2025550143,old\n").write("notes", "mine\n");
    let run = |options: &str| {
        let feed = "--feed ported.csv --feed-key number --region US";
        dir.run(&format!("enrich calls {feed} --by called --set lrn {options}"))
    };
    for used in ["calls", "./ported.csv", "out --output ./out"] {
        run(&format!("--force --audit {used}")).fails_with(&["not an input"]);
    }
    run("--audit notes").fails_with(&["--force"]);
    assert_eq!(dir.read("notes"), "mine\n");
    let edit = "calls,2,2025550143,lrn,old,3035550100\n";
    run("--audit notes --dry-run --force").exits(0);
    assert_eq!(dir.read("notes"), format!("file,line,number,column,before,proposed\n{edit}"));
    run("--audit notes").exits(0);
    run("--audit notes --in-place --settle 0").exits(0);
    run("--audit notes --dry-run --force").fails_with(&["real run"]);
    assert_eq!(dir.read("notes"), format!("file,line,number,column,before,after\n{edit}{edit}"));
}

fn with_names() -> Dir {
    let dir = Dir::new();
    dir.write("t.csv", "n,name\n+12025550143,Bob\n+12025550144,José\n").ok("load t t.csv --key n");
    dir
}

const WIDTHS: &str = "[columns]
    n = { start = 1, width = 12 }
    name = { start = 13, width = 6 }
    dur = { start = 19, width = 3 }";

#[test]
fn widths_in_characters_are_kept() {
    let dir = with_names();
    dir.write("w.toml", format!("count_characters = true\n{WIDTHS}"));
    dir.write("calls", "+12025550143Zoë   842\n+12025550144Al    842\n");
    assert_eq!(
        dir.ok("enrich calls --layout w.toml --from t --by n --set name -o -"),
        "+12025550143Bob   842\n+12025550144José  842\n"
    );
}

#[test]
fn widths_in_bytes_are_those_of_the_files_own_encoding() {
    let dir = Dir::new();
    dir.write("w.toml", WIDTHS).write("calls", b"+12025550143\x93\x8c\x8b\x9e  842\n");
    let rows = dir.ok("scan calls --layout w.toml --encoding shift_jis");
    assert_eq!(rows, "n,name,dur\n+12025550143,東京,842\n");
}

#[test]
fn xml_and_json_take_values_in_their_own_encoding() {
    let dir = with_names();
    for (calls, written) in [
        ("<r><c><n>+12025550144</n></c></r>", &b"<name>Jos\xe9</name>"[..]),
        (r#"{"n":"+12025550144"}"#, b"\"name\":\"Jos\xe9\""),
    ] {
        let ran = dir.pipe("enrich - --encoding windows-1252 --from t --by n --add name", calls);
        assert!(ran.stdout.windows(written.len()).any(|it| it == written), "{ran:?}");
    }
}

#[test]
fn xml_that_is_not_utf8_keeps_its_bytes_wherever_they_are() {
    let dir = with_names();
    let calls = |name: &[u8]| {
        let start = b"<r><!-- \xe9 --><c by='Ren\xe9'><n>+12025550144</n><a>\xe9 &amp; co</a>";
        [&start[..], b"<b><![CDATA[\xe9]]></b><name>", name, b"</name></c></r>"].concat()
    };
    dir.write("calls.xml", calls(b"\xe8"));
    let ran = dir.run("enrich calls.xml --encoding windows-1252 --from t --by n --set name");
    assert_eq!(ran.stdout, calls(b"Jos\xe9"), "{ran:?}");
    dir.run("load calls calls.xml --key n").fails_with(&["UTF-8"]);
}

#[test]
fn fields_that_overlap_cannot_both_be_set() {
    let calls = r#"{"n":"+12025550143","a":{"b":"x"}}"#;
    let line = "enrich - --from t --by n --set a=name --set a.b=name";
    with_names().pipe(line, calls).fails_with(&["overlaps"]);
}

#[test]
fn a_restored_store_does_not_pass_for_the_one_that_it_replaced() {
    let dir = with_names();
    dir.ok("publish backup");
    dir.write("calls/a.csv", "n,name\n+12025550143,\n");
    for name in ["Al", "Di"] {
        dir.ok(&format!("follow backup --once --store {name}"));
        let merge = format!("load t - --merge --store {name}");
        dir.pipe(&merge, format!("n,name\n+12025550143,{name}\n")).exits(0);
        dir.ok(&format!("enrich calls --from t --by n --set name --out out --store {name}"));
        assert_eq!(dir.read("out/a.csv"), format!("n,name\n+12025550143,{name}\n"));
    }
}

#[test]
fn a_feeds_empty_cell_erases_nothing() {
    let dir = Dir::new();
    dir.write("feed", "n,lrn,spid\n+12025550143,,1\n")
        .write("calls", "n,lrn,spid\n+12025550143,a,b\n");
    let rows = dir.ok("enrich calls --feed feed --feed-key n --by n --set lrn --set spid");
    assert_eq!(rows, "n,lrn,spid\n+12025550143,a,1\n");
}

#[test]
fn a_file_that_was_compressed_after_a_run_in_place_is_not_edited_twice() {
    let dir = Dir::new();
    dir.write("feed", "n,to\n+12025550143,+12025550144\n+12025550144,+12025550145\n");
    dir.write("calls/a", "n,x\n+12025550143,1\n").ok("load t feed --key n");
    let line = "enrich calls --from t --by n --set n=to --in-place --settle 0";
    dir.ok(line);
    dir.write("calls/a.1.gz", crate::support::gzip(dir.read("calls/a")));
    std::fs::remove_file(dir.path("calls/a")).unwrap();
    assert_eq!(dir.summary(line)["skipped"], 1);
}

#[test]
fn standard_output_by_name_is_never_replaced() {
    let dir = Dir::with_ported();
    let log = std::fs::File::options().append(true).open(dir.write("log", "earlier\n").path("log"));
    let mut export = dir.command("export ported -o /dev/stdout");
    assert!(export.stdout(log.unwrap()).status().unwrap().success());
    assert!(dir.read("log").starts_with("earlier\nkey,"));
}
