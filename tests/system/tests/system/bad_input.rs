//! Bad input gets an error that names its cause, and loses nothing.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use sealtrail_protocol::{DeviceId, frame};
use sealtrail_stack::Stack;
use sealtrail_testkit::World;

use crate::{http, lines};

#[test]
fn an_overlong_line_is_named_by_its_number_and_the_others_are_kept() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    let input = [&b"first\n"[..], &[b'x'; 65_536], b"\nthird\n"].concat();
    stack.send(&stack.pipe(&["sign", "--key", "pump.key"], &input).expect_error("line 2").stdout);
    assert_eq!(stack.audit("pump").json["dropped"], 1);
    assert_eq!(stack.run(&["cat", "pump"]).expect(0).text(), "first\nthird\n");
}

#[test]
fn torn_frames_unknown_devices_and_unknown_versions_are_named_and_never_called_tampering() {
    let stack = Stack::start();
    let mut device = stack.model("pump", Default::default());
    let log = device.log(6);
    let stream = device.frames(&log);
    assert!(stack.pipe(&["send"], &stream[..stream.len() - 7]).expect(0).text().contains("1 damaged"));

    let mut refused = device.frames(&[[&[2], &log[1][1..]].concat()]);
    frame::encode(DeviceId([7; 16]), &log[1], &mut refused);
    fs::write(stack.path("refused.frames"), [refused, device.frames(&log[5..])].concat()).unwrap();
    let said = stack.run(&["send", "refused.frames"]).expect_error("version 2").stderr;
    assert!(said.contains(&"07".repeat(16)), "{said}");
    let audit = stack.audit("pump");
    assert_eq!((audit.status, audit.counts()), (0, [6, 0, 0]));
    stack.run(&["audit", "nobody"]).expect_error("unknown device");
}

#[test]
fn a_wrong_trust_file_gives_one_message_and_no_verdict() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    stack.send(&stack.sign("pump", lines(50)));
    stack.audit("pump");
    let foreign = World::new(1).trust;
    let mut other_comcs = stack.trust();
    let mut swapped_shares = stack.trust();
    other_comcs.comcs = foreign.comcs.clone();
    swapped_shares.comcs.iter_mut().for_each(|comc| comc.share = comc.share % 3 + 1);
    let files = [
        (foreign.to_json(), "wrong trust file"),
        (other_comcs.to_json(), "wrong trust file"),
        (swapped_shares.to_json(), "wrong trust file"),
        ("{".into(), "not a trust file"),
    ];
    for (text, cause) in files {
        fs::write(stack.path("wrong.json"), text).unwrap();
        for command in ["audit", "cat"] {
            let ran = stack.run(&[command, "pump", "--trust", "wrong.json"]).expect_error(cause);
            assert_eq!((ran.stderr.lines().count(), ran.stdout.len()), (1, 0));
        }
    }
}

#[test]
fn a_damaged_key_file_signs_nothing_and_is_left_as_it_is() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    let key = fs::read(stack.path("pump.key")).unwrap();
    for damaged in [
        key[..key.len() / 3].to_vec(),
        key.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at % 50 == 49)).collect(),
    ] {
        fs::write(stack.path("pump.key"), &damaged).unwrap();
        assert!(stack.pipe(&["sign", "--key", "pump.key"], b"line\n").expect_error("pump.key").stdout.is_empty());
        assert_eq!(fs::read(stack.path("pump.key")).unwrap(), damaged);
    }
}

#[test]
fn requests_past_a_limit_are_refused_at_once() {
    let stack = Stack::start_with(&[], &[("SEALTRAIL_REQUESTS_PER_SECOND", "10")]);
    let mut socket = TcpStream::connect(stack.env["SEALTRAIL_URL"].trim_start_matches("http://")).unwrap();
    let token = &stack.env["SEALTRAIL_TOKEN"];
    write!(
        socket,
        "POST /api/v1/frames HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: 8388609\r\n\r\n"
    )
    .unwrap();
    let mut answer = [0; 12];
    socket.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 413", "before any of the body was sent");

    http::admin(&stack, "GET", "/api/v1/entries?limit=1001", b"").expect_problem(400, "1 to 1000");
    http::admin(&stack, "GET", "/api/v1/entries?verdikt=tampered", b"").expect_problem(400, "verdikt");
    http::admin(&stack, "GET", &format!("/api/v1/devices?search={}", "x".repeat(9000)), b"")
        .expect_problem(400, "8,192");
    http::admin(&stack, "POST", "/api/v1/tokens", b"{").expect_problem(400, "EOF");
    let limited = (0..2000)
        .map(|_| http::admin(&stack, "GET", "/api/v1/whoami", b""))
        .find(|response| response.status != 200)
        .unwrap();
    limited.expect_problem(429, "10 requests a second");
    assert_eq!(limited.header("retry-after"), "1");
}
