//! The gateway, the sinks and TLS, against the real backend.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use sealtrail_stack::{HeldPort, Running, Stack, run, wait_for};

use crate::lines;

#[test]
fn frames_reach_the_backend_through_the_gateway_after_boot_noise() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    let held = HeldPort::new().unwrap();
    let address = held.address.to_string();
    let _gateway = Running(stack.command(&["gateway", "--tcp", &address]).stderr(Stdio::null()).spawn().unwrap());
    let mut link = wait_for("the gateway", || TcpStream::connect(&address).ok());
    link.write_all(&[&b"boot noise\0"[..], &stack.sign("pump", lines(300))].concat()).unwrap();
    wait_for("every entry", || (stack.audit("pump").counts() == [302, 0, 0]).then_some(()));
}

#[test]
fn a_sink_resumes_from_its_durable_cursor_and_a_dead_one_delays_nothing() {
    let stack = Stack::start();
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    let dead = TcpListener::bind("127.0.0.1:0").unwrap();
    let sink = |name, listener: &TcpListener| {
        format!("[[sinks]]\nname = '{name}'\ntype = 'syslog'\nurl = 'tcp://{}'\n", listener.local_addr().unwrap())
    };
    std::fs::write(stack.path("sinks.toml"), sink("dead", &dead) + &sink("live", &receiver)).unwrap();
    drop(dead);
    let received = Arc::new(Mutex::new(String::new()));
    let heard = received.clone();
    std::thread::spawn(move || {
        for mut connection in receiver.incoming().flatten() {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = connection.read(&mut buffer) {
                heard.lock().unwrap().push_str(&String::from_utf8_lossy(&buffer[..length]));
            }
        }
    });

    stack.provision("pump", &[]);
    for word in ["first-word", "second-word"] {
        stack.send(&stack.sign("pump", word));
        stack.audit("pump");
        let position = stack.events().iter().find(|event| event["payload"] == word).unwrap()["position"].clone();
        let _backend = stack.serve(&[("SEALTRAIL_CONFIG", stack.path("sinks.toml").to_str().unwrap())]);
        wait_for("the cursor", || {
            (stack.sql(&format!("SELECT next > {position} FROM sink_cursors WHERE sink = 'live'")) == "t").then_some(())
        });
        wait_for(word, || received.lock().unwrap().contains(word).then_some(()));
    }
    let received = received.lock().unwrap();
    assert_eq!(received.matches("first-word").count(), received.matches("second-word").count());
}

#[test]
fn the_backend_serves_tls_and_refuses_plain_http_beyond_loopback() {
    let stack = Stack::start();
    let openssl = |arguments: &str| {
        run(Command::new("openssl").args(arguments.split(' ')).current_dir(stack.path("")), b"").expect(0)
    };
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    openssl(&format!("{request} -subj /CN=root -keyout ca.key -out ca.pem"));
    openssl(&format!(
        "{request} -subj /CN=backend -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout tls.key -out tls.pem"
    ));
    let [certificate, key] = ["tls.pem", "tls.key"].map(|file| stack.path(file).display().to_string());
    let (_backend, url) = stack.serve(&[("SEALTRAIL_TLS_CERTIFICATE", &certificate), ("SEALTRAIL_TLS_KEY", &key)]);
    assert!(url.starts_with("https://"));
    stack.run(&["checkpoint", "--url", &url, "--ca", "ca.pem"]).expect(0);
    stack.run(&["checkpoint", "--url", &url]).expect_error("certificate");

    // The setting is refused before anything listens.
    run(stack.command(&["serve"]).envs(stack.backend_env()).env("SEALTRAIL_LISTEN", "0.0.0.0:0"), b"")
        .expect_error("--allow-plain-http");
}
