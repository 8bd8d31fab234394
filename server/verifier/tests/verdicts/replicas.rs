//! ComCs that are away, or lie.

use sealtrail_protocol::Parameters;
use sealtrail_testkit::Behaviour;
use sealtrail_verifier::finding::{Accusation, FalseCause};
use sealtrail_verifier::judge::Policy;
use sealtrail_verifier::{Decision, Detail, FalseAnswer, Judge, Mode};

use crate::{altered, world};

#[test]
fn a_replica_stands_in_and_a_whole_share_away_leaves_everything_pending() {
    let (mut world, mut device) = world();
    let mut log = device.log(20);
    log[7] = altered(&log[7]);
    world.comcs.replica(2, 0).behaviour = Behaviour::Unreachable;
    let report = world.audit_entries(&device, &log).report;
    assert_eq!(report.verdicts.verified, 19);
    assert_eq!(report.findings[0].detail, Detail::Tampered { genuine_present: false, cross_checked: false });

    world.comcs.replica(2, 1).behaviour = Behaviour::Unreachable;
    let report = world.audit_entries(&device, &log).report;
    assert_eq!((report.verdicts.pending, report.findings.len(), report.exit_status(true)), (20, 0, 3));
}

#[test]
fn each_lie_is_laid_at_the_right_door_with_or_without_a_tampered_entry() {
    let lies = [
        (Behaviour::BadCertificate, FalseCause::BadCertificate),
        (Behaviour::BadProof, FalseCause::BadProof),
        (Behaviour::WrongPoints, FalseCause::Contradicted),
    ];
    for ((behaviour, cause), tampered) in lies.into_iter().flat_map(|lie| [(lie, 0), (lie, 1)]) {
        let (mut world, mut device) = world();
        let mut log = device.log(40);
        log.iter_mut().skip(9).take(tampered).for_each(|entry| *entry = altered(entry));
        world.comcs.replica(3, 0).behaviour = behaviour;
        let [comc, honest] = [0, 1].map(|replica| world.comcs.replica(3, replica).key.identity());
        let report = world.audit_entries(&device, &log).report;

        let singled_out = cause == FalseCause::Contradicted;
        let expected = Accusation { cause, share: 3, comc, other: singled_out.then_some(honest), singled_out };
        assert_eq!(report.findings.len(), 1 + tampered, "{:?}", report.findings);
        assert_eq!(report.findings[0].detail, Detail::FalseCommitment(expected));
        assert_eq!((report.findings[0].first_index, report.findings[0].last_index), (0, 39));
        assert_eq!((report.verdicts.verified, report.verdicts.tampered), (40 - tampered as u64, tampered as u64));
    }
}

#[test]
fn entries_stay_pending_while_only_false_answers_cover_them() {
    let (mut world, mut device) = world();
    world.comcs.replica(1, 0).behaviour = Behaviour::BadProof;
    world.comcs.replica(1, 1).behaviour = Behaviour::Unreachable;
    let log = device.log(5);
    let audit = world.audit_entries(&device, &log);
    assert_eq!((audit.report.verdicts.pending, audit.findings()), (5, vec![("false_commitment", 0, 4)]));
}

#[test]
fn a_comc_once_disputed_calls_nothing_tampered_on_its_own() {
    let (mut world, mut device) = world();
    world.comcs.replica(1, 0).behaviour = Behaviour::WrongPoints;
    world.comcs.replica(1, 1).behaviour = Behaviour::Unreachable;
    let log = device.log(3);
    let claims = device.claims(&log);
    let disputed = [world.comcs.replica(1, 0).key.identity()].into();
    let mut decide =
        |policy| Judge::new(&world.trust, &mut world.comcs, &claims, |_| device.record(), policy).decide(&[]).decisions;
    assert_eq!(decide(Policy::default()), [Decision::Tampered { cross_checked: false }; 3]);
    assert_eq!(decide(Policy { disputed, ..Policy::default() }), [Decision::Pending; 3]);
}

#[test]
fn a_cross_check_catches_a_lying_second_replica_and_its_evidence_convinces_a_stranger() {
    let (mut world, mut device) = world();
    world.comcs.replica(2, 1).behaviour = Behaviour::WrongPoints;
    let log = device.log(5);
    let claims = device.claims(&log);
    let policy = Policy { cross_check: true, ..Policy::default() };
    let judgement = Judge::new(&world.trust, &mut world.comcs, &claims, |_| device.record(), policy).decide(&[]);
    let [(evidence, _)] = &judgement.false_answers[..] else { panic!("expected one false answer") };
    assert_eq!(evidence.accusation.comc, world.comcs.replica(2, 1).key.identity());
    assert_eq!(evidence.substantiated(&world.trust, device.record()), evidence.accusation);

    // An operator who dresses an honest answer up as a lie accuses no enclave.
    let honest = Accusation {
        cause: FalseCause::BadProof,
        comc: evidence.accusation.other.unwrap(),
        other: None,
        ..evidence.accusation
    };
    let framed = FalseAnswer { accusation: honest, answers: vec![evidence.answers[1].clone()] };
    assert_eq!(framed.substantiated(&world.trust, device.record()).cause, FalseCause::BadCertificate);
}

#[test]
fn a_device_that_a_share_does_not_know_holds_up_no_other() {
    let (mut world, mut known) = world();
    let mut unknown = world.provision("unknown", Parameters::default());
    (0..2).for_each(|replica| _ = world.comcs.replica(2, replica).devices.remove(&unknown.id()));
    let theirs = unknown.log(10);
    let ours = known.log(10);
    let claims = [unknown.claims(&theirs), known.claims(&ours)].concat();
    let record = |at| if at < 10 { unknown.record() } else { known.record() };
    let judgement = Judge::new(&world.trust, &mut world.comcs, &claims, record, Policy::default()).decide(&[]);
    assert_eq!(judgement.decisions, [[Decision::Pending; 10], [Decision::Verified; 10]].concat());
    assert!(judgement.false_answers.is_empty());
}

#[test]
fn a_report_names_the_weakest_mode_among_the_comcs_of_its_shares_retired_ones_too() {
    let (mut world, device) = world();
    world.trust.comcs.iter_mut().filter(|comc| comc.share <= 3).for_each(|comc| comc.mode = Mode::Hardware);
    assert_eq!(world.audit_entries(&device, &[]).report.comc_mode, Mode::Hardware);
    (world.trust.comcs[3].mode, world.trust.comcs[3].retired) = (Mode::Simulated, true);
    assert_eq!(world.audit_entries(&device, &[]).report.comc_mode, Mode::Simulated);
}
