use sealtrail_client::sieve::Sieve;

use crate::support::{frame, frames};

#[test]
fn a_frame_is_found_after_a_frame_torn_at_any_byte() {
    let torn = frame(1, 1, &[0, 1].repeat(150));
    let next = frame(2, 2, b"the next one");
    for length in 1..torn.len() - 1 {
        let sifted = Sieve::default().push(&[&torn[..length], &next].concat());
        assert_eq!((&sifted.body, sifted.damaged), (&next, 1), "torn at {length}");
    }
}

#[test]
fn a_frame_is_found_after_boot_noise_however_the_stream_is_cut() {
    let stream = [b"ets Jun  8 2016\r\nrst:0x1\xff\xfe".to_vec(), frames(1, 0..3).concat()].concat();
    for size in 1..stream.len() {
        let mut sieve = Sieve::default();
        let body: Vec<u8> = stream.chunks(size).flat_map(|chunk| sieve.push(chunk).body).collect();
        assert_eq!(body, frames(1, 0..3).concat());
    }
}

#[test]
fn no_frame_with_a_changed_byte_gets_through() {
    let whole = frame(1, 1, b"pump on");
    for at in 0..whole.len() - 1 {
        for change in 1..=255 {
            let mut changed = whole.clone();
            changed[at] ^= change;
            assert_eq!(Sieve::default().push(&changed).whole, 0, "byte {at} xor {change}");
        }
    }
}
