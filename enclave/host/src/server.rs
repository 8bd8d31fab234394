//! Serves one replica over TCP, with a thread for each connection. It may be killed at any moment.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use sealtrail_comc::channel::{MAX_FRAME, MAX_HELLO, Rejection};
use sealtrail_comc::wire::{read_frame, write_frame};
use sealtrail_comc_client::deadline::Deadline;
use sealtrail_comc_client::{files, now};
use sealtrail_verifier::Mode;

use crate::folder::Folder;
use crate::log;
use crate::replica::Replica;

/// `comc serve` prints this and its address once it listens.
pub const READY: &str = "listening on ";

const MAX_CONNECTIONS: usize = 512;
/// For a stranger to show that it is admitted.
const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
/// For an admitted caller's next frame. Its client reconnects by itself.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
const CHORE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Server {
    replica: Arc<Replica>,
    listener: TcpListener,
    _lock: File,
}

impl Server {
    /// Opens the replica and takes its port. `listen` replaces the folder's address, now and for later starts.
    pub fn bind(folder: &Folder, listen: Option<&str>, trust_clock: bool) -> Result<Self> {
        let mut settings = folder.settings()?;
        let lock = folder.lock()?;
        let replica = Replica::open(folder)?;
        replica.refresh_callers()?;
        if let Err(error) = replica.keep_time(now(), trust_clock) {
            log(format_args!("warning: {error:#}"));
        }
        let listen = listen.unwrap_or(&settings.listen);
        let listener = TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let bound = listener.local_addr()?.to_string();
        if listen != settings.listen || listen.ends_with(":0") {
            settings.listen = if listen.ends_with(":0") { bound } else { listen.into() };
            folder.save_settings(&settings)?;
        }
        if let Err(error) = files::replace(&folder.pid(), format!("{}\n", std::process::id()).as_bytes(), files::PUBLIC)
        {
            log(format_args!("warning: {error}"));
        }
        Ok(Self { replica: Arc::new(replica), listener, _lock: lock })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Returns only if the enclave stops.
    pub fn run(self) -> Result<()> {
        self.announce()?;
        // glibc keeps freed memory up to twice the largest block that it has seen freed. Without this one, each batch's
        // buffers would go back to the kernel and be faulted in again, at a tenth of the batch's cost.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20)));
        let replica = self.replica.clone();
        let listener = self.listener;
        thread::spawn(move || accept(&listener, &replica));
        let mut last_complaint = String::new();
        loop {
            thread::sleep(CHORE_INTERVAL);
            self.replica.status()?;
            let complaint = do_chores(&self.replica).err().map(|error| format!("{error:#}")).unwrap_or_default();
            if complaint != last_complaint && !complaint.is_empty() {
                log(format_args!("warning: {complaint}"));
            }
            last_complaint = complaint;
        }
    }

    fn announce(&self) -> Result<()> {
        let comc = &self.replica.settings().comc;
        let devices = self.replica.status()?.devices;
        let mode = match comc.mode {
            Mode::Native => "native: an ordinary process, with no isolation",
            Mode::Simulated => "simulated: the enclave in the software loader, with no isolation",
            Mode::Hardware => "hardware: an SGX enclave",
        };
        log(format_args!("ComC {} serves share {} on {} ({mode})", comc.name, comc.share, self.address()?));
        log(format_args!("identity {}, devices {devices}", comc.identity));
        log_period(&self.replica)
    }
}

fn do_chores(replica: &Replica) -> Result<()> {
    let callers = replica.refresh_callers();
    if replica.keep_time(now(), false)? {
        log_period(replica)?;
    }
    callers
}

fn log_period(replica: &Replica) -> Result<()> {
    let status = replica.status()?;
    log(format_args!("period {}, with {} to come", status.period, status.periods_left));
    if let Some(warning) = status.warning() {
        log(format_args!("warning: {warning}"));
    }
    Ok(())
}

fn accept(listener: &TcpListener, replica: &Arc<Replica>) {
    for (stream, connection) in listener.incoming().zip(0..) {
        // Each connection's thread holds one reference.
        let crowded = Arc::strong_count(replica) > MAX_CONNECTIONS;
        let replica = replica.clone();
        let started = stream.and_then(|stream| match crowded {
            true => write_frame(&mut Deadline::new(&stream, HELLO_TIMEOUT), &Rejection::Crowded.frame()),
            false => thread::Builder::new().spawn(move || attend(&replica, &stream, connection)).map(drop),
        });
        if let Err(error) = started {
            log(format_args!("cannot take a connection: {error}"));
            thread::sleep(Duration::from_millis(100));
        }
    }
}

fn attend(replica: &Replica, stream: &TcpStream, connection: u64) {
    let result = converse(replica, stream, connection);
    if let Err(error) = result.and(replica.close(connection)) {
        let peer = stream.peer_addr().map_or("a caller".into(), |peer| peer.to_string());
        log(format_args!("dropped {peer}: {error:#}"));
    }
}

fn converse(replica: &Replica, stream: &TcpStream, connection: u64) -> Result<()> {
    stream.set_nodelay(true)?;
    let Some(mut frame) = next_frame(stream, MAX_HELLO, HELLO_TIMEOUT)? else { return Ok(()) };
    if let Err(error) = replica.refresh_callers() {
        log(format_args!("warning: {error:#}"));
    }
    loop {
        let response = replica.receive(connection, &frame)?;
        write_frame(&mut Deadline::new(stream, SEND_TIMEOUT), &response.frame)?;
        if response.hang_up {
            return Ok(());
        }
        let Some(next) = next_frame(stream, MAX_FRAME, IDLE_TIMEOUT)? else { return Ok(()) };
        frame = next;
    }
}

/// `None` when the caller has gone or fallen silent, which is how every connection ends.
fn next_frame(stream: &TcpStream, limit: usize, timeout: Duration) -> io::Result<Option<Vec<u8>>> {
    match read_frame(&mut Deadline::new(stream, timeout), limit) {
        Err(error) if error.kind() == ErrorKind::InvalidData => Err(error),
        frame => Ok(frame.ok()),
    }
}
