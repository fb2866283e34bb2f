//! Runs `numdip serve`, and talks to it with no client library, so that tests can send any bytes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream, UdpSocket};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::Dir;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Server {
    pub child: Child,
    log: Receiver<String>,
    addresses: HashMap<String, SocketAddr>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Server {
    /// Serves every protocol on free ports, with these settings in `numdip.toml`.
    pub fn start(dir: &Dir, settings: &str) -> Self {
        Self::start_with(dir, settings, "")
    }

    pub fn start_with(dir: &Dir, settings: &str, more: &str) -> Self {
        let flags = ["http", "redis", "sip", "enum", "pdb"].map(|it| format!("--{it} 127.0.0.1:0"));
        let line = format!("serve --config numdip.toml {more} {}", flags.join(" "));
        let mut command = dir.write("numdip.toml", settings).command(&line);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, log)) = (BufReader::new(child.stderr.take().unwrap()), channel());
        std::thread::spawn(move || lines.lines().try_for_each(|line| sender.send(line.unwrap())));
        let mut server = Self { child, log, addresses: HashMap::new() };
        while server.addresses.len() < flags.len() {
            let line = server.logs("listening for ");
            let [address, _, protocol, ..] = Vec::from_iter(line.rsplit(' '))[..] else { panic!() };
            server.addresses.insert(protocol.into(), address.parse().unwrap());
        }
        server.logs("ready");
        server
    }

    /// Waits for a line of the log that holds `part`.
    #[track_caller]
    pub fn logs(&self, part: &str) -> String {
        let mut seen = Vec::new();
        while let Ok(line) = self.log.recv_timeout(PATIENCE) {
            if line.contains(part) {
                return line;
            }
            seen.push(line);
        }
        panic!("no {part:?} in {seen:#?}");
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn connect(&self, protocol: &str) -> TcpStream {
        let stream = TcpStream::connect(self.addresses[protocol]).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// All that the server says to these bytes, on a connection of their own.
    pub fn tcp(&self, protocol: &str, request: impl AsRef<[u8]>) -> String {
        let (mut stream, mut reply) = (self.connect(protocol), Vec::new());
        // The server may close on a request that it refuses, before it has all been sent.
        let _ = stream.write_all(request.as_ref()).and_then(|()| stream.shutdown(Shutdown::Write));
        let _ = stream.read_to_end(&mut reply);
        String::from_utf8_lossy(&reply).into()
    }

    /// Sends datagrams, and gives the first reply.
    pub fn udp(&self, protocol: &str, requests: &[&[u8]]) -> Vec<u8> {
        let (socket, mut reply) = (UdpSocket::bind("127.0.0.1:0").unwrap(), [0; 4096]);
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        for request in requests {
            socket.send_to(request, self.addresses[protocol]).unwrap();
        }
        let length = socket.recv(&mut reply).unwrap();
        reply[..length].into()
    }

    /// `request` is a method and a path, and perhaps headers on further lines.
    pub fn http(&self, request: &str, body: &str) -> Reply {
        let mut lines = request.lines();
        let (first, length) = (lines.next().unwrap(), body.len());
        let headers = String::from_iter(lines.map(|line| format!("{line}\r\n")));
        let reply = self.tcp(
            "http",
            format!("{first} HTTP/1.0\r\n{headers}content-length: {length}\r\n\r\n{body}"),
        );
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self, status: u16) -> serde_json::Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn invite(called: &str, call_id: &str) -> String {
    format!(
        "INVITE sip:{called}@dip SIP/2.0\r\nVia: SIP/2.0/UDP pbx;rport\r\n\
         From: <sip:2025550100@pbx>;tag=1\r\nTo: <sip:{called}@dip>\r\nCall-ID: {call_id}\r\n\
         CSeq: 1 INVITE\r\nContent-Length: 0\r\n\r\n"
    )
}

pub fn naptr_question(digits: &str) -> Vec<u8> {
    let labels = Vec::from_iter(digits.bytes().rev().flat_map(|digit| [1, digit]));
    [b"\0\x07\0\0\0\x01\0\0\0\0\0\0", &labels[..], b"\x04e164\x04arpa\0\0\x23\0\x01"].concat()
}
