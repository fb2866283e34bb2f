//! A file as people save it gives what the clean one does, or a message that names the cause.

use std::fs;

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::json;

use crate::support::{Dir, gzip, zip};

const CLEAN: &str = "number,name\n2025550143,Zoë\n2025550144,Al\n";
const TABLE: &str = "key,name\n+12025550143,Zoë\n+12025550144,Al\n";

fn load(content: impl AsRef<[u8]>, options: &str) -> (Dir, crate::support::Ran) {
    let dir = Dir::new();
    let ran =
        dir.write("feed", content).run(&format!("load t feed --key number --region US {options}"));
    (dir, ran)
}

#[track_caller]
fn loads_clean(content: impl AsRef<[u8]>, options: &str) {
    let (dir, ran) = load(&content, options);
    let shown = String::from_utf8_lossy(content.as_ref());
    assert_eq!(ran.code, 0, "{shown}: {}", ran.stderr);
    assert_eq!(dir.ok("export t"), TABLE, "{shown}");
}

#[test]
fn any_table() {
    for content in [
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("\u{feff}{CLEAN}\x1a"),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\n\n,\n# a \"note\n"),
        format!("# {CLEAN}"),
        format!("Ported numbers\nAs of March, 2025\n\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("{CLEAN}{CLEAN}"),
        CLEAN.replace("\n2", ",\n2"),
        " Name , NUMBER\n \"Zoë\", \"2025550143\"\n\"Al\",2.025550144E+9\n".replace("Name", "name"),
        "number,name\n=\"2025550143\",Zoë\n2025550144.0,Al\n".into(),
    ] {
        loads_clean(content, "");
    }
    loads_clean(
        Vec::from_iter(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes)),
        "",
    );
    loads_clean(b"number,name\n2025550143,Zo\xeb\n2025550144,Al\n", "--encoding windows-1252");
    loads_clean("2025550143,Zoë\n2025550144,Al\n", "--columns number,name");
    loads_clean(CLEAN.replace("number", "TN"), "--map number=TN");
}

#[test]
fn quotes_and_odd_headers_keep_their_text() {
    let (dir, _) =
        load("number,rate,rate\n2025550143,Jo \"JJ\" Ltd,\"a,\"\"b\"\"\nc\",extra\n", "");
    let record = json!({ "rate": "Jo \"JJ\" Ltd", "rate_2": "a,\"b\"\nc", "4": "extra" });
    assert_eq!(dir.objects("get t 2025550143")[0]["record"], record);
}

#[test]
fn positions_need_to_know_about_a_header() {
    let dir = Dir::new();
    dir.write("bare", "2025550143;7\n").write("headed", CLEAN);
    assert_eq!(dir.summary("load a bare --key 1 --region US")["keys"], 1);
    dir.run("load b headed --key 1 --region US").fails_with(&["--header", "--no-header"]);
    assert_eq!(dir.summary("load b headed --key 1 --region US --header")["keys"], 2);
}

#[test]
fn xml() {
    for content in [
        "<a><r><number>2025550143</number><name>Zo&#xEB;</name></r><r><name>Al</name><number>2025550144</number></r></a>",
        "<?xml version='1.0'?>\n<x:a xmlns:x='u'><x:r x:number='2025550143' name=\"Zoë\"/><!-- <x:r number='1'/> --><x:r number='2025550144' name='Al'></x:r></x:a>",
        "<!DOCTYPE a [<!ENTITY z 'Zoë'>]><a><head><made>today</made></head><b><r><number>\n 2025550143\n</number><name>&z;</name></r></b><b><r><number>2025550144</number><name><![CDATA[Al]]><!-- </r> --></name></r></b></a>",
    ] {
        loads_clean(content, "");
    }
    let (dir, _) = load(
        "<a><r id='7'><n><number>2025550143</number></n><tag>x</tag><tag>y</tag><to spid='1'><lrn/></to></r></a>",
        "--record r --map number=n.number",
    );
    assert_eq!(
        dir.objects("get t 2025550143")[0]["record"],
        json!({ "id": "7", "tag": ["x", "y"], "to.spid": "1", "to.lrn": "" })
    );
    let (dir, _) = load("<list><number>2025550143</number><number>2025550144</number></list>", "");
    assert_eq!(dir.ok("export t"), "key\n+12025550143\n+12025550144\n");
}

#[test]
fn json() {
    let [a, b] =
        [r#"{"number":2025550143,"name":"Zo\u00eb"}"#, r#"{"name":"Al","number":"2025550144"}"#];
    for content in [
        format!("{a}\r\n\r\n{b}"),
        format!("[{a},{b}]"),
        format!("{a}{b}"),
        format!("{a}\n{b}\n").replace(',', ",\n  "),
        format!(r#"{{"errors":[],"page":{{"items":[ {a} , {b} ],"next":null}}}}"#),
    ] {
        loads_clean(content, "");
    }
    loads_clean(format!(r#"{{"old":[{a}],"new":[{a},{b}]}}"#), "--record new");
    let (dir, _) = load(
        r#"{"number":2025550143,"rate":0.10000000000000000001,"at":{ "lat": 1.50 },"none":null,"blank":""}"#,
        "--require at.lat",
    );
    assert!(
        dir.ok("get t 2025550143 --format jsonl").contains(
            r#"{"rate":0.10000000000000000001,"at":{"lat":1.50},"none":null,"blank":""}"#
        )
    );
}

#[test]
fn compression_around_any_format() {
    let halves = CLEAN.split_at(20);
    loads_clean([gzip(halves.0), gzip(halves.1)].concat(), "");
    loads_clean(zstd::encode_all(CLEAN.as_bytes(), 0).unwrap(), "");
    let json = gzip(r#"{"number":"2025550144","name":"Al"}"#);
    loads_clean(
        zip(&[
            ("a.csv", "number,name\n2025550143,Zoë".as_bytes()),
            ("__MACOSX/._a", b"\0"),
            ("b/c.json.gz", &json),
        ]),
        "",
    );
}

#[test]
fn workbooks_and_parquet_go_out_and_come_back() {
    let (dir, _) = load(CLEAN, "");
    for name in ["t.xlsx", "t.parquet"] {
        dir.ok(&format!("export t --output {name}"));
        let bytes = fs::read(dir.path(name)).unwrap();
        loads_clean(&bytes, "--map number=key");
        loads_clean(gzip(&bytes), "--map number=key");
        load(&bytes[..bytes.len() - 9], "").1.fails_with(&["feed", "damaged"]);
    }
}

#[test]
fn a_formula_needs_its_result() {
    let workbook = |cell: &str| {
        let sheet =
            format!("<worksheet><sheetData><row r=\"1\">{cell}</row></sheetData></worksheet>");
        let office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        let link = |kind, target| {
            format!(
                "<Relationships><Relationship Id=\"a\" Type=\"{office}/{kind}\" Target=\"{target}\"/></Relationships>"
            )
        };
        zip(&[
            ("_rels/.rels", link("officeDocument", "xl/workbook.xml").as_bytes()),
            (
                "xl/workbook.xml",
                b"<workbook><sheets><sheet name=\"s\" r:id=\"a\"/></sheets></workbook>",
            ),
            ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/s.xml").as_bytes()),
            ("xl/worksheets/s.xml", sheet.as_bytes()),
        ])
    };
    let scan = |cell| Dir::new().write("deck", workbook(cell)).run("scan deck --columns rate");
    assert_eq!(scan("<c r=\"A1\"><f>1+1</f><v>2</v></c>").exits(0), "rate\n2\n");
    scan("<c r=\"A1\"><f>1+1</f><v></v></c>").fails_with(&["row 1", "save it"]);
}

#[test]
fn a_rate_deck_is_found_in_its_workbook() {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("Terms").unwrap().write(0, 0, "Prices exclude tax").unwrap();
    let sheet = workbook.add_worksheet().set_name("Rates").unwrap();
    sheet
        .write(0, 0, "Wholesale rates")
        .unwrap()
        .write_row(2, 1, ["Code", "Rate", "From"])
        .unwrap();
    sheet.write(3, 1, 4420.0).unwrap().write(3, 2, 0.1 + 0.2).unwrap();
    let day = ExcelDateTime::from_ymd(2025, 3, 4).unwrap();
    sheet.write_datetime_with_format(3, 3, day, &Format::new().set_num_format("m/d/yy")).unwrap();
    let dir = Dir::new();
    dir.write("deck.xlsx", workbook.save_to_buffer().unwrap());
    dir.ok("load t deck.xlsx --key code --match prefix --effective from --keep rate,from");
    assert_eq!(dir.ok("export t"), "key,Rate,From\n+4420,0.3,2025-03-04\n");
    dir.run("scan deck.xlsx").fails_with(&["--sheet", "Terms, Rates"]);
    dir.run("scan deck.xlsx --sheet Prices").fails_with(&["Terms, Rates"]);
}

#[test]
fn faults_name_the_place_and_publish_nothing() {
    let packed = gzip(CLEAN);
    let cases: [(&[u8], &[&str]); 12] = [
        (&packed[..packed.len() - 6], &["feed", "gzip", "cut short"]),
        (b"number,name\n2025550143,Zo\xeb\n", &["feed:2", "--encoding"]),
        (b"number,name\n2025550143,\"Jo\n2025550144,Al\n", &["feed:2", "quote"]),
        (b"number,name\n2025550143,\"Jo\n2025550144,Al\n2025550145,Bo\"\n", &["feed:2", "quote"]),
        (b"number\n4.42079E+11\n", &["feed:2", "spreadsheet"]),
        (b"<a>\n<r><number>2025550143</number></r>\n<r><number>2025550144</numbr></r></a>", &["feed:3", "</number>"]),
        (b"<a>\n<r><number>2025550143</number></r>\n", &["feed:3", "<a> is never closed"]),
        (b"<!DOCTYPE a [<!ENTITY x SYSTEM 'feed'>]>\n<a><r><number>2025550143</number><v>&x;</v></r></a>", &["feed:2", "&x;"]),
        (b"{\"number\":2025550143}\n{\"number\":20255", &["feed:2", "JSON"]),
        (b"[{\"number\":2025550143},\n", &["feed:2", "JSON"]),
        (b"{\"a\":[{\"number\":2025550143}],\"b\":[{\"number\":2025550144}]}", &["--record"]),
        (b"{\"phone\":2025550143}\n", &["\"number\"", "phone"]),
    ];
    for (content, message) in cases {
        let (dir, ran) = load(content, "");
        ran.fails_with(message);
        dir.run("info t").exits(2);
    }
}

#[test]
fn limits_are_named() {
    let long = "x".repeat(17 << 20);
    load(gzip(format!("number,v\n2025550143,{long}\n")), "").1.fails_with(&["16 MiB"]);
    load(format!("number{}\n", ",c".repeat(5000)), "").1.fails_with(&["4096"]);
    load(format!("{{\"number\":1,\"v\":{}1{}}}", "[".repeat(200), "]".repeat(200)), "")
        .1
        .fails_with(&["128"]);
    load(format!("<r><number>1</number>{}{}</r>", "<a>".repeat(200), "</a>".repeat(200)), "")
        .1
        .fails_with(&["128"]);
}

#[test]
fn xml_records_of_a_second_kind_are_never_dropped_unseen() {
    let record = |kind: &str, number: u32, name: &str| {
        format!("<{kind}><number>{number}</number><name>{name}</name></{kind}>")
    };
    let [mobile, fixed] = [record("Mobile", 2025550143, "Zoë"), record("Fixed", 2025550144, "Al")];
    for feed in [
        format!("<r>{mobile}{mobile}{fixed}</r>"),
        format!("<r><Mobiles>{mobile}{mobile}</Mobiles><Fixeds>{fixed}</Fixeds></r>"),
        format!("<r>{}{fixed}{mobile}</r>", mobile.repeat(30_000)),
    ] {
        let (dir, ran) = load(&feed, "");
        ran.fails_with(&["look like records", "--record Mobile,Fixed"]);
        dir.pipe("scan - --count", &feed).fails_with(&["look like records"]);
        loads_clean(&feed, "--record Mobile,Fixed");
    }
    let errors =
        "<Errors><Error><number>1</number></Error><Error><number>2</number></Error></Errors>";
    loads_clean(format!("<r>{mobile}{}{errors}</r>", fixed.replace("Fixed", "Mobile")), "");
    let trailer = "<End><number>2</number><sum>0</sum></End>";
    loads_clean(format!("<r>{mobile}{}{trailer}</r>", fixed.replace("Fixed", "Mobile")), "");
}

#[test]
fn other_archives_are_named_and_left_alone() {
    let mut tar = [&b"number,name\n"[..], &[0; 245], b"ustar  \0"].concat();
    tar.resize(1024, 0);
    load(gzip(tar), "").1.fails_with(&["a tar archive", "unpack it first"]);
    load(b"\xfd7zXZ\0\0\x04", "").1.fails_with(&["xz"]);
    load(b"BZh91AY&SY\x01", "").1.fails_with(&["bzip2"]);
}

#[test]
fn json_that_ends_at_its_first_bracket_is_cut_short() {
    load("[", "").1.fails_with(&["cut short"]);
}

#[test]
fn a_cell_of_several_lines_is_no_unclosed_quote() {
    let (dir, ran) = load("number,name\n2025550143,\"Acme Ltd\n12 High St, London\"\n", "");
    ran.exits(0);
    let unclosed =
        "id,number,name\n3f2a,2025550143,\"Acme\n4412,2025550144,Bob\n9c1d,2025550145,TV 5\"\n";
    load(unclosed, "").1.fails_with(&["unclosed quote"]);
    dir.write("rows.jsonl", r#"{"a": "1", "b": "x\n2,y"}"#).ok("scan rows.jsonl -o rows.parquet");
    assert_eq!(dir.objects("scan rows.parquet"), [json!({ "a": "1", "b": "x\n2,y" })]);
}
