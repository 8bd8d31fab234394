//! A stream gives the same entries however it is cut, and an entry survives a round trip.
#![no_main]

use sealtrail_protocol::frame::{self, FrameError, Splitter};
use sealtrail_protocol::{DeviceId, Entry};

type Carried = (DeviceId, Vec<u8>);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let piece = bytes.last().map_or(1, |byte| usize::from(*byte) + 1);
    assert_eq!(in_pieces(bytes, piece), whole(bytes));

    // A mutation hardly ever keeps a checksum, so the input also goes in as an entry under a good one.
    if let Ok(entry) = Entry::decode(bytes) {
        entry.epoch_record();
        let device = DeviceId([7; 16]);
        let mut stream = Vec::new();
        frame::encode(device, bytes, &mut stream);
        assert_eq!(whole(&stream), [(device, bytes.to_vec())]);
    }
});

fn whole(stream: &[u8]) -> Vec<Carried> {
    frame::decode_all(&mut stream.to_vec()).flatten().map(|(device, entry)| (device, entry.encode())).collect()
}

fn in_pieces(stream: &[u8], length: usize) -> Vec<Carried> {
    let mut splitter = Splitter::default();
    let mut entries = Vec::new();
    let mut each = |frame: Result<&[u8], FrameError>| entries.extend(frame.map(whole).unwrap_or_default());
    stream.chunks(length).for_each(|piece| splitter.push(piece, &mut each));
    splitter.finish(each);
    entries
}
