//! Exports whose files the backend keeps for a time.

use sealtrail_stack::{Stack, wait_for};
use serde_json::{Value, json};

use super::{at_site, each, run, token};
use crate::http::{self, Response};

fn call(url: &str, token: &str, method: &str, path: &str, body: &Value) -> Response {
    http::call(method, &format!("{url}/api/v1{path}"), Some(token), body.to_string().as_bytes())
}

/// Starts a job, and gives its record once it has ended.
fn build(stack: &Stack, url: &str, name: &str, request: &Value) -> Value {
    let started =
        call(url, &stack.env["SEALTRAIL_TOKEN"], "POST", &format!("/devices/{}/export-jobs", stack.id(name)), request);
    let path = format!("/exports/{}", started.json()["id"]);
    wait_for("the export", || {
        Some(stack.get(&path)).filter(|made| !made["sha256"].is_null() || !made["error"].is_null())
    })
}

fn fetch(stack: &Stack, token: &str, made: &Value) -> Response {
    http::call("GET", &format!("{}/api/v1/exports/{}/file", stack.env["SEALTRAIL_URL"], made["id"]), Some(token), b"")
}

#[test]
fn a_file_goes_only_to_an_exporter_who_reaches_all_its_devices_now() {
    let stack = Stack::start();
    let url = &stack.env["SEALTRAIL_URL"];
    at_site(&stack, "leeds-pump", "leeds");
    let york = at_site(&stack, "york-pump", "york").id();
    let request = json!({ "version": 2, "withhold": [{ "first": 2, "last": 2 }] });
    let preview = stack.post(&format!("/devices/{}/export-preview", stack.id("leeds-pump")), &request);
    let own = build(&stack, url, "leeds-pump", &request);
    assert_eq!(own["disclosures"], preview);
    assert_eq!(preview[0]["disclosed"]["ranges"], json!([{ "first": 0, "last": 1 }, { "first": 3, "last": 3 }]));
    let both = build(&stack, url, "leeds-pump", &json!({ "version": 2, "other_devices": [york] }));

    let exporter = token(&stack, "exporter", "leeds");
    std::fs::write(stack.path("own.zip"), fetch(&stack, &exporter, &own).body).unwrap();
    run(&stack, "verify own.zip").expect(0);
    assert_eq!(each(&stack.get("/actions?action=fetch%20export")["actions"], "detail"), ["leeds-pump, export 1"]);
    fetch(&stack, &exporter, &both).expect_problem(404, "no export");
    fetch(&stack, &token(&stack, "reader", "leeds"), &own).expect_problem(403, "exporter");
    run(&stack, "label leeds-pump site=york").expect(0);
    fetch(&stack, &exporter, &own).expect_problem(404, "no export");
}

#[test]
fn a_file_ends_at_its_time_and_with_an_erasure_and_a_refusal_is_recorded_as_one() {
    let stack = Stack::start();
    let (url, admin) = (&stack.env["SEALTRAIL_URL"], &stack.env["SEALTRAIL_TOKEN"]);
    at_site(&stack, "pump", "leeds");
    let request = json!({ "version": 2 });
    let kept = build(&stack, url, "pump", &request);
    assert_eq!(fetch(&stack, admin, &kept).status, 200);
    run(&stack, "erase pump --indexes 2 --reason asked").expect(0);
    fetch(&stack, admin, &kept).expect_problem(410, "an order destroyed it");
    assert_eq!(stack.sql("SELECT count(*) FROM export_files"), "0");

    let (backend, hasty) = stack.serve(&[("SEALTRAIL_EXPORT_LIFE", "1s")]);
    let brief = build(&stack, &hasty, "pump", &request);
    assert_eq!(brief["disclosures"][0]["gone"]["count"], 1);
    wait_for("the file's end", || (fetch(&stack, admin, &brief).status == 410).then_some(()));
    drop(backend);
    let _next = stack.serve(&[]);
    wait_for("its bytes to go", || (stack.sql("SELECT count(*) FROM export_files") == "0").then_some(()));

    let refused = build(&stack, url, "pump", &json!({ "version": 2, "first_index": 900 }));
    assert!(refused["error"].as_str().unwrap().contains("no entry"));
    assert_eq!(each(&stack.get("/actions?text=export%203")["actions"], "action"), ["export refused"]);
}
