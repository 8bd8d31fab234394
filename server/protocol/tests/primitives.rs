//! Certificates, sums, frames and key files.

use curve25519_dalek::Scalar;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sealtrail_protocol::frame::{self, FrameError, Splitter};
use sealtrail_protocol::key_file::{self, KeyFileError};
use sealtrail_protocol::receipt::Sum;
use sealtrail_protocol::{CertificateKey, DeviceId};

#[test]
fn a_key_keeps_its_identity_through_every_jump_and_never_goes_back() {
    for (from, to) in (0..8).flat_map(|from| (0..10).map(move |to| (from, to))) {
        let mut key = CertificateKey::generate(&[1; 32], 3);
        let identity = key.identity();
        key.advance_to(from);
        let mut key = CertificateKey::decode(&key.encode()).unwrap();
        key.advance_to(to);
        let certificate = key.certify(b"answer");
        assert_eq!(certificate.period, to.clamp(from, 7));
        assert!(certificate.certifies(identity, b"answer") && !certificate.certifies(identity, b"another"));
    }
}

#[test]
fn a_key_stolen_in_one_period_certifies_nothing_for_an_earlier_one() {
    let mut key = CertificateKey::generate(&[2; 32], 3);
    let mut earlier_secrets = Vec::new();
    for period in 0..6 {
        earlier_secrets.push(key.encode()[6..38].to_vec());
        key.advance_to(period + 1);
    }
    let stolen = key.encode();
    assert!(!stolen.windows(32).any(|window| earlier_secrets.iter().any(|secret| secret == window)));
    for period in 0..6 {
        let mut backdated = key.certify(b"answer");
        backdated.period = period;
        assert!(!backdated.certifies(key.identity(), b"answer"));

        let mut wound_back = stolen.to_vec();
        wound_back[2] = period as u8;
        assert!(CertificateKey::decode(&wound_back).map_or(true, |wound| wound.identity() != key.identity()));
    }
}

#[test]
fn lazy_sums_agree_with_modular_arithmetic_at_the_carry_edges() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut sum = Sum::default();
    let mut expected = Scalar::ZERO;
    for round in 0..3000 {
        let (weight, a, b) = if round % 3 == 0 { (u128::MAX, [0xff; 32], [0xff; 32]) } else { rng.random() };
        sum.add(weight, &a);
        sum.add_product(weight, &a, &b);
        expected +=
            Scalar::from(weight) * Scalar::from_bytes_mod_order(a) * (Scalar::ONE + Scalar::from_bytes_mod_order(b));
    }
    assert_eq!(sum.reduce(), expected);
}

#[test]
fn the_splitter_finds_each_frame_after_noise_however_the_stream_is_cut() {
    let longest = vec![1; sealtrail_protocol::entry::MAX_BYTES];
    let mut stream = [vec![7; 100_000], vec![0, 0], b"boot noise\0".to_vec()].concat();
    frame::encode(DeviceId([9; 16]), &longest, &mut stream);
    frame::encode(DeviceId([9; 16]), &[0; 3], &mut stream);
    stream.pop();
    for piece in [1, 255, 4096, stream.len()] {
        let mut splitter = Splitter::default();
        let mut found = Vec::new();
        let mut keep =
            |cut: Result<&[u8], _>| found.push(cut.and_then(|cut| Ok(frame::unwrap(&mut cut.to_vec())?.1.to_vec())));
        stream.chunks(piece).for_each(|piece| splitter.push(piece, &mut keep));
        splitter.finish(&mut keep);
        assert_eq!(found, [Err(FrameError::Damaged), Err(FrameError::Damaged), Ok(longest.clone()), Ok(vec![0; 3])]);
    }
}

#[test]
fn a_key_file_says_what_is_wrong_with_it() {
    let text = key_file::encode("ledger", &[5; 32]);
    assert_eq!(*key_file::decode("ledger", &format!("\u{feff}{}\r\n", text.trim())).unwrap(), [5; 32]);
    assert_eq!(key_file::decode("export", &text), Err(KeyFileError::WrongKind("export".into())));
    assert_eq!(key_file::decode("ledger", &text.replace(" 1 ", " 2 ")), Err(KeyFileError::UnknownVersion));
    assert_eq!(key_file::decode("ledger", &text[..50]), Err(KeyFileError::Damaged));
}
