//! The datagram link's format, as `docs/datagrams.md` gives it: from fragments and compact messages back to frames, and
//! the acknowledgements. It does no I/O, and all that it remembers may be lost: a device sends again in full.

mod fragments;

use std::collections::{HashMap, VecDeque};

use sealtrail_protocol::entry::Header;
use sealtrail_protocol::{DeviceId, Entry, Suite, frame};

use fragments::Fragments;

const FORM_BITS: u8 = 0xc0;
const SHORT: u8 = 0x00;
const FULL: u8 = 0x40;
const ACKNOWLEDGEMENT: u8 = 0x40;
const TAG_BYTES: usize = 8;
const TAG_CHUNK_BYTES: usize = 64;
/// With 16,384 handles, this bounds the memory, and the tries that one message gets at its checksum.
const DEVICES_A_HANDLE: usize = 16;

pub type LinkKey = [u8; 16];

/// An entry whose checksum holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rebuilt {
    device: DeviceId,
    suite: Suite,
    header: Header,
    entry: Vec<u8>,
    checksum: [u8; 4],
}

impl Rebuilt {
    fn check(device: DeviceId, suite: Suite, entry: Vec<u8>, checksum: [u8; 4]) -> Option<Self> {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&device.0);
        hasher.update(&entry);
        let header = Entry::decode(&entry).ok()?.header;
        (hasher.finalize().to_le_bytes() == checksum).then_some(Self { device, suite, header, entry, checksum })
    }

    /// The frame that the device would have sent on a stream.
    pub fn frame(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        frame::encode(self.device, &self.entry, &mut bytes);
        bytes
    }

    /// Send this only once the frame is durable.
    pub fn acknowledgement(&self, key: Option<&LinkKey>) -> Vec<u8> {
        let check = key.map_or_else(|| self.checksum.to_vec(), |key| self.tag(key));
        [&[ACKNOWLEDGEMENT][..], &self.header.index.to_le_bytes(), &check].concat()
    }

    /// The hash is a chain, because a device reads the entry from its outbox a piece at a time.
    fn tag(&self, key: &LinkKey) -> Vec<u8> {
        let mut start = [0; 32];
        start[..16].copy_from_slice(&self.device.0);
        let chain = self.entry.chunks(TAG_CHUNK_BYTES).fold(start, |chain, chunk| self.suite.digest(&[&chain, chunk]));
        let mut nonce = [0; 16];
        nonce[..15].copy_from_slice(&chain[..15]);
        let mut tag = [0; 16];
        self.suite.expand(key, &nonce, &mut tag);
        tag[..TAG_BYTES].to_vec()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Entry(Rebuilt),
    /// A fragment, whose message is not yet whole.
    Incomplete,
    /// Noise, fragments that were mixed up, or a short message of a device that is not known.
    Unreadable,
}

/// A device's latest entry, from which its short messages are filled in.
struct Latest {
    device: DeviceId,
    suite: Suite,
    header: Header,
}

#[derive(Default)]
pub struct Rebuilder {
    fragments: Fragments,
    by_handle: HashMap<[u8; 2], VecDeque<Latest>>,
}

impl Rebuilder {
    /// `sender` is whatever tells senders apart on the network. It only keeps their fragments apart.
    pub fn take(&mut self, sender: &str, datagram: &[u8]) -> Outcome {
        let rebuilt = match fragments::parse(datagram) {
            None => self.read(datagram),
            Some(fragment) => {
                let Some(message) = self.fragments.add(sender, fragment) else { return Outcome::Incomplete };
                let rebuilt = self.read(&message);
                // It was joined to what another message of the same name had left. Were it dropped too, the rest of its own
                // message would be left in turn, and two such messages would spoil each other at every resend.
                if rebuilt.is_none() {
                    self.fragments.add(sender, fragment);
                }
                rebuilt
            }
        };
        rebuilt.inspect(|rebuilt| self.remember(rebuilt)).map_or(Outcome::Unreadable, Outcome::Entry)
    }

    fn read(&self, message: &[u8]) -> Option<Rebuilt> {
        let (message, &checksum) = message.split_last_chunk()?;
        let (&first, rest) = message.split_first()?;
        match first & FORM_BITS {
            FULL => {
                let (&device, entry) = rest.split_first_chunk()?;
                Rebuilt::check(DeviceId(device), Suite::from_code(first & !FORM_BITS)?, entry.to_vec(), checksum)
            }
            SHORT => self.fill_in(message, checksum),
            _ => None,
        }
    }

    /// Each device with the handle gets one try. If two fit, neither is believed.
    fn fill_in(&self, message: &[u8], checksum: [u8; 4]) -> Option<Rebuilt> {
        let (&[first, second, flags, index, low, middle, high], rest) = message.split_first_chunk()?;
        let time = u32::from_le_bytes([low, middle, high, 0]);
        let mut fitting = self.by_handle.get(&[first, second])?.iter().filter_map(|latest| {
            let header = Header {
                flags,
                index: nearest(latest.header.index.into(), index.into(), 8)?.try_into().ok()?,
                time: nearest(latest.header.time, time.into(), 24).filter(|time| *time < 1 << 48)?,
            };
            Rebuilt::check(latest.device, latest.suite, [&header.encode()[..], rest].concat(), checksum)
        });
        fitting.next().filter(|_| fitting.next().is_none())
    }

    fn remember(&mut self, &Rebuilt { device, suite, header, .. }: &Rebuilt) {
        let devices = self.by_handle.entry([device.0[0] & !FORM_BITS, device.0[1]]).or_default();
        devices.retain(|latest| latest.device != device);
        devices.push_front(Latest { device, suite, header });
        devices.truncate(DEVICES_A_HANDLE);
    }
}

/// The number nearest to `known` that ends in these `bits` bits.
fn nearest(known: u64, low: u64, bits: u32) -> Option<u64> {
    let difference = (low.wrapping_sub(known) << (64 - bits)).cast_signed() >> (64 - bits);
    known.checked_add_signed(difference)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A full message in two fragments, whose name is always the same.
    fn fragments_of(index: u32) -> [Vec<u8>; 2] {
        let entry =
            Entry { header: Header { flags: 6, index, time: 0 }, payload: b"", x: [index as u8; 16], s: [7; 32] };
        let checked = [&[1; 16][..], &entry.encode()].concat();
        let message = [&[FULL + Suite::Ascon as u8][..], &checked, &crc32fast::hash(&checked).to_le_bytes()].concat();
        [[b"\xa1\x07\0\0", &message[..40]].concat(), [b"\xe1\x07\x28\0", &message[40..]].concat()]
    }

    #[test]
    fn two_messages_of_one_name_get_through_after_any_one_fragment_was_lost() {
        let round = [fragments_of(1), fragments_of(2)].concat();
        for lost in 0..round.len() {
            let mut rebuilder = Rebuilder::default();
            let first = round.iter().enumerate().filter(|(place, _)| *place != lost).map(|(_, datagram)| datagram);
            let mut rebuilt: Vec<_> = (first.chain(&round).chain(&round))
                .filter_map(|datagram| match rebuilder.take("device", datagram) {
                    Outcome::Entry(rebuilt) => Some(rebuilt.header.index),
                    _ => None,
                })
                .collect();
            assert_eq!(rebuilt.split_off(rebuilt.len().saturating_sub(2)), [1, 2], "fragment {lost} was lost");
        }
    }
}
