//! Commands run as a user runs them, against stand-ins for the backend.

mod export;
mod inputs;
mod program;
#[allow(dead_code, reason = "the bundle's own tests use the rest")]
#[path = "../../../bundle/tests/bundles/support/mod.rs"]
mod support;
mod verify;
mod watch;
