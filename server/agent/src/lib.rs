//! `sealtrail agent`: signs a host's files, journal and syslog into a spool, which one uploader empties.
//! `docs/agent.md` is the manual.
//!
//! One rule makes each line arrive once: frames, and the place of every input after them, are kept in one commit.
#![forbid(unsafe_code)]

pub mod command;
mod config;
pub mod enrol;
pub mod follow;
mod input;
mod monitor;
mod run;
pub mod severity;
mod status;
mod store;
pub mod stored;
