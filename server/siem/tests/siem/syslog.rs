//! Against Debian's rsyslog, and against receivers that fail.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use sealtrail_api::Payload;
use sealtrail_api::event::{Body, Event};
use sealtrail_siem::Format;
use serde_json::Value;

use crate::harness::{MemoryFeed, Sink, examples};
use crate::samples::{default_events, entry, lines, numbered};
use crate::support::{Port, Process, make_certificates, wait_until};

fn rsyslog(folder: &Path, port: &Port, config: &str) -> Process {
    let input = format!("address=\"127.0.0.1\" port=\"{}\"", port.1.port());
    fs::write(folder.join("rsyslog.conf"), config.replace("port=\"6514\"", &input)).unwrap();
    let mut command = Command::new("/usr/sbin/rsyslogd");
    let process = Process(command.args(["-n", "-i", "NONE", "-f"]).arg(folder.join("rsyslog.conf")).spawn().unwrap());
    port.await_server();
    process
}

/// rsyslog's defaults, writing the fields that it parsed and then the message.
fn plain_rsyslog(folder: &Path, port: &Port) -> Process {
    let fields = "%protocol-version% %pri-text% %timereported:::date-rfc3339% %hostname% %app-name% %msgid%";
    let config = format!(
        r#"module(load="imtcp")
        template(name="parsed" type="string" string="{fields}\t%msg%\n")
        ruleset(name="test") {{ action(type="omfile" file="{}/sealtrail.ndjson" template="parsed") }}
        input(type="imtcp" port="6514" ruleset="test")"#,
        folder.display()
    );
    rsyslog(folder, port, &config)
}

/// The lines that rsyslog wrote, once the last event is among them.
fn received(folder: &Path, sent: &[Event]) -> Vec<String> {
    let read = || fs::read_to_string(folder.join("sealtrail.ndjson")).unwrap_or_default();
    wait_until("rsyslog has written the last event", || {
        read().contains(&sent.last().unwrap().id) && read().ends_with('\n')
    });
    read().lines().map(str::to_owned).collect()
}

fn table(port: &Port, more: &str) -> String {
    format!("[[sinks]]\nname='test'\ntype='syslog'\nurl='{}'\n{more}", port.url("tcp"))
}

#[test]
fn rsyslog_reads_each_event_as_one_rfc_5424_message_in_either_framing() {
    for (more, format) in [("", Format::Json), ("framing='newline'\nformat='cef'", Format::Cef)] {
        let folder = tempfile::tempdir().unwrap();
        let port = Port::reserve();
        let sent = default_events();
        let _rsyslog = plain_rsyslog(folder.path(), &port);
        let _sink = Sink::start(&table(&port, more), folder.path(), &MemoryFeed::of(&sent));
        let lines = received(folder.path(), &sent);
        assert_eq!(lines.len(), sent.len());
        for (line, event) in lines.iter().zip(&sent) {
            let whole = format.render(event);
            let message = line.split_once('\t').unwrap().1;
            assert!(message == whole || (whole.len() > 7900 && message.contains(&event.id)), "{line}");
        }
        let has = |header: &str| lines.iter().any(|line| line.starts_with(header));
        assert!(has("1 local0.info 2025-12-25T08:30:58.004Z pump sealtrail entry\t"));
        assert!(has("1 local0.err 2025-12-25T08:30:58.004Z pump sealtrail finding\t"));
        assert!(has(&format!("1 local0.warning 2025-12-25T08:30:58.004Z {} sealtrail entry\t", "5a".repeat(16))));
        assert!(!lines.iter().any(|line| line.split('\t').next().unwrap().contains("../")));
    }
}

#[test]
fn a_payload_past_rsyslogs_limit_is_cut_and_marked_and_forges_no_message() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let payload = "<130>1 - forged sealtrail - finding - é ".repeat(1500);
    let sent = numbered([payload.as_str(), "after"].map(|text| Body::Entry(entry(1, text.as_bytes()))));
    let _rsyslog = plain_rsyslog(folder.path(), &port);
    let _sink = Sink::start(&table(&port, ""), folder.path(), &MemoryFeed::of(&sent));
    let lines = received(folder.path(), &sent);
    assert_eq!(lines.len(), 2);
    let event: Event = serde_json::from_str(lines[0].split_once('\t').unwrap().1).unwrap();
    let Body::Entry(sealtrail_api::event::Entry { payload: Payload::Cut { start, length }, .. }) = event.body else {
        panic!("the payload is not marked as cut");
    };
    assert!(length == payload.len() && start.len() > 5000 && payload.as_bytes().starts_with(&start));
}

#[test]
fn the_manuals_tls_configuration_delivers_every_event_whole_and_only_between_the_right_peers() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let sent = default_events();
    make_certificates(folder.path());
    let here = format!("{}/", folder.path().display());
    let localise = |text: &str| text.replace("/etc/sealtrail/", &here).replace("/var/log/", &here);
    let _rsyslog = rsyslog(folder.path(), &port, &localise(&examples("rsyslog")[0]));
    let table = localise(&examples("toml")[0]).replace("logs.example.com:6514", &port.1.to_string());
    let feed = MemoryFeed::of(&sent);

    Sink::start(&table.replace("/ca.pem", "/other-ca.pem"), folder.path(), &feed)
        .await_log("no authority that we trust", 1);
    // In TLS 1.3 a client has finished its handshake, and sent its events, before the server turns it away.
    let stranger = table.replace("/sealtrail.pem", "/server.pem").replace("/sealtrail.key", "/server.key");
    let few = MemoryFeed::of(&lines(1));
    Sink::start(&stranger, folder.path(), &few).await_log("cannot deliver", 3);
    assert_eq!((feed.cursor("rsyslog"), few.cursor("rsyslog")), (None, None));

    let sink = Sink::start(&table, folder.path(), &feed);
    feed.await_delivery("rsyslog");
    assert_eq!(sink.log(), "");
    assert!(received(folder.path(), &sent) == sent.iter().map(|event| Format::Json.render(event)).collect::<Vec<_>>());
}

#[test]
fn the_cursor_stays_while_the_receiver_is_away_or_drops_what_it_was_sent() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let sent = lines(1200);
    let feed = MemoryFeed::of(&sent[..3]);
    let sink = Sink::start(&table(&port, ""), folder.path(), &feed);
    sink.await_log("Connection refused", 1);
    let listener = port.listen();
    for read in [0, 100, 0] {
        listener.accept().unwrap().0.read_exact(&mut vec![0; read]).unwrap();
    }
    drop(listener);
    sink.await_log("cannot deliver", 4);
    assert_eq!(feed.cursor("test"), None);

    feed.database().events = sent.clone();
    let _rsyslog = plain_rsyslog(folder.path(), &port);
    feed.await_delivery("test");
    let position =
        |line: &String| serde_json::from_str::<Value>(line.split_once('\t').unwrap().1).unwrap()["position"].take();
    assert!(received(folder.path(), &sent).iter().map(position).eq(sent.iter().map(|event| event.position)));
}
