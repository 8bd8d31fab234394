//! The Rust key schedule against the vectors of an independent model.

use curve25519_dalek::{RistrettoPoint, Scalar};
use sealtrail_protocol::schedule::Share;
use sealtrail_protocol::{DeviceId, Entry, Parameters, Suite};
use serde_json::Value;

fn bytes(value: &Value) -> Vec<u8> {
    hex::decode(value.as_str().unwrap()).unwrap()
}

/// ESEM's x, which the device alone can compute.
fn selector(case: &Value, suite: Suite, index: u32) -> [u8; 16] {
    let key = suite.digest(&[b"sealtrail1/esem-x", &bytes(&case["y"])]);
    let nonce = [&bytes(&case["device_id"])[..9], &[4, 0], &index.to_le_bytes(), &[0]].concat();
    let mut x = [0; 16];
    suite.expand(key[..16].try_into().unwrap(), &nonce.try_into().unwrap(), &mut x);
    x
}

fn check_case(case: &Value) {
    let device: DeviceId = case["device_id"].as_str().unwrap().parse().unwrap();
    let seeds = case["seeds"].as_array().unwrap();
    let parameters = Parameters {
        scheme: case["scheme"].as_str().unwrap().parse().unwrap(),
        suite: case["suite"].as_str().unwrap().parse().unwrap(),
        shares: seeds.len() as u8,
        epoch_length: case["epoch_length"].as_u64().unwrap() as u32,
        ..Parameters::default()
    };
    let share = |(seed, l)| Share::new(device, parameters, l, bytes(seed).try_into().unwrap());
    let mut shares: Vec<_> = seeds.iter().zip(1..).map(share).map(|share| (share.start(), share)).collect();
    let fixed_key = case.get("y").map(|y| Scalar::from_bytes_mod_order(bytes(y).try_into().unwrap()));

    // Forwards and then backwards, so that the cursor moves both ways.
    let entries = case["entries"].as_array().unwrap();
    for expected in entries.iter().chain(entries.iter().rev()) {
        let raw = bytes(&expected["entry"]);
        let entry = Entry::decode(&raw).unwrap();
        assert_eq!(entry.encode(), raw);
        assert_eq!(entry.payload, bytes(&expected["payload"]));
        assert_eq!(entry.header.time, expected["time"]);
        assert_eq!(entry.challenge(parameters.suite).to_vec(), bytes(&expected["e"]));

        let selector = parameters.scheme.table().map(|_| selector(case, parameters.suite, entry.header.index));
        let mut y = fixed_key.unwrap_or_default();
        let mut r = Scalar::ZERO;
        let mut x = 0;
        for ((cursor, share), points) in shares.iter_mut().zip(expected["commitments"].as_array().unwrap()) {
            let secrets = share.secrets(cursor, entry.header.index, selector.as_ref()).unwrap();
            let made: Vec<_> =
                secrets.witnesses().map(|w| RistrettoPoint::mul_base(&w).compress().0.to_vec()).collect();
            assert_eq!(made, ["Y", "R"].iter().filter_map(|name| points.get(name)).map(bytes).collect::<Vec<_>>());
            y += Scalar::from_bytes_mod_order(secrets.y.unwrap_or_default());
            r += Scalar::from_bytes_mod_order(secrets.r);
            x ^= u128::from_le_bytes(secrets.x);
        }
        assert_eq!(selector.unwrap_or(x.to_le_bytes()), entry.x);
        assert_eq!((r - Scalar::from_bytes_mod_order(entry.challenge(parameters.suite)) * y).to_bytes(), entry.s);
    }
}

#[test]
fn the_key_schedule_reproduces_every_signing_vector() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../../tests/vectors/signing.json")).unwrap();
    assert_eq!(cases.len(), 5);
    cases.iter().for_each(check_case);
}

#[test]
fn the_key_schedule_reproduces_every_esem_vector() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../../tests/vectors/schemes.json")).unwrap();
    assert_eq!(cases.len(), 5);
    cases.iter().for_each(check_case);
}
