//! `--state`, and `--checkpoint` beside witnesses.

use std::fs;

use sealtrail_protocol::Parameters;
use sealtrail_stack::{Audit, Stack};
use serde_json::json;

use super::{Proven, export_and_verify};
use crate::storage::UNSCRUBBED;

#[test]
fn an_audit_reads_only_what_is_new_unless_something_bears_on_the_rest() {
    let stack = Stack::start();
    let mut device = stack.model("pump", Parameters::default());
    let audit = |options: &[&str]| stack.audit_with("pump", &[&["--wait", "--state", "heads.json"], options].concat());
    let read =
        |audit: Audit| (audit.status, audit.counts()[0], audit.json["completeness"]["not_read"].as_u64().unwrap());
    let entries =
        [device.run(0..1100), vec![device.sign(1100, 3, &7u32.to_le_bytes())], device.run(1101..1110)].concat();
    stack.send(&device.frames(&entries[..1105]));
    assert_eq!(read(audit(&[])), (0, 1105, 0));
    stack.send(&device.frames(&entries[1105..]));
    assert_eq!(read(audit(&[])), (0, 6, 1104));
    let strict = audit(&["--strict"]);
    assert_eq!((&strict.json["dropped"].clone(), read(strict)), (&json!(7), (1, 1, 1109)));
    assert!(stack.run(&["audit", "pump", "--state", "heads.json"]).text().contains("Not read   1,109 entries"));
    assert_eq!(read(audit(&["--full"])), (0, 1110, 0));
    assert_eq!(stack.run(&["cat", "pump", "--state", "heads.json"]).expect(0).text().lines().count(), 1104);

    let twin = device.sign(5, 0, b"a late twin");
    stack.send(&device.frames(&[twin]));
    for _ in 0..2 {
        assert_eq!(audit(&[]).findings(), ["fork 5-5"]);
    }
    fs::write(stack.path("heads.json"), "{}").unwrap();
    stack.run(&["audit", "pump", "--state", "heads.json"]).expect_error("not a file of kept heads");
}

#[test]
fn a_kept_head_or_a_witnessed_checkpoint_catches_a_rollback_that_nothing_else_would() {
    let mut stack = Stack::start_with(&[], &[UNSCRUBBED]);
    let mut device = stack.model("pump", Parameters::default());
    let entries = device.run(0..12);
    stack.send_in_turn([device.frames(&entries[..10])]);
    let yesterday = stack.dump();
    stack.send_in_turn([device.frames(&entries[10..])]);
    stack.keep_checkpoint("kept");
    let mut alone = stack.trust();
    (alone.witnesses, alone.witness_quorum) = (Vec::new(), None);
    fs::write(stack.path("alone.json"), alone.to_json()).unwrap();
    let own = ["--trust", "alone.json", "--state", "heads.json"];
    assert_eq!(stack.audit_with("pump", &own).basis(), (0, "operator"));
    assert_eq!(stack.audit_with("pump", &own).basis(), (0, "kept"));
    assert_eq!(
        export_and_verify(&stack, &["pump", "--from", "11", "--state", "heads.json"], &own).basis(),
        (0, "kept")
    );

    // Without this table no leaf can be read from the database, and no proof of the device's own needs it.
    stack.audit("pump");
    stack.sql("DELETE FROM batches");
    let witnessed = stack.audit_with("pump", &["--checkpoint", "kept"]);
    assert_eq!((witnessed.basis(), &witnessed.json["under_checkpoint"]), ((0, "witnessed"), &json!(12)));
    assert_eq!(stack.audit_with("pump", &["--checkpoint", "kept", "--full"]).status, 1);

    stack.restore(&yesterday);
    assert_eq!(stack.audit_with("pump", &own[..2]).status, 0);
    let cut = ["ledger_mismatch 10-10", "missing 10-11"];
    for _ in 0..2 {
        assert_eq!(stack.audit_with("pump", &own).findings(), cut);
    }
    stack.run(&[&["cat", "pump"], &own[..]].concat()).expect(1);
    assert_eq!(export_and_verify(&stack, &["pump"], &own).findings(), cut);
    assert_eq!(stack.audit_with("pump", &["--checkpoint", "kept"]).findings(), cut);
}
