//! Presses a server on loopback with look-ups for a while, checks every reply, and prints JSON.
//!
//! One thread sends on every connection and then reads from each, so that the server has the other
//! cores to itself.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream, UdpSocket};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use memchr::memmem;

/// How many rows of the file are asked for.
const ROWS: usize = 1_000_000;
const MGET_KEYS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Parser)]
struct Args {
    protocol: Protocol,
    port: u16,
    /// The CSV that the table `ported` was loaded from: ten digits, and the value expected. In
    /// pdb, the carrier id must be that value's last three digits
    rows: PathBuf,
    #[arg(long, default_value_t = 50)]
    connections: usize,
    /// Requests sent at once on each connection
    #[arg(long, default_value_t = 1)]
    depth: usize,
    #[arg(long, default_value_t = 3.0)]
    seconds: f64,
    /// The server always gives the same reply, so do not look for the value in it
    #[arg(long)]
    fixed: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Protocol {
    Get,
    Mget,
    Http,
    Enum,
    Sip,
    Pdb,
}

/// Requests to send together.
struct Round {
    requests: Vec<u8>,
    /// What the reply must hold.
    value: Vec<u8>,
    /// All of the replies, if they are known beforehand.
    reply: Option<Vec<u8>>,
}

impl Round {
    fn new(protocol: Protocol, rows: &[(&str, &str)]) -> Self {
        let (mut requests, mut reply) = (String::new(), String::new());
        let (number, value) = rows[0];
        match protocol {
            Protocol::Get | Protocol::Mget => {
                if protocol == Protocol::Mget {
                    requests += &format!("*{}\r\n$4\r\nMGET\r\n", rows.len() + 1);
                    reply += &format!("*{}\r\n", rows.len());
                }
                for (number, value) in rows {
                    requests += if protocol == Protocol::Get { "*2\r\n$3\r\nGET\r\n" } else { "" };
                    requests += &format!("${}\r\nported:{number}\r\n", number.len() + 7);
                    reply += &format!("${}\r\n{value}\r\n", value.len());
                }
            }
            Protocol::Http => {
                requests =
                    format!("GET /v1/lookup/ported/{number} HTTP/1.1\r\nHost: localhost\r\n\r\n");
            }
            Protocol::Enum => {
                let labels = String::from_iter(number.chars().rev().flat_map(|it| ['\x01', it]));
                requests = format!(
                    "\0\x07\0\0\0\x01\0\0\0\0\0\0{labels}\x011\x04e164\x04arpa\0\0\x23\0\x01"
                );
            }
            Protocol::Sip => {
                requests = format!(
                    "INVITE sip:{number}@127.0.0.1 SIP/2.0\r\nVia: SIP/2.0/UDP 127.0.0.1;rport;branch=z9hG4bK{number}\r\n\
                     From: <sip:2025550100@127.0.0.1>;tag=1\r\nTo: <sip:{number}@127.0.0.1>\r\nCall-ID: {number}\r\n\
                     CSeq: 1 INVITE\r\nMax-Forwards: 70\r\nContent-Length: 0\r\n\r\n"
                );
            }
            Protocol::Pdb => {
                requests = format!("\x01\0\0\x12\0\x051{number}\0");
                let carrier: u16 = value[value.len() - 3..].parse().expect("the value is an LRN");
                let head = format!("\x01\x01\x01\x14\0\x051{number}\0");
                let reply = [head.as_bytes(), &carrier.to_be_bytes()].concat();
                return Self { requests: requests.into(), value: Vec::new(), reply: Some(reply) };
            }
        }
        Self {
            requests: requests.into(),
            value: value.into(),
            reply: (!reply.is_empty()).then(|| reply.into()),
        }
    }
}

enum Socket {
    Tcp(TcpStream),
    Udp(UdpSocket),
}

impl Socket {
    fn open(protocol: Protocol, port: u16) -> io::Result<Self> {
        if matches!(protocol, Protocol::Get | Protocol::Mget | Protocol::Http) {
            let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
            stream.set_nodelay(true).and(stream.set_read_timeout(Some(PATIENCE)))?;
            return Ok(Self::Tcp(stream));
        }
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect((Ipv4Addr::LOCALHOST, port)).and(socket.set_read_timeout(Some(PATIENCE)))?;
        Ok(Self::Udp(socket))
    }

    fn send(&mut self, round: &Round) -> io::Result<()> {
        match self {
            Self::Tcp(stream) => stream.write_all(&round.requests),
            Self::Udp(socket) => socket.send(&round.requests).map(drop),
        }
    }

    /// Reads the replies to a round, and gives their length.
    fn receive(&mut self, round: &Round, buffer: &mut [u8]) -> io::Result<usize> {
        match (self, &round.reply) {
            (Self::Udp(socket), _) => socket.recv(buffer),
            (Self::Tcp(stream), Some(reply)) => {
                stream.read_exact(&mut buffer[..reply.len()]).map(|()| reply.len())
            }
            (Self::Tcp(stream), None) => {
                let mut length = 0;
                while !buffer[..length].ends_with(b"}\n") {
                    let more = stream.read(&mut buffer[length..])?;
                    length +=
                        Some(more).filter(|&it| it > 0).ok_or(io::ErrorKind::UnexpectedEof)?;
                }
                Ok(length)
            }
        }
    }
}

fn main() -> io::Result<()> {
    let Args { protocol, port, rows, connections, depth, seconds, fixed } = Args::parse();
    let text = std::fs::read_to_string(rows)?;
    let rows =
        Vec::from_iter(text.lines().skip(1).take(ROWS).filter_map(|row| row.split_once(',')));
    let keys = if protocol == Protocol::Mget { MGET_KEYS } else { depth };
    let rounds = Vec::from_iter(rows.chunks_exact(keys).map(|rows| Round::new(protocol, rows)));
    let mut sockets =
        (0..connections).map(|_| Socket::open(protocol, port)).collect::<io::Result<Vec<_>>>()?;

    let (mut buffer, mut waits, mut sent) = (vec![0; 1 << 20], Vec::new(), Vec::new());
    let (mut rounds, start) = (rounds.iter().cycle(), Instant::now());
    while start.elapsed().as_secs_f64() < seconds {
        for (socket, round) in sockets.iter_mut().zip(&mut rounds) {
            sent.push((round, Instant::now()));
            socket.send(round)?;
        }
        for (socket, (round, when)) in sockets.iter_mut().zip(sent.drain(..)) {
            let length = socket.receive(round, &mut buffer)?;
            waits.push(when.elapsed().as_secs_f32() * 1e6);
            let reply = &buffer[..length];
            let is_right = round.reply.as_ref().is_none_or(|expected| expected == reply)
                && (fixed || memmem::find(reply, &round.value).is_some());
            assert!(is_right, "a wrong reply: {}", reply.escape_ascii());
        }
    }
    let (count, slow) = (waits.len() * keys, waits.len() * 99 / 100);
    let p99_us = *waits.select_nth_unstable_by(slow, f32::total_cmp).1;
    println!("{}", serde_json::json!({ "keys": count, "p99_us": p99_us }));
    Ok(())
}
