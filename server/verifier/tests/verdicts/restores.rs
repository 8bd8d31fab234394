//! Holding a log against what witnesses held of it before a restore.

use std::num::NonZeroU8;
use std::ops::RangeInclusive;

use sealtrail_protocol::registration::PublicKey;
use sealtrail_testkit::{ModelHead, segments, witness, witness_key};
use sealtrail_verifier::Report;
use sealtrail_verifier::caveat::Caveat;
use sealtrail_verifier::head::{Demands, Evidence, Former, Head, HeadCheck, Restore, Rows, Scope};
use sealtrail_verifier::ledger::{CheckpointSigner, EntryLeaf, Leaf};
use sealtrail_verifier::trust::TrustedKey;

use crate::world;

/// How many of the twelve entries were witnessed before the restore, and how many it left.
const WITNESSED: usize = 9;
const LEFT: usize = 3;

/// The report once the entries at these places of the log have been sent again, of which the first `decided` have a
/// leaf. A restart after the sixth knows nothing, so the log alone cannot show that one to be missing.
fn report_with(sent_again: &[usize], decided: usize, scope: Scope) -> Report {
    let (mut world, mut device) = world();
    let log = [device.log(6), vec![device.epoch_record(16, 2, None)], device.run(17..22)].concat();
    let mut ledger = vec![Leaf::Registration(device.registration.encode())];
    ledger.extend(device.claims(&log).iter().map(|claim| Leaf::Entry(EntryLeaf::new(claim, 0))));

    let [old_key, new_key] = ["old", "new"].map(|origin| CheckpointSigner::new(origin, &[9; 32]).unwrap());
    let officer = witness_key(9);
    world.trust.ledger_keys.push(TrustedKey::new(new_key.verifier_key().into()));
    world.trust.officers.push(TrustedKey::new(PublicKey::of(&officer)));
    (world.trust.witnesses, world.trust.witness_quorum) = (vec![witness(1)], NonZeroU8::new(1));
    let old = ModelHead::new(&ledger[..=WITNESSED], &old_key, &device.registration, 0).head;
    let mut restored = ledger[..=LEFT].to_vec();
    restored.extend(sent_again[..decided].iter().map(|at| Leaf::Entry(EntryLeaf::new(&device.claims(&log)[*at], 0))));
    let new = ModelHead::new(&restored, &new_key, &device.registration, 0);
    let restore = Restore::sign(old.checkpoint, new.head.checkpoint.clone(), "officer", "fire", 0, &officer);
    let head = Head { restores: vec![Former { restore, holdings: old.holdings }], ..new.head.clone() };
    let proof = new.prove(&Scope { counted_up_to: head.former_ends().collect(), ..scope.clone() }, &[]);
    let evidence = Evidence { proof: Some(proof), witnessed: vec![head.sign(&witness_key(1))] };

    let stored: Vec<_> = (0..LEFT).chain(sent_again.iter().copied()).map(|at| log[at].clone()).collect();
    let mut rows = segments(&stored).remove(0).rows;
    rows.iter_mut().zip(1..restored.len() as u64).for_each(|(row, leaf)| row.leaf = Some(leaf));
    let mut distinct = stored.clone();
    distinct.sort_by_key(|entry| log.iter().position(|other| other == entry));
    distinct.dedup();
    let mut report = world.audit_entries(&device, &distinct).report;
    let mut check = HeadCheck::new(&world.trust, &device.registration, &evidence, scope, Demands::default());
    check.see(&Rows::new(&rows, &device.claims(&stored)));
    check.finish(&mut report, &[device.id()]);
    report
}

fn findings_with(sent_again: &[usize]) -> Vec<&'static str> {
    report_with(sent_again, 0, Scope::WHOLE).findings.iter().map(|finding| finding.detail.kind()).collect()
}

fn is_undecided(sent_again: &[usize], indexes: RangeInclusive<u32>) -> bool {
    report_with(sent_again, sent_again.len(), Scope::of(indexes)).caveats.contains(&Caveat::PartMeetsLoss)
}

#[test]
fn entries_that_are_back_count_before_they_have_their_new_leaves() {
    assert_eq!(findings_with(&[3, 4, 5, 6, 7, 8]), ["possibly_lost"]);
}

#[test]
fn one_that_is_not_back_shows_and_no_copy_of_another_makes_up_for_it() {
    for sent_again in [&[3, 4, 6, 7, 8][..], &[3, 4, 4, 6, 7, 8], &[2, 3, 4, 6, 7, 8]] {
        assert_eq!(findings_with(sent_again), ["possibly_lost", "ledger_mismatch"], "{sent_again:?}");
    }
}

#[test]
fn a_part_is_undecided_while_an_entry_that_may_have_stood_in_it_is_not_back() {
    for (sent_again, is_short) in [(&[3, 4, 6, 7, 8, 9, 10, 11][..], true), (&[3, 4, 9, 5, 6, 10, 7, 8, 11], false)] {
        for indexes in [1..=u32::MAX, 0..=18, 0..=10, 0..=1] {
            assert_eq!(is_undecided(sent_again, indexes.clone()), is_short, "{indexes:?} after {sent_again:?}");
        }
        assert!(!is_undecided(sent_again, 19..=u32::MAX));
    }
}
