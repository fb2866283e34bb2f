//! `inspect`, and the commands that it suggests.

use crate::support::Dir;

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
