//! `numdip serve`. Real clients and switches are tested by `scripts/interop`.

use std::io::{Read, Write};

use rustix::process::Signal;
use serde_json::json;

use crate::server::{Server, invite, naptr_question};
use crate::support::Dir;

const GET: &str = "GET /v1/lookup/ported/2025550143";

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into()
}

#[test]
fn every_protocol_gives_the_answer_of_get() {
    let dir = Dir::with_ported();
    dir.write("ids.csv", "prefix,carrier_id\n1202,12\n")
        .ok("load ids ids.csv --key prefix --match prefix");
    let server = Server::start(&dir, "[pdb]\ntables = ['ids']");
    for (key, code, status) in
        [("2025550143", 0, 200), ("2025550199", 1, 404), ("anonymous", 1, 400)]
    {
        let reply = server.http(&format!("GET /v1/lookup/ported/{key}"), "");
        let printed = dir.run(&format!("get ported {key} --format jsonl")).exits(code);
        assert_eq!((reply.status, reply.body), (status, printed));
    }
    let layered = server.http("POST /v1/lookup/ported,ids", r#"[2025550143, "+1 202 555 0199"]"#);
    assert_eq!(
        layered.json(200),
        json!(dir.objects("get ported,ids 2025550143 '+1 202 555 0199'"))
    );
    assert_eq!(
        server.tcp(
            "redis",
            "MGET ported:+12025550143 ported:x\r\nHGET ids:12025550199 carrier_id\r\n"
        ),
        "*2\r\n$10\r\n3035550100\r\n$-1\r\n$2\r\n12\r\n"
    );
    let (dipped, call) = ("+12025550143;npdi;rn=+13035550100", invite("2025550143", "a"));
    assert!(text(server.udp("sip", &[call.as_bytes()])).contains(dipped));
    assert_eq!(server.tcp("sip", call.repeat(2)).matches(dipped).count(), 2);
    assert!(text(server.udp("enum", &[&naptr_question("12025550143")])).contains(dipped));
    assert_eq!(server.udp("pdb", &[b"12025550143"]), b"12025550143\0\0\x0c");
    let metrics = server.http("GET /metrics", "").body;
    assert!(
        metrics.contains(r#"numdip_lookups_total{protocol="sip",outcome="hit"} 3"#),
        "{metrics}"
    );
    assert!(!metrics.contains("555"));
}

#[test]
fn http_delivers_scans_and_follows_changes() {
    let dir = Dir::new();
    let server = Server::start(&dir, "");
    let first =
        server.http("PUT /v1/tables/ported?key=n&region=US", "n,lrn\n2025550143,1\n2025550144,2\n");
    assert_eq!(first.json(200)["added"], 2);
    let tagged = format!("{GET}\nif-none-match: {}", server.http(GET, "").header("etag"));
    assert_eq!(server.http(&tagged, "").status, 304);
    assert_eq!(
        server.http("PATCH /v1/tables/ported", "n,lrn\n2025550143,3\n").json(200)["changed"],
        1
    );
    assert_eq!(server.http(&tagged, "").json(200)["record"]["lrn"], "3");
    assert_eq!(server.http("PUT /v1/tables/ported", "n,lrn\n").status, 422);
    assert_eq!(server.http("GET /v1/tables/ported", "").json(200)["keys"], 2);

    let changes = server.http("GET /v1/tables/ported/changes?since=1", "");
    assert_eq!(changes.json(200), dir.objects("changes ported --since 1")[0]);
    assert_eq!(changes.header("numdip-version"), "2");
    let found = server.http("POST /v1/scan/ported", r#"{"where": ["lrn>2"]}"#);
    assert_eq!(found.json(200), json!({"key": "+12025550143", "lrn": "3"}));
    assert_eq!(server.http("POST /v1/scan/ported", r#"{"where": ["lnr=2"]}"#).status, 400);
    let csv = server.http("POST /v1/scan/ported", r#"{"where": ["lrn>2"], "format": "csv"}"#);
    assert_eq!(
        (csv.header("content-type"), &*csv.body),
        ("text/csv; charset=utf-8", "key,lrn\n+12025550143,3\n")
    );
    assert_eq!(
        server.http("GET /v1/tables/ported/changes?since=0&limit=2", "").body.lines().count(),
        2
    );
    assert!(server.http("GET /\nsec-fetch-site: cross-site", "").body.contains("<title>numdip"));
    assert!(server.http("GET /openapi.json", "").json(200)["paths"]["/v1/tables"].is_object());
}

#[test]
fn a_new_version_is_served_with_no_failed_request_and_a_damaged_one_is_refused() {
    let dir = Dir::with_ported();
    let server = Server::start(&dir, "");
    let merge = |store: &str, lrn: u32| {
        let rows = format!("number,LRN\n2025550143,{lrn}\n");
        dir.pipe(&format!("load ported - --merge --store {store}"), rows).exits(0)
    };
    let mut client = server.connect("redis");
    std::thread::scope(|scope| {
        let loading = scope.spawn(|| (2..12).for_each(|lrn| drop(merge("numdip-store", lrn))));
        while !loading.is_finished() {
            let mut reply = [0; 17];
            client
                .write_all(b"GET ported:2025550144\r\n")
                .and(client.read_exact(&mut reply))
                .unwrap();
            assert_eq!(&reply, b"$10\r\n3035550101\r\n");
        }
    });

    server.logs("serving version 11");

    // The server is held still, so that it finds the version already damaged.
    server.signal(Signal::STOP);
    let files = || {
        Vec::from_iter(
            std::fs::read_dir(dir.path("numdip-store/ported"))
                .unwrap()
                .map(|it| it.unwrap().path()),
        )
    };
    let old = files();
    merge("numdip-store", 99);
    for file in files().iter().filter(|file| !old.contains(file)) {
        let mut bytes = std::fs::read(file).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        std::fs::write(file, bytes).unwrap();
    }
    server.signal(Signal::CONT);
    server.logs("refused the latest version of ported");
    assert_eq!(server.http(GET, "").json(200)["record"]["LRN"], "11");
    assert_eq!(Server::start(&dir, "").http(GET, "").status, 503);
}

#[test]
fn a_missing_table_is_never_taken_for_not_ported() {
    let server = Server::start(&Dir::new(), "");
    assert_eq!(
        [GET, "GET /readyz", "GET /healthz"].map(|it| server.http(it, "").status),
        [503, 503, 200]
    );
    assert!(server.tcp("redis", "GET ported:2025550143\r\n").starts_with("-ERR no table"));
    assert!(server.tcp("sip", invite("2025550143", "a")).starts_with("SIP/2.0 503"));
    assert_eq!(server.udp("enum", &[&naptr_question("12025550143")])[3], 2, "SERVFAIL");
}

#[test]
fn it_will_not_start_open_beyond_loopback() {
    let dir = Dir::new();
    for (protocol, setting) in [
        ("http", "tokens"),
        ("redis", "tokens"),
        ("sip", "networks"),
        ("enum", "networks"),
        ("pdb", "networks"),
    ] {
        dir.run(&format!("serve --check --{protocol} 0.0.0.0:0"))
            .fails_with(&["beyond loopback", setting]);
    }
    dir.write("a.toml", "[acess]")
        .run("serve --check --config a.toml")
        .fails_with(&["a.toml", "acess"]);
    dir.ok(&format!(
        "serve --check --config {}/../../examples/numdip.toml",
        env!("CARGO_MANIFEST_DIR")
    ));
}

#[test]
fn web_pages_and_names_of_files_are_refused() {
    let dir = Dir::with_ported();
    let server = Server::start(&dir, "");
    for header in [
        "host: rebound.example",
        "host: localhost\norigin: http://other.example",
        "sec-fetch-site: cross-site",
    ] {
        assert_eq!(server.http(&format!("{GET}\n{header}"), "").status, 403, "{header}");
    }
    assert_eq!(server.tcp("redis", "POST / HTTP/1.1\r\n\r\nGET ported:2025550143\r\n"), "");
    for target in ["..%2Fout?key=n", "other?key=n&layout=numdip.toml"] {
        assert_eq!(
            server.http(&format!("PUT /v1/tables/{target}"), "n\n+12025550143\n").status,
            400,
            "{target}"
        );
    }
}

#[test]
fn tokens_and_networks_decide_who_may_ask_and_change_on_sighup() {
    let dir = Dir::with_ported();
    dir.write("r", "reader\n").write("w", "writer\n");
    let tokens = "[access]\ntokens = [{ file = 'r', may = 'read' }, { file = 'w', may = 'write' }]";
    let server = Server::start(&dir, &format!("{tokens}\nnetworks = ['192.0.2.0/24']"));
    let status = |request: &str, token: &str| {
        server
            .http(
                &format!("{request}\nauthorization: Bearer {token}"),
                "number,LRN\n2025550150,1\n",
            )
            .status
    };
    assert_eq!(["", "reader", "writer"].map(|token| status(GET, token)), [401, 200, 200]);
    assert_eq!(
        ["", "reader", "writer"].map(|token| status("PATCH /v1/tables/ported", token)),
        [401, 403, 200]
    );
    assert_eq!(
        server.tcp(
            "redis",
            "EXISTS ported:2025550143\r\nAUTH reader\r\nEXISTS ported:2025550143\r\n"
        ),
        "-NOAUTH Authentication required.\r\n+OK\r\n:1\r\n"
    );
    assert!(server.tcp("sip", invite("2025550143", "a")).starts_with("SIP/2.0 403"));
    assert_eq!(server.udp("enum", &[&naptr_question("12025550143")])[3], 5, "REFUSED");

    dir.write("numdip.toml", "[access");
    server.signal(Signal::HUP);
    server.logs("kept the old settings");
    dir.write("numdip.toml", tokens).write("r", "another");
    server.signal(Signal::HUP);
    server.logs("reloaded the settings");
    assert_eq!(["reader", "another"].map(|token| status(GET, token)), [401, 200]);
    assert!(server.tcp("sip", invite("2025550143", "a")).starts_with("SIP/2.0 302"));
}

#[test]
fn bad_requests_harm_nobody_else() {
    let dir = Dir::with_ported();
    let server = Server::start(&dir, "");
    for request in ["*1\r\n:1\r\n", "*100002\r\n", "*1\r\n$99999999\r\n"] {
        assert!(server.tcp("redis", request).starts_with("-ERR Protocol error"), "{request}");
    }
    assert_eq!(server.http("POST /v1/lookup/ported", "[null]").status, 400);
    let keys = json!(vec![1; 100_001]).to_string();
    assert_eq!(server.http("POST /v1/lookup/ported", &keys).status, 413);
    assert!(
        server
            .tcp("http", "POST /v1/lookup/ported HTTP/1.1\r\ncontent-length: 99999999\r\n\r\n")
            .contains(" 413 ")
    );
    assert!(server.tcp("http", "PUT /v1/tables/ported HTTP/1.1\r\ncontent-length: 99\r\n\r\nnumber,LRN\n2025550150,1\n").contains(" 400 "));
    let mut endless = server.connect("sip");
    let _ = endless.write_all(&[b'x'; 70_000]);
    let closed = endless.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(closed, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{closed:?}");
    assert!(
        server
            .udp("sip", &[b"\xff\0", invite("2025550143", "a").as_bytes()])
            .starts_with(b"SIP/2.0 302")
    );

    // A client that never reads is soon not read from.
    let mut deaf = server.connect("redis");
    deaf.set_write_timeout(Some(std::time::Duration::from_millis(300))).unwrap();
    let echo = format!("ECHO {}\r\n", "x".repeat(60_000));
    assert!((0..2000).any(|_| deaf.write_all(echo.as_bytes()).is_err()));
    assert_eq!(server.http(GET, "").status, 200);
}

#[test]
fn sigterm_lets_a_request_finish() {
    let dir = Dir::with_ported();
    let mut server = Server::start(&dir, "");
    let (mut idle, mut busy, mut reply) =
        (server.connect("redis"), server.connect("redis"), String::new());
    for (client, request) in [(&mut idle, "PING\r\n"), (&mut busy, "PING\r\nEXISTS ported:")] {
        client.write_all(request.as_bytes()).and(client.read_exact(&mut [0; 7])).unwrap();
    }
    server.signal(Signal::TERM);
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    busy.write_all(b"2025550143\r\n").and(busy.read_to_string(&mut reply)).unwrap();
    assert_eq!(reply, ":1\r\n");
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn a_server_that_only_dips_keeps_no_calls() {
    let dir = Dir::with_ported();
    let server = Server::start(&dir, "");
    for list in ["alerts", "blocks"] {
        assert_eq!(server.http(&format!("GET /v1/{list}"), "").json(200), json!({ "rows": [] }));
    }
    assert!(!dir.path("numdip-store/.calls").exists());
}

#[test]
fn a_delivery_takes_the_options_of_load() {
    let dir = Dir::with_ported();
    let options = "key=n&delimiter=tab&forget&history=1d&history_versions=9";
    let server = Server::start(&dir, "");
    server.http(&format!("PUT /v1/tables/more?{options}"), "n\tv\n+12025550199\tx\n").json(200);
    assert_eq!(
        server.http("GET /v1/lookup/ported,%20more/2025550199", "").json(200)["record"]["v"],
        "x"
    );
}
