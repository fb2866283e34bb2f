//! A prefix in an S3 bucket, for callers that block. Credentials come from the environment alone.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, ClientConfigKey, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMode, RetryConfig, WriteMultipart,
};
use tokio::runtime::{Builder, Runtime};
use url::{Host, Url};

use crate::{Error, Object, Result};

/// How long one step may take: a request, a part of an upload, or the next bytes of a download.
const PATIENCE: Duration = Duration::from_secs(60);
const PART_BYTES: u64 = 8 << 20;
/// S3 allows 10,000.
const MOST_PARTS: u64 = 9_000;
const PARTS_AT_ONCE: usize = 3;
const LABEL: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("numdip"));
const INSTANCE_CREDENTIALS: &str = "NUMDIP_INSTANCE_CREDENTIALS";

/// A prefix in an S3 bucket. Clones share their connections.
#[derive(Clone)]
pub struct S3 {
    url: String,
    prefix: String,
    client: Arc<Client>,
}

struct Client {
    store: AmazonS3,
    runtime: Runtime,
    /// A server's refusal may quote the request, with these in it.
    secrets: Vec<String>,
}

/// The settings in the environment, checked for what would reach out or send anything in the clear.
fn settings() -> Result<AmazonS3Builder> {
    let (mut builder, refuse) =
        (AmazonS3Builder::from_env(), |why: &str| Err(Error::Refused(why.into())));
    let has = |setting| builder.get_config_value(&setting).is_some_and(|it| it != "false");
    let sources = [
        Setting::AccessKeyId,
        Setting::WebIdentityTokenFile,
        Setting::ContainerCredentialsRelativeUri,
        Setting::ContainerCredentialsFullUri,
        Setting::SkipSignature,
    ];
    if !sources.into_iter().any(has)
        && std::env::var_os(INSTANCE_CREDENTIALS).is_none_or(|it| it != "true")
    {
        return refuse(&format!(
            "S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or, to ask this cloud instance \
             for its own credentials, {INSTANCE_CREDENTIALS}=true"
        ));
    }
    let allows_http = has(Setting::Client(ClientConfigKey::AllowHttp));
    let endpoint =
        [Setting::S3Endpoint, Setting::Endpoint].iter().find_map(|it| builder.get_config_value(it));
    if let Some(endpoint) = endpoint {
        let Some(url) =
            Url::parse(&endpoint).ok().filter(|it| it.has_host() && !it.authority().contains('@'))
        else {
            return refuse(
                "AWS_ENDPOINT_URL must be like https://s3.example.net:9000, with no password",
            );
        };
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if url.scheme() == "http" && !is_local && !allows_http {
            return refuse(
                "AWS_ENDPOINT_URL is not encrypted; use https, or set AWS_ALLOW_HTTP=true",
            );
        }
        builder = builder.with_allow_http(is_local || allows_http);
    }
    Ok(builder)
}

impl S3 {
    /// The prefix at `s3://BUCKET/PREFIX`.
    pub fn open(url: &str) -> Result<Self> {
        let path = url.trim_start_matches("s3://").trim_end_matches('/');
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        if bucket.is_empty()
            || !bucket.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it))
        {
            // It is not shown, since a bucket that is no name may be a password.
            return Err(Error::Refused(
                "expected s3://BUCKET/PREFIX, with any keys in the environment".into(),
            ));
        }
        let builder = settings()?;
        let secrets = [Setting::AccessKeyId, Setting::SecretAccessKey, Setting::Token];
        let secrets = secrets
            .iter()
            .filter_map(|it| builder.get_config_value(it))
            .filter(|it| !it.is_empty())
            .collect();
        let retry =
            RetryConfig { max_retries: 4, retry_timeout: PATIENCE, ..RetryConfig::default() };
        // The client's own limit is on a whole download, which may rightly take hours.
        let builder = builder.with_config(Setting::Client(ClientConfigKey::Timeout), "1day");
        let store =
            builder.with_bucket_name(bucket).with_retry(retry).build().map_err(io::Error::other)?;
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let client = Arc::new(Client { store, runtime, secrets });
        Ok(Self { url: format!("s3://{path}"), prefix: prefix.into(), client })
    }

    /// The URL of an object. An empty name is the prefix itself.
    pub fn show(&self, name: &str) -> String {
        format!("{}/{name}", self.url).trim_end_matches('/').into()
    }

    fn path(&self, name: &str) -> io::Result<Path> {
        Path::parse(format!("{}/{name}", self.prefix))
            .map_err(|it| io::Error::new(ErrorKind::InvalidInput, it))
    }

    fn wait<T>(
        &self,
        name: &str,
        step: impl Future<Output = object_store::Result<T>>,
    ) -> io::Result<T> {
        use object_store::Error::*;
        let (kind, why) = match self
            .client
            .runtime
            .block_on(async { tokio::time::timeout(PATIENCE, step).await })
        {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(NotFound { .. })) => {
                (ErrorKind::NotFound, "there is no such object or bucket".into())
            }
            Ok(Err(AlreadyExists { .. } | Precondition { .. })) => {
                (ErrorKind::AlreadyExists, "it exists".into())
            }
            Ok(Err(error @ (PermissionDenied { .. } | Unauthenticated { .. }))) => {
                (ErrorKind::PermissionDenied, error.to_string())
            }
            Ok(Err(error)) => (ErrorKind::Other, error.to_string()),
            Err(_) => (ErrorKind::TimedOut, "the server does not answer".into()),
        };
        let why =
            self.client.secrets.iter().fold(why, |why: String, secret| why.replace(secret, "…"));
        Err(io::Error::new(kind, format!("{}: {:.600}", self.show(name), why.replace('\n', " "))))
    }

    fn describe(
        &self,
        ObjectMeta { location, size, e_tag, last_modified, .. }: ObjectMeta,
    ) -> Object {
        let name = location
            .as_ref()
            .strip_prefix(&self.prefix)
            .unwrap_or_default()
            .trim_start_matches('/');
        Object {
            name: name.into(),
            bytes: size,
            tag: e_tag.unwrap_or_else(|| last_modified.to_string()),
        }
    }

    /// The objects below a folder, at any depth.
    pub fn list(&self, folder: &str) -> io::Result<Vec<Object>> {
        let (mut found, mut objects) =
            (self.client.store.list(Some(&self.path(folder)?)), Vec::new());
        while let Some(object) = self.wait(folder, found.try_next())? {
            objects.push(self.describe(object));
        }
        Ok(objects)
    }

    /// An object and the label that it was put with, if there is such an object.
    pub fn head(&self, name: &str) -> io::Result<Option<(Object, Option<String>)>> {
        let options = GetOptions { head: true, ..GetOptions::default() };
        match self.wait(name, self.client.store.get_opts(&self.path(name)?, options)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(|it| {
                Some((self.describe(it.meta), it.attributes.get(&LABEL).map(|it| it.to_string())))
            }),
        }
    }

    /// Starts to download an object.
    pub fn get(&self, name: &str) -> io::Result<Box<dyn Read + Send>> {
        let rest = self.wait(name, self.client.store.get(&self.path(name)?))?.into_stream();
        Ok(Box::new(Download {
            rest: rest.fuse().boxed(),
            s3: self.clone(),
            name: name.into(),
            bytes: Bytes::new(),
        }))
    }

    /// Makes or replaces an object, of `length` bytes.
    pub fn put(
        &self,
        name: &str,
        mut bytes: impl Read,
        length: u64,
        label: Option<String>,
    ) -> io::Result<()> {
        let (store, path, part_bytes) =
            (&self.client.store, self.path(name)?, PART_BYTES.max(length / MOST_PARTS));
        let attributes = Attributes::from_iter(label.map(|label| (LABEL, label)));
        let mut next_part = || {
            let mut part = Vec::with_capacity(part_bytes.min(length) as usize);
            (&mut bytes).take(part_bytes).read_to_end(&mut part).map(|_| Bytes::from(part))
        };
        if length <= part_bytes {
            return self
                .wait(name, store.put_opts(&path, next_part()?.into(), attributes.into()))
                .map(drop);
        }
        let upload = self.wait(name, store.put_multipart_opts(&path, attributes.into()))?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part_bytes as usize);
        let sent = (0..length.div_ceil(part_bytes)).try_for_each(|_| {
            let part = next_part()?;
            self.wait(name, async {
                upload.wait_for_capacity(PARTS_AT_ONCE).await.map(|()| upload.put(part))
            })
        });
        match sent {
            Ok(()) => self.wait(name, upload.finish()).map(drop),
            Err(error) => self.wait(name, upload.abort()).and(Err(error)),
        }
    }

    pub(crate) fn create(&self, name: &str, bytes: Bytes) -> io::Result<()> {
        self.wait(
            name,
            self.client.store.put_opts(&self.path(name)?, bytes.into(), PutMode::Create.into()),
        )
        .map(drop)
    }

    pub(crate) fn delete(&self, name: &str) -> io::Result<()> {
        self.wait(name, self.client.store.delete(&self.path(name)?))
    }
}

struct Download {
    rest: BoxStream<'static, object_store::Result<Bytes>>,
    s3: S3,
    name: String,
    bytes: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.bytes.is_empty() {
            let Some(bytes) = self.s3.wait(&self.name, self.rest.try_next())? else { return Ok(0) };
            self.bytes = bytes;
        }
        (&mut self.bytes).reader().read(buffer)
    }
}
