//! The Elastic Common Schema. What it has no field for stands under `sealtrail`.

use sealtrail_api::event::{Action, Body, Change, Entry, Event, Order, Verdict};
use serde_json::{Value, json};

use super::fields::{Audit, flattened};
use super::{PRODUCT, PRODUCT_VERSION, own_fields};
use crate::describe::{Describe, DescribeEntry, SEVERITY_NAMES, rfc3339};

const ECS_VERSION: &str = "9.4.0";
/// By syslog severity, on Elastic Security's scale: 21 low, 47 medium, 73 high, 99 critical.
const SEVERITIES: [u8; 8] = [99, 99, 99, 73, 47, 21, 0, 0];

pub fn document(event: &Event) -> Value {
    let body = &event.body;
    let (kind, category) = match body {
        Body::Finding(finding) if finding.change != Change::Resolved => ("alert", "intrusion_detection"),
        Body::Finding(_) | Body::VerdictChanged(_) => ("event", "intrusion_detection"),
        Body::Entry(_) => ("event", "host"),
        Body::Checkpoint(_) => ("state", "database"),
        Body::Order(_) | Body::Expired(_) => ("event", "database"),
        Body::Action(_) => ("event", "api"),
    };
    let mut document = json!({
        "@timestamp": rfc3339(event.time),
        "ecs": { "version": ECS_VERSION },
        "message": body.message(),
        "event": {
            "id": event.id,
            "sequence": event.position,
            "kind": kind, "category": [category], "type": ["info"],
            "module": "sealtrail",
            "dataset": format!("sealtrail.{}", body.event_type()),
            "code": body.code(),
            "severity": SEVERITIES[body.severity()],
        },
        "log": { "level": SEVERITY_NAMES[body.severity()] },
        "observer": { "vendor": PRODUCT, "product": PRODUCT, "version": PRODUCT_VERSION },
        "sealtrail": own_fields(event),
    });
    if let Some(device) = body.device() {
        document["host"] = json!({ "id": device.id, "name": device.name });
    }
    add_specifics(&mut document, body);
    document
}

fn add_specifics(document: &mut Value, body: &Body) {
    let fields = &mut document["event"];
    match body {
        Body::Entry(entry) => {
            fields["action"] = json!(entry.kind);
            fields["outcome"] = json!(if entry.verdict == Verdict::Verified { "success" } else { "failure" });
            fields["created"] = json!(rfc3339(entry.received));
            if let Some(date) = entry.device_date() {
                fields["start"] = json!(rfc3339(date));
            }
            add_reading(document, entry);
        }
        Body::Finding(finding) => {
            fields["action"] = json!(finding.change);
            document["rule"] = json!({ "name": finding.kind });
        }
        Body::VerdictChanged(change) => fields["reason"] = json!(change.reason),
        Body::Order(Order { order, .. }) => {
            fields["action"] = json!(order.kind);
            fields["reason"] = json!(order.reason);
            document["user"] = json!({ "name": order.person });
        }
        Body::Action(Action { action }) => {
            fields["action"] = json!(action.action);
            fields["outcome"] = json!(if action.has_failed() { "failure" } else { "success" });
            fields["start"] = json!(rfc3339(action.time as u64));
            fields["end"] = json!(rfc3339(action.last.unwrap_or(action.time) as u64));
            document["user"] = json!({ "id": action.token.to_string(), "name": action.actor });
        }
        Body::Checkpoint(_) | Body::Expired(_) => {}
    }
}

/// `event.action` and `event.outcome` are ours, so a payload's stay among its labels.
fn add_reading(document: &mut Value, entry: &Entry) {
    match entry.reading.source.as_ref().filter(|_| entry.log_bytes().is_some()) {
        Some(path) if path.starts_with('/') => document["log"]["file"] = json!({ "path": path }),
        Some(name) => document["log"]["logger"] = json!(name),
        None => {}
    }
    // Labels are all keywords. Under its own types, one payload could make Elasticsearch refuse another.
    if let (Some(fields), Some(own)) = (&entry.reading.fields, document["sealtrail"].as_object_mut()) {
        own.remove("fields");
        let name = |path: &str| match path.replace(|it: char| !it.is_alphanumeric() && !"_-@".contains(it), "_") {
            name if name.is_empty() => "_".into(),
            name => name,
        };
        let label = |(name, values): (String, Vec<String>)| {
            (name, if let [one] = &values[..] { json!(one) } else { json!(values) })
        };
        document["labels"] = Value::Object(flattened(fields, name).into_iter().map(label).collect());
    }
    if let Some(Audit { actor, reason, address, .. }) = Audit::of(entry) {
        document["user"] = json!({ "name": actor });
        document["related"] = json!({ "user": [actor] });
        reason.into_iter().for_each(|reason| document["event"]["reason"] = json!(reason));
        address.into_iter().for_each(|address| document["source"] = json!({ "ip": address }));
    }
}
