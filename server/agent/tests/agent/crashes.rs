//! Exactly once: through a kill at each step, a failing or full disk, and a backend that is away.

use std::fs;

use sealtrail_power_cuts::judge::Judge;
use sealtrail_signer::Signer;
use sealtrail_testkit::skip;

use crate::host::{Host, PROGRAM, numbered, text};
use crate::support::wait_until;

#[test]
fn a_kill_at_each_write_and_sync_leaves_each_line_once_and_no_finding() {
    let mut host = Host::with(Judge::with_epoch_length(8));
    let mut lines = Vec::new();
    for (call, steps) in [("fdatasync", 18), ("pwrite64", 12), ("fsync", 9), ("/^rename", 5)] {
        for step in 1..=steps {
            let mut new = numbered(&format!("{call} {step}"), 0..40);
            new[3] = format!("{}{}", "x".repeat(if step % 6 == 0 { 150_000 } else { 0 }), new[3]);
            host.append("app.log", text(&new));
            lines.extend(new);
            let strace = format!("strace -D -qq -o /dev/null -e trace={call} -e inject={call}:signal=KILL:when={step}");
            assert_eq!(host.start_under(&strace, "--file app.log").end(), None, "{}", host.log());
        }
    }
    let agent = host.start("--file app.log");
    host.await_line(lines.last().unwrap());
    agent.stop();
    assert!(host.lines() == lines);
    host.expect_clean_audit();
}

#[test]
fn a_commit_that_fails_is_undone_and_made_again() {
    let mut host = Host::new();
    let lines = numbered("line", 0..1000);
    host.append("app.log", text(&lines));
    let strace = "strace -D -qq -o /dev/null -e trace=/^rename -e inject=/^rename:error=ENOSPC:when=3..5";
    let _agent = host.start_under(strace, "--file app.log");
    host.await_line("line 999");
    assert!(host.log().contains("No space left") && host.lines() == lines);
    host.expect_clean_audit();
}

#[test]
fn a_disk_that_fills_while_the_backend_is_away_loses_nothing() {
    let mut host = Host::new();
    fs::create_dir(host.path("spool")).unwrap();
    if !host.command("unshare -rm mount -t tmpfs none spool").output().unwrap().status.success() {
        return skip("the agent on a full disk: this user cannot mount a tmpfs in a namespace");
    }
    let lines = numbered("line", 0..4000);
    host.append("app.log", text(&lines));
    host.backend.store().failing = Some(503);
    let script =
        format!("mount -t tmpfs -o size=200k none spool && exec {PROGRAM} --key key --spool spool --file app.log");
    let _agent = host.spawn(host.command("unshare -rm sh -c").arg(script));
    wait_until("the disk is full", || host.log().contains("No space left"));
    host.backend.store().failing = None;
    host.await_line("line 3999");
    assert!(host.lines() == lines);
    host.expect_clean_audit();
}

#[test]
fn a_full_spool_stops_the_reading_and_the_status_says_what_is_behind() {
    let mut host = Host::new();
    let lines = numbered("line", 0..6000);
    host.append("app.log", text(&lines[..5000]));
    host.backend.store().failing = Some(503);
    let agent = host.start("--file app.log --spool-limit 256KiB");
    host.await_fault("the spool is full");
    host.await_fault("503");
    assert!(host.status()["inputs"][0]["unread_bytes"].as_u64().unwrap() > 0);
    let said = host.command(&format!("{PROGRAM} status --spool spool")).output().unwrap();
    assert!(said.status.code() == Some(1) && String::from_utf8(said.stdout).unwrap().contains("KiB behind"));

    host.run("mv app.log app.log.1");
    host.run("gzip app.log.1");
    host.append("app.log", text(&lines[5000..]));
    drop(agent);
    host.backend.store().failing = None;
    let _agent = host.start("--file app.log --spool-limit 256KiB");
    host.await_line("line 5999");
    assert!(host.lines() == lines);
    host.expect_clean_audit();
    wait_until("all is well", || host.status()["faults"] == serde_json::json!([]));
}

#[test]
fn the_agent_vouches_for_no_epoch_that_another_signer_opened() {
    let mut host = Host::new();
    host.append("app.log", "one\n");
    let agent = host.start("--file app.log");
    host.await_line("one");
    drop(agent);
    let mut elsewhere = Vec::new();
    let mut signer = Signer::open(host.path("key"), &mut elsewhere).unwrap();
    signer.log(6, b"signed by hand").unwrap();
    signer.flush().unwrap();
    drop(signer);
    host.append("app.log", "two\n");
    let _agent = host.start("--file app.log");
    host.await_line("two");
    let audit = host.judge.audit(&[host.backend.store().frames.concat(), elsewhere].concat());
    assert!(audit.findings().iter().all(|(kind, ..)| *kind == "possibly_lost"), "{:?}", audit.findings());
}
