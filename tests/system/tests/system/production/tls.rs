//! The backend's certificate: replacing it, and what a client says of a bad one.

use std::fs;
use std::process::Command;

use sealtrail_stack::{Stack, signal, wait_for};

use super::{faults, run};

#[test]
fn sighup_brings_a_new_certificate_and_each_fault_of_one_is_said_in_words() {
    let stack = Stack::start();
    let issue = |days: u32, extensions: &str| {
        let line = format!(
            "req -x509 -days {days} -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=x -keyout tls.key -out tls.crt {extensions}"
        );
        sealtrail_stack::run(Command::new("openssl").args(line.split(' ')).current_dir(stack.path("")), b"").expect(0);
    };
    let leaf = |names: &str| format!("-addext basicConstraints=CA:FALSE -addext subjectAltName={names}");
    issue(3, &leaf("IP:127.0.0.1"));
    let [chain, key] = ["tls.crt", "tls.key"].map(|name| stack.path(name).display().to_string());
    let (backend, url) = stack.serve(&[("SEALTRAIL_TLS_CERTIFICATE", &chain), ("SEALTRAIL_TLS_KEY", &key)]);
    let reload = |words: &str| {
        let before = stack.read("serve.log").matches(words).count();
        signal(backend.0.id(), "SIGHUP");
        wait_for(words, || (stack.read("serve.log").matches(words).count() > before).then_some(()));
    };
    let call = || run(&stack, &format!("checkpoint --url {url} --ca tls.crt"));
    let is_expiring = || faults(&stack, &format!("--url {url} --ca tls.crt")).concat().contains("expires in 2 days");

    assert!(is_expiring());
    run(&stack, &format!("checkpoint --url {url}")).expect_error("set SEALTRAIL_CA to its root");
    let plain = stack.env["SEALTRAIL_URL"].replace("http:", "https:");
    run(&stack, &format!("checkpoint --url {plain} --ca tls.crt")).expect_error("does not speak TLS");
    let mut later = stack.command(&["checkpoint", "--url", &url, "--ca", "tls.crt"]);
    later
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("FAKETIME", "+9d")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    sealtrail_stack::run(&mut later, b"").expect_error("its certificate expired on");

    fs::write(&key, "half written").unwrap();
    reload("stays in use");
    call().expect(0);
    assert!(faults(&stack, &format!("--url {url} --ca tls.crt")).concat().contains("would not start again"));
    for (extensions, cause) in [
        (leaf("DNS:other.example"), "is for other.example, and not for 127.0.0.1"),
        ("-addext basicConstraints=CA:FALSE".into(), "no subject alternative name"),
        ("-addext subjectAltName=IP:127.0.0.1".into(), "marked as an authority's"),
    ] {
        issue(90, &extensions);
        reload("certificate again");
        assert!(!call().expect_error(cause).stderr.contains("SEALTRAIL_CA"));
    }
    issue(90, &leaf("IP:127.0.0.1"));
    reload("certificate again");
    call().expect(0);
    assert!(!is_expiring());
}
