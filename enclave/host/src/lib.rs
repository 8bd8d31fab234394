//! The untrusted side of a commitment server (ComC): its folder, its socket and its clock. Also the local set
//! of ComCs behind `sealtrail up`.
#![deny(unsafe_code)]

pub mod folder;
pub mod journal;
pub mod local;
pub mod native;
pub mod port;
pub mod replica;
pub mod runner;
pub mod server;
pub mod trusted;

use std::io::Write;

/// One line of a ComC's log, on standard error. A full disk must not stop the ComC, so a failed write is ignored.
fn log(message: impl std::fmt::Display) {
    let line = format!("{} {message}\n", humantime::format_rfc3339_seconds(std::time::SystemTime::now()));
    _ = std::io::stderr().write_all(line.as_bytes());
}
