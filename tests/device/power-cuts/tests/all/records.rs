//! What the signer writes for sources, parts, lost input and boots is what the protocol reads.
use sealtrail_power_cuts::{board::Board, judge::Judge, story::deliver};
use sealtrail_protocol::content::{Loss, LossCause, PART_HEAD_BYTES, PART_LAST, PART_SOURCED, Part};
use sealtrail_protocol::{Entry, frame};
use sealtrail_signer::{
    Status,
    device::{Device, Mode, Parts},
    image::ImageArgs,
};

fn started(judge: &Judge, storage_mode: Mode) -> Device<Board> {
    let layout = ImageArgs { storage_mode, ..ImageArgs::default() }.layout().unwrap();
    let mut device = Board::device(&judge.factory, layout, 0);
    device.start().unwrap();
    device
}

fn read<T>(device: &mut Device<Board>, take: impl Fn(Entry) -> Option<T>) -> Vec<T> {
    let mut wire = device.port().handed.clone();
    frame::decode_all(&mut wire).filter_map(|decoded| take(decoded.unwrap().1)).collect()
}

fn piece(text: &[u8]) -> Vec<u8> {
    [&[0; PART_HEAD_BYTES], text].concat()
}

#[test]
fn parts_name_their_first_index_even_when_an_epoch_record_comes_before_it() {
    let mut judge = Judge::with_epoch_length(2);
    let mut device = started(&judge, Mode::Pipe);
    device.log_sourced(6, b"app\tshort").unwrap();
    let mut parts = Parts::default();
    device.log_part(&mut parts, 6, PART_SOURCED, &mut piece(b"app\tone ")).unwrap();
    device.log_part(&mut parts, 6, PART_LAST, &mut piece(b"two")).unwrap();
    device.stop().unwrap();

    let part = |number, is_last| Some(Part { first_index: 3, number, is_last });
    let messages = read(&mut device, |entry| entry.message().map(|m| (m.source.is_some(), m.part, m.text.to_vec())));
    let expected =
        [(true, None, "short".into()), (true, part(0, false), "one ".into()), (false, part(1, true), "two".into())];
    assert_eq!((&messages[..], parts), (&expected[..], Parts::default()));
    assert_eq!(judge.audit(&device.port().wire).report.verdicts.verified, 6);
}

#[test]
fn a_part_that_the_outbox_refuses_leaves_a_hole_and_is_counted() {
    let mut judge = Judge::with_epoch_length(256);
    let mut device = started(&judge, Mode::Outbox);
    let mut parts = Parts::default();
    assert_eq!(device.log_part(&mut parts, 6, 0, &mut piece(&[b'x'; 500])), Err(Status::TOO_LONG));
    device.log_part(&mut parts, 6, PART_LAST, &mut piece(b"end")).unwrap();
    deliver(&mut device).unwrap();
    let signed = read(&mut device, |entry| entry.message()?.part);
    assert_eq!(signed, [Part { first_index: 2, number: 1, is_last: true }]);
    assert_eq!(judge.audit(&device.port().wire).report.dropped, 1);
}

#[test]
fn a_known_count_of_lost_input_is_signed_as_dropped_too() {
    let mut judge = Judge::with_epoch_length(256);
    let mut device = started(&judge, Mode::Pipe);
    device.lost(LossCause::Stopped as u8, 9, c"").unwrap();
    let long = std::ffi::CString::new("é".repeat(200)).unwrap();
    device.lost(LossCause::Gone as u8, 0, &long).unwrap();
    device.stop().unwrap();
    let expected = [
        Loss { cause: LossCause::Stopped, count: Some(9), source: None },
        Loss { cause: LossCause::Gone, count: None, source: Some("é".repeat(127)) },
    ];
    assert_eq!(read(&mut device, |entry| entry.loss()), expected);
    assert_eq!(judge.audit(&device.port().wire).report.dropped, 9);
}

#[test]
fn a_boot_gives_the_reset_causes_and_the_firmware() {
    let mut device = started(&Judge::with_epoch_length(256), Mode::Pipe);
    assert_eq!(device.boot(0, c"", &[7; 65]), Err(Status::ARGUMENT));
    device.boot(1 << 4 | 1 << 20, c"1.2.3", &[7; 32]).unwrap();
    let boots = read(&mut device, |entry| {
        entry.boot().map(|b| (b.reset_cause_names().join(" "), b.firmware_version.to_owned(), b.firmware_hash.to_vec()))
    });
    assert_eq!(boots, [("watchdog bit_20".into(), "1.2.3".into(), vec![7; 32])]);
}
