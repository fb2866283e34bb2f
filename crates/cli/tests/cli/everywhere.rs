//! What holds for every command.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::support::Dir;

#[test]
fn an_unknown_table_lists_the_known_ones() {
    let dir = Dir::with_ported();
    for command in [
        "get nope 1",
        "info nope",
        "export nope",
        "rejects nope",
        "history nope",
        "drop nope",
        "verify nope",
    ] {
        dir.run(command).fails_with(&["nope", "ported"]);
    }
    dir.run("load ../up ported.csv --key number").fails_with(&["cannot name a table"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let dir = Dir::new();
    let rows: String = (0..50_000).map(|line| format!("+120255{line:05},x\n")).collect();
    dir.write("many.csv", format!("number,v\n{rows}"));
    dir.ok("load t many.csv --key number");
    for command in [
        "export t",
        "scan many.csv",
        "scan --table t",
        "enrich many.csv --from t --by number --set v",
        "changes t --since 0",
    ] {
        let mut child =
            dir.command(command).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{command}");
    }
}

#[test]
fn what_holds_numbers_is_private() {
    let dir = Dir::with_ported();
    dir.write("calls.csv", "called,lrn\n2025550143,\n");
    dir.ok("enrich calls.csv --from ported --by called --set lrn --audit audit.csv");
    dir.ok("export ported --output all.csv");
    let mut paths = Vec::from_iter(
        fs::read_dir(dir.path("numdip-store/ported")).unwrap().map(|entry| entry.unwrap().path()),
    );
    paths.extend(["numdip-store", "audit.csv", "all.csv"].map(|name| dir.path(name)));
    for path in paths {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn verify_names_a_damaged_file_and_drop_removes_it() {
    let dir = Dir::with_ported();
    dir.ok("verify");
    let path = dir.path("numdip-store/ported/v1-0.rows");
    let mut bytes = fs::read(&path).unwrap();
    bytes[20] ^= 1;
    fs::write(path, bytes).unwrap();
    dir.run("verify").fails_with(&["v1-0.rows", "damaged"]);
    dir.run("get ported 2025550143").fails_with(&["damaged"]);
    dir.ok("drop ported");
    assert!(dir.objects("tables").is_empty());
}

#[test]
fn an_output_is_compressed_as_its_name_says() {
    let dir = Dir::with_ported();
    let bytes = |name: &str| std::fs::read(dir.path(name)).unwrap();
    dir.ok("export ported -o a.csv.gz");
    let unpacked = std::io::read_to_string(flate2::read::GzDecoder::new(&bytes("a.csv.gz")[..]));
    assert_eq!(unpacked.unwrap(), dir.ok("export ported"));
    dir.ok("export ported -o a.jsonl.zst");
    let unpacked = zstd::decode_all(&bytes("a.jsonl.zst")[..]).unwrap();
    assert_eq!(unpacked, dir.ok("export ported --format jsonl").as_bytes());
    dir.run("export ported -o a.zip").fails_with(&[".gz"]);
    dir.run("enrich ported.csv --from ported --by number --set LRN -o b.gz").fails_with(&["gzip"]);
    dir.ok("enrich a.csv.gz --from ported --by key --set LRN -o b.gz");
}

#[test]
fn man_pages_and_completions_follow_from_the_flags() {
    let dir = Dir::new();
    dir.ok("man pages");
    assert!(dir.read("pages/numdip-calls-import.1").contains(r"\-\-account"));
    assert!(dir.ok("completions bash").contains("--shard-by"));
}
