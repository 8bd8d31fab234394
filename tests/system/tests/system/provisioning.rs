//! `sealtrail provision`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use sealtrail_stack::Stack;

use crate::lines;

fn files_named(stack: &Stack, start: &str) -> Vec<String> {
    let names = fs::read_dir(stack.path("")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with(start)).collect()
}

#[test]
fn a_key_is_private_and_is_never_overwritten_and_a_name_is_taken_once() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    let key = fs::read(stack.path("pump.key")).unwrap();
    assert_eq!(fs::metadata(stack.path("pump.key")).unwrap().permissions().mode() & 0o777, 0o600);
    stack.run(&["provision", "other", "--key-out", "pump.key"]).expect_error("never overwritten");
    stack.run(&["provision", "pump", "--key-out", "pump2.key"]).expect_error("registered already");
    stack.run(&["provision", "other", "--key-out", "nowhere/other.key"]).expect_error("nowhere");
    stack.run(&["provision", "other", "--key-out", "pump3.key", "--epoch-length", "100"]).expect_error("power of two");
    stack.run(&["provision", "other", "--key-out", "pump3.key", "--shares", "4"]).expect_error("share 4");
    stack.run(&["provision", "a\u{1b}b", "--key-out", "pump3.key"]).expect_error("control");
    assert_eq!(
        (fs::read(stack.path("pump.key")).unwrap(), files_named(&stack, "pump")),
        (key, vec!["pump.key".into()])
    );
    assert_eq!(stack.get("/devices")["total"], 1);

    let name = "Zähler / ../?a=b&c #1 '%";
    stack.run(&["provision", name, "--key-out", "odd.key"]).expect(0);
    stack.send(&stack.sign("odd", "text\n"));
    assert_eq!((stack.audit(name).status, stack.run(&["cat", name]).text()), (0, "text\n".into()));
}

#[test]
fn a_failure_at_a_comc_or_at_the_backend_can_be_run_again() {
    let stack = Stack::start();
    let provision = ["provision", "pump", "--key-out", "pump.key"];
    stack.kill_comcs(&["3a", "3b"]);
    stack.run(&provision).expect_error("no replica of share 3 answers");
    assert!(files_named(&stack, "pump").is_empty());
    let _back = ["3a", "3b"].map(|name| stack.start_comc(name));

    let reader = stack.run(&["token", "create", "reader", "--role", "reader"]).text();
    stack.run(&[&provision[..], &["--token", reader.trim()]].concat()).expect_error("run the same command again");
    assert!(!stack.path("pump.key").exists(), "nobody can sign for a device that is not registered");
    stack.run(&provision).expect(0);
    assert_eq!(files_named(&stack, "pump"), ["pump.key"]);
    stack.send(&stack.sign("pump", lines(3)));
    assert_eq!(stack.audit("pump").counts(), [4, 0, 0]);
}

#[test]
fn a_production_run_resumes_after_a_failed_flash_and_keeps_no_seed() {
    let stack = Stack::start();
    fs::write(stack.path("run.csv"), "\u{feff}Serial;Name\r\n1;unit-1\r\n2;$(touch pwned)\r\n3;unit-3\r\n").unwrap();
    let programmer = r#"image=$(cat); [ "$SEALTRAIL_DEVICE_NAME" != unit-3 ] || [ -e repaired ] || exit 9
        printf '%s %.1s\n' "$SEALTRAIL_DEVICE_NAME" "$image" >>flashed"#;
    let run = ["provision", "--list", "run.csv", "--programmer", programmer];
    let before = files_named(&stack, "").len();
    stack.run(&run).expect_error("unit-3");
    assert_eq!(stack.get("/devices")["total"], 2);
    fs::write(stack.path("repaired"), "").unwrap();
    assert!(stack.run(&run).expect(0).stderr.contains("Provisioned 1; 2 were registered already"));
    assert_eq!(stack.read("flashed"), "unit-1 :\n$(touch pwned) :\nunit-3 :\n");
    assert_eq!(files_named(&stack, "").len(), before + 2, "only `flashed` and `repaired` are new");
}

#[test]
fn a_replacement_continues_the_name_and_the_history_and_is_warned_of_its_limit() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    let old = stack.id("pump");
    stack.send(&stack.sign("pump", "before the repair\n"));
    stack
        .run(&[
            "provision",
            "pump",
            "--key-out",
            "new.key",
            "--replaces",
            "pump",
            "--epoch-length",
            "16",
            "--index-limit",
            "32",
        ])
        .expect(0);
    stack.send(&stack.sign("new", lines(26)));
    let audit = stack.audit("pump");
    assert_eq!((audit.status, &audit.json["predecessors"][0]["device"]), (0, &serde_json::json!(old)));
    assert_eq!(stack.run(&["cat", "pump"]).text(), format!("before the repair\n{}", lines(26)));
    assert_eq!(stack.get(&format!("/devices/{old}"))["state"], "retired");
    assert!(
        stack.run(&["audit", "pump"]).stderr.contains("four fifths")
            && stack.read("backend.log").contains("four fifths")
    );
}
