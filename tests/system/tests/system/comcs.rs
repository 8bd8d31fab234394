//! ComCs that are away, or really lie.

use sealtrail_stack::{Audit, Lie, Stack, wait_for};
use serde_json::json;

use crate::storage::UNSCRUBBED;
use crate::{NONE, altered, short_epochs};

#[test]
fn a_replica_stands_in_and_with_a_share_away_entries_wait_and_clear_by_themselves() {
    let stack = Stack::start();
    let mut device = stack.model("pump", short_epochs());
    let log = device.log(30);
    stack.kill_comcs(&["2a"]);
    stack.send(&device.frames(&log[..10]));
    assert_eq!(stack.audit("pump").counts(), [10, 0, 0]);
    let first_warning = || stack.get("/comcs")["warnings"][0].to_string();
    wait_for("the warning", || first_warning().contains("Share 2 is down to one replica").then_some(()));

    stack.kill_comcs(&["2b"]);
    stack.send(&device.frames(&[&log[10..29], &[altered(&log[29])]].concat()));
    let audit = stack.audit_with("pump", &["--wait", "--timeout", "1s"]);
    assert_eq!((audit.status, audit.counts(), audit.findings()), (3, [10, 20, 0], vec![]));
    assert_eq!(stack.run(&["cat", "pump"]).expect(3).text(), crate::lines(9));
    assert_eq!(stack.get("/entries?verdict=pending")["entries"].as_array().unwrap().len(), 20);

    let _back = stack.start_comc("2a");
    assert_eq!(stack.audit("pump").counts(), [29, 0, 1]);
    assert_eq!(stack.findings("pump"), ["tampered 29-29"]);
}

#[test]
fn each_lie_raises_a_false_commitment_against_the_right_comc_and_no_wrong_verdict() {
    let stack = Stack::start();
    let lies = [
        ("1a", Lie::BadCertificate, "bad_certificate"),
        ("2a", Lie::BadProof, "bad_proof"),
        ("3a", Lie::WrongPoints, "contradicted"),
    ];
    let mut kept_running = Vec::new();
    for (liar, lie, cause) in lies {
        let mut device = stack.model(cause, short_epochs());
        let rogue = stack.breach_comc(liar, lie, &[device.id()]);
        let log = device.log(20);
        stack.send(&device.frames(&log));
        let audit = stack.audit(cause);
        assert_eq!((audit.counts(), audit.findings()), ([20, 0, 0], vec!["false_commitment 0-19".into()]), "{cause}");
        assert_eq!(stack.findings(cause), audit.findings());
        let identity = stack.trust().comcs.into_iter().find(|comc| comc.name == liar).unwrap().identity;
        assert_eq!(
            (&audit.json["findings"][0]["cause"], &audit.json["findings"][0]["comc"]),
            (&json!(cause), &json!(identity))
        );

        stack.run(&["export", cause, "-o", &format!("{cause}.zip")]);
        assert_eq!(Audit::of(&stack.run(&["verify", &format!("{cause}.zip"), "--json"])).findings(), audit.findings());
        kept_running.push(rogue);
    }
    let blamed = stack.get("/comcs")["comcs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|comc| comc["false_commitments"].clone())
        .collect::<Vec<_>>();
    assert_eq!(blamed, [1, 0, 1, 0, 1, 0]);
}

#[test]
fn a_lying_second_replica_is_caught_by_the_sample_of_good_batches() {
    let stack = Stack::start();
    let mut device = stack.model("pump", Default::default());
    let _rogue = stack.breach_comc("1b", Lie::WrongPoints, &[]);
    for entry in device.log(17) {
        stack.send(&device.frames(&[entry]));
        wait_for("the verdict", || (stack.get("/overview")["verdicts"]["pending"] == 0).then_some(()));
    }
    let found = stack.get("/findings")["findings"][0]["detail"].clone();
    assert_eq!((&found["comc"], &found["singled_out"]), (&json!(stack.trust().comcs[1].identity), &json!(true)));
    assert_eq!(stack.audit("pump").counts(), [17, 0, 0]);
}

#[test]
fn a_verdict_on_one_liars_word_says_so_and_is_put_right_when_its_replica_returns() {
    let stack = Stack::start_with(&[], &[("SEALTRAIL_SCRUB_PAUSE", "200ms")]);
    let mut device = stack.model("pump", short_epochs());
    stack.kill_comcs(&["1b"]);
    let _rogue = stack.breach_comc("1a", Lie::WrongPoints, &[]);
    let log = device.log(3);
    stack.send(&device.frames(&log));
    let audit = stack.audit("pump");
    assert_eq!((audit.counts(), &audit.json["findings"][0]["cross_checked"]), ([0, 0, 3], &json!(false)));

    let _back = stack.start_comc("1b");
    wait_for("the cross-check", || (stack.findings("pump") == ["false_commitment 0-2"]).then_some(()));
    assert_eq!(stack.audit("pump").counts(), [3, 0, 0]);
    assert_eq!(
        stack.events().iter().filter(|event| event["type"] == "verdict_changed" && event["to"] == "verified").count(),
        3
    );
}

#[test]
fn commitments_fetched_ahead_decide_new_entries_with_every_comc_stopped() {
    let stack = Stack::start();
    let mut device = stack.model("pump", short_epochs());
    stack.run(&["prefetch", "pump", "--count", "200"]).expect(0);
    stack.kill_all_comcs();
    let mut log = device.log(200);
    log[150] = altered(&log[150]);
    stack.send(&device.frames(&log));
    let audit = stack.audit("pump");
    assert_eq!((audit.counts(), stack.findings("pump")), ([199, 0, 1], vec!["tampered 150-150".into()]));
    stack.run(&["prefetch", "pump", "--count", "1"]).expect_error("No ComC of share 1");
}

#[test]
fn closed_segments_have_their_receipts_and_export_with_every_comc_gone() {
    let stack = Stack::start_with(&[], &[UNSCRUBBED]);
    let mut ours = stack.model("ours", Default::default());
    let mut theirs = stack.model("theirs", Default::default());
    let our_log = ours.log(2500);
    let their_log = theirs.log(100);
    stack.send(&[ours.frames(&our_log), theirs.frames(&their_log)].concat());
    wait_for("the full segments", || (stack.sql("SELECT count(*) FROM blocks") == "16").then_some(()));
    stack.run(&["compact"]).expect(0);
    stack.kill_all_comcs();
    let audit = stack.audit("ours");
    assert_eq!((audit.status, audit.counts()), (0, [2500, 0, 0]));

    stack.run(&["export", "ours", "-o", "part.zip", "--from", "1000", "--to", "1099"]).expect(0);
    let verified = Audit::of(&stack.run(&["verify", "part.zip", "--json"]).expect(0));
    assert_eq!(verified.counts(), [100, 0, 0]);
    assert_eq!(stack.findings("ours"), NONE);
    assert_eq!(stack.get("/exports")["exports"][0]["actor"], "admin");
}
