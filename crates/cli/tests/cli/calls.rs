//! Importing calls, statistics and routing, on the command line and through the server.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::server::{Server, invite};
use crate::support::{Dir, counts, gzip};

const SETTINGS: &str = "
    sip = { mode = 'route', events = true }
    routing.emergency = { numbers = ['911'], carriers = ['beta'] }
    carriers.alpha = { deck = 'alpha', host = ['192.0.2.1', '192.0.2.2'], channels = 1 }
    carriers.beta = { deck = 'beta', host = '192.0.2.3:5080', tech_prefix = '99#', number_format = 'digits' }
    accounts.acme = { deck = 'retail', networks = ['127.0.0.0/8'] }
    accounts.paid = { deck = 'retail', prepaid = true, networks = ['127.0.0.1/32'], tech_prefix = '77' }
    rules = [{ name = 'two', per = ['account'], measure = 'channels', max = 2, for = '1h' }]
";

fn with_decks() -> Dir {
    let dir = Dir::with_ported();
    for (name, rate) in [("alpha", "0.6"), ("beta", "1.2"), ("retail", "1.8")] {
        dir.pipe(
            &format!("load {name} - --key prefix --match prefix"),
            format!("prefix,rate\n1,9\n1303,{rate}\n"),
        )
        .exits(0);
    }
    dir.write("numdip.toml", SETTINGS);
    dir
}

fn route(server: &Server, id: &str, account: &str) -> Value {
    server
        .http(
            "POST /v1/route",
            &json!({ "id": id, "account": account, "called": 2025550143 }).to_string(),
        )
        .json(200)
}

#[test]
fn a_record_counts_once_however_often_its_file_grows_or_is_copied() {
    let (dir, row) = (Dir::new(), "1,2025-03-03 09:00:00,+12025550143,60,east\n");
    let rows = format!("id,start,called,duration,trunk\n{row}{row}2,soon,,0,\n");
    let import = |path: &str| {
        counts(
            &dir.summary(&format!("calls import {path} --account acme")),
            ["imported", "duplicates", "rejected"],
        )
    };
    dir.write("day.csv", &rows)
        .write("later/day.gz", gzip(format!("{rows}{row}3,2025-03-04,911,0,west\n")));
    assert_eq!(
        [import("day.csv"), import("day.csv"), import("later")],
        [[2, 0, 1], [0, 2, 1], [2, 2, 1]]
    );
    assert!(dir.read("numdip-store/.calls/imported/rejects.csv").contains("day.gz,4,"));
    assert_eq!(
        dir.ok("stats --group-by account,trunk,called --measures attempts,minutes,cost,unrated,channels_max"),
        "account,trunk,called,attempts,minutes,cost,unrated,channels_max\nacme,east,+12025550143,3,3,,3,3\nacme,west,911,1,0,0,0,0\n"
    );
    dir.run("stats --where trunc=east").fails_with(&["trunc", "trunk"]);
    dir.pipe("calls import -", "start,duration\n3/4/25,1\n").fails_with(&["--date-order"]);
}

#[test]
fn an_imported_cost_is_read_or_rejected_and_never_dropped() {
    let dir = Dir::new();
    let costs = ["$0.25", "\"0,5 €\"", "NULL", "\"1,250\"", "3 USD"];
    dir.write(
        "a.csv",
        costs.iter().fold("start,duration,cost\n".into(), |rows: String, it| {
            format!("{rows}2025-03-03,9,{it}\n")
        }),
    );
    assert_eq!(counts(&dir.summary("calls import a.csv"), ["imported", "rejected"]), [3, 2]);
    assert_eq!(dir.ok("stats --measures cost,unrated"), "cost,unrated\n0.75,1\n");
}

#[test]
fn the_server_explains_a_dry_run_as_the_command_does() {
    let dir = with_decks();
    let server = Server::start(&dir, SETTINGS);
    let mut asked = json!({ "account": "acme", "called": "2025550143", "explain": true });
    assert_eq!(server.http("POST /v1/route", &asked.to_string()).status, 400);
    asked["dry_run"] = true.into();
    let explained = server.http("POST /v1/route", &asked.to_string()).json(200);
    assert_eq!(explained["steps"][0]["why"], "channels is 1, and the most is 2");
    assert_eq!(explained, dir.summary("route --config numdip.toml --account acme 2025550143"));
}

#[test]
fn asterisk_s_talk_time_and_dispositions_are_understood() {
    let row = |answer: &str, billsec: u8, disposition: &str| {
        format!(
            r#""acme","3125550101","2025550143","c","","","","Dial","","2025-03-03 09:00:00","{answer}","2025-03-03 09:01:10",70,{billsec},"{disposition}","DOCUMENTATION","1.1","""#
        )
    };
    let (dir, answer) = (Dir::new(), "2025-03-03 09:00:10");
    dir.write(
        "Master.csv",
        [
            row(answer, 60, "ANSWERED"),
            row(answer, 0, "ANSWERED"),
            row(answer, 9, "NO ANSWER"),
            row("", 0, "FAILED"),
        ]
        .join("\n"),
    );
    dir.ok("calls import Master.csv --layout asterisk --region US");
    assert_eq!(
        dir.ok("stats -w account=acme -w destination=US --measures attempts,answered,ner,minutes"),
        "attempts,answered,ner,minutes\n4,2,0.75,1\n"
    );
}

#[test]
fn events_survive_a_kill_and_every_interface_gives_the_same_statistics() {
    let dir = with_decks();
    let server = Server::start(&dir, SETTINGS);
    let events = r#"{"id":1,"event":"start","account":"acme","called":"(202) 555-0143","time":"2025-03-03T09:00:00Z","trunk":"e\u0061st"}
        {"id":1,"event":"hangup"}

        {"id":1,"event":"ringing","carrier":"alpha","time":"2025-03-03T09:00:02.5Z"}
        {"id":1,"event":"ringing","carrier":"alpha","time":"2025-03-03T09:00:02.5Z"}
        [{"#;
    let reply = server.http("POST /v1/events", events).json(200);
    assert_eq!(
        (
            counts(&reply, ["accepted", "duplicates", "rejected"]),
            &reply["errors"][0]["line"],
            &reply["errors"][1]["line"]
        ),
        ([2, 1, 2], &json!(2), &json!(6))
    );
    let sent = server.tcp("redis", "EVENT 1 end duration 10 time 2025-03-03T09:00:15Z\r\nEVENT 1 end time never\r\nSTATS trunk=east measures=cost\r\nPING\r\n");
    assert!(
        sent.starts_with("$2\r\nOK\r\n-ERR time")
            && sent.ends_with("*2\r\n$4\r\ncost\r\n$3\r\n0.1\r\n+PONG\r\n"),
        "{sent}"
    );
    drop(server);

    let server = Server::start(&dir, SETTINGS);
    dir.pipe(
        "calls import - --config numdip.toml",
        "start,account,carrier,called,duration\n2025-03-03,acme,beta,2025550143,10\n",
    )
    .exits(0);
    let rows = dir.objects("stats --group-by carrier --every 1d -w account=acme --or -w account=x");
    assert_eq!(server.http("GET /v1/stats?group_by=carrier&every=1d&where=account=acme&where=or&where=account=x", "").json(200)["rows"], json!(rows));
    assert_eq!(
        [&rows[0]["pdd"], &rows[0]["margin"], &rows[1]["margin"]],
        [&json!(2.5), &json!("0.2"), &json!("0.1")]
    );
    let calls = dir.objects("calls list -w carrier=alpha --between ringing,answer");
    assert_eq!(
        server.http("GET /v1/calls?where=carrier=alpha&between=ringing,answer", "").json(200)["rows"],
        json!(calls)
    );
    assert_eq!(
        [&calls[0]["ringing_to_answer"], &calls[0]["lrn"]],
        [&json!(2.5), &json!("+13035550100")]
    );
    dir.ok("verify");
}

#[test]
fn calls_are_routed_in_each_protocol_and_limits_hold_through_a_kill() {
    let (dir, hook) = (with_decks(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let settings = format!("{SETTINGS}routing.webhook = 'http://{}/'", hook.local_addr().unwrap());
    let server = Server::start(&dir, &settings);
    let first = server.tcp("sip", invite("2025550143", "1"));
    let contacts = [
        "<sip:+12025550143;npdi;rn=+13035550100@192.0.2.1;user=phone>;q=1;carrier=alpha",
        "<sip:+12025550143;npdi;rn=+13035550100@192.0.2.2;user=phone>;q=0.9;carrier=alpha",
        "<sip:99%2312025550143;npdi;rn=13035550100@192.0.2.3:5080;user=phone>;q=0.8;carrier=beta",
    ];
    assert!(
        first.lines().filter_map(|line| line.strip_prefix("Contact: ")).eq(contacts),
        "{first}"
    );
    let beta = json!({ "carrier": "beta", "rate": "1.2", "number": "99#12025550143", "hosts": ["192.0.2.3:5080"] });
    assert_eq!(
        route(&server, "2", "acme"),
        json!({ "allow": true, "lrn": "+13035550100", "max_seconds": 14400, "routes": [beta] })
    );
    assert!(dir.ok("route --config numdip.toml --account acme 2025550143").contains(
        "two,,blocked,\"channels is 3, and the most is 2\"\n,alpha,dropped,it is full\n"
    ));
    assert!(server.tcp("sip", invite("2025550143", "3")).contains("603 Decline"));
    // The receiver never answers, which delays nothing.
    assert!(first_posted(hook).contains(r#""rule":"two""#));
    drop(server);

    let server = Server::start(&dir, SETTINGS);
    let without_port = |reply: &str| reply.split_once("From").unwrap().1.to_owned();
    assert_eq!(without_port(&server.tcp("sip", invite("2025550143", "1"))), without_port(&first));
    assert!(
        server
            .tcp("redis", "EVENT 1 end\r\nROUTE 4 acme anonymous 2025550143\r\n")
            .contains("held until")
    );
    assert!(server.tcp("sip", invite("911", "5")).contains("<sip:99%23911@192.0.2.3:5080;"));
    assert!(server.tcp("sip", invite("+33142000000", "6")).contains("404 Not Found"));
    assert_eq!(
        server.http("GET /v1/alerts", "").json(200)["rows"][0]["per"],
        json!({ "account": "acme" })
    );
    let block =
        server.http("GET /v1/blocks", "").json(200)["rows"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(
        [(); 2].map(|()| server.http(&format!("DELETE /v1/blocks/{block}"), "").status),
        [200, 404]
    );
    server.http("POST /v1/events", r#"{"id":"5","event":"end"}"#).json(200);
    assert!(
        server
            .tcp("redis", "ROUTE 7 acme anonymous 2025550143\r\n")
            .starts_with("*22\r\n$5\r\nallow\r\n$4\r\ntrue\r\n")
    );
}

#[test]
fn a_prepaid_balance_counts_calls_in_progress_and_a_top_up_once() {
    let dir = with_decks();
    let server = Server::start(&dir, SETTINGS);
    let credit = |amount: &str| {
        server
            .http("POST /v1/accounts/paid/credit", &format!(r#"{{"id":"t1","amount":{amount}}}"#))
            .status
    };
    assert_eq!(["3", "\"3.00\"", "4", "0.0000001"].map(credit), [200, 200, 409, 400]);
    assert!(server.tcp("sip", invite("772025550143", "1")).contains("X-Max-Seconds: 100\r\n"));
    assert_eq!(route(&server, "2", "paid")["rule"], "balance");
    server.http("POST /v1/events", r#"{"id":"1","event":"end","duration":40}"#).json(200);
    assert_eq!(server.http("GET /v1/accounts/paid", "").json(200)["available"], "1.8");
    assert_eq!(route(&server, "3", "paid")["max_seconds"], 60);
}

#[test]
fn faults_are_never_taken_for_fraud_and_never_stop_an_emergency_call() {
    let dir = with_decks();
    dir.write("numdip.toml", SETTINGS.replace(", events = true", ""))
        .run("serve --check --config numdip.toml")
        .fails_with(&["events = true"]);
    for broken in ["retail/manifest", ".calls/state"] {
        dir.write(&format!("numdip-store/{broken}"), "damage");
        let server = Server::start(&dir, SETTINGS);
        assert!(server.tcp("sip", invite("2025550143", "1")).contains("503 Service"));
        assert!(server.tcp("sip", invite("911", "2")).contains("302 Moved"));
        assert!(server.tcp("redis", "ROUTE 3 acme x 911\r\n").contains("beta"));
        assert_eq!(server.http("GET /readyz", "").status, 503);
    }
}

#[test]
fn a_read_token_changes_no_call() {
    let dir = with_decks();
    let server = Server::start(
        dir.write("r", "reader"),
        &format!("{SETTINGS}access.tokens = [{{ file = 'r', may = 'read' }}]"),
    );
    let status = |(request, body)| {
        server.http(&format!("{request}\nauthorization: Bearer reader"), body).status
    };
    let [real, dry] = [r#"{"id":1,"called":"911"}"#, r#"{"called":"911","dry_run":true}"#];
    let requests = [
        ("POST /v1/route", real),
        ("POST /v1/events", ""),
        ("POST /v1/accounts/paid/credit", ""),
        ("DELETE /v1/blocks", ""),
        ("POST /v1/route", dry),
        ("GET /v1/stats", ""),
    ];
    assert_eq!(requests.map(status), [403, 403, 403, 403, 200, 200]);
    assert_eq!(
        server
            .tcp("redis", "AUTH reader\r\nEVENT 1 end\r\nROUTE 1 a b c\r\n")
            .matches("-NOPERM")
            .count(),
        2
    );
}

#[test]
fn replay_shows_what_rules_would_have_done_and_stores_nothing() {
    let dir = with_decks();
    let rows = [(4, "09:10"), (3, "09:02"), (1, "09:00"), (2, "09:01"), (5, "11:00")]
        .map(|(id, time)| format!("{id},2025-03-03 {time}:00,other,2025550143,300\n"));
    dir.write("calls", format!("id,start,account,called,duration\n{}", rows.concat()));
    let acted = dir.objects("calls replay calls --config numdip.toml");
    assert_eq!(
        Vec::from_iter(acted.iter().map(|row| [&row["id"], &row["rule"]])),
        [["3", "two"], ["4", "two"]]
    );
    assert!(!dir.path("numdip-store/.calls").exists());
}

#[test]
fn replay_goes_by_a_records_own_price_destination_and_lrn() {
    let dir = Dir::new();
    let rows =
        (1..=3).map(|it| format!("2025-03-03 0{it}:00:00,+12025550143,60,500,Cuba,+13035550100\n"));
    dir.write(
        "calls",
        format!("start,called,duration,price,destination,lrn\n{}", String::from_iter(rows)),
    );
    dir.write(
        "numdip.toml",
        "rules = [
            { name = 'spend', measure = 'spend', window = '1d', max = 10, action = 'report' },
            { name = 'cuba', when = ['destination=Cuba', 'lrn=+13035550100'], action = 'report' },
        ]",
    );
    let acted = dir.objects("calls replay calls --config numdip.toml");
    let rules = Vec::from_iter(acted.iter().map(|row| &row["rule"]));
    assert_eq!(rules, ["cuba", "spend", "cuba", "spend", "cuba"]);
}

#[test]
fn a_file_read_again_in_another_zone_is_no_news() {
    let dir = Dir::new();
    dir.write("calls", "start,duration\n2025-01-10 00:30:00,5\n").ok("calls import calls");
    assert_eq!(dir.summary("calls import calls --zone -05:00")["duplicates"], 1);
}

#[test]
fn nor_is_one_read_again_in_another_order_of_day_and_month() {
    let dir = Dir::new();
    dir.write("calls", "start,duration\n01/10/2025 00:30:00,5\n");
    dir.ok("calls import calls --date-order dmy");
    assert_eq!(dir.summary("calls import calls --date-order mdy")["duplicates"], 1);
}

#[test]
fn days_begin_at_midnight_all_year() {
    let dir = Dir::new();
    let starts =
        ["01-10T00:30-05:00", "03-09T23:30-04:00", "03-10T00:30-04:00", "07-10T00:30-04:00"];
    let rows = String::from_iter(starts.map(|it| format!("2025-{it},5\n")));
    dir.write("calls", format!("start,duration\n{rows}")).ok("calls import calls");
    let days = dir.objects("stats --every 1d --zone America/New_York");
    assert_eq!(
        Vec::from_iter(days.iter().map(|row| &row["time"].as_str().unwrap()[5..13])),
        ["01-10T05", "03-09T05", "03-10T04", "07-10T04"]
    );
}

#[test]
fn own_fields_keep_apart_from_ours_and_together_in_any_case() {
    let dir = Dir::new();
    dir.write("calls/a", "start,Trunk,state\n2025-01-10 00:30:00,t1,TX\n");
    dir.write("calls/b", "start,trunk\n2025-01-10 00:31:00,t1\n").ok("calls import calls");
    assert_eq!(dir.ok("stats --where trunk=t1 --measures attempts"), "attempts\n2\n");
    let calls = dir.objects("calls list");
    assert_eq!(
        [&calls[0]["state"], &calls[0]["state_2"], &calls[1]["Trunk"]],
        ["ended", "TX", "t1"]
    );
}

#[test]
fn one_absurd_cost_spoils_no_sum_that_leaves_it_out() {
    let dir = Dir::new();
    let rows = "2025-01-10 00:30:00,5,0.01\n".repeat(800);
    dir.write("calls", format!("start,duration,cost\n2025-01-10 00:30:00,5,12025550143\n{rows}"));
    dir.ok("calls import calls");
    assert_eq!(dir.ok("stats --where 'cost<1' --measures cost"), "cost\n8\n");
}

#[test]
fn a_damaged_ported_table_is_never_taken_for_no_port() {
    let dir = with_decks();
    std::fs::remove_file(dir.path("numdip-store/ported/v1-0.rows")).unwrap();
    dir.run("route 2025550143 --account acme --config numdip.toml").fails_with(&["ported"]);
}

#[test]
fn verify_reads_the_balances() {
    let dir = with_decks();
    route(&Server::start(&dir, SETTINGS), "1", "acme");
    dir.ok("verify");
    let mut state = std::fs::read(dir.path("numdip-store/.calls/state")).unwrap();
    state[3] ^= 1;
    dir.write("numdip-store/.calls/state", state).run("verify").fails_with(&["state is damaged"]);
}

#[test]
fn an_import_finds_the_talk_however_a_record_gives_it() {
    let dir = Dir::new();
    let rows = [
        "start,answer,end,billsec,cause,disposition",
        "2025-01-10 10:00:00,2025-01-10 10:00:05,2025-01-10 10:10:05,,16,",
        "2025-01-10 11:00:00,,,60,16,NO ANSWER",
        "2025-01-10 12:00:00,NULL,,0,19,",
        "2025-01-10 13:00:00,1970-01-01 00:00:00,,0,19,",
    ];
    dir.write("calls", rows.join("\n")).ok("calls import calls");
    let talk = Vec::from_iter(dir.objects("calls list").iter().map(|it| it["duration"].as_f64()));
    assert_eq!(talk, [Some(600.0), None, None, None]);
}

#[test]
fn a_bare_lrn_is_in_the_country_that_was_called() {
    let dir = Dir::new();
    dir.write("calls", "start,called,lrn\n2025-01-10,+12025550143,6465550100\n")
        .ok("calls import calls");
    assert_eq!(dir.objects("calls list")[0]["lrn"], "+16465550100");
}

#[test]
fn a_replay_judges_the_carrier_that_took_each_call() {
    let dir = Dir::new();
    dir.write(
        "calls",
        "start,called,carrier\n2025-01-10,+12025550143,beta\n2025-01-10,+12025550143,beta\n",
    );
    dir.write(
        "rules",
        "rules = [{ name = 'r', per = ['carrier'], measure = 'attempts', window = '1h', max = 1 }]",
    );
    assert_eq!(dir.objects("calls replay calls --config rules").len(), 1);
    dir.write("calls", "start,called,carrier,duration,cost\n2025-01-10,+12025550143,beta,1,5\n2025-01-10T00:01,+12025550143,beta,1,5\n");
    dir.write("rules", "rules = [{ name = 'r', measure = 'spend', window = '1h', max = 1 }]");
    assert_eq!(dir.objects("calls replay calls --config rules").len(), 1);
}

#[test]
fn an_alert_that_is_raised_as_the_server_stops_is_posted() {
    let (dir, hook) = (Dir::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", hook.local_addr().unwrap());
    let settings =
        format!("[routing]\nwebhook = '{url}'\n[accounts.acme]\n[[rules]]\nname = 'all'\n");
    let server = Server::start(&dir, &settings);
    server.tcp("redis", "ROUTE 1 acme anonymous +12025550143\r\n");
    server.signal(rustix::process::Signal::TERM);
    assert!(first_posted(hook).contains(r#""rule":"all""#));
}

/// The start of the first request that a webhook gets, which is never answered.
fn first_posted(hook: std::net::TcpListener) -> String {
    let (sender, posted) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(BufReader::new(hook.accept().unwrap().0).split(b'}').next())
    });
    let posted = posted.recv_timeout(std::time::Duration::from_secs(30)).unwrap();
    String::from_utf8(posted.unwrap().unwrap()).unwrap()
}
