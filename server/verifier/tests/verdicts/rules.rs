//! Each rule about answers, against the forgery that it closes. Every test first shows that the forgery's arithmetic
//! works, so that only the rule stands in its way.

use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::{RistrettoPoint, Scalar};
use sealtrail_protocol::answer::Statement;
use sealtrail_protocol::certificate::CertificateKey;
use sealtrail_protocol::entry::Header;
use sealtrail_protocol::hash::{hash, tagged, weights};
use sealtrail_protocol::request::request_hash;
use sealtrail_protocol::{Answer, Claim, Fault, Parameters, Request, Scheme, Subject};
use sealtrail_testkit::{Device, World};
use sealtrail_verifier::judge::{Policy, stored_receipt_holds};
use sealtrail_verifier::{Decision, Judge, Offline, Reply};

use crate::{altered, world};

fn answer(world: &mut World, share: u8, request: &Request) -> Answer {
    let Reply::Answer(bytes) = world.comcs.replica(share, 0).reply(request) else { panic!("no answer") };
    Answer::decode(&bytes).unwrap()
}

fn answers(world: &mut World, request: &Request) -> Vec<Answer> {
    (1..=3).map(|share| answer(world, share, request)).collect()
}

fn encoded(answers: &[Answer]) -> Vec<Vec<u8>> {
    answers.iter().map(Answer::encode).collect()
}

fn sum(answers: &[Answer], position: usize) -> RistrettoPoint {
    answers.iter().map(|answer| CompressedRistretto(answer.statement.points[position]).decompress().unwrap()).sum()
}

fn scalar(bytes: [u8; 32]) -> Scalar {
    Scalar::from_bytes_mod_order(bytes)
}

fn commitments(device: &Device, first: u32) -> Request {
    Request::Commitments { device: device.id(), first, count: 1, x: None }
}

fn equation_holds(claim: &Claim, answers: &[Answer]) -> bool {
    sum(answers, 1) == RistrettoPoint::mul_base(&scalar(claim.s)) + scalar(claim.e) * sum(answers, 0)
}

fn decide_offline(world: &World, device: &Device, claim: Claim, answers: &[Answer]) -> Decision {
    Judge::new(&world.trust, &mut Offline, &[claim], |_| device.record(), Policy::default())
        .decide(&encoded(answers))
        .decisions[0]
}

#[test]
fn rule_1_a_later_key_does_not_pass_for_an_earlier_index_whatever_certificate_is_replayed() {
    let (mut world, mut device) = world();
    let forged = device.sign_with_key_of(9, Header { flags: 6, index: 3, time: 0 }, b"forged");
    let claim = device.claims(&[forged])[0];
    let mut later = answers(&mut world, &commitments(&device, 9));
    assert!(equation_holds(&claim, &later));

    assert_eq!(decide_offline(&world, &device, claim, &later), Decision::Pending);
    later.iter_mut().for_each(|answer| answer.statement.subject = commitments(&device, 3).subject());
    assert_eq!(decide_offline(&world, &device, claim, &later), Decision::Pending);
    let own = answers(&mut world, &commitments(&device, 3));
    assert_eq!(decide_offline(&world, &device, claim, &own), Decision::Tampered { cross_checked: false });
}

#[test]
fn rule_1_an_answer_counts_for_its_own_comc_and_share_alone() {
    let (mut world, device) = world();
    let request = commitments(&device, 3);
    let answer = answer(&mut world, 1, &request);
    let [comc, replica] = [0, 1].map(|replica| world.comcs.replica(1, replica).key.identity());
    assert!(answer.check(comc, 1, &request.subject(), 2).is_ok());
    assert_eq!(answer.check(comc, 2, &request.subject(), 2), Err(Fault::BadCertificate));
    assert_eq!(answer.check(replica, 1, &request.subject(), 2), Err(Fault::BadCertificate));
}

#[test]
fn rule_2_one_breached_comc_cannot_cancel_the_honest_shares() {
    let (mut world, mut device) = world();
    let forged = altered(&device.sign(3, 0, b"forged"));
    let claims = device.claims(&[forged]);
    let request = Request::receipt(&claims);
    let mut all = answers(&mut world, &request);
    let weight = Scalar::from(weights(&request_hash(&claims)).next().unwrap());
    let target = RistrettoPoint::mul_base(&(weight * scalar(claims[0].s)));

    let rogue = Statement { points: vec![(target - sum(&all[1..], 0)).compress().0], ..all[0].statement.clone() };
    let key = &world.comcs.replica(1, 0).key;
    all[0] = Answer::certify(key, rogue, all[0].proof);
    assert_eq!(sum(&all, 0), target);

    assert_eq!(all[0].check(key.identity(), 1, &request.subject(), 1), Err(Fault::BadProof));
    assert!(!stored_receipt_holds(&world.trust, device.record(), &claims, &encoded(&all)));
}

#[test]
fn rule_2_rogue_points_that_cancel_in_a_plain_sum_have_no_proof() {
    let (mut world, device) = world();
    let request = commitments(&device, 3);
    let honest = answers(&mut world, &request);
    let breached = world.comcs.replica(1, 0);
    let witnesses = breached.witnesses(&request).unwrap();
    let unknown = sum(&honest[1..], 0);
    let points = [sum(&honest[..1], 0) - unknown, sum(&honest[..1], 1) + unknown];
    let known = witnesses[0] + witnesses[1];
    assert_eq!(points[0] + points[1], RistrettoPoint::mul_base(&known), "it knows the logarithm of the plain sum");

    // A Schnorr proof for that sum, under the right challenge.
    let statement = Statement { points: points.map(|point| point.compress().0).into(), ..honest[0].statement.clone() };
    let bytes = Answer::certify(&breached.key, statement.clone(), [0; 64]).encode();
    let statement_hash = hash("statement", &[&bytes[..34 + 26 + 4 + 64]]);
    let nonce = Scalar::from(77u8);
    let commitment = RistrettoPoint::mul_base(&nonce).compress().0;
    let response = nonce + challenge(&statement_hash, &commitment) * known;
    let rogue =
        Answer::certify(&breached.key, statement, [commitment, response.to_bytes()].concat().try_into().unwrap());
    assert_eq!(rogue.check(breached.key.identity(), 1, &request.subject(), 2), Err(Fault::BadProof));
}

fn challenge(statement_hash: &[u8; 32], commitment: &[u8]) -> Scalar {
    use sha2::Digest;
    Scalar::from_hash(tagged::<sha2::Sha512>("proof-challenge").chain_update(statement_hash).chain_update(commitment))
}

#[test]
fn rule_3_no_nonce_repeats_even_when_the_randomness_does() {
    let (mut world, device) = world();
    let request = commitments(&device, 3);
    let other = commitments(&device, 4);
    let witnesses = world.comcs.replica(1, 0).witnesses(&request).unwrap();
    let mut nonce_point = |replica, subject: Subject, witnesses: &[Scalar], fresh| {
        Answer::make(&world.comcs.replica(1, replica).key, 1, subject, witnesses, &[fresh; 32]).proof[..32].to_vec()
    };
    let first = nonce_point(0, request.subject(), &witnesses, 0);
    assert_eq!(first, nonce_point(0, request.subject(), &witnesses, 0), "only these inputs make the nonce");
    assert_ne!(first, nonce_point(1, request.subject(), &witnesses, 0), "a replica with the same witness");
    assert_ne!(first, nonce_point(0, other.subject(), &witnesses, 0), "another challenge");
    assert_ne!(first, nonce_point(0, request.subject(), &witnesses, 1), "fresh randomness");
}

#[test]
fn rule_4_an_item_that_no_comc_can_answer_never_verifies_with_s_zero() {
    let (mut world, device) = world();
    let past_limit = Claim { device: device.id(), index: 1 << 28, e: [1; 32], s: [0; 32], selector: None.into() };
    let subject = Request::receipt(&[past_limit]).subject();
    let skipping = |share| Answer::make(&world.comcs.replica(share, 0).key, share, subject, &[Scalar::ZERO], &[0; 32]);
    let skipped: Vec<_> = (1..=3).map(skipping).collect();
    assert_eq!(sum(&skipped, 0), RistrettoPoint::mul_base(&Scalar::ZERO));
    assert!(!stored_receipt_holds(&world.trust, device.record(), &[past_limit], &encoded(&skipped)));

    world.comcs.0.iter_mut().for_each(|comc| comc.devices.clear());
    let claims = [Claim { index: 5, ..past_limit }];
    let judgement =
        Judge::new(&world.trust, &mut world.comcs, &claims, |_| device.record(), Policy::default()).decide(&[]);
    assert_eq!(judgement.decisions, [Decision::Pending]);
}

#[test]
fn rule_5_a_receipt_holds_only_for_the_very_entries_that_were_asked_about() {
    let (mut world, mut device) = world();
    let log = device.log(4);
    let claims = device.claims(&log);
    let receipts = encoded(&answers(&mut world, &Request::receipt(&claims)));
    assert!(stored_receipt_holds(&world.trust, device.record(), &claims, &receipts));

    // Two changes of s that cancel under the old weights.
    let z: Vec<_> = weights(&request_hash(&claims)).take(2).map(Scalar::from).collect();
    let mut shifted = claims.clone();
    shifted[0].s = (scalar(claims[0].s) + z[1]).to_bytes();
    shifted[1].s = (scalar(claims[1].s) - z[0]).to_bytes();
    let weighted = |claims: &[Claim]| z[0] * scalar(claims[0].s) + z[1] * scalar(claims[1].s);
    assert_eq!(weighted(&shifted), weighted(&claims));
    assert!(!stored_receipt_holds(&world.trust, device.record(), &shifted, &receipts));

    let mut other_payload = claims.clone();
    other_payload[2].e[0] ^= 1;
    assert!(!stored_receipt_holds(&world.trust, device.record(), &other_payload, &receipts));
    let one_share_thrice = vec![receipts[0].clone(); 3];
    assert!(!stored_receipt_holds(&world.trust, device.record(), &claims, &one_share_thrice));
}

#[test]
fn every_corrupted_byte_of_an_answer_is_refused() {
    let (mut world, mut device) = world();
    let log = device.log(2);
    let comc = world.comcs.replica(1, 0).key.identity();
    for (request, points) in [(Request::receipt(&device.claims(&log)), 1), (commitments(&device, 1), 2)] {
        let holds = |bytes: &[u8]| {
            Answer::decode(bytes).is_ok_and(|answer| answer.check(comc, 1, &request.subject(), points).is_ok())
        };
        let bytes = answer(&mut world, 1, &request).encode();
        assert!(holds(&bytes));
        for (position, mask) in (0..bytes.len()).flat_map(|position| [(position, 0x01), (position, 0x80)]) {
            let mut corrupted = bytes.clone();
            corrupted[position] ^= mask;
            assert!(!holds(&corrupted), "byte {position}");
        }
    }
}

#[test]
fn a_comc_that_shifts_its_point_makes_a_shifted_s_verify_and_no_other_payload() {
    let (mut world, mut device) = world();
    let genuine = device.sign(3, 0, b"genuine");
    let request = commitments(&device, 3);
    let shift = Scalar::from(7u8);
    let honest = answers(&mut world, &request);
    let breached = world.comcs.replica(1, 0);
    let mut witnesses = breached.witnesses(&request).unwrap();
    witnesses[1] += shift;
    let mut lying = honest.clone();
    lying[0] = Answer::make(&breached.key, 1, request.subject(), &witnesses, &[0; 32]);

    let shifted = |claim: Claim| Claim { s: (scalar(claim.s) + shift).to_bytes(), ..claim };
    let claims = device.claims(&[genuine.clone(), altered(&genuine)]);
    let tampered = Decision::Tampered { cross_checked: false };
    assert_eq!(decide_offline(&world, &device, shifted(claims[0]), &lying), Decision::Verified);
    assert_eq!(decide_offline(&world, &device, shifted(claims[0]), &honest), tampered);
    assert_eq!(decide_offline(&world, &device, shifted(claims[1]), &lying), tampered);
}

#[test]
fn two_signatures_at_one_index_reveal_its_key_and_a_fixed_key_then_signs_for_any_index() {
    let mut world = World::new(2);
    for scheme in [Scheme::Flrsha, Scheme::Lrsha, Scheme::Esem] {
        let mut device = world.provision("d", Parameters { scheme, ..Parameters::default() });
        let entries = [(3, "one"), (3, "two"), (9, "other"), (9, "forged")];
        let entries = entries.map(|(index, payload)| device.sign(index, 0, payload.as_bytes()));
        let [one, two, other, forged] = device.claims(&entries)[..] else { panic!("four claims") };
        let key = (scalar(one.s) - scalar(two.s)) * (scalar(two.e) - scalar(one.e)).invert();
        let worked_out = scalar(other.s) + (scalar(other.e) - scalar(forged.e)) * key;
        assert_eq!(worked_out == scalar(forged.s), !scheme.is_forward_secure(), "{scheme}");
    }
}

#[test]
fn a_certificate_key_restored_from_an_earlier_period_answers_for_any_entry() {
    let (mut world, mut device) = world();
    let backup = world.comcs.replica(1, 0).key.encode();
    world.comcs.replica(1, 0).key.advance_to(3);
    let entry = device.sign(3, 0, b"signed in period 3");
    let claim = device.claims(&[entry])[0];
    let request = commitments(&device, 3);
    let present = answers(&mut world, &request);
    world.comcs.replica(1, 0).key = CertificateKey::decode(&backup).unwrap();
    let restored = answers(&mut world, &request);
    assert_eq!([&present, &restored].map(|answers| answers[0].certificate.period), [3, 0]);
    for answers in [present, restored] {
        assert_eq!(decide_offline(&world, &device, claim, &answers), Decision::Verified);
    }
}

#[test]
fn an_esem2_share_has_about_two_to_the_111_subsets() {
    let (entries, chosen) = Scheme::Esem2.table().unwrap();
    let bits: f64 = (0..chosen).map(|taken| ((entries - taken) as f64 / (taken + 1) as f64).log2()).sum();
    assert_eq!(bits.round(), 111.0);
}
