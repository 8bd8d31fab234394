use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::event::{Body, Event, JsonEvent};
use sealtrail_siem::Format;
use serde_json::{Value, json};

use crate::harness::{examples, faults, run_with_input};
use crate::samples::{events, payloads};

const FORMATS: [&str; 5] = ["json", "ndjson", "ocsf", "ecs", "cef"];

fn page(format: Format) -> Value {
    serde_json::from_slice(&format.render_page(&events())).unwrap()
}

fn decoded(base64: &Value) -> Option<Vec<u8>> {
    base64.as_str().map(|text| BASE64_STANDARD.decode(text).unwrap())
}

/// Each event as liblognorm reads it.
fn parsed_cef() -> Vec<Value> {
    let rules = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&rules, "version=2\nrule=:%cef:cef%\n").unwrap();
    // It skips one character after the header, where it expects a space that CEF does not ask for.
    let lines: String =
        events().iter().map(|event| Format::Cef.render(event).replacen("|rt=", "| rt=", 1) + "\n").collect();
    let output = run_with_input(Command::new("lognormalizer").args(["-e", "json", "-r"]).arg(rules.path()), &lines);
    let parsed = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    parsed.map(|line| line.unwrap()["cef"].take()).collect()
}

#[test]
fn an_event_is_one_line_with_no_control_character_in_every_format() {
    for format in FORMATS.map(|name| name.parse::<Format>().unwrap()) {
        let page = String::from_utf8(format.render_page(&events())).unwrap();
        assert_eq!(page.matches('\n').count(), events().len(), "{format}");
        let breaks_out = |it: char| (it.is_control() && it != '\n') || "\u{2028}\u{2029}\u{202e}".contains(it);
        assert!(!page.contains(breaks_out), "{format}");
    }
}

#[test]
fn an_empty_page_is_still_of_its_content_type() {
    for format in FORMATS.map(|name| name.parse::<Format>().unwrap()) {
        let expected: &[u8] = if format.content_type() == "application/json" { b"[]\n" } else { b"" };
        assert_eq!(format.render_page(&[]), expected);
    }
    assert_eq!("xml".parse::<Format>().unwrap_err().to_string(), "\"xml\" is not one of json, ndjson, ocsf, ecs, cef");
}

#[test]
fn json_gives_every_event_back_exactly_and_text_as_text() {
    let parsed: Vec<JsonEvent> = serde_json::from_value(page(Format::Json)).unwrap();
    assert!(parsed == events().into_iter().map(|event| JsonEvent { version: 1, event }).collect::<Vec<_>>());
    for (event, payload) in page(Format::Json).as_array().unwrap().iter().zip(payloads()) {
        match str::from_utf8(&payload) {
            Ok(text) => assert!(event["payload"] == text && event.get("payload_base64").is_none()),
            Err(_) => assert!(event["payload"].as_str().unwrap().contains(r"\xff")),
        }
    }
}

#[test]
fn the_manuals_example_is_what_is_sent() {
    let example: Value = serde_json::from_str(&examples("json")[0]).unwrap();
    let event: Event = serde_json::from_value(example.clone()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&Format::Json.render(&event)).unwrap(), example);
}

#[test]
fn ocsf_and_ecs_give_every_payload_back_exactly() {
    for (format, own) in [(Format::Ocsf, "unmapped"), (Format::Ecs, "sealtrail")] {
        for (event, payload) in page(format).as_array().unwrap().iter().zip(payloads()) {
            let text = event["message"].as_str().unwrap().as_bytes().to_vec();
            assert!(decoded(&event[own]["payload_base64"]).unwrap_or(text) == payload, "{format}");
        }
    }
}

#[test]
fn ocsf_is_valid_by_its_schema() {
    let mut page = page(Format::Ocsf);
    assert_eq!(faults("ocsf", &page), "");
    page[0]["device"]["type_id"] = json!(77);
    assert!(faults("ocsf", &json!([page[0]])).contains("device.type_id"));
}

#[test]
fn ecs_keeps_to_the_published_fields() {
    let mut page = page(Format::Ecs);
    assert_eq!(faults("ecs", &page), "");
    page[0]["event"]["kind"] = json!("log");
    page[0]["host"]["serial"] = json!("1");
    assert_eq!(faults("ecs", &page), "event.kind cannot be 'log'\nhost.serial is no ECS field");
}

#[test]
fn cef_keeps_to_the_published_keys_and_lengths() {
    let extensions: Vec<_> = parsed_cef().iter().map(|event| event["Extensions"].clone()).collect();
    assert_eq!(extensions.len(), events().len());
    assert_eq!(faults("cef", &json!(extensions)), "");
    let wrong = json!([{ "msg": "x".repeat(1024), "verdict": "good" }]);
    assert_eq!(faults("cef", &wrong), "msg is over 1023 characters\nverdict is no CEF key");
}

#[test]
fn no_text_leaves_its_cef_field_and_every_payload_comes_back_exactly() {
    let parsed = parsed_cef();
    for (event, payload) in parsed.iter().zip(payloads()) {
        let fields = &event["Extensions"];
        assert_eq!([&event["SignatureID"], &event["Severity"], &fields["cs1"]], ["entry.verified", "1", "log"]);
        let text = fields["msg"].as_str().unwrap_or_default().as_bytes().to_vec();
        let exact = decoded(&fields["cs6"]).or(decoded(&fields["SealtrailPayloadBase64"])).unwrap_or(text);
        assert!(exact == payload, "{}", payload.escape_ascii());
    }
    for (parsed, event) in parsed.iter().zip(events()) {
        let fields = &parsed["Extensions"];
        assert_eq!(fields["externalId"], event.id);
        match event.body {
            Body::Finding(finding) => assert_eq!(fields["act"], finding.change.into_str()),
            Body::Checkpoint(checkpoint) => assert_eq!(decoded(&fields["cs6"]).unwrap(), checkpoint.note.as_bytes()),
            Body::Order(_) => assert_eq!([&fields["act"], &fields["cs4"]], ["erase", "7,10-20"]),
            Body::Entry(entry) if entry.index == 260 => assert_eq!(fields["act"], "door.open"),
            Body::Action(_) => assert_eq!([&fields["act"], &fields["cnt"]], ["failed sign-in", "3"]),
            _ => assert_eq!(fields.get("act"), None),
        }
    }
}

#[test]
fn a_forger_chooses_neither_the_severity_nor_the_date() {
    let forged = &page(Format::Ecs)[payloads().len()];
    assert_eq!([&forged["log"]["level"], &forged["event"]["outcome"]], ["critical", "failure"]);
    assert_eq!((&forged["@timestamp"], forged["event"].get("start")), (&json!("2025-12-25T08:30:58.004Z"), None));
}

#[test]
fn the_manual_has_a_working_sigma_rule_for_each_kind_of_finding() {
    let rules = examples("yaml").remove(0);
    let events = page(Format::Json);
    assert_eq!(faults("sigma", &json!({ "rules": rules, "events": events })), "");
    let rules = rules.replace("kind: fork", "kind: spoon");
    assert_eq!(faults("sigma", &json!({ "rules": rules, "events": events })), "fork, opened, fires 0 rules");
}

#[test]
fn an_event_of_version_1_is_still_read_and_is_written_with_every_field_that_it_had() {
    for line in include_str!("../../../../tests/fixtures/events-v1.ndjson").lines() {
        let JsonEvent { event, .. } = serde_json::from_str(line).unwrap();
        let [old, new] = [line, &Format::Json.render(&event)].map(|text| serde_json::from_str::<Value>(text).unwrap());
        old.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&new[field], value, "{field}"));
    }
}
