//! The stores in `tests/format-1*` were written once, and every later reader must understand them.
//! Never write them again: a new format gets a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::server::Server;
use crate::support::Dir;

const TABLES: [&str; 5] = ["ported", "world", "rates", "blocks", "sites"];

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1")
}

/// Runs a command on the kept store.
#[track_caller]
fn kept(dir: &Dir, line: &str) -> String {
    dir.ok(&format!("{line} --store '{}'", golden().display()))
}

/// Makes the deliveries from which the kept store was made.
fn deliver(dir: &Dir) {
    let load = |options: &str, rows: &str| dir.pipe(&format!("load {options} -"), rows).exits(0);
    // One block is a bitmap and one a list. `lrn` is coded, and `id` is digits.
    let lines = (5_550_000..5_550_900).chain(5_560_000..5_560_040);
    let rows = lines.map(|line| format!("202{line},303555010{},D{:04}\n", line % 7, line % 997));
    let ported = format!("n,lrn,id\n{}", String::from_iter(rows));
    load("ported --key n --region US --source north", &ported);
    load("ported --delete-when lrn=", "n,lrn,id\n2025550001,,\n2025550002,3035550199,0042\n");
    load(
        "ported --source south",
        "n,lrn\n2025550001,4155550100\n2025550003,4155550101\nunknown,1\n",
    );
    load(
        "world --key n --on-conflict all",
        "n,name\n+12025550143,Ann\n+442079460123,Zoë\n+442079460123,Bo\n+61255501234,\n",
    );
    load(
        "rates --key prefix --match prefix --effective from",
        "prefix,rate,from\n1,0.0040,2020-01-01\n1415,0.0052,2021-01-01\n1415,0.0048,2022-01-01\n",
    );
    load(
        "blocks --key range --match range --region US",
        "range,holder\n2025550100..2025550199,alpha\n2025550140..2025550149,beta\n",
    );
    // `note` is long enough for FSST and `name` is plain. `tags` is JSON that half of the rows lack,
    // and `rare` lists its rows.
    let words = ["north", "mast", "fibre", "relay", "harbour", "cabinet", "exchange"];
    let sites = (0..100_usize).map(|site| {
        let word = |place: usize| words[(site / 7_usize.pow(place as u32 % 3) + place / 3) % 7];
        let text = |count: usize| Vec::from_iter((0..count).map(word)).join(" ");
        let tags = if site % 2 == 0 { format!(r#","tags":[{site},null]"#) } else { String::new() };
        let rare = if site == 50 { r#","rare":true"# } else { "" };
        format!(r#"{{"id":"site-{site}","name":"{}","note":"{}"{tags}{rare}}}"#, text(3), text(30))
            + "\n"
    });
    load("sites --key id --match text", &String::from_iter(sites));
}

#[test]
fn a_store_of_format_1_holds_what_was_delivered() {
    let dir = Dir::new();
    deliver(&dir);
    assert_eq!(kept(&dir, "verify --json"), "{\"tables\":5,\"damaged\":0}\n");
    for table in TABLES {
        let export = format!("export {table} --format jsonl");
        assert!(kept(&dir, &export) == dir.ok(&export), "{table}");
    }
    assert_eq!(kept(&dir, "rejects ported"), dir.ok("rejects ported"));
}

#[test]
fn a_store_of_format_1_answers_look_ups() {
    let dir = Dir::new();
    for (command, answer) in [
        ("get ported 2025550000", "2025550000,+12025550000,3035550101,D0698\n"),
        ("get ported 2025560039", "2025560039,+12025560039,3035550102,D0767\n"),
        ("get ported 2025550001", "2025550001,+12025550001,4155550100,\n"),
        ("get ported 2025550002", "2025550002,+12025550002,3035550199,0042\n"),
        (
            "get world +442079460123",
            "+442079460123,+442079460123,Zoë\n+442079460123,+442079460123,Bo\n",
        ),
        ("get rates +14155550117 --at 2020-06-01", "+14155550117,+14155550117,0.0040,2020-01-01\n"),
        ("get rates +14155550117", "+14155550117,+14155550117,0.0048,2022-01-01\n"),
        ("get blocks 2025550143", "2025550143,+12025550143,beta\n"),
        ("get blocks 2025550150", "2025550150,+12025550150,alpha\n"),
        (
            "scan --table sites --where key=site-50 --select name,tags,rare",
            "mast north mast,\"[50,null]\",true\n",
        ),
    ] {
        assert_eq!(kept(&dir, command).split_once('\n').unwrap().1, answer, "{command}");
    }
    assert!(kept(&dir, "get sites site-8").contains("site-8,mast mast north,"));
    let changes = kept(&dir, "changes ported --since 1 --format jsonl");
    let changes =
        changes.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    assert_eq!(Vec::from_iter(changes.map(|it| it["op"].clone())), ["removed", "changed", "added"]);
}

/// The kept calls are a roll-up and a segment of imports, and a server's segment, state and log.
#[test]
fn calls_balances_and_blocks_of_format_1_come_back() {
    let dir = Dir::new();
    let mut copy = Command::new("cp");
    copy.arg("-R").arg(golden().with_file_name("format-1-calls")).arg(dir.path("numdip-store"));
    assert!(copy.status().unwrap().success());
    let server = Server::start(
        &dir,
        "calls = { keep = '36500d', keep_rollups = '36500d' }
        carriers.alpha = { deck = 'alpha', host = '192.0.2.1' }
        accounts.acme = { deck = 'retail' }
        accounts.paid = { deck = 'retail', prepaid = true }
        rules = [{ name = 'busy', per = ['account'], measure = 'attempts', window = '1h', max = 2, for = '36500d' }]",
    );
    assert_eq!(
        dir.ok("stats --group-by account --measures attempts,answered,refused,cost,price"),
        "account,attempts,answered,refused,cost,price\n\
         acme,2,1,1,0.1,0.3\nlate,1,1,0,0.3,\nnew,1,1,0,1.2,\nold,2,1,0,0.6,\npaid,1,1,0,0.4,1.2\n"
    );
    let calls = dir.objects("calls list --since 2025-03-02 --where duration>35");
    let shown = |it: &serde_json::Value| format!("{} {} {}", it["id"], it["called"], it["trunk"]);
    assert_eq!(
        Vec::from_iter(calls.iter().map(shown)),
        [r#"null "+12025550143" "west""#, r#""1" "+12025550143" null"#]
    );
    for top_up in [r#"{"id":"t1","amount":3}"#, r#"{"id":"t2","amount":5}"#] {
        let account = server.http("POST /v1/accounts/paid/credit", top_up).json(200);
        assert_eq!(account["balance"], "6.8");
    }
    assert!(server.tcp("redis", "ROUTE 6 acme x +12025550143\r\n").contains("held until 2126"));
}
