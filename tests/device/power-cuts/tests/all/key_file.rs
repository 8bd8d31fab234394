//! Seeded damage to a key file, with its CRC mended so that the damage reaches the fields behind it.
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use sealtrail_power_cuts::judge::{Judge, entries, index_of};
use sealtrail_protocol::{Scheme, Suite};
use sealtrail_signer::Signer;
use std::fs;
use tempfile::TempDir;

const SCHEME: usize = 24;
const SHARES: usize = 26;
const EPOCH_BITS: usize = 7;
const EPOCH: usize = 40;
const SECRET: usize = 109;

fn damage(bytes: &mut Vec<u8>, rng: &mut SmallRng) {
    for _ in 0..rng.random_range(1..4) {
        let end = [8, 44, 44, 300][rng.random_range(0..4)];
        bytes[rng.random_range(4..end)] = [0, 1, 2, 3, 4, 16, 17, 0xff, rng.random()][rng.random_range(0..9)];
    }
    if rng.random_ratio(3, 4) {
        let fixed = [0, 0, 32, 48, 48].get(usize::from(bytes[SCHEME])).unwrap_or(&0);
        let end = SECRET + 16 * usize::from(bytes[SHARES]) + fixed;
        let crc = crc32fast::hash(&bytes[..end]).to_le_bytes();
        bytes[end..end + 5].copy_from_slice(&[&crc[..], &[0]].concat());
    }
    if rng.random_ratio(1, 10) {
        bytes.resize(rng.random_range(0..3 * 4096), 0xff);
    }
}

#[test]
fn a_damaged_key_file_is_refused_untouched_or_signs_only_from_its_own_epoch_on() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("key");
    let keys = Scheme::ALL.iter().map(|&scheme| Judge::with_scheme(scheme, Suite::Ascon, 16).factory.key_file());
    let keys: Vec<_> = keys.map(Result::unwrap).collect();
    let mut rng = SmallRng::seed_from_u64(1);
    let mut refused = 0;
    let mut opened = 0;
    for case in 0..1000 {
        let mut bytes = keys[case % keys.len()].to_vec();
        damage(&mut bytes, &mut rng);
        fs::write(&path, &bytes).unwrap();
        let mut out = Vec::new();
        let outcome = Signer::open(&path, &mut out).map(drop);
        let is_a_factory_slot = bytes.get(5) == Some(&0);
        match outcome {
            Ok(()) => {
                opened += 1;
                let epoch = u32::from_le_bytes(bytes[EPOCH..EPOCH + 4].try_into().unwrap());
                let first = u64::from(epoch) << bytes[EPOCH_BITS];
                assert_eq!(u64::from(index_of(entries(&out).last().unwrap())), first, "case {case}");
            }
            // A key at its end is no refusal: it recovers its storage first.
            Err(sealtrail_signer::Error::Closed(_) | sealtrail_signer::Error::Exhausted(_)) => {
                assert!(!is_a_factory_slot || out.is_empty(), "case {case}");
            }
            Err(error) => {
                refused += 1;
                assert!(out.is_empty() && fs::read(&path).unwrap() == bytes, "case {case}: {error}");
            }
        }
    }
    assert!(refused > 300 && opened > 100, "{refused} refused, {opened} opened");
}
