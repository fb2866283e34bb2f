//! The settings file, and what it comes to once it has been checked.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use numdip_routing::{Dipped, Plan};
use numdip_store::{Lookup, Store};
use numdip_wire::dns::{self, Zone};
use numdip_wire::sip::{NotPorted, Redirector};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::sync::Arc;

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
    // The sections about calls are named only so that any other is an error.
    portability: IgnoredAny,
    routing: IgnoredAny,
    calls: IgnoredAny,
    carriers: IgnoredAny,
    accounts: IgnoredAny,
    rules: IgnoredAny,
    shared: IgnoredAny,
    listen: Listen,
    access: AccessSettings,
    sip: Sip,
    r#enum: dns::Settings,
    pdb: Dipped,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sip {
    mode: Mode,
    events: bool,
    not_ported: NotPorted,
    number_format: numdip_number::Format,
    host: Option<String>,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Dip,
    Route,
}

/// Settings that have been checked.
pub(crate) struct Settings {
    pub(crate) listeners: Vec<(Protocol, SocketAddr)>,
    pub(crate) access: Access,
    pub(crate) portability: Dipped,
    pub(crate) pdb: Dipped,
    pub(crate) redirector: Redirector,
    pub(crate) zone: Zone,
    pub(crate) calls: Arc<numdip_routing::Settings>,
    pub(crate) valkey: Option<numdip_valkey::Address>,
    /// An INVITE is routed, and not only dipped.
    pub(crate) routes_invites: bool,
}

impl Source {
    /// Checks the settings, and the files and tables that they need.
    pub fn check(&self, store: &Store) -> Result<(), Error> {
        self.read(store).map(drop)
    }

    /// The settings about calls, joined to a store's tables.
    pub fn plan(&self, store: &Store) -> Result<Plan, Error> {
        Ok(plan_of(store, self.parse()?.1))
    }

    pub(crate) fn read(&self, store: &Store) -> Result<Settings, Error> {
        let (file, calls) = self.parse()?;
        if let Some(why) = plan_of(store, Arc::clone(&calls)).broken_rule() {
            return Err(self.refuse(why));
        }
        let folder = self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        self.settle(file, calls, folder).map_err(|why| self.refuse(why))
    }

    fn parse(&self) -> Result<(File, Arc<numdip_routing::Settings>), Error> {
        let text = self
            .file
            .as_ref()
            .map(std::fs::read_to_string)
            .transpose()
            .map_err(|error| self.refuse(error))?
            .unwrap_or_default();
        let file = toml::from_str(&text).map_err(|error| self.refuse(error))?;
        Ok((file, numdip_routing::Settings::read(&text).map_err(|why| self.refuse(why))?.into()))
    }

    fn refuse(&self, why: impl ToString) -> Error {
        let place =
            self.file.as_ref().map(|path| format!("{}: ", path.display())).unwrap_or_default();
        Error::Settings(place + why.to_string().trim_end())
    }

    fn settle(
        &self,
        mut file: File,
        calls: Arc<numdip_routing::Settings>,
        folder: &Path,
    ) -> Result<Settings, String> {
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
        let routes_invites = mode == Mode::Route;
        let has_no_address = |carrier: &numdip_routing::Carrier| {
            routes_invites && carrier.hosts.is_empty()
                || !carrier.hosts.iter().all(|host| numdip_wire::is_host(host.as_bytes()))
        };
        if routes_invites && !events && calls.needs_events() {
            return Err("[sip] a redirect server never sees a hang-up, so limits on channels, spend or balances would leak; \
                        have the switch report events, and then set events = true".into());
        } else if let Some((name, _)) =
            calls.carriers().iter().find(|(_, carrier)| has_no_address(carrier))
        {
            return Err(format!(
                "[carriers.{name}] host must be a name or an address, perhaps with a port"
            ));
        } else if host.as_ref().is_some_and(|host| !numdip_wire::is_host(host.as_bytes())) {
            return Err("[sip] host must be a name or an address, perhaps with a port".into());
        }
        let mut portability = calls.portability.clone();
        if portability.tables.is_empty() {
            portability.tables.push("ported".into());
        }
        if file.pdb.tables.is_empty() {
            file.pdb.tables.clone_from(&portability.tables);
        }
        let valkey = calls.shared().map(|shared| numdip_valkey::Address::new(shared, folder));
        Ok(Settings {
            valkey: valkey.transpose().map_err(|why| format!("[shared] {why}"))?,
            listeners,
            access,
            calls,
            routes_invites,
            portability,
            pdb: file.pdb,
            redirector: Redirector { not_ported, number_format, home_code: None, host },
            zone: Zone::new(&file.r#enum).map_err(|why| format!("[enum] {why}"))?,
        })
    }
}

fn plan_of(store: &Store, settings: Arc<numdip_routing::Settings>) -> Plan {
    Plan::new(settings, &|names| {
        let tables = names.split(',').map(|name| store.find_table(name.trim()).transpose());
        let tables = tables.collect::<Option<numdip_store::Result<_>>>()?;
        Some(tables.and_then(Lookup::new).map_err(|error| error.to_string()))
    })
}

impl Settings {
    pub(crate) fn serves(&self, protocol: Protocol) -> bool {
        self.listeners.iter().any(|&(served, _)| served == protocol)
    }
}
