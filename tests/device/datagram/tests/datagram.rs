use std::collections::BTreeSet;
use std::fmt::Write;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sealtrail_cortex_m::Key;
use sealtrail_datagram_tests::{MINUTE_MS, Node, OVERHEAD_BAR, RESEND_MS, factory, overhead_bytes};
use sealtrail_gateway::datagram::{LinkKey, Outcome, Rebuilder, Rebuilt};
use sealtrail_protocol::{Suite, frame};
use sealtrail_signer::Status;

const KEY: LinkKey = [9; 16];

fn entry_of(gateway: &mut Rebuilder, datagram: &[u8]) -> Rebuilt {
    match gateway.take("node", datagram) {
        Outcome::Entry(entry) => entry,
        other => panic!("{other:?}"),
    }
}

/// A device whose epoch record the gateway has acknowledged.
fn known_node(id: [u8; 16], gateway: &mut Rebuilder) -> Node {
    let mut node = Node::new(&factory(id, 1), Some(KEY));
    node.deliver(gateway, 222);
    node
}

#[test]
fn the_overhead_stays_under_its_bar() {
    assert!(overhead_bytes() <= OVERHEAD_BAR, "{}", overhead_bytes());
}

#[test]
fn at_every_mtu_the_gateway_rebuilds_the_frames_that_a_stream_would_carry() {
    let payloads = [0, 1, 8, 63, 300].map(|length| vec![0xa5; length]);
    let log = |node: &mut Node, payload| node.device.log(6, payload).unwrap();
    let mut twin = Node::new(&factory([0xff; 16], 1), None);
    payloads.iter().for_each(|payload| log(&mut twin, payload));
    while twin.device.transmit().unwrap() {}
    let stream = twin.device.port().handed.clone();

    for mtu in (11..=100).chain([1472]) {
        let (mut node, mut gateway) = (Node::new(&factory([0xff; 16], 1), None), Rebuilder::default());
        payloads.iter().for_each(|payload| log(&mut node, payload));
        assert_eq!(node.deliver(&mut gateway, mtu).1.concat(), stream[1..], "{mtu}");
        assert!(!node.device.unacknowledged());
    }
    assert_eq!(twin.link.next(&mut twin.device, 0, 10), Err(Status::ARGUMENT));
}

/// Loses a fifth, repeats a fifth, holds some back, shuffles the rest, and now and then flips a bit.
fn mangle(rng: &mut StdRng, held: &mut Vec<Vec<u8>>, sent: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    for mut datagram in sent {
        if rng.random_ratio(1, 40) {
            let place = rng.random_range(..datagram.len());
            datagram[place] ^= 1 << rng.random_range(0..8);
        }
        held.extend(vec![datagram; [0, 1, 1, 1, 2][rng.random_range(..5_usize)]]);
    }
    held.shuffle(rng);
    held.split_off(held.len() / 8)
}

#[test]
fn a_bad_radio_and_restarts_of_both_ends_only_delay_entries() {
    for (seed, suite, link_key) in
        [(1, Suite::Ascon, Some(KEY)), (2, Suite::AesSha256, Some(KEY)), (3, Suite::Ascon, None)]
    {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut key = Key::new(suite, 16);
        // The neighbour has the same handle, and the network cannot tell the two apart.
        let mut neighbour = key.factory.device_id;
        neighbour[15] ^= 1;
        let mut nodes = [Node::new(&key.factory, link_key), Node::new(&factory(neighbour, 1), link_key)];
        let mut gateway = Rebuilder::default();
        let (mut up, mut down, mut frames, mut logged) = (Vec::new(), Vec::new(), BTreeSet::new(), Vec::new());

        for minute in 0.. {
            assert!(minute < 5000, "the outboxes never drain");
            if minute > 100 && !nodes.iter_mut().any(|node| node.device.unacknowledged()) {
                break;
            }
            if minute < 100 {
                logged.push(format!("reading {minute}").into_bytes());
                nodes.iter_mut().for_each(|node| node.device.log(6, &logged[minute]).unwrap());
                match rng.random_range(0..25) {
                    0 => gateway = Rebuilder::default(),
                    1 => nodes[0].restart(),
                    _ => {}
                }
            }
            let mut sent = Vec::new();
            for node in &mut nodes {
                node.wait(MINUTE_MS);
                sent.extend(std::iter::from_fn(|| node.next(rng.random_range(20..90))));
            }
            let mut answers = Vec::new();
            for datagram in mangle(&mut rng, &mut up, sent) {
                if let Outcome::Entry(entry) = gateway.take("both", &datagram) {
                    frames.insert(entry.frame());
                    answers.push(entry.acknowledgement(link_key.as_ref()));
                }
            }
            for answer in mangle(&mut rng, &mut down, answers) {
                nodes.iter_mut().for_each(|node| node.hear(&answer));
            }
        }
        frames.retain(|bytes| frame::decode_all(&mut bytes.clone()).flatten().all(|(id, _)| id.0 != neighbour));
        let audit = key.audit(&Vec::from_iter(frames).concat());
        assert_eq!((audit.findings(), audit.report.verdicts.tampered, audit.lines), (vec![], 0, logged));
    }
}

#[test]
fn a_jump_of_the_clock_or_a_long_run_of_unanswered_entries_goes_in_full() {
    let mut gateway = Rebuilder::default();
    let mut node = known_node([7; 16], &mut gateway);
    for (jump, length) in [(69 * MINUTE_MS, 59), (70 * MINUTE_MS, 81), (1 << 40, 81), (0, 59)] {
        node.wait(jump);
        node.device.log(6, b"").unwrap();
        let (datagrams, frames) = node.deliver(&mut gateway, 222);
        assert_eq!((datagrams.concat().len(), frames.len()), (length, 1));
    }
    (0..130).for_each(|_| node.device.log(6, b"").unwrap());
    let datagrams = node.all(222);
    assert_eq!(datagrams.iter().filter(|datagram| datagram.len() == 59).count(), 63);
    datagrams.iter().for_each(|datagram| drop(entry_of(&mut gateway, datagram)));
}

#[test]
fn newer_entries_do_not_put_off_a_resend_and_silence_makes_resends_rarer() {
    let mut gateway = Rebuilder::default();
    let mut node = known_node([7; 16], &mut gateway);
    node.device.log(6, b"lost").unwrap();
    let mut resent_at = Vec::new();
    for minute in 0..700 {
        for datagram in node.all(222) {
            if !datagram.windows(4).any(|text| text == b"lost") {
                node.hear(&entry_of(&mut gateway, &datagram).acknowledgement(Some(&KEY)));
            } else if minute > 0 {
                resent_at.push(minute);
            }
        }
        node.wait(MINUTE_MS);
        if minute < 50 {
            node.device.log(6, b"heard").unwrap();
        }
    }
    assert_eq!(resent_at, [3, 9, 21, 45, 93, 189, 381, 573]);
}

#[test]
fn only_a_tag_under_the_key_and_over_the_very_entry_frees_it() {
    let mut gateway = Rebuilder::default();
    let mut node = known_node([7; 16], &mut gateway);
    node.device.log(6, b"valve open").unwrap();
    node.all(222);
    node.wait(RESEND_MS);
    let message = node.all(222).concat();
    let entry = entry_of(&mut gateway, &message);

    // Adding the CRC's polynomial changes the payload and leaves the checksum as it was.
    let mut altered = message.clone();
    altered[30..].iter_mut().zip([0x41, 0x06, 0x71, 0xdb, 0x01]).for_each(|(byte, term)| *byte ^= term);
    let altered = entry_of(&mut gateway, &altered);
    assert_eq!(altered.acknowledgement(None), entry.acknowledgement(None));

    let right = entry.acknowledgement(Some(&KEY));
    let wrong =
        [altered.acknowledgement(Some(&KEY)), entry.acknowledgement(None), entry.acknowledgement(Some(&[8; 16]))];
    for answer in wrong.into_iter().chain([Vec::new(), right[..12].to_vec(), [&right[..], &[0]].concat()]) {
        node.hear(&answer);
        assert!(node.device.unacknowledged());
    }
    node.hear(&right);
    assert!(!node.device.unacknowledged());
}

#[test]
fn noise_never_becomes_an_entry() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut gateway = Rebuilder::default();
    known_node([0; 16], &mut gateway);
    for _ in 0..20_000 {
        let mut noise: Vec<u8> = (0..rng.random_range(0..100)).map(|_| rng.random()).collect();
        // Steers most of it to the known handle, the full form and fragments that meet.
        noise.iter_mut().zip([0xc1, 0, 0x3f, 0]).for_each(|(byte, mask)| *byte &= mask);
        assert!(!matches!(gateway.take("node", &noise), Outcome::Entry(_)));
    }
}

/// Each line is what went up, what came down, or the frame that the gateway made.
#[test]
fn both_ends_still_speak_version_1() {
    let mut transcript = String::new();
    for (suite, key, mtu) in [(1, Some(KEY), 20), (2, Some(KEY), 222), (1, None, 51)] {
        let (mut node, mut gateway) = (Node::new(&factory(*b"a device's id 16", suite), key), Rebuilder::default());
        node.wait(MINUTE_MS);
        node.device.log(6, b"valve open").unwrap();
        while let Some(datagram) = node.next(mtu) {
            writeln!(transcript, "up {}", hex::encode(&datagram)).unwrap();
            if let Outcome::Entry(entry) = gateway.take("node", &datagram) {
                let answer = entry.acknowledgement(key.as_ref());
                writeln!(transcript, "frame {}\ndown {}", hex::encode(entry.frame()), hex::encode(&answer)).unwrap();
                node.hear(&answer);
            }
        }
        assert!(!node.device.unacknowledged());
    }
    assert_eq!(transcript, include_str!("../../../fixtures/datagrams-v1.txt"));
}
