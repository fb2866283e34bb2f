//! Crashes, torn writes and damage.

use numdip_durable::testing::FaultyDisk;
use numdip_events::Result;
use numdip_rating::Money;

use crate::{HOUR, START, Site, plan};

const CALLS: i64 = 6;

/// Makes calls of 0.3 each, through sealing and saving, and counts those that were acknowledged.
fn run(site: &mut Site, acknowledged: &mut i64) -> Result<()> {
    for id in 0..CALLS {
        site.try_event(&format!("{id} start account=paid called=2025550143"))?;
        site.desk().journal().flush()?;
        site.now += if id % 2 == 0 { 0 } else { HOUR + 1 };
        site.maintain()?;
        site.try_event(&format!("{id} end carrier=alpha duration=10"))?;
        site.desk().journal().sync()?;
        *acknowledged += 1;
    }
    Ok(())
}

fn site() -> Site {
    Site { folder: tempfile::tempdir().unwrap(), plan: plan("", ""), desk: None, now: START }
}

#[test]
fn every_acknowledged_event_is_back_once_after_any_failure() {
    let mut site = site();
    for way in 0..4 {
        for operation in 0.. {
            (site.desk, site.folder, site.now) = (None, tempfile::tempdir().unwrap(), START);
            let (disk, mut acknowledged) = (
                if way == 0 {
                    FaultyDisk::failing_at(operation)
                } else {
                    FaultyDisk::dying_at(operation)
                },
                0,
            );
            let _ = site.open(disk.disk()).and_then(|()| run(&mut site, &mut acknowledged));
            site.desk = None;
            match way {
                2 => disk.crash().unwrap(),
                3 => disk.crash_keeping_names().unwrap(),
                _ => {}
            }
            site.open(numdip_durable::real()).unwrap();
            let answered = site.totals(&[])["answered"].as_i64().unwrap();
            assert!(
                (acknowledged..=acknowledged + 1).contains(&answered),
                "operation {operation}, way {way}"
            );
            assert_eq!(site.desk().balance(site.now, "paid").balance, Money(-300_000 * answered));
            // The switch sends again what it had no answer to.
            (0..CALLS).for_each(|id| {
                _ = site.event(&format!("{id} end account=paid called=2025550143 duration=10"))
            });
            assert_eq!([&site.totals(&[])["attempts"], &site.totals(&[])["answered"]], [CALLS; 2]);
            if !disk.has_failed() {
                break;
            }
        }
    }
}

#[test]
fn damage_is_an_error_and_only_the_end_of_a_log_may_be_torn() {
    let mut site = site();
    site.open(numdip_durable::real()).and_then(|()| run(&mut site, &mut 0)).unwrap();
    for id in ["x", "y"] {
        site.event(&format!("{id} end duration=10"));
        site.desk().journal().sync().unwrap();
    }
    let (right, folder) = (site.totals(&[]), site.folder.path().join(".calls"));
    let mut outcomes = std::collections::BTreeSet::new();
    for path in Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path())) {
        let (sound, is_log) =
            (std::fs::read(&path).unwrap(), path.extension().is_some_and(|it| it == "log"));
        for at in (0..sound.len()).step_by(if is_log { 1 } else { sound.len() / 97 }) {
            site.desk = None;
            std::fs::write(&path, [&sound[..at], &[sound[at] ^ 4], &sound[at + 1..]].concat())
                .unwrap();
            let found = numdip_routing::Desk::read(site.folder.path(), &site.plan)
                .map(|desk| site.desk = Some(desk))
                .and_then(|()| site.ask(&[], |_| (), &[]));
            outcomes.insert(match found {
                Err(_) => "error",
                Ok(rows) if rows[0] == right => "unread",
                Ok(rows)
                    if is_log && sound.len() - at < 100 && rows[0]["attempts"] == CALLS + 1 =>
                {
                    "torn"
                }
                Ok(rows) => panic!("{path:?} at {at}: {rows:?}"),
            });
        }
        site.desk = None;
        std::fs::write(path, sound).unwrap();
    }
    assert_eq!(outcomes.len(), 3);
}

#[test]
fn only_one_process_records() {
    let site = Site::new(plan("", ""));
    let second = numdip_routing::Desk::open(
        site.folder.path(),
        numdip_durable::real(),
        &site.plan,
        site.now,
    );
    assert!(matches!(second, Err(numdip_routing::Error::Busy)));
}
