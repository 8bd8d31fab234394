mod avr;
mod devices;
mod harness;
mod links;
mod mqtt;
mod restores;
mod spool;
#[path = "../../../client/tests/support/mod.rs"]
mod support;
mod tls;
