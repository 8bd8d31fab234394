//! Running an installation: its diagnosis, its database, rotations, and disasters.

mod database;
mod disaster;
mod doctor;
mod frozen;
mod replicas;
mod rotation;
mod tls;

use sealtrail_stack::{Ran, Stack, wait_for};
use serde_json::Value;

fn run(stack: &Stack, line: &str) -> Ran {
    stack.run(&Vec::from_iter(line.split(' ')))
}

/// Each fault that `doctor` finds, as its area and all that it says. The machine's own disk may well be short.
fn faults(stack: &Stack, options: &str) -> Vec<String> {
    let ran = run(stack, format!("doctor --json {options}").trim());
    let report: Value = serde_json::from_slice(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    assert_eq!(ran.status, i32::from(report["sound"] == false));
    let faults = report["checks"].as_array().unwrap().iter().filter(|check| check["sound"] == false);
    let faults = faults.filter(|check| check["area"] != "disk" || !options.is_empty());
    faults.map(|check| format!("{}: {check}", check["area"].as_str().unwrap())).collect()
}

#[track_caller]
fn await_fault(stack: &Stack, area: &str, words: &str) {
    wait_for(words, || faults(stack, "").into_iter().find(|fault| fault.starts_with(area) && fault.contains(words)));
}

#[track_caller]
fn await_soundness(stack: &Stack) {
    wait_for("a sound installation", || faults(stack, "").is_empty().then_some(()));
}
