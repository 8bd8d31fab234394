//! The Zephyr module's network transports, on its stand-in, and the Arduino's packets, against the real gateway.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::UdpSocket;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sealtrail_avr_sim::{Avr, SECOND, firmware};
use sealtrail_cortex_m::{Key, built};
use sealtrail_protocol::Suite;
use sealtrail_signer::device::{Geometry, Mode};
use sealtrail_signer::image::{ImageArgs, intel_hex};
use serde_json::{Value, json};

use crate::harness::Gateway;
use crate::mqtt::{Broker, OPEN};
use crate::support::{Backend, Port, Process, wait_until};

/// That of the stand-in's scenario and of the Arduino's example.
const LINK_KEY: &str = "000102030405060708090a0b0c0d0e0f\n";
const PARTITION: usize = 4096;

/// It signs more events than its outbox holds, so the last comes only if the gateway acknowledges them.
fn start_zephyr(config: &str, folder: &Path, port: u16) -> (Key, Process) {
    let key = Key::new(Suite::Ascon, 16);
    let flash =
        Geometry { size: PARTITION, erase_size: 1024, write_size: 4, erase_value: 0xff, bit_programmable: false };
    let keys = key.factory.region(Mode::Outbox, flash).unwrap();
    fs::write(folder.join("flash.bin"), [&[0xff; PARTITION], &keys[..], &[0xff; PARTITION]].concat()).unwrap();
    let mut command = Command::new(built(&format!("zephyr/{config}/scenarios")));
    command.env("SCENARIO", "carry_events").env("PORT", port.to_string()).current_dir(folder);
    (key, Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()))
}

fn await_every_event(key: &mut Key, backend: &Backend) {
    // The boot entry, 101 events, and an epoch record before each 15.
    wait_until("the backend has every entry", || backend.store().frames.len() >= 102 + 7);
    let audit = key.audit(&backend.store().frames.concat());
    assert_eq!((audit.lines.len(), audit.report.dropped, audit.findings()), (101, 0, vec![]));
}

/// The first gateway's backend is away. It is killed once it has spooled something.
fn outlive_a_gateway(key: &mut Key, folder: &Path, link: &str) {
    let backend = Backend::start();
    backend.store().failing = Some(503);
    let first = Gateway::start(folder, &backend.http.url, link);
    wait_until("something is spooled", || !crate::harness::spooled(folder, "waiting").is_empty());
    drop(first);
    backend.store().failing = None;
    let _second = Gateway::start(folder, &backend.http.url, link);
    await_every_event(key, &backend);
}

#[test]
fn zephyr_on_tcp_waits_for_a_gateway_and_outlives_it() {
    let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve());
    let (mut key, _device) = start_zephyr("tcp", folder.path(), port.1.port());
    outlive_a_gateway(&mut key, folder.path(), &format!("--tcp {}", port.1));
}

#[test]
fn zephyr_on_udp_in_datagrams_of_20_bytes_waits_for_a_gateway_and_outlives_it() {
    let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve());
    fs::write(folder.path().join("link.key"), LINK_KEY).unwrap();
    let (mut key, _device) = start_zephyr("udp", folder.path(), port.1.port());
    outlive_a_gateway(&mut key, folder.path(), &format!("--udp {},link-key-file=link.key", port.1));
}

#[test]
fn zephyr_on_mqtt_logs_in_and_outlives_its_broker() {
    let (folder, port, backend) = (tempfile::tempdir().unwrap(), Port::reserve(), Backend::start());
    let mut add_user = Command::new("mosquitto_passwd");
    assert!(
        add_user.args(["-b", "-c", "users", "pump", "test password"]).current_dir(&folder).status().unwrap().success()
    );
    fs::write(folder.path().join("password"), "test password").unwrap();
    let (mut key, _device) = start_zephyr("mqtt", folder.path(), port.1.port());
    let broker = Broker::start(folder.path(), &port, "password_file users");
    let topic = format!("'sealtrail/{}'", hex::encode(key.factory.device_id));
    wait_until("the device publishes", || broker.log().contains(&topic));
    drop(broker);

    let _broker = Broker::start(folder.path(), &port, "password_file users");
    let link = format!("--mqtt {},user=pump,password-file=password", port.url("mqtt"));
    let _gateway = Gateway::start(folder.path(), &backend.http.url, &link);
    await_every_event(&mut key, &backend);
}

/// An `UplinkEvent` with the fields of ChirpStack's integration.proto, as its JSON names them.
fn uplink(f_port: u8, data: &[u8]) -> String {
    json!({
        "deduplicationId": "3ac7e3c4-4401-4b8d-9386-a5c902f9202d",
        "time": "2026-07-18T09:34:15.775023242+00:00",
        "deviceInfo": {"applicationId": "app", "deviceName": "pump", "devEui": "0102030405060708", "tags": {}},
        "devAddr": "00189440", "adr": true, "dr": 1, "fCnt": 7, "fPort": f_port, "confirmed": false,
        "data": BASE64_STANDARD.encode(data),
        "rxInfo": [{"gatewayId": "0016c001f153a14c", "rssi": -36, "snr": 10.5}],
        "txInfo": {"frequency": 867100000, "modulation": {"lora": {"bandwidth": 125000, "spreadingFactor": 11}}},
    })
    .to_string()
}

#[test]
fn zephyr_on_a_radio_is_carried_and_answered_through_chirpstacks_topics() {
    const DEVICE: &str = "application/app/device/0102030405060708";
    let (folder, port, backend) = (tempfile::tempdir().unwrap(), Port::reserve(), Backend::start());
    let broker = Broker::start(folder.path(), &port, OPEN);
    let gateway = Gateway::start(folder.path(), &backend.http.url, &format!("--chirpstack {}", port.url("mqtt")));
    let mut down = broker.client("mosquitto_sub", &format!("{DEVICE}/command/down"));
    let mut down = Process(down.stdout(Stdio::piped()).spawn().unwrap());
    wait_until("both listen", || broker.log().matches("Sending SUBACK").count() == 2);
    broker.publish(&format!("{DEVICE}/event/up"), b"\x0a\x24 in protobuf");
    gateway.await_log("set json=true", 1);
    broker.publish(&format!("{DEVICE}/event/up"), uplink(1, b"the application's own").as_bytes());

    let mut up = broker.client("mosquitto_pub", &format!("{DEVICE}/event/up"));
    let mut up = Process(up.arg("-l").stdin(Stdio::piped()).spawn().unwrap());
    let (mut key, mut device) = start_zephyr("radio", folder.path(), 0);
    let (mut antenna, mut uplinks) = (device.0.stdout.take().unwrap(), up.0.stdin.take().unwrap());
    std::thread::spawn(move || -> std::io::Result<()> {
        loop {
            let mut length = [0];
            antenna.read_exact(&mut length)?;
            let mut datagram = vec![0; length[0].into()];
            antenna.read_exact(&mut datagram)?;
            writeln!(uplinks, "{}", uplink(83, &datagram))?;
        }
    });
    let (mut ear, downlinks) = (device.0.stdin.take().unwrap(), down.0.stdout.take().unwrap());
    std::thread::spawn(move || {
        for command in serde_json::Deserializer::from_reader(downlinks).into_iter::<Value>().flatten() {
            let data = BASE64_STANDARD.decode(command["data"].as_str().unwrap()).unwrap();
            let expected =
                json!({"devEui": "0102030405060708", "confirmed": false, "fPort": 83, "data": command["data"]});
            assert_eq!(command, expected);
            _ = ear.write_all(&[&[data.len() as u8], &data[..]].concat());
        }
    });
    await_every_event(&mut key, &backend);
}

#[test]
fn an_arduino_sends_small_packets_and_heeds_their_tagged_answers() {
    let (folder, backend) = (tempfile::tempdir().unwrap(), Backend::start());
    fs::write(folder.path().join("link.key"), LINK_KEY).unwrap();
    let gateway = Gateway::start(folder.path(), &backend.http.url, "--udp 127.0.0.1:0,link-key-file=link.key");
    let radio = UdpSocket::bind("127.0.0.1:0").unwrap();
    radio.connect(gateway.address()).unwrap();
    radio.set_read_timeout(Some(Duration::from_secs(60))).unwrap();

    let mut key = Key::new(Suite::Ascon, 256);
    let eeprom = intel_hex(&key.factory, &ImageArgs { storage_mode: Mode::Outbox, ..ImageArgs::default() }).unwrap();
    let mut avr = Avr::new(&firmware("arduino-radio").unwrap(), &eeprom).unwrap();
    let boot = |avr: &mut Avr| {
        avr.run(4 * SECOND).unwrap();
        let output = avr.take_output();
        let mut rest = &output[..];
        while let Some((&length, packets)) = rest.split_first() {
            assert!(length <= 32);
            radio.send(&packets[..length.into()]).unwrap();
            rest = &packets[length.into()..];
        }
        // The epoch record and the reading.
        let answers = [(); 2].map(|()| {
            let mut answer = [13; 14];
            assert_eq!(radio.recv(&mut answer[1..]).unwrap(), 13);
            avr.feed(&answer);
            avr.run(SECOND / 4).unwrap();
            u32::from_le_bytes(answer[2..6].try_into().unwrap())
        });
        avr.cut(0xff);
        BTreeSet::from(answers)
    };
    assert_eq!(boot(&mut avr), [0, 1].into());
    assert_eq!(boot(&mut avr), [256, 257].into(), "what was acknowledged is not sent again");
    wait_until("the backend has them", || backend.store().frames.len() == 4);
    let audit = key.audit(&backend.store().frames.concat());
    assert_eq!((audit.findings(), audit.lines), (vec![], vec![b"A0 = 0".to_vec(); 2]));
}
