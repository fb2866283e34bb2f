//! The hidden file that says what numdip wrote in a folder: a line of JSON for each output.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use numdip_durable::{AppendFile, Batch, Lock};
use numdip_records::{Content, Input};
use serde::{Deserialize, Serialize};

use super::{Tree, examining, refuse};
use crate::enrich::Result;
use crate::enrich::slot::Stamp;

const NAME: &str = ".numdip-ledger";

/// What was made of one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The output's path below the ledger's folder.
    pub(super) name: String,
    /// Stands for the options and the tables' contents.
    pub(super) job: u64,
    /// The folder in which the input was found, unless it was replaced.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) from: String,
    pub(super) input: Stamp,
    /// When the input's inode last changed, which no program can set back.
    pub(super) input_changed_ns: i64,
    pub(super) output: Stamp,
    pub(super) checksum: u32,
    /// What is in it, if it is compressed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) content: Option<Content>,
    /// In place: the name of each column that was added, and a reference that finds it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) added: Vec<(String, String)>,
    /// In place: a column that was looked up by has been replaced, so it cannot be looked up again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) replaced_by: bool,
}

impl Entry {
    /// Whether its output, wherever that is now, would be harmed by being taken for a new file.
    fn has_lasting_edits(&self) -> bool {
        self.from.is_empty() && (self.replaced_by || !self.added.is_empty())
    }

    /// The output's bytes and, if they are compressed, what is in them.
    fn forms(&self) -> impl Iterator<Item = Content> {
        [Content { bytes: self.output.0, checksum: self.checksum }].into_iter().chain(self.content)
    }
}

/// A folder's ledger, as it stood when the folder was locked.
pub(super) struct Ledger {
    path: PathBuf,
    /// Oldest first.
    entries: Vec<Entry>,
    by_name: HashMap<String, Vec<usize>>,
    by_size: HashMap<u64, Vec<usize>>,
    has_lasting_edits: bool,
    _lock: Option<Lock>,
}

impl Ledger {
    /// Reads a folder's ledger and, unless this is a dry run, keeps other runs out of the folder.
    /// If one is in there, that is an error unless it `may_wait`.
    pub(super) fn open(tree: &Tree, folder: &Path, may_wait: bool) -> Result<Arc<Self>> {
        let take = || if may_wait { Lock::wait(folder).map(Some) } else { Lock::try_take(folder) };
        let lock = (!tree.dry_run).then(take).transpose()?;
        if matches!(lock, Some(None)) {
            return refuse(
                folder,
                "another numdip is writing there; try again when it has finished",
            );
        }
        let path = folder.join(NAME);
        let text = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.map_err(examining(&path))?,
        };
        // A line that a crash tore was never synced, so its output never took its name.
        let lines = text.split(|&byte| byte == b'\n');
        let mut ledger =
            Self::of(path, lines.filter_map(|line| serde_json::from_slice(line).ok()).collect());
        let passing = ledger.entries.iter().filter(|entry| !entry.has_lasting_edits()).count();
        if !tree.dry_run && passing > 3 * ledger.by_name.len() {
            ledger = ledger.without_history(folder);
            numdip_durable::write(&tree.disk, &ledger.path, &lines_of(&ledger.entries))?;
        }
        Ok(Arc::new(Self { _lock: lock.flatten(), ..ledger }))
    }

    fn of(path: PathBuf, entries: Vec<Entry>) -> Self {
        let (mut by_name, mut by_size) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for (place, entry) in entries.iter().enumerate() {
            by_name.entry(entry.name.clone()).or_default().push(place);
            entry.forms().for_each(|form| by_size.entry(form.bytes).or_default().push(place));
        }
        let has_lasting_edits = entries.iter().any(Entry::has_lasting_edits);
        Self { path, entries, by_name, by_size, has_lasting_edits, _lock: None }
    }

    /// Keeps each name's last entry, the one that describes its file, and those of lasting edits.
    fn without_history(self, folder: &Path) -> Self {
        let mut kept = Vec::from_iter(
            (0..self.entries.len()).filter(|&it| self.entries[it].has_lasting_edits()),
        );
        for (name, places) in &self.by_name {
            let stamp = fs::metadata(folder.join(name)).ok().map(|file| Stamp::of(&file));
            kept.extend(
                places
                    .iter()
                    .rfind(|&&place| Some(self.entries[place].output) == stamp)
                    .into_iter()
                    .chain(places.last()),
            );
        }
        kept.sort_unstable();
        kept.dedup();
        Self::of(
            self.path,
            kept.into_iter().map(|place: usize| self.entries[place].clone()).collect(),
        )
    }

    /// The entries under a name, newest first.
    pub(super) fn named(&self, name: &str) -> impl Iterator<Item = &Entry> + Clone {
        self.by_name.get(name).into_iter().flatten().rev().map(|&place| &self.entries[place])
    }

    /// The entry of the output that is at `path`, which may since have been touched or renamed.
    pub(super) fn describing(
        &self,
        name: &str,
        path: &Path,
        file: &Metadata,
    ) -> Result<Option<&Entry>> {
        if let Some(entry) = self.named(name).find(|entry| entry.output == Stamp::of(file)) {
            return Ok(Some(entry));
        }
        if !self.by_size.contains_key(&file.len()) {
            return Ok(None);
        }
        Ok(self.holding(name, File::open(path).and_then(Content::of).map_err(examining(path))?))
    }

    /// The entry of an output that has since been compressed, as a log rotator does.
    pub(super) fn packed_in(&self, name: &str, input: &Input) -> Result<Option<&Entry>> {
        let content = if self.has_lasting_edits { Content::packed_in(input)? } else { None };
        Ok(content.and_then(|content| self.holding(name, content)))
    }

    fn holding(&self, name: &str, content: Content) -> Option<&Entry> {
        let alike = self.by_size.get(&content.bytes)?.iter().map(|&place| &self.entries[place]);
        let same = alike.filter(|entry| entry.forms().any(|form| form == content));
        same.max_by_key(|entry| entry.name == name)
    }

    /// Adds entries, and leaves them to the batch's next sync.
    pub(super) fn append<'a>(
        &self,
        tree: &Tree,
        entries: impl IntoIterator<Item = &'a Entry>,
        batch: &Batch,
    ) -> io::Result<()> {
        let mut file = AppendFile::open(&tree.disk, &self.path)?;
        file.write_all(&lines_of(entries))?;
        file.sync_with(batch)
    }
}

/// Each entry begins with a line break, which parts it from a torn one before it.
fn lines_of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<u8> {
    entries.into_iter().fold(Vec::new(), |mut lines, entry| {
        lines.push(b'\n');
        serde_json::to_writer(&mut lines, entry).expect("an entry is plain data");
        lines
    })
}
