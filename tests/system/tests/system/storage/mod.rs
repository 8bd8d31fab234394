//! Packs, blocks and the bucket: wherever an entry lies, everything reads the same.

pub mod bucket;
mod closing;
mod damage;
pub mod gate;
mod migration;
mod scrub;
mod search;

use std::io::{Cursor, Read};

use sealtrail_stack::Stack;
use sealtrail_testkit::Device;
use serde_json::{Value, json};

use crate::http;

/// The scrub runs once, on the empty database.
pub const UNSCRUBBED: (&str, &str) = ("SEALTRAIL_SCRUB_PAUSE", "1h");
pub const SCRUBBED: (&str, &str) = ("SEALTRAIL_SCRUB_PAUSE", "200ms");

/// All that readers are shown of these devices, less what says when they looked.
fn everything(stack: &Stack, names: &[&str]) -> Value {
    let of_device = |name: &&str| {
        let audit = stack.audit(name);
        json!([audit.status, audit.json["verdicts"], audit.findings(), stack.findings(name), tables(stack, name)])
    };
    let logs: Vec<_> = names.iter().map(of_device).collect();
    let events: Vec<_> = stack.events().into_iter().filter(|event| event["type"] != "checkpoint").collect();
    let leaves = stack.get("/ledger/leaves?limit=10000");
    assert!(!leaves["leaves"].as_array().unwrap().contains(&Value::Null));
    json!({ "logs": logs, "events": events, "leaves": leaves, "entries": search_all(stack, "limit=1000") })
}

/// The table of a bundle that verifies.
fn tables(stack: &Stack, name: &str) -> String {
    stack.run(&["export", name, "-o", "case.zip", "--force"]).expect(0);
    assert!(stack.run(&["verify", "case.zip"]).status < 2);
    let mut bundle = zip::ZipArchive::new(Cursor::new(std::fs::read(stack.path("case.zip")).unwrap())).unwrap();
    let mut text = String::new();
    bundle.by_name("data/entries.ndjson").unwrap().read_to_string(&mut text).unwrap();
    text
}

/// Follows a search to its end.
pub fn search_all(stack: &Stack, query: &str) -> Vec<Value> {
    let mut entries = Vec::new();
    let mut cursor = String::new();
    loop {
        let page = stack.get(&format!("/entries?{query}{cursor}"));
        entries.extend(page["entries"].as_array().unwrap().iter().cloned());
        let Some(next) = page["next"].as_str() else { return entries };
        cursor = format!("&cursor={next}");
    }
}

/// How many of the entries were accepted, and how many were duplicates.
pub fn upload(stack: &Stack, device: &Device, entries: &[Vec<u8>]) -> [u64; 2] {
    let outcome = stack.client.post_frames(&device.frames(entries)).unwrap();
    [outcome.accepted, outcome.duplicates]
}

/// The rows of packs, runs, loose entries, loose verdicts and blocks.
fn rows(stack: &Stack) -> [u32; 5] {
    ["packs", "runs", "loose_entries", "loose_verdicts", "blocks"]
        .map(|table| stack.sql(&format!("SELECT count(*) FROM {table}")).parse().unwrap())
}

fn metric(stack: &Stack, url: &str, name: &str) -> i64 {
    let text = http::call("GET", &format!("{url}/api/v1/metrics"), Some(&stack.env["SEALTRAIL_TOKEN"]), b"").body;
    let text = String::from_utf8(text).unwrap();
    text.lines().find_map(|line| line.strip_prefix(&format!("sealtrail_{name} "))?.parse().ok()).unwrap_or(0)
}

/// Until a pass that begins after this call has ended.
pub fn await_scrub(stack: &Stack) {
    let passes = || metric(stack, &stack.env["SEALTRAIL_URL"], "scrub_passes_total{over=\"logs\"}");
    let before = passes();
    sealtrail_stack::wait_for("the scrub", || (passes() >= before + 2).then_some(()));
}
