//! A restore that loses leaves: how it shows, and the way forward.

use sealtrail_protocol::Parameters;
use sealtrail_stack::Stack;
use serde_json::json;

use super::{Proven, export_and_verify};

#[test]
fn an_old_dump_is_caught_by_somebody_who_kept_nothing_and_an_officers_record_leaves_only_true_losses_standing() {
    let mut stack = Stack::start();
    let [mut pump, mut valve, mut fan] = ["pump", "valve", "fan"].map(|name| stack.model(name, Parameters::default()));
    let mut lift = stack.model("lift", Parameters::default());
    let lift_log = lift.run(0..12);
    stack.send(&lift.frames(&[&lift_log[..2], &lift_log[5..9]].concat()));
    let logs = [pump.run(0..12), valve.run(0..8), fan.run(0..3)];
    stack.send_in_turn([pump.frames(&logs[0][..10]), valve.frames(&logs[1][..5]), fan.frames(&logs[2])]);
    let yesterday = stack.dump();
    stack.provision("meter", &[]);
    stack.run(&["audit", "meter", "--state", "kept"]).expect(0);
    stack.send_in_turn([pump.frames(&logs[0][10..]), lift.frames(&lift_log[9..])]);
    stack.post(&format!("/devices/{}/compromises", fan.id()), &json!({ "from_index": 1, "reason": "stolen" }));
    stack.audit("pump");

    stack.restore(&yesterday);
    let restored = sealtrail_bundle::text::time(stack.get("/devices")["now"].as_u64().unwrap());
    let cut = ["ledger_mismatch 10-10", "missing 10-11"];
    assert_eq!(export_and_verify(&stack, &["pump"], &[]).findings(), cut);
    assert_eq!(stack.audit("valve").findings(), ["ledger_mismatch 5-5"]);

    let record = ["record-restore", "-o", "record", "--person", "the officer", "--reason", "a disk failed"];
    stack.run(&record).expect_error("new --origin");
    let old = stack.trust().ledger_keys.remove(0).key;
    let new =
        stack.run(&["keygen", "ledger", "-o", "backend/ledger.key", "--origin", "second.example"]).expect(0).text();
    stack.run(&["trust", "add-key", "ledger", new.trim()]).expect(0);
    stack.run(&["trust", "retire-key", "ledger", &old]).expect(0);
    stack.restart();
    stack.run(&["keygen", "officer", "-o", "other.key"]).expect(0);
    stack.run(&[&record[..], &["--officer-key", "other.key"]].concat()).expect_error("does not list this officer");
    stack.run(&record).expect(0);
    stack.run(&["witness", "--dir", "witness-1", "--accept-restore", "trust.json"]).expect_error("is not what");
    for (witness, status) in [("witness-1", 3), ("witness-2", 0)] {
        stack.run(&["witness", "--dir", witness, "--accept-restore", "record"]).expect(0);
        assert_eq!(stack.audit("valve").status, status);
    }

    stack.send(&valve.frames(&logs[1][5..]));
    let whole = stack.audit_with("valve", &["--wait", "--strict"]);
    assert_eq!((whole.basis(), whole.caveats(), whole.counts()), ((0, "witnessed"), vec!["restored"], [8, 0, 0]));
    assert_eq!(stack.audit("pump").findings(), ["missing 10-11"]);
    assert_eq!(export_and_verify(&stack, &["pump"], &[]).findings(), ["missing 10-11"]);
    assert_eq!(stack.audit("fan").findings(), ["ledger_mismatch 3-3"]);
    let part = |range: &[&str]| export_and_verify(&stack, &[&["pump"], range].concat(), &[]);
    let short = part(&["--to", "10"]);
    assert_eq!((short.status, short.caveats()), (3, vec!["part_meets_loss", "restored"]));

    // Three frames that were delayed do not stand in for the three that were lost.
    stack.send_in_turn([lift.frames(&lift_log[2..5])]);
    for range in [["--from", "6", "--to", "10"], ["--from", "9", "--to", "10"]] {
        let padded = export_and_verify(&stack, &[&["lift"], &range[..]].concat(), &[]);
        assert_eq!((padded.status, padded.caveats()), (3, vec!["part_meets_loss", "restored"]), "{range:?}");
    }

    // The device's newer entries get their leaves before those that are sent again.
    stack.send_in_turn([pump.run(12..20), logs[0][10..].to_vec()].map(|entries| pump.frames(&entries)));
    assert_eq!(stack.audit("pump").basis(), (0, "witnessed"));
    assert_eq!([part(&["--to", "3"]).status, part(&["--from", "1"]).status], [0, 0]);
    assert_eq!(export_and_verify(&stack, &["pump"], &["--strict"]).basis(), (1, "witnessed"));
    let window = |until: &str| export_and_verify(&stack, &["pump", "--until", until], &[]).status;
    assert_eq!([window("2001-01-01"), window(&restored), window("2200-01-01")], [0, 3, 0]);

    stack.distrust_witnesses();
    stack.model("meter", Parameters::default());
    let unwitnessed = stack.audit_with("fan", &["--strict"]);
    assert_eq!((unwitnessed.status, unwitnessed.caveats()), (1, vec!["earlier_ledger"]));
    assert_eq!(export_and_verify(&stack, &["fan"], &[]).caveats(), ["earlier_ledger"]);
    assert_eq!(stack.audit_with("meter", &["--state", "kept"]).findings(), ["ledger_mismatch 0-0"]);
}
