//! `enrich` of trees: what is skipped, what is redone, and what is never overwritten.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Dir, counts};

const CALLS: &str = "called,lrn\n2025550143,\n";
const MIRROR: &str = "enrich cdr --from ported --by called --set lrn --out out";

fn with_calls() -> Dir {
    let dir = Dir::with_ported();
    dir.write("cdr/a.csv", CALLS).write("cdr/2025/b", CALLS).write("cdr/2025/empty", "");
    dir
}

fn port_again(dir: &Dir) {
    dir.write("ported.csv", "number,LRN\n2025550143,777\n").ok("load ported ported.csv --merge");
}

fn done(dir: &Dir, command: &str) -> [u64; 2] {
    counts(&dir.summary(command), ["files", "skipped"])
}

#[test]
fn a_rerun_skips_what_is_finished_and_redoes_what_is_stale() {
    let dir = with_calls();
    assert_eq!(done(&dir, &format!("{MIRROR} --dry-run")), [3, 0]);
    assert!(!dir.path("out").exists());
    assert_eq!(done(&dir, &format!("{MIRROR} --audit audit")), [3, 0]);
    assert_eq!(
        [dir.read("out/2025/b"), dir.read("out/2025/empty")],
        ["called,lrn\n2025550143,3035550100\n", ""]
    );
    assert_eq!(done(&dir, MIRROR), [0, 3]);
    dir.write("cdr/a.csv", CALLS.replace("43", "44"));
    fs::remove_file(dir.path("out/2025/b")).unwrap();
    assert_eq!(done(&dir, &format!("{MIRROR} --audit audit")), [2, 1]);
    assert_eq!(dir.read("audit").lines().count(), 5);
    assert_eq!(done(&dir, &format!("{MIRROR} --on-miss empty")), [3, 0]);
    for _ in 0..3 {
        assert_eq!(done(&dir, MIRROR)[0] + done(&dir, &format!("{MIRROR} --on-miss empty"))[0], 6);
    }
    port_again(&dir);
    assert_eq!(done(&dir, &format!("{MIRROR} --on-miss empty")), [3, 0]);
    assert_eq!(dir.read("out/2025/b"), "called,lrn\n2025550143,777\n");
}

#[test]
fn other_peoples_files_need_force() {
    let dir = with_calls();
    dir.write("out/a.csv", "mine").write("cdr/notes.txt", "Dear all,\nthese are calls.\n");
    dir.run(MIRROR).fails_with(&["out/a.csv", "--force", "cdr/notes.txt"]);
    assert_eq!(dir.read("out/a.csv"), "mine");
    fs::remove_file(dir.path("cdr/notes.txt")).unwrap();
    dir.write("out/2025/b", "edited").run(MIRROR).fails_with(&["out/2025/b", "edited"]);
    assert_eq!(done(&dir, &format!("{MIRROR} --force")), [2, 1]);
    dir.write("february/a.csv", "called,lrn\n")
        .run(&MIRROR.replace("cdr", "february"))
        .fails_with(&["out/a.csv", "made from"]);
}

#[test]
fn outputs_stay_out_of_the_input_and_as_private_as_it() {
    let dir = with_calls();
    for out in ["cdr", "cdr/new/out", "./cdr/../cdr/2025"] {
        dir.run(&MIRROR.replace("--out out", &format!("--force --out {out}")))
            .fails_with(&["inside the input"]);
    }
    dir.run("enrich cdr --from ported --by called --set lrn").fails_with(&["--out", "--in-place"]);
    fs::set_permissions(dir.path("cdr/a.csv"), Permissions::from_mode(0o600)).unwrap();
    fs::set_permissions(dir.path("cdr/2025"), Permissions::from_mode(0o700)).unwrap();
    dir.ok(MIRROR);
    for name in ["out/a.csv", "out/2025/b"] {
        assert_eq!(fs::metadata(dir.path(name)).unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn in_place_never_applies_an_edit_twice() {
    let dir = Dir::with_ported();
    dir.write("cdr/day/bare", "2025550143,x\n")
        .write("ported.csv", "number,LRN\n3035550100,999\n")
        .ok("load ported ported.csv --merge");
    fs::set_permissions(dir.path("cdr/day/bare"), Permissions::from_mode(0o640)).unwrap();
    let add = "--from ported --by 1 --add lrn --in-place --settle 0s";
    assert_eq!(done(&dir, &format!("enrich cdr {add}")), [1, 0]);
    fs::rename(dir.path("cdr/day/bare"), dir.path("cdr/day/bare.1")).unwrap();
    assert_eq!(done(&dir, &format!("enrich cdr/day/bare.1 {add}")), [0, 1]);
    let rewrite = "enrich cdr --from ported --by 1 --set 1=LRN --in-place --settle 0s";
    port_again(&dir);
    assert_eq!(done(&dir, &format!("enrich cdr/day {add}")), [1, 0]);
    assert_eq!(dir.read("cdr/day/bare.1"), "2025550143,x,777\n");
    dir.write("ported.csv", "number,LRN\n2025550143,3035550100\n")
        .ok("load ported ported.csv --merge");
    assert_eq!([done(&dir, rewrite), done(&dir, rewrite)], [[1, 0], [0, 1]]);
    port_again(&dir);
    dir.run(rewrite).fails_with(&["bare.1", "left alone"]);
    assert_eq!(dir.read("cdr/day/bare.1"), "3035550100,x,777\n");
    assert_eq!(
        fs::metadata(dir.path("cdr/day/bare.1")).unwrap().permissions().mode() & 0o777,
        0o640
    );
}

#[test]
fn in_place_leaves_alone_what_a_switch_may_still_write() {
    let dir = with_calls();
    let command = "enrich cdr --from ported --by called --set lrn --in-place";
    dir.run(command).fails_with(&["cdr/a.csv", "--settle"]);
    dir.write("cdr/open", CALLS).write("elsewhere/soft", CALLS).write("elsewhere/hard", CALLS);
    let _open = File::options().append(true).open(dir.path("cdr/open")).unwrap();
    symlink(dir.path("elsewhere/soft"), dir.path("cdr/soft")).unwrap();
    symlink(dir.path("elsewhere"), dir.path("cdr/linked")).unwrap();
    fs::hard_link(dir.path("elsewhere/hard"), dir.path("cdr/hard")).unwrap();
    dir.run(&format!("{command} --settle 0s")).fails_with(&[
        "cdr/open: it is open",
        "cdr/soft: it is a link",
        "cdr/hard: it is a link",
        "cdr/linked/soft",
    ]);
    assert_eq!(["cdr/open", "cdr/soft", "cdr/hard"].map(|name| dir.read(name)), [CALLS; 3]);
    assert_eq!(dir.read("cdr/a.csv"), "called,lrn\n2025550143,3035550100\n");
}
