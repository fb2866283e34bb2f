//! Input files, in S3 or in a folder that every machine sees.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::ensure;
use numdip_records::{Input, Options, Remote, Selection};
use numdip_replica::{Object, S3};
use serde::{Deserialize, Serialize};

/// An input, as any machine can find it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Located {
    /// A whole path, or a URL.
    path: PathBuf,
    /// As the user wrote it.
    name: String,
    relative: PathBuf,
    size: u64,
    /// Set for an object in S3.
    tag: Option<String>,
}

impl Located {
    pub fn all(inputs: &[Input]) -> anyhow::Result<Vec<Self>> {
        let locate = |input: &Input| {
            ensure!(!input.is_stream(), "workers cannot read standard input; name a file");
            let tag = input.remote().map(|remote| remote.tag().into());
            let path =
                if tag.is_some() { input.path.clone() } else { std::path::absolute(&input.path)? };
            Ok(Self {
                path,
                name: input.name(),
                relative: input.relative.clone(),
                size: input.size,
                tag,
            })
        };
        inputs.iter().map(locate).collect()
    }
}

/// The first fault of the storage that may pass, after which an item is worth running again.
#[derive(Clone, Default)]
pub struct Fault(Arc<Mutex<Option<String>>>);

impl Fault {
    /// Notes an error if it may pass, and gives it back.
    pub fn note(&self, error: io::Error) -> io::Error {
        if matches!(error.kind(), ErrorKind::Other | ErrorKind::TimedOut) {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get_or_insert_with(|| error.to_string());
        }
        error
    }

    pub fn check(&self) -> io::Result<()> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .map_or(Ok(()), |why| Err(io::Error::other(why)))
    }
}

/// A connection to each bucket that has been named.
#[derive(Default)]
pub struct Buckets(Mutex<BTreeMap<String, S3>>);

pub fn as_url(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| path.starts_with("s3://"))
}

impl Buckets {
    /// The bucket of a URL, and the rest of it.
    pub fn open<'u>(&self, url: &'u str) -> anyhow::Result<(S3, &'u str)> {
        let path = url.trim_start_matches("s3://");
        let (name, key) = path.split_once('/').unwrap_or((path, ""));
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let bucket =
            known.get(name).cloned().map_or_else(|| S3::open(&format!("s3://{name}")), Ok)?;
        known.insert(name.into(), bucket.clone());
        Ok((bucket, key.trim_end_matches('/')))
    }

    /// The inputs at a path or a URL, in the order that a folder would give them.
    pub fn find(&self, path: &Path, options: &Options) -> anyhow::Result<Vec<Input>> {
        let Some(url) = as_url(path) else { return Ok(numdip_records::find(&[path], options)?) };
        let ((bucket, key), selection) =
            (self.open(url)?, Selection::new(&options.glob).map_err(numdip_records::Error::from)?);
        let input = |Object { name, bytes, tag }: Object, relative: PathBuf| {
            let url = bucket.show(&name);
            self.input(
                &Located {
                    path: url.clone().into(),
                    name: url,
                    relative,
                    size: bytes,
                    tag: Some(tag),
                },
                &Fault::default(),
            )
        };
        let mut objects = bucket.list(key)?;
        // Consoles make an empty object to stand for a folder.
        let folders = std::collections::BTreeSet::from_iter(
            objects
                .iter()
                .flat_map(|it| Path::new(&it.name).ancestors().skip(1))
                .map(Path::to_owned),
        );
        objects.retain(|object| {
            object.name != key && !(object.bytes == 0 && folders.contains(Path::new(&object.name)))
        });
        if objects.is_empty() {
            let found = (!key.is_empty()).then(|| bucket.head(key)).transpose()?.flatten();
            let (object, _) =
                found.ok_or_else(|| anyhow::anyhow!("{url}: there is nothing there"))?;
            return Ok(vec![input(object, Path::new(key).file_name().unwrap_or_default().into())?]);
        }
        objects.sort_by(|a, b| Path::new(&a.name).cmp(Path::new(&b.name)));
        let placed = objects
            .into_iter()
            .filter_map(|it| Some((Path::new(&it.name).strip_prefix(key).ok()?.to_owned(), it)));
        placed
            .filter(|(relative, _)| selection.takes(relative))
            .map(|(relative, object)| input(object, relative))
            .collect()
    }

    pub fn input(&self, located: &Located, fault: &Fault) -> anyhow::Result<Input> {
        let mut input = Input::file(located.path.clone(), located.relative.clone(), false)
            .shown_as(&located.name);
        input.size = located.size;
        let Some((url, tag)) = as_url(&located.path).zip(located.tag.clone()) else {
            return Ok(input);
        };
        let (bucket, key) = self.open(url)?;
        Ok(input.read_through(Arc::new(Stored {
            bucket,
            key: key.into(),
            tag,
            fault: fault.clone(),
        })))
    }
}

struct Stored {
    bucket: S3,
    key: String,
    tag: String,
    fault: Fault,
}

impl Remote for Stored {
    fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        let bytes = self.bucket.get(&self.key).map_err(|error| self.fault.note(error))?;
        Ok(Box::new(Watched(bytes, self.fault.clone())))
    }

    fn tag(&self) -> &str {
        &self.tag
    }
}

struct Watched(Box<dyn Read + Send>, Fault);

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| self.1.note(error))
    }
}
