//! Delivered frames, kept for a restore of the backend's database.

use std::io::Write;

use crate::harness::{Gateway, TCP, spooled};
use crate::support::{Backend, frames, wait_until};

#[test]
fn a_backend_that_has_forgotten_frames_gets_them_again_whether_or_not_it_was_seen_to_go() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let start =
        || Gateway::start(folder.path(), &backend.http.url, &format!("{TCP} --keep-delivered 1h --retry-refused 1s"));
    let mut gateway = start();
    let sent = frames(1, 0..30);
    for part in sent[..20].chunks(10) {
        gateway.connect().write_all(&part.concat()).unwrap();
        backend.await_frames(part);
    }

    backend.store().failing = Some(503);
    gateway.connect().write_all(&sent[20..].concat()).unwrap();
    gateway.await_log("Frames wait in the spool", 1);
    backend.store().forget_after(5);
    backend.store().failing = None;
    backend.await_frames(&sent);

    // This restore loses the device too, and the gateway is down for it.
    gateway.await_log("sent all delivered frames again", 1);
    gateway.terminate();
    backend.store().forget_after(0);
    backend.store().unknown.insert(1);
    let gateway = start();
    gateway.await_log("sent all delivered frames again", 1);
    backend.store().unknown.clear();
    backend.await_frames(&sent);
}

#[test]
fn delivered_frames_go_at_their_time_and_give_way_to_new_ones() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let start = |options| Gateway::start(folder.path(), &backend.http.url, &format!("{TCP} {options}"));
    let kept = || spooled(folder.path(), "delivered").len();
    let mut gateway = start("--keep-delivered 1h --spool-limit 256KiB");
    let sent = frames(1, 0..4000);
    assert!(sent.concat().len() > 256 << 10);
    // Closed with acknowledgements unread, it would be reset and lose its tail.
    let mut socket = gateway.connect();
    socket.write_all(&sent.concat()).unwrap();
    backend.await_frames(&sent);
    gateway.await_log("the oldest go early", 1);

    let last = frames(1, 4000..4001);
    gateway.connect().write_all(&last[0]).unwrap();
    backend.await_frames(&last);
    gateway.terminate();
    assert!((1..=256 << 10).contains(&kept()));
    let gateway = start("--keep-delivered 1s");
    wait_until("they are gone", || kept() == 0);
    assert!(!gateway.log().contains("sent again"));
}
