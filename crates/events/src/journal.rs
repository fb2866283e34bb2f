//! A ledger that many threads share, with its log, and some state that follows from its records.
//!
//! ```text
//! with ─► flush ─► sync          maintain: seal closed generations, save the state, drop old logs
//!  │        │        └ survives a crash of the machine
//!  │        └ survives a crash of the process
//!  └ seen by queries
//! ```
//!
//! The state is saved as it stood at the close of some generation. The logs after that are kept,
//! and are replayed on opening.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use numdip_durable::{AppendFile, Disk, Lock};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::archive::{self, Files, LOG, SEGMENT, path_of};
use crate::envelope::{seal, unsealed};
use crate::generation::{Closed, Part};
use crate::import::Imported;
use crate::log::{self, Kind, Log};
use crate::query::{Heads, Sources};
use crate::rollup::Summary;
use crate::{Call, Error, Ledger, Listing, Location, Question, Report, Result, Retention, locked};

/// The journal's folder in a store. No table's name begins so.
pub(crate) const FOLDER: &str = ".calls";
const STATE: &str = "state";
/// The state is saved again once the log has grown by so many times its size.
const LOG_FOR_STATE: usize = 3;

/// State that is saved with a journal. A clone must be cheap, since it stalls all writers.
pub trait Saved: Clone + Default + Serialize + DeserializeOwned {
    /// What it adds to the log.
    type Note: DeserializeOwned;
}

impl Saved for () {
    type Note = ();
}

/// One record of the log, as it is replayed.
pub enum Change<'a, N> {
    /// A call, before and after.
    Call(Option<&'a Call<'a>>, &'a Call<'a>),
    /// A note.
    Note(N),
}

struct Books<S> {
    ledger: Ledger,
    state: S,
    /// The generations that wait to be sealed, each with the state if that is to be saved.
    closed: VecDeque<Arc<(Closed, Option<S>)>>,
    /// How many more bytes of log make it worth saving the state again.
    until_saving: usize,
    /// The first generation that the saved state has not seen.
    unsaved: u64,
}

impl<S: Saved> Books<S> {
    fn close(&mut self, saves: bool) {
        let (closed, bytes) = self.ledger.close();
        self.until_saving = self.until_saving.saturating_sub(bytes);
        let state = (saves || self.until_saving == 0).then(|| self.state.clone());
        // Saving it sets this anew.
        self.until_saving = if state.is_some() { usize::MAX } else { self.until_saving };
        self.closed.push_back(Arc::new((closed, state)));
    }
}

/// The calls in a store.
pub struct Journal<S> {
    folder: PathBuf,
    disk: Arc<dyn Disk>,
    books: Mutex<Books<S>>,
    log: Mutex<Log>,
    /// How many records have been synced. Holding it is the turn to sync.
    synced: Mutex<u64>,
    maintaining: Mutex<()>,
    heads: Mutex<Heads>,
    summaries: Mutex<Vec<Arc<Summary>>>,
    imported: Mutex<Imported>,
    /// Only a writer has it.
    lock: Option<Lock>,
}

/// Gives the state each record that it has not seen, with the record's time.
type Replay<'a, S> = &'a mut dyn FnMut(&mut S, i64, Change<<S as Saved>::Note>);

impl Journal<()> {
    /// Whether a store has any calls.
    pub fn exists(store: &Path) -> bool {
        store.join(FOLDER).exists()
    }

    /// Opens a store's calls for statistics, as they stand, whether or not a server is adding to them.
    pub fn read_calls(store: &Path) -> Result<Self> {
        archive::steadily(|| Self::load(store, numdip_durable::real(), None, None))
    }
}

impl<S: Saved> Journal<S> {
    /// Opens the journal to add to it. Events can find the calls that came after `horizon`.
    pub fn open(
        store: &Path,
        disk: Arc<dyn Disk>,
        horizon: i64,
        replay: Replay<S>,
    ) -> Result<Self> {
        let folder = store.join(FOLDER);
        numdip_durable::private_folder(&disk, &folder)?;
        let lock = Lock::try_take(&folder)?.ok_or(Error::Busy)?;
        let files = Files::of(&folder)?;
        files.tidy(&folder, &disk)?;
        // A killed process leaves records that only the kernel has, and new ones will refer to them.
        files.logs.iter().try_for_each(|&number| {
            AppendFile::open(&disk, &path_of(&folder, number, LOG))?.sync()
        })?;
        if files.next() == 0 && !folder.join(STATE).exists() {
            save(&disk, &folder, 0, RandomState::new().hash_one(()), &S::default())?;
        }
        Ok(Self { lock: Some(lock), ..Self::load(store, disk, Some(replay), Some(horizon))? })
    }

    /// Opens it as it stands, with its state. Nothing that is added is written.
    pub fn read(store: &Path, replay: Replay<S>) -> Result<Self> {
        archive::steadily(|| Self::load(store, numdip_durable::real(), Some(replay), None))
    }

    fn load(
        store: &Path,
        disk: Arc<dyn Disk>,
        mut replay: Option<Replay<S>>,
        horizon: Option<i64>,
    ) -> Result<Self> {
        let (folder, path) = (store.join(FOLDER), store.join(FOLDER).join(STATE));
        let saved = match replay.as_ref().map(|_| std::fs::read(&path)) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => None,
            other => other.transpose()?,
        };
        let files = Files::of(&folder)?;
        let (unsaved, seed, state) = match &saved {
            Some(bytes) => unsealed(bytes, &path)?,
            None if replay.is_some() && files.next() > 0 => return Err(Error::Damaged(path)),
            // With no state to bring up to date, only the logs that have no segment are needed.
            None => (
                files
                    .logs
                    .iter()
                    .copied()
                    .find(|it| !files.segments.contains(it))
                    .unwrap_or(files.next()),
                0,
                S::default(),
            ),
        };
        let first = files
            .rollups
            .last()
            .map(|last| last + 1)
            .or(files.segments.first().copied())
            .unwrap_or(unsaved);
        let has = |number: &u64| {
            if *number < unsaved { &files.segments } else { &files.logs }
                .binary_search(number)
                .is_ok()
        };
        if let Some(number) =
            (first.min(unsaved)..files.next().max(unsaved)).find(|number| !has(number))
        {
            return Err(Error::Damaged(path_of(
                &folder,
                number,
                if number < unsaved { SEGMENT } else { LOG },
            )));
        }

        let mut ledger = Ledger::new(files.open(&folder, unsaved, &[])?, unsaved, seed)?;
        horizon.map_or(Ok(()), |horizon| ledger.index_sealed(horizon))?;
        let mut books =
            Books { ledger, state, closed: VecDeque::new(), until_saving: usize::MAX, unsaved };
        for number in unsaved..files.next() {
            log::read(&path_of(&folder, number, LOG), |record| {
                let Books { ledger, state, .. } = &mut books;
                ledger.count(&record);
                let Kind::Call(old) = record.kind else {
                    let note = |replay: &mut Replay<S>| {
                        postcard::from_bytes(record.bytes)
                            .ok()
                            .map(|note| replay(state, record.time, Change::Note(note)))
                    };
                    return replay.as_mut().map_or(Some(()), note);
                };
                let (old, call) = (old.map(Location), Call::read(record.bytes)?);
                if let Some(replay) = &mut replay {
                    let before =
                        old.map_or(Ok(None), |old| ledger.image(old)).ok()?.and_then(Call::read);
                    replay(state, record.time, Change::Call(before.as_ref(), &call));
                }
                ledger.add(old, &call, record.bytes, horizon.is_some());
                Some(())
            })?;
            // A log may end in a torn frame, so it is never added to.
            books.close(horizon.is_some() && number + 1 == files.next());
        }
        books.until_saving = saved.map_or(0, |bytes| LOG_FOR_STATE * bytes.len());
        Ok(Self {
            books: Mutex::new(books),
            log: Mutex::new(Log::new(&folder, &disk)),
            imported: Mutex::new(Imported::new(store)),
            synced: Mutex::default(),
            maintaining: Mutex::default(),
            heads: Mutex::default(),
            summaries: Mutex::default(),
            lock: None,
            folder,
            disk,
        })
    }

    /// Takes a turn at the ledger and the state. It must be short, and add only a few images.
    #[inline]
    pub fn with<T>(&self, now: i64, work: impl FnOnce(&mut Ledger, &mut S) -> T) -> T {
        let books = &mut *locked(&self.books);
        let result = work(&mut books.ledger, &mut books.state);
        let (is_full, is_old) = books.ledger.is_full_or_old(now);
        if is_full || is_old {
            books.close(is_old);
        }
        result
    }

    /// Has the next [`maintain`](Self::maintain) save the state as it is now, if anything is new.
    pub fn checkpoint(&self) {
        let books = &mut *locked(&self.books);
        if books.ledger.has_open_records() {
            books.close(true);
        }
    }

    /// Writes all that has been added, and says how many records that makes.
    pub fn flush(&self) -> Result<u64> {
        let mut log = locked(&self.log);
        let (frames, records) = {
            let ledger = &mut locked(&self.books).ledger;
            (std::mem::take(&mut ledger.unwritten), ledger.records)
        };
        log.write(if self.lock.is_some() { frames } else { Vec::new() }, records)?;
        Ok(records)
    }

    /// Waits until all that has been added would survive a crash, and says how many records that makes.
    pub fn sync(&self) -> Result<u64> {
        let mut synced = locked(&self.synced);
        if self.flush()? > *synced {
            let (handle, records) = {
                let log = locked(&self.log);
                (log.handle()?, log.written)
            };
            if let Some(handle) = handle {
                let result = handle.1.sync();
                locked(&self.log).synced(&handle, result)?;
            }
            *synced = records;
        }
        Ok(*synced)
    }

    /// Does the slow work that is due: sealing, saving the state, rolling up and forgetting.
    pub fn maintain(&self, now: i64, retention: Retention) -> Result<()> {
        let _turn = locked(&self.maintaining);
        self.with(now, |ledger, _| ledger.sweep(now - retention.horizon_ms));
        let waiting = || locked(&self.books).closed.front().cloned();
        while let Some(next) = waiting().filter(|_| self.lock.is_some()) {
            let ((closed, state), seed) = (&*next, locked(&self.books).ledger.index.seed);
            self.sync()?;
            let segment =
                closed.seal(&self.disk, &path_of(&self.folder, closed.number, SEGMENT), seed)?;
            let saved = state
                .as_ref()
                .map(|state| save(&self.disk, &self.folder, closed.number + 1, seed, state))
                .transpose()?;
            let mut books = locked(&self.books);
            let replaced = (books.ledger.install(closed, segment), books.closed.pop_front());
            (books.until_saving, books.unsaved) = saved
                .map_or((books.until_saving, books.unsaved), |bytes| {
                    (LOG_FOR_STATE * bytes, closed.number + 1)
                });
            drop((books, replaced));
            let logs = saved.map(|_| Files::of(&self.folder)).transpose()?.unwrap_or_default().logs;
            for number in logs.into_iter().filter(|&number| number <= closed.number) {
                numdip_durable::remove(&self.disk, &path_of(&self.folder, number, LOG))?;
            }
        }
        if self.lock.is_none() {
            return Ok(());
        }
        let (settled, unsaved) = {
            let Books { ledger, unsaved, .. } = &*locked(&self.books);
            let is_settled = |part: &&Part| part.number < ledger.live_from();
            (Vec::from_iter(ledger.parts.iter().take_while(is_settled).cloned()), *unsaved)
        };
        let is_old = |part: &Part| {
            part.segment().is_some_and(|it| now - it.facts().arrived_ms > retention.horizon_ms)
        };
        let old = &settled[..settled.partition_point(|part| part.number < unsaved && is_old(part))];
        if let Some(aged) = archive::age(&self.folder, &self.disk, old, retention, now)? {
            locked(&self.books).ledger.parts.splice(aged.range, aged.rollup);
            return Ok(());
        }
        let imported = locked(&self.imported).clone();
        imported.age(&self.disk, retention, now)?;
        let (imported, known) =
            (locked(&self.imported).refreshed()?.to_vec(), locked(&self.summaries).clone());
        let renewed = Summary::renew([&imported, &settled], &known)?;
        *locked(&self.summaries) = renewed;
        Ok(())
    }

    fn sources<'a>(&self, heads: MutexGuard<'a, Heads>) -> Result<Sources<'a>> {
        let imported = locked(&self.imported).refreshed()?.to_vec();
        let summaries = locked(&self.summaries).clone();
        Ok(Sources { imported, summaries, logged: locked(&self.books).ledger.parts.clone(), heads })
    }

    /// Answers a question, as of the last event.
    pub fn stats(&self, question: &Question) -> Result<Report> {
        Ok(self
            .sources(locked(&self.heads))?
            .stats(question, false)?
            .expect("it need not be quick"))
    }

    /// The same, if it needs only a few segments, and no wait for another question.
    pub fn quick_stats(&self, question: &Question) -> Result<Option<Report>> {
        self.heads.try_lock().map_or(Ok(None), |heads| self.sources(heads)?.stats(question, true))
    }

    /// The calls that a question is about.
    pub fn list(
        &self,
        question: &Question,
        between: &[[crate::Moment; 2]],
        limit: Option<usize>,
    ) -> Result<Listing> {
        self.sources(locked(&self.heads))?.list(question, between, limit)
    }

    /// Checks every byte of the segments, of the saved state, and of the logs that come after it.
    pub fn verify(&self) -> Result<()> {
        archive::steadily(|| {
            let (path, next) = (self.folder.join(STATE), Files::of(&self.folder)?.next());
            if next == 0 && !path.exists() {
                return Ok(());
            }
            let bytes = std::fs::read(&path).map_err(|_| Error::Damaged(path.clone()))?;
            (unsealed(&bytes, &path)?..next)
                .try_for_each(|number| log::read(&path_of(&self.folder, number, LOG), |_| Some(())))
        })?;
        let Sources { imported, logged, .. } = self.sources(locked(&self.heads))?;
        imported
            .iter()
            .chain(&logged)
            .filter_map(Part::segment)
            .try_for_each(|segment| segment.verify())
    }
}

/// Saves the state as it stood before generation `unsaved`, and gives its size.
fn save(
    disk: &Arc<dyn Disk>,
    folder: &Path,
    unsaved: u64,
    seed: u64,
    state: &impl Serialize,
) -> Result<usize> {
    let mut bytes = Vec::new();
    crate::encode(&(unsaved, seed, state), &mut bytes);
    seal(&mut bytes);
    numdip_durable::write(disk, &folder.join(STATE), &bytes)?;
    Ok(bytes.len())
}
