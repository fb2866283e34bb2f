//! The promises of atomic files, folders and locks, on a disk that fails and crashes.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use numdip_durable::testing::FaultyDisk;
use numdip_durable::{self as durable, AppendFile, AtomicFile, Batch, Lock};

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_failed_write_leaves_one_whole_file_and_names_it() {
    for n in 0..5 {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table");
        fs::write(&path, "old").unwrap();
        let faulty = FaultyDisk::failing_at(n);

        let error = durable::write(&faulty.disk(), &path, b"new").unwrap_err();

        assert!(error.to_string().contains(folder.path().to_str().unwrap()), "{error}");
        assert_eq!(names(folder.path()), ["table"]);
        faulty.crash_keeping_names().unwrap();
        // Only the last step, the folder's sync, comes after the rename.
        assert_eq!(fs::read_to_string(&path).unwrap(), if n == 4 { "new" } else { "old" });
    }
}

#[test]
fn a_crash_drops_what_was_not_synced() {
    let folder = tempfile::tempdir().unwrap();
    let (kept, lost) = (folder.path().join("kept"), folder.path().join("lost"));
    let faulty = FaultyDisk::new();
    let disk = faulty.disk();
    let file = disk.create(&kept, 0o600).unwrap();
    disk.write(&file, 0, b"synced").unwrap();
    disk.sync(&file).unwrap();
    disk.sync_folder(folder.path()).unwrap();
    disk.write(&file, 6, b" and not").unwrap();
    disk.create(&lost, 0o600).unwrap();
    disk.rename(&lost, &kept).unwrap();

    faulty.crash().unwrap();

    assert_eq!(names(folder.path()), ["kept"]);
    assert_eq!(fs::read_to_string(kept).unwrap(), "synced");
}

#[test]
fn private_folders_and_their_files_survive_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("a/b");
    let faulty = FaultyDisk::new();
    durable::private_folder(&faulty.disk(), &inner).unwrap();
    durable::write(&faulty.disk(), &inner.join("file"), b"text").unwrap();

    faulty.crash().unwrap();

    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&inner), mode(&inner.join("file"))), (0o700, 0o600));
}

#[test]
fn what_a_kill_leaves_is_cleared_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(".numdip-notes.tmp"), "").unwrap();
    let disk = durable::real();
    let mut file = AtomicFile::create(&disk, &folder.path().join("table"), 0o600).unwrap();
    file.write_all(b"half").unwrap();
    std::mem::forget(file);
    assert_eq!(names(folder.path()).len(), 2);

    durable::clear_temporaries(&disk, folder.path()).unwrap();

    assert_eq!(names(folder.path()), [".numdip-notes.tmp"]);
}

#[test]
fn a_lock_has_one_holder() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path(), &folder.path().join("lock")] {
        let first = Lock::wait(path).unwrap();
        assert!(Lock::try_take(path).unwrap().is_none());
        drop(first);
        assert!(Lock::try_take(path).unwrap().is_some());
    }
}

#[test]
fn a_batch_of_few_files_or_many_survives_a_crash() {
    for count in [2, 40] {
        let root = tempfile::tempdir().unwrap();
        let path = |n: usize| root.path().join(format!("{n}/file"));
        let faulty = FaultyDisk::new();
        let (disk, batch) = (faulty.disk(), Batch::new(&faulty.disk()));
        let mut staged = Vec::new();
        for n in 0..count {
            assert!(batch.make_folder(path(n).parent().unwrap(), 0o700).unwrap());
            let mut file = AtomicFile::create(&disk, &path(n), 0o600).unwrap();
            write!(file, "{n}").unwrap();
            staged.push(batch.stage(file).unwrap());
        }
        batch.sync().unwrap();
        staged.into_iter().for_each(|file| batch.publish(file).unwrap());
        batch.sync().unwrap();

        faulty.crash().unwrap();

        for n in 0..count {
            assert_eq!(fs::read_to_string(path(n)).unwrap(), n.to_string());
        }
    }
}

#[test]
fn appended_bytes_last_once_synced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let faulty = FaultyDisk::new();
    let batch = Batch::new(&faulty.disk());
    for line in ["one\n", "two\n", "three\n"] {
        batch.sync().unwrap();
        let mut file = AppendFile::open(&faulty.disk(), &path).unwrap();
        file.write_all(line.as_bytes()).unwrap();
        file.sync_with(&batch).unwrap();
    }

    faulty.crash().unwrap();

    assert_eq!(fs::read_to_string(path).unwrap(), "one\ntwo\n");
}
