//! `numdip demo`.

mod network;
mod switch;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::mpsc;

use numdip_server::{Listen, Source};

use self::network::Network;
use super::{Outcome, serve};
use crate::options::Global;
use crate::report;

/// Serve the console on invented traffic, in which a carrier fails and an account is hacked
///
/// It works in a temporary store, which it removes when it is stopped.
#[derive(clap::Args)]
pub struct Args {
    /// Serve HTTP on this address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8164", value_parser = serve::parse_address)]
    http: SocketAddr,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        anyhow::ensure!(
            self.http.ip().is_loopback(),
            "the demo has no tokens, so it listens only on loopback"
        );
        let folder = tempfile::Builder::new().prefix("numdip-demo-").tempdir()?;
        let mut network = Network::create(folder.path())?;
        let listen = Listen { http: Some(self.http), ..Listen::default() };
        let (source, store) = (Source { file: Some(network.settings()), listen }, network.store());
        let (means, (listening, listened)) = (serve::means(global)?, mpsc::channel());
        std::thread::scope(|threads| {
            // The switch stops when the channel closes, which is when the server has stopped.
            threads.spawn(move || {
                let Ok(address) = listened.recv() else { return };
                if let Err(error) = switch::run(&mut network, address, &listened) {
                    report::warning(format!("the traffic has stopped: {error}"));
                }
            });
            let listening = listening;
            numdip_server::serve(store, &source, means, |bound| _ = listening.send(bound[0].1))
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
