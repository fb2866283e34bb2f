//! Runs each `console` block of the README and docs/, in a folder that holds examples/.
//!
//! A line that begins with `$ ` is a command, and the lines after it are what it prints, standard
//! error last. `…` stands for any text. A page's blocks share one store.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Dir;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn fits(expected: &str, printed: &str) -> bool {
    match expected.split_once('…') {
        None => expected == printed,
        Some((start, rest)) => printed.strip_prefix(start).is_some_and(|printed| {
            (0..=printed.len())
                .any(|skipped| printed.get(skipped..).is_some_and(|printed| fits(rest, printed)))
        }),
    }
}

#[test]
fn the_commands_in_the_manual_print_what_it_says() {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut commands = 0;
    for page in pages
        .chain([root().join("README.md")])
        .filter(|page| page.extension().is_some_and(|it| it == "md"))
    {
        let (dir, text) = (Dir::new(), fs::read_to_string(&page).unwrap().replace("\\\n", ""));
        std::os::unix::fs::symlink(root().join("examples"), dir.path("examples")).unwrap();
        let blocks =
            text.split("```console").skip(1).map(|block| block.split_once("\n```").unwrap().0);
        for step in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            let arguments =
                command.strip_prefix("numdip ").or(command.strip_prefix("cargo run --release -- "));
            let ran = dir.run(arguments.unwrap_or_else(|| panic!("{page:?}: {command}")));
            let printed = String::from_utf8(ran.stdout).unwrap() + &ran.stderr;
            assert!(
                fits(expected.trim_end(), printed.trim_end()),
                "{page:?}: {command}\n{printed}"
            );
            commands += 1;
        }
    }
    assert!(commands > 0);
}
