//! `audit --all` and `--label`.

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::SigningKey;
use sealtrail_protocol::Registration;
use sealtrail_protocol::registration::Profile;
use sealtrail_stack::Stack;
use serde_json::{Value, json};

use super::{at_site, each, json_of, run, token};
use crate::altered;
use crate::mocks::lying_about;

/// Each device as `name status`.
fn results(summary: &Value) -> Vec<String> {
    let describe = |device: &Value| format!("{} {}", device["name"].as_str().unwrap(), device["status"]);
    summary["devices"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn one_run_gives_one_status_and_a_page_and_names_what_is_not_clean() {
    let stack = Stack::start();
    run(&stack, "audit --all").expect_error("nothing to call clean");
    at_site(&stack, "pump", "leeds");
    run(&stack, "provision pump --replaces pump --key-out new.key").expect(0);
    let mut valve = at_site(&stack, "<b>valve", "york");
    assert_eq!(results(&json_of(run(&stack, "audit --all --json"), 0)), ["<b>valve 0", "pump 0", "pump 0"]);

    let junk = altered(&valve.sign(2, 0, b"junk"));
    stack.send(&valve.frames(&[junk]));
    let text = run(&stack, "audit --all --wait --report page.html").expect(1).text();
    assert!(
        text.contains("tampered: ")
            && text.contains("2 clean, 1 of those with warnings, 1 with findings")
            && !text.contains("Device     pump"),
        "{text}"
    );
    let page = stack.read("page.html");
    assert!(page.contains("NOT CLEAN") && page.contains("&lt;b&gt;valve") && !page.contains("<b>"), "{page}");
    assert_eq!(each(&json_of(run(&stack, "findings --label site=york --json"), 0), "kind"), ["tampered"]);
    assert_eq!(run(&stack, "findings --device pump").expect(0).text().lines().count(), 1);

    run(&stack, "audit --label site=leeds").expect(0);
    run(&stack, "audit --label site=leds --report page.html").expect_error("no device is labelled");
    assert!(!stack.path("page.html").exists());
    run(&stack, "audit --all --report new.key").expect_error("no audit's page");
    run(&stack, "audit pump --all").expect_error("cannot be used with");
    run(&stack, &format!("trust pin pump {}", "0".repeat(32))).expect(0);
    assert_eq!(each(&json_of(run(&stack, "audit --label site=leeds --json"), 2)["failed"], "name"), ["pump", "pump"]);
}

#[test]
fn with_a_state_it_reads_what_is_new_and_misses_no_device_that_it_has_seen() {
    let stack = Stack::start();
    let mut pump = at_site(&stack, "pump", "leeds");
    at_site(&stack, "valve", "leeds");
    let nightly = |options: &str, status| {
        json_of(run(&stack, &format!("audit --label site=leeds --wait --state kept --json{options}")), status)
    };
    nightly("", 0);
    let later = pump.run(4..9);
    stack.send(&pump.frames(&later));
    run(&stack, "label valve site=york").expect(0);
    run(&stack, "provision valve --replaces valve --key-out new.key").expect(0);
    let second = nightly("", 0);
    assert_eq!(results(&second), ["pump 0", "valve 0", "valve 0"]);
    assert_eq!(second["from_state"], 2);
    assert_eq!(
        [&second["devices"][0]["verdicts"]["verified"], &second["devices"][0]["completeness"]["not_read"]],
        [6, 3]
    );

    let scoped = format!(" --token {}", token(&stack, "reader", "leeds"));
    let vanished = nightly(&scoped, 1)["vanished"].take();
    let forget =
        String::from_iter(vanished.as_array().unwrap().iter().map(|id| format!(" --forget {}", id.as_str().unwrap())));
    assert_eq!(forget.matches("--forget").count(), 2);
    assert_eq!(results(&nightly(&format!("{scoped}{forget}"), 0)), ["pump 0"]);

    stack.sql("DELETE FROM devices WHERE name = 'pump'");
    for _ in 0..2 {
        assert_eq!(nightly("", 1)["vanished"], json!([pump.id()]));
    }
}

#[test]
fn a_device_that_is_listed_as_its_own_successor_is_not_passed_over() {
    let stack = Stack::start();
    let pump = at_site(&stack, "pump", "leeds");
    at_site(&stack, "valve", "leeds");
    let profile = Profile { name: "pump".into(), heartbeat_seconds: 0, replaces: Some(pump.id()) };
    let forged = Registration::sign(pump.record().clone(), profile, &SigningKey::from_bytes(&[7; 32])).unwrap();
    let liar = lying_about(&stack, "/devices?limit", move |page| {
        for view in page["devices"].as_array_mut().unwrap().iter_mut().filter(|view| view["name"] == "pump") {
            view["registration"] = BASE64_STANDARD.encode(forged.encode()).into();
        }
    });
    run(&stack, &format!("audit --all --url {}", liar.url)).expect_error("in a circle");
}

#[test]
fn the_summary_counts_a_log_with_a_gap_as_not_complete() {
    let stack = Stack::start();
    let mut pump = stack.model("pump", crate::short_epochs());
    let mut log = pump.log(4);
    log.remove(2);
    stack.send_in_turn([pump.frames(&log)]);
    let text = run(&stack, "audit --all --wait").expect(1).text();
    assert!(text.contains("0 logs by the witnesses, 1 not, since") && !text.contains("notices"), "{text}");
}
