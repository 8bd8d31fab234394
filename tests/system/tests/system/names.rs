//! Which device a name or an id means.

use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_protocol::registration::Profile;
use sealtrail_protocol::{DeviceId, Parameters, Registration};
use sealtrail_stack::Stack;
use sealtrail_testkit::World;
use sealtrail_verifier::finding::Counts;
use serde_json::{Value, json};

use crate::lines;
use crate::mocks::server::Server;
use crate::mocks::{lying_about, lying_backend};

/// `pump` logs three lines and is replaced by a unit that logs five. It gives the two ids.
fn replaced() -> (Stack, DeviceId, DeviceId) {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    stack.send(&stack.sign("pump", lines(3)));
    let old = stack.id("pump");
    stack.run(&["provision", "pump", "--key-out", "new.key", "--replaces", "pump"]).expect(0);
    stack.send(&stack.sign("new", lines(5)));
    assert_eq!(stack.audit("pump").status, 0);
    let new = stack.id("pump");
    (stack, old, new)
}

fn view(stack: &Stack, id: DeviceId) -> Value {
    stack.get(&format!("/devices/{id}"))
}

/// A backend that shows the name's holder to be a device with an empty log, which it never registered. It
/// shows `others` to whoever asks for them by id.
fn showing(stack: &Stack, registration: &Registration, others: Vec<(DeviceId, Value)>) -> Server {
    let holder = stack.id("pump");
    let id = registration.record().id().to_string();
    let mut shown = view(stack, holder);
    shown["registration"] = BASE64_STANDARD.encode(registration.encode()).into();
    shown["highest_index"] = Value::Null;
    shown["verdicts"] = json!(Counts::default());
    shown["replaced_by"] = Value::Null;
    let page = |device: &Value| (200, json!({"devices": [device], "total": 1, "now": 0}).to_string().into());
    let client = stack.client.clone();
    Server::start(move |path, _| match path {
        _ if path.ends_with("name=pump") || path.ends_with(&format!("?id={id}")) => page(&shown),
        _ if path.contains("/segment") && path.contains(&id) => (200, sealtrail_verifier::Segment::default().encode()),
        _ if path.contains("/head?") => (404, Vec::new()),
        _ if path.contains("false-answers") => (200, b"[]".into()),
        _ if path.contains(&id) => (200, br#"{"findings": [], "total": 0}"#.into()),
        _ => match others.iter().find(|(id, _)| path.ends_with(&format!("?id={id}"))) {
            Some((_, other)) => page(other),
            None => (200, client.get_bytes(path, &[]).unwrap()),
        },
    })
}

#[test]
fn witnesses_a_kept_checkpoint_or_a_pin_exposes_a_name_that_is_pointed_at_another_device() {
    let (stack, old, new) = replaced();
    stack.keep_checkpoint("kept");
    let mut earlier = json!([view(&stack, old)]);
    earlier[0]["replaced_by"] = Value::Null;
    let show_earlier = move |page: &mut Value| page["devices"] = earlier.clone();
    let witnessed = stack.audit_with("pump", &["--url", &lying_about(&stack, "name=pump", show_earlier.clone()).url]);
    assert_eq!((witnessed.status, &witnessed.json["caveats"][0]["registered"]), (1, &json!(new)));

    stack.distrust_witnesses();
    let mut liars = vec![lying_about(&stack, "name=pump", show_earlier)];
    for replaces in [None, Some(old)] {
        let profile = Profile { name: "pump".into(), heartbeat_seconds: 0, replaces };
        let refused = stack.enrol([profile], Parameters::default()).remove(0);
        liars.push(showing(&stack, &refused.registration, Vec::new()));
    }

    std::fs::copy(stack.path("trust.json"), stack.path("pinned.json")).unwrap();
    stack.run(&["trust", "pin", "pump", &new.to_string(), "--trust", "pinned.json"]).expect(0);
    for liar in &liars {
        assert_eq!(stack.audit_with("pump", &["--url", &liar.url]).status, 0, "signatures alone cannot show it");
        let audit = stack.audit_with("pump", &["--url", &liar.url, "--checkpoint", "kept"]);
        assert_eq!((audit.status, &audit.json["caveats"][0]["registered"]), (1, &json!(new)));
        stack.run(&["cat", "pump", "--url", &liar.url, "--checkpoint", "kept"]).expect(1);
        for command in
            [&["audit"][..], &["cat"], &["retire"], &["export", "-o", "x.zip"], &["prefetch", "--count", "1"]]
        {
            let options = ["pump", "--url", &liar.url, "--trust", "pinned.json"];
            stack.run(&[command, &options].concat()).expect_error("pins the name");
        }
    }
}

#[test]
fn a_successor_that_a_stranger_signed_frees_no_name_under_a_kept_checkpoint() {
    let (stack, _, new) = replaced();
    stack.distrust_witnesses();
    stack.keep_checkpoint("kept");
    let refused = stack.enrol([Profile { name: "pump".into(), ..Profile::default() }], Parameters::default()).remove(0);

    let mut stranger = World::new(1);
    let record = stranger.provision("valve", Parameters::default()).record().clone();
    let profile = Profile { name: "valve".into(), heartbeat_seconds: 0, replaces: Some(new) };
    let forged = Registration::sign(record, profile, &stranger.provisioner).unwrap();
    let mut holder = view(&stack, new);
    let mut successor = view(&stack, new);
    holder["replaced_by"] = json!(forged.record().id());
    successor["registration"] = BASE64_STANDARD.encode(forged.encode()).into();
    let liar = showing(&stack, &refused.registration, vec![(new, holder), (forged.record().id(), successor)]);
    let audit = stack.audit_with("pump", &["--url", &liar.url, "--checkpoint", "kept"]);
    assert_eq!((audit.status, &audit.json["caveats"][0]["registered"]), (1, &json!(new)));
}

#[test]
fn a_replaced_device_owes_no_heartbeat() {
    let stack = Stack::start();
    stack.provision("pump", &["--heartbeat", "1h"]);
    stack.send(&stack.sign("pump", lines(3)));
    stack.run(&["provision", "pump", "--key-out", "new.key", "--replaces", "pump"]).expect(0);
    stack.audit("pump");
    let a_day_later = lying_about(&stack, "devices?", |page| {
        page["now"] = (page["now"].as_u64().unwrap() + 86_400_000).into();
        page["devices"].as_array_mut().unwrap().iter_mut().for_each(|device| device["retired"] = Value::Null);
    });
    assert_eq!(stack.audit_with("pump", &["--url", &a_day_later.url, "--strict"]).status, 0);
}

#[test]
fn a_successor_that_the_search_by_name_leaves_out_is_found_through_its_predecessor() {
    let (stack, old, new) = replaced();
    let earlier = json!([view(&stack, old)]);
    let liar = lying_about(&stack, "name=pump", move |page| page["devices"] = earlier.clone());
    let audit = stack.audit_with("pump", &["--url", &liar.url]);
    assert_eq!([&audit.json["predecessors"][0]["device"], &audit.json["device"]], [&json!(old), &json!(new)]);
}

#[test]
fn honest_replacements_audit_clean_under_a_pin_and_under_checkpoints_from_before_and_after() {
    let (stack, old, new) = replaced();
    stack.keep_checkpoint("kept");
    let old = old.to_string();
    let new = new.to_string();
    std::fs::copy(stack.path("trust.json"), stack.path("pinned.json")).unwrap();
    stack.run(&["trust", "pin", "pump", &new, "--trust", "pinned.json"]).expect(0);
    for device in ["pump", &old, &new] {
        stack.run(&["audit", device, "--trust", "pinned.json", "--checkpoint", "kept"]).expect(0);
    }

    let exported = stack.run(&["export", "pump", "-o", "new.zip", "--without-predecessors"]).expect(0);
    assert!(exported.stderr.contains(&format!("leaves out the earlier unit pump ({old})")));
    let verified = stack.run(&["verify", "new.zip"]).expect(0).text();
    assert!(verified.contains(&old) && verified.ends_with("It leaves out an earlier unit.\n"), "{verified}");
    assert!(stack.run(&["export", &old, "-o", "old.zip"]).expect(0).stderr.contains(&new));
    stack.run(&["verify", "old.zip", "--trust", "pinned.json"]).expect_error("--replaces OLD");
    stack.run(&["trust", "pin", "pump", &new, "--replaces", &old, "--trust", "pinned.json"]).expect(0);
    stack.run(&["verify", "old.zip", "--trust", "pinned.json"]).expect(0);

    stack.run(&["provision", "late", "--key-out", "late.key", "--replaces", &old]).expect_error("replaced already");
}

#[test]
fn a_name_whose_holder_was_replaced_under_another_name_may_pass_to_a_stranger() {
    let (stack, ..) = replaced();
    stack.provision("valve", &["--replaces", "pump"]);
    stack.keep_checkpoint("kept");
    let stranger = stack.model("pump", Parameters::default());
    assert_eq!(stack.audit_with("valve", &["--checkpoint", "kept"]).status, 0);
    let audit = stack.audit_with("pump", &["--checkpoint", "kept"]);
    assert_eq!((audit.status, &audit.json["device"]), (0, &json!(stranger.id())));
}

#[test]
fn a_name_and_an_id_never_shadow_each_other() {
    let (stack, _, new) = replaced();
    let id = new.to_string();
    stack.run(&["provision", &id, "--key-out", "shadow.key"]).expect_error("is a device's id");
    let serial = "ab".repeat(16);
    stack.provision(&serial, &[]);
    assert_eq!(stack.audit(&serial).json["name"], serial);
    stack.run(&["export", &serial, "-o", "serial.zip"]).expect(0);

    let profile = Profile { name: id.clone(), ..Profile::default() };
    let mut shadow = view(&stack, new);
    let registration = stack.enrol([profile], Parameters::default()).remove(0).registration;
    shadow["registration"] = BASE64_STANDARD.encode(registration.encode()).into();
    let liar = lying_about(&stack, "devices?name=", move |page| page["devices"] = json!([shadow]));
    for command in [&["audit"][..], &["export", "-o", "x.zip"], &["retire"]] {
        stack.run(&[command, &[&id, "--url", &liar.url]].concat()).expect_error("is both the id");
    }
}

#[test]
fn a_provisioner_retired_after_a_checkpoint_names_no_later_device() {
    let (stack, ..) = replaced();
    stack.keep_checkpoint("last");
    stack.provision("later", &[]);
    let key = stack.trust().provisioners[0].key.to_string();
    let edit = |words: &[&str]| stack.run(&[&["trust"], words, &["--trust", "mine.json"]].concat());
    let audit = |name| stack.run(&["audit", name, "--trust", "mine.json"]);
    std::fs::copy(stack.path("trust.json"), stack.path("mine.json")).unwrap();

    assert!(edit(&["retire-key", "provisioner", &key]).expect(0).stderr.contains("can still sign"));
    assert!(audit("later").expect(0).text().contains("rests on the retired provisioner key"));
    edit(&["retire-key", "provisioner", &key, "--after", "last"]).expect(0);
    assert!(!audit("pump").expect(0).text().contains("retired"));
    audit("later").expect_error("retired after the checkpoint");
    let liar = lying_about(&stack, "devices?", |page| page["devices"][0]["registration_leaf"] = 0.into());
    stack.run(&["audit", "later", "--trust", "mine.json", "--url", &liar.url]).expect_error("retired after");

    stack.keep_checkpoint("later");
    edit(&["retire-key", "provisioner", &key, "--after", "later"]).expect_error("cannot be put later");
    edit(&["revoke-key", "provisioner", &key]).expect(0);
    audit("pump").expect_error("revoked");
}

#[test]
fn provision_replaces_no_device_that_a_stranger_signed() {
    let (stack, _, new) = replaced();
    let real = view(&stack, new)["registration"].as_str().unwrap().to_owned();
    let forged = BASE64_STANDARD.encode(World::new(1).provision("pump", Parameters::default()).registration.encode());
    let liar = lying_backend(&stack, move |_, reply| String::from_utf8(reply).unwrap().replace(&real, &forged).into());
    let provision = ["provision", "pump", "--key-out", "third.key", "--replaces", "pump", "--url", &liar.url];
    stack.run(&provision).expect_error("does not list the provisioner");
}

#[test]
fn what_a_provisioner_signed_after_its_retirement_frees_no_name_though_the_ledger_holds_it() {
    let (stack, _, new) = replaced();
    stack.distrust_witnesses();
    let refused = stack.enrol([Profile { name: "pump".into(), ..Profile::default() }], Parameters::default()).remove(0);
    let mut world = World::new(1);
    let signed_again =
        Registration::sign(refused.record().clone(), refused.registration.profile().clone(), &world.provisioner);
    stack.keep_checkpoint("last");
    stack.provision("valve", &["--replaces", "pump"]);
    stack.keep_checkpoint("kept");

    // Under the auditor's trust file, the stack's key is the old one, and the world's is the one in service.
    let old_key = stack.trust().provisioners[0].key;
    let new_key = world.trust.provisioners.remove(0).key;
    std::fs::copy(stack.path("trust.json"), stack.path("mine.json")).unwrap();
    let edit = |words: &[&str]| stack.run(&[&["trust"], words, &["--trust", "mine.json"]].concat()).expect(0);
    edit(&["add-key", "provisioner", &new_key.to_string()]);
    let liar = showing(&stack, &signed_again.unwrap(), Vec::new());
    let audit = || stack.audit_with("pump", &["--url", &liar.url, "--trust", "mine.json", "--checkpoint", "kept"]);
    assert_eq!(audit().status, 0);
    edit(&["retire-key", "provisioner", &old_key.to_string(), "--after", "last"]);
    assert_eq!((audit().status, &audit().json["caveats"][0]["registered"]), (1, &json!(new)));
}

#[test]
fn a_replacement_that_ends_a_heartbeat_is_warned_of() {
    let stack = Stack::start();
    stack.provision("pump", &["--heartbeat", "10m"]);
    let replace = |options: &[&str]| stack.run(&[&["provision", "pump", "--replaces", "pump"], options].concat());
    assert!(!replace(&["--key-out", "second.key", "--heartbeat", "1h"]).expect(0).stderr.contains("warning"));
    assert!(replace(&["--key-out", "third.key"]).expect(0).stderr.contains("owed a heartbeat every 1h"));
}
