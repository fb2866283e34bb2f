//! Mutual TLS. Ballista has no access control of its own, and whoever reaches it can have workers
//! read and write their files, so nothing goes beyond loopback without it.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

/// A peer that has not answered a ping for this long is gone.
const SILENCE: Duration = Duration::from_secs(10);
/// HTTP/2's usual 16 KiB would cost a system call for each.
const FRAME_BYTES: u32 = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Mutual TLS")]
pub struct TlsOptions {
    /// This machine's certificate, which serves both as a client's and as a server's
    #[arg(long, global = true, env = "NUMDIP_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, global = true, env = "NUMDIP_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The authority that signed every machine's certificate, and no stranger's
    #[arg(long, global = true, env = "NUMDIP_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Security(Option<(Identity, Certificate)>);

impl TlsOptions {
    pub fn read(self) -> anyhow::Result<Security> {
        let read = |path: PathBuf| {
            std::fs::read(&path).map_err(|why| anyhow!("cannot read {}: {why}", path.display()))
        };
        Ok(Security(match (self.tls_cert, self.tls_key, self.tls_ca) {
            (None, None, None) => None,
            (Some(cert), Some(key), Some(ca)) => Some((
                Identity::from_pem(read(cert)?, read(key)?),
                Certificate::from_pem(read(ca)?),
            )),
            _ => anyhow::bail!("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca"),
        }))
    }
}

impl Security {
    pub fn has_tls(&self) -> bool {
        self.0.is_some()
    }

    fn resolve(&self, address: &str) -> anyhow::Result<SocketAddr> {
        let found = address.to_socket_addrs().ok().and_then(Iterator::min);
        let found = found.with_context(|| {
            format!("{address:?} is not an address and a port, such as 127.0.0.1:50050")
        })?;
        ensure!(
            self.has_tls() || found.ip().to_canonical().is_loopback(),
            "{address} is beyond loopback, so it needs mutual TLS: --tls-cert, --tls-key and --tls-ca"
        );
        Ok(found)
    }

    /// The URL of the scheduler at an address.
    pub fn url(&self, address: &str) -> anyhow::Result<String> {
        self.resolve(address)?;
        Ok(format!("{}://{address}", if self.has_tls() { "https" } else { "http" }))
    }

    /// Prepares a connection to any part of the cluster.
    pub fn dial(
        &self,
        endpoint: Endpoint,
    ) -> Result<Endpoint, Box<dyn std::error::Error + Send + Sync>> {
        let endpoint = endpoint
            .max_frame_size(FRAME_BYTES)
            .connect_timeout(SILENCE)
            .http2_keep_alive_interval(SILENCE / 2)
            .keep_alive_timeout(SILENCE);
        let Some((identity, authority)) = self.0.clone() else { return Ok(endpoint) };
        Ok(endpoint
            .tls_config(ClientTlsConfig::new().identity(identity).ca_certificate(authority))?)
    }

    /// A server, and the connections that come to an address.
    pub async fn listen(&self, address: &str) -> anyhow::Result<(Server, TcpIncoming)> {
        let listener = TcpListener::bind(self.resolve(address)?).await;
        let listener = listener.map_err(|why| anyhow!("cannot listen on {address}: {why}"))?;
        let mut server = Server::builder();
        if let Some((identity, authority)) = self.0.clone() {
            let tls = ServerTlsConfig::new().identity(identity).client_ca_root(authority);
            server = server
                .tls_config(tls)
                .map_err(|why| anyhow!("cannot use the TLS files: {:#}", anyhow!(why)))?;
        }
        Ok((server, TcpIncoming::from(listener).with_nodelay(Some(true))))
    }
}
