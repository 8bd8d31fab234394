//! The status, on a socket in the spool for `sealtrail agent status`, and over HTTP for Prometheus.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use prometheus_client::metrics::{
    counter::ConstCounter,
    family::Family,
    gauge::{ConstGauge, Gauge},
};
use prometheus_client::registry::Registry;
use sealtrail_spool::{Spool, log};
use tiny_http::{Header, Response, Server};

use crate::status::{Board, InputStatus, Status};

const SOCKET: &str = "status.sock";
const PATIENCE: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn serve(board: &Arc<Board>, spool: &Arc<Spool>, metrics: Option<SocketAddr>) -> Result<()> {
    let (board, shared_spool) = (board.clone(), spool.clone());
    let status = move || current(&board, &shared_spool);
    if let Some(address) = metrics {
        let server = Server::http(address).map_err(|why| anyhow!("cannot serve metrics on {address}: {why}"))?;
        log::info("metrics", format_args!("listening on {}", server.server_addr()));
        let status = status.clone();
        thread::spawn(move || serve_metrics(&server, status));
    }
    // A full disk may refuse the socket, and must not keep the uploader from making room.
    _ = fs::remove_file(spool.folder().join(SOCKET));
    match at_socket(spool.folder(), UnixListener::bind) {
        Ok(listener) => drop(thread::spawn(move || serve_status(&listener, status))),
        Err(error) => log::warn("status", format_args!("cannot listen in {}: {error}", spool.folder().display())),
    }
    Ok(())
}

/// Names the socket through its folder's descriptor, since its own path may be longer than a socket's can be.
fn at_socket<T>(spool: &Path, open: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(spool)?;
    open(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
}

fn current(board: &Board, spool: &Spool) -> Status {
    let mut status = board.edit(|status| status.clone());
    status.spool.waiting_bytes = spool.waiting().bytes();
    status.spool.refused_bytes = spool.refused().bytes();
    status.spool.limit_bytes = spool.limit();
    status.backend_fault = spool.upload_fault();
    status
}

fn serve_status(listener: &UnixListener, status: impl Fn() -> Status) {
    for caller in listener.incoming() {
        let answered = caller.and_then(|mut caller| {
            caller.set_write_timeout(Some(PATIENCE))?;
            caller.write_all(&serde_json::to_vec(&status())?)
        });
        if answered.is_err() {
            thread::sleep(Duration::from_millis(100));
        }
    }
}

fn serve_metrics(server: &Server, status: impl Fn() -> Status) {
    for request in server.incoming_requests() {
        let response = match request.url().split('?').next() {
            Some("/metrics") => Response::from_string(metrics(&status()))
                .with_header(Header::from_bytes("Content-Type", OPEN_METRICS).expect("a valid header")),
            _ => Response::from_string("Only /metrics is served here.\n").with_status_code(404),
        };
        _ = request.respond(response);
    }
}

fn metrics(status: &Status) -> String {
    let mut registry = Registry::with_prefix("sealtrail_agent");
    registry.register("messages", "Messages signed and committed", ConstCounter::new(status.messages));
    registry.register("losses", "Records of lost input signed", ConstCounter::new(status.losses));
    for (name, help, value) in [
        ("indexes_left", "Entries that the key can still sign", status.indexes_left().into()),
        ("spool_waiting_bytes", "Frames that wait for the backend", status.spool.waiting_bytes),
        ("spool_refused_bytes", "Frames that the backend refused", status.spool.refused_bytes),
        ("spool_limit_bytes", "The size at which reading stops", status.spool.limit_bytes),
        ("faults", "What `sealtrail agent status` lists as faults", status.faults().len() as u64),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    let mut by_source = |name, help, value: fn(&InputStatus) -> u64| {
        let family = Family::<[(&str, String); 1], Gauge>::default();
        for input in &status.inputs {
            // The library writes a label's value as it is.
            let source = input.source.replace('\\', "\\\\").replace('"', "\\\"");
            family.get_or_create(&[("source", source)]).set(value(input) as i64);
        }
        registry.register(name, help, family);
    };
    by_source("unread_bytes", "What an input holds beyond the agent's place", |input| input.unread_bytes);
    by_source("behind_seconds", "The age of the journal's next entry", |input| input.behind_seconds.unwrap_or(0));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
    text
}

/// Gives the exit status.
pub fn print_status(spool: &Path, json: bool) -> Result<u8> {
    let agent = match at_socket(spool, UnixStream::connect) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
            let text = format!("No agent is running on {}.", spool.display());
            _ = writeln!(io::stdout(), "{}", if json { r#"{"running":false}"# } else { &text });
            return Ok(1);
        }
        agent => agent.with_context(|| format!("cannot reach the agent in {}", spool.display()))?,
    };
    agent.set_read_timeout(Some(PATIENCE))?;
    let status: Status = serde_json::from_reader(io::BufReader::new(agent)).context("the agent gave no answer")?;
    let mut value = serde_json::to_value(&status)?;
    (value["running"], value["faults"]) = (true.into(), status.faults().into());
    _ = if json { writeln!(io::stdout(), "{value:#}") } else { write!(io::stdout(), "{status}") };
    Ok((!status.faults().is_empty()).into())
}
