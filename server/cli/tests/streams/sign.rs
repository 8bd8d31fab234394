//! `sealtrail sign` as a process: its input, its refusals, signals, and output that fails.
use crate::process::{Running, Site};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use sealtrail_power_cuts::judge::{Judge, check_one_signature_an_index, entries, index_of};
use sealtrail_protocol::{Parameters, Scheme, Suite};
use std::{
    fs::{self, File},
    io::Read,
    os::{fd::FromRawFd, unix::process::CommandExt},
    path::Path,
    process::{Command, Stdio},
    ptr, thread,
    time::Duration,
};

const DONE: (Option<i32>, String) = (Some(0), String::new());

fn site() -> Site {
    Site::new(Judge::with_epoch_length(16))
}

fn numbered(count: usize) -> Vec<u8> {
    (1..=count).flat_map(|number| format!("line {number}\n").into_bytes()).collect()
}

#[track_caller]
fn assert_error((status, errors): (Option<i32>, String), words: &str) {
    assert!(status == Some(2) && errors.contains(words), "{status:?}: {errors}");
}

#[test]
fn a_line_is_its_bytes_up_to_the_newline() {
    let mut site = site();
    let lines: [&[u8]; 7] = [b"\xef\xbb\xbfdos\r", b"", b"", b"nul\0\0", b"\xff\xfe", &[b'x'; 65_535], b"no newline"];
    assert_eq!(site.sign("--severity warning", &lines.join(&b'\n')), DONE);
    assert_eq!(site.sign("", b""), DONE);
    let audit = site.audit();
    assert_eq!((audit.findings(), &audit.lines[..]), (vec![], &lines.map(Vec::from)[..]));
    assert_eq!(entries(&site.read("stream"))[1][1], 0x08 | 4, "a warning, in Unix time");
}

#[test]
fn console_captures_come_back_byte_for_byte() {
    for bytes in sealtrail_testkit::console_logs() {
        let mut site = Site::new(Judge::with_epoch_length(256));
        assert_eq!(site.sign("", &bytes), DONE);
        assert_eq!(site.audit().lines.join(&b'\n'), bytes.strip_suffix(b"\n").unwrap_or(&bytes));
    }
}

#[test]
fn an_overlong_line_is_named_counted_and_never_held_whole() {
    let mut site = site();
    let mut sign = site.start("--close");
    sign.write(&[b"one\n", &[b'x'; 65_536][..], b"\nthree\n"].concat());
    (0..64).for_each(|_| sign.write(&[b'y'; 1 << 20]));
    // Not the peak of all memory: how much of the program's own file is mapped depends on the page cache.
    let status = fs::read_to_string(format!("/proc/{}/status", sign.0.id())).unwrap();
    let held = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok());
    assert!(held.is_some_and(|kilobytes: u32| kilobytes < 32 << 10), "{held:?}");
    sign.write(b"\nfive\n");
    sign.0.stdin = None;
    let ended = sign.end();
    for words in ["line 2 has 65536 bytes", "line 4 has 67108864 bytes", "the key was not closed"] {
        assert_error(ended.clone(), words);
    }
    assert_eq!(site.sign("", b"six\n"), DONE);
    assert_eq!(site.lines(), ["one", "three", "five", "six"]);
    assert_eq!((site.audit().findings(), site.audit().report.dropped), (vec![], 2));
}

#[test]
fn a_mistake_in_the_arguments_leaves_the_key_untouched() {
    let site = site();
    let key = site.read("key");
    site.append("input", "line\n");
    assert_error(site.start("absent").end(), "cannot open absent");
    assert_error(site.start(".").end(), "is a directory");
    assert_error(site.start("key").end(), "would publish the seeds");
    assert_error(site.start("--follow key").end(), "would publish the seeds");
    assert_error(site.start("--severity 8").end(), "expected 0 to 7");
    assert_error(site.start("--heartbeat 0s").end(), "longer than zero");
    assert_error(Running::start(site.command("input").stdout(site.appender("key"))).end(), "is the key file");
    assert_error(Running::start(site.command("input").stdout(site.appender("input"))).end(), "is the input file");

    let mut outer = 0;
    let mut inner = 0;
    // SAFETY: openpty gives two new descriptors, each of which gets one owner.
    let (_outer, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut outer, &mut inner, ptr::null_mut(), ptr::null(), ptr::null()), 0);
        (File::from_raw_fd(outer), File::from_raw_fd(inner))
    };
    assert_error(Running::start(site.command("input").stdout(terminal)).end(), "is a terminal");
    assert_eq!((site.read("key"), site.read("stream")), (key, vec![]));
}

#[test]
fn while_input_is_idle_lines_are_flushed_heartbeats_come_and_the_key_is_locked() {
    let site = site();
    let mut sign = site.start("--heartbeat 50ms");
    sign.write(b"at once\n");
    site.wait_for_line("at once");
    site.wait_for(|entries| entries.iter().filter(|entry| entry[1] >> 4 == 2).count() >= 3);
    assert_error(site.sign("", b"second\n"), "locked by another signer");
}

#[test]
fn a_signal_stops_cleanly_and_keeps_the_line_that_was_begun() {
    let mut site = site();
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut sign = site.start("");
        sign.write(format!("whole {signal}\nbegun").as_bytes());
        site.wait_for_line(&format!("whole {signal}"));
        sign.signal(signal);
        let (status, errors) = sign.end();
        assert!(status == Some(0) && errors.contains("line 2 has no end yet"), "{errors}");
    }
    assert_eq!(site.sign("", b""), DONE);
    assert_eq!(site.lines(), ["whole 2", "begun", "whole 15", "begun"]);
    assert_eq!(site.audit().findings(), []);
}

#[test]
fn a_signal_in_the_middle_of_a_file_says_how_far_it_got() {
    let mut site = Site::new(Judge::with_epoch_length(256));
    site.append("input", numbered(100_000));
    let mut sign = Running::start(site.command("input").stdout(Stdio::piped()));
    let mut output = sign.0.stdout.take().unwrap();
    let mut frames = vec![0; 1000];
    output.read_exact(&mut frames).unwrap();
    sign.signal(libc::SIGTERM);
    output.read_to_end(&mut frames).unwrap();
    site.append("stream", frames);
    let lines = site.lines();
    assert_eq!(*lines.last().unwrap(), format!("line {}", lines.len()));
    assert_error(sign.end(), &format!("stopped by a signal after line {};", lines.len()));
}

#[test]
fn a_close_ends_the_log_and_the_key() {
    let mut site = site();
    assert_eq!(site.sign("--close", b"last\n"), DONE);
    assert!(site.audit().report.closed);
    assert_error(site.sign("", b"more\n"), "is closed");
}

#[test]
fn the_index_limit_names_the_first_line_left_unsigned() {
    let mut site = Site::new(Judge::new(Parameters { epoch_length: 4, index_limit: 8, ..Parameters::default() }));
    assert_error(site.sign("", &numbered(10)), "stopped at line 7: key file key has reached its index limit");
    assert_eq!(site.lines().len(), 6);
}

#[test]
fn killed_at_any_moment_and_run_again_it_leaves_only_notices() {
    let mut site = Site::new(Judge::with_epoch_length(4));
    let mut rng = SmallRng::seed_from_u64(1);
    site.append("endless", numbered(200_000));
    for round in 0..120 {
        let before = fs::metadata(site.path("key")).unwrap().modified().unwrap();
        let sign = site.start("endless");
        // Most kills count from the first write to the key, so that a slow start does not waste them.
        while round % 8 != 0 && fs::metadata(site.path("key")).unwrap().modified().unwrap() == before {
            thread::sleep(Duration::from_micros(50));
        }
        thread::sleep(Duration::from_micros(rng.random_range(0..1 << (8 + round % 7))));
        sign.signal(libc::SIGKILL);
        assert_eq!(sign.end(), (None, String::new()));
        let stream = site.read("stream");
        let released = entries(&stream[stream.len().saturating_sub(1000)..]).iter().map(|entry| index_of(entry)).max();
        site.judge.check_seeds(&site.read("key"), released).unwrap();
    }
    assert_eq!(site.sign("", b"the end\n"), DONE);
    check_one_signature_an_index(&entries(&site.read("stream"))).unwrap();
    assert_eq!(site.lines().last().unwrap(), "the end");
    assert!(!site.audit().findings().is_empty());
}

#[test]
fn a_full_disk_stops_it_and_the_torn_frame_harms_no_other() {
    let mut site = site();
    site.append("input", numbered(1000));
    assert_error(
        Running::start(site.command("input").stdout(File::create("/dev/full").unwrap())).end(),
        "No space left",
    );

    let mut command = site.command("input");
    // SAFETY: both calls are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 20_000, rlim_max: 20_000 });
            Ok(())
        });
    }
    assert_error(Running::start(&mut command).end(), "cannot write frames");
    assert_ne!(site.read("stream")[19_999], 0, "the last frame is torn");
    assert_eq!(site.sign("", b"the end\n"), DONE);
    assert_eq!(site.lines().last().unwrap(), "the end");
}

#[test]
fn a_closed_pipe_stops_it() {
    let mut site = site();
    let mut sign = Running::start(site.command("").stdout(Stdio::piped()));
    let mut output = sign.0.stdout.take().unwrap();
    let mut frames = vec![0; 87];
    output.read_exact(&mut frames).unwrap();
    drop(output);
    site.append("stream", frames);
    // Another test's child may hold the pipe open between its fork and its exec, so one line might not be enough.
    while sign.0.try_wait().unwrap().is_none() {
        let _ = std::io::Write::write_all(sign.0.stdin.as_mut().unwrap(), b"unheard\n");
        thread::sleep(Duration::from_millis(50));
    }
    assert_error(sign.end(), "Broken pipe");
    assert_eq!(site.sign("", b"heard\n"), DONE);
    assert_eq!((site.lines(), site.audit().findings()), (vec!["heard".into()], vec![("possibly_lost", 1, 15)]));
}

#[test]
fn a_c_program_built_on_the_installed_cmake_package_shares_the_key_file() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let program = "target/cmake/sign_arguments";
    let make = Command::new("make").current_dir(&root).arg(program).env_remove("MAKEFLAGS").output().unwrap();
    assert!(make.status.success(), "{}", String::from_utf8_lossy(&make.stderr));
    let mut site = site();
    assert_eq!(Running::start(site.program(root.join(program)).args(["key", "from", "C"])).end(), DONE);
    assert_eq!(site.sign("", b"from Rust\n"), DONE);
    assert_eq!(site.lines(), ["from", "C", "from Rust"]);
    assert_eq!(site.audit().findings(), []);
}

#[test]
fn every_scheme_signs_in_both_suites_across_restarts_and_a_close_erases_its_key() {
    for (&scheme, &suite) in Scheme::ALL.iter().flat_map(|scheme| Suite::ALL.iter().map(move |suite| (scheme, suite))) {
        let mut site = Site::new(Judge::with_scheme(scheme, suite, 16));
        assert_eq!(site.sign("", &numbered(20)), DONE);
        assert_eq!(site.judge.holds_factory_secret(&site.read("key")), !scheme.is_forward_secure());
        assert_eq!(site.sign("--close", b"last"), DONE);
        let audit = site.audit();
        assert_eq!((audit.findings(), audit.lines.len(), audit.report.closed), (vec![], 21, true), "{scheme}, {suite}");
        assert!(!site.judge.holds_factory_secret(&site.read("key")));
    }
}

#[test]
fn records_after_their_lengths_may_hold_any_byte_and_half_of_one_is_not_signed() {
    let mut site = Site::new(Judge::with_epoch_length(256));
    let records: [&[u8]; 4] = [b"a\nb", b"", &[b'\n'; 65_535], b"\xff\xfe"];
    let prefixed = |record: &[u8]| [&(record.len() as u32).to_be_bytes(), record].concat();
    assert_eq!(site.sign("--length-prefixed", &records.map(prefixed).concat()), (Some(0), String::new()));
    for (input, words) in [(prefixed(&[0; 65_536]), "over 65535 bytes"), (b"plain text\n".into(), "inside record 1")] {
        let (status, errors) = site.sign("--length-prefixed", &input);
        assert!(status == Some(2) && errors.contains(words), "{errors}");
    }
    assert!(site.audit().lines == records && site.audit().report.dropped == 2);
}

#[test]
fn utf_16_keeps_its_bytes_and_is_named() {
    let mut site = Site::new(Judge::with_epoch_length(256));
    let (status, errors) = site.sign("", b"\xff\xfea\0\n\0");
    assert!(status == Some(0) && errors.contains("UTF-16"), "{errors}");
    assert_eq!(site.audit().lines, [&b"\xff\xfea\0"[..], b"\0"]);
}

#[test]
fn the_key_is_kept_out_of_swap_and_of_core_dumps() {
    let site = Site::new(Judge::with_epoch_length(256));
    let mut sign = site.start("");
    sign.write(b"one\n");
    site.wait_for_line("one");
    let about = |file, name| {
        let text = std::fs::read_to_string(format!("/proc/{}/{file}", sign.0.id())).unwrap();
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    assert!(about("status", "VmLck:") > Some(0));
    assert_eq!(about("limits", "Max core file size"), Some(0));
}
