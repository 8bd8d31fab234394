mod config;
mod fields;
mod formats;
mod harness;
mod http_sinks;
mod samples;
#[path = "../../../client/tests/support/mod.rs"]
mod support;
mod syslog;
