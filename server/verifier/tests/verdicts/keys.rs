//! Keys that are out of service or in other hands, and what a checkpoint from before that saves.

use sealtrail_protocol::{Parameters, Request, Scheme};
use sealtrail_testkit::{Behaviour, Device, World, segments};
use sealtrail_verifier::ledger::{Checkpoint, CheckpointError, EntryLeaf, Leaf, leaf_hash};
use sealtrail_verifier::standing::LastCheckpoint;
use sealtrail_verifier::{Caveat, Declaration, Declarations, KeyRole, LogCheck, Offline, Report, Segment, Trust};

use crate::ledger::signer_and_trust;
use crate::stored::{ask_each_share, with_receipt};
use crate::world;

fn checkpoint(size: u64) -> Checkpoint {
    let (signer, trust) = signer_and_trust(1);
    Checkpoint::verify(signer.sign(size, leaf_hash(b"root")).as_bytes(), &trust).unwrap()
}

/// Takes the second replica of each share out of service. The stored answers of these tests are theirs.
fn retire_authors(world: &mut World, after: Option<u64>, revoked: bool) {
    for comc in world.trust.comcs.iter_mut().filter(|comc| comc.name.ends_with('b')) {
        comc.retired = true;
        comc.retired_after = after.map(|size| LastCheckpoint(checkpoint(size)));
        comc.revoked = revoked;
    }
}

/// Ten entries, each with its index for a leaf's number: once with a stored receipt, and once with commitments.
fn stored_log(world: &mut World, device: &mut Device) -> [Segment; 2] {
    let log = device.log(10);
    let answers = ask_each_share(world, &Request::Commitments { device: device.id(), first: 0, count: 10, x: None });
    let mut both = [with_receipt(world, device, &log), Segment { answers, ..segments(&log).remove(0) }];
    for segment in &mut both {
        (0..).zip(&mut segment.rows).for_each(|(leaf, row)| row.leaf = Some(leaf));
    }
    both
}

fn check(trust: &Trust, device: &Device, segment: &Segment, prepare: impl FnOnce(&mut LogCheck)) -> Report {
    let mut check = LogCheck::new(trust, &device.registration, &[]).unwrap();
    prepare(&mut check);
    check.segment(segment, &mut Offline).unwrap();
    check.finish(None)
}

fn outcome(report: &Report) -> (u64, u8) {
    (report.verdicts.verified, report.exit_status(true))
}

#[test]
fn online_a_retired_comcs_answer_gives_way_to_those_in_service_and_their_silence_opens_nothing() {
    let (mut world, mut device) = world();
    let stored = stored_log(&mut world, &mut device);
    retire_authors(&mut world, None, false);
    for segment in &stored {
        assert_eq!(outcome(&check(&world.trust, &device, segment, |_| ())), (0, 3));

        let mut online = LogCheck::new(&world.trust, &device.registration, &[]).unwrap();
        online.segment(segment, &mut world.comcs).unwrap();
        let report = online.finish(None);
        assert_eq!((outcome(&report), report.caveats), ((10, 0), vec![]));
    }
    world.comcs.0.iter_mut().for_each(|comc| comc.behaviour = Behaviour::Unreachable);
    world.trust.comcs.iter_mut().filter(|comc| comc.share == 1).for_each(|comc| comc.retired = true);
    assert_eq!(outcome(&check(&world.trust, &device, &stored[0], |_| ())), (10, 0), "nobody is left to ask");
}

#[test]
fn offline_a_merely_retired_comc_counts_with_a_warning_and_a_revoked_one_never() {
    let (mut world, mut device) = world();
    for segment in stored_log(&mut world, &mut device) {
        retire_authors(&mut world, None, false);
        let report = check(&world.trust, &device, &segment, |check| check.work_offline());
        assert_eq!(outcome(&report), (10, 0));
        assert!(report.caveats.contains(&Caveat::RetiredKey { role: KeyRole::Comc, key: "2b".into() }));

        retire_authors(&mut world, None, true);
        assert_eq!(outcome(&check(&world.trust, &device, &segment, |check| check.work_offline())), (0, 3));
    }
}

#[test]
fn a_comc_retired_after_a_checkpoint_counts_only_for_what_is_proven_to_lie_under_it() {
    let (mut world, mut device) = world();
    let stored = stored_log(&mut world, &mut device);
    retire_authors(&mut world, Some(6), false);
    for segment in &stored {
        let unlinked = check(&world.trust, &device, segment, |check| check.work_offline());
        assert_eq!((outcome(&unlinked), unlinked.caveats), ((0, 3), vec![Caveat::NeedsCheckpoint { entries: 10 }]));
        assert_eq!(outcome(&check(&world.trust, &device, segment, |check| check.link(&checkpoint(7)))), (0, 3));
        assert_eq!(outcome(&check(&world.trust, &device, segment, |check| check.link(&checkpoint(6)))), (6, 3));
        assert_eq!(outcome(&check(&world.trust, &device, segment, |check| check.hold_leaves_below(4))), (4, 3));
        assert_eq!(outcome(&check(&world.trust, &device, segment, |check| check.hold_leaves_below(99))), (6, 3));
    }
}

#[test]
fn a_leafs_number_saves_an_entry_of_a_stolen_fixed_key_only_under_a_kept_checkpoint() {
    let mut world = World::new(3);
    let mut device = world.provision("meter", Parameters { scheme: Scheme::Lrsha, ..Parameters::default() });
    let mut log = device.log(10);
    let kept: Vec<_> = (0..).zip(device.claims(&log).iter().map(|claim| EntryLeaf::new(claim, 0))).collect();
    log[5] = device.sign(5, 0, b"the thief's");
    let mut segment = with_receipt(&mut world, &device, &log);
    (0..).zip(&mut segment.rows).for_each(|(leaf, row)| row.leaf = Some(leaf));
    let declaration = Declaration { device: device.id(), from_index: 10, covered_leaves: 10, reason: String::new() };
    world.trust.declarations.push(declaration);

    let unproven = check(&world.trust, &device, &segment, |_| ());
    assert_eq!((outcome(&unproven), unproven.caveats), ((0, 3), vec![Caveat::NeedsCheckpoint { entries: 10 }]));
    let proven = check(&world.trust, &device, &segment, |check| check.expect_leaves(kept, 10));
    assert_eq!((outcome(&proven), proven.verdicts.after_compromise, proven.under_checkpoint), ((9, 1), 1, Some(9)));
}

#[test]
fn a_ledger_key_signs_nothing_past_its_retirement_and_a_kept_checkpoint_outlasts_its_revocation() {
    let (signer, mut trust) = signer_and_trust(1);
    let note = |size, root: &[u8]| signer.sign(size, leaf_hash(root));
    trust.ledger_keys[0].retired = true;
    trust.ledger_keys[0].retired_after = Some(LastCheckpoint(checkpoint(6)));
    let warns =
        |size, root| Checkpoint::verify(note(size, root).as_bytes(), &trust).map(|c| c.caveat(&trust).is_some());
    assert_eq!((warns(6, b"root"), warns(5, b"root")), (Ok(false), Ok(true)));
    assert!(matches!(warns(7, b"root"), Err(CheckpointError::OutOfService(_))));
    assert!(matches!(warns(6, b"twin"), Err(CheckpointError::OutOfService(_))));

    trust.ledger_keys[0].revoked = true;
    assert!(Checkpoint::verify(note(5, b"root").as_bytes(), &trust).is_err());
    assert!(Checkpoint::kept(note(5, b"root").as_bytes(), &trust).is_ok());
}

#[test]
fn a_trust_file_gains_the_new_fields_only_when_they_are_used_and_they_cannot_contradict_it() {
    let mut world = World::new(1);
    assert!(!["retired_after", "revoked", "earlier_pins"].iter().any(|field| world.trust.to_json().contains(field)));
    retire_authors(&mut world, Some(6), true);
    assert_eq!(Trust::parse(world.trust.to_json().as_bytes()).unwrap(), world.trust);
    world.trust.provisioners[0].revoked = true;
    assert!(Trust::parse(world.trust.to_json().as_bytes()).unwrap_err().to_string().contains("must be `retired`"));
}

#[test]
fn a_withdrawal_undoes_only_an_earlier_declaration_on_its_own_device() {
    let (mut world, device) = world();
    let other = world.provision("other", Parameters::default()).id();
    let declaration = Declaration { device: device.id(), from_index: 3, covered_leaves: 0, reason: String::new() };
    let mut declarations = Declarations::default();
    declarations.read(1, &Leaf::Withdrawal { device: device.id(), declaration: 2, time: 0 });
    declarations.read(2, &Leaf::Declaration { declaration, time: 0 });
    declarations.read(3, &Leaf::Withdrawal { device: other, declaration: 2, time: 0 });
    assert_eq!(declarations.in_force().count(), 1);
    declarations.read(4, &Leaf::Withdrawal { device: device.id(), declaration: 2, time: 9 });
    assert_eq!((declarations.in_force().count(), declarations.all()[0].withdrawn), (0, Some(9)));
}
