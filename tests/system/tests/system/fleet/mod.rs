//! Labels, scopes, and the commands for many devices at once.

mod actions;
mod audit;
mod explanations;
mod export_jobs;
mod labels;
mod lists;
mod scopes;
mod search;
mod service;
mod undecided;

use sealtrail_stack::{Ran, Stack};
use sealtrail_testkit::Device;
use serde_json::{Value, json};

use crate::short_epochs;

/// Runs a command that is given as one line.
fn run(stack: &Stack, line: &str) -> Ran {
    stack.run(&Vec::from_iter(line.split(' ')))
}

/// The same, by somebody who has no officer's key.
fn run_without_key(stack: &Stack, line: &str) -> Ran {
    sealtrail_stack::run(stack.command(&Vec::from_iter(line.split(' '))).env_remove("SEALTRAIL_OFFICER_KEY"), b"")
}

#[track_caller]
fn json_of(ran: Ran, status: i32) -> Value {
    serde_json::from_slice(&ran.expect(status).stdout).unwrap()
}

fn token(stack: &Stack, role: &str, site: &str) -> String {
    run(stack, &format!("token create {site}-{role} --role {role} --scope site={site}")).expect(0).text().trim().into()
}

/// A device at a site, whose three lines read `<name> says <index>`.
fn at_site(stack: &Stack, name: &str, site: &str) -> Device {
    let mut device = stack.model(name, short_epochs());
    stack.post(&format!("/devices/{}/labels", device.id()), &json!({ "set": [format!("site={site}")] }));
    let log: Vec<_> = (0..4).map(|index| device.next(index, format!("{name} says {index}").as_bytes())).collect();
    stack.send_in_turn([device.frames(&log)]);
    device
}

/// One text field of each object in a list.
fn each<'v>(list: &'v Value, field: &str) -> Vec<&'v str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
