//! Against Debian's mosquitto, with its own clients as the devices.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::{Gateway, acknowledgements};
use crate::support::{Backend, Port, Process, frame, frames, make_certificates, wait_until};

pub const OPEN: &str = "allow_anonymous true";

pub struct Broker<'a> {
    _process: Process,
    folder: &'a Path,
    /// How its own clients reach it.
    client_arguments: String,
}

impl<'a> Broker<'a> {
    pub fn start(folder: &'a Path, port: &Port, settings: &str) -> Self {
        // Started as root, it would change to a user who cannot read the test's folder.
        let config = format!("user root\nlog_type all\nlistener {} 127.0.0.1\n{settings}\n", port.1.port());
        fs::write(folder.join("mosquitto.conf"), config).unwrap();
        let mut command = Command::new("/usr/sbin/mosquitto");
        command.args(["-c", "mosquitto.conf"]).current_dir(folder).stderr(File::create(folder.join("log")).unwrap());
        let _process = Process(command.spawn().unwrap());
        port.await_server();
        Self { _process, folder, client_arguments: format!("-h 127.0.0.1 -p {} -q 1", port.1.port()) }
    }

    pub fn client(&self, program: &str, topic: &str) -> Command {
        let mut command = Command::new(program);
        command.args(self.client_arguments.split(' ')).args(["-t", topic]).current_dir(self.folder);
        command
    }

    pub fn publish(&self, topic: &str, message: &[u8]) {
        fs::write(self.folder.join("message"), message).unwrap();
        assert!(self.client("mosquitto_pub", topic).args(["-f", "message"]).status().unwrap().success());
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }
}

#[test]
fn frames_are_carried_and_acknowledged_on_the_senders_own_topic() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let backend = Backend::start();
    let broker = Broker::start(folder.path(), &port, OPEN);
    let link = format!("--mqtt {},topic=plant/#,topic=yard/+", port.url("mqtt"));
    let mut gateway = Gateway::start(folder.path(), &backend.http.url, &link);
    gateway.await_log("subscribed", 1);
    let mut device = broker.client("mosquitto_sub", "plant/pump/ack");
    let device = device.args(["-N", "-C", "1", "-W", "60"]).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the device listens", || broker.log().matches("Sending SUBACK").count() == 2);

    let large: Vec<_> = (0..40).map(|index| frame(2, index, &[b'x'; 65_535])).collect();
    broker.publish("yard/gate", &large.concat());
    broker.publish("plant/noise", b"no frame at all");
    // Its last frame lacks the closing zero, which a message does not need.
    broker.publish("plant/pump", frames(1, 0..3).concat().strip_suffix(&[0]).unwrap());
    assert_eq!(device.wait_with_output().unwrap().stdout, acknowledgements(&frames(1, 0..3)));
    backend.await_frames(&[large, frames(1, 0..3)].concat());
    assert!(gateway.terminate().success());
    assert!(gateway.log().contains("43 frames taken, 1 damaged"));
}

#[test]
fn the_broker_keeps_what_a_killed_gateway_had_not_stored() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let backend = Backend::start();
    let broker = Broker::start(folder.path(), &port, OPEN);
    let arguments = format!("--mqtt {} --spool-limit 256KiB", port.url("mqtt"));
    let sent: Vec<_> = (0..12).map(|index| frame(1, index, &[b'x'; 50_000])).collect();
    backend.store().failing = Some(503);
    let gateway = Gateway::start(folder.path(), &backend.http.url, &arguments);
    gateway.await_log("subscribed", 1);
    sent[..9].iter().for_each(|frame| broker.publish("sealtrail/pump", frame));
    gateway.await_log("full at its limit", 1);
    drop(gateway);
    sent[9..].iter().for_each(|frame| broker.publish("sealtrail/pump", frame));

    backend.store().failing = None;
    let gateway = Gateway::start(folder.path(), &backend.http.url, &arguments);
    backend.await_frames(&sent);
    assert!(!gateway.log().contains("has lost the session"));
    wait_until("the broker is told", || broker.log().matches("Received PUBACK from sealtrail").count() >= sent.len());
}

#[test]
fn a_broker_is_awaited_and_subscribed_to_again_after_it_restarts_and_a_lost_session_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let backend = Backend::start();
    let gateway = Gateway::start(folder.path(), &backend.http.url, &format!("--mqtt {}", port.url("mqtt")));
    gateway.await_log("waiting for the broker", 1);
    for (times, frame) in (1..).zip(frames(1, 0..2)) {
        let broker = Broker::start(folder.path(), &port, OPEN);
        gateway.await_log("subscribed", times);
        assert_eq!(gateway.log().matches("has lost the session").count(), times - 1);
        broker.publish("sealtrail/pump", &frame);
        backend.await_frames(&[frame]);
    }
    drop(gateway);
    let _broker = Broker::start(folder.path(), &port, OPEN);
    let gateway = Gateway::start(folder.path(), &backend.http.url, &format!("--mqtt {}", port.url("mqtt")));
    gateway.await_log("has lost the session", 1);
}

#[test]
fn tls_a_client_certificate_and_a_password_are_used_and_a_wrong_one_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let backend = Backend::start();
    make_certificates(folder.path());
    let mut add_user = Command::new("mosquitto_passwd");
    assert!(add_user.args(["-b", "-c", "users", "gw", "hunter2"]).current_dir(&folder).status().unwrap().success());
    fs::write(folder.path().join("right"), "hunter2\r\n").unwrap();
    fs::write(folder.path().join("wrong"), "hunter3\n").unwrap();
    let settings =
        "password_file users\ncafile ca.pem\ncertfile server.pem\nkeyfile server.key\nrequire_certificate true";
    let mut broker = Broker::start(folder.path(), &port, settings);
    broker.client_arguments += " -u gw -P hunter2 --cafile ca.pem --cert sealtrail.pem --key sealtrail.key";

    let link = format!("--mqtt {},user=gw,cert=sealtrail.pem,key=sealtrail.key", port.url("mqtts"));
    let start = |rest: &str, expected: &str| {
        let gateway = Gateway::start(folder.path(), &backend.http.url, &format!("{link},{rest}"));
        gateway.await_log(expected, 1);
        assert!(!gateway.log().contains("hunter"));
        gateway
    };
    start("ca=other-ca.pem,password-file=right", "no TLS session: its certificate is from no authority");
    start("ca=ca.pem,password-file=wrong", "refused the login");
    let _gateway = start("ca=ca.pem,password-file=right", "subscribed");
    broker.publish("sealtrail/pump", &frames(1, 0..3).concat());
    backend.await_frames(&frames(1, 0..3));
}
