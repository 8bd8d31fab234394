//! A backend that lies to `audit` and `cat`, and one whose word against a log is all that is left.

use sealtrail_protocol::registration::Profile;
use sealtrail_protocol::{Parameters, Scheme};
use sealtrail_stack::{Audit, Stack};
use sealtrail_testkit::{Device, World};
use sealtrail_verifier::segment::{Content, Segment};
use sealtrail_verifier::{Declaration, Judge, Trust};
use serde_json::{Value, json};

use crate::mocks::server::Server;
use crate::mocks::{lying_about, lying_backend};

/// Twenty verified entries of a new device.
fn logged(stack: &Stack, name: &str, parameters: Parameters) -> (Device, Vec<Vec<u8>>) {
    let mut device = stack.model(name, parameters);
    let log = device.log(20);
    stack.send(&device.frames(&log));
    assert_eq!(stack.audit(name).status, 0);
    (device, log)
}

fn changing_segments(stack: &Stack, device: &Device, change: impl Fn(&mut Segment) + Send + 'static) -> Server {
    let id = device.id();
    lying_backend(stack, move |path, reply| {
        if !path.contains("/segment") {
            return reply;
        }
        let mut segment = Segment::decode(id, &reply).unwrap();
        change(&mut segment);
        segment.encode()
    })
}

fn save_trust(stack: &Stack, change: impl FnOnce(&mut Trust)) {
    let mut trust = stack.trust();
    change(&mut trust);
    std::fs::write(stack.path("mine.json"), trust.to_json()).unwrap();
}

#[test]
fn a_forgery_under_an_old_leafs_number_does_not_pass_the_auditors_own_declaration() {
    let stack = Stack::start();
    stack.distrust_witnesses();
    let (mut device, _) = logged(&stack, "meter", Parameters { scheme: Scheme::Lrsha, ..Parameters::default() });
    stack.keep_checkpoint("kept");
    let declaration = Declaration { device: device.id(), from_index: 20, covered_leaves: 21, reason: String::new() };
    save_trust(&stack, |trust| trust.declarations.push(declaration));
    let forged = device.sign(5, 0, b"forged");
    let liar = changing_segments(&stack, &device, move |segment| {
        segment.rows[5].content = Content::Entry(forged.clone());
    });

    let cat = |options: &[&str]| stack.run(&[&["cat", "meter", "--trust", "mine.json"], options].concat());
    let unproven = cat(&["--url", &liar.url]).expect(3);
    assert!(unproven.stdout.is_empty() && unproven.stderr.contains("give --checkpoint"));
    let proven = cat(&["--url", &liar.url, "--checkpoint", "kept"]).expect(1).text();
    assert!(proven.lines().count() == 18 && !proven.contains("forged"));
    assert_eq!(cat(&["--checkpoint", "kept"]).expect(0).text().lines().count(), 19);
}

#[test]
fn the_keys_of_retired_comcs_do_not_outvote_those_in_service() {
    let stack = Stack::start();
    stack.distrust_witnesses();
    let (device, _) = logged(&stack, "pump", Parameters::default());
    // With other seeds under the same id, these ComCs certify a log that the device never signed.
    let mut pilot = World::new(5);
    let mut impostor = pilot.impersonate(&device);
    let forged: Vec<_> = (0..20).map(|index| impostor.next(index, b"forged")).collect();
    let claims = impostor.claims(&forged);
    let judge = Judge::new(&pilot.trust, &mut pilot.comcs, &claims, |_| device.record(), Default::default());
    let answers = judge.decide(&[]).receipts.remove(0).answers;
    pilot.trust.comcs.iter_mut().for_each(|comc| comc.retired = true);
    save_trust(&stack, |trust| trust.comcs.extend(pilot.trust.comcs));
    let liar = changing_segments(&stack, &device, move |segment| {
        segment.answers = answers.clone();
        for (row, entry) in segment.rows.iter_mut().zip(&forged) {
            (row.content, row.in_receipt) = (Content::Entry(entry.clone()), true);
        }
    });

    let cat = || stack.run(&["cat", "pump", "--trust", "mine.json", "--url", &liar.url]);
    assert_eq!(cat().expect(1).text(), "");
    stack.kill_all_comcs();
    assert_eq!(cat().expect(3).text(), "");
}

#[test]
fn whatever_the_backend_says_against_a_log_is_believed() {
    let stack = Stack::start();
    let (device, _) = logged(&stack, "pump", Parameters::default());
    let audit = |liar: &Server| stack.audit_with("pump", &["--url", &liar.url]);
    let open = |device: Value, detail: Value| {
        let name = device.as_str().map(|_| "valve");
        json!([{
            "id": 1, "device": device, "device_name": name, "kind": detail["kind"], "first_index": 7, "last_index": 7,
            "detail": detail, "summary": "", "opened": 0,
        }])
    };

    let details = [
        json!({"kind": "fork", "whole_device": false}),
        json!({"kind": "false_restart", "record": 7}),
        json!({"kind": "tampered", "genuine_present": true, "cross_checked": true}),
        json!({"kind": "missing"}),
        json!({"kind": "silent", "last_heard": 0}),
        json!({"kind": "ledger_mismatch", "leaf": 3}),
    ];
    for detail in details {
        let expected = format!("{} 7-7", detail["kind"].as_str().unwrap());
        let findings = open(json!(device.id()), detail);
        let liar = lying_about(&stack, "findings?device=", move |page| page["findings"] = findings.clone());
        assert_eq!((audit(&liar).status, audit(&liar).findings()), (1, vec![expected]));
        stack.run(&["cat", "pump", "--url", &liar.url]).expect(1);
    }

    let mismatch_of = |device: Value| {
        let findings = open(device, json!({"kind": "ledger_mismatch", "leaf": 3}));
        audit(&lying_about(&stack, "findings?kind=", move |page| page["findings"] = findings.clone()))
    };
    assert_eq!(mismatch_of(Value::Null).findings(), ["ledger_mismatch 20-20"]);
    let intact = mismatch_of(json!("11".repeat(16)));
    assert_eq!((intact.status, &intact.json["caveats"][0]["devices"]), (0, &json!(["valve"])));

    let listing = |field: &'static str, value: u32| -> Audit {
        audit(&lying_about(&stack, "devices?", move |page| page["devices"][0][field] = value.into()))
    };
    assert_eq!(listing("highest_index", 24).findings(), ["missing 20-24"]);
    assert_eq!(listing("compromised_from", 15).json["verdicts"]["after_compromise"], 5);
    assert_eq!(listing("unburnt_shares", 0).status, 3);
}

#[test]
fn a_kept_checkpoint_says_how_much_it_covers_and_its_declarations_outlast_the_backends_list() {
    let stack = Stack::start();
    stack.keep_checkpoint("early");
    let (device, _) = logged(&stack, "pump", Parameters::default());
    let early = stack.run(&["audit", "pump", "--checkpoint", "early"]).expect(0).text();
    assert!(early.contains("your checkpoint covers 0 of the 20 entries"), "{early}");

    let declared = stack.post(&format!("/devices/{}/compromises", device.id()), &json!({"from_index": 15}));
    stack.keep_checkpoint("kept");
    let hide = |path: &str, reply: Vec<u8>| match path {
        _ if path.contains("/compromises") => b"[]".into(),
        _ if path.contains("devices?") => {
            String::from_utf8(reply).unwrap().replace(r#""compromised_from":15"#, r#""compromised_from":null"#).into()
        }
        _ => reply,
    };
    assert_eq!(stack.audit_with("pump", &["--url", &lying_backend(&stack, hide).url]).status, 1, "the head has it");
    stack.distrust_witnesses();
    let liar = lying_backend(&stack, hide);
    assert_eq!(stack.audit_with("pump", &["--url", &liar.url]).status, 0);
    let held = stack.audit_with("pump", &["--url", &liar.url, "--checkpoint", "kept"]);
    assert_eq!((held.status, &held.json["under_checkpoint"]), (1, &json!(20)));

    stack.client.delete(&format!("/compromises/{}", declared["id"])).unwrap();
    stack.keep_checkpoint("later");
    let status = |checkpoint| stack.audit_with("pump", &["--checkpoint", checkpoint]).status;
    assert_eq!([status("kept"), status("later")], [1, 0]);
}

#[test]
fn an_overdue_heartbeat_shows_a_cut_tail_and_only_without_witnesses_and_officers_can_the_backend_call_the_device_retired()
 {
    let stack = Stack::start();
    let profile = Profile { name: "meter".into(), heartbeat_seconds: 3600, replaces: None };
    let mut device = stack.models([profile], Parameters::default()).remove(0);
    assert_eq!([&[][..], &["--strict"]].map(|options| stack.audit_with("meter", options).status), [0, 1]);
    let summary = stack.run(&["audit", "--all", "--strict"]).expect(1).text();
    assert!(summary.contains("1 with findings, 1 of those only by --strict"), "{summary}");
    stack.run(&["export", "meter", "-o", "empty.zip"]).expect(0);
    assert!(stack.run(&["verify", "empty.zip", "--strict"]).expect(1).text().contains("never_heard"));
    let log = device.log(3);
    stack.send(&device.frames(&log));
    assert_eq!(stack.audit_with("meter", &["--wait", "--strict"]).status, 0);

    let a_day_later = |retired: Value| {
        let liar = lying_about(&stack, "devices?", move |page| {
            page["now"] = (page["now"].as_u64().unwrap() + 86_400_000).into();
            page["devices"][0]["retired"] = retired.clone();
        });
        stack.audit_with("meter", &["--url", &liar.url])
    };
    assert_eq!(a_day_later(Value::Null).findings(), ["silent 2-2"]);
    assert_eq!(a_day_later(json!(1)).findings(), ["silent 2-2"]);
    stack.distrust_witnesses();
    assert_eq!(a_day_later(json!(1)).findings(), ["silent 2-2"], "with officers, only an order retires a device");
    let mut trust = stack.trust();
    trust.officers.clear();
    std::fs::write(stack.path("trust.json"), trust.to_json()).unwrap();
    assert_eq!(a_day_later(json!(1)).status, 0);
}

#[test]
fn a_trust_file_from_before_a_rotation_of_the_ledger_key_raises_no_alarm() {
    let stack = Stack::start();
    logged(&stack, "pump", Parameters::default());
    let key = stack.trust().ledger_keys.remove(0).key;
    let origin = key.split('+').next().unwrap();
    let other = stack.run(&["keygen", "ledger", "-o", "other.key", "--origin", origin]).expect(0).text();
    let audit = || {
        save_trust(&stack, |trust| trust.ledger_keys[0].key = other.trim().into());
        let Audit { status, json } = stack.audit_with("pump", &["--trust", "mine.json"]);
        json!([status, json["completeness"]["basis"], json["caveats"]])
    };
    assert_eq!(audit(), json!([0, "witnessed", [{"kind": "unknown_ledger_key"}]]));
    stack.distrust_witnesses();
    assert_eq!(audit(), json!([0, "none", [{"kind": "unknown_ledger_key"}]]));
}
