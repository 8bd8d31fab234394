//! What every format says of an event in the same way: its name, its severity, its message and its times.

use std::time::{Duration, UNIX_EPOCH};

use sealtrail_api::actions::Deed;
use sealtrail_api::event::{Action, Body, Change, Clock, Entry, Expired, Order, Verdict};
use sealtrail_api::payload::{self, Payload};
use sealtrail_protocol::entry::{EpochCause, EpochRecord, decode_dropped};

/// The last millisecond of the year 9999. A device's clock can read past it, and RFC 3339 cannot.
const LAST_DATE: u64 = 253_402_300_799_999;

pub const SEVERITY_NAMES: [&str; 8] = ["emergency", "alert", "critical", "error", "warning", "notice", "info", "debug"];

pub fn rfc3339(unix_milliseconds: u64) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(unix_milliseconds.min(LAST_DATE))).to_string()
}

pub trait Describe {
    /// A name to write rules on, such as `entry.verified` or `finding.missing`.
    fn code(&self) -> String;

    /// A short heading, with none of a device's words in it.
    fn title(&self) -> String;

    /// The syslog severity. Only a verified entry chooses its own: a forger would choose `debug`.
    fn severity(&self) -> usize;

    /// A log entry's own text, or a sentence for any other event. Not yet escaped.
    fn message(&self) -> String;
}

impl Describe for Body {
    fn code(&self) -> String {
        let event_type = self.event_type();
        match self {
            Self::Entry(entry) => format!("{event_type}.{}", entry.verdict),
            Self::Finding(finding) => format!("{event_type}.{}", finding.kind),
            Self::VerdictChanged(change) => format!("{event_type}.{}", change.to),
            Self::Order(event) => format!("{event_type}.{}", event.order.kind),
            Self::Action(Action { action }) => format!("{event_type}.{}", action.action.replace([' ', '-'], "_")),
            Self::Checkpoint(_) | Self::Expired(_) => event_type.to_string(),
        }
    }

    fn title(&self) -> String {
        match self {
            Self::Entry(entry) => format!("Entry {}", entry.verdict),
            Self::Finding(finding) => format!("Finding {}: {}", finding.change, finding.kind),
            Self::VerdictChanged(change) => format!("Verdict changed to {}", change.to),
            Self::Checkpoint(_) => "Ledger checkpoint".to_owned(),
            Self::Order(event) => format!("Order: {}", event.order.kind),
            Self::Expired(_) => "Events expired".to_owned(),
            Self::Action(Action { action }) => format!("Action: {}", action.action),
        }
    }

    fn severity(&self) -> usize {
        let of = |verdict| match verdict {
            Verdict::Tampered => 2,
            Verdict::AfterCompromise => 4,
            Verdict::Verified => 5,
        };
        match self {
            Self::Entry(entry) if entry.verdict == Verdict::Verified => usize::from(entry.severity & 7),
            Self::Entry(entry) => of(entry.verdict),
            Self::VerdictChanged(change) => of(change.to),
            Self::Finding(finding) if finding.change == Change::Resolved => 5,
            Self::Finding(finding) => match finding.kind.as_str() {
                "possibly_lost" => 5,
                "silent" => 4,
                "missing" | "lost_input" => 3,
                _ => 2,
            },
            Self::Action(Action { action }) if action.has_failed() => 4,
            Self::Order(_) | Self::Action(_) => 5,
            Self::Checkpoint(_) | Self::Expired(_) => 6,
        }
    }

    fn message(&self) -> String {
        match self {
            Self::Entry(entry) => match (&entry.payload, entry.log_bytes()) {
                (_, Some(bytes)) => payload::text(bytes),
                (Payload::Absent(reason), _) => format!("The payload is not shown: {reason}"),
                (payload, _) => entry
                    .reading
                    .sentence()
                    .unwrap_or_else(|| explain(&entry.kind, payload.bytes().unwrap_or_default())),
            },
            Self::Finding(finding) => finding.summary.clone(),
            Self::Action(Action { action: Deed { actor, action, detail, count, .. } }) => {
                let times = if *count > 1 { format!(", {count} times") } else { String::new() };
                format!("{actor}: {action}{times}. {detail}")
            }
            Self::Order(Order { order, .. }) => {
                format!("{} ordered: {}. {}", order.person, order.subject(), order.reason)
            }
            Self::Expired(Expired { first_position, last_position }) => {
                format!("The entries at positions {first_position} to {last_position} of the feed have expired")
            }
            Self::Checkpoint(checkpoint) => format!("Ledger size {}, root {}", checkpoint.size, checkpoint.root),
            Self::VerdictChanged(change) => format!(
                "Entries {} to {} went from {} to {}: {}",
                change.first_index, change.last_index, change.from, change.to, change.reason
            ),
        }
    }
}

pub trait DescribeEntry {
    /// The payload, if this is a log entry and has one.
    fn log_bytes(&self) -> Option<&[u8]>;

    /// The device's time, if it is a date.
    fn device_date(&self) -> Option<u64>;
}

impl DescribeEntry for Entry {
    fn log_bytes(&self) -> Option<&[u8]> {
        self.payload.bytes().filter(|_| self.kind == "log")
    }

    fn device_date(&self) -> Option<u64> {
        Some(self.device_time).filter(|time| self.device_clock == Clock::Unix && *time <= LAST_DATE)
    }
}

/// The signer's own records, in words.
fn explain(kind: &str, payload: &[u8]) -> String {
    let known = match kind {
        "epoch" => EpochRecord::decode(payload).and_then(explain_epoch),
        "heartbeat" => Some("Heartbeat".into()),
        "dropped" => decode_dropped(payload).map(|count| format!("Entries dropped by the device: {count}")),
        "close" => Some("The device closed its log for good".into()),
        _ => None,
    };
    known.unwrap_or_else(|| format!("Entry of kind {kind}: {}", payload::text(payload)))
}

fn explain_epoch(record: EpochRecord) -> Option<String> {
    Some(match (record.meaning(), record.last_index) {
        (EpochCause::Unknown, _) => return None,
        (EpochCause::FirstStart, _) => "The device started for the first time".into(),
        (EpochCause::RollOver, _) => "The device began a new epoch".into(),
        (EpochCause::Restart, Some(last)) => format!("The device restarted after entry {last}"),
        (EpochCause::UncertainRestart, Some(last)) => {
            format!("The device restarted after entry {last} or the one before")
        }
        (EpochCause::Restart | EpochCause::UncertainRestart, None) => {
            "The device restarted, and does not know its last entry".into()
        }
    })
}
