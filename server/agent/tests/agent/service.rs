//! The agent as a service: its settings, its key, its heartbeat and its metrics.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use sealtrail_power_cuts::judge::Judge;
use sealtrail_protocol::Parameters;
use sealtrail_protocol::entry::Kind;

use crate::host::{Host, PROGRAM, numbered, text};
use crate::support::{Port, wait_until};

#[test]
fn it_beats_serves_metrics_and_keeps_its_key_out_of_swap_and_core_dumps() {
    let host = Host::new();
    let port = Port::reserve();
    host.append("a\"b.log", "one\n");
    let agent = host.start(&format!("--file *.log --heartbeat 100ms --metrics {}", port.1));
    wait_until("it beats", || host.read(|entry| (entry.header.kind() == Kind::Heartbeat).then_some(())).len() >= 2);
    host.await_start();
    let mut scraper = TcpStream::connect(port.1).unwrap();
    scraper.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let mut metrics = String::new();
    scraper.read_to_string(&mut metrics).unwrap();
    for line in ["sealtrail_agent_messages_total 1\n", "sealtrail_agent_faults 0\n", "/a\\\"b.log\"} 0\n"] {
        assert!(metrics.contains(line), "{metrics}");
    }

    let about = |file, name| {
        let text = fs::read_to_string(format!("/proc/{}/{file}", agent.0.0.id())).unwrap();
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    assert!(about("status", "VmLck:") > Some(0));
    assert_eq!(about("limits", "Max core file size"), Some(0));
}

#[test]
fn it_warns_before_the_index_limit_and_a_new_key_goes_on_at_the_next_line() {
    let mut host = Host::with(Judge::new(Parameters { epoch_length: 16, index_limit: 160, ..Parameters::default() }));
    let lines = numbered("line", 0..200);
    host.append("app.log", text(&lines[..140]));
    let agent = host.start("--file app.log");
    host.await_fault("indexes left");
    crate::support::wait_until("it warns", || host.log().contains("indexes left"));
    host.append("app.log", text(&lines[140..]));
    assert_eq!(agent.end(), Some(2));
    assert!(host.log().contains("has reached its index limit"));

    let next = Host::new();
    fs::rename(next.path("key"), host.path("key")).unwrap();
    let _agent = host.start("--file app.log");
    let arrived = |host: &Host| {
        let mut stream = host.backend.store().frames.concat();
        let entries = sealtrail_protocol::frame::decode_all(&mut stream).map(|frame| frame.unwrap().1);
        Vec::from_iter(entries.filter_map(|entry| Some(String::from_utf8_lossy(entry.message()?.text).into_owned())))
    };
    wait_until("the rest arrives", || arrived(&host).len() >= lines.len());
    assert_eq!(arrived(&host), lines);
    let old = host.judge.factory.device_id;
    let mut frames = host.backend.store().frames.clone();
    frames
        .retain(|frame| sealtrail_protocol::frame::unwrap(&mut frame[..frame.len() - 1].to_vec()).unwrap().0.0 == old);
    assert_eq!(host.judge.audit(&frames.concat()).report.exit_status(true), 0);
}

#[test]
fn a_wrong_setting_is_named_and_spends_nothing_of_the_key() {
    let host = Host::new();
    let key = fs::read(host.path("key")).unwrap();
    host.append("taken", "");
    for (settings, cause) in [
        ("", "nothing to read"),
        ("token = 'st_secret'", "line 1: unknown field `token`"),
        ("heartbeat = 'often'\n[journal]", "line 1"),
        ("[[file]]\npath = '.'", "that is a folder"),
        ("[[file]]\npath = 'a'\nstarts = '('", "`starts`"),
        ("[[file]]\npath = 'a'\nstarts = 'a'\ncontinues = 'b'", "not both"),
        ("[[file]]\npath = 'a'\nencoding = 'ebcdic'", "`encoding`"),
        ("[[file]]\npath = 'a'\nseverity = 'loud'", "`severity`"),
        ("[journal]\ndirectory = 'nowhere'", "is not there"),
        ("[syslog]\nsocket = 'taken'", "something else has that name"),
    ] {
        fs::write(host.path("agent.out"), "").unwrap();
        assert_eq!(host.start_with(settings).end(), Some(2));
        assert!(host.log().contains(cause) && !host.log().contains("st_secret"), "{}", host.log());
    }
    assert_eq!(fs::read(host.path("key")).unwrap(), key);
    let status = host.command(&format!("{PROGRAM} status --spool spool")).output().unwrap();
    assert_eq!((status.status.code(), &host.status()["running"]), (Some(1), &false.into()));
}

#[test]
fn a_place_of_version_1_resumes_and_a_later_or_damaged_one_is_named() {
    let host = Host::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/agent-v1/place.json");
    let place = fs::read_to_string(fixture).unwrap().replace("/srv/app", host.folder.path().to_str().unwrap());
    for (text, cause) in [(&place[..50], "is damaged"), ("{\"version\":2}", "version 2")] {
        fs::create_dir_all(host.path("spool")).unwrap();
        fs::write(host.path("spool/place.json"), text).unwrap();
        assert_eq!(host.start("--file app.log").end(), Some(2));
        assert!(host.log().contains(cause));
    }
    fs::write(host.path("spool/place.json"), place).unwrap();
    host.append("app.log.1", "one\ntwo\nthree\n");
    host.append("app.log", "four\n");
    let _agent = host.start("--file app.log");
    host.await_line("four");
    assert_eq!((host.lines(), host.losses()), (vec!["three".into(), "four".into()], vec![]));
}
