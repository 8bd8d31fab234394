//! A TCP listener, with a thread for each connection.

use std::io::{self, ErrorKind};
use std::net::{TcpListener, TcpStream};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use anyhow::Context;
use rustix::event::PollFlags;
use rustix::net::sockopt;
use sealtrail_spool::log;

use super::Link;
use super::options::Options;
use super::stream::{self, TICK, is_ready};
use super::tls::{self, Session};
use crate::intake::{Intake, Throttle};

/// Under the usual limit of 1,024 open files, so that the spool can always open its own.
const CONNECTIONS: usize = 500;
/// A whole fleet connects at once when the gateway comes back.
const BACKLOG: i32 = 4096;
const KEEPALIVE: Duration = Duration::from_secs(60);
const OPTIONS: &[&str] = &["connections", "acks", "cert", "key", "ca", "crl"];

pub struct Tcp {
    name: String,
    listener: TcpListener,
    connections: usize,
    acks: bool,
    spec: String,
    tls: Mutex<Option<Arc<rustls::ServerConfig>>>,
}

impl Tcp {
    pub fn bind(spec: &str) -> anyhow::Result<Self> {
        let options = Options::parse(spec, OPTIONS)?;
        let connections = options.number("connections")?.map_or(CONNECTIONS, NonZeroUsize::get);
        let address = options.target;
        let acks = options.acks()?;
        let tls = Mutex::new(tls::settings(&options)?);
        let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address} (HOST:PORT)"))?;
        listener.set_nonblocking(true)?;
        rustix::net::listen(&listener, BACKLOG)?;
        let name = format!("tcp {}", listener.local_addr()?);
        Ok(Self { name, listener, connections, acks, spec: spec.into(), tls })
    }

    fn tls(&self) -> MutexGuard<'_, Option<Arc<rustls::ServerConfig>>> {
        self.tls.lock().expect("no holder panics")
    }

    fn serve(&self, socket: &TcpStream, intake: &Intake) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        // A device that loses power closes nothing, and would keep its place for ever.
        sockopt::set_socket_keepalive(socket, true)?;
        sockopt::set_tcp_keepidle(socket, KEEPALIVE)?;
        sockopt::set_tcp_keepintvl(socket, KEEPALIVE / 6)?;
        let tls = self.tls().clone();
        match tls {
            Some(tls) => stream::carry(&self.name, Session::accept(socket, tls, intake)?, self.acks, intake),
            None => stream::carry(&self.name, socket, self.acks, intake),
        }
    }
}

impl Link for Tcp {
    fn reload(&self) {
        match Options::parse(&self.spec, OPTIONS).and_then(|options| tls::settings(&options)) {
            Ok(None) => {}
            Ok(settings) => {
                *self.tls() = settings;
                log::info(&self.name, "read its certificates again, for new connections");
            }
            Err(error) => log::warn(&self.name, format_args!("keeps its old certificates: {error:#}")),
        }
    }

    fn run(&self, intake: &Intake) {
        log::info(&self.name, "listening");
        let crowded = Throttle::default();
        let failing = &Throttle::default();
        let warn = move |what: &str, error: io::Error| {
            if failing.is_due() {
                log::warn(&self.name, format_args!("{what}: {error}"));
            }
        };
        thread::scope(|scope| {
            let mut threads: Vec<ScopedJoinHandle<()>> = Vec::new();
            while !intake.is_stopping() {
                if !is_ready(&self.listener, PollFlags::IN, TICK) {
                    continue;
                }
                threads.retain(|thread| !thread.is_finished());
                // A newcomer stays in the kernel's queue: closing on it would lose what it has sent.
                if threads.len() >= self.connections {
                    if crowded.is_due() {
                        log::warn(
                            &self.name,
                            format_args!("at its limit of connections={}; others wait", self.connections),
                        );
                    }
                    thread::sleep(TICK);
                    continue;
                }
                let started = self.listener.accept().and_then(|(socket, peer)| {
                    let serve =
                        move || self.serve(&socket, intake).unwrap_or_else(|error| warn(&peer.to_string(), error));
                    thread::Builder::new().spawn_scoped(scope, serve)
                });
                match started {
                    Ok(thread) => threads.push(thread),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    Err(error) => {
                        warn("cannot take a connection", error);
                        thread::sleep(TICK);
                    }
                }
            }
        });
    }
}
