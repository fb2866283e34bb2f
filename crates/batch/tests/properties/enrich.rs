//! `enrich` changes only its field, and leaves each file whole or absent.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use numdip_batch::enrich::{Enricher, Field, Run, Spec, Target, Tree};
use numdip_durable::Disk;
use numdip_durable::testing::FaultyDisk;
use numdip_records::{Input, Options};
use numdip_store::{Lookup, Match};

use crate::{on_threads, table};

fn enricher(spec: Spec) -> Enricher {
    let lookup = Lookup::new(vec![table("key,v\n+12025550143,NEW\n", Match::Exact)]).unwrap();
    Enricher::new(Spec { by: "called".into(), ..spec }, lookup).unwrap()
}

fn field(name: &str) -> Vec<Field> {
    vec![Field { name: name.into(), from: "v".into() }]
}

fn enriched(enricher: &Enricher, calls: &[u8], threads: usize) -> Vec<u8> {
    let (inputs, mut out) = ([Input::from_bytes("calls", calls)], Vec::new());
    on_threads(threads, || {
        Run { crew: None, enricher, inputs: &inputs, audit: None, progress: &|_| () }
            .to_stream(&mut out)
    })
    .unwrap();
    out
}

#[test]
fn with_no_hit_every_byte_comes_back() {
    let pieces: [&[u8]; 16] = [
        b",",
        b";",
        b"|",
        b"\t",
        b"\"",
        b"\"\"",
        b"\n",
        b"\r\n",
        b"\r",
        b" ",
        b"#",
        b"\\",
        b"%7C",
        b"\xff\x1a",
        b"+12025550199",
        b"words",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let layout = random
            .choice([
                None,
                None,
                None,
                Some("asterisk"),
                Some("freeswitch"),
                Some("kamailio"),
                Some("broadworks"),
                Some("ribbon"),
            ])
            .unwrap();
        let delimiter = random.choice(*b",;|\t").filter(|_| layout.is_none());
        let mut calls = [
            random.choice(["", "\u{feff}"]).unwrap(),
            "called",
            &char::from(delimiter.unwrap_or(b',')).to_string(),
            "caller",
        ]
        .concat()
        .into_bytes();
        let newline = random.choice(["\n", "\r\n", "\r"]).unwrap();
        calls.extend(format!("{newline}x").repeat(500).bytes());
        (0..random.usize(..400)).for_each(|_| calls.extend(random.choice(pieces).unwrap()));
        let input = Options { layout: layout.map(str::to_owned), delimiter, ..Options::default() };
        let enricher = enricher(Spec { input, set: field("caller"), ..Spec::default() })
            .chunk_bytes(random.usize(1..300));
        assert!(
            enriched(&enricher, &calls, random.usize(1..4)) == calls,
            "{layout:?} {:?}",
            String::from_utf8_lossy(&calls)
        );
    }
}

#[test]
fn with_hits_only_their_fields_change() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let (mut calls, newline) =
            ("note,called,lrn,more\n".to_owned(), random.choice(["\n", "\r\n"]).unwrap());
        let mut expected = calls.clone();
        for _ in 0..random.usize(..200) {
            let [note, more] = [(); 2].map(|()| {
                random
                    .choice(["", "a", "\"a,b\"", "\"a\nb\"", "\"\"\"\"", "6\" pipe", " \"a\" "])
                    .unwrap()
            });
            let (called, quote) = (
                random.choice(["+12025550143", "\"+1 202 555 0143\"", "+12025550199"]).unwrap(),
                random.choice(["", "\""]).unwrap(),
            );
            let row = |lrn: &str| format!("{note},{called},{quote}{lrn}{quote},{more}{newline}");
            calls += &row("old");
            expected += &row(if called.contains("0143") { "NEW" } else { "old" });
        }
        let enricher = enricher(Spec { set: field("lrn"), ..Spec::default() })
            .chunk_bytes(random.usize(1..2000));
        assert_eq!(
            String::from_utf8(enriched(&enricher, calls.as_bytes(), random.usize(1..4))).unwrap(),
            expected
        );
    }
}

#[test]
fn a_failing_disk_leaves_whole_files_and_a_rerun_finishes() {
    let (before, after, names) =
        ("called\n+12025550143\n", "called,lrn\n+12025550143,NEW\n", ["a", "day/b", "day/c"]);
    let enricher = &enricher(Spec { add: field("lrn"), ..Spec::default() });
    let run = |root: &Path, in_place: bool, disk: Arc<dyn Disk>| {
        let inputs = numdip_records::find(&[root.join("in")], &Options::default()).unwrap();
        let target = if in_place {
            Target::InPlace { settle: Duration::ZERO }
        } else {
            Target::Folder(root.join("out"))
        };
        let summary = Run { crew: None, enricher, inputs: &inputs, audit: None, progress: &|_| () }
            .to_tree(&Tree { disk, target, force: false, dry_run: false });
        summary.is_ok_and(|summary| summary.failures.is_empty())
    };
    for (in_place, way) in
        [false, true].into_iter().flat_map(|in_place| (0..4).map(move |way| (in_place, way)))
    {
        for operation in 0.. {
            let folder = tempfile::tempdir().unwrap();
            let (root, disk) = (
                folder.path(),
                if way == 0 {
                    FaultyDisk::failing_at(operation)
                } else {
                    FaultyDisk::dying_at(operation)
                },
            );
            fs::create_dir_all(root.join("in/day")).unwrap();
            names.iter().for_each(|name| fs::write(root.join("in").join(name), before).unwrap());
            let succeeded = run(root, in_place, disk.disk());
            match way {
                2 => disk.crash().unwrap(),
                3 => disk.crash_keeping_names().unwrap(),
                _ => {}
            }
            let outputs = || {
                names.map(|name| {
                    fs::read_to_string(root.join(if in_place { "in" } else { "out" }).join(name))
                        .ok()
                })
            };
            for output in outputs() {
                assert!(
                    output.as_deref() == Some(after)
                        || !succeeded && output.as_deref() == in_place.then_some(before)
                );
            }
            assert!(
                run(root, in_place, numdip_durable::real()),
                "operation {operation}, way {way}"
            );
            assert_eq!(outputs(), [after; 3].map(|text| Some(text.to_owned())));
            if !disk.has_failed() {
                break;
            }
        }
    }
}
