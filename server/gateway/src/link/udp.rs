//! A UDP socket that takes datagrams, and answers each sender at the address that it came from.

use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};

use anyhow::Context;
use rustix::event::PollFlags;
use sealtrail_spool::log;

use super::Link;
use super::datagrams::{Acks, Datagrams};
use super::options::Options;
use super::stream::{TICK, is_ready};
use crate::intake::{Intake, READ_BYTES, Throttle};

/// As many as share one sync.
const BATCH: usize = 256;
/// What arrives during a sync waits here. The kernel may give less.
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;

pub struct Udp {
    name: String,
    socket: UdpSocket,
    datagrams: Datagrams,
    failing: Throttle,
}

impl Udp {
    pub fn bind(spec: &str) -> anyhow::Result<Self> {
        let options = Options::parse(spec, &["link-key-file", "acks"])?;
        let acks = Acks::parse(&options)?.context(
            "on UDP an acknowledgement is easy to forge, and makes a device forget an entry: give link-key-file=, or \
             acks=untagged on a network that you trust",
        )?;
        let address = options.target;
        let socket = UdpSocket::bind(address).with_context(|| format!("cannot listen on {address} (HOST:PORT)"))?;
        socket.set_nonblocking(true)?;
        rustix::net::sockopt::set_socket_recv_buffer_size(&socket, RECEIVE_BUFFER_BYTES)?;
        let name = format!("udp {}", socket.local_addr()?);
        Ok(Self { name, socket, datagrams: Datagrams::new(acks), failing: Throttle::default() })
    }

    fn receive(&self, buffer: &mut [u8]) -> Option<(SocketAddr, Vec<u8>)> {
        let received = self.socket.recv_from(buffer).inspect_err(|error| self.warn("cannot receive", error));
        received.ok().map(|(length, sender)| (sender, buffer[..length].to_vec()))
    }

    /// Whatever is lost by it, a device sends again.
    fn warn(&self, what: &str, error: &std::io::Error) {
        if error.kind() != ErrorKind::WouldBlock && self.failing.is_due() {
            log::warn(&self.name, format_args!("{what}: {error}"));
        }
    }
}

impl Link for Udp {
    fn run(&self, intake: &Intake) {
        log::info(&self.name, "listening");
        let mut buffer = vec![0; READ_BYTES];
        while !intake.is_stopping() {
            if !is_ready(&self.socket, PollFlags::IN, TICK) {
                continue;
            }
            let batch: Vec<_> = std::iter::from_fn(|| self.receive(&mut buffer)).take(BATCH).collect();
            for (sender, acknowledgement) in self.datagrams.store(&self.name, &batch, intake).unwrap_or_default() {
                if let Err(error) = self.socket.send_to(&acknowledgement, sender) {
                    self.warn("cannot acknowledge", &error);
                }
            }
        }
    }
}
