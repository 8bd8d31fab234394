//! ArcSight's Common Event Format, version 0, within the lengths of its dictionary.

use std::fmt::{Display, Write};
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::event::{Action, Body, Entry, Event, Order};
use sealtrail_api::payload::Payload;
use sealtrail_client::text::{is_unsafe, printable};

use super::fields::{Audit, flattened};
use super::{PRODUCT, PRODUCT_VERSION, json_line};
use crate::describe::{Describe, DescribeEntry};

/// By syslog severity.
const SEVERITIES: [u8; 8] = [10, 9, 9, 7, 5, 3, 1, 0];
const MESSAGE_LENGTH: usize = 1023;
const CUSTOM_LENGTH: usize = 4000;
const HOST_LENGTH: usize = 100;
const ACTION_LENGTH: usize = 63;

pub fn line(event: &Event) -> String {
    let body = &event.body;
    let mut line = Line(format!(
        "CEF:0|{PRODUCT}|{PRODUCT}|{PRODUCT_VERSION}|{}|{}|{}|rt={}",
        header_field(&body.code()),
        header_field(&body.title()),
        SEVERITIES[body.severity()],
        event.time,
    ));
    line.text("externalId", &event.id, usize::MAX);
    line.plain("cat", body.event_type());
    if let Some(device) = body.device() {
        line.text("deviceExternalId", &device.id, HOST_LENGTH);
        line.text("dvchost", &device.name, HOST_LENGTH);
    }
    add_specifics(&mut line, body);
    let message_is_exact = line.text("msg", &body.message(), MESSAGE_LENGTH);
    if let Body::Entry(entry) = body {
        add_exact_payload(&mut line, entry, message_is_exact);
    }
    line.0
}

fn add_specifics(line: &mut Line, body: &Body) {
    match body {
        Body::Entry(entry) => {
            line.string("cs4", "verdict", entry.verdict.into_str());
            line.number("cn1", "index", Some(entry.index));
            line.number("cn2", "leaf", entry.leaf);
            line.number("cn3", "deviceTime", Some(entry.device_time));
            line.string("cs1", "kind", &entry.kind);
            line.string("cs2", "comcMode", entry.comc_mode.into_str());
            line.string("cs3", "deviceClock", entry.device_clock.into_str());
            line.number("deviceCustomDate1", "received", Some(entry.received));
            if let Some(date) = entry.device_date() {
                line.plain("start", date);
            }
            add_reading(line, entry);
        }
        Body::Finding(finding) => {
            line.plain("act", finding.change);
            line.number("cn1", "firstIndex", finding.first_index);
            line.number("cn2", "lastIndex", finding.last_index);
            line.number("cn3", "findingId", Some(finding.finding_id));
            line.string("cs1", "kind", &finding.kind);
            line.string("cs4", "details", &json_line(&finding.details));
        }
        Body::Checkpoint(checkpoint) => {
            line.number("cn1", "size", Some(checkpoint.size));
            line.string("cs4", "root", &checkpoint.root);
            // A note's signature covers its last newline, which a CEF parser may trim.
            line.bytes("Note", "noteBase64", checkpoint.note.as_bytes());
        }
        Body::Order(Order { order, .. }) => {
            line.plain("act", order.kind);
            line.string("cs1", "orderId", &order.id.to_string());
            line.number("cn1", "below", order.below);
            line.number("cn2", "leaf", Some(order.leaf));
            if let Some(indexes) = order.indexes.as_ref().filter(|indexes| indexes.len() <= CUSTOM_LENGTH) {
                line.string("cs4", "indexes", indexes);
            }
            line.text("suser", &order.person, MESSAGE_LENGTH);
            line.text("reason", &order.reason, MESSAGE_LENGTH);
        }
        Body::Action(Action { action }) => {
            line.text("act", &action.action, ACTION_LENGTH);
            line.text("suser", &action.actor, MESSAGE_LENGTH);
            line.plain("suid", action.token);
            line.plain("SealtrailOutcome", if action.has_failed() { "failure" } else { "success" });
            line.plain("cnt", action.count);
            line.plain("start", action.time);
            line.plain("end", action.last.unwrap_or(action.time));
        }
        Body::Expired(expired) => {
            line.number("cn1", "firstPosition", Some(expired.first_position));
            line.number("cn2", "lastPosition", Some(expired.last_position));
        }
        Body::VerdictChanged(change) => {
            line.string("cs4", "verdict", change.to.into_str());
            line.number("cn1", "firstIndex", Some(change.first_index));
            line.number("cn2", "lastIndex", Some(change.last_index));
            line.string("cs5", "formerVerdict", change.from.into_str());
            line.text("reason", &change.reason, MESSAGE_LENGTH);
        }
    }
}

fn add_reading(line: &mut Line, entry: &Entry) {
    let reading = &entry.reading;
    if let Some(source) = &reading.source {
        line.text("deviceFacility", source, MESSAGE_LENGTH);
    }
    if let Some(part) = reading.part {
        line.plain("SealtrailPartFirstIndex", part.first_index);
        line.plain("SealtrailPartNumber", part.number);
        line.plain("SealtrailPartIsLast", part.is_last);
    }
    if let Some(audit) = Audit::of(entry) {
        line.text("suser", audit.actor, MESSAGE_LENGTH);
        line.text("act", audit.action, ACTION_LENGTH);
        line.text("reason", audit.reason.unwrap_or_default(), MESSAGE_LENGTH);
        audit
            .has_succeeded
            .into_iter()
            .for_each(|it| line.plain("SealtrailOutcome", if it { "success" } else { "failure" }));
        audit.address.into_iter().filter(IpAddr::is_ipv4).for_each(|address| line.plain("src", address));
    }
    for (key, values) in reading.fields.iter().flat_map(|fields| flattened(fields, field_key)) {
        line.text(&key, &values.join(","), CUSTOM_LENGTH);
    }
}

/// A vendor's key holds only ASCII letters and digits: `user.name` is `SealtrailFieldUserName`.
fn field_key(path: &str) -> String {
    let words = path.split(|it: char| !it.is_ascii_alphanumeric()).filter_map(|word| word.split_at_checked(1));
    words.fold(format!("{PRODUCT}Field"), |key, (first, rest)| key + &first.to_ascii_uppercase() + rest)
}

fn add_exact_payload(line: &mut Line, entry: &Entry, message_is_exact: bool) {
    let in_message = message_is_exact && entry.log_bytes().is_some_and(|bytes| str::from_utf8(bytes).is_ok());
    if let Some(bytes) = entry.payload.bytes().filter(|bytes| !in_message && !bytes.is_empty()) {
        line.bytes("Payload", "payloadBase64", bytes);
    }
    match &entry.payload {
        Payload::Bytes(_) => {}
        Payload::Absent(reason) => line.string("cs5", "payloadAbsent", reason),
        Payload::Cut { length, .. } => line.string("cs5", "payloadCutFrom", &length.to_string()),
    }
}

fn header_field(text: &str) -> String {
    printable(text).replace('\\', r"\\").replace('|', r"\|")
}

struct Line(String);

impl Line {
    /// For a number or a word of our own, which needs no escaping.
    fn plain(&mut self, key: &str, value: impl Display) {
        _ = write!(self.0, " {key}={value}");
    }

    fn number(&mut self, key: &str, label: &str, value: Option<impl Into<u64>>) {
        if let Some(value) = value {
            _ = write!(self.0, " {key}={} {key}Label={label}", value.into());
        }
    }

    fn string(&mut self, key: &str, label: &str, value: &str) {
        self.text(key, value, CUSTOM_LENGTH);
        _ = write!(self.0, " {key}Label={label}");
    }

    /// Base64 in `cs6`, or under a vendor's key where the dictionary has no field that long.
    fn bytes(&mut self, name: &str, label: &str, bytes: &[u8]) {
        let encoded = BASE64_STANDARD.encode(bytes);
        if encoded.len() <= CUSTOM_LENGTH {
            self.string("cs6", label, &encoded);
        } else {
            self.text(&format!("{PRODUCT}{name}Base64"), &encoded, usize::MAX);
        }
    }

    /// Adds text of up to `most` characters, and returns whether a parser gets it back exactly. CEF has escapes for
    /// two control characters only, so the others are spelled out; and parsers trim the space around a value.
    fn text(&mut self, key: &str, value: &str, most: usize) -> bool {
        let mut shown = String::new();
        for character in value.chars().take(most) {
            if is_unsafe(character) && !matches!(character, '\n' | '\r') {
                shown += &printable(character.to_string());
            } else {
                shown.push(character);
            }
        }
        let shown = shown[..shown.char_indices().nth(most).map_or(shown.len(), |(at, _)| at)].trim();
        if !shown.is_empty() {
            self.plain(key, shown.replace('\\', r"\\").replace('=', r"\=").replace('\n', r"\n").replace('\r', r"\r"));
        }
        shown == value
    }
}
