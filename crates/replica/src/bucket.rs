//! A place that holds named objects: a prefix in S3, or a folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use numdip_durable::{parent, real};

use crate::{Error, Result, S3};

/// A place that holds named objects. An object is whole or absent.
#[derive(Clone)]
pub enum Bucket {
    /// The files below a folder.
    Folder(PathBuf),
    /// The objects below a prefix.
    S3(S3),
}

/// One of a bucket's objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// Its path below the bucket's.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// Text that changes whenever the object does.
    pub tag: String,
}

impl Bucket {
    /// The bucket at `s3://BUCKET/PREFIX`, at `file:///PATH` or at a path. Nothing is read yet.
    pub fn open(url: &str) -> Result<Self> {
        match url.split_once("://") {
            None => Ok(Self::Folder(url.into())),
            Some(("file", path)) => Ok(Self::Folder(path.into())),
            Some(("s3", _)) => S3::open(url).map(Self::S3),
            Some((scheme, _)) => Err(Error::Refused(format!(
                "{scheme:.16}:// is not known; give s3://BUCKET/PREFIX or a folder, and any other \
                 server's address in AWS_ENDPOINT_URL"
            ))),
        }
    }

    /// How to show one of its objects in a message.
    pub fn show(&self, name: &str) -> String {
        match self {
            Self::Folder(path) => path.join(name).display().to_string(),
            Self::S3(s3) => s3.show(name),
        }
    }

    pub(crate) fn list(&self, folder: &str) -> io::Result<Vec<Object>> {
        match self {
            Self::Folder(path) => {
                let mut objects = Vec::new();
                list(path, folder, &mut objects)
                    .map(|()| objects)
                    .map_err(|it| self.name_in(folder, it))
            }
            Self::S3(s3) => s3.list(folder),
        }
    }

    pub(crate) fn get(&self, name: &str) -> io::Result<Box<dyn Read + Send>> {
        match self {
            Self::Folder(path) => {
                Ok(Box::new(File::open(path.join(name)).map_err(|it| self.name_in(name, it))?))
            }
            Self::S3(s3) => s3.get(name),
        }
    }

    pub(crate) fn put(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        match self {
            Self::Folder(path) => {
                let path = path.join(name);
                numdip_durable::private_folder(&real(), parent(&path))?;
                numdip_durable::write(&real(), &path, &bytes)
            }
            Self::S3(s3) => s3.put(name, &bytes[..], bytes.len() as u64, None),
        }
    }

    /// Makes an object, unless there is one of that name.
    pub(crate) fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        match self {
            Self::Folder(path) => {
                // A link, unlike a rename, never replaces what is there.
                let (draft, target) =
                    (format!("{name}.{:016x}", fastrand::u64(..)), path.join(name));
                self.put(&draft, bytes)?;
                let linked = fs::hard_link(path.join(&draft), &target);
                numdip_durable::remove(&real(), &path.join(draft))?;
                linked.map_err(|it| self.name_in(name, it))?;
                numdip_durable::sync_folder(&real(), parent(&target))
            }
            Self::S3(s3) => s3.create(name, bytes),
        }
    }

    pub(crate) fn delete(&self, name: &str) -> io::Result<()> {
        match self {
            Self::Folder(path) => numdip_durable::remove(&real(), &path.join(name)),
            Self::S3(s3) => s3.delete(name),
        }
    }

    fn name_in(&self, name: &str, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.show(name)))
    }
}

/// What another process removes meanwhile is left out.
fn list(root: &Path, name: &str, objects: &mut Vec<Object>) -> io::Result<()> {
    match fs::metadata(root.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Ok(found) if found.is_dir() => {
            for entry in fs::read_dir(root.join(name))? {
                list(root, &format!("{name}/{}", entry?.file_name().to_string_lossy()), objects)?;
            }
        }
        found => {
            let found = found?;
            let tag = format!("{:?}", found.modified()?);
            objects.push(Object { name: name.into(), bytes: found.len(), tag })
        }
    }
    Ok(())
}
