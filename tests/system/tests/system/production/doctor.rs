//! `sealtrail doctor`, and the metrics behind the alert rules.

use std::fs;

use sealtrail_stack::{Stack, repository, signal, wait_for};

use super::{await_fault, await_soundness, faults, run};
use crate::http;
use crate::mocks::server::Server;

#[test]
fn doctor_finds_each_part_that_is_wrong_and_nothing_in_a_sound_installation() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    await_soundness(&stack);

    run(&stack, "keygen provisioner -o stray.key").expect(0);
    assert!(faults(&stack, "--provisioner-key stray.key").concat().contains("provisioner key is not one"));
    fs::copy(stack.path("trust.json"), stack.path("own.json")).unwrap();
    run(&stack, &format!("trust --trust own.json pin pump {}", stack.id("pump"))).expect(0);
    assert!(!faults(&stack, "--trust own.json").concat().contains("other keys"), "a pin is its keeper's own");
    run(&stack, "trust --trust own.json burn 1").expect(0);
    assert!(faults(&stack, "--trust own.json").concat().contains("other keys"));
    let mut late = stack.command(&["doctor"]);
    late.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("FAKETIME", "+5m")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    assert!(sealtrail_stack::run(&mut late, b"").expect(1).text().contains("clock and the backend's differ"));
    run(&stack, "doctor --token wrong").expect_error("does not know this token");

    stack.kill_comcs(&["2a"]);
    stack.kill_witness(1);
    fs::rename(stack.path("stray.key"), stack.path("backend/export.key")).unwrap();
    let found = faults(&stack, "").concat();
    for words in ["ComC 2a does not answer", "export_key", "get them from 1"] {
        assert!(found.contains(words), "{found}");
    }
}

#[test]
fn a_stuck_sink_a_short_disk_and_an_old_scrub_show_in_doctor_and_in_the_metrics_that_the_rules_name() {
    let stack = Stack::start();
    let mut pump = stack.model("pump", crate::short_epochs());
    let forged = crate::altered(&pump.sign(0, 0, b"forged"));
    stack.send_in_turn([pump.frames(&[forged])]);
    let refuser = Server::start(|_, _| (400, Vec::new()));
    let settings = format!(
        "trust = 'elsewhere.json'\ntsa_url = '{0}'\ndatabase_capacity = '1MB'\nscrub_max_age = '1ms'\n\
         [[sinks]]\nname = 'siem'\ntype = 'splunk_hec'\nurl = '{0}'\nsecret_file = 'admin.token'",
        refuser.url
    );
    fs::write(stack.path("second.toml"), settings).unwrap();
    let (backend, url) = stack.serve(&[("SEALTRAIL_CONFIG", stack.path("second.toml").to_str().unwrap())]);
    assert!(stack.read("serve.log").contains("the variable SEALTRAIL_TRUST overrides"));
    signal(backend.0.id(), "SIGHUP");

    let metrics = wait_for("the sink to fail", || {
        let metrics =
            http::call("GET", &format!("{url}/api/v1/metrics"), Some(&stack.env["SEALTRAIL_TOKEN"]), b"").body;
        String::from_utf8(metrics)
            .ok()
            .filter(|text| text.contains("sink_up{sink=\"siem\"} 0") && text.contains("job_failures_total"))
    });
    let found = faults(&stack, &format!("--url {url}"));
    for area in ["sinks", "disk", "scrub"] {
        assert!(metrics.contains(&format!("faults{{area=\"{area}\"}} 1")), "{metrics}");
        assert!(found.iter().any(|fault| fault.starts_with(area)), "{found:?}");
    }

    let rules = fs::read_to_string(repository().join("deploy/alerts.yml")).unwrap();
    let named =
        rules.split(|it: char| !it.is_ascii_lowercase() && it != '_').filter(|word| word.starts_with("sealtrail_"));
    let of_witness = http::call("GET", &format!("{}/metrics", stack.witness_urls()[0]), None, b"").body;
    let served = metrics + &String::from_utf8(of_witness).unwrap();
    for name in named.filter(|name| !name.starts_with("sealtrail_agent")) {
        assert!(served.contains(&format!("# TYPE {} ", name.trim_end_matches("_total"))), "{name}");
    }
}

#[test]
fn a_change_of_provisioner_is_a_fault_until_every_share_has_made_it() {
    let stack = Stack::start();
    let [old, new] = ["provisioner/provisioner.key", "new.key"]
        .map(|file| run(&stack, &format!("keygen provisioner -o {file}")).expect(0).text().trim().to_owned());
    run(&stack, &format!("trust add-key provisioner {new}")).expect(0);
    let change = |share: u8| {
        let order = format!("{share}.json --share {share} --from {old} --to {new}");
        let keys = format!("--key provisioner/provisioner.key --key comc/custodian-{share}.key");
        run(&stack, &format!("comc order-provisioner {order} {keys}")).expect(0);
        run(&stack, &format!("comc change-provisioner {share}.json")).expect(0);
    };
    change(1);
    await_fault(&stack, "keys", "different provisioners");
    (2..=3).for_each(change);
    await_soundness(&stack);
}
