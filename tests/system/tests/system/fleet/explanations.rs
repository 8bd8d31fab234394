//! Findings that have an innocent cause.

use sealtrail_protocol::Parameters;
use sealtrail_stack::{Audit, Stack, wait_for};
use sealtrail_testkit::Device;
use serde_json::{Value, json};

use super::{at_site, each, json_of, run, run_without_key};
use crate::completeness::{Proven, export_and_verify};
use crate::mocks::lying_about;
use crate::storage::UNSCRUBBED;
use crate::{NONE, altered, short_epochs};

/// A log of 12 entries that lacks those from 5 to 9, with the whole log.
fn with_a_gap(stack: &Stack, name: &str) -> (Device, Vec<Vec<u8>>) {
    let mut device = stack.model(name, short_epochs());
    let log = device.log(12);
    stack.send_in_turn([device.frames(&[&log[..5], &log[10..]].concat())]);
    (device, log)
}

pub fn forge(stack: &Stack, device: &mut Device, index: u32, text: &str) {
    let junk = altered(&device.sign(index, 0, text.as_bytes()));
    stack.send_in_turn([device.frames(&[junk])]);
}

pub fn explained(audit: &Audit) -> Vec<String> {
    let describe = |it: &Value| format!("{} {}-{} {}", it["kind"], it["first_index"], it["last_index"], it["reason"]);
    audit.json["explained"].as_array().unwrap().iter().map(|it| describe(it).replace('"', "")).collect()
}

fn alarms(stack: &Stack) -> Vec<String> {
    let events = stack.events().into_iter().filter(|event| event["type"] == "finding");
    events.map(|event| event["change"].as_str().unwrap().into()).collect()
}

#[test]
fn an_auditor_clears_the_backend_and_only_an_officer_clears_audit_and_verify() {
    let stack = Stack::start_with(&[], &[("SEALTRAIL_GRACE", "0s")]);
    let (pump, log) = with_a_gap(&stack, "pump");
    wait_for("the alarm", || (alarms(&stack) == ["opened"]).then_some(()));
    run_without_key(&stack, "findings explain --reason radio").expect_error("ids, a filter, or --all");
    run_without_key(&stack, "findings explain --kind missing --reason radio").expect(0);
    assert_eq!(alarms(&stack), ["opened", "resolved"]);
    let overview = stack.get("/overview");
    assert_eq!([&overview["open_findings"], &overview["device_states"]], [&json!({}), &json!({ "ok": 1 })]);
    assert_eq!(json_of(run(&stack, "findings --json"), 0), json!([]));
    for check in [stack.audit("pump"), export_and_verify(&stack, &["pump"], &[])] {
        assert_eq!(
            (check.status, check.findings(), check.caveats()),
            (1, vec!["missing 5-9".into()], vec!["unsigned_explanation"])
        );
    }
    run(&stack, "audit --all").expect(1);

    assert!(run(&stack, "findings sign").expect(0).stderr.contains("Signed 1 explanation"));
    for check in [stack.audit("pump"), export_and_verify(&stack, &["pump"], &[])] {
        assert_eq!((check.status, explained(&check)), (0, vec!["missing 5-9 radio".into()]));
    }
    let verdict = run(&stack, "verify case.zip --report page.html").expect(0).text();
    assert!(verdict.contains("1 finding that an officer has explained"), "{verdict}");
    assert!(stack.read("page.html").contains("<strong>No.</strong> Entries are missing"));
    for not_read in [0, 6] {
        let night = json_of(run(&stack, "audit --all --state kept --json"), 0)["devices"][0].take();
        assert_eq!(
            (&night["completeness"]["not_read"], each(&night["explained"], "reason")),
            (&json!(not_read), vec!["radio"])
        );
    }

    stack.send_in_turn([pump.frames(&log[7..8])]);
    assert_eq!(explained(&stack.audit("pump")), ["missing 5-6 radio", "missing 8-9 radio"]);
    for part in json_of(run(&stack, "findings --state explained --json"), 0).as_array().unwrap() {
        let history = stack.get(&format!("/findings/{}", part["id"]))["history"].take();
        assert!(each(&history, "text").contains(&"radio") && part["why"].as_str().unwrap().contains("arrived later"));
        assert_eq!(part["first_extent"], json!([5, 9]));
    }

    run_without_key(&stack, "findings reopen --device pump --reason wrong").expect_error("only an officer");
    run(&stack, "findings reopen --device pump --reason wrong").expect(0);
    assert_eq!(export_and_verify(&stack, &["pump"], &[]).findings(), ["missing 5-6", "missing 8-9"]);
    assert_eq!(alarms(&stack), ["opened", "resolved", "opened", "opened"]);
}

#[test]
fn a_new_forged_copy_is_covered_by_nothing_that_was_said_before_it() {
    let stack = Stack::start();
    let mut pump = at_site(&stack, "pump", "leeds");
    forge(&stack, &mut pump, 2, "one");
    std::fs::write(stack.path("seen"), run(&stack, "findings --json").expect(0).stdout).unwrap();
    forge(&stack, &mut pump, 2, "two");
    run(&stack, "findings explain --seen seen --reason drill").expect_error("grown since you saw it");

    let id = stack.get("/findings")["findings"][0]["id"].take();
    stack.post(&format!("/findings/{id}/notes"), &json!({ "acknowledge": true }));
    forge(&stack, &mut pump, 2, "three");
    assert_eq!(stack.get("/overview")["unhandled_findings"], 1);

    run(&stack, &format!("findings explain {id} --reason drill")).expect(0);
    run(&stack, "audit pump --state kept").expect(0);
    forge(&stack, &mut pump, 2, "four");
    run(&stack, "audit pump --state kept").expect(1);
    assert_eq!(export_and_verify(&stack, &["pump"], &[]).findings(), ["tampered 2-2"]);
    let liar = lying_about(&stack, "/findings?", |page| page["findings"] = json!([]));
    assert_eq!(stack.audit_with("pump", &["--url", &liar.url]).findings(), ["tampered 2-2"]);
}

#[test]
fn an_explained_gap_hides_no_entry_that_came_late_and_was_removed() {
    let stack = Stack::start_with(&[], &[UNSCRUBBED]);
    let (pump, log) = with_a_gap(&stack, "pump");
    run(&stack, "findings explain --all --reason radio").expect(0);
    stack.send_in_turn([pump.frames(&log[5..10])]);
    assert_eq!(explained(&stack.audit("pump")), NONE);
    stack.edit("DELETE FROM loose_entries WHERE idx = 7");
    let audit = stack.audit("pump");
    assert_eq!((audit.status, explained(&audit)), (1, vec![]), "{}", audit.json);
    assert!(audit.findings().contains(&"missing 7-7".into()));
}

#[test]
fn a_fork_can_be_explained_and_its_next_twin_is_not_and_a_revoked_officer_explains_nothing() {
    let stack = Stack::start();
    let mut pump = at_site(&stack, "pump", "leeds");
    let mut twin = |text: &str| {
        let twin = pump.sign(2, 0, text.as_bytes());
        stack.send_in_turn([pump.frames(&[twin])]);
    };
    twin("restored");
    run(&stack, "findings explain --label site=leeds --reason restored").expect(0);
    assert_eq!(explained(&export_and_verify(&stack, &["pump"], &[])), ["fork 2-2 restored"]);

    let mut trust = stack.trust();
    (trust.officers[0].retired, trust.officers[0].revoked) = (true, true);
    std::fs::write(stack.path("revoked.json"), trust.to_json()).unwrap();
    let audit = stack.audit_with("pump", &["--trust", "revoked.json"]);
    assert_eq!((audit.status, audit.caveats()), (1, vec!["ignored_order"]));

    twin("again");
    assert_eq!(export_and_verify(&stack, &["pump"], &[]).findings(), ["fork 2-2"]);
    assert_eq!(stack.get("/overview")["open_findings"], json!({ "fork": 1 }));
}

#[test]
fn an_expiry_keeps_what_was_explained_and_launders_no_later_copy() {
    let stack = Stack::start();
    let mut pump = stack.model("pump", Parameters::default());
    let log = pump.log(1030);
    stack.send_in_turn([pump.frames(&log)]);
    forge(&stack, &mut pump, 10, "one");
    forge(&stack, &mut pump, 20, "one");
    run(&stack, "findings explain --all --reason drill").expect(0);
    forge(&stack, &mut pump, 20, "two");
    run(&stack, "expire pump --below 1024 --reason old").expect(0);
    let bundle = export_and_verify(&stack, &["pump"], &[]);
    assert_eq!(
        (bundle.findings(), explained(&bundle)),
        (vec!["tampered 20-20".into()], vec!["tampered 10-10 drill".into()])
    );
    run(&stack, "findings explain --all --reason drill").expect(0);
    assert_eq!(export_and_verify(&stack, &["pump"], &[]).status, 0);
}

#[test]
fn an_explained_forgery_ahead_of_the_log_hides_no_later_loss() {
    let stack = Stack::start();
    for (name, is_lost) in [("lossy", true), ("whole", false)] {
        let mut device = stack.model(name, short_epochs());
        let log = device.log(12);
        stack.send_in_turn([device.frames(&log[..5])]);
        forge(&stack, &mut device, 8, "ahead");
        run(&stack, &format!("findings explain --device {name} --reason rig")).expect(0);
        assert_eq!(stack.audit(name).status, 0);
        stack.send_in_turn([device.frames(&[&log[5..8], &log[if is_lost { 9 } else { 8 }..]].concat())]);
        let statuses = [stack.audit(name).status, export_and_verify(&stack, &[name], &[]).status];
        assert_eq!(statuses, [i32::from(is_lost); 2], "{name}");
        assert_eq!(stack.get(&format!("/devices/{}", device.id()))["open_findings"], i32::from(is_lost), "{name}");
    }
    run(&stack, "findings explain --device lossy --reason radio").expect(0);
    assert_eq!(stack.audit("lossy").status, 0);
}

#[test]
fn an_explained_silence_ends_with_the_next_order_and_a_replacement_is_not_unwatched_unseen() {
    let stack = Stack::start();
    stack.model("pump", short_epochs());
    let explain_silence = |run: fn(&Stack, &str) -> sealtrail_stack::Ran| {
        wait_for("the silence", || (stack.get("/overview")["open_findings"]["silent"] == 1).then_some(()));
        run(&stack, "findings explain --kind silent --reason link").expect(0);
    };
    run(&stack, "service start pump").expect(0);
    explain_silence(run);
    assert_eq!(stack.audit("pump").status, 0);
    run(&stack, "service stock pump").expect(0);
    run(&stack, "service start pump").expect(0);
    explain_silence(run_without_key);
    assert_eq!(stack.audit("pump").findings(), ["silent 0-0"]);

    run(&stack, "provision pump --replaces pump --key-out new.key --label site=leeds").expect(0);
    assert!(run(&stack, "audit pump --wait").expect(0).text().contains("service start"));
    run(&stack, "audit --label site=leeds --wait --state night.json").expect(0);
    run(&stack, "audit --label site=leds --wait --state night.json").expect_error("site=leds");
}

#[test]
fn frozen_explanations_withdrawals_states_and_heartbeats_still_count() {
    let mut verify = std::process::Command::new(sealtrail_stack::binary());
    verify.current_dir(sealtrail_stack::repository().join("tests/fixtures/explained-v2"));
    verify.args(["verify", "explained.zip", "--trust", "trust.json", "--json"]);
    let report = Audit::of(&sealtrail_stack::run(&mut verify, b""));
    assert_eq!(report.status, 0);
    assert_eq!(explained(&report), ["missing 3-4 Radio link down", "missing 8-8 Radio link down"]);
    assert_eq!(each(&report.json["orders"], "kind"), ["explain", "withdraw", "explain", "heartbeat", "service"]);
}
