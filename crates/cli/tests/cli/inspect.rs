//! `inspect`, and the commands that it suggests.

use crate::support::{Dir, gzip};

#[track_caller]
fn suggestion(dir: &Dir, arguments: &str) -> String {
    let command =
        dir.summary(&format!("inspect {arguments}"))["command"].as_str().unwrap().to_owned();
    dir.ok(command.strip_prefix("numdip ").unwrap());
    command
}

#[test]
fn the_suggested_command_works() {
    let dir = Dir::with_ported();
    dir.write(
        "feed",
        "Ported numbers\nid;Bob's TN;since\n1;2025550143;2025-03-01\n2;(303) 555-0100;2025-03-02\n",
    );
    assert_eq!(
        suggestion(&dir, "feed --delimiter ';'"),
        "numdip load numbers feed --key \"Bob's TN\" --region US --delimiter ';'"
    );
    let shown = dir.ok("inspect feed");
    assert!(
        ["line 2", "national numbers (US)", "times", "2025550143 | (303) 555-0100"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
    let call = r#""","100","2025550143","out","","","","Dial","","2025-03-01 10:00:00",,"2025-03-01 10:01:00",60,0,"BUSY","BILLING""#;
    dir.write("cdr/Master.csv", format!("{call}\n"));
    assert_eq!(
        suggestion(&dir, "cdr"),
        "numdip enrich cdr --from ported --by called --out corrected --add lrn --region US --layout asterisk"
    );
}

#[test]
fn feeds_of_each_shape_get_their_own_keys() {
    for (feed, options) in [
        (
            "NPA,CO Code (NXX),town\n204,200,a\n204,201,b\n",
            "--key '1{NPA}{CO Code (NXX)}' --match prefix",
        ),
        ("# carriers\n1242357|a\n1242359|b\n", "--key 1 --match prefix --no-header"),
        (
            "prefix,rate,from\n44,1,2025-01-01\n44,2,2025-02-01\n",
            "--key prefix --match prefix --effective from",
        ),
        ("n,v\n+12025550143,a\n+12025550143,b\n", "--key n --on-conflict all"),
        ("first,last\n+12025550100,+12025550199\n", "--key first --key-end last --match range"),
        (
            "area;from;to;tax\n202;5550000;5550099;7743895280\n202;5550100;5550199;7743895280\n",
            "--key '{area}{from:07}' --key-end '{area}{to:07}' --match range --region US",
        ),
    ] {
        let command = suggestion(Dir::new().write("feed", feed), "feed");
        assert_eq!(command, format!("numdip load numbers feed {options}"));
    }
}

#[test]
fn compression_is_named() {
    let summary = Dir::new().write("a", gzip("n\n+12025550143\n")).summary("inspect a");
    assert_eq!(summary["format"], "csv, delimited by ',', packed in gzip");
}
