//! The outbox while the power stays on.
use sealtrail_power_cuts::{
    board::Board,
    cells::Cells,
    judge::{Judge, entries, index_of},
    story::deliver,
};
use sealtrail_protocol::frame::acknowledgement;
use sealtrail_protocol::{DeviceId, Parameters, frame};
use sealtrail_signer::{
    Status,
    device::{Device, Layout, Mode},
    image::ImageArgs,
};

fn layout() -> Layout {
    ImageArgs { storage_mode: Mode::Outbox, ..ImageArgs::default() }.layout().unwrap()
}

fn started(judge: &Judge) -> Device<Board> {
    let mut device = Board::device(&judge.factory, layout(), 0);
    device.start().unwrap();
    device
}

/// Logs until the first refusal, and returns how many entries went in.
fn fill(device: &mut Device<Board>, payload: &[u8]) -> usize {
    (0..).take_while(|_| device.log(6, payload).is_ok()).count()
}

/// The frames of one pass over all that is not acknowledged.
fn resent(device: &mut Device<Board>) -> Vec<Vec<u8>> {
    let seen = device.port().handed.len();
    device.resend().unwrap();
    while device.transmit().unwrap() {}
    device.port().handed[seen..].split(|&byte| byte == 0).filter(|frame| !frame.is_empty()).map(Vec::from).collect()
}

#[test]
fn a_full_outbox_refuses_before_an_index_is_taken_and_a_signed_count_follows() {
    let mut judge = Judge::with_epoch_length(8);
    let mut device = started(&judge);
    let accepted = fill(&mut device, &[b'x'; 32]);
    assert!(accepted >= 24);
    assert_eq!((device.log(6, &[b'y'; 32]), device.dropped(10)), (Err(Status::FULL), Ok(())));
    deliver(&mut device).unwrap();
    device.log(6, b"after").unwrap();
    deliver(&mut device).unwrap();
    let audit = judge.audit(&device.port().wire);
    assert_eq!((audit.findings(), audit.report.dropped, audit.lines.len()), (vec![], 12, accepted + 1));
}

#[test]
fn an_entry_larger_than_a_page_is_refused_and_counted() {
    let mut judge = Judge::with_epoch_length(256);
    let mut device = started(&judge);
    assert_eq!((device.log(6, &[1; 443]), device.log(6, &[1; 444])), (Ok(()), Err(Status::TOO_LONG)));
    deliver(&mut device).unwrap();
    let audit = judge.audit(&device.port().wire);
    assert_eq!((audit.findings(), audit.report.dropped, &audit.lines[..]), (vec![], 1, &[vec![1; 443]][..]));
}

#[test]
fn a_frame_is_sent_again_until_its_own_acknowledgement_comes() {
    let judge = Judge::with_epoch_length(256);
    let mut device = started(&judge);
    [b"a", b"b"].iter().for_each(|text| device.log(6, *text).unwrap());
    let frames = resent(&mut device);
    assert_eq!((frames.len(), device.transmit()), (3, Ok(false)));

    let good = acknowledgement(&frames[1]).unwrap();
    for (position, bit) in (0..good.len() - 1).flat_map(|position| (0..8).map(move |bit| (position, bit))) {
        let mut bad = good.clone();
        bad[position] ^= 1 << bit;
        device.receive(&bad).unwrap();
    }
    let mut entry = entries(&frames[1]).remove(0);
    let mut impostor = Vec::new();
    entry[12] = b'z';
    frame::encode(DeviceId(judge.factory.device_id), &entry, &mut impostor);
    device.receive(&acknowledgement(&impostor).unwrap()).unwrap();
    assert_eq!(resent(&mut device), frames);

    [&[0xaa; 300][..], &[0], &good].concat().chunks(7).for_each(|piece| device.receive(piece).unwrap());
    assert_eq!(resent(&mut device), [&frames[0][..], &frames[2]]);
    device.start().unwrap();
    assert_eq!(resent(&mut device)[..2], [&frames[0][..], &frames[2]]);
    deliver(&mut device).unwrap();
    assert!(!device.unacknowledged());
}

#[test]
fn a_damaged_frame_is_not_acknowledged() {
    let frame = resent(&mut started(&Judge::with_epoch_length(256))).remove(0);
    assert!(acknowledgement(&frame).is_some());
    assert_eq!(acknowledgement(&frame[..frame.len() - 1]), None);
    assert_eq!(acknowledgement(&[&frame[..40], &[frame[40] ^ 0x80 | 1], &frame[41..]].concat()), None);
}

#[test]
fn boots_with_a_full_outbox_take_no_index_and_lose_nothing() {
    let mut judge = Judge::with_epoch_length(256);
    let mut device = started(&judge);
    let accepted = fill(&mut device, b"x");
    for _ in 0..5 {
        device.start().unwrap();
        assert_eq!(device.heartbeat(), Err(Status::FULL));
    }
    deliver(&mut device).unwrap();
    let audit = judge.audit(&device.port().wire);
    assert_eq!((audit.findings(), audit.lines.len(), audit.report.highest_index), (vec![], accepted, Some(256)));
}

#[test]
fn deleting_the_last_entry_before_a_restart_shows_as_missing() {
    let mut judge = Judge::with_epoch_length(256);
    let mut device = started(&judge);
    device.log(6, b"last").unwrap();
    device.start().unwrap();
    let mut frames = resent(&mut device);
    frames.remove(1);
    assert_eq!(judge.audit(&frames.join(&0)).findings(), [("missing", 1, 1)]);
}

#[test]
fn the_signer_carries_on_while_its_link_is_down() {
    let mut judge = Judge::with_epoch_length(256);
    let mut device = Board::device(&judge.factory, layout(), 0);
    device.port().link_is_down = true;
    device.start().unwrap();
    assert_eq!((device.transmit(), device.resend()), (Err(Status::LINK), Err(Status::LINK)));
    device.log(6, b"kept").unwrap();
    device.port().link_is_down = false;
    deliver(&mut device).unwrap();
    assert_eq!(judge.audit(&device.port().wire).lines, [b"kept"]);
}

#[test]
fn an_exhausted_device_still_drains() {
    let mut judge = Judge::new(Parameters { epoch_length: 4, index_limit: 8, ..Parameters::default() });
    let mut device = started(&judge);
    assert_eq!((fill(&mut device, b"x"), device.start()), (6, Err(Status::EXHAUSTED)));
    deliver(&mut device).unwrap();
    let audit = judge.audit(&device.port().wire);
    assert_eq!((audit.findings(), audit.lines.len()), (vec![], 6));
}

#[test]
fn a_new_key_ignores_the_outbox_of_the_old() {
    let mut old = started(&Judge::with_epoch_length(8));
    fill(&mut old, b"old");
    let image = Judge::with_epoch_length(16).factory.region(Mode::Outbox, layout().keys).unwrap();
    let regions = vec![Cells::holding(layout().keys, &image), old.port().regions[1].clone()];
    let mut new = Board::device_with(regions, layout(), 0);
    new.start().unwrap();
    let indexes: Vec<u32> = entries(&resent(&mut new).join(&0)).iter().map(|entry| index_of(entry)).collect();
    assert_eq!(indexes, [0]);
}

#[test]
fn whoever_holds_the_link_can_acknowledge_a_frame_that_never_arrived_and_it_shows_as_missing() {
    let mut judge = Judge::with_epoch_length(256);
    let mut device = started(&judge);
    [b"a", b"b"].iter().for_each(|text| device.log(6, *text).unwrap());
    let swallowed = resent(&mut device).remove(1);
    device.receive(&acknowledgement(&swallowed).unwrap()).unwrap();
    assert_eq!(judge.audit(&resent(&mut device).join(&0)).findings(), [("missing", 1, 1)]);
}
