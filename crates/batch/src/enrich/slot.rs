//! An output file from its creation until it is whole: its owner, its mode, and what it was made from.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use numdip_durable::{AtomicFile, Batch, DirectFile, PRIVATE_FILE, StagedFile};
use numdip_records::{Content, Input, Source};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::job::{Outputs, Written};
use super::{Error, Result};

/// A file's size, and when it was last modified, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp(pub(super) u64, i64);

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        Self(file.len(), nanoseconds(file.mtime(), file.mtime_nsec()))
    }
}

fn nanoseconds(seconds: i64, more: i64) -> i64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(more)
}

/// An input, as it was at some moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub(super) stamp: Stamp,
    /// When its inode last changed, which no program can set back.
    pub(super) changed_ns: i64,
    pub(super) device: u64,
    pub(super) inode: u64,
    mode: u32,
    owner: u32,
    group: u32,
}

impl Seen {
    pub(super) fn now(input: &Input) -> io::Result<Self> {
        Self::remote(input)
            .map_or_else(|| fs::metadata(&input.path).map(|file| Self::of(&file)), Ok)
    }

    fn of(file: &Metadata) -> Self {
        Self {
            stamp: Stamp::of(file),
            changed_ns: nanoseconds(file.ctime(), file.ctime_nsec()),
            device: file.dev(),
            inode: file.ino(),
            mode: file.mode(),
            owner: file.uid(),
            group: file.gid(),
        }
    }

    /// Its tag stands in for its time, and it is taken to be private.
    fn remote(input: &Input) -> Option<Self> {
        let stamp = Stamp(input.size, xxh3_64(input.remote()?.tag().as_bytes()) as i64);
        Some(Self { stamp, mode: PRIVATE_FILE, ..Self::default() })
    }
}

/// Where an output will go.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Slot {
    /// To a file of its own, with at most these permissions.
    Apart(PathBuf, u32),
    /// Over its input.
    InPlace(PathBuf),
}

impl Slot {
    pub(super) fn target(&self) -> &Path {
        let (Self::Apart(target, _) | Self::InPlace(target)) = self;
        target
    }

    /// The same slot, as any working folder finds it.
    pub(super) fn absolute(&self) -> io::Result<Self> {
        let target = std::path::absolute(self.target())?;
        Ok(if let Self::Apart(_, mode) = self {
            Self::Apart(target, *mode)
        } else {
            Self::InPlace(target)
        })
    }

    fn create(&self, batch: &Batch, input: &Seen) -> io::Result<AtomicFile> {
        let Self::Apart(target, allowed) = self else {
            let output = AtomicFile::create(batch.disk(), self.target(), PRIVATE_FILE)?;
            let kept = fchown(output.file(), Some(input.owner), Some(input.group));
            let kept = kept
                .and_then(|()| output.file().set_permissions(Permissions::from_mode(input.mode)));
            let name = self.target().display();
            let named = |error: io::Error| {
                io::Error::new(
                    error.kind(),
                    format!("{name}: cannot keep its owner and mode: {error}"),
                )
            };
            return kept.map(|()| output).map_err(named);
        };
        let mode = input.mode & allowed & 0o666 | 0o600;
        let output = AtomicFile::create(batch.disk(), target, mode)?;
        // What only the input's group may do, another group may not.
        let group_only = mode & 0o060 & !(mode << 3);
        if group_only != 0 {
            let made = output.file().metadata()?;
            let withheld = if made.gid() == input.group { 0 } else { group_only };
            output.file().set_permissions(Permissions::from_mode(made.mode() & !withheld))?;
        }
        Ok(output)
    }
}

/// What is known of an output that is whole, and has no name yet.
#[derive(Serialize, Deserialize)]
pub(super) struct Staged {
    pub(super) input: Seen,
    pub(super) output: Stamp,
    pub(super) written: Written,
}

pub(super) struct Files<'a> {
    pub(super) slots: &'a [Slot],
    pub(super) batch: &'a Batch,
}

/// A temporary file, and its input as it was when it was opened.
pub(super) struct Output(DirectFile, Seen);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Outputs for Files<'_> {
    type Output = Output;
    /// There is no file if the input can stay as it is.
    type Finished = (Staged, Option<StagedFile>);

    const WAITS_FOR_DISK: bool = true;

    fn create(&self, source: &Source) -> Result<Output> {
        let input =
            source.metadata().map(Seen::of).or_else(|| Seen::remote(source.input())).ok_or_else(
                || {
                    Error::Refused(format!(
                        "{}: it is not a plain file, so it goes to standard output",
                        source.input().name()
                    ))
                },
            )?;
        Ok(Output(DirectFile::new(self.slots[source.index()].create(self.batch, &input)?), input))
    }

    fn finish(
        &self,
        place: usize,
        Output(file, input): Output,
        mut written: Written,
    ) -> Result<Self::Finished> {
        if let (Slot::InPlace(target), false) = (&self.slots[place], written.is_changed) {
            written.checksum = File::open(target).and_then(Content::of)?.checksum;
            return Ok((Staged { output: input.stamp, input, written }, None));
        }
        let file = file.finish()?;
        let output = Stamp::of(&file.file().metadata()?);
        Ok((Staged { input, output, written }, Some(self.batch.stage(file)?)))
    }
}
