//! Connects, over verified TLS unless the server is on this machine or the URL says otherwise.

use std::net::IpAddr;
use std::time::Duration;

use postgres::config::{Host, SslMode};
use postgres::{Client, Config, NoTls};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Connects to a URL, or to `key=value` settings. `password` serves if they have none.
pub fn connect(url: &str, password: Option<String>) -> Result<Client> {
    let mut config: Config = url.parse()?;
    if let (None, Some(password)) = (config.get_password(), password) {
        config.password(password);
    }
    config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    };
    let is_local = config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
    match config.get_ssl_mode() {
        SslMode::Disable => Ok(config.connect(NoTls)?),
        SslMode::Prefer if is_local => Ok(config.connect(NoTls)?),
        _ => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            #[expect(
                deprecated,
                reason = "ring has no post-quantum key exchange, but is a far smaller build"
            )]
            let tls = ClientConfig::builder_with_provider(
                rustls::crypto::ring::default_provider().into(),
            )
            .with_safe_default_protocol_versions();
            let tls = tls
                .expect("ring has the default versions")
                .with_root_certificates(roots)
                .with_no_client_auth();
            Ok(config.ssl_mode(SslMode::Require).connect(MakeRustlsConnect::new(tls))?)
        }
    }
}
