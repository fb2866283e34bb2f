//! Outputs of `enrich` in S3. Each object's own label is its entry in the ledger, so the two always
//! agree, and an object that anything else has written has none.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::ensure;
use numdip_batch::enrich::{Error, Result, Shelf};
use numdip_records::Input;
use numdip_replica::S3;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::files::{Buckets, Fault};

/// Where a run's outputs go.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShelfPlace {
    url: String,
    force: bool,
    pub dry_run: bool,
    /// Tells this run from others.
    run: u64,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Label {
    run: u64,
    /// Stands for the options and the tables' contents.
    job: u64,
    /// Stand for the input's path, and for its bytes.
    from: u64,
    input: u64,
}

pub struct Outputs<'a> {
    place: &'a ShelfPlace,
    bucket: S3,
    prefix: &'a str,
    job: u64,
    fault: Fault,
}

impl ShelfPlace {
    pub fn new(
        url: &str,
        force: bool,
        dry_run: bool,
        paths: &[impl AsRef<Path>],
        inputs: &[Input],
    ) -> anyhow::Result<Self> {
        let is_inside = paths.iter().any(|path| Path::new(url).starts_with(path));
        ensure!(!is_inside, "{url}: the output is inside the input; choose another prefix");
        let (mut names, paths) =
            (BTreeSet::new(), BTreeSet::from_iter(inputs.iter().map(|input| &input.path)));
        for input in inputs {
            let target = Path::new(url).join(&input.relative);
            ensure!(
                !paths.contains(&target),
                "{}: the output would replace an input",
                target.display()
            );
            ensure!(
                names.insert(&input.relative),
                "{}: two inputs would both be written there; name the folder above them",
                target.display()
            );
        }
        Ok(Self { url: url.into(), force, dry_run, run: fastrand::u64(..) })
    }

    pub fn open(&self, buckets: &Buckets, job: u64, fault: Fault) -> anyhow::Result<Outputs<'_>> {
        let (bucket, prefix) = buckets.open(&self.url)?;
        Ok(Outputs { place: self, bucket, prefix, job, fault })
    }
}

impl Outputs<'_> {
    fn key(&self, input: &Input) -> String {
        Path::new(self.prefix).join(&input.relative).to_string_lossy().into_owned()
    }
}

/// Stands for an input's bytes. It is taken before they are read, so a change meanwhile is noticed later.
fn stamp(input: &Input) -> Result<u64> {
    let text = match input.remote() {
        Some(remote) => remote.tag().into(),
        None => {
            let file = std::fs::metadata(&input.path)
                .map_err(|why| Error::Refused(format!("{}: {why}", input.name())))?;
            format!("{:?}", (file.len(), file.ctime(), file.ctime_nsec()))
        }
    };
    Ok(xxh3_64(text.as_bytes()))
}

impl Shelf for Outputs<'_> {
    fn label(&self, input: &Input) -> Result<Option<String>> {
        let (key, from) = (self.key(input), xxh3_64(input.path.as_os_str().as_encoded_bytes()));
        let label = Label { run: self.place.run, job: self.job, from, input: stamp(input)? };
        let found = self.bucket.head(&key).map_err(|error| self.fault.note(error))?;
        let refuse = |why: &str| {
            Err(Error::Refused(format!("{}: {why}; --force replaces it", self.bucket.show(&key))))
        };
        match found
            .map(|(_, label)| label.and_then(|label| serde_json::from_str::<Label>(&label).ok()))
        {
            // What a lost worker did in this run is done again, since its counts were lost with it.
            Some(Some(old)) if old.run != label.run && Label { run: label.run, ..old } == label => {
                return Ok(None);
            }
            _ if self.place.force => {}
            Some(Some(old)) if old.from != from => return refuse("it was made from another file"),
            Some(None) => return refuse("numdip did not write it, or it was edited since"),
            _ => {}
        }
        Ok(Some(serde_json::to_string(&label).map_err(std::io::Error::from)?))
    }

    fn put(&self, input: &Input, label: &str, output: File, bytes: u64) -> Result<()> {
        Ok(self
            .bucket
            .put(&self.key(input), output, bytes, Some(label.into()))
            .map_err(|error| self.fault.note(error))?)
    }
}
