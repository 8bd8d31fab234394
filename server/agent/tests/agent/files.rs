//! Files: which are found, and what their lines become.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use sealtrail_protocol::content::LossCause;

use crate::host::{Host, numbered, text};
use crate::support::wait_until;

#[test]
fn each_file_is_read_from_its_start_under_its_own_name_and_keeps_its_bytes() {
    let mut host = Host::new();
    host.append("logs/a.log", b"\xef\xbb\xbfone\r\n\n\xff\0\ttwo\n");
    host.append("logs/a.log.1", "history\n");
    host.append("logs/a.txt", "another\n");
    let agent = host.start("--file logs/**/*.log");
    host.await_line("two");
    // A log that turns up later is new, and so are its rotations.
    host.append("staged/b.log.1", "three\n");
    host.append("staged/b.log", "four\n");
    fs::rename(host.path("staged"), host.path("logs/pod")).unwrap();
    host.await_line("four");
    fs::write(host.path("logs").join(OsStr::from_bytes(b"\xff.log")), "five\n").unwrap();
    host.await_line("five");
    agent.stop();
    host.append("logs/a.log", "six\n");
    let _agent = host.start("--file logs/**/*.log");
    host.await_line("six");

    let found: Vec<_> =
        host.messages().into_iter().map(|it| (it.source.rsplit("logs/").next().unwrap().to_owned(), it.text)).collect();
    let expected: [(&str, &[u8]); 7] = [
        ("a.log", b"\xef\xbb\xbfone\r"),
        ("a.log", b""),
        ("a.log", b"\xff\0\ttwo"),
        ("pod/b.log", b"three"),
        ("pod/b.log", b"four"),
        ("\u{fffd}.log", b"five"),
        ("a.log", b"six"),
    ];
    assert_eq!(found, expected.map(|(source, text)| (source.to_owned(), text.to_vec())));
    host.expect_clean_audit();
}

#[test]
fn a_pattern_that_names_rotations_links_and_the_spool_too_signs_each_line_once() {
    let mut host = Host::new();
    host.append("app.1.log", "one\n");
    host.append("app.log", "two\n");
    std::os::unix::fs::symlink("app.log", host.path("current.log")).unwrap();
    let _agent = host.start("--file *.log --file app.* --file spool/**/*");
    host.await_line("two");
    host.run("mv app.1.log app.2.log");
    host.run("mv app.log app.1.log");
    host.append("app.log", "three\n");
    host.append("z.log", "last\n");
    host.await_line("last");
    host.await_line("three");
    assert_eq!(host.lines().into_iter().filter(|line| line != "last").collect::<Vec<_>>(), ["one", "two", "three"]);
    host.expect_clean_audit();
}

#[test]
fn a_rule_joins_a_stack_trace_and_reads_its_severity_and_time() {
    let host = Host::new();
    let trace = "2026-03-01 12:00:00,250 ERROR failed\njava.io.IOException: full\n\tat A.b(A.java:1)";
    host.append("java.log", format!("{trace}\n2026-03-01 12:00:01,000 NOISE last\n"));
    host.append("plain.log", "2026-03-01T13:00:00.5+01:00 plain\n");
    host.append("web.log", "10.0.0.1 [01/Mar/2026:13:00:02 +0100] GET\n");
    let _agent = host.start_with(
        r#"
        [[file]]
        path = "java.log"
        starts = '^\d{4}-'
        time_pattern = '^\S+ \S+'
        severity_pattern = '^\S+ \S+ (\w+)'
        severity = "notice"
        [[file]]
        path = "web.log"
        time_pattern = '\[(.*?)\]'
        time_format = "%d/%b/%Y:%H:%M:%S %z"
        [[file]]
        path = "*.log"
        "#,
    );
    host.await_line("NOISE last");
    let noon = 1_772_366_400_000;
    let mut found: Vec<_> = host.messages().into_iter().map(|it| (it.time - noon, it.severity, it.text)).collect();
    found.sort();
    assert_eq!(Vec::from_iter(found.iter().map(|it| (it.0, it.1))), [(250, 3), (500, 6), (1000, 5), (2000, 6)]);
    assert_eq!(found[0].2, trace.as_bytes());
}

#[test]
fn a_long_line_is_signed_in_parts_that_cut_no_character() {
    let mut host = Host::new();
    let lines = ["x".repeat(65_000), "上".repeat(100_000), "y".repeat(65_535), "end".into()];
    host.append("app.log", text(&lines));
    let _agent = host.start("--file app.log");
    host.await_line("end");
    assert!(host.lines() == lines);
    assert_eq!(Vec::from_iter(host.messages().iter().map(|it| it.parts)), [1, 5, 2, 1]);
    assert!(host.read(|entry| Some(str::from_utf8(entry.message()?.text).is_ok())).iter().all(|is_text| *is_text));
    host.expect_clean_audit();
}

#[test]
fn utf_16_is_decoded_and_cut_only_at_its_own_line_ends() {
    let lines =
        ["door opened".into(), "上 level \u{a00} alarm".into(), format!("x{}", "😀".repeat(40_000)), "end".into()];
    let units = |bom: &str| Vec::from_iter(format!("{bom}{}", text(&lines)).encode_utf16());
    for (bytes, setting) in [
        (Vec::from_iter(units("\u{feff}").into_iter().flat_map(u16::to_le_bytes)), ""),
        (Vec::from_iter(units("\u{feff}").into_iter().flat_map(u16::to_be_bytes)), ""),
        (Vec::from_iter(units("").into_iter().flat_map(u16::to_le_bytes)), "encoding = 'utf-16le'"),
    ] {
        let host = Host::new();
        host.append("app.log", bytes);
        let _agent = host.start_with(&format!("[[file]]\npath = 'app.log'\n{setting}"));
        host.await_line("end");
        assert!(host.lines() == lines);
    }
}

#[test]
fn a_busy_log_under_logrotate_arrives_once_and_in_order_through_kills() {
    let mut host = Host::new();
    let settings = "rotate 20\ncreate\ncompress\ndelaycompress";
    host.append("rotate.conf", format!("{} {{\n{settings}\n}}\n", host.path("app.log").display()));
    host.run("chmod 600 rotate.conf");
    host.append("app.log", "");
    let mut agent = host.start("--file app.log");
    host.await_start();
    let lines = numbered("line", 0..3000);
    for (round, lines) in lines.chunks(250).enumerate() {
        lines.iter().for_each(|line| host.append("app.log", format!("{line}\n")));
        host.run("/usr/sbin/logrotate --force --state rotate.state rotate.conf");
        std::thread::sleep(std::time::Duration::from_millis(round as u64 * 15));
        if round % 3 == 1 {
            drop(agent);
            agent = host.start("--file app.log");
        }
    }
    host.await_line("line 2999");
    assert!(host.lines() == lines);
    host.expect_clean_audit();
}

#[test]
fn a_file_that_went_while_the_agent_was_stopped_is_signed_as_lost_once() {
    let host = Host::new();
    host.append("app.log", "one\n");
    let agent = host.start("--file app.log");
    host.await_line("one");
    agent.stop();
    fs::remove_file(host.path("app.log")).unwrap();
    let agent = host.start("--file app.log");
    wait_until("the loss arrives", || !host.losses().is_empty());
    drop(agent);
    host.append("app.log", "two\n");
    let _agent = host.start("--file app.log");
    host.await_line("two");
    assert_eq!(host.loss_causes(), [LossCause::Gone]);
    assert!(host.losses()[0].source.as_ref().unwrap().ends_with("/app.log"));
}
