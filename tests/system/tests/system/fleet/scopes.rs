//! Two customers on one backend.

use std::io::Read;
use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_protocol::Parameters;
use sealtrail_protocol::registration::Profile;
use sealtrail_stack::{Audit, Stack};
use sealtrail_testkit::Device;
use serde_json::json;

use super::{at_site, each, json_of, run, token};
use crate::{altered, http};

/// A device with a finding, a declaration, a hold and an export. Gives the ids of all but the hold as well.
fn customer(stack: &Stack, name: &str, site: &str) -> (Device, [String; 3]) {
    let mut device = at_site(stack, name, site);
    let junk = altered(&device.sign(2, 0, format!("{name} says junk").as_bytes()));
    stack.send_in_turn([device.frames(&[junk])]);
    let declared =
        stack.post(&format!("/devices/{}/compromises", device.id()), &json!({ "from_index": 9, "reason": name }));
    run(stack, &format!("hold place {name} --reason {name}")).expect(0);
    run(stack, &format!("export {name} -o {name}.zip")).expect(0);
    let finding = &stack.get(&format!("/findings?device={}", device.id()))["findings"][0]["id"];
    let export = &stack.get("/exports")["exports"][0]["id"];
    (device, [finding.to_string(), declared["id"].to_string(), export.to_string()])
}

fn fill(pattern: &str, device: &str, [finding, declaration, export]: &[String; 3]) -> String {
    let path = pattern
        .replace("devices/{id}", &format!("devices/{device}"))
        .replace("exports/{id}", &format!("exports/{export}"))
        .replace("findings/{id}", &format!("findings/{finding}"));
    path.replace("{id}", declaration).replace("{index}", "2").replace("{order}", &"0".repeat(32))
}

#[test]
fn no_route_shows_or_changes_anything_of_another_customer() {
    let stack = Stack::start();
    let (ours, our_ids) = customer(&stack, "leeds-pump", "leeds");
    let (mut theirs, their_ids) = customer(&stack, "york-pump", "york");
    run(&stack, "export leeds-pump york-pump -o both.zip").expect(0);
    let admin = token(&stack, "admin", "leeds");
    let their_id = theirs.id().to_string();
    let before = stack.get(&format!("/devices/{their_id}"));
    let call = |method: &str, path: &str, body: &[u8]| {
        http::call(method, &format!("{}{path}", stack.env["SEALTRAIL_URL"]), Some(&admin), body)
    };

    let mut refused = Vec::new();
    for (pattern, item) in stack.get("/openapi.json")["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let of_theirs = call(&method, &fill(pattern, &their_id, &their_ids), b"{}");
            if of_theirs.status == 403 {
                refused.push(pattern.trim_start_matches("/api/v1/").to_owned());
            } else if pattern.contains("{id}") {
                of_theirs.expect_problem(404, "");
            }
            if method == "GET" {
                let body = call(&method, &fill(pattern, &ours.id().to_string(), &our_ids), b"").body;
                for secret in [their_id.as_bytes(), &theirs.id().0, b"york"] {
                    assert!(
                        memchr::memmem::find(&body, secret).is_none(),
                        "{pattern}: {}",
                        String::from_utf8_lossy(&body)
                    );
                }
            }
        }
    }
    refused.dedup();
    let of_the_fleet = "actions actions/check diagnosis ledger/expiries ledger/leaves ledger/stream storage storage/compaction tokens tokens/{id}";
    assert_eq!(refused.join(" "), of_the_fleet);

    let get = |path: &str| call("GET", &format!("/api/v1/{path}"), b"");
    for query in ["entries?device=", "findings?device=", "%64evices/"] {
        get(&format!("{query}{their_id}")).expect_problem(404, "not registered here");
    }
    for (query, list) in [
        ("devices?name=york-pump", "devices"),
        ("devices?labels=site=york", "devices"),
        (&format!("devices?id={their_id}"), "devices"),
        ("entries?text=york&sort=received", "entries"),
        ("entries?labels=site=york&verdict=tampered", "entries"),
    ] {
        assert_eq!(get(query).json()[list], json!([]), "{query}");
    }
    let case = json!({ "version": 2, "other_devices": [their_id] }).to_string();
    call("POST", &format!("/api/v1/devices/{}/exports", ours.id()), case.as_bytes())
        .expect_problem(404, "not registered");
    let seen = json!({ "id": their_ids[0].parse::<i64>().unwrap(), "first_index": 2, "last_index": 2, "revision": 0 });
    let triage = json!({ "action": "explain", "text": "ours", "findings": [seen] }).to_string();
    assert_eq!(
        call("POST", "/api/v1/triage", triage.as_bytes()).json()["skipped"][0]["why"],
        "There is no such finding."
    );
    get("events?with_actions=true").expect_problem(403, "no scope");
    let junk = altered(&theirs.sign(3, 0, b"junk"));
    assert_eq!(call("POST", "/api/v1/frames", &theirs.frames(&[junk])).json()["refused"][0]["cause"], "unknown_device");
    assert_eq!(stack.get(&format!("/devices/{their_id}")), before);

    let overview = get("overview").json();
    assert_eq!(
        json!([overview["devices"], overview["verdicts"]["verified"], overview["open_findings"], overview["hours"]]),
        json!([1, 4, { "tampered": 1 }, []])
    );
    let metrics = String::from_utf8(get("metrics").body).unwrap();
    assert!(
        metrics.contains("open_findings{kind=\"tampered\"} 1\n") && !metrics.contains("frames_total{"),
        "{metrics}"
    );
    let lengths = [get("holds").json(), get("compromises").json(), get("exports").json()["exports"].take()];
    assert_eq!(lengths.map(|list| list.as_array().unwrap().len()), [1, 1, 1]);
    assert_eq!(each(&get("events").json(), "type").iter().filter(|kind| **kind == "entry").count(), 5);
}

#[test]
fn a_sites_own_people_provision_upload_audit_and_export_and_no_more() {
    let stack = Stack::start();
    let york = at_site(&stack, "york-pump", "york").id();
    let with = |role, line: &str| run(&stack, &format!("{line} --token {}", token(&stack, role, "leeds")));
    with("provisioner", "provision pump --key-out pump.key").expect_error("site=leeds");
    with("provisioner", &format!("provision pump --key-out pump.key --replaces {york}")).expect_error("unknown device");
    with("provisioner", "provision pump --key-out pump.key --label site=leeds").expect(0);
    with("provisioner", "provision pump --key-out new.key --replaces pump").expect(0);
    with("provisioner", "provision spare --key-out spare.key --replaces pump --label owner=york")
        .expect_error("only an admin");
    let profile = Profile { name: "spare".into(), heartbeat_seconds: 0, replaces: Some(stack.id("pump")) };
    let spare = BASE64_STANDARD.encode(stack.enrol([profile], Parameters::default())[0].registration.encode());
    let body = json!({ "registration": spare, "labels": ["owner=york"] }).to_string();
    let url = format!("{}/api/v1/devices", stack.env["SEALTRAIL_URL"]);
    http::call("POST", &url, Some(&token(&stack, "provisioner", "leeds")), body.as_bytes())
        .expect_problem(400, "only an admin");
    with("provisioner", "cat pump").expect_error("role");
    let gateway = token(&stack, "ingest", "leeds");
    stack
        .pipe(&["send", "--token", &gateway], &[stack.sign("pump", "one\n"), stack.sign("new", "two\n")].concat())
        .expect(0);

    stack.keep_checkpoint("kept");
    let audit = Audit::of(&with("reader", "audit pump --wait --json --checkpoint kept"));
    assert_eq!((audit.status, &audit.json["completeness"]["basis"]), (0, &json!("witnessed")));
    assert_eq!(each(&json_of(with("reader", "audit --all --json"), 0)["devices"], "name"), ["pump", "pump"]);
    with("exporter", "export pump -o pump.zip").expect(0);
    run(&stack, "verify pump.zip").expect(0);
    with("admin", "label pump site=york").expect_error("site=leeds");
    with("admin", "label york-pump site=leeds").expect_error("unknown device");
    run(&stack, "token create w --role witness --scope site=leeds").expect_error("whole ledger");

    stack.sql("UPDATE tokens SET scope = '{}' WHERE role = 'ingest'");
    stack.pipe(&["send", "--token", &gateway], &stack.sign("new", "three\n")).expect_error("no valid seal");
}

#[test]
fn a_sink_with_a_scope_gets_only_its_devices_events() {
    let stack = Stack::start();
    at_site(&stack, "york-pump", "york");
    at_site(&stack, "leeds-pump", "leeds");
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    let sink = format!(
        "[[sinks]]\nname = 'leeds'\ntype = 'syslog'\nurl = 'tcp://{}'\nscope = ['site=leeds']",
        receiver.local_addr().unwrap()
    );
    std::fs::write(stack.path("sink.toml"), sink).unwrap();
    let _backend = stack.serve(&[("SEALTRAIL_CONFIG", stack.path("sink.toml").to_str().unwrap())]);

    let (mut stream, _) = receiver.accept().unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let mut text = String::new();
    while !text.contains("leeds-pump says 3") {
        let mut bytes = [0; 4096];
        let length = stream.read(&mut bytes).unwrap();
        assert!(length > 0, "{text}");
        text += &String::from_utf8_lossy(&bytes[..length]);
    }
    assert!(!text.contains("york"), "{text}");
}
