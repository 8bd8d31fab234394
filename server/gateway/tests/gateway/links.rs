//! Serial ports and TCP, and the command line.

use std::io::Write;
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use crate::harness::{Cable, Gateway, TCP, available, expect_acknowledged, spool_files};
use crate::support::{Backend, Port, TOKEN, frame, frames, wait_until};

#[test]
fn many_devices_on_many_links_are_carried_at_once_each_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let cables = ["a", "b"].map(|name| Cable::plug(&folder.path().join(name)));
    let gateway = Gateway::start(folder.path(), &backend.http.url, &format!("{TCP} --serial a --serial b,baud=9600"));
    gateway.await_log("open at", 2);
    assert_eq!([cables[0].baud(), cables[1].baud()], [115_200, 9600]);
    let mut stalled = gateway.connect();
    stalled.write_all(&frame(99, 0, b"never finished")[..30]).unwrap();
    thread::scope(|scope| {
        for device in 2..42 {
            let mut socket = gateway.connect();
            scope.spawn(move || {
                frames(device, 0..100).concat().chunks(333).for_each(|piece| socket.write_all(piece).unwrap());
                expect_acknowledged(&mut socket, &frames(device, 0..100));
            });
        }
        for (device, mut cable) in (42..).zip(cables) {
            scope.spawn(move || {
                cable.send(&frames(device, 0..100).concat());
                expect_acknowledged(&mut cable.far_end, &frames(device, 0..100));
            });
        }
    });
    for sent in (2..44).map(|device| frames(device, 0..100)) {
        backend.await_frames(&sent);
        assert!(backend.store().frames.iter().filter(|frame| frame[1..16] == sent[0][1..16]).eq(&sent));
    }
    wait_until("the spool is empty", || spool_files(folder.path(), "waiting").is_empty());
}

#[test]
fn only_the_frames_that_came_whole_are_acknowledged_past_gaps_damage_and_junk() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let mut gateway = Gateway::start(folder.path(), &backend.http.url, TCP);
    let sent = frames(1, 0..7);
    let junk = frame(1, u32::MAX - 1, b"junk");
    let mut damaged = sent[2].clone();
    damaged[35] ^= 0x40;
    let noise = b"wifi password: hunter2\r\n";
    let halt = b"SEALTRAIL_ERR_NO_KEY: storage holds no key\r\n\0";
    let mut socket = gateway.connect();
    socket
        .write_all(&[noise, &sent[0][..], &damaged, &sent[3][..50], &sent[4], &junk, &sent[6], halt].concat())
        .unwrap();

    let whole = [sent[0].clone(), sent[4].clone(), junk, sent[6].clone()];
    expect_acknowledged(&mut socket, &whole);
    backend.await_frames(&whole);
    assert!(gateway.terminate().success());
    assert_eq!(backend.store().frames, whole);
    let log = gateway.log();
    assert!(log.contains("4 frames taken, 4 damaged") && log.contains("says: SEALTRAIL_ERR_NO_KEY"));
    assert!(!log.contains("hunter2") && !log.contains(TOKEN));
}

#[test]
fn a_port_is_awaited_and_opened_again_after_it_is_unplugged() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let gateway = Gateway::start(folder.path(), &backend.http.url, "--serial tty");
    // Every byte value crosses the terminal unchanged, Ctrl-C, XOFF and CR among them.
    let sent: Vec<_> = (0..3).map(|index| frame(1, index, &(0..=255).collect::<Vec<u8>>())).collect();
    for (times, whole) in (1..).zip(&sent) {
        gateway.await_log("waiting for the port", times);
        let mut cable = Cable::plug(&folder.path().join("tty"));
        gateway.await_log("open at", times);
        cable.send(&[whole, &whole[..99]].concat());
        expect_acknowledged(&mut cable.far_end, std::slice::from_ref(whole));
    }
    backend.await_frames(&sent);
    assert_eq!(backend.store().frames, sent);
}

#[test]
fn a_sender_that_never_reads_its_acknowledgements_is_not_held_up() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let mut cable = Cable::plug(&folder.path().join("tty"));
    let gateway = Gateway::start(folder.path(), &backend.http.url, "--serial tty");
    gateway.await_log("open at", 1);
    cable.send(&frames(1, 0..6000).concat());
    backend.await_frames(&frames(1, 0..6000));
}

#[test]
fn with_acks_off_nothing_is_written_and_a_sender_may_close_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let gateway = Gateway::start(folder.path(), &backend.http.url, "--tcp 127.0.0.1:0,acks=off");
    let mut socket = gateway.connect();
    socket.write_all(&frame(2, 0, b"listening")).unwrap();
    let sent: Vec<_> = (0..100).map(|index| frame(1, index, &[b'x'; 65_535])).collect();
    gateway.connect().write_all(&sent.concat()).unwrap();
    backend.await_frames(&sent);
    assert_eq!(available(&mut socket), b"");
}

#[test]
fn past_the_limit_a_connection_waits_for_a_place_and_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let gateway = Gateway::start(folder.path(), &backend.http.url, "--tcp 127.0.0.1:0,connections=1");
    let first = gateway.connect();
    let mut second = gateway.connect();
    second.write_all(&frames(1, 0..3).concat()).unwrap();
    second.shutdown(Shutdown::Write).unwrap();
    gateway.await_log("at its limit", 1);
    thread::sleep(Duration::from_millis(200));
    assert_eq!(available(&mut second), b"");
    drop(first);
    expect_acknowledged(&mut second, &frames(1, 0..3));
}

#[test]
fn a_wrong_command_line_is_an_error_that_names_the_cause_and_no_password() {
    let folder = tempfile::tempdir().unwrap();
    let nowhere = Port::reserve();
    let taken = Port::reserve();
    let _listener = taken.listen();
    let broker = nowhere.url("mqtt");
    std::fs::write(folder.path().join("password"), "hunter2").unwrap();
    for (arguments, cause) in [
        (String::new(), "nothing to listen to"),
        ("--serial tty,baud=fast".into(), "baud= must be a number"),
        ("--serial tty,9600".into(), "option 1 must be NAME=VALUE"),
        ("--serial tty,acks=maybe".into(), "on or off"),
        ("--tcp 7878".into(), "HOST:PORT"),
        (format!("--tcp {}", taken.1), "Address already in use"),
        (format!("{TCP} --spool-limit 1KiB"), "at least 256.0 KiB"),
        (format!("--mqtt mqtt://me:hunter2@{}", nowhere.1), "no user, password or topic"),
        (format!("--mqtt {broker},password=hunter2"), "password-file"),
        (format!("--mqtt {broker},topic=a/#/b"), "no valid filter"),
        (format!("--mqtt {broker},ca=ca.pem"), "mqtts://"),
        (format!("--mqtt {broker} --mqtt {broker}"), "give a broker once"),
        (format!("{TCP},ca=ca.pem"), "both cert= and key="),
        (format!("{TCP},cert=password,key=password"), "holds no certificate"),
        ("--udp 127.0.0.1:0".into(), "easy to forge"),
        ("--udp 127.0.0.1:0,link-key-file=password".into(), "32 hexadecimal digits"),
        ("--udp 127.0.0.1:0,link-key-file=password,acks=untagged".into(), "turned off"),
        (format!("--chirpstack {broker},f-port=224"), "from 1 to 223"),
        (format!("--chirpstack {broker},topic=application/#"), "must end with /event/up"),
    ] {
        let mut gateway = Gateway::start(folder.path(), &nowhere.url("http"), &arguments);
        assert_eq!(gateway.await_exit().code(), Some(2), "{arguments}");
        assert!(gateway.log().contains(cause) && !gateway.log().contains("hunter2"), "{arguments}");
    }
}
