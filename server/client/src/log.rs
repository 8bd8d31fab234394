//! Where a service's `tracing` events go.

use std::io::{self, IsTerminal};

/// A service's log, on standard error: text on a terminal, and otherwise one JSON object a line.
pub fn start_log() {
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    if io::stderr().is_terminal() { log.init() } else { log.json().flatten_event(true).init() }
}
