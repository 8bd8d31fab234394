//! The backend's own findings, which it keeps up to date piece by piece, against an audit of the whole log.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sealtrail_protocol::registration::Profile;
use sealtrail_protocol::{Parameters, Scheme};
use sealtrail_stack::{Stack, wait_for};
use sealtrail_testkit::Device;
use serde_json::json;

use crate::storage::UNSCRUBBED;
use crate::{altered, short_epochs};

/// Without the scrub, which would put a wrong finding right.
fn unscrubbed() -> Stack {
    Stack::start_with(&[], &[UNSCRUBBED])
}

#[test]
fn altered_moved_and_deleted_entries_are_located_exactly() {
    let stack = Stack::start();
    let mut device = stack.model("pump", short_epochs());
    let mut log = device.log(100);
    log[10] = altered(&log[10]);
    log[21][2] = 120;
    log.drain(50..70);
    stack.send(&device.frames(&log));
    let audit = stack.audit("pump");
    assert_eq!(audit.findings(), ["tampered 10-10", "missing 21-21", "missing 50-69", "tampered 120-120"]);
    assert_eq!((audit.status, audit.counts(), stack.findings("pump")), (1, [78, 0, 2], audit.findings()));
    let printed = stack.run(&["cat", "pump"]).expect(1);
    assert!(printed.text().contains("line 9\nline 11\n") && printed.stderr.contains("tampered"));
}

#[test]
fn late_frames_close_a_gap_and_leave_its_history() {
    let stack = unscrubbed();
    let mut device = stack.model("pump", short_epochs());
    let log = device.log(60);
    stack.send(&device.frames(&[&log[..10], &log[30..]].concat()));
    assert_eq!(stack.audit("pump").findings(), ["missing 10-29"]);
    stack.send(&device.frames(&log[10..15]));
    stack.audit("pump");
    assert_eq!(stack.findings("pump"), ["missing 15-29"]);
    stack.send(&device.frames(&log));
    assert_eq!((stack.audit("pump").status, stack.findings("pump")), (0, vec![]));

    let resolved = stack.get("/findings?state=resolved")["findings"].clone();
    let history = stack.get(&format!("/findings/{}", resolved[0]["id"]))["history"].clone();
    assert_eq!(
        history.as_array().unwrap().iter().map(|item| &item["action"]).collect::<Vec<_>>(),
        ["opened", "changed", "resolved"]
    );
}

/// A log with restarts of every kind, and seeded forks, junk, deletions and repeats, in a seeded order.
fn unruly_log(device: &mut Device, rng: &mut StdRng) -> Vec<Vec<u8>> {
    let mut log = device.log(1);
    let mut last = 0;
    for epoch in 0..8 {
        if epoch > 0 {
            let (cause, claimed) =
                [(2, Some(last)), (3, Some(last + 1)), (2, None), (2, Some(last - 1)), (1, Some(last))]
                    [rng.random_range(0..5)];
            log.push(device.epoch_record(epoch * 16, cause, claimed));
        }
        last = epoch * 16 + rng.random_range(2..15);
        log.extend(device.run(epoch * 16 + 1..last + 1));
    }
    for _ in 0..10 {
        let at = rng.random_range(0..log.len());
        let index = rng.random_range(0..140);
        match rng.random_range(0..5) {
            0 => _ = log.drain(at..(at + 4).min(log.len())),
            1 => log.push(log[at].clone()),
            2 => log.push(device.sign(index, if index % 9 == 0 { 4 } else { 0 }, b"clone")),
            3 => log.extend((index..index + 3).map(|index| altered(&device.sign(index, 0, b"junk")))),
            _ => log[at] = altered(&log[at]),
        }
    }
    log.shuffle(rng);
    log
}

#[test]
fn in_whatever_order_frames_come_the_backend_and_an_audit_agree() {
    let stack = unscrubbed();
    let names: Vec<_> = (0..24).map(|seed| format!("seed-{seed}")).collect();
    let mut devices =
        stack.models(names.iter().map(|name| Profile { name: name.clone(), ..Profile::default() }), short_epochs());
    let logs: Vec<_> = devices
        .iter_mut()
        .zip(0..)
        .map(|(device, seed)| unruly_log(device, &mut StdRng::seed_from_u64(seed)))
        .collect();
    for round in 0..12 {
        let part = |(device, log): (&Device, &Vec<Vec<u8>>)| {
            device.frames(&log[log.len() * round / 12..log.len() * (round + 1) / 12])
        };
        stack.send(&devices.iter().zip(&logs).flat_map(part).collect::<Vec<_>>());
        wait_for("the round's verdicts", || (stack.get("/overview")["verdicts"]["pending"] == 0).then_some(()));
    }
    let mut kinds = std::collections::BTreeSet::new();
    for name in &names {
        let audit = stack.audit(name);
        assert_eq!(stack.findings(name), audit.findings(), "{name}");
        assert_eq!(stack.get(&format!("/devices/{}", stack.id(name)))["verdicts"], audit.json["verdicts"], "{name}");
        kinds.extend(audit.findings().iter().map(|finding| finding.split(' ').next().unwrap().to_owned()));
    }
    assert_eq!(Vec::from_iter(kinds), ["false_restart", "fork", "missing", "possibly_lost", "tampered"]);
}

#[test]
fn a_bad_entry_that_comes_first_does_not_keep_the_genuine_one_out() {
    let stack = unscrubbed();
    let mut device = stack.model("pump", short_epochs());
    let log = device.log(6);
    stack.send(&device.frames(&[altered(&log[3])]));
    stack.audit("pump");
    stack.send(&device.frames(&log));
    let audit = stack.audit("pump");
    assert_eq!((audit.counts(), &audit.json["findings"][0]["genuine_present"]), ([6, 0, 1], &json!(true)));
    assert_eq!(stack.run(&["cat", "pump"]).text(), crate::lines(5));
    let evidence = stack.get(&format!("/devices/{}/entries/3", device.id()))["copies"].clone();
    assert_eq!(
        (&evidence[0]["entry"]["verdict"], &evidence[1]["entry"]["verdict"]),
        (&json!("verified"), &json!("tampered"))
    );
    assert_eq!(
        (&evidence[0]["inclusion"]["holds"], evidence[1]["certificates"].as_array().unwrap().len()),
        (&json!(true), 6)
    );
}

#[test]
fn possibly_lost_fails_an_audit_only_when_it_is_strict() {
    let stack = Stack::start();
    let mut device = stack.model("pump", short_epochs());
    let log = [device.log(5), vec![device.epoch_record(16, 3, Some(5))]].concat();
    stack.send(&device.frames(&log));
    let audit = stack.audit("pump");
    assert_eq!((audit.status, audit.findings()), (0, vec!["possibly_lost 5-5".into()]));
    assert_eq!(stack.audit_with("pump", &["--strict"]).status, 1);
    let summary = stack.run(&["audit", "--all"]).expect(0).text();
    assert!(summary.contains("1 open, 1 of those notices, which fail only --strict"), "{summary}");
}

#[test]
fn silence_opens_when_the_heartbeat_is_overdue_and_only_a_verified_entry_or_retirement_ends_it() {
    let stack = Stack::start();
    let mut device = stack
        .models([Profile { name: "meter".into(), heartbeat_seconds: 1, replaces: None }], short_epochs())
        .remove(0);
    let log = device.log(4);
    stack.send(&device.frames(&log[..3]));
    wait_for("silence", || stack.findings("meter").pop());
    stack.send(&device.frames(&[altered(&log[3])]));
    assert_eq!(stack.audit("meter").findings(), ["silent 2-2", "tampered 3-3"]);
    stack.send(&device.frames(&log[3..]));
    wait_for("a second silence", || (stack.findings("meter") == ["silent 3-3", "tampered 3-3"]).then_some(()));
    stack.run(&["retire", "meter"]).expect(0);
    assert_eq!(
        (stack.findings("meter"), stack.audit("meter").findings()),
        (vec!["tampered 3-3".into()], vec!["tampered 3-3".into()])
    );
}

#[test]
fn a_declared_compromise_taints_entries_until_it_is_withdrawn_and_holds_from_the_trust_file() {
    let stack = unscrubbed();
    let mut device = stack.model("pump", short_epochs());
    let log = [device.log(6), vec![device.epoch_record(16, 2, Some(5))], device.run(17..20)].concat();
    stack.send(&device.frames(&log));
    assert_eq!(stack.audit("pump").status, 0);
    let path = format!("/devices/{}/compromises", device.id());
    assert_eq!(stack.post(&path, &json!({ "from_index": 5, "preview": true }))["affected"]["entries"], 5);
    assert_eq!(stack.audit("pump").status, 0);

    let id = stack.post(&path, &json!({ "from_index": 5, "reason": "stolen" }))["id"].clone();
    let audit = stack.audit("pump");
    assert_eq!(
        (&audit.json["verdicts"]["after_compromise"], audit.findings()),
        (&json!(5), vec!["missing 6-15".into()])
    );
    assert_eq!((stack.findings("pump"), stack.run(&["cat", "pump"]).text()), (audit.findings(), crate::lines(4)));
    let declared = stack.run(&["declarations"]).expect(0).stdout;

    stack.client.delete(&format!("/compromises/{id}")).unwrap();
    assert_eq!((stack.audit("pump").status, stack.findings("pump")), (0, vec![]));
    let changes: Vec<_> = stack.events().into_iter().filter(|event| event["type"] == "verdict_changed").collect();
    let changes: Vec<_> = changes
        .iter()
        .map(|event| format!("{} {}-{}", event["to"], event["first_index"], event["last_index"]))
        .collect();
    assert_eq!(changes, ["\"after_compromise\" 5-19", "\"verified\" 5-19"]);

    stack.pipe(&["trust", "import-declarations", "-"], &declared).expect(0);
    assert_eq!(stack.audit("pump").json["verdicts"]["after_compromise"], 5);
}

#[test]
fn a_stolen_fixed_key_taints_every_entry_that_no_earlier_checkpoint_covers() {
    let stack = Stack::start();
    let mut device = stack.model("pump", Parameters { scheme: Scheme::Lrsha, ..short_epochs() });
    let log = device.log(12);
    stack.send(&device.frames(&log[..4]));
    wait_for("a checkpoint", || (stack.get("/checkpoints")["checkpoints"][0]["size"] == 5).then_some(()));
    stack.send(&device.frames(&log[4..]));
    stack.audit("pump");
    stack.post(&format!("/devices/{}/compromises", device.id()), &json!({ "from_index": 10 }));
    assert_eq!(
        stack.audit("pump").json["verdicts"],
        json!({ "verified": 4, "pending": 0, "tampered": 0, "after_compromise": 8 })
    );
}

#[test]
fn a_fork_taints_every_entry_of_a_device_with_one_key_wherever_it_is_shown() {
    let stack = unscrubbed();
    let mut device = stack.model("pump", Parameters { scheme: Scheme::Lrsha, ..short_epochs() });
    let log = [device.log(6), vec![device.epoch_record(16, 2, Some(5))], device.run(17..20)].concat();
    stack.send(&device.frames(&log));
    assert_eq!(stack.audit("pump").counts(), [10, 0, 0]);

    let twin = device.sign(19, 0, b"the clone's");
    stack.send(&device.frames(&[twin]));
    let audit = stack.audit("pump");
    let id = device.id();
    let counts = json!({ "verified": 0, "pending": 0, "tampered": 0, "after_compromise": 11 });
    assert_eq!((&audit.json["verdicts"], audit.findings()), (&counts, vec!["fork 19-19".to_owned()]));
    assert_eq!(stack.findings("pump"), audit.findings());
    assert_eq!(stack.get(&format!("/devices/{id}"))["verdicts"], counts);
    assert_eq!(stack.get("/overview")["verdicts"], counts);
    assert_eq!(stack.get(&format!("/entries?device={id}&verdict=verified"))["entries"], json!([]));
    assert_eq!(stack.run(&["cat", "pump"]).expect(1).text(), "");
    let changes = stack.events().into_iter().filter(|event| event["type"] == "verdict_changed");
    let changes: Vec<_> =
        changes.map(|event| json!([event["first_index"], event["last_index"], event["to"]])).collect();
    assert_eq!(changes, [json!([0, 19, "after_compromise"])]);
}

#[test]
fn junk_and_far_indexes_from_one_device_do_not_hold_up_another() {
    let stack = Stack::start();
    let mut noisy = stack.model("noisy", Parameters::default());
    let mut quiet = stack.model("quiet", Parameters::default());
    let mut junk: Vec<_> = noisy.log(20_000).iter().map(|entry| altered(entry)).collect();
    junk.iter_mut().step_by(10).for_each(|entry| entry[5] = 0x0f);
    let log = quiet.log(500);
    stack.send(&[noisy.frames(&junk), quiet.frames(&log)].concat());
    let audit = stack.audit("quiet");
    assert_eq!((audit.status, audit.counts(), stack.findings("quiet")), (0, [500, 0, 0], vec![]));
    let noisy = stack.get(&format!("/devices/{}", noisy.id()));
    assert!(noisy["verdicts"]["pending"].as_u64() > Some(10_000), "the junk was decided first: {noisy}");
}

#[test]
fn an_audit_of_a_device_that_is_still_logging_sees_no_gap() {
    let stack = Stack::start();
    let mut device = stack.model("pump", Parameters::default());
    let log = device.log(12_000);
    std::thread::scope(|scope| {
        let writer = scope
            .spawn(|| log.chunks(150).for_each(|part| _ = stack.client.post_frames(&device.frames(part)).unwrap()));
        let mut from = 0;
        while !writer.is_finished() {
            let bytes =
                stack.client.get_bytes(&format!("/devices/{}/segment?from_index={from}", device.id()), &[]).unwrap();
            let segment = sealtrail_verifier::Segment::decode(device.id(), &bytes).unwrap();
            assert!(segment.next.is_none() || segment.rows.len() == 1024);
            from = segment.next.unwrap_or(from);
        }
    });
    assert_eq!(stack.audit("pump").counts(), [12_000, 0, 0]);
}
