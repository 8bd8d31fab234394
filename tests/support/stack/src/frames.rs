//! Changing frames as an attacker on the path would: with the checksum made right again.

use sealtrail_protocol::{Entry, frame};

/// Each frame of a stream with its entry's index, closing zero included. Damaged frames are left out.
pub fn entries_of(stream: &[u8]) -> Vec<(u32, Vec<u8>)> {
    let indexed = |encoded: &[u8]| {
        let index = frame::decode(&mut encoded.strip_suffix(&[0])?.to_vec()).ok()?.1.header.index;
        Some((index, encoded.to_vec()))
    };
    stream.split_inclusive(|byte| *byte == 0).filter_map(indexed).collect()
}

/// The same frame with another payload, under the old signature.
pub fn alter(encoded: &[u8], payload: impl FnOnce(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut copy = encoded.to_vec();
    let (device, entry) = frame::decode_all(&mut copy).next().expect("one frame").expect("a whole frame");
    let mut altered = Vec::new();
    frame::encode(device, &Entry { payload: &payload(entry.payload), ..entry }.encode(), &mut altered);
    altered
}
