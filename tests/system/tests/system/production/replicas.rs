//! Replicas that were away, or that come back from an older copy.

use std::process::Command;

use sealtrail_stack::{Stack, wait_for};

use super::{await_fault, await_soundness, run};
use crate::{NONE, lines};

#[test]
fn a_replica_that_was_away_gets_its_parcels_and_then_answers_alone() {
    let stack = Stack::start();
    stack.kill_comcs(&["2b"]);
    std::fs::write(stack.path("run.csv"), "name\npump\nvalve\n").unwrap();
    let said = run(&stack, "provision --list run.csv --key-out .").expect(0).stderr;
    assert_eq!(said.matches("warning: ComC 2b").count(), 1, "{said}");
    assert_eq!(stack.sql("SELECT count(*) FROM parcels"), "2");

    // The database's owner cannot make one, and a spoilt one holds up no other.
    stack.sql("INSERT INTO parcels SELECT target, '\\x00', overlay(parcel PLACING 'x' FROM 200) FROM parcels LIMIT 1");
    let _back = stack.start_comc("2b");
    wait_for("the parcels", || (stack.sql("SELECT count(*) FROM parcels") == "0").then_some(()));
    await_soundness(&stack);
    stack.kill_comcs(&["2a"]);
    stack.send(&stack.sign("valve", lines(3)));
    assert_eq!(stack.audit("valve").counts(), [4, 0, 0]);
}

#[test]
fn replicas_from_an_older_copy_are_named_and_their_device_is_not_called_silent() {
    let stack = Stack::start();
    let shell = |script: &str| {
        sealtrail_stack::run(Command::new("sh").args(["-ec", script]).current_dir(stack.path("comc")), b"").expect(0)
    };
    shell("cp 1a/journal.sealed 1a.old; cp 1b/journal.sealed 1b.old");
    stack.provision("pump", &["--heartbeat", "1s"]);
    let restore = |name: &str, copy: &str| {
        stack.kill_comcs(&[name]);
        shell(&format!("cp {name}/journal.sealed {name}.whole; cp {copy} {name}/journal.sealed"));
        stack.start_comc(name)
    };

    let _first = restore("1a", "1a.old");
    await_fault(&stack, "replicas", "ComC 1a lacks at least 1 device");
    let _second = restore("1b", "1b.old");
    stack.send(&stack.sign("pump", lines(3)));
    await_fault(&stack, "replicas", "ComC 1b lacks");
    wait_for("a warning of each", || (stack.get("/comcs")["warnings"].as_array()?.len() == 2).then_some(()));
    assert_eq!(stack.audit_with("pump", &[]).status, 3);

    shell("cp 1b.whole 1b.later");
    let _whole = restore("1b", "1b.later");
    run(&stack, "comc order-handover order.json --source 1b --target 1a --key provisioner/provisioner.key --key comc/custodian-1.key").expect(0);
    run(&stack, "comc handover order.json").expect(0);
    await_soundness(&stack);
    assert_eq!(stack.audit("pump").counts(), [4, 0, 0]);
}

#[test]
fn a_device_whose_share_has_forgotten_it_waits_as_pending_while_a_quiet_one_falls_silent() {
    let stack = Stack::start();
    stack.provision("quiet", &["--heartbeat", "2s"]);
    let journals = ["1a", "1b"].map(|name| stack.path(&format!("comc/{name}/journal.sealed")));
    let old = journals.each_ref().map(|path| std::fs::read(path).unwrap());
    let profile =
        sealtrail_protocol::registration::Profile { name: "pump".into(), heartbeat_seconds: 2, replaces: None };
    let mut pump = stack.models([profile], crate::short_epochs()).remove(0);
    let log = pump.log(2);
    stack.send_in_turn([pump.frames(&log[..1])]);

    stack.kill_comcs(&["1a", "1b"]);
    stack.send(&pump.frames(&log[1..]));
    journals.iter().zip(old).for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    let _restored = ["1a", "1b"].map(|name| stack.start_comc(name));
    stack.send(&stack.sign("quiet", "last words\n"));
    wait_for("true silence", || (!stack.findings("quiet").is_empty()).then_some(()));
    assert_eq!(stack.findings("pump"), NONE);
}
