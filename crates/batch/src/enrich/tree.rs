//! Enriches files into a folder, or in place, so that a rerun finishes what a crash left.
//!
//! Files go through in rounds. While one round is enriched, the one before it is committed:
//!
//! ```text
//! decide ─► enrich into temporary files ─► ledger and audit ─► sync ─► rename ─► sync
//! ```
//!
//! The ledger learns of an output before the output takes its name, and is believed only where the
//! file on disk is the one that it describes. A [`Placement`] decides, from the ledger and the disk,
//! what each file needs: [`mirror`] for an output folder, and [`in_place`] for replacing the inputs.

mod in_place;
mod ledger;
mod mirror;
mod round;
mod writers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{io, panic, thread};

use numdip_durable::{Batch, Disk};
use numdip_records::Input;

use self::in_place::InPlace;
use self::ledger::{Entry, Ledger};
use self::mirror::Mirror;
use self::round::Round;
use super::audit::Audit;
use super::job::Shared;
use super::slot::{Seen, Slot};
use super::{Crew, Error, Result, Run, Summary};

/// A round ends at whichever of these comes first. They bound the work that a crash loses, the
/// space that replacing in place needs, and the folders that are locked.
const ROUND_BYTES: u64 = 512 << 20;
const ROUND_FILES: usize = 16_384;
const ROUND_LEDGERS: usize = 64;

/// Where enriched files go, and what may be replaced.
#[derive(Debug)]
pub struct Tree {
    /// The disk that is written.
    pub disk: Arc<dyn Disk>,
    /// Where each output goes.
    pub target: Target,
    /// Replace a file that numdip did not write, or that was edited since.
    pub force: bool,
    /// Decide and count, and write nothing.
    pub dry_run: bool,
}

/// Where each output goes.
#[derive(Debug)]
pub enum Target {
    /// Below this folder, at the input's relative path.
    Folder(PathBuf),
    /// Over its input.
    InPlace {
        /// A file that was modified more recently than this is left alone.
        settle: Duration,
    },
}

/// The rules of one kind of [`Target`].
trait Placement: Sync {
    /// The folder whose ledger holds an input.
    fn ledger_folder<'a>(&'a self, input: &'a Input) -> &'a Path;

    /// Decides what each of a round's inputs needs: a task, or nothing if it is finished. Folders
    /// that it makes go in `batch`.
    fn decide(&self, inputs: &[Input], batch: &Batch) -> Vec<Result<Option<Task>>>;

    /// A test of whether an output, made from an input as it then was, may take its name now.
    fn guard(&self) -> impl Fn(&Task, &Seen) -> Result<()>;
}

/// One file to enrich.
struct Task {
    ledger: Arc<Ledger>,
    slot: Slot,
    /// What the ledger will say, as far as that is known.
    entry: Entry,
}

impl Run<'_> {
    /// Enriches every input into its own file.
    ///
    /// A file that cannot be done is listed in the summary, and the others finish. An error means
    /// that the run could not start, or that the disk failed to sync.
    pub fn to_tree(&self, tree: &Tree) -> Result<Summary> {
        if let Some(stream) = self.inputs.iter().find(|input| input.is_stream()) {
            return Err(Error::Refused(format!(
                "{} is not a file, so it goes to standard output",
                stream.name()
            )));
        }
        let job = self.enricher.identity()?;
        match &tree.target {
            Target::Folder(out) => {
                let mirror = Mirror::new(tree, job, out, self.inputs)?;
                let summary = self.in_rounds(tree, &mirror)?;
                // A machine that was lost leaves its temporary files behind.
                self.crew.map(|_| mirror.clear_temporaries()).transpose()?;
                Ok(summary)
            }
            Target::InPlace { .. }
                if let Some(remote) = self.inputs.iter().find(|it| it.remote().is_some()) =>
            {
                refuse(
                    &remote.path,
                    "it cannot be replaced in place; say where outputs go with --out",
                )
            }
            Target::InPlace { settle } => self.in_rounds(tree, &InPlace::new(tree, job, *settle)),
        }
    }

    fn in_rounds(&self, tree: &Tree, placement: &impl Placement) -> Result<Summary> {
        let audit = self
            .audit
            .map(|file| Audit::open(&tree.disk, file, self.inputs, tree.dry_run))
            .transpose()?;
        let shared = Shared { run: self, audit, dates: Default::default() };
        let mut summary = Summary::default();
        thread::scope(|scope| {
            let (mut rest, mut committing) = (self.inputs, None);
            while !rest.is_empty() || committing.is_some() {
                let most_bytes = self.crew.map_or(ROUND_BYTES, Crew::appetite);
                let inputs =
                    rest.split_off(..round_length(rest, placement, most_bytes)).unwrap_or_default();
                let round =
                    (!inputs.is_empty()).then(|| Round::enrich(&shared, tree, placement, inputs));
                if let Some(commit) = committing.take().map(thread::ScopedJoinHandle::join) {
                    let committed: Result<_> =
                        commit.unwrap_or_else(|cause| panic::resume_unwind(cause));
                    summary += committed?;
                }
                committing =
                    round.transpose()?.map(|round| scope.spawn(|| round.commit(placement)));
            }
            Ok(summary)
        })
    }
}

/// How many of the first inputs make one round.
fn round_length<'a>(inputs: &'a [Input], placement: &'a impl Placement, most_bytes: u64) -> usize {
    let (mut bytes, mut ledgers, mut folder) = (0, 0, None);
    let fits = |input: &&'a Input| {
        let had_room = bytes < most_bytes;
        let own = placement.ledger_folder(input).as_os_str();
        ledgers += usize::from(folder.replace(own) != Some(own));
        bytes += input.size;
        had_room && ledgers <= ROUND_LEDGERS
    };
    inputs.iter().take(ROUND_FILES).take_while(fits).count()
}

/// Refuses one file, by name.
fn refuse<T>(path: &Path, why: &str) -> Result<T> {
    Err(Error::Refused(format!("{}: {why}", path.display())))
}

/// Names the file in a failure to examine it.
fn examining(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Refused(format!("{}: {error}", path.display()))
}

/// The folder that was named on the command line, below which an input was found.
fn root_of(input: &Input) -> &Path {
    let root = input.path.ancestors().nth(input.relative.components().count());
    root.filter(|root| !root.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether two inputs are in one folder, and were found alike.
fn are_siblings(a: &Input, b: &Input) -> bool {
    fn folder(path: &Path) -> &[u8] {
        let path = path.as_os_str().as_encoded_bytes();
        &path[..memchr::memrchr(b'/', path).unwrap_or(0)]
    }
    folder(&a.path) == folder(&b.path) && folder(&a.relative) == folder(&b.relative)
}
