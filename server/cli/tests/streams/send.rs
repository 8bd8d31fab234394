use std::io::{self, Cursor, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use sealtrail_cli::send::{Report, SendArgs, upload};
use sealtrail_client::ClientArgs;
use tempfile::TempDir;

use crate::support::{Backend, Port, TOKEN, frame, frames, wait_until};

fn args(url: &str) -> (SendArgs, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let retry_for = Duration::from_millis(300);
    let client = ClientArgs::new(url, TOKEN);
    (SendArgs { stream: None, retry_for, save_in: folder.path().to_owned(), client }, folder)
}

fn pipe(args: &SendArgs, bytes: Vec<u8>) -> (Report, anyhow::Result<()>) {
    upload(args, Cursor::new(bytes), None, &Arc::default())
}

/// The content of the one file that the error names.
fn saved(folder: &Path, error: &anyhow::Error) -> Vec<u8> {
    let files: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert!(files.len() == 1 && error.to_string().ends_with(files[0].to_str().unwrap()), "{error}");
    std::fs::read(&files[0]).unwrap()
}

fn large_frames(count: u32) -> Vec<Vec<u8>> {
    (0..count).map(|index| frame(1, index, &[b'x'; 65_535])).collect()
}

#[test]
fn a_long_stream_goes_up_in_order_in_bodies_of_about_a_mebibyte() {
    let backend = Backend::start();
    let (args, folder) = args(&backend.http.url);
    let sent = large_frames(150);
    let (report, outcome) = pipe(&args, sent.concat());
    outcome.unwrap();
    assert_eq!(report.to_string(), "Sent 150 frames: 150 new, 0 already stored.");
    assert!(backend.store().frames == sent);
    assert!(backend.http.requests().iter().all(|request| request.body.len() < 1_250_000));
    assert_eq!(pipe(&args, sent[..9].concat()).0.duplicates, 9);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_proxy_with_a_lower_limit_gets_smaller_bodies() {
    let backend = Backend::start();
    backend.store().body_limit = Some(1000);
    pipe(&args(&backend.http.url).0, frames(1, 0..100).concat()).1.unwrap();
    assert_eq!(backend.store().frames, frames(1, 0..100));
}

#[test]
fn damaged_frames_are_counted_and_skipped_without_an_error() {
    let backend = Backend::start();
    let mut sent = frames(1, 0..4);
    sent[1][30] ^= 0x40;
    sent[3].truncate(40);
    let (report, outcome) = pipe(&args(&backend.http.url).0, sent.concat());
    outcome.unwrap();
    assert!(report.to_string().contains("Skipped 2 damaged frames"), "{report}");
    assert_eq!(backend.store().frames, [sent[0].clone(), sent[2].clone()]);
}

#[test]
fn empty_input_is_fine_and_input_with_no_frame_is_an_error() {
    let backend = Backend::start();
    let (args, _folder) = args(&backend.http.url);
    pipe(&args, Vec::new()).1.unwrap();
    let error = pipe(&args, b"a log that was never signed\n".repeat(9000)).1.unwrap_err();
    assert!(error.to_string().contains("no whole frame"), "{error}");
}

#[test]
fn a_pipe_that_goes_quiet_is_uploaded_before_it_ends() {
    let backend = Backend::start();
    let (args, _folder) = args(&backend.http.url);
    let (reader, mut writer) = io::pipe().unwrap();
    let sender = thread::spawn(move || upload(&args, reader, None, &Arc::default()));
    writer.write_all(&frames(1, 0..2).concat()).unwrap();
    backend.await_frames(&frames(1, 0..2));
    drop(writer);
    sender.join().unwrap().1.unwrap();
}

#[test]
fn a_backend_that_comes_back_in_time_gets_everything_and_meanwhile_little_is_read() {
    struct Counted(Cursor<Vec<u8>>, Arc<AtomicUsize>);
    impl Read for Counted {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer).inspect(|length| _ = self.1.fetch_add(*length, Ordering::Relaxed))
        }
    }
    let backend = Backend::start();
    let read = Arc::<AtomicUsize>::default();
    let sent = large_frames(100);
    backend.store().failing = Some(503);
    let args = SendArgs { retry_for: Duration::from_secs(60), ..args(&backend.http.url).0 };
    let stream = Counted(Cursor::new(sent.concat()), read.clone());
    let sender = thread::spawn(move || upload(&args, stream, None, &Arc::default()));
    wait_until("it has tried four times", || backend.http.requests().len() >= 4);
    assert!(read.load(Ordering::Relaxed) < 2_500_000);
    backend.store().failing = None;
    sender.join().unwrap().1.unwrap();
    assert!(backend.store().frames == sent);
}

#[test]
fn when_it_gives_up_all_of_a_pipe_is_saved() {
    let port = Port::reserve();
    let backend = Backend::start();
    let sent = large_frames(50).concat();
    for (client, cause) in [
        (ClientArgs::new(&port.url("http"), TOKEN), "cannot reach the backend"),
        (ClientArgs::new(&backend.http.url, "st_wrong"), "401"),
        (ClientArgs::default(), "SEALTRAIL_URL is not set"),
    ] {
        let (args, folder) = args("");
        let error = pipe(&SendArgs { client, ..args }, sent.clone()).1.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(saved(folder.path(), &error) == sent);
    }
}

#[test]
fn a_pipe_outlives_a_long_outage_and_what_was_saved_is_sent_in_order() {
    let backend = Backend::start();
    let (args, folder) = args(&backend.http.url);
    let (reader, mut writer) = io::pipe().unwrap();
    let sender = thread::spawn(move || upload(&args, reader, None, &Arc::default()));
    let sent = large_frames(60);
    let files = || folder.path().read_dir().unwrap().count();
    for half in sent.chunks(30) {
        backend.store().failing = Some(503);
        writer.write_all(&half.concat()).unwrap();
        wait_until("it gives up waiting", || files() == 1);
        backend.store().failing = None;
        backend.await_frames(half);
        wait_until("the saved frames are removed", || files() == 0);
    }
    drop(writer);
    sender.join().unwrap().1.unwrap();
    assert!(backend.store().frames == sent);
}

#[test]
fn refused_frames_are_reported_by_cause_and_saved_while_the_rest_go_through() {
    let backend = Backend::start();
    backend.store().unknown.insert(0xab);
    let (args, folder) = args(&backend.http.url);
    let error = pipe(&args, [frames(0xab, 0..2), frames(1, 0..3), frames(0xab, 2..4)].concat().concat()).1.unwrap_err();
    assert!(
        error.to_string().contains(&format!("unknown device: 4 frames from device {}", "ab".repeat(16))),
        "{error}"
    );
    assert_eq!(saved(folder.path(), &error), frames(0xab, 0..4).concat());
    assert_eq!(backend.store().frames, frames(1, 0..3));
}

#[test]
fn a_file_is_not_copied_when_the_upload_fails() {
    let port = Port::reserve();
    let (args, folder) = args(&port.url("http"));
    let bytes = frame(1, 0, b"kept where it is");
    let error = upload(&args, Cursor::new(bytes.clone()), Some(bytes.len() as u64), &Arc::default()).1.unwrap_err();
    assert!(error.to_string().contains("send the file again"), "{error}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn an_interrupt_during_retries_saves_what_was_read() {
    let backend = Backend::start();
    let stop = Arc::<AtomicBool>::default();
    backend.store().failing = Some(503);
    let (args, folder) = args(&backend.http.url);
    let (reader, mut writer) = io::pipe().unwrap();
    let args = SendArgs { retry_for: Duration::from_secs(600), ..args };
    let flag = stop.clone();
    let sender = thread::spawn(move || upload(&args, reader, None, &flag));
    writer.write_all(&frames(1, 0..2).concat()).unwrap();
    wait_until("it has tried", || !backend.http.requests().is_empty());
    writer.write_all(&frames(1, 2..4).concat()).unwrap();
    stop.store(true, Ordering::Relaxed);
    assert_eq!(saved(folder.path(), &sender.join().unwrap().1.unwrap_err()), frames(1, 0..4).concat());
}
