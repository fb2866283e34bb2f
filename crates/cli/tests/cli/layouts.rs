//! `enrich` and `load` under each built-in layout, and under the user's own.

use crate::support::Dir;

/// Checks that `enrich` turns each `[before>after]` of `marked` from the one into the other.
#[track_caller]
fn edits(options: &str, marked: &str) {
    let side = |side: usize| -> String {
        let pieces = marked.split(['[', ']']).enumerate();
        pieces
            .map(
                |(place, piece)| {
                    if place % 2 == 0 { piece } else { piece.split('>').nth(side).unwrap() }
                },
            )
            .collect()
    };
    let dir = Dir::with_ported();
    dir.write("ported.csv", "number,LRN,name\n2025550143,3035550100,\"a,b|c\\\"\n")
        .ok("load ported ported.csv");
    dir.write("fixed.toml", FIXED).write("calls", side(0));
    assert_eq!(dir.ok(&format!("enrich calls --from ported --by called {options}")), side(1));
}

const FIXED: &str = r#"
record_type = { start = 1, width = 1 }
[records.D]
called = { start = 2, width = 12 }
lrn = { start = 14, width = 12, align = "right", pad = "0" }
code = { start = 26, width = 2 }
"#;

#[test]
fn asterisk_rows_of_any_width_get_one_new_column() {
    let row = r#""","100","2025550143","out","""Jo"" <100>","SIP/a","SIP/b","Dial","SIP/x,60","2025-03-01 10:00:00",,"2025-03-01 10:01:00",60,0,"NO ANSWER","BILLING""#;
    let short = format!("{row}[>,,,3035550100]\n").repeat(40);
    edits(
        "--layout asterisk --add lrn",
        &format!("{short}{row},\"1740823200.1\",\"\"[>,3035550100]\n"),
    );
}

#[test]
fn freeswitch_names_may_hold_bare_quotes() {
    let rest = r#""default","2025-03-01 10:00:00","","2025-03-01 10:01:00","60","0","NO_ANSWER","u1","", "acme""#;
    edits(
        "--layout freeswitch --set called=LRN",
        &format!("\"Jo \"JJ\", Ltd\",\"100\",\"[2025550143>3035550100]\",{rest}\n"),
    );
}

#[test]
fn sip_proxies_escape_a_pipe() {
    let rows = "INVITE|a|b|c%7Cd|200|OK|1740823200|100|x|y|z|2025550143|h[>|a,b%7Cc\\]\nBYE|a|b|c|200|OK|1740823260||||||[>|]\n";
    edits("--layout kamailio --add name", rows);
    edits(
        "--layout opensips --map called=8 --add name",
        "INVITE|a|b|c|200|OK|1740823200|2025550143[>|a,b\\x7cc\\]\n",
    );
}

#[test]
fn cucm_keeps_its_row_of_types_and_its_other_files() {
    let calls = "\"cdrRecordType\",\"callingPartyNumber\",\"finalCalledPartyNumber\"[>,\"lrn\"]\nINTEGER,VARCHAR(50),VARCHAR(50)[>,]\n1,\"100\",\"2025550143\"[>,3035550100]\n";
    edits("--layout cucm --add lrn", calls);
    edits(
        "--layout cucm --add lrn",
        "\"cdrRecordType\",\"directoryNum\"\nINTEGER,VARCHAR(50)\n2,\"2025550143\"\n",
    );
}

#[test]
fn other_types_of_record_pass_through() {
    let call = "1,x,Normal,a\\,b,,,100,,2025550143,20250301100000.000[>,a\\,b|c\\\\]\n";
    edits(
        "--layout broadworks --add name",
        &format!("version=23.0 encoding=US-ASCII\n0,,Start\n{call}2,,End\n"),
    );
    let (stop, attempt) = (",\"a,b\"".repeat(19), ",".repeat(16));
    let records = format!(
        "STOP{stop},[2025550143>3035550100]\nSTART,2025550143\nATTEMPT{attempt},[2025550143>3035550100],x\n"
    );
    edits(
        "--layout ribbon --set called=LRN",
        &format!(
            "Sonus Networks, Inc.00000000FF6\n{records}03/01/2025 File administratively closed.\n"
        ),
    );
}

#[test]
fn fixed_width_values_are_padded_and_never_cut() {
    edits(
        "--layout fixed.toml --set lrn",
        "H20250301\r\nD2025550143  [000000000000>003035550100]OK\r\nT1\r\n",
    );
    let dir = Dir::with_ported();
    dir.write("fixed.toml", FIXED).write("calls", "D2025550143  000000000000OK\n");
    dir.run("enrich calls --layout fixed.toml --from ported --by called --set code=LRN")
        .fails_with(&["calls:1", "does not fit"]);
    dir.write("bad.toml", "[columns]\ncalled = 0\n")
        .run("scan calls --layout bad.toml")
        .fails_with(&["bad.toml", "called"]);
}

#[test]
fn npac_downloads_hold_octets_and_deletions() {
    let dir = Dir::new();
    dir.write("bulk", b"1|2025550143|3035550100|0001|20250301100000|\xff\xfe\"\r2|2025550144|3035550101|0001|20250301100000|\x01\r");
    dir.ok("load t bulk --layout npac --key number --keep lrn,spid --region US");
    dir.write("delta", format!("1|2025550143|{}1\r", "|".repeat(15)))
        .ok("load t delta --delete-when action=1");
    assert_eq!(dir.ok("export t"), "key,lrn,spid\n+12025550144,3035550101,0001\n");
}
