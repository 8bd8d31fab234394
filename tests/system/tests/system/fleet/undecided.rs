//! Findings and their explanations while a share is away, and entries wait for their verdicts.

use sealtrail_stack::{Stack, wait_for};
use serde_json::json;

use super::explanations::{explained, forge};
use super::run;
use crate::storage::{SCRUBBED, await_scrub};
use crate::{altered, short_epochs};

#[test]
fn entries_that_wait_for_their_verdicts_close_no_finding() {
    let stack = Stack::start_with(&[], &[SCRUBBED]);
    let mut device = stack.model("pump", short_epochs());
    let log = device.log(60);
    let junk = [altered(&device.sign(5000, 0, b"junk"))];
    stack.send_in_turn([device.frames(&[&log[..10], &log[16..20], &log[33..], &junk].concat())]);
    let open = ["missing 10-15", "missing 20-32", "tampered 5000-5000"];
    assert_eq!(stack.findings("pump"), open);

    stack.kill_comcs(&["1a", "1b"]);
    // A whole gap, and an epoch's record, which might account for the gap before it.
    stack.sql("DELETE FROM commitments; DELETE FROM loose_verdicts");
    stack.send(&device.frames(&[&log[10..16], &[altered(&log[32])]].concat()));
    await_scrub(&stack);
    assert_eq!(stack.findings("pump"), open);
    assert_eq!(stack.get("/findings?state=resolved")["total"], 0);

    let _back = [stack.start_comc("1a"), stack.start_comc("1b")];
    let decided = ["missing 20-31", "tampered 32-32", "tampered 5000-5000"];
    wait_for("the verdicts", || (stack.findings("pump") == decided).then_some(()));
    wait_for("the audit to agree", || (stack.audit("pump").findings() == decided).then_some(()));
}

#[test]
fn an_explained_forgery_that_the_log_has_passed_waits_for_the_verdict_at_its_index() {
    let stack = Stack::start();
    let mut uploads = Vec::new();
    for (name, is_lost) in [("lossy", true), ("whole", false)] {
        let mut device = stack.model(name, short_epochs());
        let log = device.log(6);
        stack.send_in_turn([device.frames(&log[..4])]);
        forge(&stack, &mut device, 4, "ahead");
        // Those that showed the forgery would decide the next entry at its index too.
        stack.sql("DELETE FROM commitments WHERE first_index = 4");
        run(&stack, &format!("findings explain --device {name} --reason rig")).expect(0);
        run(&stack, &format!("prefetch {name} --from 5 --count 1")).expect(0);
        let at_4 = if is_lost { altered(&log[4]) } else { log[4].clone() };
        uploads.extend(device.frames(&[at_4, log[5].clone()]));
    }
    stack.kill_comcs(&["1a", "1b"]);
    stack.send(&uploads);
    wait_for("the prefetched entries", || (stack.get("/overview")["verdicts"]["verified"] == 10).then_some(()));
    assert_eq!(stack.get("/overview")["open_findings"], json!({}));

    let _back = [stack.start_comc("1a"), stack.start_comc("1b")];
    assert_eq!([stack.audit("lossy").status, stack.audit("whole").status], [1, 0]);
    assert_eq!(stack.get("/overview")["open_findings"], json!({ "tampered": 1 }));
}

#[test]
fn an_officer_signs_no_part_of_a_gap_while_the_rest_is_undecided() {
    let stack = Stack::start();
    let mut pump = stack.model("pump", short_epochs());
    let log = pump.log(40);
    stack.send_in_turn([pump.frames(&[&log[..5], &log[36..]].concat())]);
    run(&stack, "prefetch pump --from 0 --count 5").expect(0);
    run(&stack, "prefetch pump --from 36 --count 4").expect(0);
    stack.kill_comcs(&["1a", "1b"]);
    // An epoch's record, which might account for 17 to 31.
    stack.send(&pump.frames(&log[32..33]));
    run(&stack, "findings explain --all --reason radio").expect_error("still pending");

    let _back = [stack.start_comc("1a"), stack.start_comc("1b")];
    assert_eq!(stack.audit("pump").findings(), ["missing 5-31", "missing 33-35"]);
    run(&stack, "findings sign").expect(0);
    assert_eq!(explained(&stack.audit("pump")), ["missing 5-31 radio", "missing 33-35 radio"]);
}
