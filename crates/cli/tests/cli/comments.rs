//! Lines that begin with `#`: which are comments, and which are rows.

use crate::support::{Dir, counts};

#[test]
fn a_full_row_is_data_and_comments_are_counted() {
    let dir = Dir::with_ported();
    let text = "caller,called,lrn\n#31#2025550100,2025550143,\n# a,b,c\n#short,\"open\n#N/A,2025550144,\"a\nb\"\n####\n";
    dir.write("a.csv", text);
    assert_eq!(
        dir.ok("scan a.csv --where called=2025550143"),
        "caller,called,lrn\n\"#31#2025550100\",2025550143,\n"
    );
    assert_eq!(counts(&dir.summary("scan a.csv --count"), ["rows", "comments"]), [2, 3]);
    let ran = dir.run("enrich a.csv --from ported --by called --set lrn");
    assert_eq!(ran.exits(0), text.replace("43,", "43,3035550100").replace("a\nb", "3035550101"));
    assert!(ran.stderr.contains("rows 2,") && ran.stderr.contains("comments 3"), "{ran:?}");
    let summary = dir.summary("load t a.csv --key called --region US");
    assert_eq!(counts(&summary, ["read", "keys", "comments"]), [2, 2, 3]);
    assert!(summary["suggestions"][0].as_str().unwrap().contains("read as rows (2)"));
    assert!(dir.summary("load ported ported.csv").get("comments").is_none());
}

#[test]
fn a_file_with_no_header_may_begin_with_such_rows() {
    let dir = Dir::new();
    for (rest, rows) in [("", "1\n"), ("100,2025550144\n", "2\n")] {
        dir.write("a", format!("# calls\n#31#2025550100,2025550143\n{rest}"));
        assert_eq!(dir.ok("scan a --where '2~555' --no-header --count"), rows);
    }
}

#[test]
fn a_row_that_is_commented_out_is_no_key() {
    let dir = Dir::new();
    dir.write("a", "n,v\n#2025550143,x\n#+12025550145,x\n+12025550144,y\n");
    for kind in ["exact", "prefix"] {
        let summary = dir.summary(&format!("load {kind} a --key n --region US --match {kind}"));
        assert_eq!(counts(&summary, ["keys", "rejected"]), [1, 2], "{kind}");
    }
}

#[test]
fn our_own_csv_reads_back() {
    let dir = Dir::new();
    dir.write("a", "id,v\n\"# 7\",#a\nb,c\n").ok("load t a --key id --match text");
    let exported = dir.ok("export t");
    assert_eq!(exported, "key,v\n\"# 7\",#a\nb,c\n");
    assert_eq!(dir.pipe("scan -", &exported).exits(0), exported);
}
