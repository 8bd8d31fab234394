//! Writes each target's first inputs, from the fixtures and from samples made here, into a folder of its name.

use std::fs;
use std::path::PathBuf;

// Everything here is built with coverage hooks, and libFuzzer defines them.
use libfuzzer_sys as _;
use sealtrail_fuzz::{PAYLOAD, TRUST, bundle_file, fixture};
use sealtrail_protocol::{Answer, CertificateKey, DeviceId, Item, Refusal, RefusalCause, Request, frame, key_file};

const SCHEMES: [&str; 4] = ["flrsha", "lrsha", "esem", "esem2"];

type Seeds = Vec<Vec<u8>>;

fn main() -> std::io::Result<()> {
    let corpus = PathBuf::from(std::env::args_os().nth(1).expect("give the corpus's folder"));
    let targets: [(&str, Seeds); 7] = [
        ("frame", frames()),
        ("comc_message", comc_messages()),
        ("trust_file", trust_files()),
        ("checkpoint", vec![fixture("bundle-v1/checkpoint.txt"), bundle_file("data/checkpoint.txt")]),
        ("bundle", vec![fixture("bundle-v1/clean.zip"), fixture("bundle-v1/findings.zip")]),
        (
            "bundle_signed",
            (0..).zip(PAYLOAD).map(|(choice, name)| [vec![choice], bundle_file(name)].concat()).collect(),
        ),
        ("key_file", key_files()),
    ];
    for (target, seeds) in targets {
        fs::create_dir_all(corpus.join(target))?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(target).join(format!("seed-{number}")), seed)?;
        }
    }
    Ok(())
}

fn frames() -> Seeds {
    let streams = SCHEMES.map(|scheme| fixture(&format!("signer-v1/{scheme}.frames")));
    let entries: Seeds = frame::decode_all(&mut streams.concat()).flatten().map(|(_, entry)| entry.encode()).collect();
    [streams.to_vec(), entries].concat()
}

fn comc_messages() -> Seeds {
    let device = DeviceId([7; 16]);
    let key = CertificateKey::generate(&[1; 32], 2);
    let mut seeds = vec![Refusal { cause: RefusalCause::UnknownDevice, item: 1 }.encode()];
    for x in [None, Some([3; 16])] {
        let receipt = Request::Receipt { items: vec![Item { device, index: 5, e: [2; 32], x }; 2], s_hash: [4; 32] };
        for request in [receipt, Request::Commitments { device, first: 5, count: 1, x }] {
            seeds.push(request.encode(1));
            seeds.push(Answer::make(&key, 1, request.subject(), &[11u8.into(), 12u8.into()], &[6; 32]).encode());
        }
    }
    seeds
}

fn trust_files() -> Seeds {
    let mut changed = TRUST.clone();
    changed.comcs.truncate(1);
    changed.burnt_shares.insert(2);
    changed.pins.insert("pump".into(), DeviceId([7; 16]));
    vec![fixture("bundle-v1/trust.json"), changed.to_json().into()]
}

fn key_files() -> Seeds {
    let slots = |key: Vec<u8>| [&[1], &key[..256], &key[4096..][..256]].concat();
    let mut seeds = SCHEMES.map(|scheme| slots(fixture(&format!("signer-v1/{scheme}.key")))).to_vec();
    seeds.push(key_file::encode(key_file::PROVISIONER, &[5; 32]).as_bytes().into());
    seeds
}
