//! Checking with no ComC online, and against leaves of the ledger.

use sealtrail_protocol::{Claim, Parameters, Request, Scheme};
use sealtrail_testkit::{Audit, Device, World, segments};
use sealtrail_verifier::judge::Policy;
use sealtrail_verifier::ledger::EntryLeaf;
use sealtrail_verifier::segment::Content;
use sealtrail_verifier::{Decision, Judge, LogCheck, Offline, Reply, Segment};

use crate::{altered, world};

pub fn ask_each_share(world: &mut World, request: &Request) -> Vec<Vec<u8>> {
    let ask = |share| match world.comcs.replica(share, 1).reply(request) {
        Reply::Answer(bytes) => bytes,
        other => panic!("{other:?}"),
    };
    (1..=3).map(ask).collect()
}

pub fn with_receipt(world: &mut World, device: &Device, log: &[Vec<u8>]) -> Segment {
    let mut segment = segments(log).remove(0);
    segment.rows.iter_mut().for_each(|row| row.in_receipt = true);
    segment.answers = ask_each_share(world, &Request::receipt(&device.claims(log)));
    segment
}

fn offline(world: &World, device: &Device, segment: &Segment, held: &[Claim]) -> Audit {
    let mut check = LogCheck::new(&world.trust, &device.registration, &[]).unwrap();
    check.expect_leaves((0..).zip(held.iter().map(|claim| EntryLeaf::new(claim, 0))).collect(), held.len() as u64);
    check.segment(&Segment::decode(device.id(), &segment.encode()).unwrap(), &mut Offline).unwrap();
    Audit { report: check.finish(None), lines: Vec::new(), damaged_frames: 0 }
}

#[test]
fn commitments_fetched_ahead_decide_entries_that_did_not_exist_yet() {
    let (mut world, mut device) = world();
    let answers =
        ask_each_share(&mut world, &Request::Commitments { device: device.id(), first: 0, count: 20, x: None });
    let mut log = device.log(25);
    log[7] = altered(&log[7]);
    let audit = offline(&world, &device, &Segment { answers, ..segments(&log).remove(0) }, &[]);
    assert_eq!((audit.report.verdicts.verified, audit.report.verdicts.pending), (19, 5));
    assert_eq!(audit.findings(), [("tampered", 7, 7)]);
}

#[test]
fn a_stored_receipt_still_holds_after_its_comc_is_retired_and_for_withheld_entries() {
    let mut world = World::new(8);
    let mut devices = [Scheme::Flrsha, Scheme::Esem]
        .map(|scheme| world.provision("d", Parameters { scheme, ..Parameters::default() }));
    world.trust.comcs.iter_mut().for_each(|comc| comc.retired = true);
    for device in &mut devices {
        let log = device.log(10);
        let mut segment = with_receipt(&mut world, device, &log);
        let claim = device.claims(&log)[4];
        segment.rows[4].content = Content::Withheld(Claim { selector: claim.selector.withheld(), ..claim });
        assert_eq!(offline(&world, device, &segment, &[]).report.verdicts.verified, 10);
    }
}

#[test]
fn an_edited_row_never_rides_on_the_receipt_of_the_genuine_one() {
    let (mut world, mut device) = world();
    let log = device.log(10);
    let mut segment = with_receipt(&mut world, &device, &log);
    segment.rows[4].content = Content::Entry(altered(&log[4]));
    assert_eq!(offline(&world, &device, &segment, &[]).report.verdicts.verified, 0);
}

#[test]
fn a_leaf_without_its_entry_is_missing_even_at_the_tail() {
    let (mut world, mut device) = world();
    let log = device.log(10);
    let cut = with_receipt(&mut world, &device, &log[..7]);
    assert_eq!(offline(&world, &device, &cut, &[]).findings(), []);
    assert_eq!(offline(&world, &device, &cut, &device.claims(&log)).findings(), [("missing", 7, 9)]);
}

#[test]
fn one_side_of_a_fork_cannot_be_deleted_unseen() {
    let (mut world, mut device) = world();
    let log = device.log(5);
    let twin = device.sign(2, 0, b"clone");
    let held = device.claims(&[log.clone(), vec![twin]].concat());
    let segment = with_receipt(&mut world, &device, &log);
    assert_eq!(offline(&world, &device, &segment, &held).findings(), [("missing", 2, 2)]);
}

#[test]
fn a_signature_shown_again_at_another_index_with_its_payload_withheld_never_verifies() {
    let mut world = World::new(9);
    for scheme in [Scheme::Flrsha, Scheme::Lrsha, Scheme::Esem, Scheme::Esem2] {
        let mut device = world.provision("d", Parameters { scheme, ..Parameters::default() });
        let log = device.log(3);
        let claims = [device.claims(&log)[2], Claim { index: 3, ..device.claims(&log)[2] }];
        let judge = Judge::new(&world.trust, &mut world.comcs, &claims, |_| device.record(), Policy::default());
        let expected = [Decision::Verified, Decision::Tampered { cross_checked: true }];
        assert_eq!(judge.decide(&[]).decisions, expected, "{scheme}");
    }
}

#[test]
fn entries_that_a_restart_record_disowns_or_may_have_lost_are_missing_under_a_checkpoint() {
    for (last_index, without) in [(Some(5), vec![]), (None, vec![("possibly_lost", 6, 15)])] {
        let (mut world, mut device) = world();
        let log = device.log(10);
        let left = [&log[..6], &[device.epoch_record(16, 2, last_index)]].concat();
        let segment = with_receipt(&mut world, &device, &left);
        assert_eq!(offline(&world, &device, &segment, &[]).findings(), without);
        assert_eq!(offline(&world, &device, &segment, &device.claims(&log)).findings()[0], ("missing", 6, 9));
    }
}

#[test]
fn only_a_checkpoint_tells_an_entry_from_one_that_a_kept_seed_signed_in_its_place() {
    let (mut world, mut device) = world();
    let mut log = device.log(10);
    let held = device.claims(&log);
    log[4] = device.sign(4, 0, b"rewritten");
    let segment = with_receipt(&mut world, &device, &log);
    assert_eq!(offline(&world, &device, &segment, &[]).report.exit_status(true), 0);
    assert_eq!(offline(&world, &device, &segment, &held).findings(), [("missing", 4, 4)]);
}
