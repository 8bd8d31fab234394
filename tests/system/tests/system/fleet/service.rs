//! Devices in stock, in service, paused and retired.

use sealtrail_stack::{Stack, wait_for};
use serde_json::json;

use super::{json_of, run, run_without_key};
use crate::completeness::Proven;

fn state(stack: &Stack) -> String {
    let device = stack.get(&format!("/devices/{}", stack.id("pump")));
    format!("{} {}", device["state"], device["service"]["state"]).replace('"', "")
}

fn fallen_silent() -> Stack {
    let stack = Stack::start();
    stack.provision("pump", &["--heartbeat", "1s", "--label", "site=leeds"]);
    stack.send(&stack.sign("pump", "one\n"));
    wait_for("silence", || (state(&stack) == "silent in_service").then_some(()));
    stack
}

#[test]
fn a_device_that_is_put_in_service_must_be_heard_from() {
    let stack = Stack::start();
    stack.provision("pump", &["--label", "site=leeds"]);
    assert_eq!((state(&stack), stack.audit("pump").status), ("new in_stock".into(), 0));
    run(&stack, "service start --label site=leeds").expect(0);
    assert!(run(&stack, "audit pump").expect(1).text().contains("has never been heard from"));
    wait_for("the finding", || (state(&stack) == "silent in_service").then_some(()));
    run(&stack, "service start pump").expect(0);
    assert_eq!(stack.audit("pump").json["orders"].as_array().unwrap().len(), 1);

    stack.send_in_turn([stack.sign("pump", "one\n")]);
    assert_eq!((state(&stack), stack.audit("pump").status), ("ok in_service".into(), 0));
    run(&stack, "service heartbeat pump --every 1s").expect(0);
    wait_for("silence", || (stack.findings("pump") == ["silent 1-1"]).then_some(()));
    stack.send_in_turn([stack.sign("pump", "two\n")]);
    let resolved = json_of(run(&stack, "findings --state resolved --json"), 0);
    assert_eq!(super::each(&resolved, "why")[..2], ["The device was heard from."; 2]);
}

#[test]
fn no_state_quiets_an_audit_on_the_backends_word() {
    let stack = fallen_silent();
    for (line, shown) in [
        ("service pause pump --until 1h", "paused paused"),
        ("service stock pump", "in_stock in_stock"),
        ("retire pump", "retired retired"),
    ] {
        assert!(run_without_key(&stack, line).expect(0).stderr.contains("No officer has signed"));
        wait_for("the audit's own finding", || (stack.audit("pump").findings() == ["silent 1-1"]).then_some(()));
        assert_eq!((state(&stack), stack.audit("pump").caveats()), (shown.into(), vec!["unsigned_state"]), "{line}");
        run(&stack, line).expect(0);
        assert_eq!((state(&stack), stack.audit("pump").status), (shown.into(), 0), "{line}");
        run(&stack, "service start pump").expect(0);
    }
    run_without_key(&stack, "service heartbeat pump --every none").expect(0);
    wait_for("the audit's own finding", || (stack.audit("pump").caveats() == ["unsigned_state"]).then_some(()));
    run(&stack, "service heartbeat pump --every 1d").expect(0);
    assert_eq!((state(&stack), stack.audit("pump").status), ("ok in_service".into(), 0));
}

#[test]
fn a_pause_ends_by_itself_and_a_replaced_device_stays_retired() {
    let stack = fallen_silent();
    run(&stack, "service pause pump --until yesterday").expect_error("has passed");
    run(&stack, "service pause --label site=leeds --until 5s --reason repairs").expect(0);
    wait_for("silence again", || (state(&stack) == "silent in_service").then_some(()));
    assert_eq!(stack.audit("pump").findings(), ["silent 1-1"]);
    assert!(run(&stack, "actions repairs").expect(0).text().contains("paused until"));

    let old = stack.id("pump").to_string();
    run(&stack, "provision pump --replaces pump --key-out new.key").expect(0);
    assert_eq!(stack.audit(&old).status, 0);
    run(&stack, &format!("service start {old}")).expect_error("cannot come back");
    stack.sql("UPDATE devices SET duty = '{\"heartbeat\": {\"value\": 0, \"since\": 0, \"is_ordered\": true}}'");
    assert_eq!(stack.get(&format!("/devices/{old}"))["records_altered"], json!(true));
}
