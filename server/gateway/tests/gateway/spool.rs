//! What is acknowledged is durable, and stays until the backend has it.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use sealtrail_protocol::frame::acknowledgement;

use crate::harness::{Gateway, TCP, available, expect_acknowledged, spool_files, spooled};
use crate::support::{Backend, Port, frame, frames, split, wait_until};

#[test]
fn frames_wait_on_disk_while_the_backend_is_away_or_says_no() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let sent = frames(1, 0..25_000);
    let gateway = Gateway::start(folder.path(), &port.url("http"), TCP);
    let mut socket = gateway.connect();
    socket.write_all(&sent.concat()).unwrap();
    expect_acknowledged(&mut socket, &sent);
    gateway.await_log("cannot reach the backend", 1);
    assert!(spooled(folder.path(), "waiting") == sent.concat());
    drop(gateway);

    let backend = Backend::start();
    backend.store().failing = Some(401);
    let gateway = Gateway::start(folder.path(), &backend.http.url, TCP);
    gateway.await_log("401", 1);
    backend.store().failing = Some(503);
    gateway.await_log("503", 1);
    backend.store().failing = None;
    wait_until("the spool is empty", || spool_files(folder.path(), "waiting").is_empty());
    assert!(backend.store().frames == sent);
    assert!(backend.http.requests().iter().all(|request| request.body.len() < 1_100_000));
}

#[test]
fn a_kill_at_any_moment_loses_nothing_that_was_acknowledged() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let mut acknowledged = Vec::new();
    for round in 0..12 {
        backend.store().failing = (round % 3 == 0).then_some(503);
        let gateway = Gateway::start(folder.path(), &backend.http.url, TCP);
        let mut socket = gateway.connect();
        let sent = frames(round, 0..4000);
        let mut writer = socket.try_clone().unwrap();
        let bytes = sent.concat();
        let device = thread::spawn(move || {
            bytes
                .chunks(1000)
                .try_for_each(|piece| writer.write_all(piece).map(|()| thread::sleep(Duration::from_millis(2))))
        });
        wait_until("one frame is acknowledged", || socket.peek(&mut [0]).is_ok());
        thread::sleep(Duration::from_millis(u64::from(round) * 37));
        drop(gateway);
        let replies: HashSet<_> = split(&available(&mut socket)).into_iter().collect();
        assert!(!replies.is_empty());
        acknowledged.extend(sent.into_iter().filter(|frame| replies.contains(&acknowledgement(frame).unwrap())));
        _ = device.join().unwrap();
    }
    backend.store().failing = None;
    let _gateway = Gateway::start(folder.path(), &backend.http.url, TCP);
    backend.await_frames(&acknowledged);
}

/// A kill leaves the page cache, so it cannot show that the gateway waits for the disk. A failing sync can.
#[test]
fn nothing_is_acknowledged_until_a_sync_has_succeeded() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let strace = "strace -D -f -qq -o trace -e trace=fdatasync,write -e inject=fdatasync:error=EIO:when=1..3";
    let gateway = Gateway::start_under(&strace.split(' ').collect::<Vec<_>>(), folder.path(), &port.url("http"), TCP);
    let mut socket = gateway.connect();
    socket.write_all(&frame(1, 0, b"only copy")).unwrap();
    expect_acknowledged(&mut socket, &[frame(1, 0, b"only copy")]);
    assert!(gateway.log().contains("cannot write: Input/output error"));
    assert_eq!(spooled(folder.path(), "waiting"), frame(1, 0, b"only copy"));

    let trace = || fs::read_to_string(folder.path().join("trace")).unwrap();
    wait_until("the trace shows the acknowledgement", || trace().contains(r"A\1"));
    let trace = trace();
    let syncs: Vec<_> = trace.split(r"A\1").next().unwrap().lines().filter(|line| line.contains("fdatasync")).collect();
    assert_eq!(syncs.iter().filter(|line| line.contains("INJECTED")).count(), 3, "{trace}");
    assert!(syncs.last().unwrap().ends_with("= 0"), "{trace}");
}

#[test]
fn a_torn_end_of_a_spool_file_costs_no_other_frame() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let backend = Backend::start();
    for (indexes, url) in [(0..3, port.url("http")), (3..6, port.url("http")), (6..9, backend.http.url.clone())] {
        if let Some(last) = spool_files(folder.path(), "waiting").last() {
            fs::File::options().append(true).open(last).unwrap().write_all(&frame(1, 99, b"torn")[..40]).unwrap();
        }
        let mut gateway = Gateway::start(folder.path(), &url, TCP);
        let mut socket = gateway.connect();
        let sent = frames(1, indexes);
        socket.write_all(&sent.concat()).unwrap();
        expect_acknowledged(&mut socket, &sent);
        assert!(gateway.terminate().success());
    }
    assert_eq!(backend.store().frames, frames(1, 0..9));
}

#[test]
fn a_full_spool_takes_and_acknowledges_no_more_until_there_is_room() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let sent = frames(1, 0..8000);
    backend.store().failing = Some(503);
    let gateway = Gateway::start(folder.path(), &backend.http.url, &format!("{TCP} --spool-limit 256KiB"));
    let mut socket = gateway.connect();
    let mut writer = socket.try_clone().unwrap();
    let bytes = sent.concat();
    let device = thread::spawn(move || writer.write_all(&bytes));
    gateway.await_log("full at its limit of 256.0 KiB", 1);
    let held = spooled(folder.path(), "waiting");
    assert!((190 << 10..=256 << 10).contains(&held.len()), "{}", held.len());
    expect_acknowledged(&mut socket, &split(&held));

    backend.store().failing = None;
    expect_acknowledged(&mut socket, &sent[split(&held).len()..]);
    device.join().unwrap().unwrap();
    backend.await_frames(&sent);
}

#[test]
fn refused_frames_are_kept_hold_nobody_up_and_go_through_once_the_device_is_known() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    backend.store().unknown.extend([7, 8]);
    let gateway = Gateway::start(folder.path(), &backend.http.url, TCP);
    let mut socket = gateway.connect();
    for indexes in [0..5, 5..10] {
        socket.write_all(&[7, 1, 8].map(|device| frames(device, indexes.clone())).concat().concat()).unwrap();
        backend.await_frames(&frames(1, indexes));
    }
    wait_until("only refused frames are left", || spool_files(folder.path(), "waiting").is_empty());
    gateway.await_log(&format!("from {} (unknown_device)", "07".repeat(16)), 1);
    drop(gateway);

    let _gateway = Gateway::start(folder.path(), &backend.http.url, &format!("{TCP} --retry-refused 100ms"));
    backend.store().unknown.remove(&7);
    backend.await_frames(&frames(7, 0..10));
    wait_until("the other device's are left", || spooled(folder.path(), "refused") == frames(8, 0..10).concat());
    backend.store().unknown.clear();
    backend.await_frames(&frames(8, 0..10));
    wait_until("none is left", || spool_files(folder.path(), "refused").is_empty());
}

#[test]
fn unknown_devices_stop_no_other_and_lose_nothing_that_was_acknowledged() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    backend.store().unknown.extend([7, 8]);
    backend.store().failing = Some(503);
    let arguments = format!("{TCP} --spool-limit 256KiB --retry-refused 100ms");
    let gateway = Gateway::start(folder.path(), &backend.http.url, &arguments);
    let mut stranger = gateway.connect();
    let promised: Vec<_> = (0..5).map(|index| frame(7, index, &[b'x'; 50_000])).collect();
    stranger.write_all(&promised.concat()).unwrap();
    expect_acknowledged(&mut stranger, &promised);
    backend.store().failing = None;
    wait_until("they are refused", || spool_files(folder.path(), "waiting").is_empty());

    let flood: Vec<_> = (0..20).map(|index| frame(8, index, &[b'x'; 50_000])).collect();
    stranger.write_all(&flood.concat()).unwrap();
    stranger.write_all(&frame(1, 0, b"a newcomer")).unwrap();
    backend.await_frames(&[frame(1, 0, b"a newcomer")]);
    wait_until("the flood is over", || spool_files(folder.path(), "waiting").is_empty());
    stranger.write_all(&frame(1, 1, b"now welcome")).unwrap();
    expect_acknowledged(&mut stranger, &[frame(1, 1, b"now welcome")]);
    assert!(gateway.log().contains("neither kept nor acknowledged"));

    backend.store().unknown.clear();
    backend.await_frames(&promised);
    wait_until("none is left", || spool_files(folder.path(), "refused").is_empty());
    stranger.write_all(&flood[0]).unwrap();
    expect_acknowledged(&mut stranger, &flood[..1]);
}

#[test]
fn an_upload_that_the_backend_rejects_whole_is_kept_aside() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    backend.store().failing = Some(400);
    let gateway = Gateway::start(folder.path(), &backend.http.url, TCP);
    let mut socket = gateway.connect();
    socket.write_all(&frame(1, 0, b"rejected")).unwrap();
    wait_until("it is set aside", || spooled(folder.path(), "refused") == frame(1, 0, b"rejected"));
    backend.store().failing = None;
    socket.write_all(&frame(1, 1, b"taken")).unwrap();
    backend.await_frames(&[frame(1, 1, b"taken")]);
}

#[test]
fn a_spool_in_use_or_of_a_later_version_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    let expect_refusal = |cause: &str| {
        let mut gateway = Gateway::start(folder.path(), &port.url("http"), TCP);
        assert_eq!(gateway.await_exit().code(), Some(2));
        assert!(gateway.log().contains(cause));
    };
    let first = Gateway::start(folder.path(), &port.url("http"), TCP);
    first.await_log("listening", 1);
    expect_refusal("another gateway is using it");
    drop(first);
    fs::write(folder.path().join("spool/format"), "sealtrail-spool 2 0123456789ab\n").unwrap();
    expect_refusal("version \"2\", which this release does not know");
}

#[test]
fn a_spool_of_version_1_is_uploaded_whole_and_acknowledgements_keep_their_bytes() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
    let read = |name| fs::read(fixtures.join("signer-v1").join(name)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let copied = Command::new("cp").arg("-r").arg(fixtures.join("spool-v1")).arg(folder.path().join("spool")).status();
    assert!(copied.unwrap().success());
    let _gateway = Gateway::start(folder.path(), &backend.http.url, &format!("{TCP} --retry-refused 1s"));
    backend.await_frames(&split(&[read("flrsha.frames"), read("lrsha.frames")].concat()));

    let replies = split(&read("flrsha.frames")).into_iter().flat_map(|frame| acknowledgement(&frame).unwrap());
    assert_eq!(replies.collect::<Vec<_>>(), read("flrsha.acks"));
}
