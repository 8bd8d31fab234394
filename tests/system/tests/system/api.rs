//! The REST API: who may do what, its document, and searching.

use std::process::Command;

use sealtrail_protocol::entry::Header;
use sealtrail_stack::{Stack, repository, run, wait_for};
use serde_json::{Value, json};

use crate::{altered, http, short_epochs};

fn token(stack: &Stack, role: &str, options: &[&str]) -> String {
    stack.run(&[&["token", "create", role, "--role", role], options].concat()).expect(0).text().trim().into()
}

const ROLES: [&str; 7] = ["ingest", "provisioner", "witness", "reader", "exporter", "auditor", "admin"];

/// The roles that may call an operation, stated here apart from the code.
fn allowed(method: &str, path: &str) -> Vec<&'static str> {
    let readers = ["reader", "exporter", "auditor", "admin"];
    match (method, path.trim_start_matches("/api/v1")) {
        (_, "/health" | "/health/ready" | "/checkpoints/cosigned")
        | (_, "/sign-in" | "/sign-in/start" | "/sign-in/callback") => [&["nobody"], &ROLES[..]].concat(),
        (_, "/whoami" | "/session") => ROLES.into(),
        (
            _,
            "/checkpoints/latest" | "/ledger/consistency" | "/ledger/leaves" | "/ledger/stream" | "/ledger/expiries",
        ) => [&["witness"], &readers[..]].concat(),
        (_, "/frames") => vec!["ingest", "admin"],
        (_, "/tokens" | "/tokens/{id}" | "/actions" | "/actions/check" | "/storage/compaction") => vec!["admin"],
        ("POST", "/devices" | "/parcels") => vec!["provisioner", "admin"],
        ("POST", "/devices/{id}/retirement" | "/devices/{id}/commitments" | "/devices/{id}/labels") => vec!["admin"],
        ("POST", "/devices/{id}/service") => vec!["admin"],
        ("POST", "/devices/{id}/exports" | "/devices/{id}/export-preview" | "/devices/{id}/export-jobs")
        | ("GET", "/exports/{id}/file") => vec!["exporter", "auditor", "admin"],
        ("GET", "/devices" | "/diagnosis" | "/ledger/inclusion") => [&["provisioner"], &readers[..]].concat(),
        ("GET", _) | ("POST", "/devices/{id}/relay") => readers.into(),

        _ => vec!["auditor", "admin"],
    }
}

#[test]
fn every_route_admits_exactly_its_roles() {
    let stack = Stack::start();
    let url = &stack.env["SEALTRAIL_URL"];
    let document = http::call("GET", &format!("{url}/api/v1/openapi.json"), None, b"");
    assert!(document.body == std::fs::read(repository().join("web/openapi.json")).unwrap(), "run `make openapi`");
    let tokens = ROLES.map(|role| (role, Some(token(&stack, role, &[]))));
    let mut operations = 0;
    for (pattern, item) in document.json()["paths"].as_object().unwrap() {
        let path = pattern
            .replace("devices/{id}", &format!("devices/{}", "0".repeat(32)))
            .replace("{id}", "999")
            .replace("{order}", &"0".repeat(32))
            .replace("{index}", "1");
        for method in item.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            operations += 1;
            for (role, token) in tokens.iter().chain([&("nobody", None)]) {
                let status = http::call(&method, &format!("{url}{path}"), token.as_deref(), b"{}").status;
                let refusal = if token.is_some() { 403 } else { 401 };
                let is_right = if allowed(&method, pattern).contains(role) {
                    [200, 204, 400, 404].contains(&status)
                } else {
                    status == refusal
                };
                assert!(is_right, "{method} {pattern} as {role}: {status}");
            }
        }
    }
    assert!(operations > 30);
    http::call("GET", &format!("{url}/%61pi/v1/devices"), None, b"").expect_problem(401, "token");
    http::admin(&stack, "PUT", "/api/v1/devices", b"").expect_problem(405, "GET, POST");
}

#[test]
fn tokens_expire_and_are_revoked_and_each_action_is_recorded() {
    let stack = Stack::start();
    let whoami =
        |token: &str| http::call("GET", &format!("{}/api/v1/whoami", stack.env["SEALTRAIL_URL"]), Some(token), b"");
    let brief = token(&stack, "reader", &["--expires-in", "1s"]);
    let auditor = token(&stack, "auditor", &[]);
    wait_for("expiry", || Some(whoami(&brief)).filter(|response| response.status != 200))
        .expect_problem(401, "expired");

    let mut device = stack.model("pump", short_epochs());
    let junk = altered(&device.sign(1, 0, b"junk"));
    stack.send(&device.frames(&[junk]));
    stack.audit("pump");
    let note = json!({ "text": "<b>seen</b>", "acknowledge": true }).to_string();
    let noted = http::call(
        "POST",
        &format!("{}/api/v1/findings/1/notes", stack.env["SEALTRAIL_URL"]),
        Some(&auditor),
        note.as_bytes(),
    )
    .json();
    assert_eq!(
        (&noted["finding"]["acknowledged_by"], &noted["history"][1]["text"]),
        (&json!("auditor"), &json!("<b>seen</b>"))
    );
    assert_eq!((stack.audit("pump").status, stack.findings("pump").len()), (1, 1), "acknowledging changes no verdict");

    stack.run(&["token", "revoke", &whoami(&auditor).json()["id"].to_string()]).expect(0);
    whoami(&auditor).expect_problem(401, "revoked");
    assert!(stack.run(&["token", "list"]).expect(0).text().contains("revoked"));
    let actions = stack.get("/actions")["actions"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|action| action["action"].clone())
        .filter(|action| action != "read entries" && action != "failed sign-in")
        .collect::<Vec<_>>();
    assert_eq!(
        actions,
        ["create token", "create token", "register device", "upload", "acknowledge finding", "revoke token"]
    );
}

#[test]
fn entries_are_found_by_each_filter_in_index_order_whatever_the_clock_does() {
    let stack = Stack::start();
    let mut other = stack.model("other", short_epochs());
    let mut device = stack.model("pump", Default::default());
    let mut log = device.log(1);
    let lines = [
        (3, 9000, "Valve OPEN 100%"),
        (6, 2000, "the clock stepped back"),
        (6, 9500, "valve_shut"),
        (2, 100, "\u{0}über"),
    ];
    log.extend(lines.iter().zip(1..).map(|(&(flags, time, text), index)| {
        device.sign_with_key_of(index, Header { flags, index, time }, text.as_bytes())
    }));
    log.push(altered(&log[3]));
    let others = other.log(3);
    stack.send(&[device.frames(&log), other.frames(&others)].concat());
    stack.audit("pump");

    let found = |query: &[(&str, &str)]| {
        let id = device.id().to_string();
        let mut indexes = Vec::new();
        let mut cursor = None::<String>;
        loop {
            let paging = [("device", id.as_str()), ("limit", "2")]
                .into_iter()
                .chain(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page: Value =
                stack.client.get("/entries", &paging.chain(query.iter().copied()).collect::<Vec<_>>()).unwrap();
            indexes.extend(page["entries"].as_array().unwrap().iter().map(|entry| entry["index"].as_u64().unwrap()));
            cursor = page["next"].as_str().map(String::from);
            if cursor.is_none() {
                return indexes;
            }
        }
    };
    assert_eq!(found(&[]), [0, 1, 2, 3, 3, 4]);
    assert_eq!(found(&[("order", "desc"), ("to_index", "3"), ("from_index", "1"), ("verdict", "verified")]), [3, 2, 1]);
    assert_eq!(found(&[("verdict", "tampered")]), [3]);
    assert_eq!(found(&[("severity", "3")]), [1, 4]);
    assert_eq!(found(&[("device_time_from", "2000"), ("device_time_to", "9000")]), [1, 2]);
    assert_eq!((found(&[("received_to", "5")]).len(), found(&[("received_from", "5")]).len()), (0, 6));
    for (text, indexes) in
        [("VALVE", &[1, 3][..]), ("%", &[1]), ("_", &[3, 3]), ("über", &[4]), ("303", &[]), ("' OR true --", &[])]
    {
        assert_eq!(found(&[("text", text)]), indexes, "{text}");
    }
    assert_eq!(stack.get("/entries")["entries"].as_array().unwrap().len(), 9);
}

#[test]
fn schemathesis_finds_no_fault_in_the_live_api() {
    crate::make("target/python/ready");
    let stack = Stack::start();
    let mut device = stack.model("pump", short_epochs());
    let log = device.log(20);
    stack.send(&device.frames(&[&log[2..], &[altered(&log[5])]].concat()));
    stack.audit("pump");
    let mut schemathesis = Command::new(repository().join("target/python/bin/schemathesis"));
    schemathesis
        .arg("--config-file")
        .arg(repository().join("tests/system/schemathesis.toml"))
        .current_dir(stack.path(""));
    schemathesis.args(["run", &format!("{}/api/v1/openapi.json", stack.env["SEALTRAIL_URL"])]);
    run(schemathesis.envs(&stack.env).env("DEVICE", device.id().to_string()), b"").expect(0);
    assert_eq!(stack.audit("pump").findings(), ["missing 0-1", "tampered 5-5"]);
}
