//! The whole stack, through the real binary. Each test has a stack and a database of its own.

mod api;
mod bad_input;
mod comcs;
mod completeness;
mod cortex_m;
mod dishonest_backend;
mod dishonest_database;
mod faults;
mod feed;
mod findings;
mod fleet;
mod hosts;
mod http;
mod ledger;
mod main_job;
mod mocks;
mod names;
mod operations;
mod outputs;
mod production;
mod provisioning;
mod queries;
mod recovery;
mod retention;
mod sealed_records;
mod stalls;
mod storage;
mod transports;

use sealtrail_protocol::Parameters;

/// `line 1` to `line <count>`.
fn lines(count: u32) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

/// Epochs of 16 entries.
fn short_epochs() -> Parameters {
    Parameters { epoch_length: 16, ..Parameters::default() }
}

/// The entry with one bit of its payload flipped.
fn altered(entry: &[u8]) -> Vec<u8> {
    let mut altered = entry.to_vec();
    altered[12] ^= 1;
    altered
}

/// Builds something that a test needs, with the repository's own rules.
fn make(target: &str) {
    let mut command = std::process::Command::new("make");
    sealtrail_stack::run(command.arg(target).current_dir(sealtrail_stack::repository()).env_remove("MAKEFLAGS"), b"")
        .expect(0);
}

const NONE: [&str; 0] = [];
