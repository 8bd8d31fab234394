//! `sealtrail rotate`, and following the trust file's updates.

use std::fs;

use sealtrail_stack::{Audit, Stack};

use super::{await_soundness, run};
use crate::lines;

#[test]
fn a_rotation_needs_no_restart_and_an_outsider_follows_it_only_on_the_word_of_others_than_the_operator() {
    let stack = Stack::start();
    let mut trust = stack.trust();
    fs::write(stack.path("of-up.json"), trust.to_json()).unwrap();
    run(&stack, "rotate --prepare -o of-up-update.json").expect(0);
    run(&stack, "rotate --prepare -o again.json").expect_error("prepared already");
    let keys = ["provisioner/provisioner.key", "witness-1/witness.key", "witness-2/witness.key"];
    for key in keys {
        run(&stack, &format!("trust --trust of-up.json sign of-up-update.json --key {key}")).expect(0);
    }
    run(&stack, "trust --trust of-up.json follow of-up-update.json").expect_error("operator's word alone");

    trust = stack.trust();
    trust.witnesses[0].operators_own = false;
    for file in ["trust.json", "outsider.json"] {
        fs::write(stack.path("draft"), trust.to_json()).unwrap();
        fs::rename(stack.path("draft"), stack.path(file)).unwrap();
    }
    let outsider = |line: &str| run(&stack, &format!("{line} --trust outsider.json"));
    stack.provision("pump", &[]);
    outsider(&format!("trust pin pump {}", stack.id("pump"))).expect(0);
    stack.send(&stack.sign("pump", lines(3)));
    outsider("audit pump --wait --state kept").expect(0);
    run(&stack, "export pump -o before.zip").expect(0);

    let backend = stack.pid("backend.pid");
    run(&stack, "rotate -o update.json --trust of-up.json").expect_error("another trust file");
    run(&stack, "rotate -o update.json").expect(0);
    assert_eq!(stack.trust().ledger_keys.len(), 2, "it took the keys that were prepared");
    stack.send(&stack.sign("pump", lines(3)));
    assert_eq!(stack.audit("pump").status, 0);
    run(&stack, "export pump -o after.zip").expect(0);
    assert_eq!(stack.pid("backend.pid"), backend);
    await_soundness(&stack);

    for (key, lack) in keys.into_iter().zip(["no provisioner", "signatures of 0", "signatures of 1"]) {
        outsider("trust follow update.json").expect_error(lack);
        assert!(
            outsider(&format!("trust sign update.json --key {key}"))
                .expect(0)
                .text()
                .contains("+ ledger_keys 1 retired_after")
        );
    }
    outsider("trust sign update.json --key officer.key").expect_error("provisioner's key or a witness's");
    let forged = stack.read("update.json").replace("\"witness_quorum\": 2", "\"witness_quorum\": 1");
    fs::write(stack.path("forged.json"), forged).unwrap();
    outsider("trust follow forged.json").expect_error("no provisioner");
    run(&stack, "trust --trust of-up.json follow update.json").expect_error("another trust file");

    for _ in 0..2 {
        outsider("trust follow update.json").expect(0);
    }
    assert!(stack.read("outsider.json").contains(&stack.id("pump").to_string()), "its own pin stays");
    outsider("audit pump --strict --state kept").expect(0);
    outsider("verify after.zip --strict").expect(0);
    assert_eq!(Audit::of(&outsider("verify before.zip --json")).status, 0);
}
