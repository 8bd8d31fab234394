//! An event for a person to read.

use anyhow::bail;
use sealtrail_api::event::{Body, Event, VERSION, Verdict};
use sealtrail_api::reading::Reading;
use sealtrail_client::text::printable;
use serde::Deserialize;
use serde_json::Value;

use super::json_line;
use crate::describe::{Describe, SEVERITY_NAMES, rfc3339};

/// One line, in which nothing can move the cursor. The verdict stands before any text that a device chose.
pub fn terminal_line(json: &Value) -> anyhow::Result<String> {
    if json["version"] != VERSION {
        bail!("the feed has version {}, which this release does not know", json_line(&json["version"]));
    }
    // A type of event from a later release.
    let Ok(Event { time, body, .. }) = Event::deserialize(json) else { return Ok(json_line(json)) };
    let name = body.device().map_or("ledger", |device| &device.name);
    let heading = match &body {
        Body::Entry(entry) => {
            let verdict = entry.verdict.into_str();
            let verdict = if entry.verdict == Verdict::Verified { verdict.to_owned() } else { verdict.to_uppercase() };
            let label = if entry.kind == "log" { SEVERITY_NAMES[usize::from(entry.severity & 7)] } else { &entry.kind };
            format!("{verdict} {name} #{} {label}{}", entry.index, origin(&entry.reading))
        }
        Body::Finding(finding) => format!("FINDING {name} {} {}", finding.kind, finding.change),
        Body::VerdictChanged(_) => format!("CHANGED {name}"),
        Body::Checkpoint(_) => "checkpoint".to_owned(),
        Body::Order(_) => format!("ORDER {name}"),
        Body::Expired(_) => "expired".to_owned(),
        Body::Action(_) => "action".to_owned(),
    };
    Ok(printable(format!("{} {heading}: {}", rfc3339(time), body.message())))
}

/// What follows a log entry's severity: its source, and which part it is.
pub fn origin(reading: &Reading) -> String {
    let source = reading.source.as_ref().filter(|_| reading.lost.is_none()).map(|source| format!(" [{source}]"));
    let part = reading.part.map(|part| format!(" (part {} of #{})", u32::from(part.number) + 1, part.first_index));
    source.into_iter().chain(part).collect()
}
