//! Trust files, and parsers under seeded damage.

use rand::RngExt;
use rand::rngs::StdRng;
use sealtrail_protocol::{Answer, DeviceId, Parameters, Registration, Request, frame};
use sealtrail_testkit::{World, segments};
use sealtrail_verifier::ledger::{Checkpoint, Leaf, leaf_hash};
use sealtrail_verifier::{Declaration, LogCheck, Reply, Segment, Trust, TrustError};

use crate::world;

fn error_of(trust: &Trust) -> String {
    Trust::parse(trust.to_json().as_bytes()).unwrap_err().to_string()
}

#[test]
fn a_trust_file_survives_a_windows_editor() {
    let trust = World::new(1).trust;
    let saved = format!("\u{feff}{}", trust.to_json().replace('\n', "\r\n"));
    assert_eq!(Trust::parse(saved.as_bytes()).unwrap(), trust);
}

#[test]
fn a_trust_file_with_one_key_for_two_shares_is_refused() {
    let mut trust = World::new(1).trust;
    trust.comcs[2].identity = trust.comcs[0].identity;
    assert!(error_of(&trust).contains("one ComC key twice, for share 1 and share 2"));
}

#[test]
fn a_later_trust_file_is_named_as_that() {
    let error = Trust::parse(br#"{"version": 2, "something": "new"}"#).unwrap_err();
    assert_eq!(error.to_string(), "the trust file has version 2, which this release does not know");
}

#[test]
fn a_wrong_trust_file_or_a_pinned_name_stops_the_check_with_one_message() {
    let (mut world, device) = world();
    let error = |trust| LogCheck::new(trust, &device.registration, &[]).err().unwrap().to_string();
    let foreign = World::new(99).trust;
    assert!(error(&foreign).starts_with("wrong trust file"));
    world.trust.pins.insert("pump".into(), DeviceId([0; 16]));
    assert!(error(&world.trust).contains("pins the name"));
}

#[test]
fn a_pin_holds_however_its_accents_and_spaces_are_spelt_and_one_that_can_fit_no_device_is_refused() {
    let mut world = World::new(1);
    let device = world.provision("Z\u{e4}hler 1", Parameters::default());
    for spelling in ["Za\u{308}hler 1", "Z\u{e4}hler\u{a0}1"] {
        world.trust.pins = [(spelling.into(), DeviceId([0; 16]))].into();
        assert!(matches!(world.trust.accept(&device.registration), Err(TrustError::Pinned { .. })));
        world.trust.pins.insert(spelling.into(), device.id());
        assert!(world.trust.accept(&device.registration).is_ok());
    }
    world.trust.pins.insert("pump ".into(), device.id());
    assert!(error_of(&world.trust).contains(r#"it pins "pump ""#));
}

/// Damages `valid` in seeded ways. `reencode` must not panic, and must accept only the one encoding of each value.
fn damage(rng: &mut StdRng, valid: &[u8], reencode: impl Fn(&[u8]) -> Option<Vec<u8>>) {
    assert_eq!(reencode(valid).as_deref(), Some(valid));
    for _ in 0..1500 {
        let mut bytes = valid.to_vec();
        let at = rng.random_range(0..bytes.len());
        match rng.random_range(0..5) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, rng.random()),
            2 => _ = bytes.remove(at),
            3 => bytes[at] = 0xff,
            _ => bytes[at] = rng.random(),
        }
        assert!(reencode(&bytes).is_none_or(|again| again == bytes), "{}", hex::encode(bytes));
    }
}

#[test]
fn damaged_input_never_panics_a_parser_or_passes_for_another_encoding() {
    let (mut world, mut device) = world();
    let log = device.log(3);
    let request = Request::receipt(&device.claims(&log));
    let Reply::Answer(answer) = world.comcs.replica(1, 0).reply(&request) else { panic!("no answer") };
    let declaration = Declaration { device: device.id(), from_index: 3, covered_leaves: 9, reason: "lost".into() };
    let rng = &mut world.rng;

    damage(rng, &request.encode(1), |bytes| Request::decode(bytes).ok().map(|(share, request)| request.encode(share)));
    damage(rng, &answer, |bytes| Some(Answer::decode(bytes).ok()?.encode()));
    damage(rng, &device.registration.encode(), |bytes| Some(Registration::decode(bytes).ok()?.encode()));
    damage(rng, &segments(&log)[0].encode(), |bytes| Some(Segment::decode(device.id(), bytes).ok()?.encode()));
    damage(rng, &Leaf::Declaration { declaration, time: 5 }.encode(), |bytes| Some(Leaf::decode(bytes).ok()?.encode()));

    // These have more than one spelling, so what passes must mean the same.
    damage(rng, &device.frames(&log[..1]), |bytes| {
        let entry = frame::decode_all(&mut bytes.to_vec()).find_map(|decoded| Some(decoded.ok()?.1.encode()))?;
        assert_eq!(entry, log[0]);
        Some(bytes.into())
    });
    let (signer, trust) = crate::ledger::signer_and_trust(1);
    damage(rng, signer.sign(5, leaf_hash(b"")).as_bytes(), |bytes| {
        let checkpoint = Checkpoint::verify(bytes, &trust).ok()?;
        assert_eq!((checkpoint.size(), checkpoint.root()), (5, leaf_hash(b"")));
        Some(bytes.into())
    });
    damage(rng, world.trust.to_json().as_bytes(), |bytes| {
        let parsed = Trust::parse(bytes).ok()?;
        assert_eq!(Trust::parse(parsed.to_json().as_bytes()).unwrap(), parsed);
        Some(bytes.into())
    });
}
