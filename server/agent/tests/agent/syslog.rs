//! The socket, with rsyslog and logger as its senders.

use std::os::unix::net::UnixDatagram;

use sealtrail_protocol::content::LossCause;

use crate::host::{Host, numbered, text};
use crate::support::{Process, wait_until};

#[test]
fn what_rsyslog_forwards_keeps_its_severity_time_and_sender() {
    let mut host = Host::new();
    let _agent = host.start("--syslog agent.sock");
    host.await_start();
    let [from, to] = ["rsyslog.sock", "agent.sock"].map(|name| host.path(name).display().to_string());
    let settings = format!(
        "module(load=\"imuxsock\" SysSock.Use=\"off\")\n\
         input(type=\"imuxsock\" Socket=\"{from}\" IgnoreTimestamp=\"off\" UseSpecialParser=\"off\" \
         ParseHostname=\"on\" UseSysTimeStamp=\"off\")\n\
         $ModLoad omuxsock\n$OMUxSockSocket {to}\n*.* :omuxsock:;RSYSLOG_SyslogProtocol23Format\n"
    );
    host.append("rsyslog.conf", settings);
    let mut rsyslog = host.command("/usr/sbin/rsyslogd -n -f rsyslog.conf -i");
    let _rsyslog = Process(rsyslog.arg(host.path("rsyslog.pid")).spawn().unwrap());
    let sender = UnixDatagram::unbound().unwrap();
    let first = b"<34>1 2026-03-01T13:00:00.25+01:00 web-1 su 77 - - {\"user\":\"root\"}";
    wait_until("rsyslog listens", || sender.send_to(first, &from).is_ok());
    let lines = numbered("line", 0..500);
    host.append("lines", text(&lines));
    host.run("logger --socket rsyslog.sock --rfc5424=notq --tag app --priority local3.debug --file lines");
    host.await_line("line 499");

    let messages: Vec<_> = host.messages().into_iter().filter(|it| !it.source.contains("rsyslogd")).collect();
    let first = &messages[0];
    assert_eq!((&*first.source, first.severity, first.time), ("syslog:auth/web-1/su[77]", 2, 1_772_366_400_250));
    assert_eq!(first.text, br#"{"user":"root"}"#);
    assert!(messages[1..].iter().map(|it| &it.text[..]).eq(lines.iter().map(String::as_bytes)));
    assert!(messages[1].source.starts_with("syslog:local3/") && messages[1].severity == 7);
    host.expect_clean_audit();
}

#[test]
fn a_stop_signs_all_that_the_socket_took_and_a_kill_while_it_is_quiet_loses_nothing() {
    let mut host = Host::new();
    let agent = host.start("--syslog agent.sock");
    host.await_start();
    host.run("logger --socket agent.sock --tag app --priority user.err first");
    let sender = UnixDatagram::unbound().unwrap();
    sender.connect(host.path("agent.sock")).unwrap();
    sender.send(&[b'x'; 100_000]).unwrap();
    let flood =
        std::thread::spawn(move || (0..).take_while(|it| sender.send(format!("n {it}").as_bytes()).is_ok()).count());
    host.await_line("n 10");
    agent.stop();
    let sent = flood.join().unwrap();

    let agent = host.start("--syslog agent.sock");
    host.await_start();
    drop(agent);
    let _agent = host.start("--syslog agent.sock");
    host.await_start();
    host.run("logger --socket agent.sock last");
    host.await_line("last");
    let expected = [vec!["first".into(), "x".repeat(100_000)], numbered("n", 0..sent), vec!["last".into()]].concat();
    assert!(host.lines() == expected);
    assert_eq!((&*host.messages()[0].source, host.messages()[0].severity), ("syslog:user//app", 3));
    host.expect_clean_audit();
}

#[test]
fn a_kill_with_messages_in_hand_is_signed_as_a_loss() {
    let host = Host::new();
    // Of the commits, two open the key, one follows the first look and one says that the socket is busy.
    let strace = "strace -D -qq -o /dev/null -e trace=/^rename -e inject=/^rename:signal=KILL:when=5";
    let agent = host.start_under(strace, "--syslog agent.sock");
    host.await_start();
    host.run("logger --socket agent.sock taken");
    assert_eq!(agent.end(), None);
    let _agent = host.start("--syslog agent.sock");
    wait_until("the loss arrives", || host.loss_causes() == [LossCause::Stopped]);
    assert!(host.lines().is_empty());
}
