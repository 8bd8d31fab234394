//! The ledger, against an implementation that is not ours.

use std::process::Command;

use sealtrail_stack::{Ran, Stack, repository, run, wait_for};
use serde_json::{Value, json};

use crate::mocks::authority::{Authority, ELLIPTIC};

fn check_with_go(evidence: &Value) -> Ran {
    crate::make("target/tools/ledger-check");
    run(&mut Command::new(repository().join("target/tools/ledger-check")), evidence.to_string().as_bytes())
}

#[test]
fn go_accepts_our_checkpoints_and_proofs_and_refuses_altered_ones() {
    let stack = Stack::start();
    let mut device = stack.model("pump", Default::default());
    let mut notes = Vec::new();
    // Past 65,536 leaves, so that three stored heights of the tree take part.
    for indexes in [0..300, 300..66_000] {
        let log = device.run(indexes);
        stack.send(&device.frames(&log));
        assert_eq!(stack.audit("pump").status, 0);
        notes.push(stack.run(&["checkpoint"]).expect(0).text());
    }
    let inclusion = |number| {
        let leaf = &stack.get(&format!("/ledger/leaves?from={number}&limit=1"))["leaves"][0];
        json!({ "Number": number, "Leaf": leaf, "Proof": stack.get(&format!("/ledger/inclusion?leaf={number}&size=66001"))["hashes"] })
    };
    let evidence = json!({
        "Key": stack.trust().ledger_keys[0].key,
        "Earlier": notes[0],
        "Later": notes[1],
        "Consistency": stack.get("/ledger/consistency?from=301&to=66001")["hashes"],
        "Inclusions": Vec::from([0, 1, 255, 256, 301, 65_535, 65_536, 66_000].map(inclusion)),
    });
    assert_eq!(check_with_go(&evidence).expect(0).text(), "301 66001 8\n");

    let mut wrong_leaf = evidence.clone();
    let mut wrong_size = evidence;
    wrong_leaf["Inclusions"][2]["Number"] = json!(254);
    wrong_size["Earlier"] = json!(notes[0].replace("\n301\n", "\n302\n"));
    check_with_go(&wrong_leaf).expect(1);
    check_with_go(&wrong_size).expect(1);
}

#[test]
fn a_bundle_links_to_the_other_partys_checkpoint_across_a_rotation_of_the_ledger_key() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    stack.send(&stack.sign("pump", crate::lines(10)));
    stack.audit("pump");
    stack.run(&["watch", "--once", "--state", "theirs"]).expect(0);

    let old = stack.trust().ledger_keys.remove(0).key;
    let new =
        stack.run(&["keygen", "ledger", "-o", "new.key", "--origin", old.split('+').next().unwrap()]).expect(0).text();
    stack.run(&["trust", "add-key", "ledger", new.trim()]).expect(0);
    stack.run(&["trust", "retire-key", "ledger", &old]).expect(0);
    let (_rotated, url) = stack.serve(&[("SEALTRAIL_LEDGER_KEY", stack.path("new.key").to_str().unwrap())]);
    stack.pipe(&["send", "--url", &url], &stack.sign("pump", "later\n")).expect(0);
    assert_eq!(stack.audit_with("pump", &["--wait", "--checkpoint", "theirs", "--url", &url]).status, 0);
    stack.run(&["export", "pump", "-o", "pump.zip", "--checkpoint", "theirs", "--url", &url]).expect(0);
    assert!(
        stack
            .run(&["verify", "pump.zip", "--checkpoint", "theirs"])
            .expect(0)
            .text()
            .contains("extends your checkpoint")
    );
}

#[test]
fn the_backend_stamps_its_checkpoints_and_an_export_is_stamped_on_request() {
    let authority = Authority::start(ELLIPTIC);
    let stack =
        Stack::start_with(&[], &[("SEALTRAIL_TSA_URL", &authority.server.url), ("SEALTRAIL_TSA_INTERVAL", "200ms")]);
    std::fs::write(stack.path("root.pem"), &authority.root).unwrap();
    stack.run(&["trust", "add-timestamp-root", "root.pem"]).expect(0);
    stack.provision("pump", &[]);
    stack.send(&stack.sign("pump", crate::lines(3)));
    let latest = || stack.get("/checkpoints")["checkpoints"][0].clone();
    wait_for("a stamp", || {
        Some(latest()).filter(|latest| latest["size"] == 5 && latest["timestamp_token"].is_string())
    });

    stack.run(&["export", "pump", "-o", "pump.zip", "--tsa", &authority.server.url]).expect(0);
    let said = stack.run(&["verify", "pump.zip"]).expect(0).text();
    assert!(
        said.contains("the bundle existed by")
            && said.contains("a checkpoint existed by")
            && !said.contains("NOT TRUSTED"),
        "{said}"
    );
}
