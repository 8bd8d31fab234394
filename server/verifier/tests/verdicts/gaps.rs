//! Findings about where entries stand.

use sealtrail_protocol::registration::Profile;
use sealtrail_protocol::{Parameters, Scheme};
use sealtrail_testkit::{World, segments};
use sealtrail_verifier::continuity::{Continuity, Marker, Sighting};
use sealtrail_verifier::{Declaration, Detail, LogCheck};

use crate::{altered, world};

/// The findings on a log that holds the first `present` entries, a restart record at `at`, and two entries after it.
fn restart(present: u32, at: u32, cause: u8, last: Option<u32>) -> Vec<(&'static str, u32, u32)> {
    let (mut world, mut device) = world();
    let log = [device.log(present), vec![device.epoch_record(at, cause, last)], device.run(at + 1..at + 3)].concat();
    world.audit_entries(&device, &log).findings()
}

#[test]
fn a_deleted_run_is_one_finding_even_across_epochs_and_segments() {
    let (mut world, mut device) = world();
    let log = [device.run(3..1000), device.run(1100..1200)].concat();
    assert_eq!(world.audit_entries(&device, &log).findings(), [("missing", 0, 2), ("missing", 1000, 1099)]);
}

#[test]
fn an_exact_restart_explains_the_unused_indexes_and_no_others() {
    assert_eq!(restart(6, 16, 2, Some(5)), []);
    assert_eq!(restart(16, 16, 2, Some(15)), []);
    assert_eq!(restart(4, 16, 2, Some(5)), [("missing", 4, 5)]);
}

#[test]
fn a_tally_restart_leaves_one_entry_uncertain() {
    assert_eq!(restart(6, 16, 3, Some(5)), []);
    assert_eq!(restart(5, 16, 3, Some(5)), [("possibly_lost", 5, 5)]);
    assert_eq!(restart(3, 16, 3, Some(5)), [("missing", 3, 4), ("possibly_lost", 5, 5)]);
    assert_eq!(restart(0, 16, 3, Some(0)), [("missing", 0, 0)], "an epoch record is always wanted");
}

#[test]
fn a_restart_that_knows_nothing_leaves_the_tail_of_one_epoch_uncertain() {
    assert_eq!(restart(6, 16, 2, None), [("possibly_lost", 6, 15)]);
    assert_eq!(restart(6, 32, 2, None), [("missing", 6, 16), ("possibly_lost", 17, 31)]);
}

#[test]
fn a_restart_explains_nothing_beyond_the_epoch_before_it() {
    assert_eq!(restart(6, 48, 2, Some(5)), [("missing", 6, 32)]);
}

#[test]
fn a_roll_over_explains_no_gap() {
    assert_eq!(restart(6, 16, 1, Some(5)), [("missing", 6, 15)]);
}

#[test]
fn a_restart_that_disowns_a_verified_entry_is_false_and_explains_no_gap() {
    assert_eq!(restart(9, 16, 2, Some(5)), [("false_restart", 6, 16), ("missing", 9, 15)]);
}

#[test]
fn an_entry_after_a_close_makes_the_close_false() {
    let (mut world, mut device) = world();
    let mut log = [device.log(4), vec![device.sign(4, 4, b"")]].concat();
    let audit = world.audit_entries(&device, &log);
    assert!(audit.report.closed && audit.findings().is_empty());
    log.push(device.epoch_record(16, 2, Some(4)));
    assert_eq!(world.audit_entries(&device, &log).findings(), [("false_restart", 4, 16), ("missing", 5, 15)]);
}

#[test]
fn an_unverified_entry_neither_opens_nor_explains_a_gap() {
    let (mut world, mut device) = world();
    let mut log = [device.log(6), vec![altered(&device.sign(900, 0, b"far"))]].concat();
    let audit = world.audit_entries(&device, &log);
    assert_eq!((audit.findings(), audit.report.highest_index), (vec![("tampered", 900, 900)], Some(5)));

    log[6] = altered(&device.epoch_record(16, 3, Some(5)));
    log.extend(device.run(17..18));
    assert_eq!(world.audit_entries(&device, &log).findings(), [("missing", 6, 15), ("tampered", 16, 16)]);
}

#[test]
fn the_tail_before_a_pending_epoch_record_is_not_called_missing_yet() {
    let mut continuity = Continuity::new(Parameters { epoch_length: 16, ..Parameters::default() }, 0);
    let verified = Sighting::Verified { e: [0; 32], marker: Marker::None, tainted: false };
    [(0, verified), (32, Sighting::Pending), (33, verified)]
        .into_iter()
        .for_each(|(index, seen)| continuity.push(index, seen));
    let found: Vec<_> = continuity.finish().iter().map(|f| (f.detail, f.first_index, f.last_index)).collect();
    assert_eq!(found, [(Detail::Missing, 1, 16)]);
}

#[test]
fn a_restart_past_a_declared_compromise_explains_no_gap() {
    let (mut world, mut device) = world();
    let log = [device.log(6), vec![device.epoch_record(16, 2, Some(5))]].concat();
    world.trust.declarations.push(Declaration {
        device: device.id(),
        from_index: 12,
        covered_leaves: 0,
        reason: String::new(),
    });
    assert_eq!(world.audit_entries(&device, &log).findings(), [("missing", 6, 15)]);
}

#[test]
fn two_entries_that_verify_at_one_index_are_a_fork() {
    let mut world = World::new(5);
    for (scheme, whole_device) in [(Scheme::Flrsha, false), (Scheme::Esem, true)] {
        let mut device = world.provision("d", Parameters { scheme, ..Parameters::default() });
        let log = [device.log(8), vec![device.sign(4, 0, b"clone"), device.sign(5, 0, b"clone")]].concat();
        let audit = world.audit_entries(&device, &log);
        assert_eq!(audit.findings(), [("fork", 4, 5)]);
        assert_eq!(audit.report.findings[0].detail, Detail::Fork { whole_device });
        let counts = (audit.report.verdicts.verified, audit.report.verdicts.after_compromise);
        assert_eq!(counts, if whole_device { (0, 10) } else { (10, 0) });
    }
}

#[test]
fn a_device_is_silent_once_two_beats_are_overdue_unless_it_closed() {
    let mut world = World::new(6);
    let profile = Profile { name: "meter".into(), heartbeat_seconds: 60, replaces: None };
    let mut device = world.provision_with(profile, Parameters::default());
    let log = device.log(3);
    let close = device.sign(3, 4, b"");
    let mut kinds = |entries: &[Vec<u8>], now| {
        let mut check = LogCheck::new(&world.trust, &device.registration, &[]).unwrap();
        segments(entries).iter().for_each(|segment| _ = check.segment(segment, &mut world.comcs).unwrap());
        check
            .finish(Some(sealtrail_verifier::Present::at(now)))
            .findings
            .iter()
            .map(|finding| finding.detail.kind())
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds(&log, 120_001), ["silent"]);
    assert!(kinds(&log, 120_000).is_empty());
    assert!(kinds(&[], 120_001).is_empty(), "it was never heard from");
    assert!(kinds(&[log.clone(), vec![close]].concat(), 120_001).is_empty());
}
