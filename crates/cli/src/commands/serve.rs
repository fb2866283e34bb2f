//! `numdip serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;

use numdip_server::{Listen, Means, Source};

use super::Outcome;
use crate::options::{FollowOptions, Global};
use crate::report;

/// Answer look-ups, route calls and keep statistics, over HTTP, the Redis protocol, SIP, ENUM and pdb
///
/// With no address given, here or in the settings, it serves HTTP and the console on 127.0.0.1:8164.
/// SIGHUP reads the settings again, and SIGTERM lets requests finish.
#[derive(clap::Args)]
pub struct Args {
    /// The settings, in TOML
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Serve HTTP on this address
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    http: Option<SocketAddr>,
    /// Serve the Redis protocol on this address
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    redis: Option<SocketAddr>,
    /// Serve ENUM on this address, over UDP and TCP
    #[arg(long = "enum", value_name = "ADDR", value_parser = parse_address)]
    dns: Option<SocketAddr>,
    /// Serve SIP redirects on this address, over UDP and TCP
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    sip: Option<SocketAddr>,
    /// Serve Kamailio's pdb protocol on this address
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    pdb: Option<SocketAddr>,
    /// Check the settings, and exit
    #[arg(long)]
    check: bool,
    /// Keep the tables the same as those published there, as `follow` does
    #[arg(long = "follow", value_name = "URL")]
    url: Option<String>,
    #[command(flatten)]
    follow: FollowOptions,
}

impl Args {
    pub fn run(self, global: &Global) -> Outcome {
        let listen = Listen {
            http: self.http,
            redis: self.redis,
            sip: self.sip,
            r#enum: self.dns,
            pdb: self.pdb,
        };
        let source = Source { file: self.config, listen };
        let follower = self.url.map(|url| self.follow.follower(global, &url)).transpose()?;
        if self.check {
            source.check(&global.store())?;
            report::notice(global, "the settings are sound");
        } else {
            let means = Means { follower, ..means(global)? };
            numdip_server::serve(global.store(), &source, means, |_| {})?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn means(global: &Global) -> std::io::Result<Means> {
    let threads = global.threads.map_or_else(std::thread::available_parallelism, Ok)?.get();
    Ok(Means { follower: None, threads, memory: global.memory, log: |line| report::warning(line) })
}

pub(super) fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|found| found.min())
        .ok_or("expected an address and a port, such as 127.0.0.1:8164")
}
