//! The agent as a process, against a stand-in for the ingest route, and the follower alone on a clock of its own.

mod crashes;
mod files;
mod host;
mod journal;
mod rotation;
mod service;
#[path = "../../../client/tests/support/mod.rs"]
mod support;
mod syslog;
