//! `publish`, `follow`, `near` and `duplicates`, with folders for buckets.

use crate::server::Server;
use crate::support::{Dir, counts};

#[test]
fn a_server_follows_and_goes_on_when_the_bucket_is_gone() {
    let dir = Dir::with_ported();
    std::fs::rename(dir.path("numdip-store"), dir.path("loader")).unwrap();
    dir.ok("publish bucket --store loader");
    let server = Server::start_with(&dir, "", "--follow bucket --every 20ms");
    let lrn =
        || server.http("GET /v1/lookup/ported/2025550143", "").json(200)["record"]["LRN"].clone();
    assert_eq!(lrn(), "3035550100");
    dir.write("delta.csv", "number,LRN\n2025550143,3035550199\n")
        .ok("load ported delta.csv --merge --store loader");
    dir.ok("publish bucket --store loader");
    server.logs("serving version 2 of ported");
    assert_eq!(lrn(), "3035550199");
    assert_eq!(dir.objects("changes ported --since 1").len(), 1);
    server.http("PATCH /v1/tables/ported", "number,LRN\n2025550143,1\n").json(409);
    std::fs::rename(dir.path("bucket"), dir.path("away")).unwrap();
    server.logs("cannot follow");
    assert_eq!(lrn(), "3035550199");
    std::fs::rename(dir.path("away"), dir.path("bucket")).unwrap();
    server.logs("following again");
}

#[test]
fn a_key_in_a_shard_that_is_not_followed_is_an_error() {
    let dir = Dir::new();
    let numbers = Vec::from_iter((200..260).map(|exchange| format!("202{exchange}0143")));
    dir.write("t.csv", format!("number,v\n{},x\n", numbers.join(",x\n")));
    dir.ok("load t t.csv --key number --region US --store loader");
    dir.ok("publish bucket --shard-by key --shards 4 --store loader");
    dir.run("follow bucket --once --shards 4").fails_with(&["no shard 4", "0 to 3"]);
    dir.ok("follow bucket --once --shards 0-1");
    assert_eq!(
        dir.summary("info t")["shards"].to_string(),
        r#"{"by":"key","count":4,"held":[0,1],"keys":[15,15]}"#
    );
    for whole in ["scan --table t --count", "export t", "get t 202 --prefix"] {
        dir.run(whole).fails_with(&["shard 2 of table t", "does not follow"]);
    }
    dir.run("load t t.csv").fails_with(&["in shards"]);
    let held = dir.objects("scan --table t --shards 0,1");
    assert!((28..=32).contains(&held.len()), "{}", held.len());
    let own = held[0]["key"].as_str().unwrap();
    let other = numbers
        .iter()
        .find(|&number| held.iter().all(|row| row["key"] != format!("+1{number}")))
        .unwrap();
    dir.run(&format!("get t {other}")).fails_with(&["does not follow"]);
    let server = Server::start(&dir, "");
    server.http(&format!("GET /v1/lookup/t/{other}"), "").json(421);
    let replies = server.tcp("redis", format!("MGET t:{own} t:{other} t:{own}\r\n"));
    assert!(
        replies.starts_with("*3\r\n$1\r\nx\r\n-ERR this needs shard")
            && replies.ends_with("$1\r\nx\r\n"),
        "{replies}"
    );
    // Shards that are given up are removed, and those that are kept are not fetched again.
    assert_eq!(counts(&dir.summary("follow bucket --once --shards 1,2"), ["files"]), [1]);
    assert_eq!(std::fs::read_dir(dir.path("numdip-store/t")).unwrap().count(), 4);
}

#[test]
fn urls_that_would_leak_or_reach_out_are_refused() {
    let dir = Dir::with_ported();
    let publish = |url: &str, environment: &[(&str, &str)]| {
        let ran = dir
            .command(&format!("publish {url}"))
            .env_clear()
            .envs(environment.iter().copied())
            .output()
            .unwrap();
        assert_eq!(ran.status.code(), Some(2));
        String::from_utf8(ran.stderr).unwrap()
    };
    let keys = [
        ("AWS_ACCESS_KEY_ID", "a"),
        ("AWS_SECRET_ACCESS_KEY", "b"),
        ("AWS_ENDPOINT_URL", "http://me:hunter2@127.0.0.1:1"),
    ];
    for said in [
        publish("s3://key:hunter2@bucket/x", &keys),
        publish("s3://bucket/x", &keys),
        publish("ftp://me:hunter2@127.0.0.1", &[]),
    ] {
        assert!(!said.contains("hunter2"), "{said}");
    }
    assert!(!dir.path("ftp:").exists());
}

#[test]
fn places_are_read_as_feeds_write_them() {
    let dir = Dir::new();
    dir.write(
        "north.jsonl",
        r#"{"id":"n1","at":{"lat":-33.8688,"lng":151.2093},"phone":"+61 2 5550 1234"}"#,
    );
    dir.write(
        "south.csv",
        "id;x;y;phone\ns1;151,2094;-33,8688;(02) 5550 1234\ns2;151,2092;-33,8688;\ns3;n/a;n/a;\n",
    );
    dir.ok("load sites north.jsonl --key id --match text --place at.lat,at.lng --source north --region AU");
    dir.run("load sites south.csv --key id --place lat,lon --source south")
        .fails_with(&["--place names \"lat\"", "x, y, phone"]);
    dir.ok("load sites south.csv --key id --place y,x --source south");
    let near = dir.objects("near sites -33.8688,151.2094 --within 10m");
    assert_eq!(
        Vec::from_iter(near.iter().map(|it| format!("{} {}", it["key"], it["distance_m"]))),
        [r#""s1" 0.0"#, r#""n1" 9.2"#]
    );
    assert_eq!(
        counts(&dir.summary("duplicates sites --within 20m -o /dev/null"), ["rows", "no_place"]),
        [3, 1]
    );
    let pairs = dir.objects("duplicates sites --within 20m --same phone");
    assert_eq!(
        Vec::from_iter(pairs.iter().map(|it| [&it["source"], &it["other_key"]])),
        [["north", "s1"]]
    );
    dir.run("near sites 1,2 --within 200").fails_with(&["with its unit"]);
    dir.run("near sites 151.2,-33.8 --within 1m").fails_with(&["a latitude and a longitude"]);
    Dir::with_ported().run("near ported 1,2 --within 1m").fails_with(&["--place LAT,LON"]);
}

#[test]
fn a_publisher_that_follows_its_own_shards_keeps_its_table() {
    let dir = Dir::with_ported();
    dir.ok("publish bucket --shard-by key");
    dir.run("follow bucket --once").fails_with(&["--store of its own"]);
    assert_eq!(dir.objects("history ported").len(), 1);
}

#[test]
fn so_does_one_that_was_restored_from_the_bucket() {
    let dir = Dir::with_ported();
    dir.ok("publish bucket");
    dir.ok("follow bucket --once --store restored");
    dir.ok("publish bucket --shard-by key --store restored");
    dir.run("follow bucket --once --store restored").fails_with(&["--store of its own"]);
    assert_eq!(dir.objects("history ported --store restored").len(), 1);
}

#[test]
fn a_url_is_no_folder() {
    Dir::new().run("tables --store s3://numbers/live").fails_with(&["numdip follow"]);
    Dir::new().run("scan s3://archive/2026").fails_with(&["numdip-cluster"]);
}
