//! Finds the files that a command line names.

use std::fmt;
use std::fs::{self, Metadata};
use std::io::{self, Cursor, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use globset::{Glob, GlobSet, GlobSetBuilder};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::{Error, Options, Problem};

const NO_URLS: &str = "a URL is not read; pipe it in as -, or use numdip-cluster for s3://";

pub(crate) type Stream = Box<dyn Read + Send>;

/// One file or stream to read.
#[derive(Clone)]
pub struct Input {
    /// Where the file is, as the user would write it. For a stream, its name in messages.
    pub path: PathBuf,
    /// The path below the folder that was named, or the bare name of a file named by itself.
    pub relative: PathBuf,
    /// The size on disk when it was found; 0 if that is unknown.
    pub size: u64,
    from_folder: bool,
    stream: Option<Arc<Mutex<Option<Stream>>>>,
    remote: Option<Arc<dyn Remote>>,
    /// Its name in messages and outputs, if that is not its path.
    shown: Option<Arc<str>>,
}

/// A file that is not on this machine, and that can be read any number of times.
pub trait Remote: Send + Sync {
    /// Starts to read it.
    fn open(&self) -> io::Result<Box<dyn Read + Send>>;
    /// Text that changes whenever the file does.
    fn tag(&self) -> &str;
}

impl Input {
    /// A stream, which can be read once.
    pub fn from_reader(name: impl Into<PathBuf>, reader: impl Read + Send + 'static) -> Self {
        let path = name.into();
        let stream = Some(Arc::new(Mutex::new(Some(Box::new(reader) as Stream))));
        Self { stream, ..Self::file(path.clone(), path, false) }
    }

    /// A stream over bytes in memory.
    pub fn from_bytes(name: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self { size: bytes.len() as u64, ..Self::from_reader(name, Cursor::new(bytes)) }
    }

    /// A file, whose size is still to be set.
    pub fn file(path: PathBuf, relative: PathBuf, from_folder: bool) -> Self {
        Self { path, relative, size: 0, from_folder, stream: None, remote: None, shown: None }
    }

    /// The same input, read through `remote`. Its path is then only a name.
    pub fn read_through(self, remote: Arc<dyn Remote>) -> Self {
        Self { remote: Some(remote), ..self }
    }

    /// The same input, under another name in messages and outputs.
    pub fn shown_as(self, name: &str) -> Self {
        Self { shown: Some(name.into()), ..self }
    }

    /// What it is read through, if it is not on this machine.
    pub fn remote(&self) -> Option<&dyn Remote> {
        self.remote.as_deref()
    }

    /// Whether it was found in a folder, and not named by itself.
    pub fn is_from_folder(&self) -> bool {
        self.from_folder
    }

    /// Whether this is standard input or another stream, with no file behind it.
    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    /// The name to show in messages.
    pub fn name(&self) -> String {
        self.shown
            .as_deref()
            .map_or_else(|| self.path.to_string_lossy().into_owned(), str::to_owned)
    }

    /// Its bytes, unless it is a file on this machine.
    pub(crate) fn take_stream(&self) -> Option<Result<Stream, Problem>> {
        if let Some(remote) = &self.remote {
            return Some(remote.open().map_err(Problem::Io));
        }
        let taken = self.stream.as_ref()?.lock().ok().and_then(|mut stream| stream.take());
        Some(taken.ok_or_else(|| Problem::Invalid("a stream can be read only once".into())))
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(out)
    }
}

/// Lists the inputs that `paths` name, in the order given, and each folder's in the order of names.
///
/// A folder gives every file below it that is not hidden and matches [`Options::glob`]. Links are
/// followed. `-` is standard input. A file that cannot be examined is listed, and fails when read.
pub fn find(paths: &[impl AsRef<Path>], options: &Options) -> Result<Vec<Input>, Error> {
    let selection = Selection::new(&options.glob)?;
    let mut inputs = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if path == Path::new("-") {
            inputs.push(Input::from_reader("standard input", io::stdin()));
            continue;
        }
        let unreadable = |error| match path.to_string_lossy() {
            name if name.contains("://") => Problem::Invalid(NO_URLS.into()).at(name, None),
            name => Problem::Io(error).at(name, None),
        };
        if fs::metadata(path).map_err(unreadable)?.is_dir() {
            walk(path, &selection, &mut inputs)?;
        } else {
            inputs.push(Input::file(
                path.into(),
                path.file_name().unwrap_or_default().into(),
                false,
            ));
        }
    }
    let measure = |input: &mut Input| {
        if !input.is_stream() {
            input.size = fs::metadata(&input.path).as_ref().map_or(0, Metadata::len);
        }
    };
    // Starting the threads costs as much as measuring a few hundred files.
    if inputs.len() < 500 {
        inputs.iter_mut().for_each(measure);
    } else {
        inputs.par_iter_mut().for_each(measure);
    }
    Ok(inputs)
}

fn walk(root: &Path, selection: &Selection, inputs: &mut Vec<Input>) -> Result<(), Error> {
    // Siblings share their folder's path, so whole paths sort as names do, with no parsing.
    let walk = WalkDir::new(root).min_depth(1).follow_links(true);
    let walk = walk.sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
    for entry in
        walk.into_iter().filter_entry(|entry| !is_hidden(entry.file_name().as_encoded_bytes()))
    {
        let path = match entry {
            Ok(entry) if entry.file_type().is_file() => entry.into_path(),
            Ok(_) => continue,
            // What lies behind a link to a folder above is already listed.
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => match error.path() {
                Some(path) if path == root || path.is_dir() => {
                    let name = path.to_string_lossy().into_owned();
                    let cause = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                    return Err(Problem::Io(cause).at(name, None));
                }
                Some(path)
                    if path.file_name().is_some_and(|name| is_hidden(name.as_encoded_bytes())) =>
                {
                    continue;
                }
                Some(path) => path.into(),
                None => return Err(Problem::Io(error.into()).at(root.to_string_lossy(), None)),
            },
        };
        let relative = path.strip_prefix(root).unwrap_or(&path).to_owned();
        if selection.matches(&relative) {
            inputs.push(Input::file(path, relative, true));
        }
    }
    Ok(())
}

/// Whether `path` is a plain file that is one of the `inputs`, under whatever name.
pub fn is_among(path: &Path, inputs: &[Input]) -> bool {
    let identity = |path: &Path| {
        fs::metadata(path).ok().filter(Metadata::is_file).map(|file| (file.dev(), file.ino()))
    };
    let own = identity(path);
    let read_from =
        |it: &Input| identity(if it.is_stream() { "/dev/stdin".as_ref() } else { &it.path });
    own.is_some() && inputs.iter().any(|input| read_from(input) == own)
}

/// Whether a name in a folder or an archive is one that people do not see, such as the lock file
/// that Excel keeps beside an open workbook.
pub(crate) fn is_hidden(name: &[u8]) -> bool {
    name.starts_with(b".") || name.starts_with(b"~$") || name == b"__MACOSX"
}

/// The files that `--glob` lets through.
pub struct Selection(GlobSet);

impl Selection {
    /// Compiles the patterns. With none, every file passes.
    pub fn new(patterns: &[String]) -> Result<Self, Problem> {
        let invalid = |error| Problem::Invalid(format!("--glob: {error}"));
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            set.add(Glob::new(pattern).map_err(invalid)?);
        }
        set.build().map(Self).map_err(invalid)
    }

    /// Whether a folder gives the file at this path below it.
    pub fn takes(&self, relative: &Path) -> bool {
        !relative.iter().any(|name| is_hidden(name.as_encoded_bytes())) && self.matches(relative)
    }

    /// A pattern may match the whole relative path, or the name alone.
    pub(crate) fn matches(&self, relative: &Path) -> bool {
        self.0.is_empty()
            || self.0.is_match(relative)
            || relative.file_name().is_some_and(|name| self.0.is_match(name))
    }
}
