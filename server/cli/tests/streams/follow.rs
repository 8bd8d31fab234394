//! `sealtrail sign --follow`.
use crate::process::{Running, Site};
use crate::support::wait_until;
use sealtrail_power_cuts::judge::Judge;
use std::{collections::BTreeSet, fs, process::Stdio, time::SystemTime};

fn site_with(first_lines: &str) -> Site {
    let site = Site::new(Judge::with_epoch_length(256));
    site.append("app.log", first_lines);
    site
}

fn follow_until(site: &Site, line: &str) -> Running {
    let sign = site.start("--follow app.log");
    site.wait_for_line(line);
    sign
}

/// Returns standard error.
fn stop(sign: Running) -> String {
    sign.signal(libc::SIGTERM);
    let (status, errors) = sign.end();
    assert_eq!(status, Some(0), "{errors}");
    errors
}

fn rename(site: &Site, from: &str, to: &str) {
    fs::rename(site.path(from), site.path(to)).unwrap();
}

fn copy_and_truncate(site: &Site, copy: &str) {
    fs::copy(site.path("app.log"), site.path(copy)).unwrap();
    site.appender("app.log").set_len(0).unwrap();
}

#[test]
fn a_restart_resumes_at_the_line_that_was_begun() {
    let mut site = site_with("one\ntw");
    stop(follow_until(&site, "one"));
    site.append("app.log", "o\nthree\n");
    assert_eq!(stop(follow_until(&site, "three")), "");
    assert_eq!(site.lines(), ["one", "two", "three"]);
    assert_eq!(site.audit().findings(), []);
}

#[test]
fn a_renamed_file_is_read_until_its_writer_moves_to_the_new_one() {
    let mut site = site_with("one\n");
    let sign = follow_until(&site, "one");
    rename(&site, "app.log", "app.log.1");
    site.append("app.log", "");
    site.append("app.log.1", "late\n");
    site.wait_for_line("late");
    site.append("app.log.1", "later, with no newline");
    site.append("app.log", "new\n");
    site.wait_for_line("new");
    assert_eq!(stop(sign), "");
    assert_eq!(site.lines(), ["one", "late", "later, with no newline", "new"]);
}

#[test]
fn lines_that_were_copied_away_before_a_truncation_are_signed_from_the_copy() {
    let mut site = site_with("one\n");
    let sign = follow_until(&site, "one");
    sign.signal(libc::SIGSTOP);
    site.append("app.log", "two\n");
    copy_and_truncate(&site, "app.log-20250101");
    site.append("app.log", "three, longer than the old file\n");
    sign.signal(libc::SIGCONT);
    site.wait_for_line("three, longer than the old file");
    assert_eq!(stop(sign), "");
    assert_eq!(site.lines(), ["one", "two", "three, longer than the old file"]);
}

#[test]
fn rotations_while_it_is_down_lose_and_repeat_nothing() {
    let mut site = site_with("one\n");
    site.append("app.log.gz", "compressed\n");
    stop(follow_until(&site, "one"));
    site.append("app.log", "two\n");
    for (old, text) in [("app.log.3", "three\n"), ("app.log.2", "four\n"), ("app.log.1", "five\n")] {
        rename(&site, "app.log", old);
        site.append("app.log", text);
    }
    assert_eq!(stop(follow_until(&site, "five")), "");
    assert_eq!(site.lines(), ["one", "two", "three", "four", "five"]);
}

#[test]
fn a_file_that_is_gone_is_reported_and_the_newer_ones_are_signed() {
    let mut site = site_with("one\n");
    stop(follow_until(&site, "one"));
    fs::remove_file(site.path("app.log")).unwrap();
    for (name, text, time) in
        [("app.log.3", "old\n", SystemTime::UNIX_EPOCH), ("app.log.1", "two\n", SystemTime::now())]
    {
        site.append(name, text);
        site.appender(name).set_modified(time).unwrap();
    }
    site.append("app.log", "three\n");
    assert!(stop(follow_until(&site, "three")).contains("is gone or was truncated"));
    let audit = site.judge.audit(&site.read("stream"));
    assert_eq!(audit.lines, ["one", "two", "three"].map(str::as_bytes));
    assert_eq!(audit.findings(), [("lost_input", 257, 257)]);
}

#[test]
fn lines_that_a_pipe_took_and_its_reader_lost_are_sent_again() {
    let mut site = site_with("one\ntwo\n");
    let sign = Running::start(site.command("--follow app.log").stdout(Stdio::piped()));
    wait_until("the cursor moves", || String::from_utf8_lossy(&site.read("key.follow")).contains("\"lines\":2"));
    stop(sign);
    site.append("app.log", "three\n");
    let mut sign = Running::start(site.command("--follow app.log").stdout(Stdio::piped()));
    let (mut pipe, mut stream) = (sign.0.stdout.take().unwrap(), site.appender("stream"));
    let reader = std::thread::spawn(move || std::io::copy(&mut pipe, &mut stream).unwrap());
    site.wait_for_line("three");
    stop(sign);
    reader.join().unwrap();
    assert_eq!(site.lines(), ["one", "two", "three"]);
    assert_eq!(site.audit().findings(), []);
}

#[test]
fn a_kill_may_repeat_lines_but_loses_none() {
    let mut site = site_with("");
    for round in 0..8 {
        site.append("app.log", (0..500).map(|number| format!("{}\n", round * 500 + number)).collect::<String>());
        follow_until(&site, &(round * 500).to_string()).signal(libc::SIGKILL);
    }
    // A line that no earlier run can have signed shows that this one is ready for its signal.
    site.append("app.log", "4000\n");
    stop(follow_until(&site, "4000"));
    let signed: BTreeSet<u32> = site.lines().iter().map(|line| line.parse().unwrap()).collect();
    assert!(signed.into_iter().eq(0..=4000));
}

#[test]
fn a_damaged_or_newer_cursor_is_named_as_that() {
    let site = site_with("one\n");
    for (text, words) in [
        ("sealtrail-follow 1 2", "is damaged"),
        ("sealtrail-follow 2 {", "is damaged"),
        ("sealtrail-follow 3 1", "version \"3\", which"),
    ] {
        fs::write(site.path("key.follow"), text).unwrap();
        let (status, errors) = site.start("--follow app.log").end();
        assert!(status == Some(2) && errors.contains(words), "{errors}");
    }
}

#[test]
fn it_goes_on_from_a_cursor_of_version_2() {
    let mut site = site_with("four\n");
    site.append("app.log.1", "one\ntwo\nthree\n");
    fs::write(site.path("key.follow"), include_str!("../../../../tests/fixtures/agent-v1/app.log.follow")).unwrap();
    assert_eq!(stop(follow_until(&site, "four")), "");
    assert_eq!(site.lines(), ["three", "four"]);
}

#[test]
fn a_cursor_of_version_1_is_found_in_an_archive_and_older_rotations_stay_unread() {
    let mut site = site_with("four\n");
    site.append("app.log.2", "signed long ago\n");
    site.append("app.log.1", "one\ntwo\nthree\n");
    assert!(site.program("gzip").arg("app.log.1").status().unwrap().success());
    fs::write(site.path("key.follow"), include_str!("../../../../tests/fixtures/signer-v1/app.log.follow")).unwrap();
    assert_eq!(stop(follow_until(&site, "four")), "");
    assert_eq!(site.lines(), ["three", "four"]);
}

#[test]
fn it_goes_on_from_a_cursor_of_version_1() {
    let mut site = site_with("one\ntwo\nthree\n");
    fs::write(site.path("key.follow"), include_str!("../../../../tests/fixtures/signer-v1/app.log.follow")).unwrap();
    assert_eq!(stop(follow_until(&site, "three")), "");
    assert_eq!(site.lines(), ["three"]);
}
