//! A payload's fields, its source and the convention for audit events, in each format.

use sealtrail_api::event::{Body, Entry, Verdict};
use sealtrail_siem::Format;
use serde_json::{Value, json};

use crate::samples::{AUDIT, numbered, signed, usurper};

fn line(format: Format, entry: &Entry) -> String {
    format.render(&numbered([Body::Entry(entry.clone())])[0])
}

fn document(format: Format, entry: &Entry) -> Value {
    serde_json::from_str(&line(format, entry)).unwrap()
}

fn audit_event() -> Entry {
    signed(1, 5, format!("/var/log/door.log\t{AUDIT}").as_bytes())
}

#[test]
fn an_audit_event_maps_to_each_format() {
    let json = document(Format::Json, &audit_event());
    assert_eq!([&json["kind"], &json["source"], &json["payload"]], ["log", "/var/log/door.log", AUDIT]);
    assert_eq!(json["fields"]["badge"]["ids"][0], 4);

    let ecs = document(Format::Ecs, &audit_event());
    assert_eq!(
        [&ecs["user"]["name"], &ecs["source"]["ip"], &ecs["event"]["reason"]],
        ["alice", "10.0.0.7", "no badge"]
    );
    assert_eq!([&ecs["labels"]["action"], &ecs["labels"]["outcome"]], ["door.open", "failure"]);
    assert_eq!((&ecs["labels"]["badge_ids"], &ecs["log"]["file"]["path"]), (&json!(["4", "x y=z"]), &json["source"]));

    let ocsf = document(Format::Ocsf, &audit_event());
    assert_eq!(
        [&ocsf["actor"]["user"]["name"], &ocsf["status"], &ocsf["status_code"]],
        ["alice", "Failure", "verified"]
    );
    assert_eq!(ocsf["metadata"]["tags"][0], json!({ "name": "action", "value": "door.open" }));
    assert_eq!((&ocsf["unmapped"]["fields"], &ocsf["metadata"]["log_name"]), (&json["fields"], &json["source"]));

    let cef = line(Format::Cef, &audit_event());
    for pair in
        ["suser=alice", "act=door.open", "SealtrailOutcome=failure", "src=10.0.0.7", r"SealtrailFieldBadgeIds=4,x y\=z"]
    {
        assert!(cef.contains(&format!(" {pair} ")), "{cef}");
    }
}

#[test]
fn a_forged_entry_accuses_nobody() {
    let forged = Entry { verdict: Verdict::Tampered, ..audit_event() };
    assert!(document(Format::Ecs, &forged).get("user").is_none());
    assert!(document(Format::Ocsf, &forged).get("actor").is_none());
    assert!(!line(Format::Cef, &forged).contains(" suser="));
}

#[test]
fn no_payload_changes_a_field_of_ours() {
    fn assert_kept(before: &Value, after: &Value) {
        match before.as_object() {
            Some(fields) => fields.iter().for_each(|(name, value)| assert_kept(value, &after[name])),
            None => assert_eq!(before, after),
        }
    }
    for (payload, verdict) in
        [(usurper(), Verdict::Tampered), (usurper(), Verdict::Verified), (AUDIT.into(), Verdict::Verified)]
    {
        let with_fields = Entry { verdict, ..signed(1, 0, payload.as_bytes()) };
        assert!(with_fields.reading.fields.is_some());
        let without = Entry { reading: Default::default(), ..with_fields.clone() };
        for format in [Format::Json, Format::Ecs, Format::Ocsf] {
            assert_kept(&document(format, &without), &document(format, &with_fields));
        }
        let cef = line(Format::Cef, &with_fields);
        let mut keys: Vec<_> = cef.split(' ').filter_map(|word| Some(word.split_once('=')?.0)).collect();
        keys.retain(|key| !key.ends_with('\\'));
        assert_eq!(keys.len(), std::collections::BTreeSet::from_iter(&keys).len(), "{cef}");
        assert!(cef.contains(&format!(" cs4={verdict} ")));
    }
}

#[test]
fn a_loss_and_a_boot_are_told_in_words() {
    let lost = document(Format::Ecs, &signed(1, 7, b"\x01\x02\0\0\0radio"));
    assert!(lost["message"].as_str().unwrap().starts_with("Input from radio was lost or may have been (messages: 2)"));
    assert_eq!(lost["sealtrail"]["lost"], json!({ "cause": "stopped", "count": 2 }));
    let boot = document(Format::Ocsf, &signed(1, 8, b"\x10\0\0\0\x02\xab\xcd1.2"));
    assert_eq!(boot["message"], "The device booted; reset by watchdog; firmware 1.2; hash abcd");
}
