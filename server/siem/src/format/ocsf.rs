//! OCSF: a finding is a Detection Finding. OCSF has no class for a device's free text, so the rest are Base Events.

use sealtrail_api::event::{Action, Body, Change, Event};
use serde_json::{Value, json};

use super::fields::Audit;
use super::{PRODUCT, PRODUCT_VERSION, own_fields};
use crate::describe::{Describe, DescribeEntry};

const OCSF_VERSION: &str = "1.6.0";
const IOT_DEVICE: u8 = 7;
const IP_ADDRESS: u8 = 2;
/// By syslog severity.
const SEVERITIES: [(u8, &str); 8] = [
    (6, "Fatal"),
    (5, "Critical"),
    (5, "Critical"),
    (4, "High"),
    (3, "Medium"),
    (2, "Low"),
    (1, "Informational"),
    (1, "Informational"),
];

pub fn document(event: &Event) -> Value {
    let body = &event.body;
    let ((category_uid, category), (class_uid, class), (activity_id, activity)) = classify(body);
    let (severity_id, severity) = SEVERITIES[body.severity()];
    let mut document = json!({
        "category_uid": category_uid, "category_name": category,
        "class_uid": class_uid, "class_name": class,
        "activity_id": activity_id, "activity_name": activity,
        "type_uid": class_uid * 100 + activity_id,
        "severity_id": severity_id, "severity": severity,
        "time": event.time,
        "message": body.message(),
        "metadata": {
            "version": OCSF_VERSION,
            "product": { "name": PRODUCT, "vendor_name": PRODUCT, "version": PRODUCT_VERSION },
            "profiles": ["host"],
            "uid": event.id,
            "event_code": body.code(),
        },
        "unmapped": own_fields(event),
    });
    if let Some(device) = body.device() {
        document["device"] = json!({ "uid": device.id, "name": device.name, "type_id": IOT_DEVICE, "type": "IOT" });
    }
    add_specifics(&mut document, body);
    document
}

type Caption = (u32, &'static str);

/// The category, the class and the activity.
fn classify(body: &Body) -> (Caption, Caption, Caption) {
    let Body::Finding(finding) = body else {
        return ((0, "Uncategorized"), (0, "Base Event"), (99, body.event_type().into_str()));
    };
    let activity = match finding.change {
        Change::Opened => (1, "Create"),
        Change::Changed => (2, "Update"),
        Change::Resolved => (3, "Close"),
    };
    ((2, "Findings"), (2004, "Detection Finding"), activity)
}

fn add_specifics(document: &mut Value, body: &Body) {
    match body {
        Body::Entry(entry) => {
            document["status_code"] = json!(entry.verdict);
            document["metadata"]["logged_time"] = json!(entry.received);
            if let Some(date) = entry.device_date() {
                document["start_time"] = json!(date);
            }
            if let Some(source) = entry.reading.source.as_ref().filter(|_| entry.log_bytes().is_some()) {
                document["metadata"]["log_name"] = json!(source);
            }
            Audit::of(entry).into_iter().for_each(|audit| add_audit(document, &audit));
        }
        Body::Finding(finding) => {
            let resolved = finding.change == Change::Resolved;
            let (status_id, status) = if resolved { (4, "Resolved") } else { (1, "New") };
            document["status_id"] = json!(status_id);
            document["status"] = json!(status);
            document["finding_info"] = json!({
                "uid": finding.finding_id.to_string(),
                "title": finding.kind,
                "desc": finding.summary,
                "types": [finding.kind],
            });
        }
        Body::VerdictChanged(change) => document["status_code"] = json!(change.to),
        Body::Order(event) => document["status_code"] = json!(event.order.kind),
        Body::Action(Action { action }) => {
            add_outcome(document, !action.has_failed());
            document["count"] = json!(action.count);
            document["start_time"] = json!(action.time);
            document["end_time"] = json!(action.last.unwrap_or(action.time));
            document["actor"] = json!({ "user": { "uid": action.token.to_string(), "name": action.actor } });
        }
        Body::Checkpoint(_) | Body::Expired(_) => {}
    }
}

fn add_outcome(document: &mut Value, has_succeeded: bool) {
    let (status_id, status) = if has_succeeded { (1, "Success") } else { (2, "Failure") };
    document["status_id"] = json!(status_id);
    document["status"] = json!(status);
}

/// The verdict stays in `status_code`.
fn add_audit(document: &mut Value, audit: &Audit) {
    document["actor"] = json!({ "user": { "name": audit.actor } });
    let tags = [("action", Some(audit.action)), ("target", audit.target)];
    document["metadata"]["tags"] =
        tags.into_iter().filter_map(|(name, value)| Some(json!({ "name": name, "value": value? }))).collect();
    audit.has_succeeded.into_iter().for_each(|has_succeeded| add_outcome(document, has_succeeded));
    audit.reason.into_iter().for_each(|reason| document["status_detail"] = json!(reason));
    if let Some(address) = audit.address {
        document["observables"] =
            json!([{ "name": "unmapped.fields.address", "type_id": IP_ADDRESS, "value": address }]);
    }
}
