//! What release 0.1 stored and sent, which every later release must go on from. The keys are those of the vectors.
use curve25519_dalek::Scalar;
use sealtrail_avr_sim::{Avr, SECOND, firmware};
use sealtrail_power_cuts::judge::{entries, index_of};
use sealtrail_protocol::{Entry, Parameters, Scheme, Suite, schedule::Share};
use sealtrail_signer::{Factory, Signer, image::table_source};
use serde_json::Value;
use std::{fs, path::Path};
use tempfile::TempDir;

fn read(path: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

fn fixture(name: &str) -> Vec<u8> {
    read(&format!("fixtures/signer-v1/{name}"))
}

fn bytes(value: &Value) -> Vec<u8> {
    hex::decode(value.as_str().unwrap()).unwrap()
}

/// The first device of that scheme in the vectors. Each has three shares, Ascon and epochs of 256.
fn device(scheme: &str) -> Value {
    let cases = |file: &str| serde_json::from_slice::<Vec<Value>>(&read(&format!("vectors/{file}.json"))).unwrap();
    [cases("signing"), cases("schemes")].concat().into_iter().find(|case| case["scheme"] == scheme).unwrap()
}

/// Checks r = s + e y for each entry, and returns their indexes.
fn verified(scheme: &str, stream: &[u8]) -> Vec<u32> {
    let case = device(scheme);
    let parameters = Parameters { scheme: scheme.parse().unwrap(), ..Parameters::default() };
    let id = case["device_id"].as_str().unwrap().parse().unwrap();
    let check = |raw: &Vec<u8>| {
        let entry = Entry::decode(raw).unwrap();
        let fixed_key = case.get("y").map_or([0; 32], |y| bytes(y).try_into().unwrap());
        let mut y = Scalar::from_bytes_mod_order(fixed_key);
        let mut r = Scalar::ZERO;
        for (seed, l) in case["seeds"].as_array().unwrap().iter().zip(1..) {
            let share = Share::new(id, parameters, l, bytes(seed).try_into().unwrap());
            let x = parameters.scheme.table().map(|_| &entry.x);
            let secrets = share.secrets(&mut share.start(), entry.header.index, x).unwrap();
            y += Scalar::from_bytes_mod_order(secrets.y.unwrap_or_default());
            r += Scalar::from_bytes_mod_order(secrets.r);
        }
        assert_eq!((r - Scalar::from_bytes_mod_order(entry.challenge(parameters.suite)) * y).to_bytes(), entry.s);
        index_of(raw)
    };
    entries(stream).iter().map(check).collect()
}

#[test]
fn stored_frames_verify_and_their_key_file_goes_on_from_them() {
    for scheme in ["flrsha", "lrsha", "esem", "esem2"] {
        let frames = fixture(&format!("{scheme}.frames"));
        assert_eq!(verified(scheme, &frames), [0, 1, 2]);

        let folder = TempDir::new().unwrap();
        let path = folder.path().join("key");
        let mut out = Vec::new();
        fs::write(&path, fixture(&format!("{scheme}.key"))).unwrap();
        let mut signer = Signer::open(&path, &mut out).unwrap();
        signer.log(6, b"after the upgrade").unwrap();
        signer.stop().unwrap();

        assert_eq!(verified(scheme, &out), [0, 256, 257]);
        let signed = entries(&out);
        assert_eq!(signed[0], entries(&frames)[0], "the stored record is sent again as it was");
        assert_eq!(Entry::decode(&signed[1]).unwrap().payload, [2, 2, 0, 0, 0], "a restart, after index 2");
    }
}

#[test]
fn firmware_goes_on_from_a_stored_eeprom_image() {
    let images = [
        ("factory.hex", "logger", vec![0, 1], [0, 0xff, 0xff, 0xff, 0xff]),
        ("tally.hex", "logger", vec![0, 256, 257], [3, 3, 0, 0, 0]),
        ("outbox.hex", "logger-outbox", vec![0, 1, 2, 256], [2, 2, 0, 0, 0]),
    ];
    for (image, logger, first_indexes, record) in images {
        let mut avr = Avr::new(&firmware(logger).unwrap(), &String::from_utf8(fixture(image)).unwrap()).unwrap();
        avr.run(4 * SECOND).unwrap();
        let stream = avr.take_output();
        let indexes = verified("flrsha", &stream);
        assert!(indexes.starts_with(&first_indexes), "{image}: {indexes:?}");
        let opening = indexes.iter().position(|&index| index == 256).unwrap_or(0);
        assert_eq!(Entry::decode(&entries(&stream)[opening]).unwrap().payload, record, "{image}");
    }
}

/// The AVR tests link what `table_source` writes, so a stored table that is the same code links too.
#[test]
fn a_stored_esem2_table_is_what_firmware_links_today() {
    let case = device("esem2");
    let factory = Factory {
        device_id: bytes(&case["device_id"]).try_into().unwrap(),
        scheme: Scheme::Esem2 as u8,
        suite: Suite::Ascon as u8,
        epoch_length: 256,
        index_limit: 1 << 28,
        seeds: case["seeds"].as_array().unwrap().iter().map(|seed| bytes(seed).try_into().unwrap()).collect(),
        fixed_key: Some(bytes(&case["y"]).try_into().unwrap()),
    };
    let code = |source: &str| source.split_once("*/").unwrap().1.to_owned();
    assert!(code(str::from_utf8(&fixture("esem2-table.c")).unwrap()) == code(&table_source(&factory).unwrap()));
}
