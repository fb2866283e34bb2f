//! Prefixes, ranges, text ids and effective dates.

use crate::support::{Dir, counts};

/// The last field of each answer.
fn values(dir: &Dir, arguments: &str) -> Vec<String> {
    let rows = String::from_utf8(dir.run(&format!("get {arguments}")).stdout).unwrap();
    rows.lines().skip(1).map(|row| row.rsplit(',').next().unwrap().into()).collect()
}

#[test]
fn the_longest_prefix_wins() {
    let dir = Dir::new();
    dir.write(
        "p.txt",
        "  # Carriers, by prefix\n# more\n44|UK\n004420|London, inner\n+44207|Centre, west\n",
    );
    dir.ok("load p p.txt --columns prefix,name --key prefix --match prefix");
    let answers = dir.objects("get p +442079460123 +442089460123 +447700900123");
    let found = answers
        .iter()
        .map(|it| (it["matched"].as_str().unwrap(), it["record"]["name"].as_str().unwrap()));
    assert_eq!(
        Vec::from_iter(found),
        [("+44207", "Centre, west"), ("+4420", "London, inner"), ("+44", "UK")]
    );
}

#[test]
fn national_prefixes_suggest_a_template() {
    let dir = Dir::new();
    dir.write("a.csv", "NPA,NXX,NPANXX,town\n,,,2024-10-04\n204,200.0,204200,Winnipeg\n");
    dir.run("load t a.csv --key NPANXX --match prefix --region CA")
        .fails_with(&["1{NPANXX}", "--numbers international"]);
    assert_eq!(
        counts(
            &dir.summary("load t a.csv --key '1{NPA}{NXX}' --match prefix --region CA"),
            ["keys", "skipped"]
        ),
        [1, 1]
    );
    assert_eq!(values(&dir, "t 2042000000"), ["Winnipeg"]);
}

#[test]
fn several_codes_in_a_cell_need_a_rule() {
    let dir = Dir::new();
    dir.write("deck.csv", "code;rate\n61 38,39;1\n61 40-42;2\n");
    dir.run("load t deck.csv --key code --match prefix").fails_with(&["61 38,39", "--codes"]);
    dir.ok("load t deck.csv --key code --match prefix --codes stem");
    assert_eq!(dir.ok("export t"), "key,rate\n+6138,1\n+6139,1\n+6140,2\n+6141,2\n+6142,2\n");
}

#[test]
fn the_narrowest_range_wins_and_overlaps_are_refused() {
    let dir = Dir::new();
    let load =
        "load r r.csv --header --key '+7{1}{2:07}' --key-end '+7{1}{3:07}' --match range --keep 4";
    dir.write("r.csv", "code;from;to;who\n900;0;61999;wide\n900;500;599;narrow\n");
    dir.ok(load);
    assert_eq!(
        values(&dir, "r +79000000499 +79000000500 +79000000600 +79000062000"),
        ["wide", "narrow", "wide", ""]
    );
    dir.write("more.csv", "code;from;to;who\n900;550;650;astride\n");
    dir.run("load r more.csv --merge").fails_with(&[
        "more.csv:2",
        "in the table",
        "--allow-overlap",
    ]);
    dir.write("r.csv", "code;from;to;who\n900;0;61999;a\n900;61000;62999;b\n");
    dir.run(load).fails_with(&["r.csv:2", "r.csv:3", "partly overlap"]);
    dir.ok(&format!("{load} --allow-overlap"));
    assert_eq!(values(&dir, "r +79000061500"), ["b"]);
}

#[test]
fn answers_follow_the_date_in_force() {
    let dir = Dir::new();
    dir.write("deck.csv", "prefix,from,rate\n44,3/31/25,1\n44,4/1/25,2\n4420,6/1/25,3\n44,1/1/99,0\n44,2100-01-01,9\n");
    dir.ok("load d deck.csv --key prefix --match prefix --effective from --zone America/New_York");
    for (at, rate) in [
        ("2025-03-31T03:59:59Z", "0"),
        ("2025-03-31T04:00:00Z", "1"),
        ("2025-05-01", "2"),
        ("2025-06-02", "3"),
        ("1d", "3"),
        ("1990-01-01", ""),
    ] {
        assert_eq!(values(&dir, &format!("d +442079460123 --at {at}")), [rate], "{at}");
    }
    assert_eq!(values(&dir, "d +447700900123"), ["2"]);
    dir.write("calls.csv", "called,start\n+447700900123,02/04/2025 10:00\n+447700900123,31/03/2025 10:00\n+447700900123,soon\n");
    let enriched = dir.ok("enrich calls.csv --from d --by called --at start --add rate");
    assert_eq!(
        enriched,
        "called,start,rate\n+447700900123,02/04/2025 10:00,2\n+447700900123,31/03/2025 10:00,1\n+447700900123,soon\n"
    );
}

#[test]
fn day_and_month_are_never_guessed() {
    let dir = Dir::with_ported();
    dir.write("deck.csv", "prefix,from,rate\n44,3/4/25,1\n")
        .write("calls.csv", "called,start\n+447700900123,5/6/25\n");
    dir.run("load d deck.csv --key prefix --match prefix --effective from")
        .fails_with(&["3/4/25", "--date-order"]);
    dir.ok("load d deck.csv --key prefix --match prefix --effective from --date-order dmy");
    assert_eq!(values(&dir, "d +447700900123 --at 2025-03-20"), [""]);
    dir.run("enrich calls.csv --from d --by called --at start --add rate")
        .fails_with(&["5/6/25", "--date-order"]);
    dir.run("get ported 2025550143 --at 2025-01-01").fails_with(&["--effective"]);
}

#[test]
fn renumberings_and_odd_lengths_are_opt_in() {
    let dir = Dir::new();
    dir.write("br.csv", "n,v\n+551187654321,old\n").write("odd.csv", "n,v\n+120255501431,long\n");
    dir.ok("load br br.csv --key n --renumber brazil");
    assert_eq!(values(&dir, "br +5511987654321 +551187654321"), ["old", "old"]);
    dir.run("load odd odd.csv --key n").fails_with(&["--any-length"]);
    dir.ok("load odd odd.csv --key n --any-length");
    assert_eq!(values(&dir, "odd +120255501431"), ["long"]);
}

#[test]
fn a_text_id_from_a_template_keeps_its_decimals() {
    let dir = Dir::new();
    dir.pipe("load t - --match text --key '{a}-{b}'", "a,b,v\nfw,1.0,x\nfw,1,y\n").exits(0);
    assert_eq!(dir.objects("get t fw-1.0")[0]["record"]["v"], "x");
}

#[test]
fn a_long_chain_of_ranges_gives_the_narrowest() {
    let dir = Dir::new();
    let chain =
        (0..100).map(|it| format!("+120255{:05},+120255{:05},{it}\n", 10 * it, 10 * it + 10));
    let rows = format!("a,b,v\n+12025400000,+12025600000,wide\n{}", String::from_iter(chain));
    dir.pipe("load t - --key a --key-end b --match range --allow-overlap", rows).exits(0);
    let found = dir.objects("get t +12025500995 +12025501001");
    assert_eq!([&found[0]["record"]["v"], &found[1]["record"]["v"]], ["99", "wide"]);
}
