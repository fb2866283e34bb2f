//! The numbered manifests in a bucket: JSON, in a zstd frame with a checksum.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};

use numdip_store::{Listed, Listing};
use serde::{Deserialize, Serialize};

use crate::cut::Cut;
use crate::{Bucket, Error, Result};

pub(crate) const MANIFESTS: &str = "manifests";
pub(crate) const FILES: &str = "files";
const FORMAT: u32 = 1;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Publication {
    format: u32,
    /// Tells this one from any other that was meant to have the same number.
    nonce: u64,
    pub(crate) tables: BTreeMap<String, PublishedTable>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PublishedTable {
    pub(crate) listing: Listing,
    pub(crate) objects: Objects,
    /// How its shards were made.
    pub(crate) cut: Option<Cut>,
    /// The objects that earlier versions answered from, which a long job may still fetch, and when
    /// each stopped being needed.
    pub(crate) retired: BTreeMap<String, i64>,
}

/// The object that holds each file, by its checksum.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Objects(pub(crate) BTreeMap<u64, String>);

impl Objects {
    /// Fetches files for a version that is arriving. Says how many, and how many bytes they had.
    pub(crate) fn fetch(
        &self,
        bucket: &Bucket,
        arrival: &numdip_store::Arrival,
        missing: &[Listed],
    ) -> Result<[u64; 2]> {
        crate::transfer(missing, |file: &Listed| {
            let name =
                self.0.get(&file.checksum).ok_or_else(|| Error::Damaged(bucket.show(MANIFESTS)))?;
            arrival.put(file, bucket.get(name)?).map_err(|error| match error {
                numdip_store::Error::File { cause: numdip_table::Error::Damaged, .. } => {
                    Error::Damaged(bucket.show(name))
                }
                other => other.into(),
            })
        })?;
        Ok([missing.len() as u64, missing.iter().map(|file| file.bytes).sum()])
    }
}

/// An object's name says which publication it was uploaded for. So once that one exists, an object
/// that it does not name is nobody's, and no clock is needed to tell.
pub(crate) fn object_name(table: &str, number: u64, checksum: u64) -> String {
    format!("{FILES}/{table}/{number}-{checksum:016x}")
}

/// The publication that an object or a manifest was made for, if its name is one of ours.
pub(crate) fn number_of(name: &str) -> Option<u64> {
    let own = name.rsplit('/').next()?;
    let number = match name.starts_with(MANIFESTS) {
        true => Some(own).filter(|it| it.len() == 20)?,
        false => own.split_once('-').filter(|(_, checksum)| checksum.len() == 16)?.0,
    };
    number.parse().ok()
}

fn manifest_name(number: u64) -> String {
    format!("{MANIFESTS}/{number:020}")
}

/// Tells a publication from any other, even one of the same number in a bucket that was made anew.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Edition {
    /// 0 stands for none.
    pub(crate) number: u64,
    tag: String,
}

impl Edition {
    fn latest(bucket: &Bucket) -> Result<Self> {
        let edition = |it: crate::Object| Some(Self { number: number_of(&it.name)?, tag: it.tag });
        Ok(bucket.list(MANIFESTS)?.into_iter().filter_map(edition).max().unwrap_or_default())
    }
}

impl Publication {
    pub(crate) fn new(tables: BTreeMap<String, PublishedTable>) -> Self {
        Self { format: FORMAT, nonce: fastrand::u64(..), tables }
    }

    /// The number of the latest publication; 0 if there is none.
    pub(crate) fn latest_number(bucket: &Bucket) -> Result<u64> {
        Ok(Edition::latest(bucket)?.number)
    }

    /// The latest publication, unless that is still `known`.
    pub(crate) fn latest(bucket: &Bucket, known: &Edition) -> Result<Option<(Edition, Self)>> {
        let mut gone = None;
        loop {
            let edition @ Edition { number, .. } = Edition::latest(bucket)?;
            if number == 0 {
                return Err(Error::Refused(format!("nothing is published at {}", bucket.show(""))));
            }
            match (*known != edition).then(|| Self::read(bucket, number)).transpose() {
                Err(Error::Io(error))
                    if error.kind() == ErrorKind::NotFound && gone != Some(number) =>
                {
                    gone = Some(number)
                }
                read => return Ok(read?.map(|publication| (edition, publication))),
            }
        }
    }

    pub(crate) fn read(bucket: &Bucket, number: u64) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let (name, mut packed) = (manifest_name(number), Vec::new());
        bucket.get(&name)?.read_to_end(&mut packed)?;
        let json = zstd::decode_all(&packed[..]).unwrap_or_default();
        if serde_json::from_slice(&json).is_ok_and(|Head { format }| format > FORMAT) {
            return Err(Error::Refused(format!(
                "{} was written by a newer numdip",
                bucket.show(&name)
            )));
        }
        serde_json::from_slice(&json).map_err(|_| Error::Damaged(bucket.show(&name)))
    }

    /// Makes this publication `number`, and says whether it did so before anyone else.
    pub(crate) fn create(&self, bucket: &Bucket, number: u64) -> Result<bool> {
        let mut packed = zstd::Encoder::new(Vec::new(), 0)?;
        packed.include_checksum(true)?;
        serde_json::to_writer(&mut packed, self).map_err(io::Error::from)?;
        let created = bucket.create(&manifest_name(number), packed.finish()?.into());
        // An error leaves it unclear who won. A success is not enough either: if this number was
        // taken and then cleared away, a later one is there.
        let is_latest = Self::latest_number(bucket)?.cmp(&number);
        match (is_latest, created) {
            (std::cmp::Ordering::Less, Err(error)) => Err(error.into()),
            (std::cmp::Ordering::Greater, _) => Ok(false),
            _ => Ok(Self::read(bucket, number)?.nonce == self.nonce),
        }
    }
}
