//! Linux hosts: enrolling one, and what readers get of sources, parts, fields, boots and lost input.

use std::fs;
use std::process::{Command, Stdio};

use sealtrail_protocol::Parameters;
use sealtrail_stack::{Running, Stack, binary, wait_for};
use sealtrail_testkit::Device;
use serde_json::{Value, json};

use crate::completeness::export_and_verify;

fn run(stack: &Stack, words: &str) -> sealtrail_stack::Ran {
    stack.run(&Vec::from_iter(words.split(' ')))
}

fn found(stack: &Stack, words: &str) -> Vec<Value> {
    let lines = run(stack, &format!("search --json {words}")).expect(0).text();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_host_is_enrolled_in_two_commands_and_its_lines_read_as_they_were_written() {
    let stack = Stack::start();
    let admin = &stack.env["SEALTRAIL_TOKEN"];
    run(&stack, &format!("provision web-1 --agent-out web-1.enrol --agent-token {admin}")).expect_error("needs ingest");
    run(&stack, "provision web-1 --agent-out web-1.enrol").expect(0);
    assert!(!stack.read("web-1.enrol").contains(admin));
    fs::copy(stack.path("web-1.enrol"), stack.path("copy.enrol")).unwrap();
    run(&stack, "agent enrol trust.json --root host").expect_error("not a whole enrolment file");
    run(&stack, "agent enrol web-1.enrol --root host --file logs/*.log").expect(0);
    assert!(!stack.path("web-1.enrol").exists());
    run(&stack, "agent enrol copy.enrol --root host").expect_error("has a key already");

    let long = format!("{} needle {}", "a".repeat(100_000), "z".repeat(100_000));
    let text = format!("2020-01-01T00:00:00Z old\n{{\"user\":{{\"name\":\"alice\"}}}}\n{long}\n");
    fs::create_dir(stack.path("logs")).unwrap();
    fs::write(stack.path("logs/app.log"), &text).unwrap();
    fs::write(stack.path("logs/web.log"), "2020-01-01T00:00:01Z app\n").unwrap();
    let config = "host/etc/sealtrail/agent.toml";
    let mut agent = Command::new(binary());
    let _agent =
        Running(agent.args(["agent", "--config"]).arg(stack.path(config)).stderr(Stdio::null()).spawn().unwrap());
    wait_for("every entry", || (stack.audit("web-1").counts() == [8, 0, 0]).then_some(()));
    run(&stack, "audit web-1 --strict --wait").expect(0);
    assert!(run(&stack, &format!("agent status --config {config}")).expect(0).text().contains("app.log: up to date"));

    let source = stack.path("logs/app.log").display().to_string();
    assert!(run(&stack, &format!("cat web-1 --source {source}")).expect(0).text() == text);
    assert_eq!(run(&stack, "cat web-1").expect(0).text().len(), text.len() + 25);
    assert!(run(&stack, "search needle").expect(0).text().ends_with(&format!("info [{source}]: {long}\n")));
    assert_eq!(run(&stack, &format!("search --source {source}")).expect(0).text().lines().count(), 3);
    assert_eq!(found(&stack, "app").len(), 1, "a source is no part of the text");
    let [event] = &found(&stack, "--field user.name=alice")[..] else { panic!("one entry has that field") };
    assert_eq!([&event["kind"], &event["source"], &event["fields"]["user"]["name"]], ["log", &source, "alice"]);
    assert_eq!(found(&stack, "--field user.name=bob"), Vec::<Value>::new());
    assert_eq!(run(&stack, "tail --no-follow --only entry --field user").expect(0).text().lines().count(), 1);
    assert_eq!(export_and_verify(&stack, &["web-1"], &[]).status, 0);
}

#[test]
fn a_cbor_event_is_signed_whole_and_found_by_its_fields() {
    let stack = Stack::start();
    stack.provision("door", &[]);
    let event = b"\xa2\x64door\x0a\x65actor\x63bob";
    let input = [&(event.len() as u32).to_be_bytes()[..], event].concat();
    stack.send_in_turn([stack.pipe(&["sign", "--key", "door.key", "--length-prefixed"], &input).expect(0).stdout]);
    let fields = json!({ "actor": "bob", "door": 10 });
    assert_eq!(found(&stack, "--field door=10 --field actor")[0]["fields"], fields);
    assert!(run(&stack, "search --field door").expect(0).text().ends_with(&format!("{fields}\n")));
    assert!(stack.events().iter().any(|event| event["fields"] == fields));
}

/// From index 1 on. A part is its message's first index, its number, its flags and its text.
fn log_of_parts(device: &mut Device, parts: &[(u8, u8, u8, &str)]) -> Vec<Vec<u8>> {
    let mut log = device.log(1);
    for (index, &(first, number, flags, text)) in (1..).zip(parts) {
        log.push(device.sign(index, 6, &[&[first, 0, 0, 0, number, 0, flags], text.as_bytes()].concat()));
    }
    log
}

#[test]
fn a_message_with_a_forged_or_absent_part_is_not_whole() {
    let stack = Stack::start();
    let mut device = stack.model("radio", Parameters::default());
    let parts = [(1, 0, 0, "{\"a\""), (2, 0, 0, "one "), (1, 1, 1, ":1}"), (2, 1, 0, "two "), (2, 2, 1, "three")];
    let mut log = log_of_parts(&mut device, &parts);
    log[4][19] ^= 1;
    log.push(device.sign(6, 8, b"\x10\0\0\0\x01\xab1.2.3"));
    stack.send_in_turn([device.frames(&log)]);

    let message = |first| stack.get(&format!("/devices/{}/message?first_index={first}", device.id()));
    assert_eq!([&message(1)["is_whole"], &message(1)["fields"]], [&json!(true), &json!({ "a": 1 })]);
    assert_eq!([&message(2)["is_whole"], &message(2)["payload"]], [&json!(false), &json!("one three")]);
    let printed = run(&stack, "cat radio").expect(1);
    assert_eq!(printed.text(), "{\"a\":1}\none three\n");
    assert!(printed.stderr.contains("incomplete: the message from index 2"));
    let boot = json!({ "reset_causes": ["watchdog"], "firmware_version": "1.2.3", "firmware_hash": "ab" });
    assert_eq!(found(&stack, "1.2.3")[0]["boot"], boot);
}

#[test]
fn a_found_message_is_erased_in_all_its_parts_and_a_named_part_tells_where_the_others_stay() {
    let stack = Stack::start();
    let mut device = stack.model("radio", Parameters::default());
    let parts = [(1, 0, 0, "ill "), (2, 0, 0, "one "), (1, 1, 0, "patient "), (2, 1, 1, "two"), (1, 2, 1, "777")];
    let log = log_of_parts(&mut device, &parts);
    stack.send_in_turn([device.frames(&log)]);

    let planned = run(&stack, "erase radio --indexes 3 --reason request --dry-run").expect(0).text();
    assert!(planned.contains("Other parts of these messages stay at 1,5."), "{planned}");
    fs::write(stack.path("found"), run(&stack, "search --json patient").expect(0).stdout).unwrap();
    for _ in 0..2 {
        assert!(!run(&stack, "erase --found found --reason request").expect(0).text().contains("Other parts"));
        assert_eq!(run(&stack, "cat radio").expect(0).text(), "one two\n");
    }
}

#[test]
fn lost_input_is_a_finding_that_nobody_can_erase_or_withhold_and_an_officer_can_explain() {
    let stack = Stack::start();
    let mut device = stack.model("host", Parameters::default());
    let mut log = device.log(3);
    log.push(device.sign(3, 7, b"\x05\0\0\0\0/var/log/app.log"));
    log.push(device.sign(4, 0, b"after"));
    stack.send_in_turn([device.frames(&log[..3]), device.frames(&log[3..])]);

    assert_eq!(stack.findings("host"), ["lost_input 3-3"]);
    assert!(stack.events().iter().any(|event| event["kind"] == "lost_input" && event["details"]["cause"] == "gone"));
    assert!(run(&stack, "audit host --wait").expect(1).text().contains("index 3: from \"/var/log/app.log\""));
    let withheld = export_and_verify(&stack, &["host", "--withhold", "1-4", "--withhold-reason", "private"], &[]);
    assert_eq!((withheld.status, withheld.findings()), (1, vec!["lost_input 3-3".into()]));
    run(&stack, "export host --format 1 --output old.zip").expect_error("lost input");
    run(&stack, "erase host --indexes 3 --reason tidy --yes").expect_error("never erased");

    run(&stack, "findings explain --kind lost_input --reason planned").expect(0);
    for check in [stack.audit("host"), export_and_verify(&stack, &["host"], &[])] {
        assert_eq!((check.status, &check.json["explained"][0]["kind"]), (0, &json!("lost_input")));
    }
    let again = device.sign(5, 7, b"\x05\0\0\0\0");
    stack.send_in_turn([device.frames(&[again])]);
    assert_eq!(stack.audit("host").findings(), ["lost_input 5-5"]);
}
