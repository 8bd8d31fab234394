//! Provision, sign, send, audit, cat.

use std::fs;
use std::net::{TcpListener, TcpStream};

use sealtrail_avr_sim::{Avr, SECOND, firmware};
use sealtrail_stack::{Stack, alter, entries_of, repository};

use crate::{NONE, lines};

#[test]
fn payloads_come_back_byte_for_byte() {
    let stack = Stack::start();
    let awkward =
        [&b"cr\r\n\nnul\0\n\xff\xfe not utf-8\n'; DROP TABLE entries; --\n"[..], &[b'x'; 65_535], b"\nno newline"]
            .concat();
    let mut logs = vec![awkward];
    logs.extend(sealtrail_testkit::console_logs());
    for (number, mut log) in logs.into_iter().enumerate() {
        let name = format!("log{number}");
        stack.provision(&name, &[]);
        stack.send(&stack.sign(&name, &log));
        let audit = stack.audit_with(&name, &["--wait", "--strict"]);
        assert_eq!((audit.status, audit.findings()), (0, vec![]));
        if !log.ends_with(b"\n") {
            log.push(b'\n');
        }
        assert!(stack.run(&["cat", &name]).expect(0).stdout == log, "{name}");
    }
}

#[test]
fn every_scheme_and_suite_goes_from_the_signer_to_a_verified_bundle() {
    let stack = Stack::start();
    for (scheme, suite) in
        ["flrsha", "lrsha", "esem", "esem2"].into_iter().flat_map(|s| [(s, "ascon"), (s, "aes-sha256")])
    {
        let name = format!("{scheme}-{suite}");
        let key = format!("{name}.key");
        let said =
            stack.run(&["provision", &name, "--key-out", &key, "--scheme", scheme, "--suite", suite]).expect(0).stderr;
        assert_eq!(said.contains("not forward-secure"), scheme != "flrsha");
        let frames = [stack.sign(&name, lines(20)), stack.sign(&name, "after a restart\n")].concat();
        stack.send(&[alter(&entries_of(&frames)[5].1, |_| b"forged".into()), frames].concat());
        let audit = stack.audit(&name);
        assert_eq!((audit.counts(), audit.findings()), ([23, 0, 1], vec!["tampered 5-5".into()]), "{name}");
        assert_eq!(stack.findings(&name), audit.findings());

        stack.run(&["export", &name, "-o", &format!("{name}.zip"), "--withhold", "7"]);
        let verified = sealtrail_stack::Audit::of(&stack.run(&["verify", &format!("{name}.zip"), "--json"]).expect(1));
        assert_eq!((verified.counts(), verified.findings()), (audit.counts(), audit.findings()), "{name}");
    }
}

#[test]
fn a_simulated_avr_logs_through_a_reset_and_a_power_cut() {
    let stack = Stack::start();
    assert!(stack.run(&["provision", "board", "--image-out", "board.hex"]).expect(0).stderr.contains("years"));
    let mut board = Avr::new(&firmware("logger").unwrap(), &stack.read("board.hex")).unwrap();
    board.run(5 * SECOND).unwrap();
    board.reset();
    board.run(4 * SECOND + SECOND / 3).unwrap();
    board.cut(0);
    board.run(4 * SECOND).unwrap();
    stack.send(&board.take_output());
    let audit = stack.audit("board");
    assert_eq!(audit.status, 0, "{audit:?}");
    assert!(audit.counts()[0] >= 9 && audit.json["highest_index"].as_u64() > Some(512), "{audit:?}");
}

#[test]
fn sigterm_stops_everything_and_a_second_up_finds_it_as_it_was() {
    let mut stack = Stack::start();
    stack.provision("pump", &[]);
    stack.send(&stack.sign("pump", lines(10)));
    stack.audit("pump");
    stack.run(&["up", "--dir", ".", "--port", "0"]).expect_error("another `sealtrail up`");
    let token = stack.env["SEALTRAIL_TOKEN"].clone();
    let trust = stack.read("trust.json");
    let pids = ["backend.pid", "postgres.pid", "comc/1a/pid", "comc/3b/pid"].map(|file| stack.pid(file));

    assert_eq!(stack.stop(), Some(0));
    assert!(pids.iter().all(|pid| !fs::exists(format!("/proc/{pid}")).unwrap()));
    assert!(TcpStream::connect(stack.env["SEALTRAIL_URL"].trim_start_matches("http://")).is_err());

    stack.restart();
    assert_eq!((&stack.env["SEALTRAIL_TOKEN"], stack.read("trust.json")), (&token, trust));
    stack.send(&stack.sign("pump", "again\n"));
    let audit = stack.audit_with("pump", &["--wait", "--strict"]);
    assert_eq!((audit.status, audit.counts()), (0, [13, 0, 0]));
    assert_eq!(stack.findings("pump"), NONE);
}

#[test]
fn the_port_of_a_part_that_has_ended_goes_to_no_other_program() {
    let stack = Stack::start();
    stack.kill_all_comcs();
    stack.kill_witness(1);
    stack.kill_witness(2);
    let addresses = stack.read("comcs.json") + &stack.read("client.env");
    let ports: Vec<u16> = (addresses.split("127.0.0.1:").skip(1))
        .map(|rest| rest.split(|letter: char| !letter.is_ascii_digit()).next().unwrap().parse().unwrap())
        .collect();
    assert_eq!(ports.len(), 10);
    // Each port that is let go comes up about once in 7,000 tries.
    for _ in 0..10_000 {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        assert!(!ports.contains(&free.port()));
    }
}

#[test]
fn the_main_job_runs_on_the_real_enclave_and_every_verdict_says_how() {
    assert!(repository().join("target/enclave/comc.sgxs").exists(), "run `make enclave` first");
    let mut stack = Stack::start_with(&["--comc", "enclave"], &[]);
    let mode = if fs::exists("/dev/sgx_enclave").unwrap() { "hardware" } else { "simulated" };
    assert_eq!(stack.read("up.log").contains("software loader"), mode == "simulated");
    stack.provision("pump", &[]);
    stack.restart();
    let frames = stack.sign("pump", lines(30));
    stack.send(&[alter(&entries_of(&frames)[9].1, |_| b"forged".into()), frames].concat());
    let audit = stack.audit("pump");
    assert_eq!((audit.counts(), audit.findings()), ([31, 0, 1], vec!["tampered 9-9".into()]));
    assert_eq!(audit.json["comc_mode"], mode);
    assert_eq!(stack.get("/entries?limit=1")["entries"][0]["comc_mode"], mode);
}

#[test]
fn no_seed_and_no_token_is_stored_by_the_backend_or_logged() {
    let stack = Stack::start();
    let mut device = stack.model("pump", Default::default());
    let log = device.log(5);
    stack.send(&device.frames(&log));
    stack.audit("pump");
    let dump = stack.dump();
    let logs = ["up.log", "backend.log", "postgres.log", "comc/1a/log"].map(|log| stack.read(log)).concat();
    let secrets = device
        .seeds()
        .into_iter()
        .map(hex::encode)
        .chain([stack.env["SEALTRAIL_TOKEN"].clone(), stack.read("postgres.password")]);
    for secret in secrets {
        assert!(!dump.contains(&secret) && !dump.contains(&hex::encode(&secret)) && !logs.contains(&secret));
    }
    assert!(dump.contains(&hex::encode("line 3")), "the search can find what is there");
}

#[test]
fn the_commands_of_the_readme_work_as_they_stand() {
    let folder = tempfile::tempdir().unwrap();
    let _stack = Stack::start_in(&folder.path().join("stack"), &["--port", "0"], &[]);
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let commands = readme.split("```sh\n").nth(2).unwrap().split("```").next().unwrap();
    let path = format!("{}:/usr/bin:/bin", sealtrail_stack::binary().parent().unwrap().display());
    let mut shell = std::process::Command::new("bash");
    shell.args(["-e", "-o", "pipefail", "-c", commands]).env_clear().env("PATH", path).current_dir(&folder);
    let printed = sealtrail_stack::run(&mut shell, b"").expect(0).text();
    assert!(printed.contains("valve open\nvalve shut\n") && printed.contains("OK: the bundle"), "{printed}");
}
