//! The settings file, and what it comes to once it has been checked.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use numdip_wire::dns::{self, Zone};
use numdip_wire::sip::{NotPorted, NumberFormat, Redirector};
use serde::Deserialize;

use crate::Error;
use crate::access::{Access, AccessSettings};

/// What a listener speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is its protocol's name")]
pub enum Protocol {
    Http,
    Redis,
    Sip,
    Enum,
    Pdb,
}

impl Protocol {
    pub(crate) const ALL: [Self; 5] = [Self::Http, Self::Redis, Self::Sip, Self::Enum, Self::Pdb];

    pub(crate) fn name(self) -> &'static str {
        ["http", "redis", "sip", "enum", "pdb"][self as usize]
    }

    /// Whether its clients show a token. The others are known by their address.
    pub(crate) fn has_tokens(self) -> bool {
        matches!(self, Self::Http | Self::Redis)
    }
}

/// The address of each protocol that is served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "each is its protocol's address")]
pub struct Listen {
    pub http: Option<SocketAddr>,
    pub redis: Option<SocketAddr>,
    pub sip: Option<SocketAddr>,
    pub r#enum: Option<SocketAddr>,
    pub pdb: Option<SocketAddr>,
}

impl Listen {
    fn addresses(self) -> [Option<SocketAddr>; 5] {
        [self.http, self.redis, self.sip, self.r#enum, self.pdb]
    }
}

/// Where the settings come from. They are read again on SIGHUP.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The settings file.
    pub file: Option<PathBuf>,
    /// Addresses that override the file's.
    pub listen: Listen,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    listen: Listen,
    access: AccessSettings,
    portability: Dipped,
    sip: Sip,
    r#enum: dns::Settings,
    pdb: Dipped,
}

/// What a protocol looks up.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dipped {
    pub(crate) tables: Vec<String>,
    pub(crate) column: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sip {
    mode: Option<String>,
    events: bool,
    not_ported: NotPorted,
    number_format: NumberFormat,
    host: Option<String>,
}

/// Settings that have been checked.
pub(crate) struct Settings {
    pub(crate) listeners: Vec<(Protocol, SocketAddr)>,
    pub(crate) access: Access,
    pub(crate) portability: Dipped,
    pub(crate) pdb: Dipped,
    pub(crate) redirector: Redirector,
    pub(crate) zone: Zone,
}

impl Source {
    /// Checks the settings, and the files that they name.
    pub fn check(&self) -> Result<(), Error> {
        self.read().map(drop)
    }

    pub(crate) fn read(&self) -> Result<Settings, Error> {
        let Some(path) = &self.file else {
            return self.settle(File::default(), Path::new("")).map_err(Error::Settings);
        };
        let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
        let file = text.and_then(|text| toml::from_str(&text).map_err(|error| error.to_string()));
        let settings = file.and_then(|file| self.settle(file, path.parent().unwrap_or(path)));
        settings.map_err(|why| Error::Settings(format!("{}: {}", path.display(), why.trim_end())))
    }

    fn settle(&self, mut file: File, folder: &Path) -> Result<Settings, String> {
        let addresses = self
            .listen
            .addresses()
            .into_iter()
            .zip(file.listen.addresses())
            .map(|(flag, set)| flag.or(set));
        let mut listeners = Vec::from_iter(
            Protocol::ALL
                .into_iter()
                .zip(addresses)
                .filter_map(|(protocol, at)| Some((protocol, at?))),
        );
        if listeners.is_empty() {
            listeners.push((Protocol::Http, ([127, 0, 0, 1], 8164).into()));
        }
        let access = Access::new(file.access, folder)?;
        access.check_covers(&listeners)?;
        let Sip { mode, events, not_ported, number_format, host } = file.sip;
        if mode.is_some_and(|mode| mode != "dip") || events {
            return Err(
                "[sip] this release only dips numbers, so mode must be \"dip\" and events false"
                    .into(),
            );
        } else if host.as_ref().is_some_and(|host| !numdip_wire::is_host(host.as_bytes())) {
            return Err("[sip] host must be a name or an address, perhaps with a port".into());
        }
        if file.portability.tables.is_empty() {
            file.portability.tables.push("ported".into());
        }
        if file.pdb.tables.is_empty() {
            file.pdb.tables.clone_from(&file.portability.tables);
        }
        Ok(Settings {
            listeners,
            access,
            portability: file.portability,
            pdb: file.pdb,
            redirector: Redirector { not_ported, number_format, home_code: None, host },
            zone: Zone::new(&file.r#enum).map_err(|why| format!("[enum] {why}"))?,
        })
    }
}

impl Settings {
    pub(crate) fn serves(&self, protocol: Protocol) -> bool {
        self.listeners.iter().any(|&(served, _)| served == protocol)
    }
}
