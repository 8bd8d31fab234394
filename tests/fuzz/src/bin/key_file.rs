//! The C signer refuses a key file or signs whole frames with it, and never changes its size.
//!
//! The C code has no coverage counters and no sanitizer here, so the input is shaped to reach it: its first byte says
//! whether to mend the checksums, and the two halves of the rest are the starts of the two slots.
#![no_main]

use std::fs;
use std::path::Path;

use sealtrail_fuzz::scratch_file;
use sealtrail_protocol::frame::{self, FrameError};
use sealtrail_protocol::key_file;
use sealtrail_signer::{Error, Signer};

const SLOT_BYTES: usize = 4096;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(secret) = key_file::decode(key_file::PROVISIONER, &String::from_utf8_lossy(bytes)) {
        let text = key_file::encode(key_file::PROVISIONER, &secret);
        assert_eq!(key_file::decode(key_file::PROVISIONER, &text), Ok(secret));
    }
    check(bytes);
    if let Some((mend, slots)) = bytes.split_first() {
        let (first, second) = slots.split_at(slots.len() / 2);
        check(&[first, second].map(|start| slot(start, mend % 4 != 0)).concat());
    }
});

fn slot(start: &[u8], mend: bool) -> Vec<u8> {
    let mut slot = start.to_vec();
    slot.resize(SLOT_BYTES, 0xff);
    let end = 109 + 16 * usize::from(slot[26]);
    if mend && end + 4 <= start.len().min(SLOT_BYTES) {
        let checksum = crc32fast::hash(&slot[..end]);
        slot[end..end + 4].copy_from_slice(&checksum.to_le_bytes());
    }
    slot
}

fn check(key: &[u8]) {
    let file = scratch_file(key);
    let mut frames = Vec::new();
    if sign(file.path(), &mut frames).is_ok() {
        let decoded: Vec<_> = frame::decode_all(&mut frames).collect();
        assert!(!decoded.contains(&Err(FrameError::Damaged)));
        assert!(decoded.iter().flatten().any(|(_, entry)| entry.payload == b"line"));
    }
    assert_eq!(fs::metadata(&file).unwrap().len(), key.len() as u64);
}

fn sign(key: &Path, frames: &mut Vec<u8>) -> Result<(), Error> {
    let mut signer = Signer::open(key, frames)?;
    signer.log(6, b"line")?;
    signer.stop()
}
