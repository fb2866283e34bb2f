//! Who may ask: tokens for HTTP and Redis, and networks for the protocols that have no tokens.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ipnet::IpNet;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio_rustls::TlsAcceptor;

use crate::Protocol;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AccessSettings {
    networks: Vec<String>,
    tokens: Vec<TokenFile>,
    tls: Option<TlsFiles>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TokenFile {
    file: PathBuf,
    may: Right,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TlsFiles {
    cert: PathBuf,
    key: PathBuf,
}

/// What a client may do. Each right includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Right {
    Read,
    Write,
}

pub(crate) struct Access {
    networks: Vec<IpNet>,
    tokens: Vec<(Vec<u8>, Right)>,
    pub(crate) tls: Option<TlsAcceptor>,
}

impl Access {
    /// Reads the files that the settings name, from `folder`.
    pub(crate) fn new(settings: AccessSettings, folder: &Path) -> Result<Self, String> {
        let network = |text: &String| {
            let parsed = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            parsed.map_err(|_| format!("[access] {text:?} is not a network such as 10.0.0.0/24"))
        };
        let token = |TokenFile { file, may }: &TokenFile| match std::fs::read_to_string(
            folder.join(file),
        ) {
            Ok(text) if !text.trim().is_empty() => Ok((text.trim().into(), *may)),
            Ok(_) => Err(format!("[access] {} is empty", file.display())),
            Err(error) => Err(format!("[access] cannot read {}: {error}", file.display())),
        };
        Ok(Self {
            networks: settings.networks.iter().map(network).collect::<Result<_, _>>()?,
            tokens: settings.tokens.iter().map(token).collect::<Result<_, _>>()?,
            tls: settings.tls.map(|files| files.read(folder)).transpose()?,
        })
    }

    /// Fails if a listener beyond loopback would be open to all.
    pub(crate) fn check_covers(&self, listeners: &[(Protocol, SocketAddr)]) -> Result<(), String> {
        for (protocol, address) in
            listeners.iter().filter(|(_, address)| !address.ip().to_canonical().is_loopback())
        {
            let (is_open, setting) = if protocol.has_tokens() {
                (self.is_open(), "tokens")
            } else {
                (self.networks.is_empty(), "networks")
            };
            if is_open {
                return Err(format!(
                    "{} on {address} is beyond loopback, so it needs {setting} under [access]",
                    protocol.name()
                ));
            }
        }
        Ok(())
    }

    /// Whether no token is needed, which is allowed only on loopback.
    pub(crate) fn is_open(&self) -> bool {
        self.tokens.is_empty()
    }

    /// What the bearer of a token may do. How long this takes says nothing of a token's letters.
    pub(crate) fn right_of(&self, token: &[u8]) -> Option<Right> {
        let matching = self.tokens.iter().filter(|(known, _)| known.ct_eq(token).into());
        if self.is_open() { Some(Right::Write) } else { matching.map(|&(_, right)| right).max() }
    }

    pub(crate) fn admits(&self, peer: SocketAddr) -> bool {
        let ip = peer.ip().to_canonical();
        if self.networks.is_empty() {
            ip.is_loopback()
        } else {
            self.networks.iter().any(|network| network.contains(&ip))
        }
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is a far smaller build")]
pub(crate) fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

impl TlsFiles {
    fn read(self, folder: &Path) -> Result<TlsAcceptor, String> {
        let unreadable =
            |path: &Path, error| format!("[access] cannot read {}: {error}", path.display());
        let chain =
            CertificateDer::pem_file_iter(folder.join(&self.cert)).and_then(Iterator::collect);
        let chain = chain.map_err(|error| unreadable(&self.cert, error))?;
        let key = PrivateKeyDer::from_pem_file(folder.join(&self.key))
            .map_err(|error| unreadable(&self.key, error))?;
        let config = rustls::ServerConfig::builder_with_provider(cryptography().into())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        Ok(Arc::new(config.map_err(|error| format!("[access] tls: {error}"))?).into())
    }
}
