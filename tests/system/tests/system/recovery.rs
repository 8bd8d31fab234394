//! What goes wrong around a backend raises no false alarm and hides no true one: a lost seal key, an outage, a jump of
//! the clock, and a restore.

use std::fs;
use std::time::Duration;

use sealtrail_protocol::registration::Profile;
use sealtrail_stack::{Stack, signal, wait_for};
use serde_json::{Value, json};

use crate::{altered, http, short_epochs};

fn beating(name: &str, heartbeat_seconds: u32) -> Profile {
    Profile { name: name.into(), heartbeat_seconds, replaces: None }
}

#[test]
fn a_new_seal_key_changes_no_verdict_asks_no_comc_and_lists_the_tokens_that_it_admits() {
    let mut stack = Stack::start();
    let mut device = stack.model("pump", short_epochs());
    let log = device.log(300);
    // Verdicts lie in blocks, runs and loose rows.
    stack.send_in_turn([device.frames(&[&log[..200], &[altered(&log[7])]].concat())]);
    stack.run(&["compact"]).expect(0);
    stack.send(&device.frames(&log[200..]));
    stack.post(&format!("/devices/{}/compromises", device.id()), &json!({ "from_index": 290 }));
    let audit = stack.audit("pump").json["verdicts"].clone();
    stack.post("/tokens", &json!({ "name": "collector", "role": "reader" }));
    let not_checkpoints = |events: Vec<Value>| Vec::from_iter(events.into_iter().filter(|e| e["type"] != "checkpoint"));
    let before = not_checkpoints(stack.events());

    stack.kill_all_comcs();
    // `up` would start the backend again, and that one would admit the tokens.
    signal(stack.up_pid(), "SIGSTOP");
    signal(stack.pid("backend.pid"), "SIGTERM");
    let connections = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'sealtrail_backend'";
    wait_for("the old backend to go", || (stack.sql(connections) == "0").then_some(()));
    stack.run(&["keygen", "seal", "-o", "new.key"]).expect(0);
    fs::rename(stack.path("new.key"), stack.path("backend/seal.key")).unwrap();
    stack.sql("UPDATE head SET seal_check = NULL");
    let (mut backend, url) = stack.serve(&[]);
    let verified = format!("{url}/api/v1/entries?verdict=verified&limit=1000");
    let page = http::call("GET", &verified, Some(&stack.env["SEALTRAIL_TOKEN"]), b"").json();
    assert_eq!(page["entries"].as_array().unwrap().len(), 290);
    assert!(stack.read("serve.log").contains("admitted collector"));
    backend.stop();

    stack.restart();
    assert_eq!(not_checkpoints(stack.events()), before);
    assert_eq!((&stack.audit("pump").json["verdicts"], stack.findings("pump")), (&audit, vec!["tampered 7-7".into()]));
    assert_eq!(stack.get("/actions?text=collector")["actions"][0]["detail"], "collector (token 3, reader)");
}

#[test]
fn a_heartbeat_that_fell_into_the_backends_outage_makes_no_device_silent() {
    let stack = Stack::start();
    let mut device = stack.models([beating("meter", 4)], short_epochs()).remove(0);
    let log = device.log(2);
    stack.send(&device.frames(&log[..1]));
    stack.audit("meter");
    signal(stack.pid("backend.pid"), "SIGSTOP");
    std::thread::sleep(Duration::from_secs(9));
    signal(stack.pid("backend.pid"), "SIGCONT");
    // Time for the job that looks for silence to run.
    std::thread::sleep(Duration::from_secs(3));
    assert_eq!((stack.audit("meter").status, stack.sql("SELECT count(*) FROM findings")), (3, "0".into()));

    stack.send(&device.frames(&log[1..]));
    wait_for("true silence", || (stack.findings("meter") == ["silent 1-1"]).then_some(()));
}

#[test]
fn a_clock_that_ran_a_year_ahead_holds_no_alarm_back() {
    let clock = tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644)).tempfile();
    let clock = clock.unwrap();
    fs::write(&clock, "+0").unwrap();
    let settings = [
        ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"),
        ("FAKETIME_TIMESTAMP_FILE", clock.path().to_str().unwrap()),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ("NO_FAKE_STAT", "1"),
        ("SEALTRAIL_GRACE", "3s"),
    ];
    let stack = Stack::start_with(&[], &settings);
    let mut device = stack.models([beating("meter", 3)], short_epochs()).remove(0);
    let log = device.log(5);
    fs::write(&clock, "+1y").unwrap();
    stack.send(&device.frames(&[&log[..2], &log[3..]].concat()));
    let opened = wait_for("the gap", || stack.get("/findings?kind=missing")["findings"][0]["opened"].as_i64());
    fs::write(&clock, "+0").unwrap();
    assert!(opened - stack.get("/overview")["now"].as_i64().unwrap() > 300 * 86_400_000, "the clock did not jump");

    for kind in ["missing", "silent"] {
        wait_for(kind, || stack.events().into_iter().find(|event| event["type"] == "finding" && event["kind"] == kind));
    }
}

#[test]
fn after_a_restore_a_collectors_link_leads_to_every_new_event_and_a_bare_position_is_refused() {
    let mut stack = Stack::start();
    let mut device = stack.model("pump", short_epochs());
    let log = device.log(90);
    stack.send(&device.frames(&log[..10]));
    stack.audit("pump");
    let old = stack.dump();
    stack.send(&device.frames(&log[10..50]));
    stack.audit("pump");
    let page = http::admin(&stack, "GET", "/api/v1/events", b"");
    let link = page.header("link").trim_start_matches("<../..").split('>').next().unwrap().to_owned();
    let seen = page.json().as_array().unwrap().clone();

    stack.restore(&old);
    let bare = format!("/api/v1/events?cursor={}", seen.len());
    http::admin(&stack, "GET", &bare, b"").expect_problem(409, "restored");
    stack.send(&device.frames(&[altered(&log[10])]));
    for more in [&log[..0], &log[10..]] {
        stack.send(&device.frames(more));
        stack.audit("pump");
        let mut new = stack.events();
        new.retain(|event| !seen.contains(event));
        assert!(new.iter().any(|event| event["kind"] == "tampered"));
        let followed = http::admin(&stack, "GET", &link, b"").json();
        assert_eq!(followed.as_array().unwrap()[..new.len()], new);
    }
}
